package markdown

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Terminal returns text with control, direction-changing and other invisible characters, and invalid UTF-8, written
// as Go escapes, which disarms escape sequences. Newlines and tabs stay.
func Terminal(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if hidden(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

func hidden(r rune) bool {
	switch r {
	case '\n', '\t':
		return false
	case '\u200C', '\u200D': // the joiners are part of ordinary Persian, Indic and emoji text
		return false
	}
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp)
}

// visible is Terminal for text whose CRLF line ends are only line ends.
func visible(text string) string { return Terminal(strings.ReplaceAll(text, "\r\n", "\n")) }
