package ledger

import (
	"encoding/base64"
	"encoding/json"
	"iter"
	"strings"
)

// hideInJSON applies hide to the strings of valid JSON, as they read once
// decoded: an escape must not disguise a credential, and a hash must not pass
// for one because its member is called "key". Bytes, which JSON holds as base64,
// are searched as they are, and dropped whole if they hold one.
func hideInJSON(data []byte, hide func(string) string) (hidden []byte, changed bool) {
	var all strings.Builder
	for from, to := range literals(data) {
		text, _ := unquote(data[from:to])
		all.WriteString(text + "\n\n")
	}
	if text := all.String(); text == "" || hide(text) == text {
		return data, false
	}
	done := 0
	for from, to := range literals(data) {
		text, binary := unquote(data[from:to])
		safe := hide(text)
		if safe == text {
			continue
		} else if binary {
			safe = ""
		}
		literal, _ := json.Marshal(safe) // a string always encodes
		hidden, done, changed = append(append(hidden, data[done:from]...), literal...), to, true
	}
	return append(hidden, data[done:]...), changed
}

// literals yields where each string of valid JSON starts and ends, with its quotes.
func literals(data []byte) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		from := -1
		for i := 0; i < len(data); i++ {
			switch {
			case data[i] == '\\':
				i++
			case data[i] != '"':
			case from < 0:
				from = i
			case !yield(from, i+1):
				return
			default:
				from = -1
			}
		}
	}
}

// unquote returns what is to be searched of a string: its text and, if that is
// base64, also the bytes that it stands for.
func unquote(literal []byte) (text string, binary bool) {
	if json.Unmarshal(literal, &text) != nil {
		return string(literal), false
	}
	plain, err := base64.StdEncoding.DecodeString(text)
	switch {
	case err != nil || len(plain) == 0:
		return text, false
	case len(text) > longestCredential:
		return string(plain), true
	}
	return text + "\n\n" + string(plain), true
}

// longestCredential is the length above which base64 is searched only as bytes.
const longestCredential = 16 << 10
