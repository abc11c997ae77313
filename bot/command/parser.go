package command

import (
	"bytes"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"everyline/bot/command/bounded"
)

// Anyone can have a comment parsed, and goldmark's cost grows with the square of these. No real comment nears them.
const (
	maxNesting    = 8      // deeper marks of quotes and lists are text
	maxLinks      = 256    // later brackets are text
	maxTableCells = 20_000 // a larger table holds no command, nor does the paragraph that it is part of
)

// commentParser knows GitHub's Markdown except emphasis, which hides no command.
var commentParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		bounded.Blocks(maxNesting, parser.DefaultBlockParsers()...),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(bounded.Links(maxLinks), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(parser.NewRawHTMLParser(), 400),
		),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
		parser.WithParagraphTransformers(util.Prioritized(smallTables{extension.NewTableParagraphTransformer()}, 200)),
	)
})

// smallTables drops a paragraph that could be a table of more than maxTableCells; short rows are padded.
type smallTables struct{ parser.ParagraphTransformer }

func (t smallTables) Transform(paragraph *ast.Paragraph, reader text.Reader, pc parser.Context) {
	lines, columns := paragraph.Lines(), 0
	for _, line := range lines.Sliced(0, lines.Len()) {
		columns = max(columns, bytes.Count(line.Value(reader.Source()), []byte("|")))
	}
	if columns*lines.Len() > maxTableCells {
		paragraph.Parent().RemoveChild(paragraph.Parent(), paragraph)
		return
	}
	t.ParagraphTransformer.Transform(paragraph, reader, pc)
}
