package snapshot

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"everyline/digest"
	"everyline/executor/gitrepo"
)

// transaction changes a working tree by steps that can be undone. New files are written in full in a staging folder
// first, and old ones are moved there, so a full disk or a killed process destroys nothing.
type transaction struct {
	root    *os.Root
	staging string
	undo    []func() error
}

func transact(ctx context.Context, root *os.Root, rendered string, changes []Change, found []state, modes bool) error {
	t := transaction{root: root, staging: ".everyline-apply-" + rand.Text()[:8]}
	if err := root.Mkdir(t.staging, 0o700); err != nil {
		return err
	}
	err := t.run(ctx, rendered, changes, found, modes)
	if err != nil {
		var failures []error
		for _, undo := range slices.Backward(t.undo) {
			failures = append(failures, undo())
		}
		if failure := errors.Join(failures...); failure != nil {
			return fmt.Errorf("%w; undoing it failed too, so the former files are kept in %s: %w", err, t.staging, failure)
		}
	}
	return errors.Join(err, root.RemoveAll(t.staging))
}

func (t *transaction) run(ctx context.Context, rendered string, changes []Change, found []state, modes bool) error {
	for i, change := range changes {
		if err := errors.Join(ctx.Err(), t.stage(t.slot("new", i), rendered, change, found[i], modes)); err != nil {
			return err
		}
	}
	for i, change := range changes {
		if change.Old.Exists() {
			if err := t.setAside(change.Path, t.slot("old", i), found[i].info); err != nil {
				return err
			}
		}
	}
	for i, change := range changes {
		if change.New.Exists() {
			if err := t.place(t.slot("new", i), change.Path); err != nil {
				return err
			}
		}
	}
	// As in git, a folder goes with its last file. Removing one that holds anything fails.
	for _, change := range changes {
		for folder, _ := gitrepo.Split(change.Path); folder != "" && !change.New.Exists(); folder, _ = gitrepo.Split(folder) {
			if !t.isFolder(folder) || t.root.Remove(string(folder)) != nil {
				break
			}
		}
	}
	return nil
}

// isFolder reports whether p and all above it are real folders.
func (t *transaction) isFolder(p digest.Path) bool {
	if p == "" {
		return true
	}
	if above, _ := gitrepo.Split(p); !t.isFolder(above) {
		return false
	}
	info, err := t.root.Lstat(string(p))
	return err == nil && info.IsDir()
}

func (t *transaction) slot(side string, i int) string {
	return t.staging + "/" + side + "-" + strconv.Itoa(i)
}

// stage writes a change's new side. A file that is replaced passes on its permissions.
func (t *transaction) stage(slot, rendered string, c Change, old state, modes bool) error {
	if !c.New.Exists() {
		return nil
	}
	if c.New.Mode == digest.Symlink {
		return t.root.Symlink(string(c.New.Link), slot)
	}
	from, err := os.Open(filepath.Join(rendered, string(c.Path)))
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := t.root.OpenFile(slot, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions(c.New.Mode)|0o022)
	if err != nil {
		return err
	}
	if _, err = io.Copy(to, from); err == nil && old.raw != "" {
		mode := old.info.Mode().Perm()
		if modes && c.Old.Mode != c.New.Mode {
			if mode &^= 0o111; c.New.Mode == digest.Executable {
				mode |= mode & 0o444 >> 2
			}
		}
		err = to.Chmod(mode)
	}
	return errors.Join(err, to.Close())
}

func (t *transaction) move(from, to string) error {
	if err := t.root.Rename(from, to); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error { return t.root.Rename(to, from) })
	return nil
}

// setAside moves a file out of the way, and stops if it was saved again since it was checked.
func (t *transaction) setAside(p digest.Path, slot string, checked fs.FileInfo) error {
	if err := t.move(string(p), slot); err != nil {
		return err
	}
	moved, err := t.root.Lstat(slot)
	if err == nil && (!os.SameFile(moved, checked) || moved.Size() != checked.Size() || !moved.ModTime().Equal(checked.ModTime())) {
		return overlap([]digest.Path{p})
	}
	return err
}

// place moves a new file to a path at which there is nothing, or nothing but empty folders.
func (t *transaction) place(slot string, p digest.Path) error {
	folder, _ := gitrepo.Split(p)
	if err := t.makeFolders(folder); err != nil {
		return err
	}
	if err := t.clear(p); err != nil {
		return err
	}
	return t.move(slot, string(p))
}

func (t *transaction) makeFolders(p digest.Path) error {
	if p == "" {
		return nil
	}
	above, _ := gitrepo.Split(p)
	if err := t.makeFolders(above); err != nil {
		return err
	}
	switch info, err := t.root.Lstat(string(p)); {
	case err == nil && !info.IsDir():
		return overlap([]digest.Path{p})
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := t.root.Mkdir(string(p), 0o777); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error { return t.root.Remove(string(p)) })
	return nil
}

// clear removes the empty folders at a path.
func (t *transaction) clear(p digest.Path) error {
	info, err := t.root.Lstat(string(p))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return overlap([]digest.Path{p})
	}
	dir, err := t.root.Open(string(p))
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(-1)
	if err := errors.Join(err, dir.Close()); err != nil {
		return err
	}
	for _, name := range names {
		if err := t.clear(gitrepo.Join(p, name)); err != nil {
			return err
		}
	}
	if err := t.root.Remove(string(p)); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error { return t.root.Mkdir(string(p), info.Mode().Perm()) })
	return nil
}
