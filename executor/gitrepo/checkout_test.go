package gitrepo_test

import (
	"path/filepath"
	"testing"

	"everyline/digest"
	"everyline/executor"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gittest"
)

// diverged returns a repository whose main has moved on since the branch change left it.
func diverged(t *testing.T) (*gittest.Repo, digest.Range) {
	r, rng := gittest.Change(t, files{"dir/a": "1\n"}, files{"dir/a": "2\n"})
	r.Git("switch", "--quiet", "main")
	r.Commit(files{"later": "on main\n"})
	r.Git("switch", "--quiet", "change")
	return r, rng
}

func TestPinTakesTheMergeBaseFromAnyFolder(t *testing.T) {
	r, rng := diverged(t)
	r.Dir = filepath.Join(r.Dir, "dir")
	checkout := r.Open()
	pinned, err := checkout.Pin(t.Context(), "", "HEAD")
	is(t, err, nil)
	equal(t, "pinned", pinned, gitrepo.Pinned{BaseName: "main", Base: digest.ObjectID(r.Git("rev-parse", "main")), Range: rng})
	equal(t, "changes", changes(t, &checkout.Repo, rng), []string{"dir/a modified -1 +2"})
}

func TestDefaultBase(t *testing.T) {
	r, _ := gittest.Change(t, nil, nil)
	r.Git("branch", "--delete", "main")
	checkout := r.Open()
	_, err := checkout.Pin(t.Context(), "", "HEAD")
	is(t, err, gitrepo.ErrNoDefaultBase)
	for _, ref := range [][2]string{{"heads", "master"}, {"heads", "main"}, {"remotes", "origin/main"}, {"remotes", "origin/HEAD"}} {
		r.Git("update-ref", "refs/"+ref[0]+"/"+ref[1], "HEAD")
		pinned, err := checkout.Pin(t.Context(), "", "HEAD")
		is(t, err, nil)
		equal(t, "base", pinned.BaseName, ref[1])
	}
}

func TestOptionLikeRevisionsRunNothing(t *testing.T) {
	origin, _ := diverged(t)
	spy := &gittest.Spy{}
	checkout := origin.Clone("--depth=1").OpenWith(spy)
	before := len(spy.Ran("git"))
	for _, pair := range [][2]string{{"--output=x", "HEAD"}, {"main", "-p"}, {"-", "HEAD"}} {
		_, err := checkout.Pin(t.Context(), pair[0], pair[1])
		is(t, err, gitrepo.ErrOptionLike)
	}
	_, err := checkout.Resolve(t.Context(), "--all")
	is(t, err, gitrepo.ErrOptionLike)
	equal(t, "commands", len(spy.Ran("git")), before)
}

func TestAFullCloneIsNeverFetched(t *testing.T) {
	origin, _ := diverged(t)
	clone, spy := origin.Clone(), &gittest.Spy{}
	checkout := clone.OpenWith(spy)
	for _, base := range []string{"absent", "$(echo HEAD)", "^HEAD", "HEAD~1..HEAD", "HEAD:dir", "HEAD^{tree}"} {
		_, err := checkout.Pin(t.Context(), base, "HEAD")
		is(t, err, gitrepo.ErrUnknownRevision)
	}
	_, err := checkout.Pin(t.Context(), clone.Git("commit-tree", "-m", "unrelated", "HEAD^{tree}"), "HEAD")
	is(t, err, gitrepo.ErrNoMergeBase)
	equal(t, "fetches", len(spy.Ran("fetch")), 0)
}

func TestAShallowCloneIsDeepenedOnce(t *testing.T) {
	origin, rng := diverged(t)
	for _, branches := range []string{"--single-branch", "--no-single-branch"} {
		spy := &gittest.Spy{}
		checkout := origin.Clone("--depth=1", branches).OpenWith(spy)
		_, err := checkout.Pin(t.Context(), "HEAD", "HEAD")
		is(t, err, nil)
		equal(t, "fetches while nothing lacks", len(spy.Ran("fetch")), 0)

		pinned, err := checkout.Pin(t.Context(), "origin/main", "HEAD")
		is(t, err, nil)
		equal(t, "range", pinned.Range, rng)
		equal(t, "changes", changes(t, &checkout.Repo, rng), []string{"dir/a modified -1 +2"})
		_, err = checkout.Pin(t.Context(), "absent", "HEAD")
		is(t, err, gitrepo.ErrUnknownRevision)
		equal(t, "fetches", len(spy.Ran("fetch")), 1)
	}

	stranded := origin.Clone("--depth=1")
	stranded.Git("remote", "set-url", "origin", t.TempDir())
	_, err := stranded.Open().Pin(t.Context(), "origin/main", "HEAD")
	failedInGit(t, err)
}

func TestAPartialCloneGetsItsBlobs(t *testing.T) {
	origin, rng := diverged(t)
	origin.Git("config", "uploadpack.allowFilter", "true")
	equal(t, "changes", changes(t, &origin.Clone("--filter=blob:none").Open().Repo, rng), []string{"dir/a modified -1 +2"})
}

func TestOpenCheckout(t *testing.T) {
	r := gittest.New(t)
	outside := t.TempDir()
	_, err := gitrepo.OpenCheckout(t.Context(), executor.Local{}, outside, append(r.Env, "GIT_CEILING_DIRECTORIES="+filepath.Dir(outside)))
	is(t, err, gitrepo.ErrNotRepository)

	r.Git("remote", "add", "my.fork", "../fork.git")
	remotes, err := r.Open().Remotes(t.Context())
	is(t, err, nil)
	equal(t, "remotes", remotes, map[string]string{"my.fork": "../fork.git"})

	r.Dir = outside
	r.Git("init", "--quiet", "--template=", "--object-format=sha256")
	rng := digest.Range{Base: r.Commit(nil), Head: r.Commit(files{"a": "1\n"})}
	equal(t, "changes with SHA-256", changes(t, &r.Open().Repo, rng), []string{"a added +1"})
}
