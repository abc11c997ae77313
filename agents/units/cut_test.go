package units

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"everyline/digest"
)

// added returns the part for a new file with those lines.
func added(p string, lines ...string) Part {
	var hunk digest.Hunk
	for i, text := range lines {
		hunk.Lines = append(hunk.Lines, digest.Line{Kind: digest.Addition, Text: text, New: int32(i + 1)})
	}
	return Part{File: digest.File{Path: digest.Path(p), Status: digest.Added}, Hunks: digest.Patch{hunk}}
}

func sized(p string, lines int) Part {
	return added(p, slices.Repeat([]string{"total += price(item)"}, lines)...)
}

func anyPaths(most int) *rapid.Generator[[]string] {
	return rapid.SliceOfNDistinct(rapid.StringMatching(`([abc]/){0,3}[a-f](_test)?\.go`), 1, most, rapid.ID)
}

func drawParts(t *rapid.T) []Part {
	word := rapid.SampledFrom([]string{"", "func f() {", "\treturn x", "日本語", "😀", "\x00", "a_b", " ", "9f"})
	var parts []Part
	for _, p := range anyPaths(6).Draw(t, "paths") {
		part, number := Part{File: digest.File{Path: digest.Path(p), Status: digest.Modified}}, int32(0)
		for range rapid.IntRange(0, 3).Draw(t, "hunks") {
			var hunk digest.Hunk
			for range rapid.IntRange(1, 6).Draw(t, "runs") {
				shape := rapid.SampledFrom([][2]int{{1, 1}, {1, 1}, {40, 1}, {3, 60}, {1, 700}}).Draw(t, "lines and width")
				line := digest.Line{
					Kind: rapid.SampledFrom([]digest.LineKind{digest.Context, digest.Addition, digest.Deletion}).Draw(t, "kind"),
					Text: strings.Repeat(word.Draw(t, "word"), shape[1]), Unterminated: rapid.Bool().Draw(t, "unterminated"),
				}
				for range shape[0] {
					number++
					line.Old, line.New = number, number
					hunk.Lines = append(hunk.Lines, line)
				}
			}
			part.Hunks = append(part.Hunks, hunk)
		}
		parts = append(parts, part)
	}
	return parts
}

// linesOf puts the lines of some units together again, by file.
func linesOf(units ...Unit) map[digest.Path][]digest.Line {
	files := map[digest.Path][]digest.Line{}
	for _, unit := range units {
		for _, part := range unit.Parts {
			lines := files[part.File.Path]
			for _, hunk := range part.Hunks {
				for _, line := range hunk.Lines {
					if last := len(lines) - 1; line.Continued && last >= 0 {
						lines[last].Text, lines[last].Unterminated = lines[last].Text+line.Text, line.Unterminated
					} else {
						lines = append(lines, line)
					}
				}
			}
			files[part.File.Path] = lines
		}
	}
	return files
}

func TestUnitsTileExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts, limit := drawParts(t), rapid.IntRange(300, 3000).Draw(t, "limit")
		units := Cut(parts, limit)
		if !reflect.DeepEqual(linesOf(units...), linesOf(Unit{Parts: parts})) {
			t.Fatal("the units do not add up to the diff")
		}
		for _, unit := range units {
			tokens := 0
			for _, part := range unit.Parts {
				tokens += part.tokens()
			}
			if tokens != unit.Tokens || tokens > limit {
				t.Fatalf("a unit of %d tokens says %d, under a limit of %d", tokens, unit.Tokens, limit)
			}
			if text := unit.Text(); !utf8.ValidString(text) || strings.Contains(text, `\xe`) || strings.Contains(text, `\xf`) {
				t.Fatalf("a character was cut in two:\n%s", text)
			}
		}
		left := map[digest.Path]int{}
		for _, unit := range units {
			for i, size := range unit.Sizes() {
				left[unit.Paths()[i]] += size
			}
		}
		for i, size := range (Unit{Parts: parts}).Sizes() {
			if path := parts[i].File.Path; left[path] != size {
				t.Fatalf("the pieces of %s have a size of %d, and the whole %d", path, left[path], size)
			}
		}
		unit := rapid.SampledFrom(units).Draw(t, "to divide")
		smaller := unit.Divide()
		if unit.Tokens >= 400 && !reflect.DeepEqual(linesOf(smaller...), linesOf(unit)) {
			t.Fatal("the smaller units do not add up to the one that was divided")
		}
		if slices.ContainsFunc(smaller, func(u Unit) bool { return u.Tokens >= unit.Tokens }) {
			t.Fatal("a division is no smaller")
		}
	})
}

