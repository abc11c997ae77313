package listing_test

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"everyline/bot/web/listing"
	"everyline/digest"
)

var ours = regexp.MustCompile(`<span class="\w+">|</span>|</?mark>`)

func TestPaintingAddsOnlyOurMarkup(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"<script>", `"`, "'", "/*", "`", "&lt;", "func", " ", "\t", "\u202e", "\xff", "\x1b", "é", "1", "#", "{{"})
	line := rapid.Map(rapid.SliceOfN(pieces, 0, 8), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		lines, path := rapid.SliceOfN(line, 1, 5).Draw(t, "lines"), rapid.SampledFrom([]digest.Path{"a.go", "a.html", "a.py", "a.md", "a"}).Draw(t, "path")
		painted := listing.NewPainter(path, rapid.Bool().Draw(t, "spaces")).Paint(lines)
		for i, source := range lines {
			if bare := ours.ReplaceAllString(string(painted[i]), ""); strings.ContainsAny(bare, `<>"`) || html.UnescapeString(bare) != digest.Visible(source) {
				t.Fatalf("%q became %q", source, painted[i])
			}
		}
	})
}

func TestWhatCannotBeSeenIsMarked(t *testing.T) {
	for _, c := range []struct {
		line, want string
		spaces     bool
	}{
		{"a\rb\r", `a<mark>\x0d</mark>b`, false},
		{"a  \u00a0\r", "a<span class=\"sp\">  </span><mark>\u00a0</mark><span class=\"cr\"></span>", true},
		{strings.Repeat("a", 4002), strings.Repeat("a", 4000) + `<span class="cut">and 2 more bytes</span>`, false},
		{strings.Repeat("a", 3999) + "é", strings.Repeat("a", 3999) + `<span class="cut">and 2 more bytes</span>`, false},
	} {
		if got := listing.NewPainter("notes", c.spaces).Paint([]string{c.line}); string(got[0]) != c.want {
			t.Errorf("%q became %q", c.line, got)
		}
	}
}

func TestSplitRowsAndFollowedLines(t *testing.T) {
	patch, err := digest.ParsePatch("@@ -2,4 +2,5 @@\n a\n-b\n+B\n+C\n d\n-e\n+E\n")
	if err != nil {
		t.Fatal(err)
	}
	hunks, _ := listing.NewPainter("notes", false).Page(patch, 0, true)
	var rows []string
	for _, row := range hunks[0].Rows {
		rows = append(rows, fmt.Sprint(row.Left.Code, "|", row.Right.Code))
	}
	if got := strings.Join(rows, " "); got != "a|a b|B |C d|d e|E" {
		t.Errorf("the rows are %s", got)
	}
	for line, want := range map[int]int{1: 1, 2: 2, 3: 0, 4: 5, 5: 0, 9: 10} {
		if got := listing.Follow(patch, line); got != want {
			t.Errorf("line %d went to %d, want %d", line, got, want)
		}
	}
}

func TestPagesLeaveNoLineOut(t *testing.T) {
	half := listing.Whole(digest.Addition, []byte(strings.Repeat("x\n", listing.PageLines-100)))
	painter, patch := listing.NewPainter("notes", false), digest.Patch{half[0], half[0]}
	first, more := painter.Page(patch, 0, false)
	second, rest := painter.Page(patch, listing.PageLines, false)
	if len(first[1].Rows) != 100 || second[0].Rows[0].At(digest.New) != 101 || len(second[0].Rows) != more || rest != 0 {
		t.Errorf("%d rows, then %d of %d, then %d", len(first[1].Rows), len(second[0].Rows), more, rest)
	}
}

func TestFilesAreColouredByTheirNames(t *testing.T) {
	for path, want := range map[digest.Path]bool{"a/b.test.py": true, "Makefile": true, "Dockerfile.dev": true, ".bashrc": true, "a.php5": true, "notes": false} {
		if got := listing.NewPainter(path, false).Paint([]string{"# why"}); strings.Contains(string(got[0]), `class="c"`) != want {
			t.Errorf("in %s a comment became %s", path, got)
		}
	}
}

func TestALineEndIsNoStrayCharacterWhereverATokenEnds(t *testing.T) {
	if got := listing.NewPainter("a.py", false).Paint([]string{"x = 1 # why\r"}); strings.Contains(string(got[0]), "mark") {
		t.Errorf("it became %s", got)
	}
}
