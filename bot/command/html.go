package command

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// htmlToken matches a comment, closed or not, or a tag with its slash and name.
var htmlToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)<!--(?:-?>|.*?-->|(.*))|<(/?)([A-Za-z][A-Za-z0-9-]*)(?:"[^"]*"|'[^']*'|[^'">])*>?`)
})

// openHTML follows raw HTML across Markdown blocks: an element, unlike an HTML block, goes on past a blank line.
type openHTML struct {
	elements []string // open elements that quote, list, fold or show code, outermost first
	comment  bool
}

func (h *openHTML) encloses() bool { return h.comment || len(h.elements) > 0 }

func (h *openHTML) read(raw string) {
	if h.comment {
		raw = "<!-- " + raw
	}
	for _, at := range htmlToken().FindAllStringSubmatchIndex(raw, -1) {
		h.comment = at[2] >= 0
		if at[6] < 0 {
			continue
		}
		switch name := strings.ToLower(raw[at[6]:at[7]]); name {
		case "blockquote", "q", "pre", "code", "tt", "kbd", "samp", "details", "table", "ul", "ol", "li", "dl":
			if closing := at[5] > at[4]; closing {
				h.close(name)
			} else {
				h.elements = append(h.elements, name)
			}
		}
	}
}

// close ends the innermost element of that name, and those inside it.
func (h *openHTML) close(name string) {
	for i, open := range slices.Backward(h.elements) {
		if open == name {
			h.elements = h.elements[:i]
			return
		}
	}
}
