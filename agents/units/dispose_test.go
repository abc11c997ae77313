package units

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"everyline/agents/report"
	"everyline/digest"
	"everyline/executor/gitrepo/gittest"
)

type excludeVendor struct{}

func (excludeVendor) Excludes(p digest.Path) (string, bool) {
	return "by a rule", strings.HasPrefix(string(p), "vendor/")
}

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestDispositions(t *testing.T) {
	const read, summarized, excluded, none = report.Unread, report.Summarized, report.Excluded, gittest.Gone
	junk := strings.Repeat("\x00\x01\x80\x02", 50)
	lock := func(host string, lines int) string { return strings.Repeat("resolved \"https://"+host+"/a\"\n", lines) }
	cases := []struct {
		from, path, before, after string // from is empty unless the file is renamed
		want                      report.Disposition
		shows                     string // in the reason, or in what the model is shown
	}{
		{"", "a_test.go", "old test\n", "new test\n", read, "-1 old test\n+1 new test\n"},
		{"", "docs/gone.md", "removed\n", none, read, "-1 removed\n"},
		{"", "empty", none, "", read, "(added; +0 -0)"},

		{"", "docs/configure.png", junk, junk + "\x03", summarized, "binary, modified: 200 to 201 bytes"},
		{"", "nul.go", "a\n", "//\x00\nevil()\n", read, "+1 //\\x00\n+2 evil()\n"},
		{"", "notes", none, "\x00 no extension, but text\n", read, "no extension, but text"},
		{"", "padded.js", none, "js()\n" + junk, read, "+1 js()"},
		{"", "tool", none, "#!/bin/sh\nsh_evil\n" + junk, read, "+2 sh_evil"},
		{"", "Cargo.lock", none, "crate\n" + junk, read, "+1 crate"},
		{"", "Dockerfile.prod", none, "RUN x\n" + junk, read, "+1 RUN x"},
		{"", "was-text", "a check\n", junk + "\x04", read, "binary, 201 bytes, and is not shown)\n@@\n-1 a check"},
		{"", "le.rc", utf16(unicode.LittleEndian, "k\né\n"), utf16(unicode.LittleEndian, "k\n日本\n"), read, " 1 k\n-2 é\n+2 日本\n"},
		{"", "be.rc", "same\n", utf16(unicode.BigEndian, "same\n"), read, "only its encoding changed"},
		{"", "fake16", none, "\xff\xfe\nid\nls -l\nrm -r x\n#\x00", read, "+4 rm -r x"},
		{"", "lossy16", "\xff\xfea\x00\n\x00;", "\xff\xfea\x00\n\x00#", read, "+2 \\x00#"},

		{"src/a.txt", "src/b.txt", "moved\n", "moved\n", summarized, "renamed from src/a.txt; content unchanged"},
		{"docs/ci.yml", ".github/workflows/ci.yml", "on: push\n", "on: push\n", read, "+1 on: push"},
		{"x.txt", "auth/x.txt", "top\n1\n2\n3\n4\n5\n6\n7\n", "top\n1\n2\n3\n4\n5\n6\n8\n", read, " 1 top\n"},
		{"y.txt", "deploy/y", "\xff\xfe;id\n", "\xff\xfe;id\n", read, ";id"},

		{"", "small/yarn.lock", none, lock("a.test", 300), read, "+300 resolved"},
		{"", "known/yarn.lock", lock("b.test", 1), lock("b.test", 302), summarized, "lockfile, +301 -0; no new download host"},
		{"", "new/yarn.lock", lock("c.test", 1), lock("c.test", 301) + lock("d.test", 1), summarized, "new to the file: d.test"},
		{"z.js", "z/yarn.lock", lock("e.test", 400), lock("e.test", 701), read, "+701 resolved"},

		{"", "vendor/a.go", none, "vendored\n", excluded, "by a rule"},
		{"vendor/b.go", "vendor/c.go", "within\n", "within\n", excluded, "by a rule"},
		{"in.go", "vendor/in.go", "in\n1\n2\n3\n", "in\n1\n2\n3\n4\n", read, "+5 4"},
		{"vendor/out.go", "out.go", "out\n5\n6\n7\n", "out\n5\n6\n7\n8\n", read, "+5 8"},

		{"", "mode", "unchanged\n", "unchanged\n", summarized, "mode 100644 to 100755; content unchanged"},
		{"", "sub", none, none, summarized, "submodule, added: 1111111"},
		{"", "to-sub", "was a file\n", "was a file\n", read, "-1 was a file\n@@\n+1 Subproject commit 1111"},
	}
	base, head := gittest.Files{}, gittest.Files{}
	for _, c := range cases {
		if c.from != "" {
			base[c.from], head[c.from] = c.before, none
		} else if c.before != none {
			base[c.path] = c.before
		}
		if c.before != none || c.after != none {
			head[c.path] = c.after
		}
	}
	r, rng := gittest.Change(t, base, head)
	r.Git("update-index", "--chmod=+x", "mode")
	for _, p := range []string{"sub", "to-sub"} {
		r.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+","+p)
	}
	r.Git("commit", "--quiet", "--message", "modes")
	rng.Head = digest.ObjectID(r.Git("rev-parse", "HEAD"))
	repo := r.Open()
	d, err := repo.Digest(t.Context(), rng)
	equal(t, "error", err, nil)
	change, err := Dispose(t.Context(), repo, rng, d.Files, excludeVendor{})
	if err != nil || len(change.Files) != len(cases) {
		t.Fatalf("%v, of:\n%s", err, d)
	}

	files, shown := map[string]report.File{}, map[string]string{}
	for _, f := range change.Files {
		files[string(f.Path)] = f
	}
	for _, part := range change.Parts {
		shown[string(part.File.Path)] = Unit{Parts: []Part{part}}.Text()
	}
	for _, c := range cases {
		f, text := files[c.path], shown[c.path]
		if f.Disposition != c.want || string(f.OldPath) != c.from || (text != "") != (c.want == read) || !strings.Contains(f.Reason+text, c.shows) {
			t.Errorf("%s: %s, %q, %.300q; want %s and %q", c.path, f.Disposition, f.Reason, text, c.want, c.shows)
		}
	}
}

