package gitrepo_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gittest"
)

func TestEveryKindOfChange(t *testing.T) {
	kept := strings.Repeat("kept\n", 9)
	r, rng := gittest.Change(t,
		files{"edit": "1\n", "twin": "1\n", "gone": "x\n", "old": kept, "link": "text\n", "mode": "m\n"},
		files{"edit": "2\n", "twin": "2\n", "gone": gittest.Gone, "old": gittest.Gone, "new": kept + "more\n", ":é\n": "odd", "empty": "", "nul": "\x00"})
	r.Git("update-index", "--chmod=+x", "mode")
	r.Git("update-index", "--cacheinfo", "120000,"+r.Git("rev-parse", "HEAD:edit")+",link")
	r.Git("commit", "--quiet", "--message", "modes")
	rng.Head = digest.ObjectID(r.Git("rev-parse", "HEAD"))

	equal(t, "changes", changes(t, &r.Open().Repo, rng), []string{
		`":é\n" added +odd`, "edit modified -1 +2", "empty added", "gone deleted -x", "link type_changed -text +2",
		"mode modified", "new renamed +more", "nul added", "twin modified -1 +2",
	})
}

func TestNothingHidesAChange(t *testing.T) {
	r, rng := gittest.Change(t, files{"a.go": "safe\n", "b.txt": "x y\n"}, files{
		"a.go": "evil\n", "b.txt": "x  y\n", ".gitattributes": "* binary\n*.txt diff=blank\n",
		".gitmodules": "[submodule \"sub\"]\npath = sub\nignore = all\n",
	})
	r.Git("update-index", "--add", "--cacheinfo", "160000,"+string(rng.Base)+",sub")
	r.Git("commit", "--quiet", "--message", "submodule")
	rng.Head = digest.ObjectID(r.Git("rev-parse", "HEAD"))
	r.Git("replace", r.Git("rev-parse", "HEAD:a.go"), r.Git("rev-parse", "main:a.go"))
	r.Write(files{".git/info/attributes": "* -diff\n"})
	for _, scope := range []string{"--local", "--global"} {
		for setting := range strings.FieldsSeq(`diff.ignoreSubmodules=all diff.external=true diff.blank.textconv=true core.bigFileThreshold=1
			color.ui=always diff.suppressBlankEmpty=true diff.relative=true core.attributesFile=` + filepath.Join(r.Dir, ".gitattributes")) {
			name, value, _ := strings.Cut(setting, "=")
			r.Git("config", scope, name, value)
		}
	}
	r.Env = append(r.Env, "GIT_EXTERNAL_DIFF=true", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.bigFileThreshold", "GIT_CONFIG_VALUE_0=1")

	repo := &r.Open().Repo
	equal(t, "changes", changes(t, repo, rng)[2:], []string{
		"a.go modified -safe +evil", "b.txt modified -x y +x  y", "sub added +Subproject commit " + string(rng.Base),
	})
	contents, err := repo.Tree(rng.Head).Read(t.Context(), []digest.Path{"a.go"})
	is(t, err, nil)
	equal(t, "source", string(contents["a.go"]), "evil\n")
	matches, err := repo.Tree(rng.Head).Search(t.Context(), gitrepo.Query{Pattern: "evil"})
	is(t, err, nil)
	equal(t, "matches", matches, []gitrepo.Match{{Path: "a.go", Line: 1, Text: "evil"}})
}

func TestALongBranchIsMeasuredWhole(t *testing.T) {
	r, rng := gittest.Change(t, nil, nil)
	for commit := range 3 {
		batch := files{}
		for i := range 14 {
			batch[fmt.Sprintf("c%d/f%d", commit, i)] = strings.Repeat(fmt.Sprintln(commit, i, strings.Repeat("x", 60)), 100)
		}
		rng.Head = r.Commit(batch)
	}
	d, err := r.Open().Digest(t.Context(), rng)
	is(t, err, nil)
	equal(t, "totals", d.Totals, digest.Totals{Files: 42, Additions: 4200})
}

func TestNoFailureLooksLikeASmallerChange(t *testing.T) {
	r, rng := gittest.Change(t, nil, files{"a": "1\n", "b": "2\n"})
	listing := r.Git("diff", "--raw", "--no-abbrev", "--numstat", "main") + "\n"
	for _, cut := range []int{1, strings.Index(listing, "\n") + 1, strings.Index(listing, "1\t0"), len(listing) - 1} {
		_, err := r.OpenWith(&gittest.Spy{CutAt: cut}).Digest(t.Context(), rng)
		is(t, err, gitrepo.ErrCut)
	}

	repo := r.Open()
	d, err := repo.Digest(t.Context(), rng)
	is(t, err, nil)
	overstated := d.Files[0]
	overstated.Additions++
	_, err = repo.Patches(t.Context(), rng, []digest.File{overstated})
	equal(t, "a patch shorter than its listing fails", err != nil, true)

	blob := string(d.Files[1].New.Blob)
	is(t, os.Remove(filepath.Join(r.Dir, ".git/objects", blob[:2], blob[2:])), nil)
	_, err = repo.Digest(t.Context(), rng)
	failedInGit(t, err)
	_, err = repo.Patches(t.Context(), rng, d.Files)
	failedInGit(t, err)
	for _, pattern := range []string{"1", "2"} { // with a match elsewhere, and with none
		_, err = repo.Tree(rng.Head).Search(t.Context(), gitrepo.Query{Pattern: pattern})
		failedInGit(t, err)
	}
}

func TestDiffTexts(t *testing.T) {
	repo := gittest.New(t).Open()
	for _, c := range [][3]string{{"a\x00\nb\n", "a\x00\nc\n", " -b +c"}, {"", "new\n", " +new"}, {"same", "same", ""}} {
		patch, err := repo.DiffTexts(t.Context(), []byte(c[0]), []byte(c[1]), 3)
		is(t, err, nil)
		equal(t, "lines", changedLines(patch), c[2])
	}
}
