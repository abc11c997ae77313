package markdown

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// GitHub finds mentions, references, addresses, math and emoji in the rendered text, after backslashes and entities
// are gone. Only a code span stops it, so a word that holds any of them goes in one.
var (
	word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\x00-\x20"()<>\[\]\x7f-\x{10FFFF}]+`) })
	live = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?i)[@$`]|#\\d|gh-\\d|://|www\\.|&#?\\w+;|\\B:[\\w+-]+:\\B|agent:\\w")
	})
	command    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^(?:agent:|/[a-z])`) })
	blockStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:[#>+=:-]|\d+[.)](?:\s|$))`) })
)

// inlineWriter writes text, code and emphasis delimiters as Markdown in which only those three have meaning.
// It holds text back to see whole words, and code to join spans whose backticks would touch.
type inlineWriter struct {
	where     setting
	lineStart bool
	typed     strings.Builder
	code      strings.Builder
	out       strings.Builder
}

// text takes text as it was typed, with its backslash escapes.
func (w *inlineWriter) text(typed string) { w.typed.WriteString(typed) }

func (w *inlineWriter) codeSpan(code string) {
	w.flushText()
	w.addCode(code)
}

func (w *inlineWriter) delimiter(mark string) {
	w.flushText()
	w.addMarkdown(mark)
}

func (w *inlineWriter) newline() {
	w.flushText()
	if !w.lineStart {
		w.addMarkdown("\n")
		w.lineStart = true
	}
}

func (w *inlineWriter) finish() string {
	w.flushText()
	w.flushCode()
	return strings.TrimRightFunc(w.out.String(), unicode.IsSpace)
}

func (w *inlineWriter) addCode(code string) {
	w.code.WriteString(code)
	w.lineStart = w.lineStart && code == ""
}

func (w *inlineWriter) addMarkdown(markdown string) {
	if markdown != "" {
		w.flushCode()
		w.out.WriteString(markdown)
		w.lineStart = false
	}
}

func (w *inlineWriter) flushCode() {
	switch code := w.code.String(); {
	case code == "":
	case w.where == embedded:
		w.out.WriteString(spansAroundPipes(code))
	default:
		w.out.WriteString(span(code))
	}
	w.code.Reset()
}

func (w *inlineWriter) flushText() {
	text := unescape(w.typed.String())
	w.typed.Reset()
	if w.lineStart {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	done := 0
	for _, at := range word().FindAllStringIndex(text, -1) {
		if length := liveLength(text[at[0]:at[1]], w.lineStart && at[0] == 0); length > 0 {
			w.addMarkdown(escape(text[done:at[0]], w.lineStart))
			done = at[0] + length
			w.addCode(text[at[0]:done])
		}
	}
	w.addMarkdown(escape(text[done:], w.lineStart))
}

// liveLength returns how much of a word belongs in a code span: none, or all but the punctuation after it.
func liveLength(word string, lineStart bool) int {
	matches := live().FindAllStringIndex(word, -1)
	if matches == nil && lineStart {
		matches = command().FindAllStringIndex(word, 1)
	}
	if matches == nil {
		return 0
	}
	return max(matches[len(matches)-1][1], len(strings.TrimRight(word, ".,:;!?")))
}

// unescape drops a backslash only where a writer needs it to show the next character. Elsewhere, as in the
// expression \d+\.go, it is part of the text.
func unescape(typed string) string {
	var text strings.Builder
	for i := 0; i < len(typed); i++ {
		if typed[i] == '\\' && i+1 < len(typed) {
			if i++; strings.IndexByte("*_`|<>#", typed[i]) < 0 {
				text.WriteByte('\\')
			}
		}
		text.WriteByte(typed[i])
	}
	return text.String()
}

// escape writes text that holds no live word so that it has no meaning as Markdown.
func escape(text string, lineStart bool) string {
	opener := -1
	if lineStart && blockStart().MatchString(text) {
		opener = len(text) - len(strings.TrimLeft(text, "0123456789"))
	}
	var out strings.Builder
	for i, c := range []byte(text) {
		insideName := c == '_' && i > 0 && i+1 < len(text) && isAlphanumeric(text[i-1]) && isAlphanumeric(text[i+1])
		if c == '<' {
			out.WriteString("&lt;")
			continue
		}
		if i == opener || strings.IndexByte(`\*_[]|~`, c) >= 0 && !insideName {
			out.WriteByte('\\')
		}
		out.WriteByte(c)
	}
	return out.String()
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
