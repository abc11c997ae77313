package render_test

import (
	"strings"
	"testing"

	"everyline/bot/render"
	"everyline/bot/render/markdown"
)

// FuzzBlockKeepsPeoplesText holds that whatever a body and a model say, writing our block and writing it again keeps
// every byte outside it, and that it is found again as we wrote it.
func FuzzBlockKeepsPeoplesText(f *testing.F) {
	begin, end := markdown.Marker("begin", ""), markdown.Marker("end", "")
	// One changed byte can thus bring in a whole construct.
	pieces := strings.NewReplacer("B", begin, "E", end, "N", "\n\n", "F", "\n```\n", "C", "<!--", "P", "<pre>", "D", "<div>", "L", "\n- ", "I", "\n  ")
	f.Add("BNaNENFBNEFCNPNDLIb", "")
	for _, body := range []string{
		"", "mine.\r\n", "```\n" + begin + "\n", "<!-- open", "> " + begin + "\n> " + end, "a\n\n" + begin + "\nold\n" + end + "\nb",
		begin + end, "<details>\n" + begin + "\n" + end + "\n</details>", end + "\n\n" + begin + "\nmine", "- a\n\n " + begin + "\n " + end,
	} {
		f.Add(body, "- It **adds** `x`.\n"+end)
	}
	f.Fuzz(func(t *testing.T, text, words string) {
		text = pieces.Replace(text)
		body := render.ParseBody(text)
		if body.Before+body.Block+body.After != text {
			t.Fatalf("%q is cut into %+v", text, body)
		}
		ours := markdown.Prose(words)
		block := render.Block(ours, page.Range)
		written := body.With(block)
		again := render.ParseBody(written)
		if again.Block != block || again.Inside() != strings.TrimSpace(ours) || again.Edited() || !again.Describes(page.Range) {
			t.Fatalf("%q became %q, which is read as %+v", text, written, again)
		}
		theirs := body.Before + body.After
		if kept := again.Before + again.After; kept != theirs && kept != theirs+"\n\n" && kept != "\n\n"+theirs {
			t.Fatalf("%q became %q", theirs, kept)
		}
	})
}
