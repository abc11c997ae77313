package digest_test

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"everyline/digest"
	"everyline/executor/gitrepo/gittest"
)

// Git's -z listing needs no quoting and no braces, so it is an account that shares no code with Distill.
func TestDistillAgreesWithGit(t *testing.T) {
	repo := gittest.New(t)
	name := rapid.SampledFrom([]string{"a", "b", "ab", "a b", " ", "{a => b}", "a => b", "é", "\xff", "\xfe", `"q"`, "t\tb", "n\nl", `b\s`, "-x", ":c"})
	path := rapid.Map(rapid.SliceOfN(name, 1, 4), func(names []string) string { return strings.Join(names, "/") })
	rapid.Check(t, func(t *rapid.T) {
		base, head := map[string]string{}, map[string]string{}
		for i, from := range rapid.SliceOfN(path, 1, 12).Draw(t, "paths") {
			content := strings.Repeat(fmt.Sprintf("a line of file %d\n", i), 5+i)
			base[from] = content
			to := rapid.OneOf(rapid.Just(from), path, rapid.Map(name, func(n string) string { return n + "/" + from }),
				rapid.Map(name, func(n string) string { return from[:strings.LastIndex(from, "/")+1] + n })).Draw(t, "to")
			head[to] = rapid.SampledFrom([]string{content, content + "more\n", "other\n", "\x00", ""}).Draw(t, "content")
		}
		load := exec.CommandContext(t.Context(), "git", "fast-import", "--quiet", "--force")
		load.Dir, load.Env, load.Stdin = repo.Dir, repo.Env, strings.NewReader(commit("base", base)+commit("head", head))
		if out, err := load.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		list := func(options ...string) string {
			return repo.Git(slices.Concat([]string{"diff", "-M"}, options, []string{"refs/heads/base", "refs/heads/head"})...)
		}

		var got, want []string
		for fields := strings.Split(list("--numstat", "-z"), "\x00"); len(fields) > 1; fields = fields[1:] {
			row, old := strings.SplitN(fields[0], "\t", 3), ""
			if row[2] == "" {
				old, row[2], fields = fields[1], fields[2], fields[2:]
			}
			want = append(want, fmt.Sprintf("%q %q %s %s", old, row[2], row[0], row[1]))
		}
		for _, f := range digest.Distill(list("--numstat"), list("--name-status")).Files {
			counts := fmt.Sprint(f.Additions, f.Deletions)
			if f.Binary {
				counts = "- -"
			}
			got = append(got, fmt.Sprintf("%q %q %s", string(f.OldPath), string(f.Path), counts))
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	})
}

// commit returns fast-import's text for a root commit. It takes names that a file system might not.
func commit(branch string, files map[string]string) string {
	text := fmt.Sprintf("reset refs/heads/%[1]s\ncommit refs/heads/%[1]s\ncommitter t <t@localhost> 0 +0000\ndata 0\n", branch)
	quote := strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", `\n`)
	for _, p := range slices.Sorted(maps.Keys(files)) {
		text += fmt.Sprintf("M 100644 inline \"%s\"\ndata %d\n%s\n", quote.Replace(p), len(files[p]), files[p])
	}
	return text
}
