package gitrepo_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"everyline/digest"
	"everyline/executor"
	"everyline/executor/gitrepo/gittest"
)

func refused(t *testing.T, err error, words string) {
	t.Helper()
	if refusal, ok := errors.AsType[*digest.Refusal](err); !ok || refusal.Cause != digest.CauseLimit || !strings.Contains(refusal.Message, words) {
		t.Errorf("got %v, want a refusal with %q", err, words)
	}
}

// repeated returns a change that holds one content at 10^levels paths, in only a few objects.
func repeated(t *testing.T, content string, levels int) (*gittest.Repo, digest.Range) {
	r, rng := gittest.Change(t, nil, files{"a": content})
	entry := "100644 blob " + r.Git("rev-parse", "HEAD:a")
	for range levels {
		var listing strings.Builder
		for i := range 10 {
			fmt.Fprintf(&listing, "%s\t%d\n", entry, i)
		}
		mktree := exec.CommandContext(t.Context(), "git", "mktree")
		mktree.Dir, mktree.Env, mktree.Stdin = r.Dir, r.Env, strings.NewReader(listing.String())
		id, err := mktree.Output()
		is(t, err, nil)
		entry = "040000 tree " + strings.TrimSpace(string(id))
	}
	rng.Head = digest.ObjectID(r.Git("commit-tree", "-p", "main", "-m", "many", strings.Fields(entry)[2]))
	return r, rng
}

// runner is an executor that stands between the product and git.
type runner func(context.Context, executor.Command) (executor.Result, error)

func (r runner) Run(ctx context.Context, c executor.Command) (executor.Result, error) {
	return r(ctx, c)
}

func TestTooManyFiles(t *testing.T) {
	t.Parallel()
	r, rng := repeated(t, "x\n", 5)
	r.Git("read-tree", string(rng.Head))
	r.Git("add", "a")
	rng.Head = digest.ObjectID(r.Git("commit-tree", "-p", "main", "-m", "one more", r.Git("write-tree")))
	_, err := r.Open().Digest(t.Context(), rng)
	refused(t, err, "more than 100,000 files")
}

func TestTooDeep(t *testing.T) {
	t.Parallel()
	r, rng := gittest.Change(t, nil, files{strings.Repeat("d/", digest.MostDepth-1) + "f": ""})
	repo := r.Open()
	_, err := repo.Digest(t.Context(), rng)
	is(t, err, nil)
	rng.Head = r.Commit(files{strings.Repeat("d/", digest.MostDepth) + "g": ""})
	_, err = repo.Digest(t.Context(), rng)
	refused(t, err, "under d is more than 128 deep")
}

func TestGitsMemoryIsBounded(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux limits git's memory")
	}
	r, rng := repeated(t, "x\n", 7)
	_, err := r.OpenWith(runner(func(ctx context.Context, c executor.Command) (executor.Result, error) {
		c.Memory /= 32 // so that it is reached quickly
		return executor.Local{}.Run(ctx, c)
	})).Digest(t.Context(), rng)
	refused(t, err, "of memory")
}

func TestTooMuchToRead(t *testing.T) {
	t.Parallel()
	for words, content := range map[string]string{
		"more than 3,000,000 changed lines to read, 30,001 of them in 0/0": strings.Repeat("\n", 30_001),
		"more than 128 MiB of diff to read, with the largest share in 0/0": strings.Repeat("x", digest.MostBytes/100),
	} {
		r, rng := repeated(t, content, 2)
		repo := r.Open()
		d, err := repo.Digest(t.Context(), rng)
		is(t, err, nil)
		_, err = repo.Patches(t.Context(), rng, d.Files)
		refused(t, err, words)
		_, err = repo.Tree(rng.Head).Read(t.Context(), paths(d.Files))
		if len(content) > 1<<20 {
			refused(t, err, "past the 100 MiB")
		}
	}
}

func paths(files []digest.File) (all []digest.Path) {
	for _, f := range files {
		all = append(all, f.Path)
	}
	return all
}
