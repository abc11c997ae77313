package github_test

import (
	"fmt"
	"testing"

	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/digest"
)

func TestPull(t *testing.T) {
	f := newFixture(t)
	want := github.Pull{
		Number: 1, Title: "Spell two numbers", Author: standin.Author, Open: true, Head: f.head, Base: f.base, BaseRef: "main", Branch: "feature",
		URL: f.server.Endpoints().Server + "/example/project/pull/1", ChangedFiles: 1, Additions: 2, Deletions: 2,
	}
	equal(t, "pull", must(f.client.Pull(t.Context(), 1)), want)
	equal(t, "missing", github.IsNotFound(errOf(f.client.Pull(t.Context(), 2))), true)

	want.ChangedFiles, want.Additions, want.Deletions = 0, 0, 0
	for _, code := range []int{406, 500} {
		f.fault("/pulls/1", 100, standin.Fail(code, "Sorry"))
		equal(t, "from the list", must(f.client.Pull(t.Context(), 1)), want)
	}
	f.server.Intercept(nil)
	noError(t, f.repo.SetFaults(standin.Faults{RefusePull: true}))
	noError(t, f.repo.ClosePull(1))
	want.Open = false
	equal(t, "from the closed list", must(f.client.Pull(t.Context(), 1)), want)
}

func TestOpenPullsAt(t *testing.T) {
	f := newFixture(t)
	forked := must(f.repo.Commit("contributor:fix", "main", map[string]string{"fix.txt": "fix\n"}))
	noError(t, f.repo.SetFaults(standin.Faults{LaggingPullRef: true}))
	for range 101 {
		must(f.repo.OpenPull("contributor:fix", "main", "Fix", "", standin.Contributor))
	}
	noError(t, f.repo.ClosePull(2))
	equal(t, "from a fork", len(must(f.client.OpenPullsAt(t.Context(), forked))), 100)
	equal(t, "on the second page", must(f.client.OpenPullsAt(t.Context(), f.head))[0].Number, 1)
}

func TestFiles(t *testing.T) {
	f := newFixture(t)
	must(f.repo.Commit("feature", "main", map[string]string{"image.png": "\x00", "né \"w\".txt": "diff --git a b\n+1"},
		standin.Rename("old.txt", "moved.txt"), standin.Symlink("code.txt", "moved.txt")))
	files, complete, err := f.client.Files(t.Context(), 1)
	noError(t, err)
	equal(t, "complete", complete, true)
	files[0].Patch = ""
	equal(t, "files", files, []github.File{
		{Path: "code.txt", Status: github.FileChanged, Additions: 1, Deletions: 40},
		{Path: "image.png", Status: github.FileAdded},
		{Path: "moved.txt", OldPath: "old.txt", Status: github.FileRenamed},
		{Path: "né \"w\".txt", Status: github.FileAdded, Additions: 2, Patch: "@@ -0,0 +1,2 @@\n+diff --git a b\n++1\n\\ No newline at end of file"},
	})
}

func TestFilesSaysWhenTheListIsNotWhole(t *testing.T) {
	f := newFixture(t)
	for _, test := range []struct {
		faults   standin.Faults
		files    int
		complete bool
	}{
		{standin.Faults{PhantomFiles: 99}, 100, true},
		{standin.Faults{PhantomFiles: 250}, 251, true},
		{standin.Faults{PhantomFiles: 3100}, 3000, false},
		{standin.Faults{RefuseFiles: true}, 0, false},
	} {
		noError(t, f.repo.SetFaults(test.faults))
		files, complete, err := f.client.Files(t.Context(), 1)
		if err != nil || len(files) != test.files || complete != test.complete {
			t.Fatalf("%+v: %d files, complete %v, %v", test.faults, len(files), complete, err)
		}
		for i := 1; i < len(files); i++ {
			equal(t, "order", files[i].Path, digest.Path(fmt.Sprintf("phantom/file%d.txt", i)))
		}
	}
}

func TestFilesFailsWhenAPageDoes(t *testing.T) {
	f := newFixture(t)
	noError(t, f.repo.SetFaults(standin.Faults{PhantomFiles: 250}))
	f.fault("/files", 1, standin.After(func() { f.fault("/files", 1, standin.Fail(404, "Not Found")) }))
	if files, complete, err := f.client.Files(t.Context(), 1); err == nil || complete || files != nil {
		t.Errorf("%d files, complete %v, %v", len(files), complete, err)
	}
}

func TestHistory(t *testing.T) {
	f := newFixture(t)
	tip := must(f.repo.Commit("release/1#2", "main", map[string]string{"notes.txt": "notes\n"}))
	equal(t, "tip", must(f.client.BranchTip(t.Context(), "release/1#2")), tip)
	equal(t, "no branch", github.IsNotFound(errOf(f.client.BranchTip(t.Context(), "release"))), true)
	equal(t, "merge base", must(f.client.MergeBase(t.Context(), tip, f.head)), f.base)
}

func TestMergeQueue(t *testing.T) {
	f := newFixture(t)
	equal(t, "empty", len(must(f.client.QueuedPulls(t.Context(), "main"))), 0)
	second := must(f.repo.Commit("second", "main", map[string]string{"second.txt": "2\n"}))
	must(f.repo.OpenPull("second", "main", "Second", "", standin.Author))
	entries := []github.QueueEntry{must(f.repo.Enqueue(1)), must(f.repo.Enqueue(2))}
	equal(t, "entries", must(f.client.QueuedPulls(t.Context(), "main")), entries)
	equal(t, "group", must(f.client.Commit(t.Context(), entries[1].GroupHead)), github.Commit{
		Parents: []digest.ObjectID{entries[0].GroupHead, second},
	})
	must(f.repo.Commit("second", "", map[string]string{"second.txt": "two\n"}))
	equal(t, "after a push", must(f.client.QueuedPulls(t.Context(), "main")), entries[:1])
}