func TestBoundariesStayPutWhenAFileChanges(t *testing.T) {
	const limit, mostLines = 600, 40 // a file of mostLines still fits one unit
	texts := func(parts []Part) (all []string) {
		for _, unit := range Cut(parts, limit) {
			all = append(all, unit.Text())
		}
		return all
	}
	rapid.Check(t, func(t *rapid.T) {
		var parts []Part
		for _, p := range anyPaths(40).Draw(t, "paths") {
			parts = append(parts, sized(p, rapid.IntRange(1, 2*mostLines).Draw(t, "lines")))
		}
		parts = append(parts, sized(rapid.StringMatching(`([abc]/){0,3}[a-f]x\.go`).Draw(t, "edited"), 1))
		edited, before := &parts[len(parts)-1], texts(parts)
		*edited = sized(string(edited.File.Path), rapid.IntRange(2, mostLines).Draw(t, "grown to"))
		after := texts(rapid.Permutation(parts).Draw(t, "order")) // its churn moves it in the digest
		for _, text := range before {
			if !strings.Contains(text, "x.go") && !slices.Contains(after, text) {
				t.Fatalf("this unit is gone:\n%s", text)
			}
		}
	})
}

func TestRelatedFilesShareAUnit(t *testing.T) {
	for name, c := range map[string]struct{ paths, want string }{
		"folders":          {"a/x b/x.c a/y b/y.c", "[[a/x a/y] [b/x.c b/y.c]]"},
		"tests beside":     {"a.go a_b.go a_test.go a_b_test.go", "[[a.go a_test.go] [a_b.go a_b_test.go]]"},
		"tests elsewhere":  {"src/a.py src/b.py tests/test_a.py tests/test_b.py", "[[src/a.py tests/test_a.py] [src/b.py tests/test_b.py]]"},
		"a name in common": {"a/index.js a/index.test.js b/index.test.js b/x.js", "[[a/index.js a/index.test.js] [b/index.test.js b/x.js]]"},
	} {
		var parts []Part
		for p := range strings.FieldsSeq(c.paths) {
			parts = append(parts, sized(p, 20))
		}
		var got [][]digest.Path
		for _, unit := range Cut(parts, parts[0].tokens()*5/2) {
			got = append(got, unit.Paths())
		}
		equal(t, name, fmt.Sprint(got), c.want)
	}
}

func TestALargeFileIsCutAtItsDeclarations(t *testing.T) {
	var lines []string
	for i := range 6 {
		lines = slices.Concat(lines, []string{fmt.Sprintf("func f%d() {", i)}, slices.Repeat([]string{"\twork(x)"}, 12), []string{"}", ""})
	}
	units := Cut([]Part{added("a.go", lines...)}, 400)
	equal(t, "several units", len(units) > 1, true)
	for _, unit := range units {
		equal(t, "starts at a declaration", IsDeclaration(unit.Parts[0].Hunks[0].Lines[0].Text), true)
	}
	long := Cut([]Part{added("a.go", append([]string{"func long() {"}, slices.Repeat([]string{"\twork(x)"}, 100)...)...)}, 400)
	equal(t, "the enclosing declaration", long[len(long)-1].Parts[0].Hunks[0].Section, "func long() {")
}

