package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"everyline/digest"
	"everyline/executor/gitrepo"
)

// largeBinary is the size from which a binary file needs attention.
const largeBinary = 512 << 10

// Notice is something about a change that its lines do not show.
type Notice string

// The notices.
const (
	ModeChanged   Notice = "mode_changed" // the executable bit
	NewExecutable Notice = "new_executable"
	LinkChanged   Notice = "link" // a symbolic link is added, removed or pointed elsewhere
	LargeBinary   Notice = "large_binary"
)

// Item is a change with what can be derived about it.
type Item struct {
	Change
	Role    Role     `json:"role"`
	Notices []Notice `json:"notices,omitempty"`
	Binary  bool     `json:"binary,omitempty"`
	// Uncommitted says that the old side is the user's own unfinished work.
	Uncommitted bool `json:"uncommitted,omitempty"`
}

// Rename labels a deletion and an addition as one move.
type Rename struct {
	From digest.Path `json:"from"`
	To   digest.Path `json:"to"`
	// Uncertain says that the contents only resemble each other, are empty, or would fit another pair as well.
	Uncertain bool `json:"uncertain,omitempty"`
}

// Inspection is a candidate arranged for a reviewer. It is derived, and no part of the candidate's identity.
type Inspection struct {
	Items     []Item     `json:"items"` // every change: those with notices first, then by role, then by path
	Renames   []Rename   `json:"renames,omitempty"`
	Deletions []Deletion `json:"deletions,omitempty"` // those that guard something first, then by path
}

// Inspect derives roles, notices, renames and references. If c deletes anything, it searches the whole tree.
func (b *Base) Inspect(ctx context.Context, c Candidate) (Inspection, error) {
	rng, err := b.Write(c, gitrepo.Authorship{})
	if err != nil {
		return Inspection{}, err
	}
	in := Inspection{Items: make([]Item, len(c.record.Changes))}
	for i, change := range c.record.Changes {
		if in.Items[i], err = b.item(change); err != nil {
			return Inspection{}, fmt.Errorf("inspect %s: %w", change.Path, err)
		}
	}
	roles := Roles()
	slices.SortStableFunc(in.Items, func(a, b Item) int {
		return cmp.Or(min(len(b.Notices), 1)-min(len(a.Notices), 1), slices.Index(roles, a.Role)-slices.Index(roles, b.Role))
	})
	if in.Deletions, err = b.deletions(ctx, c, rng.Head); err != nil || len(in.Deletions) == 0 {
		return in, err
	}
	in.Renames, err = b.renames(ctx, c, rng)
	return in, err
}

func (b *Base) item(c Change) (Item, error) {
	head, err := b.head(c)
	item := Item{Change: c, Role: roleOf(c.Path, head), Binary: bytes.IndexByte(head, 0) >= 0}
	_, item.Uncommitted = slices.BinarySearch(b.uncommitted, c.Path)
	notice := func(n Notice, applies bool) {
		if applies {
			item.Notices = append(item.Notices, n)
		}
	}
	linked := c.Old.Mode == digest.Symlink || c.New.Mode == digest.Symlink
	notice(ModeChanged, c.Kind() == digest.Modified && c.Old.Mode != c.New.Mode && !linked)
	notice(NewExecutable, c.New.Mode == digest.Executable && c.Old.Mode != digest.Executable)
	notice(LinkChanged, linked)
	notice(LargeBinary, item.Binary && c.New.Size >= largeBinary)
	return item, err
}

// head returns the start of a change's last content.
func (b *Base) head(c Change) (_ []byte, err error) {
	var content io.ReadCloser
	switch {
	case c.New.Exists():
		content, err = b.cache.open(c.New)
	case c.Old.Mode == digest.Symlink:
		return nil, nil
	default:
		content, err = os.Open(b.path(c.Path))
	}
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, headSize))
}

// renames takes git's pairs, so that they agree with the diff that a reviewer sees.
func (b *Base) renames(ctx context.Context, c Candidate, rng digest.Range) (renames []Rename, _ error) {
	d, err := b.Repo().Digest(ctx, rng)
	if _, tooLarge := errors.AsType[*digest.Refusal](err); tooLarge {
		return nil, nil // the additions and deletions stand without labels
	}
	if err != nil {
		return nil, err
	}
	uses, empty := map[digest.ObjectID]int{}, map[digest.ObjectID]bool{}
	for _, change := range c.record.Changes {
		if change.Kind() != digest.Modified {
			f := cmp.Or(change.Old, change.New)
			uses[f.Blob]++
			empty[f.Blob] = f.Size == 0
		}
	}
	for _, f := range d.Files {
		if blob := f.Old.Blob; f.Status == digest.Renamed {
			renames = append(renames, Rename{f.OldPath, f.Path, blob != f.New.Blob || uses[blob] > 2 || empty[blob]})
		}
	}
	slices.SortFunc(renames, func(a, b Rename) int { return cmp.Compare(a.From, b.From) })
	return renames, nil
}
