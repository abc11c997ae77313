package markdown

import (
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
)

// cutter writes one block again, as pieces that each fit the limit and stand alone.
type cutter struct {
	source []byte
	limit  int
	indent int // what the quotes and list items around the block add to each line
}

func (c cutter) size(text string) int { return len(text) + c.indent*(strings.Count(text, "\n")+1) }

func (c cutter) fits(text string) bool { return c.size(text) <= c.limit }

func (c cutter) cut(node ast.Node) []string {
	switch node := node.(type) {
	case *ast.Blockquote:
		return c.container(node, quoteMark)
	case *ast.ListItem:
		index := 0
		list := node.Parent().(*ast.List)
		for item := node.PreviousSibling(); item != nil && list.IsOrdered(); item = item.PreviousSibling() {
			index++
		}
		return c.container(node, itemMark(list, index))
	case *ast.List:
		if node.IsTight && c.hasRoomFor(itemMark(node, node.ChildCount())) {
			return c.pack(c.cutChildren(node), "\n")
		}
		return c.pack(c.cutChildren(node), "\n\n")
	case *ast.FencedCodeBlock:
		return c.code(fenceInfo(node, c.source), blockText(node, c.source))
	case *ast.CodeBlock:
		return c.code("", blockText(node, c.source))
	case *ast.HTMLBlock:
		html := strings.TrimSpace(htmlText(node, c.source))
		if c.indent > 0 && c.fits(html) {
			return []string{html}
		}
		return c.code("", html)
	case *ast.ThematicBreak:
		return []string{thematicBreak}
	}
	return c.paragraph(blockText(node, c.source))
}

func (c cutter) cutChildren(parent ast.Node) []string {
	var pieces []string
	for child := range children(parent) {
		pieces = append(pieces, c.cut(child)...)
	}
	return pieces
}

func (c cutter) hasRoomFor(mark string) bool { return c.indent+len(mark) <= c.limit/8 }

// container repeats a quote's or item's mark on each piece, unless the marks would crowd out the content.
func (c cutter) container(node ast.Node, mark string) []string {
	if !c.hasRoomFor(mark) {
		return c.pack(c.cutChildren(node), "\n\n")
	}
	c.indent += len(mark)
	pieces := c.pack(c.cutChildren(node), "\n\n")
	for i, piece := range pieces {
		pieces[i] = nest(mark, piece)
	}
	return pieces
}

func (c cutter) code(info, code string) []string {
	if isSuggestion(info) || len(info) > c.limit/8 {
		info = ""
	}
	return c.chop(code, func(text string) string { return Fence(info, text) })
}

// pack joins neighbouring pieces while they fit.
func (c cutter) pack(pieces []string, separator string) []string {
	var packed []string
	for len(pieces) > 0 {
		n, size := 1, c.size(pieces[0])
		for ; n < len(pieces); n++ {
			if size += c.size(separator+pieces[n]) - c.indent; size > c.limit {
				break
			}
		}
		packed = append(packed, strings.Join(pieces[:n], separator))
		pieces = pieces[n:]
	}
	return packed
}

// chop cuts text, after a line if it can and else after a rune, into pieces that fit once wrapped, and wraps them.
func (c cutter) chop(text string, wrap func(string) string) []string {
	var pieces []string
	for text != "" {
		end := len(text)
		if end > c.limit || !c.fits(wrap(text)) {
			end = runeStart(text, sort.Search(min(end, c.limit), func(n int) bool { return !c.fits(wrap(text[:runeStart(text, n+1)])) }))
			if line := strings.LastIndexByte(text[:end], '\n'); line >= 0 {
				end = line + 1
			}
		}
		pieces = append(pieces, wrap(text[:end]))
		text = text[end:]
	}
	return pieces
}

// runeStart moves an offset back to the start of the rune that it is in.
func runeStart(text string, offset int) int {
	for at := offset; at < len(text) && at >= 0 && at > offset-utf8.UTFMax; at-- {
		if utf8.RuneStart(text[at]) {
			return at
		}
	}
	return offset
}
