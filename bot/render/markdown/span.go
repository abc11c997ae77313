package markdown

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
)

// Offsets returns where in a body the marker of that kind, without a value, stands as HTML and not as code or text.
func Offsets(body string, kind Kind) []int {
	source, marker := []byte(body), []byte(Marker(kind, ""))
	if !bytes.Contains(source, marker) {
		return nil
	}
	var offsets []int
	look := func(start, stop int) {
		if at := bytes.Index(source[start:stop], marker); at >= 0 {
			offsets = append(offsets, start+at)
		}
	}
	for node := range children(parse(blockParser(), source)) {
		if block, ok := node.(*ast.HTMLBlock); ok {
			stop := block.Lines().At(block.Lines().Len() - 1).Stop
			look(block.Lines().At(0).Start, max(stop, block.ClosureLine.Stop))
		}
	}
	return offsets
}
