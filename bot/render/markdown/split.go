package markdown

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark/ast"
)

// minLimit leaves room for a fence, or for the marks of a quote, around a rune.
const minLimit = 32

// Split cuts Markdown into parts of at most limit bytes, or 32 if limit is less, that each stand alone. It cuts
// between top-level blocks and list items where it can, then between lines, words and runes. The fence, quote, list
// item, table header or code span around a cut is repeated, so what was inert stays inert; so is a <details> whose
// tags are top-level blocks, unless they would take half of the limit. A suggestion that is cut becomes plain code,
// since each half would replace all of the lines. Blank Markdown has no parts.
func Split(markdown string, limit int) []string {
	limit = max(limit, minLimit)
	if strings.TrimSpace(markdown) == "" {
		return nil
	}
	if len(markdown) <= limit {
		return []string{markdown}
	}
	source := []byte(markdown + "\n")
	all := units(source)
	if room := foldRoom(all); room > 0 && limit-room >= max(room, minLimit) {
		return refold(split(source, all, limit-room))
	}
	return split(source, all, limit)
}

func split(source []byte, all []unit, limit int) []string {
	var parts []string
	var part strings.Builder
	flush := func() {
		if text := trimBlankLines(part.String()); text != "" {
			parts = append(parts, text)
		}
		part.Reset()
	}
	rewritten := false // the part ends in a piece of a block that was cut
	for _, u := range all {
		size := len(trimBlankLines(u.text))
		if part.Len()+size > limit || rewritten && (u.text[0] == ' ' || u.text[0] == '\t') {
			flush()
		}
		if rewritten = size > limit; !rewritten {
			part.WriteString(u.text)
			continue
		}
		for _, piece := range (cutter{source: source, limit: limit}).cut(u.node) {
			flush()
			part.WriteString(piece + "\n\n")
		}
	}
	flush()
	return parts
}

// unit is a top-level block or list item, with its source and the blank lines after it.
type unit struct {
	node ast.Node
	text string
}

func units(source []byte) []unit {
	var list []unit
	for block := range children(parse(blockParser(), source)) {
		if block.Kind() != ast.KindList {
			list = append(list, unit{node: block})
			continue
		}
		for item := range children(block) {
			list = append(list, unit{node: item})
		}
	}
	end := len(source)
	for i := len(list) - 1; i >= 0; i-- {
		start := bytes.LastIndexByte(source[:min(list[i].node.Pos(), end-1)], '\n') + 1
		list[i].text, end = string(source[start:end]), start
	}
	return list
}

// trimBlankLines removes the blank lines at the end, and the last newline.
func trimBlankLines(text string) string {
	end := len(strings.TrimRight(text, " \t\r\n"))
	if end == 0 {
		return ""
	}
	rest, _, _ := strings.Cut(text[end:], "\n")
	return text[:end+len(rest)]
}
