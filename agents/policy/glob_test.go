package policy

import (
	"io/fs"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"everyline/digest"
	"everyline/executor/gitrepo/gitrules"
)

func TestGlobMatch(t *testing.T) {
	for _, c := range []struct {
		glob            Glob
		matches, misses string
	}{
		{"*.pb.go", "a.pb.go x/y/a.pb.go .pb.go", "a.go a.pb.go.txt"},
		{"vendor", "vendor vendor/a x/vendor/a/b", "vendors/a"},
		{"vendor/", "vendor/a x/vendor/a", "vendor x/vendor"},
		{"vendor/**", "vendor/a vendor/a/b", "vendor x/vendor/a"},
		{"/dist", "dist dist/a", "x/dist"},
		{"./dist/", "dist/a", "dist x/dist/a"},
		{"docs/*.md", "docs/a.md", "docs/x/a.md x/docs/a.md"},
		{"**/testdata/**", "testdata/a x/testdata/a/b", "x/testdata"},
		{"a/**/b", "a/b a/x/y/b a/b/c", "x/a/b"},
		{"**", "a a/b", ""},
		{"{*.min.{js,css},gen/**,out/}", "x/a.min.css gen/a x/out/a", "x/gen/a out"},
		{"v[0-9]?[!a{]", "v1éb", "v1éa vxxb"},
		{`\[id\].ts`, "app/[id].ts", "i.ts"},
	} {
		if err := c.glob.validate(); err != nil {
			t.Errorf("%s %v", c.glob, err)
		}
		for want, paths := range map[bool]string{true: c.matches, false: c.misses} {
			for path := range strings.FieldsSeq(paths) {
				if c.glob.Match(digest.Path(path)) != want {
					t.Errorf("%s on %s: want %v", c.glob, path, want)
				}
			}
		}
	}
}

func TestGlobsThatCannotBeMeant(t *testing.T) {
	for _, glob := range []Glob{
		"", "/", ".", "./", "!a", "a[", "{a,b", "a}", `a\`, `src\gen`, "../a", "a//b", "a, b", "{a, b}", "a\nb", " a", "[[:digit:]]",
		Glob(strings.Repeat("{a,b}", 40)),
	} {
		if glob.validate() == nil {
			t.Errorf("%q is accepted", glob)
		}
	}
}

func TestLiteral(t *testing.T) {
	name := rapid.StringOfN(rapid.RuneFrom([]rune("ab*?[]{},!#\\ \né")), 1, 4, -1)
	path := rapid.Map(rapid.SliceOfN(name, 1, 3), func(names []string) digest.Path { return digest.Path(strings.Join(names, "/")) })
	rapid.Check(t, func(t *rapid.T) {
		own, other := path.Draw(t, "own"), path.Draw(t, "other")
		glob := Literal(own)
		if err := glob.validate(); err != nil {
			t.Fatalf("%q %v", glob, err)
		}
		if !glob.Match(own) || !glob.Match(own+"/x") || glob.Match("x/"+own) || glob.Match(other) != strings.HasPrefix(string(other+"/"), string(own+"/")) {
			t.Fatalf("%q is not exact", glob)
		}
	})
}

// FuzzGlob holds that a glob without braces means what the same line of a .gitignore does, and that Literal is exact.
func FuzzGlob(f *testing.F) {
	f.Add("docs/**/*.sv[!a]", "docs/a/b.svg")
	f.Add("a***", "a")
	f.Add("***/**/b*/**/**", "a/b/c")
	f.Add("vendor/", "x/vendor/a")
	f.Add(`/a?\[`, "ab[/c")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		path, glob := digest.Path(name), Glob(pattern)
		if !fs.ValidPath(name) || name == "." {
			return
		}
		if own := Literal(path); own.validate() != nil || !own.Match(path) || own.Match(path+"x") {
			t.Fatalf("%q is not exact: %v", own, own.validate())
		}
		// Globs go by characters, and git by bytes.
		unlikeGit := strings.ContainsFunc(pattern+name, func(r rune) bool { return r < ' ' || r > '~' }) ||
			strings.ContainsAny(pattern, "{#") || strings.HasPrefix(pattern, "./")
		if glob.validate() != nil || unlikeGit {
			return
		}
		var ignore gitrules.Ignore
		ignore.Add("", pattern)
		want := ignore.Ignores(path, false)
		for folder := path.Dir(); folder != root; folder = folder.Dir() {
			want = want || ignore.Ignores(folder, true)
		}
		if glob.Match(path) != want {
			t.Fatalf("%q on %q: want %t", glob, path, want)
		}
	})
}
