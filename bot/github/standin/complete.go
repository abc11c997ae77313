package standin

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
)

// shape lists the members that GitHub always sends in an object. Handlers model those that everyline reads; the rest
// get placeholders of the right type. Each string holds names, separated by spaces.
type shape struct {
	urls                                       string // without their suffix "_url"; "." is "url" itself
	texts, times, numbers, flags, nulls, lists string
	fixed                                      map[string]json.RawMessage
	links                                      string           // the members of "_links"
	objects                                    map[string]shape // members that are always there
	within                                     map[string]shape // members, or lists of them, that may be
}

type jsonObject = map[string]json.RawMessage

// complete fills in the answer to a request that has been routed.
func (s *Server) complete(r *http.Request, a *answer) {
	form, known := shapes[strings.Replace(strings.Replace(r.Pattern, restPrefix, "", 1), "/repos/{owner}/{repo}", "~", 1)]
	if a.status == http.StatusUnprocessableEntity {
		form = shape{urls: "documentation"}
	} else if !known || a.status >= http.StatusMultipleChoices {
		return
	}
	if strings.HasPrefix(a.header.Get("Content-Type"), "application/json") {
		a.body = form.fill(a.body, value(s.url+"/unserved"))
	}
}

// fill completes an object, or each of a list of them, with url for every address.
func (s shape) fill(data, url json.RawMessage) json.RawMessage {
	var items []json.RawMessage
	if bytes.HasPrefix(data, []byte("[")) && json.Unmarshal(data, &items) == nil {
		for i, item := range items {
			items[i] = s.fill(item, url)
		}
		return value(items)
	}
	var members jsonObject
	if json.Unmarshal(data, &members) != nil || members == nil {
		return data
	}
	add := func(name string, placeholder json.RawMessage) {
		if held := members[name]; held == nil || string(held) == "null" {
			members[name] = placeholder
		}
	}
	for name := range strings.FieldsSeq(s.urls) {
		add(strings.TrimPrefix(name+"_url", "._"), url)
	}
	for placeholder, names := range map[string]string{
		`""`: s.texts, `"0001-01-01T00:00:00Z"`: s.times, "0": s.numbers, "false": s.flags, "null": s.nulls, "[]": s.lists,
	} {
		for name := range strings.FieldsSeq(names) {
			add(name, json.RawMessage(placeholder))
		}
	}
	for name, placeholder := range s.fixed {
		add(name, placeholder)
	}
	if s.links != "" {
		links := map[string]jsonObject{}
		for name := range strings.FieldsSeq(s.links) {
			links[name] = jsonObject{"href": url}
		}
		add("_links", value(links))
	}
	for name, inner := range s.objects {
		add(name, json.RawMessage("{}"))
		members[name] = inner.fill(members[name], url)
	}
	for name, inner := range s.within {
		if members[name] != nil {
			members[name] = inner.fill(members[name], url)
		}
	}
	return value(members)
}
