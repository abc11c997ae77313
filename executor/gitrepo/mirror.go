package gitrepo

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"everyline/digest"
	"everyline/executor"
)

// Mirror is our bare copy of one remote repository. It holds only the commits that were pinned, each under
// refs/pins/ID, so a pinned commit is known to be whole and outlives a force-push. Whoever reads a mirror on a
// Shelf must Hold it, from before Pin until the last read.
type Mirror struct {
	Repo
	dir string
}

// Remote is where a mirror fetches from.
type Remote struct {
	URL string
	// Token is asked only when there is something to fetch. No token, or an empty one, fetches anonymously.
	Token func(context.Context) (string, error)
}

// NewMirror returns the mirror in dir, an absolute path. The first Pin creates it.
func NewMirror(exec executor.Executor, dir string, environ []string) *Mirror {
	g := ownGit(exec, dir, environ)
	return &Mirror{Repo{store: g, own: g}, dir}
}

const (
	pins = "refs/pins/"
	// stamps is a folder with an empty file for each pin, whose time is when the pin was last asked for.
	stamps = "pinned"
)

// Pin makes sure that the mirror holds the commits, with their history. It fetches them by id, not by name: the
// refs of a pull request can lag behind its head, and those of a fork are not ours to read.
func (m *Mirror) Pin(ctx context.Context, remote Remote, commits ...digest.ObjectID) error {
	var wanted []string
	for _, id := range commits {
		if !id.Valid() {
			return fmt.Errorf("pin %q: %w", id, ErrUnknownRevision)
		}
		wanted = append(wanted, pins+string(id))
	}
	slices.Sort(wanted)
	wanted = slices.Compact(wanted)

	release, err := m.Hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	// What is pinned already does not wait for another task's fetch.
	if _, err := os.Stat(m.dir); err == nil {
		if missing, err := m.missing(ctx, wanted); err != nil || len(missing) == 0 {
			return err
		}
	}
	unlock, err := m.lock(ctx)
	if err != nil {
		return fmt.Errorf("open the mirror: %w", err)
	}
	defer unlock()
	missing, err := m.missing(ctx, wanted)
	if err != nil || len(missing) == 0 {
		return err
	}
	var refspecs []string
	for _, ref := range missing {
		// Only a killed fetch leaves this lock file, as the mirror's own lock is ours.
		_ = os.Remove(filepath.Join(m.dir, ref+".lock"))
		refspecs = append(refspecs, strings.TrimPrefix(ref, pins)+":"+ref)
	}
	var token string
	if remote.Token != nil {
		if token, err = remote.Token(ctx); err != nil {
			return err
		}
	}
	g := m.own
	if token != "" {
		credential := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
		g = g.with("GIT_CONFIG_COUNT=2",
			"GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic "+credential,
			"GIT_CONFIG_KEY_1=http.followRedirects", "GIT_CONFIG_VALUE_1=false") // the header would follow to any host
	}
	args := []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--end-of-options", remote.URL}
	_, err = g.text(ctx, append(args, refspecs...)...)
	return err
}

// missing notes that the pins were asked for, and returns those that the mirror lacks.
func (m *Mirror) missing(ctx context.Context, wanted []string) ([]string, error) {
	held, err := m.own.text(ctx, append([]string{"for-each-ref", "--format=%(refname)"}, wanted...)...)
	if err != nil {
		return nil, err
	}
	for _, ref := range wanted {
		commit := strings.TrimPrefix(ref, pins)
		if err := touch(filepath.Join(m.dir, stamps, commit)); err != nil {
			return nil, fmt.Errorf("pin %s: %w", commit, err)
		}
	}
	return slices.DeleteFunc(slices.Clone(wanted), func(ref string) bool { return strings.Contains(held, ref) }), nil
}

// lock keeps other goroutines and processes from fetching at the same time, and creates the mirror if need be.
func (m *Mirror) lock(ctx context.Context) (unlock func(), err error) {
	lock := flock.New(m.dir + ".lock")
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, err
	}
	if _, err = os.Stat(m.dir); os.IsNotExist(err) {
		// The rename means that a crash cannot leave half a repository.
		if err = create(m.dir+".new", "sha1"); err == nil {
			err = os.Rename(m.dir+".new", m.dir)
		}
	}
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}
