package markdown

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
)

// maxNesting is the depth beyond which lists and quotes are flattened.
const maxNesting = 8

// thematicBreak is the one form that can be neither a heading's underline nor a list item.
const thematicBreak = "___"

// Prose rewrites untrusted Markdown for a comment body, with no newline after it. Paragraphs, lists, quotes,
// emphasis and code stay; a heading becomes a bold line; everything else is shown as it was typed, with whatever
// GitHub would link or act on in a code span. Invisible characters are written as escapes, in code too.
func Prose(text string) string {
	source := []byte(visible(text) + "\n")
	return proseWriter{source}.blocks(parse(proseParser(), source), 0)
}

// Line is Prose on one line, safe in a list item, a table cell or between "**". It is empty if text is blank.
func Line(text string) string {
	lines := strings.FieldsFunc(visible(text), func(r rune) bool { return r == '\n' })
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	source := []byte(strings.TrimSpace(strings.Join(lines, " ")))
	if len(source) == 0 {
		return ""
	}
	return inlines(parse(lineParser(), source).FirstChild(), source, embedded)
}

// Excerpt returns a block that shows untrusted code to a reader. Unlike Fence, it writes invisible characters as
// escapes, and starts no line with a /command.
func Excerpt(code string) string { return codeBlock("", visible(code)) }

// Suggestion returns a block that GitHub offers to apply, or false if code is not safe to post byte for byte.
func Suggestion(code string) (string, bool) {
	return Fence("suggestion", code), Excerpt(code) == Fence("", strings.ReplaceAll(code, "\r\n", "\n"))
}

type proseWriter struct{ source []byte }

func (w proseWriter) blocks(parent ast.Node, depth int) string {
	var out strings.Builder
	for node := range children(parent) {
		block := w.block(node, depth)
		if block == "" {
			continue
		}
		if out.Len() > 0 {
			out.WriteString("\n")
			if !tightSublist(node) || depth >= maxNesting {
				out.WriteString("\n")
			}
		}
		out.WriteString(block)
	}
	return out.String()
}

// tightSublist reports whether node is a list that needs no blank line after its item's text.
func tightSublist(node ast.Node) bool {
	list, ok := node.(*ast.List)
	return ok && node.PreviousSibling().Kind() == ast.KindTextBlock && (!list.IsOrdered() || list.Start == 1)
}

func (w proseWriter) block(node ast.Node, depth int) string {
	switch node := node.(type) {
	case *ast.Paragraph, *ast.TextBlock:
		return inlines(node, w.source, standalone)
	case *ast.Heading:
		if title := inlines(node, w.source, embedded); title != "" {
			return "**" + title + "**"
		}
		return ""
	case *ast.ThematicBreak:
		return thematicBreak
	case *ast.CodeBlock:
		return codeBlock("", blockText(node, w.source))
	case *ast.FencedCodeBlock:
		return codeBlock(fenceInfo(node, w.source), blockText(node, w.source))
	case *ast.Blockquote:
		if depth < maxNesting {
			return nest(quoteMark, w.blocks(node, depth+1))
		}
	case *ast.List:
		if depth < maxNesting {
			return w.list(node, depth+1)
		}
	}
	return w.blocks(node, depth)
}

func (w proseWriter) list(list *ast.List, depth int) string {
	var items []string
	for item := range children(list) {
		// An empty item's bare "-" could underline the text above it, so it holds a no-break space.
		items = append(items, nest(itemMark(list, len(items)), cmp.Or(w.blocks(item, depth), "\u00A0")))
	}
	if list.IsTight {
		return strings.Join(items, "\n")
	}
	return strings.Join(items, "\n\n")
}

var slashCommand = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*/[A-Za-z][\w-]*(?:\s|$)`) })

// codeBlock writes an info string that is more than a language above the block. Bots look for /commands without
// regard to fences, so code with such a line goes in a quote, where no line starts with it.
func codeBlock(info, code string) string {
	label := ""
	if !isLanguage(info) || isSuggestion(info) {
		label, info = span(info)+"\n\n", ""
	}
	block := Fence(info, code)
	if slashCommand().MatchString(code) {
		block = nest(quoteMark, block)
	}
	return label + block
}
