package llm

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Providers refuse empty messages, and calls without results. These stand in for what is missing.
const (
	noText   = "(empty)"
	noResult = "(the tool was not run)"
)

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// wellFormed returns the conversation in a form that providers accept: no message is empty, and every call is
// sendable and has a result. Only messages that source wrote, and can be sent back as they came, keep Native.
func wellFormed(messages []Message, source string) []Message {
	out := make([]Message, 0, len(messages))
	var open []Call // the calls that still need a result
	closeCalls := func() {
		for _, call := range open {
			out = append(out, Message{Role: ToolResult, CallID: call.ID, Text: noResult})
		}
		open = nil
	}
	for i, message := range messages {
		if message.Role != ToolResult {
			closeCalls()
		}
		if len(message.Calls) == 0 && isBlank(message.Text) {
			message.Text = noText
		}
		if native := message.Native; native != nil && (native.Source != source || len(native.Items) == 0) {
			message.Native = nil
		}
		message.Calls = slices.Clone(message.Calls)
		for j, call := range message.Calls {
			call.ID = cmp.Or(call.ID, fmt.Sprintf("c%05d%03d", i, j))
			message.Calls[j] = call.sendable()
		}
		open = append(open, message.Calls...)
		if message.Role == ToolResult {
			answered := func(call Call) bool { return message.CallID == "" || message.CallID == call.ID }
			if j := slices.IndexFunc(open, answered); j >= 0 {
				message.CallID = open[j].ID
				open = slices.Delete(open, j, j+1)
			}
		}
		out = append(out, message)
	}
	closeCalls()
	return out
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// sendable returns the call as it may appear in a request. Many servers parse the calls in the history, and
// refuse a malformed one even though their own model wrote it.
func (c Call) sendable() Call {
	if !toolName.MatchString(c.Name) {
		c.Name = "unknown"
	}
	if !strings.HasPrefix(strings.TrimSpace(c.Arguments), "{") || !json.Valid([]byte(c.Arguments)) {
		c.Arguments = "{}"
	}
	return c
}

// receiveCall adds to the reply the call that function describes, and repairs function for sending back.
// It returns the call's id, which is a new one if the server gave none or gave it twice.
func (r *Reply) receiveCall(id string, function object) string {
	if id == "" || slices.ContainsFunc(r.Message.Calls, func(call Call) bool { return call.ID == id }) {
		id = rand.Text()[:9] // Mistral accepts only nine letters and digits
	}
	call := Call{ID: id, Name: textOf(function["name"])}
	if arguments := function["arguments"]; json.Unmarshal(arguments, &call.Arguments) != nil {
		call.Arguments = string(arguments) // an object, in place of the string that should hold it
	}
	if isBlank(call.Arguments) && !r.Cut {
		call.Arguments = "{}"
	}
	r.Message.Calls = append(r.Message.Calls, call)

	repaired := call.sendable()
	function["name"], function["arguments"] = quote(repaired.Name), quote(repaired.Arguments)
	return id
}
