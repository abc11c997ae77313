package command

import (
	"sort"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// layout says how the bytes of a comment are rendered.
type layout struct {
	prose spans // plain text of top-level paragraphs
	code  spans // lines of fenced code
}

// spans are ranges of a comment, in order.
type spans []text.Segment

func (s spans) contain(offset int) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i].Stop > offset })
	return i < len(s) && s[i].Start <= offset
}

func parseLayout(body string) layout {
	source := []byte(body)
	var l layout
	var html openHTML
	var visit func(ast.Node)
	visit = func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Text:
			if !html.encloses() && inTopLevelParagraph(node) {
				l.prose = append(l.prose, node.Segment)
			}
		case *ast.FencedCodeBlock:
			l.code = append(l.code, node.Lines().Sliced(0, node.Lines().Len())...)
		case *ast.RawHTML:
			html.read(string(node.Segments.Value(source)))
		case *ast.HTMLBlock:
			raw := string(node.Lines().Value(source))
			if node.HasClosure() {
				raw += string(node.ClosureLine.Value(source))
			}
			html.read(raw)
		}
		for child := node.FirstChild(); child != nil; child = child.NextSibling() {
			visit(child)
		}
	}
	visit(commentParser().Parse(text.NewReader(source)))
	return l
}

// inTopLevelParagraph accepts headings too, because a line of "---" turns the paragraph above it into one. The text
// of a "#" heading never starts a line.
func inTopLevelParagraph(node ast.Node) bool {
	block := node.Parent()
	return (block.Kind() == ast.KindParagraph || block.Kind() == ast.KindHeading) && block.Parent().Kind() == ast.KindDocument
}
