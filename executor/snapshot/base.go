package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gitrules"
)

// Base is the commit that a run starts from, with its files on disk. It is safe for concurrent use.
type Base struct {
	cache   *Cache
	home    string   // its folder in the cache
	use     *os.File // holds the lock that keeps home from being pruned
	commit  digest.ObjectID
	source  *gitrepo.Repo
	scratch *gitrepo.Scratch
	listing *gitrepo.Listing

	held        map[digest.Path]Reason // paths that no candidate changes: Submodule, NestedRepository, LFS or UnsafeName
	links       map[digest.Path]digest.Path
	attributes  *gitrules.Attributes
	uncommitted []digest.Path
}

// Open returns the base at a commit, making its folder unless the cache has it. The caller must Close it, after
// every workspace on it and before the repository.
func (c *Cache) Open(ctx context.Context, repo *gitrepo.Repo, commit digest.ObjectID) (*Base, error) {
	b := &Base{cache: c, commit: commit, source: repo}
	if err := b.open(ctx); err != nil {
		if b.use != nil {
			_ = unlock(b.use)
		}
		return nil, fmt.Errorf("open the base %s: %w", commit.Short(), err)
	}
	return b, nil
}

func (b *Base) open(ctx context.Context) error {
	tree, err := b.source.Tree(b.commit).ID(ctx)
	if err != nil {
		return err
	}
	b.home = b.cache.home(tree)
	if b.use, err = b.cache.acquire(ctx, b.source, b.commit, tree); err != nil {
		return err
	}
	if b.listing, err = readListing(b.home, tree); err != nil {
		return err
	}
	if err := b.classify(); err != nil {
		return err
	}
	b.scratch, err = b.source.Scratch(b.cache.tmp())
	return err
}

// OpenUncommitted returns the base that a user's working tree is: head with their uncommitted work, frozen in a commit
// that lasts as long as the checkout is open.
func (c *Cache) OpenUncommitted(ctx context.Context, checkout *gitrepo.Checkout, head digest.ObjectID) (*Base, error) {
	frozen, err := checkout.Freeze(ctx, gitrepo.Uncommitted, head)
	if err != nil {
		return nil, err
	}
	work, err := checkout.Digest(ctx, digest.Range{Base: head, Head: frozen})
	if err != nil {
		return nil, err
	}
	if len(work.Files) == 0 {
		frozen = head
	}
	b, err := c.Open(ctx, &checkout.Repo, frozen)
	if err != nil {
		return nil, err
	}
	for _, f := range work.Files {
		b.uncommitted = append(b.uncommitted, f.PathAt(digest.Old), f.Path)
	}
	slices.Sort(b.uncommitted)
	b.uncommitted = slices.Compact(b.uncommitted)
	return b, nil
}

// Close removes the commits that were written, gives up the folder, and prunes the cache.
func (b *Base) Close() error {
	err := errors.Join(b.scratch.Close(), unlock(b.use))
	b.cache.prune()
	return err
}

// ID returns the identity of the base's manifest.
func (b *Base) ID() digest.ObjectID { return b.listing.ID() }

// Commit returns the commit that the base is.
func (b *Base) Commit() digest.ObjectID { return b.commit }

// Dir returns the folder of the base's files, without a .git; a submodule is an empty folder. It is shared, and must
// never be written to, although its modes are those that a workspace needs.
func (b *Base) Dir() string { return filepath.Join(b.home, filesName) }

// Repo returns a repository that sees the base's history and every commit from Write.
func (b *Base) Repo() *gitrepo.Repo { return &b.scratch.Repo }

// Manifest lists the base.
func (b *Base) Manifest() Manifest {
	m := Manifest{Format: Format, ID: b.ID(), Entries: []Entry{}}
	for e := range b.listing.All {
		if e.Mode != gitrepo.Folder {
			m.Entries = append(m.Entries, Entry{e.Path, b.file(e.Path)})
		}
	}
	return m
}

// file returns the base's version of a path; of a folder, none.
func (b *Base) file(p digest.Path) File {
	e, _ := b.listing.Lookup(p)
	if e.Mode == gitrepo.Folder {
		return File{}
	}
	return File{Mode: e.Mode, Size: e.Size, Blob: e.ID, Link: b.links[p]}
}

func (b *Base) hasFolder(p digest.Path) bool {
	e, _ := b.listing.Lookup(p)
	return e.Mode == gitrepo.Folder
}

func (b *Base) path(p digest.Path) string { return b.home + "/" + filesName + "/" + string(p) }

// Contents returns both sides of a change from this base. An absent side is nil, and a link's is its target.
func (b *Base) Contents(c Change) (before, after []byte, err error) {
	switch {
	case !safePath(c.Path, c.Old.Mode) || !b.file(c.Path).same(c.Old):
		return nil, nil, fmt.Errorf("%s: %w", c.Path, ErrOtherBase)
	case c.Old.Mode == digest.Symlink:
		before = []byte(c.Old.Link)
	case c.Old.Exists():
		before, err = os.ReadFile(b.path(c.Path))
	}
	if err == nil && c.New.Exists() {
		after, err = b.cache.read(c.New)
	}
	return before, after, err
}

// Git returns a disposable .git for a workspace on this base, in which git status, diff and log work. The sandbox must
// mount its Objects read-only, each at its own path.
func (b *Base) Git(ctx context.Context) (gitrepo.Disposable, error) {
	index, err := os.ReadFile(filepath.Join(b.home, indexName))
	if err != nil {
		return gitrepo.Disposable{}, err
	}
	return b.source.Disposable(ctx, b.commit, index)
}

// Write stores a candidate as a commit on top of the base's, in Repo, and returns the range from one to the other. The
// commit's tree is the candidate's target, and the same authorship gives the same commit. It runs no program.
func (b *Base) Write(c Candidate, by gitrepo.Authorship) (digest.Range, error) {
	if err := b.owns(c); err != nil {
		return digest.Range{}, err
	}
	tree, err := b.edit(c.record.Changes)
	if err != nil {
		return digest.Range{}, err
	}
	if tree.ID != c.Target() {
		return digest.Range{}, fmt.Errorf("%w: %s does not lead to its target", ErrMalformed, c.ID())
	}
	for _, change := range c.record.Changes {
		if !change.New.Exists() {
			continue
		}
		open := func() (io.ReadCloser, error) { return b.cache.open(change.New) }
		if err := b.scratch.WriteBlob(change.New.Blob, change.New.Size, open); err != nil {
			return digest.Range{}, fmt.Errorf("write %s: %w", change.Path, err)
		}
	}
	head, err := b.scratch.WriteCommit(tree, b.commit, by)
	return digest.Range{Base: b.commit, Head: head}, err
}

func (b *Base) edit(changes []Change) (gitrepo.Edited, error) {
	edits := make([]gitrepo.Entry, len(changes))
	for i, change := range changes {
		edits[i] = change.edit()
	}
	return b.listing.Edit(edits)
}
