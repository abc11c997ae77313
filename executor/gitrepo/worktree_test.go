package gitrepo_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gittest"
)

// everything returns the content of each file under dir, those of .git too.
func everything(t *testing.T, dir string) files {
	found := files{}
	is(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		found[path] = string(data)
		return err
	}), nil)
	return found
}

func TestFreezeTakesWorkAndWritesNothing(t *testing.T) {
	r := gittest.New(t)
	r.Git("config", "core.splitIndex", "true")
	r.Git("config", "core.autocrlf", "input")
	r.Git("config", "core.safecrlf", "true")
	parent := r.Commit(files{"a": "1\n", "gone": "x\n", ".gitignore": "*.log\n"})
	r.Write(files{"a": "2\n"})
	r.Git("add", "a")
	r.Write(files{"a": "3\r\n", "gone": gittest.Gone, "new": "n\n", "ignored.log": "l\n", ".git/hooks/post-index-change": "#!/bin/sh\n: > .git/hook-ran\n"})
	is(t, os.Chmod(filepath.Join(r.Dir, ".git/hooks/post-index-change"), 0o755), nil)
	before := everything(t, r.Dir)

	for work, want := range map[gitrepo.Work][]string{
		gitrepo.Staged:      {"a modified -1 +2"},
		gitrepo.Uncommitted: {"a modified -1 +3", "gone deleted -x", "new added +n"},
	} {
		checkout := r.Open()
		head, err := checkout.Freeze(t.Context(), work, parent)
		is(t, err, nil)
		rng, err := checkout.Range(t.Context(), parent, head)
		is(t, err, nil)
		equal(t, string(work), changes(t, &checkout.Repo, rng), want)
		contents, err := checkout.Tree(head).Read(t.Context(), []digest.Path{"a"})
		is(t, err, nil)
		equal(t, "the frozen file can be read", len(contents["a"]), 2)

		again, err := r.Open().Freeze(t.Context(), work, parent)
		is(t, err, nil)
		equal(t, "the id of the same work", again, head)
	}
	equal(t, "the user's files", everything(t, r.Dir), before)
}

func TestDeepeningAfterFreezeLeavesTheCloneWhole(t *testing.T) {
	origin, rng := diverged(t)
	clone := origin.Clone("--depth=1")
	checkout := clone.Open()
	_, err := checkout.Freeze(t.Context(), gitrepo.Staged, rng.Head)
	is(t, err, nil)
	_, err = checkout.Pin(t.Context(), "origin/main", "HEAD")
	is(t, err, nil)
	is(t, checkout.Close(), nil)
	equal(t, "fsck", clone.Git("fsck", "--no-dangling"), "")
}
