package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// What a workspace's private folder holds. A setup's folder has the first two as well.
const (
	filesDir   = "files" // the overlay's upper folder, or the copy
	homeDir    = "home"
	tempDir    = "temp"    // /tmp and /dev/shm, emptied at each start
	scratchDir = "scratch" // ours, emptied at each start
	stateFile  = "workspace.json"
)

var errBusy = errors.New("the workspace has a sandbox that is not sealed")

// WorkspaceConfig describes a workspace.
type WorkspaceConfig struct {
	// Base is the shared folder that the workspace starts from, with files of mode 0644 or 0755. It must not change while
	// the workspace lasts. Its content is never written; as root, its first overlay changes its owner, so it must be a
	// folder of our own, never a person's checkout.
	Base string
	// Dir is the private folder. It must be absent or empty.
	Dir string
	// Copy asks for a copy even where an overlay can serve. In an overlay, renaming a folder of the base fails with EXDEV.
	Copy bool
	// Setup, if set, adds what setup wrote. Where the base has the same path, the base wins.
	Setup *Setup
}

// Workspace is a private, writable view of a base folder.
type Workspace struct {
	dir   string
	state state
	busy  atomic.Bool
}

type state struct {
	Base, Setup string
	Overlay     bool
	Copied      int64 // bytes in a new copy
	Made        int64 // no file of a new copy has a later change time, and every later change has
}

// Layers says where a workspace's files are on the host.
//
// Overlays are mounted with userxattr, for root too. So in Upper a deleted path is a character device 0:0, and a folder
// that hides the one below has the attribute user.overlay.opaque set to "y". The trusted.overlay namespace is not used.
// redirect_dir and metacopy are off: no folder has user.overlay.redirect, and every file holds its whole content.
type Layers struct {
	Lower string // the base; empty for a copy
	// Upper is the overlay's upper folder, which holds only what commands wrote, or else the root of the copy. A deletion
	// in it may be of a path that setup wrote, and that Lower never had.
	Upper string
}

