package digest_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"everyline/digest"
)

var countedLine = regexp.MustCompile(`(?m)^(\d{1,9})\t(\d{1,9})\t`)

// FuzzDistill holds that no listing, however damaged, loses a file or a line, or forges a line of the text.
func FuzzDistill(f *testing.F) {
	f.Add("1\t2\ta\n-\t-\tb.png\n3\t0\tsrc/{old => new}/x\n", "M\ta\nA\tb.png\nR090\tsrc/old/x\tsrc/new/x\n")
	f.Add("0\t0\t\"\\303\\251\" => b\n5\t5\tstray\n", ":100644 100755 1 1 R100\t\"\\303\\251\"\tb\nD\t\"a\\nb\"\n")
	f.Fuzz(func(t *testing.T, numstat, nameStatus string) {
		d := digest.Distill(numstat, nameStatus)
		filled := func(listing string) int {
			return len(slices.DeleteFunc(strings.Split(listing, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" }))
		}
		var additions, deletions int
		for _, counts := range countedLine.FindAllStringSubmatch(numstat, -1) {
			added, _ := strconv.Atoi(counts[1])
			deleted, _ := strconv.Atoi(counts[2])
			additions, deletions = additions+added, deletions+deleted
		}
		least, most := max(filled(numstat), filled(nameStatus)), filled(numstat)+filled(nameStatus)
		if got := d.Totals; got != digest.Sum(d.Files) || got.Files < least || got.Files > most || got.Additions < additions || got.Deletions < deletions {
			t.Fatalf("%s; the listings have %d to %d files, +%d -%d", got, least, most, additions, deletions)
		}
		risky := 0
		for i, file := range d.Files {
			if risky += min(len(file.Risks), 1); i > 0 && file.Churn() > d.Files[i-1].Churn() {
				t.Fatalf("%s is out of order", file.Path)
			}
		}
		if text := d.String(); len(d.Files) > 0 && strings.Count(text, "\n") != 4+len(d.Files)+risky {
			t.Fatalf("%d files, %d risky:\n%s", len(d.Files), risky, text)
		}
	})
}

// FuzzPath holds that a path comes back from each form in which it is written, and is shown on one clean line.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{"a/b.go", "é\n\xff", `"\x41"`, "\u202e\t\\", "a\u3164.go", "\ufffd"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		p := digest.Path(name)
		var asGit strings.Builder
		for _, b := range []byte(name) {
			fmt.Fprintf(&asGit, `\%03o`, b)
		}
		equal(t, "from git", digest.ParsePath(`"`+asGit.String()+`"`), p)
		equal(t, "from its display", digest.ParsePath(p.String()), p)
		shown := strings.ReplaceAll(p.String(), "\ufffd", "") // which is seen
		equal(t, "its display", digest.Visible(shown), shown)
		var back digest.Path
		data, _ := json.Marshal(p)
		equal(t, "an error from JSON", json.Unmarshal(data, &back), nil)
		equal(t, "from JSON", back, p)
	})
}

// FuzzVisible holds that source keeps its lines and its printable ASCII, and hides nothing.
func FuzzVisible(f *testing.F) {
	f.Add("a\r\nb\rc\x00\x00\x00\x00\x00\u202e\xff\U000e0041 ❤\ufe0f")
	f.Fuzz(func(t *testing.T, text string) {
		shown := digest.Visible(text)
		equal(t, "lines", strings.Count(shown, "\n"), strings.Count(text, "\n"))
		bare := strings.NewReplacer("\r\n", "", "\n", "", "\t", "").Replace(shown + "\n")
		if !utf8.ValidString(shown) || strings.ContainsFunc(bare, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }) {
			t.Fatalf("%q hides something", shown)
		}
		for _, b := range []byte(text) {
			if at := strings.IndexByte(shown, b); ' ' <= b && b <= '~' {
				if at < 0 {
					t.Fatalf("%q is lost from %q", b, text)
				}
				shown = shown[at+1:]
			}
		}
	})
}

// FuzzParsePatch holds that a patch which is accepted has every changed line of its text, and that any cut between
// lines inside a hunk is noticed.
func FuzzParsePatch(f *testing.F) {
	f.Add("--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@ func f\n a\n-b\n+c\n\\ No newline at end of file\n@@ -9 +9,0 @@\n-@@ -1 +1 @@\n")
	f.Fuzz(func(t *testing.T, text string) {
		patch, err := digest.ParsePatch(text)
		if err != nil {
			return
		}
		var got, want []string
		for _, hunk := range patch {
			for _, line := range hunk.Lines {
				got = append(got, string(line.Kind)+line.Text)
			}
		}
		started, lastLine, at := false, 0, 0
		for line := range strings.Lines(text) {
			if started = started || strings.HasPrefix(line, "@@ -"); started && line[0] != '@' && line[0] != '\\' {
				want, lastLine = append(want, strings.TrimSuffix(line, "\n")), at
			}
			at += len(line)
		}
		equal(t, "lines", got, want)
		if _, err := digest.ParsePatch(text[:lastLine]); len(want) > 0 && err == nil {
			t.Fatalf("%q is accepted without its last line", text)
		}
	})
}

// FuzzParseReport holds that a report which is accepted is consistent, and is read back the same.
func FuzzParseReport(f *testing.F) {
	rng := fmt.Sprintf(`{"base":"%040d","head":"%040d"}`, 1, 2)
	f.Add(`{"complete":true,"base":"main","range":` + rng + `,"target":` + rng + `,"totals":{"files":1,"additions":2,"deletions":3}}`)
	f.Add(`{"complete":false,"base":"main","target":` + rng + `,"reason":"cut"}`)
	f.Fuzz(func(t *testing.T, stored string) {
		report, err := digest.ParseReport([]byte(stored))
		if err != nil {
			return
		}
		equal(t, "it has totals", report.Totals != nil, report.Complete)
		data, _ := json.Marshal(report)
		back, err := digest.ParseReport(data)
		equal(t, "an error", err, nil)
		equal(t, "the report", back, report)
	})
}
