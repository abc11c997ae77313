package digest

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Visible returns source text as a reader is shown it. Bytes that are not UTF-8, control characters and invisible
// ones, such as those that reverse the direction of text, are written as escapes; a run of NUL bytes is counted.
// Tabs and line ends stay as they are. A carriage return inside a line is escaped: it ends the line for many
// compilers, but not for git.
func Visible(text string) string {
	var out strings.Builder
	copied := 0
	for at := 0; at < len(text); {
		if b := text[at]; ' ' <= b && b < 0x7f {
			at++
			continue
		}
		shown, size := escape(text[at:])
		if shown != "" {
			out.WriteString(text[copied:at])
			out.WriteString(shown)
			copied = at + size
		}
		at += size
	}
	if copied == 0 {
		return text
	}
	out.WriteString(text[copied:])
	return out.String()
}

// escape returns what stands for the start of a text, and for how many bytes; nothing if they are shown as they are.
func escape(text string) (shown string, size int) {
	r, size := utf8.DecodeRuneInString(text)
	if nuls := len(text) - len(strings.TrimLeft(text, "\x00")); nuls > 4 {
		return fmt.Sprintf(`\x00{%d}`, nuls), nuls
	}
	switch {
	case !hidden(r), text == "\r", strings.HasPrefix(text, "\r\n"):
		return "", size
	case size == 1:
		return fmt.Sprintf(`\x%02x`, text[0]), size
	case r > 0xffff:
		return fmt.Sprintf(`\U%08x`, r), size
	}
	return fmt.Sprintf(`\u%04x`, r), size
}

func hidden(r rune) bool {
	const emojiStyle = '\ufe0f' // the one variation selector that ordinary text is full of
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\t' && r != '\n' || r == 0x7f
	}
	return r == utf8.RuneError || r != emojiStyle && unicode.In(r,
		unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
