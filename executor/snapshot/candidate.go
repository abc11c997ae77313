package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"everyline/digest"
)

// The ways in which a candidate can be unfit.
var (
	ErrMalformed = errors.New("malformed candidate")
	ErrFormat    = errors.New("the candidate is in another format")
	ErrOtherBase = errors.New("the change was made from another base")
)

// idBytes puts making two candidates with one id out of a run's reach.
const idBytes = 10

// ID names a candidate: 20 hexadecimal digits of a SHA-256 over its base, target, paths and contents.
type ID string

// Candidate is a set of changes, bound to the base that they start from and the tree that they lead to. It is
// immutable. Its JSON holds no contents: Cache.Export has those.
type Candidate struct{ record record }

type record struct {
	Format  int             `json:"format"`
	ID      ID              `json:"id"`
	Commit  digest.ObjectID `json:"commit"`
	Base    digest.ObjectID `json:"base"`
	Target  digest.ObjectID `json:"target"`
	Changes []Change        `json:"changes"`
}

// ID returns the candidate's name. The same changes from the same commit have the same one.
func (c Candidate) ID() ID { return c.record.ID }

// Commit returns the base's commit.
func (c Candidate) Commit() digest.ObjectID { return c.record.Commit }

// Base returns the identity of the tree before the changes.
func (c Candidate) Base() digest.ObjectID { return c.record.Base }

// Target returns the identity of the tree after them: what a check ran on, and what is pushed.
func (c Candidate) Target() digest.ObjectID { return c.record.Target }

// Changes returns the changes, by path.
func (c Candidate) Changes() []Change { return slices.Clone(c.record.Changes) }

// Empty reports whether nothing changed.
func (c Candidate) Empty() bool { return len(c.record.Changes) == 0 }

func (r record) hash() ID {
	h := sha256.New()
	fmt.Fprintf(h, "everyline candidate %d\x00%s %s %s\x00", r.Format, r.Commit, r.Base, r.Target)
	for _, c := range r.Changes {
		fmt.Fprintf(h, "%s\x00", string(c.Path))
		for _, f := range []File{c.Old, c.New} {
			fmt.Fprintf(h, "%s %d %s %s %s\x00", f.Mode, f.Size, f.Blob, f.Sum, string(f.Link))
		}
	}
	return ID(hex.EncodeToString(h.Sum(nil)[:idBytes]))
}

// MarshalJSON implements json.Marshaler. The zero Candidate is null.
func (c Candidate) MarshalJSON() ([]byte, error) {
	if c.record.ID == "" {
		return []byte("null"), nil
	}
	return json.Marshal(c.record)
}

// UnmarshalJSON refuses a candidate that is in another format, names an unsafe path, or does not have its own id.
func (c *Candidate) UnmarshalJSON(data []byte) error {
	var r *record
	if err := json.Unmarshal(data, &r); err != nil || r == nil {
		return err
	}
	if r.Format != Format {
		return fmt.Errorf("%w: %d, not %d", ErrFormat, r.Format, Format)
	}
	for i, change := range r.Changes {
		if !change.valid() || i > 0 && r.Changes[i-1].Path >= change.Path {
			return fmt.Errorf("%w: at %s", ErrMalformed, change.Path)
		}
	}
	if !r.Commit.Valid() || !r.Base.Valid() || !r.Target.Valid() || r.ID != r.hash() {
		return fmt.Errorf("%w: it does not match its id", ErrMalformed)
	}
	c.record = *r
	return nil
}

func (c Change) valid() bool {
	return safePath(c.Path, c.New.Mode) && c.Old.valid() && c.New.valid() && !c.Old.same(c.New) && c.New.Exists() == c.New.Sum.valid()
}

func (f File) valid() bool {
	switch f.Mode {
	case digest.Regular, digest.Executable, digest.Symlink:
		return f.Blob.Valid() && f.Size >= 0 && (f.Mode == digest.Symlink) == (f.Link != "")
	default:
		return f == File{}
	}
}

// candidate binds changes to the base. If they make a path both a file and a folder, it gives an *OverlapError.
func (b *Base) candidate(changes []Change) (Candidate, error) {
	changes = append([]Change{}, changes...)
	sortChanges(changes)
	tree, err := b.edit(changes)
	if err != nil {
		return Candidate{}, err
	}
	if len(tree.Clashes) > 0 {
		return Candidate{}, &OverlapError{tree.Clashes}
	}
	r := record{Format: Format, Commit: b.commit, Base: b.ID(), Target: tree.ID, Changes: changes}
	r.ID = r.hash()
	return Candidate{r}, nil
}

func (b *Base) owns(c Candidate) error {
	if c.Commit() != b.commit || c.Base() != b.ID() {
		return fmt.Errorf("candidate %s: %w", c.ID(), ErrOtherBase)
	}
	return nil
}
