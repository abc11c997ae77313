// Package listing turns source and patches into rows that a page can show. It is the only place where a repository's
// text becomes HTML: all of it is escaped, and characters that cannot be seen, or that reorder text, are always spelt out.
package listing

import (
	"html"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/chroma/v2"

	"everyline/digest"
)

const (
	longestLine = 4000 // bytes that are shown of one line
	// colouringTime bounds the lexer's work on one listing. What is left after it is shown plain.
	colouringTime = time.Second
)

// Painter colours the lines of one file.
type Painter struct {
	lexer    chroma.Lexer
	spaces   bool
	deadline time.Time
}

// NewPainter returns a painter for a file. With spaces, it marks blanks, tabs and carriage returns too.
func NewPainter(file digest.Path, spaces bool) Painter {
	return Painter{lexerFor(file.Base()), spaces, time.Now().Add(colouringTime)}
}

// shownOf returns as much of a line as is shown, which never ends inside a character.
func shownOf(line string) string {
	if len(line) <= longestLine {
		return line
	}
	end := longestLine
	for end > longestLine-utf8.UTFMax && !utf8.RuneStart(line[end]) {
		end--
	}
	return line[:end]
}

// Paint returns consecutive lines, none of which holds a line feed, as HTML.
func (p Painter) Paint(lines []string) []template.HTML {
	var source strings.Builder
	for _, line := range lines {
		source.WriteString(shownOf(strings.TrimSuffix(line, "\r")) + "\n")
	}
	painted := make([]template.HTML, 0, len(lines))
	var out strings.Builder
	for _, token := range p.tokens(source.String()) {
		for piece := range strings.Lines(token.Value) {
			text, ends := strings.CutSuffix(piece, "\n")
			p.write(&out, classOf(token.Type), text)
			if !ends {
				continue
			}
			line, carriage := strings.CutSuffix(lines[len(painted)], "\r")
			if len(line) > longestLine {
				out.WriteString(`<span class="cut">and ` + digest.Count(len(line)-len(shownOf(line)), "more byte") + `</span>`)
			}
			if carriage && p.spaces {
				out.WriteString(`<span class="cr"></span>`)
			}
			painted = append(painted, template.HTML(out.String()))
			out.Reset()
		}
	}
	return painted
}

// tokens returns pieces that add up to exactly the source, whatever the lexer makes of it.
func (p Painter) tokens(source string) (tokens []chroma.Token) {
	rest := source
	defer func() {
		_ = recover() // a lexer reports a broken state by panicking
		tokens = append(tokens, chroma.Token{Type: chroma.Text, Value: rest})
	}()
	if p.lexer == nil || !utf8.ValidString(source) || strings.Contains(source, "\x00") {
		return nil
	}
	next, err := chroma.Coalesce(timed{p.lexer, p.deadline}).Tokenise(&chroma.TokeniseOptions{State: "root"}, source)
	if err != nil {
		return nil
	}
	for token := next(); token != chroma.EOF && strings.HasPrefix(rest, token.Value); token = next() {
		tokens, rest = append(tokens, token), rest[len(token.Value):]
	}
	return tokens
}

// timed is a lexer that stops at a deadline.
type timed struct {
	chroma.Lexer
	deadline time.Time
}

func (t timed) Tokenise(options *chroma.TokeniseOptions, text string) (chroma.Iterator, error) {
	next, err := t.Lexer.Tokenise(options, text)
	return func() chroma.Token {
		if time.Now().After(t.deadline) {
			return chroma.EOF
		}
		return next()
	}, err
}

func classOf(t chroma.TokenType) string {
	switch {
	case t.InCategory(chroma.Keyword), t == chroma.OperatorWord, t.InSubCategory(chroma.CommentPreproc):
		return "k"
	case t.InCategory(chroma.Comment):
		return "c"
	case t.InSubCategory(chroma.LiteralString):
		return "s"
	case t.InSubCategory(chroma.LiteralNumber), t == chroma.NameBuiltin, t == chroma.NameConstant:
		return "n"
	case t == chroma.NameFunction, t == chroma.NameClass, t == chroma.NameDecorator, t == chroma.NameTag, t == chroma.GenericHeading:
		return "f"
	}
	return ""
}

// write adds a piece of a line.
func (p Painter) write(out *strings.Builder, class, text string) {
	if text == "" {
		return
	}
	if class != "" {
		out.WriteString(`<span class="` + class + `">`)
		defer out.WriteString("</span>")
	}
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		switch text = text[size:]; {
		case r == '\r':
			out.WriteString(`<mark>\x0d</mark>`)
		case p.spaces && r == '\t':
			out.WriteString("<span class=\"tab\">\t</span>")
		case p.spaces && r == ' ':
			run := len(text) - len(strings.TrimLeft(text, " "))
			out.WriteString(`<span class="sp"> ` + text[:run] + `</span>`)
			text = text[run:]
		case p.spaces && unicode.Is(unicode.Zs, r):
			out.WriteString(`<mark>` + piece + `</mark>`)
		case digest.Visible(piece) != piece:
			out.WriteString(`<mark>` + digest.Visible(piece) + `</mark>`)
		default:
			out.WriteString(html.EscapeString(piece))
		}
	}
}
