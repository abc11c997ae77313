package ledger

import (
	"encoding/json"
	"regexp"
	"strings"
)

var jsonString = regexp.MustCompile(`"(?:[^"\\]+|\\.)*"`)

// hideInJSON applies hide to the strings of valid JSON, as they read once
// decoded: an escape must not disguise a credential, and a hash must not pass
// for one because its member is called "key".
func hideInJSON(data []byte, hide func(string) string) (hidden []byte, changed bool) {
	var all strings.Builder
	for _, literal := range jsonString.FindAll(data, -1) {
		all.WriteString(unquote(literal) + "\n\n")
	}
	if text := all.String(); text == "" || hide(text) == text {
		return data, false
	}
	hidden = jsonString.ReplaceAllFunc(data, func(literal []byte) []byte {
		text := unquote(literal)
		if safe := hide(text); safe != text {
			changed = true
			literal, _ = json.Marshal(safe) // a string always encodes
		}
		return literal
	})
	return hidden, changed
}

func unquote(literal []byte) string {
	var text string
	if json.Unmarshal(literal, &text) != nil {
		return string(literal)
	}
	return text
}
