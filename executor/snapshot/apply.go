package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"everyline/digest"
	"everyline/executor/gitrepo"
)

// ErrApplied marks a checkout that already has every change of the candidate. Nothing was done.
var ErrApplied = errors.New("the candidate is already applied")

// Apply makes a candidate's changes in a user's working tree, all or nothing. It needs no Base: only the candidate's
// contents, in the cache.
//
// Each path that is touched must be as it was in the candidate's base, through the user's line-end conversion;
// otherwise the error is an *OverlapError. Files are written through that conversion too. The index and the repository
// are left alone, and nothing is written through a link. If a write fails, the earlier ones are undone.
func (c *Cache) Apply(ctx context.Context, checkout *gitrepo.Checkout, candidate Candidate) error {
	if err := c.apply(ctx, checkout, candidate.record.Changes); err != nil {
		return fmt.Errorf("apply candidate %s: %w", candidate.ID(), err)
	}
	return nil
}

func (c *Cache) apply(ctx context.Context, checkout *gitrepo.Checkout, changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	tree, err := checkout.WorkTree(ctx)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(tree.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	rendered, err := os.MkdirTemp("", "everyline-apply-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(rendered)
	if err := c.render(ctx, tree, rendered, changes); err != nil {
		return err
	}
	s := survey{root: root, tree: tree, rendered: rendered, listed: map[digest.Path]map[string]fs.FileMode{}}
	if s.gitDir, err = os.Stat(checkout.GitDir); err != nil {
		return err
	}
	found, err := s.check(ctx, changes)
	if err != nil {
		return err
	}
	return transact(ctx, root, rendered, changes, found, tree.Modes)
}

// render writes the new regular files under dir as the user's git would check them out.
func (c *Cache) render(ctx context.Context, tree *gitrepo.WorkTree, dir string, changes []Change) error {
	var entries []gitrepo.Entry
	var files []File
	for _, change := range changes {
		if change.New.isRegular() {
			entries, files = append(entries, change.edit()), append(files, change.New)
		}
	}
	return tree.Render(ctx, dir, entries, func(i int) (io.ReadCloser, error) { return c.open(files[i]) })
}

func (f File) isRegular() bool { return f.Mode == digest.Regular || f.Mode == digest.Executable }

// survey reads a working tree without following links.
type survey struct {
	root     *os.Root
	tree     *gitrepo.WorkTree
	gitDir   fs.FileInfo
	rendered string
	listed   map[digest.Path]map[string]fs.FileMode
}

// state is what a working tree has at a path.
type state struct {
	info fs.FileInfo // nil if there is nothing
	// obstacle is what stands where the path needs a folder: a file, a link or a repository.
	obstacle   digest.Path
	link       digest.Path
	raw, clean digest.ObjectID // a regular file's blob as it is, and after conversion
}

// check returns the state of each change's path, if all are as in the base.
func (s *survey) check(ctx context.Context, changes []Change) ([]state, error) {
	states, deleted := make([]state, len(changes)), map[digest.Path]bool{}
	var regulars []digest.Path
	for i, change := range changes {
		var err error
		if states[i], err = s.look(change.Path); err != nil {
			return nil, err
		}
		if deleted[change.Path] = !change.New.Exists(); states[i].raw != "" {
			regulars = append(regulars, change.Path)
		}
	}
	cleaned, err := s.tree.Hash(ctx, regulars)
	if err != nil {
		return nil, err
	}
	var moved []digest.Path
	applied := true
	for i, change := range changes {
		st := states[i]
		st.clean = cleaned[change.Path]
		applied = applied && (s.is(st, change.New) || s.isRendered(st, change))
		switch {
		case !s.is(st, change.Old), st.obstacle != "" && !deleted[st.obstacle]:
			moved = append(moved, change.Path)
		case st.info != nil && st.info.IsDir():
			kept, err := s.keeps(change.Path, deleted)
			if err != nil {
				return nil, err
			}
			moved = append(moved, kept...)
		}
	}
	switch {
	case applied:
		return nil, ErrApplied
	case len(moved) > 0:
		return nil, overlap(moved)
	}
	return states, nil
}

func (s *survey) is(st state, f File) bool {
	switch {
	case st.info == nil || st.info.IsDir():
		return !f.Exists()
	case f.Mode == digest.Symlink:
		return st.link == f.Link
	}
	return f.isRegular() && s.hasMode(st, f) && (st.raw == f.Blob || st.clean == f.Blob)
}

func (s *survey) hasMode(st state, f File) bool {
	return st.raw != "" && (!s.tree.Modes || (st.info.Mode()&0o100 != 0) == (f.Mode == digest.Executable))
}

// isRendered recognizes a new file whose conversion cannot be undone, such as one with mixed line ends.
func (s *survey) isRendered(st state, c Change) bool {
	if !c.New.isRegular() || !s.hasMode(st, c.New) {
		return false
	}
	id, err := hashFile(os.Open(filepath.Join(s.rendered, string(c.Path))))
	return err == nil && id == st.raw
}

func hashFile(file *os.File, err error) (digest.ObjectID, error) {
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	c := content{File: File{Size: info.Size()}, bytes: file}
	err = c.hash(io.Discard, nil)
	return c.Blob, err
}

// list returns the types in a folder by their exact names, whatever other spellings the file system answers to.
func (s *survey) list(folder digest.Path) (map[string]fs.FileMode, error) {
	if types, ok := s.listed[folder]; ok {
		return types, nil
	}
	dir, err := s.root.Open("./" + string(folder))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	types := make(map[string]fs.FileMode, len(entries))
	for _, entry := range entries {
		types[entry.Name()] = entry.Type()
	}
	s.listed[folder] = types
	return types, err
}

func (s *survey) look(p digest.Path) (st state, err error) {
	folder, name := gitrepo.Split(p)
	if folder != "" {
		above, err := s.lookFolder(folder)
		if err != nil || above.info == nil {
			return above, err
		}
	}
	types, err := s.list(folder)
	if _, exists := types[name]; err != nil || !exists {
		return st, err
	}
	if st.info, err = s.root.Lstat(string(p)); err != nil {
		return st, err
	}
	switch mode := st.info.Mode(); {
	case mode.IsRegular():
		st.raw, err = hashFile(s.root.Open(string(p)))
	case mode&fs.ModeSymlink != 0:
		var target string
		target, err = s.root.Readlink(string(p))
		st.link = digest.Path(target)
	}
	return st, err
}

// lookFolder has info only for a real folder of this working tree.
func (s *survey) lookFolder(p digest.Path) (state, error) {
	st, err := s.look(p)
	if err != nil || st.info == nil {
		return st, err
	}
	if !st.info.IsDir() || os.SameFile(st.info, s.gitDir) {
		return state{obstacle: p}, nil
	}
	types, err := s.list(p)
	if _, nested := types[".git"]; nested {
		return state{obstacle: p}, nil
	}
	return st, err
}

// keeps returns what a folder that is to become a file holds, apart from folders and what is deleted.
func (s *survey) keeps(folder digest.Path, deleted map[digest.Path]bool) (kept []digest.Path, _ error) {
	types, err := s.list(folder)
	for name, mode := range types {
		switch p := gitrepo.Join(folder, name); {
		case mode.IsDir() && !namesGit(name):
			below, err := s.keeps(p, deleted)
			if err != nil {
				return nil, err
			}
			kept = append(kept, below...)
		case !deleted[p]:
			kept = append(kept, p)
		}
	}
	return kept, err
}
