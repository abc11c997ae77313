package gitrules_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"everyline/digest"
	"everyline/executor/gitrepo/gitrules"
	"everyline/executor/gitrepo/gittest"
)

var paths = strings.Fields(`a b ab A x.go é - ] ! [a] * \ d/a d/b d/x.go d/e/a d/e/x.go e/d/a ad/a`)

// unsettled is a NUL byte, or a "**" after the start of a name. Git's manual makes that a single star, and we follow it;
// git 2.39 itself lets "d**/a" match d/e/a.
var unsettled = regexp.MustCompile(`\x00|[^/\n*]\*\*`)

// ask writes a file of rules, and returns git's answer about all the paths.
func ask(t *testing.T, r *gittest.Repo, file, text string, args ...string) []string {
	if err := os.WriteFile(filepath.Join(r.Dir, file), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "core.ignoreCase=false"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin = r.Dir, r.Env, strings.NewReader("./"+strings.Join(paths, "\x00./")+"\x00")
	out, err := cmd.Output()
	if err != nil && cmd.ProcessState.ExitCode() != 1 {
		t.Fatal(err)
	}
	return strings.Split(string(out), "\x00")
}

func FuzzAttributesAgreeWithGit(f *testing.F) {
	r := gittest.New(f)
	f.Add("*.go f=v\r\nd/** f\n/d/e/a -f\n\"\\303\\251\" f\n[!a-b] !f\n")
	f.Add("\ufeff[attr]m f=lfs\n**/a m\nd/ f\n[[:upper:]] f=\n\\* f bad/name\n")
	f.Fuzz(func(t *testing.T, text string) {
		if unsettled.MatchString(text) {
			return
		}
		attributes := gitrules.NewAttributes("f")
		attributes.Add("", text)
		answers := ask(t, r, ".gitattributes", text, "check-attr", "-z", "--stdin", "f")
		for i, path := range paths {
			want, got := answers[3*i+2], attributes.Of(digest.Path(path), "f")
			if agrees := got.Value == want || got.Set && want == "set" || got == (gitrules.State{}) && (want == "unset" || want == "unspecified"); !agrees {
				t.Fatalf("by %q, %s has %+v; git says %q", text, path, got, want)
			}
		}
	})
}

func FuzzIgnoreAgreesWithGit(f *testing.F) {
	r := gittest.New(f)
	f.Add("*.go \r\n!/d/x.go\ne/\n#a\n\\!\r")
	f.Add("\ufeffd/**/a\n[]-]\n??\n[[:upper:]]\n\\\\ \n")
	f.Fuzz(func(t *testing.T, text string) {
		if unsettled.MatchString(text) {
			return
		}
		var ignore gitrules.Ignore
		ignore.Add("", text)
		answers := ask(t, r, ".gitignore", text, "check-ignore", "-z", "--stdin", "--verbose", "--non-matching")
		for i, path := range paths {
			got := ignore.Ignores(digest.Path(path), false)
			for folder := digest.Path(path).Dir(); folder != "."; folder = folder.Dir() {
				got = got || ignore.Ignores(folder, true)
			}
			if rule := answers[4*i+2]; got != (rule != "" && rule[0] != '!') {
				t.Fatalf("by %q, %s is ignored: %t; git goes by %q", text, path, got, rule)
			}
		}
	})
}
