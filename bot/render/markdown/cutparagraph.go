package markdown

import (
	"html"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/util"
)

// zeroWidthSpace keeps whatever follows it from standing at the start of a line.
const zeroWidthSpace = "&#8203;"

var (
	// meaningAtLineStart matches what could open a block or give a command at the start of a line, even one cut short.
	meaningAtLineStart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?i)^[\\pZ\\pC]*(?:[#>+=:</-]|```|~~~|[*_]+(?:\\s|$)|\\d+[.)](?:\\s|$)|\\[.*\\]:|agent:|\\|[\\s|:-]*(?:$|-))")
	})
	tableRule = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\|?(?:\s*:?-+:?\s*\|)+(?:\s*:?-+:?)?\s*$`) })
)

// paragraph cuts between lines, repeating the header if the lines are a table.
func (c cutter) paragraph(text string) []string {
	lines := splitOutsideCode(strings.TrimSpace(text), '\n')
	if len(lines) > 2 && tableRule().MatchString(lines[1]) {
		if header := guard(lines[0]) + "\n" + lines[1] + "\n"; c.size(header) <= c.limit-minLimit-c.limit/4 {
			c.limit -= c.size(header) - c.indent
			pieces := c.lines(lines[2:])
			for i := range pieces {
				pieces[i] = header + pieces[i]
			}
			return pieces
		}
	}
	return c.lines(lines)
}

func (c cutter) lines(lines []string) []string {
	var pieces []string
	for _, line := range lines {
		line = strings.Trim(strings.ReplaceAll(line, "\n", " "), " \t\r")
		if guarded := guard(line); c.fits(guarded) {
			pieces = append(pieces, guarded)
		} else {
			pieces = append(pieces, c.words(line)...)
		}
	}
	return c.pack(pieces, "\n")
}

func (c cutter) words(line string) []string {
	c.limit -= len(zeroWidthSpace)
	var pieces, run []string
	for _, word := range splitOutsideCode(line, ' ') {
		if c.fits(word) {
			run = append(run, word)
			continue
		}
		pieces = append(append(pieces, c.pack(run, " ")...), c.chop(shownText(word), fragment)...)
		run = nil
	}
	var lines []string
	for _, piece := range append(pieces, c.pack(run, " ")...) {
		if piece = strings.Trim(piece, " \t\r"); piece != "" {
			lines = append(lines, guard(piece))
		}
	}
	return lines
}

func guard(line string) string {
	if meaningAtLineStart().MatchString(line) {
		return zeroWidthSpace + line
	}
	return line
}

// fragment writes part of a word. Half a word may be live though the whole was not, so punctuation makes it code.
func fragment(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		return span(text)
	}
	return text
}

// shownText returns what a reader sees of text and code spans.
func shownText(markdown string) string {
	var shown strings.Builder
	for markdown != "" {
		token, ticks := nextToken(markdown)
		markdown = markdown[len(token):]
		switch {
		case ticks > 0:
			code := token[ticks : len(token)-ticks]
			if code[0] == ' ' && code[len(code)-1] == ' ' && strings.Trim(code, " ") != "" {
				code = code[1 : len(code)-1]
			}
			shown.WriteString(code)
		case token[0] == '\\':
			shown.WriteString(token[len(token)-1:])
		default:
			shown.WriteString(oneLine(html.UnescapeString(token)))
		}
	}
	return shown.String()
}

// splitOutsideCode splits at each separator that is not in a code span.
func splitOutsideCode(text string, separator byte) []string {
	var parts []string
	start := 0
	for at := 0; at < len(text); {
		token, _ := nextToken(text[at:])
		if token[0] == separator {
			parts, start = append(parts, text[start:at]), at+1
		}
		at += len(token)
	}
	return append(parts, text[start:])
}

// nextToken returns what text starts with: an escape, a code span with the number of its backticks, a run of
// backticks that nothing closes, one space or newline, or a stretch of anything else.
func nextToken(text string) (token string, ticks int) {
	switch text[0] {
	case '\\':
		if len(text) > 1 && util.IsPunct(text[1]) {
			return text[:2], 0
		}
	case '`':
		rest := strings.TrimLeft(text, "`")
		ticks = len(text) - len(rest)
		for at := strings.IndexByte(rest, '`'); at >= 0; at = strings.IndexByte(rest, '`') {
			run := rest[at:]
			if rest = strings.TrimLeft(run, "`"); len(run)-len(rest) == ticks {
				return text[:len(text)-len(rest)], ticks
			}
		}
		return text[:ticks], 0
	case ' ', '\n':
	default:
		if end := strings.IndexAny(text, "\\` \n"); end >= 0 {
			return text[:end], 0
		}
		return text, 0
	}
	return text[:1], 0
}
