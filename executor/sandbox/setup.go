package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// setupFormat changes when what a cached setup holds does.
	setupFormat = 1
	setupFile   = "setup.json"
	outputLimit = 8 << 10
)

// SetupConfig describes a project's setup.
type SetupConfig struct {
	// Cache is the folder in which results are kept, on the file system of the workspaces if they are to be overlays.
	Cache string
	// Scope names the repository. Setup runs a repository's code, so no other scope is given its result.
	Scope string
	// Base and Copy are as in WorkspaceConfig.
	Base string
	Copy bool
	// Commands are shell commands from the trusted commit. Each starts in Root.
	Commands []string
	// Lockfiles holds the digests of the base's lockfiles, by path.
	Lockfiles map[string]string
	// Git, if set, lays a disposable .git for the commands that expect one. Nothing under .git is kept.
	Git    []Edit
	View   View
	Limits Limits
	// Offline gives ErrOffline in place of running the commands.
	Offline bool

	proxy *proxy // replaces the real one
}

// Setup is the result of a project's setup, to be given to NewWorkspace.
type Setup struct {
	Environment Environment `json:"environment"`
	// Dropped lists files of the base that setup changed or deleted. Only what it added is kept, so that a workspace
	// starts with exactly the base's source. At most 100 are listed.
	Dropped []string `json:"dropped,omitempty"`
	// Cached says that the commands did not have to run.
	Cached bool `json:"-"`

	dir string // empty without commands
}

// ErrOffline means that a setup has no cached result, and may not run.
var ErrOffline = errors.New("the setup has not run on this machine, and would need the network")

// SetupError says that a setup command failed. Nothing was cached.
type SetupError struct {
	Command  string
	ExitCode int
	Output   string   // its end, untrusted
	Refused  []string // the host:port targets that the proxy refused
}

func (e *SetupError) Error() string {
	text := fmt.Sprintf("the setup command %q ended with status %d", e.Command, e.ExitCode)
	if len(e.Refused) > 0 {
		text += fmt.Sprintf(" (%s, and was refused %q)", errNotPublic, e.Refused)
	}
	return text
}

// Prepare identifies the environment, and runs the setup commands unless the cache holds their result for that
// environment and scope. They run in a sandbox of their own, whose one way out is a proxy that reaches public addresses
// only. What they add to the workspace and the home folder is the result. Without commands there is only the identity.
func Prepare(ctx context.Context, c SetupConfig) (*Setup, error) {
	setup, err := prepare(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("prepare the environment: %w", err)
	}
	return setup, nil
}

func prepare(ctx context.Context, c SetupConfig) (*Setup, error) {
	if c.Cache == "" {
		return nil, errors.New("no folder for the cache")
	}
	if err := os.MkdirAll(c.Cache, 0o700); err != nil {
		return nil, err
	}
	cache, err := realPath(c.Cache)
	if err != nil {
		return nil, err
	}
	c.View.Hide = append(slices.Clone(c.View.Hide), cache)
	tools, err := toolVersions(ctx, cache, c.View)
	if err != nil {
		return nil, err
	}
	setup := &Setup{Environment: Environment{Lockfiles: maps.Clone(c.Lockfiles), Tools: tools, Network: NetworkNone}}
	if len(c.Commands) == 0 {
		return setup, nil
	}
	setup.Environment.Setup, setup.Environment.Network = slices.Clone(c.Commands), NetworkSetup
	uid, _ := owner()
	key := sha256.Sum256(fmt.Appendf(nil, "%d %d %q %q %s", setupFormat, uid, c.Scope, c.View.Toolchains, setup.Environment.ID()))
	setup.dir = filepath.Join(cache, fmt.Sprintf("%x", key[:16]))

	lock := flock.New(setup.dir + lockSuffix)
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return nil, err
	}
	defer lock.Close()
	if readJSON(filepath.Join(setup.dir, setupFile), setup) == nil {
		setup.Cached = true
		return setup, os.Chtimes(setup.dir, time.Time{}, time.Now())
	}
	if c.Offline {
		return nil, ErrOffline
	}
	return setup, setup.build(ctx, c)
}

// What lies beside a setup's folder in the cache.
const (
	lockSuffix  = ".lock"
	buildSuffix = ".build"
)