// NewWorkspace makes a workspace: an overlay, at a cost that does not grow with the base, or a copy where this machine
// or its file system cannot mount one.
func NewWorkspace(ctx context.Context, c WorkspaceConfig) (*Workspace, error) {
	w, err := reserve(c)
	if err == nil {
		if err = w.fill(ctx, c.Copy); err != nil {
			err = errors.Join(err, w.Remove())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("make a workspace: %w", err)
	}
	return w, nil
}

// OpenWorkspace finds the workspace in a private folder again, after the process that made it has died.
func OpenWorkspace(dir string) (*Workspace, error) {
	dir, err := realPath(dir)
	w := &Workspace{dir: dir}
	if err == nil {
		err = readJSON(filepath.Join(dir, stateFile), &w.state)
	}
	if err == nil {
		err = walk(w.Layers().Upper, entry.reveal)
	}
	if err != nil {
		return nil, fmt.Errorf("open a workspace: %w", err)
	}
	return w, nil
}

func reserve(c WorkspaceConfig) (*Workspace, error) {
	if c.Base == "" || c.Dir == "" {
		return nil, errors.New("it needs a base and a private folder")
	}
	if err := checkMachine(); err != nil {
		return nil, err
	}
	base, err := realPath(c.Base)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(base); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the base %s is no folder", base)
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := realPath(c.Dir)
	if err != nil {
		return nil, err
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		return nil, errors.Join(fmt.Errorf("%s is not empty", dir), err)
	}
	if within(dir, base) {
		return nil, fmt.Errorf("%s lies in the base", dir)
	}
	w := &Workspace{dir: dir, state: state{Base: base}}
	if c.Setup != nil {
		w.state.Setup = c.Setup.dir
	}
	return w, os.Chmod(dir, 0o700)
}

func (w *Workspace) fill(ctx context.Context, copied bool) error {
	if err := cmp.Or(makeDir(w.path(filesDir)), makeDir(w.path(homeDir))); err != nil {
		return err
	}
	if w.state.Overlay = !copied && canOverlay(ctx, w); w.state.Overlay {
		if err := giveTree(w.state.Base); err != nil {
			return err
		}
	} else if err := w.copyLayers(ctx); err != nil {
		return err
	}
	return writeJSON(w.path(stateFile), w.state)
}

func (w *Workspace) copyLayers(ctx context.Context) error {
	for _, volume := range []string{filesDir, homeDir} {
		for _, lower := range w.lowers(volume) {
			if err := copyTree(lower, w.path(volume), ctx.Err); err != nil {
				return err
			}
		}
	}
	w.state.Copied, _ = treeSize(w.dir)
	// Change times are coarse, so wait for the next one.
	for ; ; time.Sleep(time.Millisecond) {
		var stat unix.Stat_t
		if err := cmp.Or(ctx.Err(), os.Chmod(w.dir, 0o700), unix.Stat(w.dir, &stat)); err != nil {
			return err
		}
		if w.state.Made == 0 {
			w.state.Made = stat.Ctim.Nano()
		} else if stat.Ctim.Nano() != w.state.Made {
			return nil
		}
	}
}

// lowers lists the shared folders beneath filesDir or homeDir, the topmost first.
func (w *Workspace) lowers(volume string) []string {
	var lowers []string
	if volume == filesDir {
		lowers = append(lowers, w.state.Base)
	}
	if w.state.Setup != "" {
		lowers = append(lowers, filepath.Join(w.state.Setup, volume))
	}
	return lowers
}

func (w *Workspace) path(names ...string) string {
	return filepath.Join(append([]string{w.dir}, names...)...)
}

// refresh empties what does not outlast a sandbox.
func (w *Workspace) refresh() error {
	return cmp.Or(
		removeTree(w.path(tempDir)), removeTree(w.path(scratchDir)),
		os.Mkdir(w.path(tempDir), 0o700), os.Mkdir(w.path(scratchDir), 0o700),
		makeDir(w.path(tempDir, "tmp")), makeDir(w.path(tempDir, "shm")),
		// A command may have closed these to itself.
		os.Chmod(w.path(filesDir), 0o755), os.Chmod(w.path(homeDir), 0o755),
	)
}

// Layers returns the workspace's folders. They are for reading only: see Lay.
func (w *Workspace) Layers() Layers {
	layers := Layers{Upper: w.path(filesDir)}
	if w.state.Overlay {
		layers.Lower = w.state.Base
	}
	return layers
}

// SetupPaths lists the files and links in Layers().Upper that setup wrote and nothing has touched since. They are no
// change to the base. Only a copy has any.
func (w *Workspace) SetupPaths() ([]string, error) {
	if w.state.Overlay || w.state.Setup == "" {
		return nil, nil
	}
	var paths []string
	err := walk(filepath.Join(w.state.Setup, filesDir), func(e entry) (bool, error) {
		var ours, base unix.Stat_t
		if unix.Lstat(w.path(filesDir, e.path), &ours) != nil {
			return false, nil //nolint:nilerr // a command has removed it
		}
		isDir := ours.Mode&unix.S_IFMT == unix.S_IFDIR
		if !isDir && ours.Ctim.Nano() <= w.state.Made && unix.Lstat(filepath.Join(w.state.Base, e.path), &base) != nil {
			paths = append(paths, e.path)
		}
		return isDir, nil
	})
	if err != nil {
		return nil, fmt.Errorf("list what setup wrote: %w", err)
	}
	return paths, nil
}

// Remove deletes the private folder, whatever modes commands left in it. Its sandbox must have been sealed.
func (w *Workspace) Remove() error {
	err := errBusy
	if !w.busy.Load() {
		err = removeTree(w.dir)
	}
	if err != nil {
		return fmt.Errorf("remove the workspace: %w", err)
	}
	return nil
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// within reports whether path is folder or lies under it. Both are absolute.
func within(path, folder string) bool {
	rest, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rest)
}

// record is what this package keeps in files.
type record interface{ state | Setup }

func readJSON[R record](path string, into *R) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func writeJSON[R record](path string, value R) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
