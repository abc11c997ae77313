// Package bounded keeps the cost of parsing Markdown in step with its length. Anyone can have a comment or a pull
// request's body parsed, and goldmark's cost grows with the square or the cube of nesting, and with the square of
// marks that may pair. Past a bound, such marks are plain text.
package bounded

import (
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Blocks returns the parsers, made to open nothing but a paragraph, or the item of an open list, below a depth. A quote
// counts one level, and a list with its item two.
func Blocks(depth int, parsers ...util.PrioritizedValue) parser.Option {
	for i, p := range parsers {
		parsers[i].Value = shallow{p.Value.(parser.BlockParser), depth}
	}
	return parser.WithBlockParsers(parsers...)
}

type shallow struct {
	parser.BlockParser
	most int
}

func (p shallow) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for node := parent; node != nil; node = node.Parent() {
		depth++
	}
	if depth > p.most && p.Trigger() != nil && parent.Kind() != ast.KindList {
		return nil, parser.NoChildren
	}
	return p.BlockParser.Open(parent, reader, pc)
}

// Links returns the parser of links and images, made to open at most some of them in a document.
func Links(most int) parser.InlineParser {
	links := parser.NewLinkParser()
	return struct {
		parser.InlineParser
		parser.CloseBlocker
	}{few{links, most, linksOpened}, links.(parser.CloseBlocker)}
}

// Emphasis returns the parser of emphasis, made to take at most some runs of its marks in a document.
func Emphasis(most int) parser.InlineParser {
	return few{parser.NewEmphasisParser(), most, emphasisMarks}
}

var linksOpened, emphasisMarks = parser.NewContextKey(), parser.NewContextKey()

type few struct {
	parser.InlineParser
	most  int
	count parser.ContextKey
}

func (p few) Parse(parent ast.Node, reader text.Reader, pc parser.Context) ast.Node {
	if reader.Peek() == ']' { // what was opened may be closed
		return p.InlineParser.Parse(parent, reader, pc)
	}
	count, _ := pc.Get(p.count).(int)
	if count == p.most {
		return nil
	}
	node := p.InlineParser.Parse(parent, reader, pc)
	if node != nil {
		pc.Set(p.count, count+1)
	}
	return node
}