func TestALongLineStaysWholeIfTheModelHasRoom(t *testing.T) {
	line := strings.Repeat("total+=price(item);", 1500)
	part := added("a.js", "first", line, "last")
	equal(t, "longer than a unit", part.tokens() > MostTokens, true)
	for room, want := range map[int]bool{60_000: true, MostTokens: false} {
		units := Cut([]Part{part}, room)
		equal(t, fmt.Sprint("whole in a room of ", room), slices.ContainsFunc(units, func(u Unit) bool { return strings.Contains(u.Text(), line) }), want)
		equal(t, "tiled", reflect.DeepEqual(linesOf(units...), linesOf(Unit{Parts: []Part{part}})), true)
	}
	for _, unit := range Cut([]Part{added("a.js", strings.Repeat(line, 10))}, 60_000) {
		equal(t, "a piece of a longer line fits an ordinary unit", unit.Tokens <= MostTokens, true)
	}
}

func TestUnitText(t *testing.T) {
	unit := Unit{Parts: []Part{{
		File: digest.File{Path: "a\n.go", OldPath: "b.go", Status: digest.Renamed, Risks: []digest.Risk{digest.RiskAuth}}, Note: "a note",
		Hunks: digest.Patch{{Section: "func f() {", Lines: []digest.Line{
			{Kind: digest.Context, Text: "### x.go (added)", Old: 7, New: 9},
			{Kind: digest.Deletion, Text: "a\r### y.go", Old: 8},
			{Kind: digest.Addition, Text: "b\u202e", New: 10, Continued: true, Unterminated: true},
		}}},
	}}}
	equal(t, "text", unit.Text(), `### "a\n.go" (renamed from b.go; +1 -1; flagged: auth; a note)
@@ func f() {
 9 ### x.go (added)
-8 a\x0d### y.go
+10(continued) b\u202e
\ no newline at end of file

`)
}

func TestIsDeclaration(t *testing.T) {
	for line, want := range map[string]bool{
		"func f() {": true, "  export default async function f()": true, "    def f(self):": true, "type T struct {": true,
		"\tvar local int": false, "class = 1": false, "func": false, "return function (x)": false, "": false,
	} {
		equal(t, line, IsDeclaration(line), want)
	}
}

func TestFindBulk(t *testing.T) {
	bulk := FindBulk([]Part{
		sized("web/vendor/a/x.js", 200), sized("web/vendor/y.js", 200), sized("api/a.pb.go", 100), sized("main.go", 495),
		added("table.go", "// Code generated by a tool."), added("late.go", "", "", "", "", "", "// do not edit"),
	})
	var got []string
	for _, b := range bulk {
		got = append(got, fmt.Sprintf("%s %s %d %.1f", b.Glob, b.Kind, b.Files, b.Share))
	}
	equal(t, "bulk", got, []string{"/web/vendor/** vendored 2 0.4", "**/*.pb.go generated 1 0.1", "/table.go generated 1 0.0"})
}

func BenchmarkCut(b *testing.B) {
	many := func(pattern string) func(int) []Part {
		return func(n int) []Part {
			parts := []Part{sized("index.js", 10)}
			for i := range n {
				parts = append(parts, sized(fmt.Sprintf(pattern, i%40, i), 10))
			}
			return parts
		}
	}
	for name, build := range map[string]func(int) []Part{
		"files":    many("src/area%d/file%d.go"),
		"one name": many("src/area%d/part%d/index.test.js"),
		"one hunk": func(n int) []Part { return []Part{sized("a.go", 10*n)} },
		"one line": func(n int) []Part { return []Part{added("a.js", strings.Repeat("total+=price(item);", 10*n))} },
	} {
		for _, n := range []int{2000, 20_000} {
			parts := build(n)
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					equal(b, "cut", len(Cut(parts, 9000)) > 1, true)
				}
			})
		}
	}
}
