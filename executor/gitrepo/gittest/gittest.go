// Package gittest makes real git repositories for tests. No configuration of the machine's applies in them.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"everyline/digest"
	"everyline/executor"
	"everyline/executor/gitrepo"
)

// Files maps paths to contents.
type Files map[string]string

// Gone is the content that removes a file.
const Gone = "\x00gone"

// Repo is a checkout in a temporary folder, on the branch main.
type Repo struct {
	t   testing.TB
	Dir string
	Env []string
}

// New makes an empty repository.
func New(t testing.TB) *Repo {
	t.Helper()
	r := &Repo{t: t, Dir: t.TempDir(), Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}}
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		r.Env = append(r.Env, role+"NAME=test", role+"EMAIL=test@localhost")
	}
	r.Git("init", "--quiet", "--initial-branch=main", "--template=")
	return r
}

// Change makes a repository with base on main, and head on top of it on the branch change, which is checked out.
func Change(t testing.TB, base, head Files) (*Repo, digest.Range) {
	t.Helper()
	r := New(t)
	rng := digest.Range{Base: r.Commit(base)}
	r.Git("switch", "--quiet", "--create", "change")
	rng.Head = r.Commit(head)
	return r, rng
}

// Clone clones the repository, with options such as --depth, into a folder whose name needs care in a shell or a glob.
func (r *Repo) Clone(options ...string) *Repo {
	r.t.Helper()
	clone := &Repo{t: r.t, Dir: filepath.Join(r.t.TempDir(), "a [clone]"), Env: r.Env}
	r.Git(slices.Concat([]string{"clone", "--quiet", "--template="}, options, []string{"file://" + r.Dir, clone.Dir})...)
	return clone
}

// Git runs git and returns its output without the last line feed.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(r.t.Context(), "git", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = r.Dir, r.Env, &stderr
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// Write changes the working tree.
func (r *Repo) Write(files Files) {
	r.t.Helper()
	for name, content := range files {
		var err error
		if path := filepath.Join(r.Dir, name); content == Gone {
			err = os.Remove(path)
		} else if err = os.MkdirAll(filepath.Dir(path), 0o755); err == nil {
			err = os.WriteFile(path, []byte(content), 0o644)
		}
		if err != nil {
			r.t.Fatal(err)
		}
	}
}

// Commit writes the files and commits the whole working tree.
func (r *Repo) Commit(files Files) digest.ObjectID {
	r.t.Helper()
	r.Write(files)
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message", "change")
	return digest.ObjectID(r.Git("rev-parse", "HEAD"))
}

// Open opens the repository as the product does.
func (r *Repo) Open() *gitrepo.Checkout {
	r.t.Helper()
	return r.OpenWith(executor.Local{})
}

// OpenWith opens the repository through an executor.
func (r *Repo) OpenWith(through executor.Executor) *gitrepo.Checkout {
	r.t.Helper()
	checkout, err := gitrepo.OpenCheckout(r.t.Context(), through, r.Dir, r.Env)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = checkout.Close() })
	return checkout
}