func TestAFileThatTheListingDidNotExplainIsNotSummarized(t *testing.T) {
	r, rng := gittest.Change(t, nil, gittest.Files{"a.go": "line\n"})
	if change, err := Dispose(t.Context(), r.Open(), rng, digest.Distill("1\t0\ta.go\n", "").Files, excludeVendor{}); err == nil {
		t.Errorf("no lines were loaded, and yet: %+v", change.Files)
	}
}

func TestFilesShownWholeCountTowardsTheLimits(t *testing.T) {
	var loaded tally
	half := digest.Patch{{Lines: []digest.Line{{Text: strings.Repeat("x", digest.MostBytes/2)}}}}
	equal(t, "at the limit", errors.Join(loaded.add(half), loaded.add(half)), nil)
	refusal, _ := errors.AsType[*digest.Refusal](loaded.add(half))
	equal(t, "past it", refusal != nil && refusal.Cause == digest.CauseLimit, true)
}

func TestHosts(t *testing.T) {
	for text, want := range map[string]string{
		`"https://A.test/x", 'http://b.test:8080', git+ssh://git@c.test/x`: "[a.test b.test:8080 c.test]",
		`git@d.test:x/y.git`:                  "[d.test]",
		`"https:\/\/a.test\u002fx"`:           "[a.test]",
		`"see \"https://a.test\" for more"`:   "[a.test]",
		`"https://good.test@evil.test/x"`:     "[evil.test]",
		`"https://good.test'@evil.test/x"`:    "[evil.test good.test]",
		`"https://evil.test\\@good.test/x"`:   `[evil.test\\@good.test]`,
		`"https://good.test\u002eevil.test/"`: `[good.test\u002eevil.test]`,
	} {
		equal(t, text, fmt.Sprint(slices.Sorted(maps.Keys(hosts("yarn.lock", text)))), want)
	}
	equal(t, "go.sum", hosts("go.sum", "a.test/m v1.0.0 h1:x/y=\nb.test v1.0.0/go.mod h1:z=\n"), map[string]bool{"a.test": true, "b.test": true})
}
