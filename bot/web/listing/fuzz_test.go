package listing_test

import (
	"html"
	"strings"
	"testing"

	"everyline/bot/web/listing"
	"everyline/digest"
)

// FuzzPaint holds that any source, under any lexer, gives one line of HTML for each line, with no markup but ours
// and no character lost.
func FuzzPaint(f *testing.F) {
	f.Add("a.go", "func f() { /* <b>\n*/ \"\u202e\" }", true)
	f.Add("a.html", "<script>\"</script>\r\n&amp;\xff", false)
	f.Add("a.md", "```py\nx = '\n```\n\t# \x00", true)
	f.Fuzz(func(t *testing.T, name, source string, spaces bool) {
		lines := strings.Split(source, "\n")
		painted := listing.NewPainter(digest.Path(name), spaces).Paint(lines)
		if len(painted) != len(lines) {
			t.Fatalf("%d lines became %d", len(lines), len(painted))
		}
		for i, line := range lines {
			bare := ours.ReplaceAllString(string(painted[i]), "")
			var want strings.Builder
			for _, piece := range strings.Split(strings.TrimSuffix(line, "\r"), "") {
				want.WriteString(digest.Visible(strings.ReplaceAll(piece, "\r", `\x0d`)))
			}
			if strings.ContainsAny(bare, `<>"`) || len(line) <= 4000 && html.UnescapeString(bare) != want.String() {
				t.Fatalf("%q became %q", line, painted[i])
			}
		}
	})
}

// FuzzPage holds that a page of any patch shows each line once, in either layout, and counts the rest.
func FuzzPage(f *testing.F) {
	f.Add("@@ -2,4 +2,5 @@ func f\n a\n-b\n+B\n+C\n d\n-e\n+E\n\\ No newline at end of file\n", uint16(0), true)
	f.Add("@@ -1 +0,0 @@\n-a\n@@ -9,0 +9 @@\n+b\n", uint16(1), false)
	f.Fuzz(func(t *testing.T, text string, from uint16, split bool) {
		patch, err := digest.ParsePatch(text)
		if err != nil {
			return
		}
		left := -int(from)
		for _, hunk := range patch {
			left += len(hunk.Lines)
		}
		hunks, shown := listing.NewPainter("notes", false).Page(patch, int(from), split)
		for _, hunk := range hunks {
			for _, row := range hunk.Rows {
				if row.Left.Kind != "" {
					shown++
				}
				if row.Right.Kind == "add" {
					shown++
				}
			}
		}
		if shown != max(left, 0) {
			t.Fatalf("%d of %d lines are shown or counted", shown, left)
		}
	})
}
