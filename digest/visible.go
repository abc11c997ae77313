package digest

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Visible returns source text as a reader is shown it. Bytes that are not UTF-8, control characters and invisible
// ones, such as those that reverse the direction of text, are written as escapes; a run of NUL bytes is counted.
// Tabs and line ends stay as they are.
func Visible(text string) string {
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch nuls := len(text) - len(strings.TrimLeft(text, "\x00")); {
		case nuls > 4:
			fmt.Fprintf(&out, `\x00{%d}`, nuls)
			size = nuls
		case !hidden(r):
			out.WriteString(text[:size])
		case size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
		text = text[size:]
	}
	return out.String()
}

func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0x7f
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}
