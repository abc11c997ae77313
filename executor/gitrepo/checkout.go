package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"everyline/digest"
	"everyline/executor"
)

// Checkout is a user's own repository. Names and fetches follow their git configuration; diffs do not.
type Checkout struct {
	Repo
	// GitDir is the folder that all worktrees of the repository share, which identifies it.
	GitDir  string
	user    git // store as it is before any Freeze, so that a fetch puts objects where it puts their refs
	shallow bool
}

// The ways in which a checkout can be unfit.
var (
	ErrNotRepository = errors.New("not in a git repository")
	ErrNoDefaultBase = errors.New("none of origin/HEAD, origin/main, main and master exists")
)

var defaultBases = []string{"origin/HEAD", "origin/main", "main", "master"}

// OpenCheckout opens the repository that holds dir. The caller must Close it.
func OpenCheckout(ctx context.Context, exec executor.Executor, dir string, environ []string) (*Checkout, error) {
	user := git{exec: exec, dir: dir, env: environ}.with("GIT_NO_REPLACE_OBJECTS=1", "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C")
	out, err := user.text(ctx, "rev-parse", "--is-shallow-repository", "--show-object-format",
		"--path-format=absolute", "--git-common-dir", "--git-path", "objects")
	if failure, ok := errors.AsType[*Error](err); ok && strings.Contains(failure.Stderr, "not a git repository") {
		return nil, ErrNotRepository
	}
	if err != nil {
		return nil, err
	}
	facts := strings.Split(out, "\n")
	if len(facts) != 4 {
		return nil, errors.New("git did not say where the repository is; everyline needs git 2.39 or later")
	}
	objects := facts[3]
	own, err := os.MkdirTemp("", "everyline-git-")
	if err != nil {
		return nil, err
	}
	promised, _ := fs.Glob(os.DirFS(objects), "pack/*.promisor")
	c := &Checkout{
		Repo:   Repo{store: user, own: ownGit(exec, own, environ), partial: len(promised) > 0},
		GitDir: facts[2], user: user, shallow: facts[0] == "true",
	}
	if err = create(own, facts[1]); err == nil {
		err = os.WriteFile(filepath.Join(own, "objects/info/alternates"), []byte(objects+"\n"), 0o644)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close removes our temporary repository.
func (c *Checkout) Close() error { return os.RemoveAll(c.own.dir) }

// Pinned is a pair of revisions, fixed to commits.
type Pinned struct {
	BaseName string          // as given, or the default that was found
	Base     digest.ObjectID // what BaseName names
	Range    digest.Range
}

// Pin fixes the change that head brings to base; an empty base is the default branch. A shallow clone that lacks
// the base or the merge base is deepened, once. A full clone is never fetched.
func (c *Checkout) Pin(ctx context.Context, base, head string) (Pinned, error) {
	if err := errors.Join(CheckRevision(base), CheckRevision(head)); err != nil {
		return Pinned{}, err
	}
	pinned, err := c.pin(ctx, base, head)
	if err == nil || !c.shallow {
		return pinned, err
	}
	c.shallow = false
	if _, failure := c.user.text(ctx, "fetch", "--quiet", "--unshallow", "--no-recurse-submodules", "origin", "+refs/heads/*:refs/remotes/origin/*"); failure != nil {
		return Pinned{}, fmt.Errorf("the clone is shallow (%s) and could not be deepened: %w", err.Error(), failure)
	}
	return c.pin(ctx, base, head)
}

func (c *Checkout) pin(ctx context.Context, base, head string) (Pinned, error) {
	tip, err := c.Resolve(ctx, head)
	if err != nil {
		return Pinned{}, err
	}
	p := Pinned{BaseName: base}
	if base != "" {
		p.Base, err = c.Resolve(ctx, base)
	} else {
		p.BaseName, p.Base, err = c.defaultBase(ctx)
	}
	if err != nil {
		return Pinned{}, err
	}
	p.Range, err = c.Range(ctx, p.Base, tip)
	return p, err
}

func (c *Checkout) defaultBase(ctx context.Context) (string, digest.ObjectID, error) {
	for _, name := range defaultBases {
		if id, err := c.Resolve(ctx, name); !errors.Is(err, ErrUnknownRevision) {
			return name, id, err
		}
	}
	return "", "", ErrNoDefaultBase
}

// Remotes returns the addresses of the checkout's remotes by name, as the user wrote them.
func (c *Checkout) Remotes(ctx context.Context) (map[string]string, error) {
	out, err := c.store.text(ctx, "config", "--get-regexp", `^remote\..*\.url$`)
	if err != nil && !saidNo(err) {
		return nil, err
	}
	remotes := map[string]string{}
	for line := range strings.Lines(out) {
		key, url, _ := strings.Cut(strings.TrimSpace(line), " ")
		remotes[strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url")] = url
	}
	return remotes, nil
}
