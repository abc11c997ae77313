package policy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"everyline/digest"
)

func attributesText() *rapid.Generator[string] {
	name := rapid.SampledFrom([]string{
		"*", "*", "**", "**", "***", "a", "a", "b", "*.go", "x.*", "?", "??", "x*o", "*.{go,js}", "[ab]", "[!a]", "[^a-c]*", "[]x]*", "[b-a]", "[a-]",
		"[[:alpha:]]", "[[:nope:]]", "[[:a]", "[a/b]", "[", `\[id\]`, `\a`, `a\`, "é", "A", "", ".",
	})
	pattern := rapid.OneOf(
		name,
		rapid.Map(rapid.SliceOfN(name, 2, 3), func(names []string) string { return strings.Join(names, "/") }),
		rapid.SampledFrom([]string{
			"[attr]m", "[attr]n", "[attr]m", "[attr]linguist-vendored", "[attr]-", "/a/**", "/x.go", "!a", "#a", " \t*",
			`"x y"`, `"\303\251"`, `"a/*"`, `"*`, `"\q"`, `"[attr]n"`,
		}),
	)
	word := rapid.SampledFrom([]string{
		"linguist-generated", "linguist-generated", "linguist-vendored", "linguist-generated=true", "linguist-vendored=true",
		"-linguist-generated", "!linguist-generated", "linguist-generated=false", "-linguist-vendored=true", "!linguist-vendored",
		"m", "m", "n", "-m", "m=true", "text", "binary", "bad/name", "#",
	})
	line := rapid.Custom(func(t *rapid.T) string {
		return pattern.Draw(t, "pattern") + " " + strings.Join(rapid.SliceOfN(word, 1, 3).Draw(t, "words"), "\t") +
			rapid.SampledFrom([]string{"\n", "\r\n", " \n"}).Draw(t, "end")
	})
	return rapid.Map(rapid.SliceOfN(line, 0, 8), func(lines []string) string { return strings.Join(lines, "") })
}

func TestAttributesAgreeWithGit(t *testing.T) {
	dir := t.TempDir()
	git := func(input string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), "git", args...)
		cmd.Dir, cmd.Stdin = dir, strings.NewReader(input)
		cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "HOME=" + dir}
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("git %s: %v", args, err)
		}
		return string(out)
	}
	git("", "init")
	if err := os.MkdirAll(filepath.Join(dir, "a", "b"), 0o700); err != nil {
		t.Fatal(err)
	}
	var paths []digest.Path
	var input strings.Builder
	for _, folder := range []digest.Path{root, "a", "b", "a/b", "a/a/b", "a/b/a"} {
		for _, name := range []digest.Path{"c", "A", "x.go", "y.js", "x y", "é", "[id]", "-", "y.{go,js}"} {
			paths = append(paths, join(folder, name))
		}
	}
	paths = append(paths, "b/a", "b/b", "a/b/b")
	for _, path := range paths {
		input.WriteString(string(path) + "\x00")
	}

	rapid.Check(t, func(r *rapid.T) {
		files := texts{}
		for _, file := range []digest.Path{".gitattributes", "a/.gitattributes", "a/b/.gitattributes"} {
			files[file] = attributesText().Draw(r, string(file))
			if err := os.WriteFile(filepath.Join(dir, string(file)), []byte(files[file]), 0o600); err != nil {
				r.Fatal(err)
			}
		}
		want := map[digest.Path]string{}
		fields := strings.Split(git(input.String(), "-c", "core.ignoreCase=false", "check-attr", "-z", "--stdin", "linguist-vendored", "linguist-generated"), "\x00")
		for ; len(fields) >= 3; fields = fields[3:] {
			if fields[2] == "set" || fields[2] == "true" {
				want[digest.Path(fields[0])] = fields[1]
			}
		}
		p := load(t, files, paths...)
		for _, path := range paths {
			if got, _ := p.Excludes(path); got != want[path] {
				r.Fatalf("%s: got %q, git says %q", path, got, want[path])
			}
		}
	})
}
