package markdown

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
)

// setting is where inline content will stand.
type setting int

const (
	standalone setting = iota // as a paragraph of its own
	embedded                  // perhaps between "**" or in a table cell
)

// maxEmphasis is the depth beyond which emphasis is shown as typed.
const maxEmphasis = 2

// inlines writes the inline content of a block.
func inlines(block ast.Node, source []byte, where setting) string {
	r := inlineReader{source: source, writer: inlineWriter{where: where, lineStart: true}}
	r.read(block, 0)
	return r.writer.finish()
}

// inlineReader feeds an inlineWriter from a tree of text, code spans and emphasis.
type inlineReader struct {
	source []byte
	writer inlineWriter
}

func (r *inlineReader) read(parent ast.Node, depth int) {
	for node := range children(parent) {
		switch node := node.(type) {
		case *ast.Text:
			r.writer.text(string(node.Value(r.source)))
			if node.HardLineBreak() && r.source[node.Segment.Stop] == '\\' {
				r.writer.text(`\`)
			}
			if node.SoftLineBreak() || node.HardLineBreak() {
				r.writer.newline()
			}
		case *ast.CodeSpan:
			r.writer.codeSpan(spanText(node, r.source))
		case *ast.Emphasis:
			r.emphasis(node, depth)
		}
	}
}

func (r *inlineReader) emphasis(node *ast.Emphasis, depth int) {
	typed := strings.Repeat(string(r.source[node.Pos()]), node.Level)
	write, mark := r.writer.delimiter, typed
	switch {
	case depth >= maxEmphasis || typed == "__" || !r.standsApart(node):
		write = r.writer.text
	case r.writer.where == embedded:
		mark = strings.Repeat("_", node.Level)
	}
	write(mark)
	r.read(node, depth+1)
	write(mark)
}

// standsApart tells emphasis from the marks in a*b*c or src/*.go and lib/*.go, which a reader needs to see.
// Chinese and Japanese have no spaces to go by.
func (r *inlineReader) standsApart(node *ast.Emphasis) bool {
	before, after := ' ', ' '
	if text, ok := node.PreviousSibling().(*ast.Text); ok && !text.SoftLineBreak() && !text.HardLineBreak() {
		before, _ = utf8.DecodeLastRune(text.Value(r.source))
	}
	if text, ok := node.NextSibling().(*ast.Text); ok && !text.Segment.IsEmpty() {
		after, _ = utf8.DecodeRune(text.Value(r.source))
	}
	unspaced := func(c rune) bool {
		return r.writer.where == standalone && unicode.In(c, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul)
	}
	opens := unicode.IsSpace(before) || unicode.IsPunct(before) && !strings.ContainsRune(`/\.*_`, before)
	closes := unicode.IsSpace(after) || unicode.IsPunct(after) && after != '*' && after != '_'
	return (opens || unspaced(before)) && (closes || unspaced(after))
}