func (s *Setup) build(ctx context.Context, c SetupConfig) (err error) {
	if err := cmp.Or(removeTree(s.dir), removeTree(s.dir+buildSuffix)); err != nil { // left by a crash
		return err
	}
	if c.proxy == nil {
		if c.proxy, err = newProxy(); err != nil {
			return err
		}
	}
	w, err := NewWorkspace(ctx, WorkspaceConfig{Base: c.Base, Dir: s.dir + buildSuffix, Copy: c.Copy})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Remove()) }()
	err = inSandbox(ctx, Config{Workspace: w, View: c.View, Limits: c.Limits, proxy: c.proxy}, func(box *Sandbox) error {
		if err := box.Lay(ctx, c.Git); err != nil {
			return err
		}
		for _, script := range c.Commands {
			command, output := box.Shell("exec 2>&1\n"+Strict+script), &tail{}
			command.Stdout = output
			result, err := box.Run(ctx, command)
			if err != nil {
				return fmt.Errorf("the setup command %q: %w", script, err)
			}
			if result.ExitCode != 0 {
				_, _ = output.Write(result.Stderr)
				return &SetupError{Command: script, ExitCode: result.ExitCode, Output: output.String(), Refused: c.proxy.refusals()}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if s.Dropped, err = keepAdditions(w); err != nil {
		return err
	}
	for _, name := range []string{tempDir, scratchDir, stateFile} {
		if err := removeTree(w.path(name)); err != nil {
			return err
		}
	}
	if err := writeJSON(w.path(setupFile), *s); err != nil {
		return err
	}
	if err := flush(w.dir); err != nil { // a result that a power cut has emptied would be used for ever
		return err
	}
	return os.Rename(w.dir, s.dir)
}

// keepAdditions reduces a sealed workspace to plain trees of what the base lacks, and returns the base's paths that had
// been changed.
func keepAdditions(w *Workspace) ([]string, error) {
	dropped, err := missingFromCopy(w)
	if err != nil {
		return nil, err
	}
	for _, volume := range []string{filesDir, homeDir} {
		err := walk(w.path(volume), func(e entry) (bool, error) {
			var inBase fs.FileInfo
			if volume == filesDir {
				inBase, _ = os.Lstat(filepath.Join(w.state.Base, e.path))
			}
			added := inBase == nil && (e.isDir() || e.isFile() || e.isLink()) && (volume != filesDir || e.path != ".git")
			if added || inBase != nil && inBase.IsDir() && e.isDir() {
				return true, e.allow(0o400, 0o700)
			}
			if inBase != nil && !sameContent(e, w, inBase) {
				dropped = append(dropped, e.path)
			}
			return false, removeTree(w.path(volume, e.path))
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(dropped)
	return dropped[:min(len(dropped), maxRecords)], pruneFolders(w)
}

// missingFromCopy lists the base's paths that have been deleted from a copy. An overlay names them itself.
func missingFromCopy(w *Workspace) (missing []string, err error) {
	if w.state.Overlay {
		return nil, nil
	}
	err = walk(w.state.Base, func(e entry) (bool, error) {
		info, err := os.Lstat(w.path(filesDir, e.path))
		if errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, e.path)
			return false, nil
		}
		return err == nil && info.IsDir(), err
	})
	return missing, err
}

// sameContent reports whether setup left a file or link of the base as it was.
func sameContent(e entry, w *Workspace, inBase fs.FileInfo) bool {
	ours, theirs := w.path(filesDir, e.path), filepath.Join(w.state.Base, e.path)
	switch {
	case e.stat.Ctim.Nano() <= w.state.Made:
		return true
	case e.isLink():
		target, _ := os.Readlink(ours)
		before, _ := os.Readlink(theirs)
		return target == before
	case e.isFile() && inBase.Mode().IsRegular() && e.stat.Size == inBase.Size():
		return fs.FileMode(e.stat.Mode)&0o100 == inBase.Mode()&0o100 && digestOf(ours) == digestOf(theirs)
	default:
		return false
	}
}

func digestOf(path string) string {
	hash := sha256.New()
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = io.Copy(hash, file)
	}
	return string(hash.Sum(nil))
}

// pruneFolders removes the base's folders to which setup added nothing, so that they do not haunt a later base.
func pruneFolders(w *Workspace) error {
	var folders []string
	err := walk(w.path(filesDir), func(e entry) (bool, error) {
		shared := e.isDir() && isDir(filepath.Join(w.state.Base, e.path))
		if shared && e.path != "." {
			folders = append(folders, e.path)
		}
		return shared, nil
	})
	for _, folder := range slices.Backward(folders) {
		_ = os.Remove(w.path(filesDir, folder)) // fails for one that holds something
	}
	return err
}

// PruneSetups removes from a cache what Prepare has not returned since the given time. That time must lie before the
// making of every workspace that is still in use.
func PruneSetups(cache string, unusedSince time.Time) error {
	entries, err := os.ReadDir(cache)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, pruneSetup(filepath.Join(cache, entry.Name()), unusedSince))
		}
	}
	return err
}

func pruneSetup(dir string, unusedSince time.Time) error {
	stale := func() bool {
		info, err := os.Stat(dir)
		return err == nil && info.ModTime().Before(unusedSince)
	}
	if !stale() {
		return nil
	}
	lock := flock.New(strings.TrimSuffix(dir, buildSuffix) + lockSuffix)
	defer lock.Close()
	if locked, err := lock.TryLock(); !locked || !stale() {
		return err
	}
	// The record goes first, so that a half-removed result is never used.
	return cmp.Or(os.RemoveAll(filepath.Join(dir, setupFile)), removeTree(dir))
}

// tail keeps the end of what is written to it.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	t.data = t.data[max(len(t.data)-outputLimit, 0):]
	return len(p), nil
}

func (t *tail) String() string { return strings.ToValidUTF8(string(t.data), "") }

// Strict goes before a script whose status counts. The script then fails if any of its lines, or any part of a pipe, does.
const Strict = "set -e; (set -o pipefail) 2>/dev/null && set -o pipefail\n"
