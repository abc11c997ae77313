package markdown

import (
	"iter"
	"strconv"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"everyline/bot/command/bounded"
)

// Past these, marks are text.
const (
	maxDepth         = 4 * maxNesting // twice the lists that Prose keeps, each with its item
	maxEmphasisMarks = 4_000
)

// proseParser knows only the constructs that Prose keeps. To it, HTML, links, images, definitions and tables are
// plain text, so none of their characters is lost.
var proseParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(safeInlines(), bounded.Blocks(maxDepth,
		util.Prioritized(parser.NewThematicBreakParser(), 200),
		util.Prioritized(parser.NewListParser(), 300),
		util.Prioritized(parser.NewListItemParser(), 400),
		util.Prioritized(parser.NewCodeBlockParser(), 500),
		util.Prioritized(parser.NewATXHeadingParser(), 600),
		util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
		util.Prioritized(parser.NewBlockquoteParser(), 800),
		util.Prioritized(parser.NewParagraphParser(), 1000),
	))
})

// lineParser sees everything as a paragraph.
var lineParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(safeInlines(), parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 1000)))
})

// blockParser knows all of CommonMark's blocks and looks inside none.
var blockParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(bounded.Blocks(maxDepth, parser.DefaultBlockParsers()...))
})

func safeInlines() parser.Option {
	return parser.WithInlineParsers(
		util.Prioritized(parser.NewCodeSpanParser(), 100),
		util.Prioritized(bounded.Emphasis(maxEmphasisMarks), 500),
	)
}

func parse(p parser.Parser, source []byte) ast.Node { return p.Parse(text.NewReader(source)) }

func children(node ast.Node) iter.Seq[ast.Node] {
	return func(yield func(ast.Node) bool) {
		for child := node.FirstChild(); child != nil && yield(child); {
			child = child.NextSibling()
		}
	}
}

// blockText returns the lines of a leaf block without the marks of the lists and quotes around it.
func blockText(block ast.Node, source []byte) string { return string(block.Lines().Value(source)) }

func htmlText(block *ast.HTMLBlock, source []byte) string {
	if block.HasClosure() {
		return blockText(block, source) + string(block.ClosureLine.Value(source))
	}
	return blockText(block, source)
}

func spanText(code *ast.CodeSpan, source []byte) string {
	var content strings.Builder
	for child := range children(code) {
		if line, ok := child.(*ast.Text); ok {
			content.Write(line.Value(source))
		}
	}
	return strings.ReplaceAll(content.String(), "\n", " ")
}

func fenceInfo(fence *ast.FencedCodeBlock, source []byte) string {
	if fence.Info == nil {
		return ""
	}
	return string(fence.Info.Value(source))
}

const quoteMark = "> "

// itemMark returns what opens the list's item at index.
func itemMark(list *ast.List, index int) string {
	const maxNumber = 999_999_999
	if !list.IsOrdered() {
		return "- "
	}
	return strconv.Itoa(min(list.Start+index, maxNumber)) + string(list.Marker) + " "
}

// nest puts blocks inside the quote or list item that mark opens.
func nest(mark, blocks string) string {
	indent := strings.Repeat(" ", len(mark))
	if mark == quoteMark {
		indent = mark
	}
	lines := strings.Split(blocks, "\n")
	for i, line := range lines {
		switch {
		case i == 0:
			lines[i] = mark + line
		case line == "":
			lines[i] = strings.TrimRight(indent, " ")
		default:
			lines[i] = indent + line
		}
	}
	return strings.Join(lines, "\n")
}
