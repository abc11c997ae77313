package snapshot

import (
	"cmp"
	"slices"
	"strings"

	"everyline/digest"
	"everyline/executor/gitrepo"
)

// Format is the version of manifests, candidates and the cache's layout.
const Format = 1

// File is one version of a path. It is zero where the path does not exist.
type File struct {
	Mode digest.Mode     `json:"mode"` // the type and the executable bit
	Size int64           `json:"size"`
	Blob digest.ObjectID `json:"blob"`
	Link digest.Path     `json:"link,omitempty"`   // a symbolic link's target
	Sum  Sum             `json:"sha256,omitempty"` // of a content that a run wrote
}

// Exists reports whether there is a file.
func (f File) Exists() bool { return f.Mode != "" }

func (f File) same(other File) bool { return f.Mode == other.Mode && f.Blob == other.Blob }

// Entry is a file at its path.
type Entry struct {
	Path digest.Path `json:"path"`
	File
}

// Manifest is every file of a tree. Folders follow from the paths.
type Manifest struct {
	Format  int             `json:"format"`
	ID      digest.ObjectID `json:"id"`      // the git tree id
	Entries []Entry         `json:"entries"` // by path
}

// Change is a path that differs from the base.
type Change struct {
	Path digest.Path `json:"path"`
	Old  File        `json:"old,omitzero"`
	New  File        `json:"new,omitzero"`
}

// Kind returns digest.Added, digest.Modified or digest.Deleted.
func (c Change) Kind() digest.Status {
	switch {
	case !c.Old.Exists():
		return digest.Added
	case !c.New.Exists():
		return digest.Deleted
	}
	return digest.Modified
}

func (c Change) edit() gitrepo.Entry {
	return gitrepo.Entry{Path: c.Path, Mode: c.New.Mode, ID: c.New.Blob, Size: c.New.Size}
}

func sortChanges(changes []Change) {
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
}

// within reports whether p is the path root or lies under it.
func within(p, root digest.Path) bool {
	rest, ok := strings.CutPrefix(string(p), string(root))
	return ok && (rest == "" || rest[0] == '/')
}
