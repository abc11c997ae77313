package markdown

import (
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
)

const foldEnd = "</details>"

// folds are the <details> elements that are open, outermost first, each as the block that opened it.
type folds []string

// after returns the folds that are open once a unit has been read.
func (f folds) after(u unit) folds {
	switch html := strings.TrimSpace(u.text); {
	case u.node.Kind() != ast.KindHTMLBlock:
	case html == foldEnd && len(f) > 0:
		return f[:len(f)-1]
	case strings.HasPrefix(html, "<details") && !strings.Contains(html, foldEnd):
		return append(slices.Clip(f), html)
	}
	return f
}

func (f folds) around(text string) string {
	return strings.Join(slices.Concat(f, []string{text}), "\n\n")
}

func (f folds) ends() string { return strings.Repeat("\n\n"+foldEnd, len(f)) }

// foldRoom returns the most bytes that refold adds to a part.
func foldRoom(all []unit) int {
	var open folds
	starts, ends := 0, 0
	for _, u := range all {
		open = open.after(u)
		starts, ends = max(starts, len(open.around(""))), max(ends, len(open.ends()))
	}
	return starts + ends
}

// refold closes the folds that are open at the end of each part, and opens them again in the next. A fold is
// written only around something.
func refold(parts []string) []string {
	var open folds
	var refolded []string
	for _, part := range parts {
		var out strings.Builder
		written := 0 // how many of the open folds this part has opened
		for _, u := range units([]byte(part + "\n\n")) {
			switch next := open.after(u); {
			case len(next) == len(open):
				out.WriteString(open[written:].around(u.text))
				written = len(open)
			case len(next) < written:
				out.WriteString(u.text)
				open, written = next, len(next)
			default:
				open = next
			}
		}
		if text := trimBlankLines(out.String()); text != "" {
			refolded = append(refolded, text+open[:written].ends())
		}
	}
	return refolded
}
