package markdown

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/yuin/goldmark/ast"
)

// Kind says what a marker stands for. It is one word that the program chooses.
type Kind string

const markerEnd = " -->"

func (k Kind) markerStart() string { return "<!-- everyline:" + string(k) }

// Marker returns a comment that GitHub does not show, for Markers to find if it stands on a line of its own.
// Bytes of value that could break the comment are percent-encoded.
func Marker(kind Kind, value string) string {
	if value == "" {
		return kind.markerStart() + markerEnd
	}
	var encoded strings.Builder
	for _, c := range []byte(value) {
		if c < ' ' || c > '~' || c == '%' || c == '<' || c == '>' {
			fmt.Fprintf(&encoded, "%%%02X", c)
		} else {
			encoded.WriteByte(c)
		}
	}
	return kind.markerStart() + " " + encoded.String() + markerEnd
}

// Markers returns, in order, the values of the markers of that kind that are a top-level HTML block of their own.
func Markers(body string, kind Kind) []string {
	if !strings.Contains(body, kind.markerStart()) {
		return nil
	}
	source := []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(body))
	var values []string
	for node := range children(parse(blockParser(), source)) {
		if block, ok := node.(*ast.HTMLBlock); ok {
			if value, ok := kind.markerValue(strings.TrimSpace(htmlText(block, source))); ok {
				values = append(values, value)
			}
		}
	}
	return values
}

func (k Kind) markerValue(html string) (string, bool) {
	inner, starts := strings.CutPrefix(html, k.markerStart())
	inner, ends := strings.CutSuffix(inner, markerEnd)
	encoded, spaced := strings.CutPrefix(inner, " ")
	if !starts || !ends || !spaced && inner != "" || strings.ContainsAny(inner, "<>\n") {
		return "", false
	}
	value, err := url.PathUnescape(encoded)
	return value, err == nil
}
