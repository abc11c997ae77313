package agents

import (
	"fmt"
	"strings"
)

// Brief is what a pull request says of itself.
type Brief struct {
	Title        string `json:"title,omitempty"`
	Body         string `json:"body,omitempty"`
	Issues       []Note `json:"issues,omitempty"`        // those that the description links
	FailedChecks []Note `json:"failed_checks,omitempty"` // CI on the head
}

// Note is a titled text from outside.
type Note struct {
	Title string `json:"title"`
	Text  string `json:"text,omitempty"`
}

// Text returns the brief as sections of a prompt, within room tokens.
func (b Brief) Text(room int) string {
	var out strings.Builder
	section := func(heading string, notes ...Note) {
		for _, note := range notes {
			fmt.Fprintf(&out, "## %s\n\n%s\n", heading, Quoted(note.Title+"\n\n"+note.Text, room/3/len(notes)))
		}
	}
	if b.Title != "" || b.Body != "" {
		section("The author's description", Note{b.Title, b.Body})
	}
	section("Linked issue", b.Issues...)
	section("Failed CI check", b.FailedChecks...)
	return out.String()
}
