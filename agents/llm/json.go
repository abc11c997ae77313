package llm

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// object is a JSON object whose values stay as they were written, so that fields we do not know survive.
type object map[string]json.RawMessage

// encode writes the object with sorted keys. Unlike json.Marshal, it does not scan the values again.
func (o object) encode() json.RawMessage {
	size := len("{}")
	for key, value := range o {
		size += len(key) + len(value) + len(`"":,`)
	}
	out := append(make([]byte, 0, size), '{')
	for i, key := range slices.Sorted(maps.Keys(o)) {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, quote(key)...), ':'), o[key]...)
	}
	return append(out, '}')
}

// array joins encoded values into a JSON array.
func array(values []json.RawMessage) json.RawMessage {
	size := len("[]")
	for _, value := range values {
		size += len(value) + len(",")
	}
	out := append(make([]byte, 0, size), '[')
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, value...)
	}
	return append(out, ']')
}

// quote encodes a JSON string.
func quote(text string) json.RawMessage {
	encoded, _ := json.Marshal(text) // a string always encodes
	return encoded
}

// textOf reads a string, or the text in an array of content parts. Any other value has none.
func textOf(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	var parts []struct{ Type, Text, Refusal string }
	_ = json.Unmarshal(value, &parts) // a part of another shape stays empty, and the rest are read
	var joined strings.Builder
	for _, part := range parts {
		switch part.Type {
		case "text", "output_text", "":
			joined.WriteString(part.Text)
		case "refusal":
			joined.WriteString(part.Refusal)
		}
	}
	return joined.String()
}

// present reports whether a JSON field has a value other than null or an empty one.
func present(value json.RawMessage) bool {
	switch string(bytes.TrimSpace(value)) {
	case "", "null", "false", `""`, "{}", "[]":
		return false
	default:
		return true
	}
}
