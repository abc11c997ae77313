package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"everyline/digest"
	"everyline/executor"
)

// Folder is the mode of a tree inside a tree.
const Folder digest.Mode = "040000"

// ErrObjectFormat marks a repository whose objects go-git cannot write.
var ErrObjectFormat = errors.New("commits can be written only for repositories with SHA-1 object names")

// Entry is a file, link, submodule or folder of a tree.
type Entry struct {
	Path digest.Path
	Mode digest.Mode
	ID   digest.ObjectID
	Size int64 // of a file or link
}

// Listing is a whole tree in memory. It is immutable. The top folder's path is empty.
type Listing struct {
	id       digest.ObjectID
	text     string
	entries  []Entry
	index    map[digest.Path]int
	children map[digest.Path][]int
}

// ID returns the name of the commit's top tree.
func (t Tree) ID(ctx context.Context) (digest.ObjectID, error) {
	if !t.commit.Valid() {
		return "", fmt.Errorf("%q: %w", t.commit, ErrUnknownRevision)
	}
	out, err := t.repo.own.text(ctx, "rev-parse", "--verify", "--quiet", string(t.commit)+"^{commit}^{tree}")
	if saidNo(err) {
		return "", fmt.Errorf("%q: %w", t.commit, ErrUnknownRevision)
	}
	return digest.ObjectID(out), err
}

// List reads every entry, with its size.
func (t Tree) List(ctx context.Context) (*Listing, error) {
	id, err := t.ID(ctx)
	if err != nil {
		return nil, err
	}
	out, err := t.repo.store.run(ctx, executor.Command{}, "ls-tree", "-r", "-t", "-z", "--long", "--full-tree", string(id))
	if err != nil {
		return nil, err
	}
	return ParseListing(id, string(out))
}

// Named returns the files, in any folder, that have a name. Links are left out, and so are sizes.
func (t Tree) Named(ctx context.Context, name string) ([]Entry, error) {
	out, err := t.repo.own.text(ctx, "ls-tree", "-r", "-z", "--end-of-options", string(t.commit))
	var found []Entry
	for record := range strings.SplitSeq(out, "\x00") {
		if facts, path, _ := strings.Cut(record, "\t"); strings.HasPrefix(facts, "100") && digest.Path(path).Base() == name {
			fields := strings.Fields(facts)
			found = append(found, Entry{Path: digest.Path(path), Mode: digest.Mode(fields[0]), ID: digest.ObjectID(fields[2])})
		}
	}
	return found, err
}

// ParseListing reads what Listing.Text returned for the tree id.
func ParseListing(id digest.ObjectID, text string) (*Listing, error) {
	if len(id) != len(plumbing.ZeroHash)*2 {
		return nil, ErrObjectFormat
	}
	count := strings.Count(text, "\x00")
	l := &Listing{id, text, make([]Entry, 0, count), make(map[digest.Path]int, count), map[digest.Path][]int{}}
	for rest := text; rest != ""; {
		record, after, whole := strings.Cut(rest, "\x00")
		if rest = after; !whole {
			return nil, fmt.Errorf("the listing of tree %s is cut short", id.Short())
		}
		entry, err := parseEntry(record)
		if err != nil {
			return nil, err
		}
		folder, _ := Split(entry.Path)
		parent, _ := l.Lookup(folder)
		if _, twice := l.index[entry.Path]; twice || entry.Path == "" || entry.Path[0] == '/' || parent.Mode != Folder {
			return nil, fmt.Errorf("tree %s is malformed at %s", id.Short(), entry.Path)
		}
		l.index[entry.Path], l.children[folder] = len(l.entries), append(l.children[folder], len(l.entries))
		l.entries = append(l.entries, entry)
	}
	return l, nil
}

// parseEntry reads "MODE TYPE ID SIZE\tPATH".
func parseEntry(record string) (Entry, error) {
	facts, path, _ := strings.Cut(record, "\t")
	mode, facts, _ := strings.Cut(facts, " ")
	kind, facts, _ := strings.Cut(facts, " ")
	id, size, _ := strings.Cut(facts, " ")
	entry := Entry{Path: digest.Path(path), Mode: digest.Mode(mode), ID: digest.ObjectID(id)}
	if !entry.ID.Valid() {
		return Entry{}, fmt.Errorf("the listing is damaged at %s", entry.Path)
	}
	if kind == "tree" || kind == "commit" {
		return entry, nil
	}
	bytes, err := strconv.ParseUint(strings.TrimSpace(size), 10, 63)
	if err != nil {
		return Entry{}, fmt.Errorf("the repository lacks the contents of %s", entry.Path)
	}
	entry.Size = int64(bytes)
	return entry, nil
}

// Split returns a path's folder, which is empty at the top, and its last name. It does not clean the path.
func Split(p digest.Path) (folder digest.Path, name string) {
	at := strings.LastIndexByte(string(p), '/')
	return p[:max(at, 0)], string(p[at+1:])
}

// Join undoes Split.
func Join(folder digest.Path, name string) digest.Path {
	if folder == "" {
		return digest.Path(name)
	}
	return folder + "/" + digest.Path(name)
}

// ID returns the tree's name.
func (l *Listing) ID() digest.ObjectID { return l.id }

// Text returns the listing in the form that ParseListing reads.
func (l *Listing) Text() string { return l.text }

// All yields every entry in git's order, a folder before what it holds.
func (l *Listing) All(yield func(Entry) bool) { slices.Values(l.entries)(yield) }

// Lookup returns the entry at a path.
func (l *Listing) Lookup(p digest.Path) (Entry, bool) {
	if p == "" {
		return Entry{Mode: Folder, ID: l.id}, true
	}
	if i, ok := l.index[p]; ok {
		return l.entries[i], true
	}
	return Entry{}, false
}

// Children returns what a folder holds directly.
func (l *Listing) Children(folder digest.Path) []Entry {
	children := make([]Entry, len(l.children[folder]))
	for i, at := range l.children[folder] {
		children[i] = l.entries[at]
	}
	return children
}

// Edited is a tree that differs from a Listing, and is not yet stored anywhere.
type Edited struct {
	ID digest.ObjectID
	// Clashes are the paths that the edits would make both a file and a folder. If there are any, ID is empty.
	Clashes []digest.Path
	trees   []*plumbing.MemoryObject
}

// Edit returns the tree in which each edit has replaced the file at its path; one without a mode removes it. It runs
// no program, and its work grows with the folders that are touched.
func (l *Listing) Edit(edits []Entry) (Edited, error) {
	if len(edits) == 0 {
		return Edited{ID: l.id}, nil
	}
	var edited Edited
	id, _, err := l.edit("", edits, &edited)
	if slices.Sort(edited.Clashes); len(edited.Clashes) == 0 {
		edited.ID = id
	}
	return edited, err
}

func (l *Listing) edit(folder digest.Path, edits []Entry, out *Edited) (id digest.ObjectID, empty bool, err error) {
	files, folders, below := map[string]Entry{}, map[string]Entry{}, map[string][]Entry{}
	for _, child := range l.Children(folder) {
		if _, name := Split(child.Path); child.Mode == Folder {
			folders[name] = child
		} else {
			files[name] = child
		}
	}
	for _, e := range edits {
		switch name, _, deeper := strings.Cut(string(e.Path[len(Join(folder, "")):]), "/"); {
		case deeper:
			below[name] = append(below[name], e)
		case e.Mode == "":
			delete(files, name)
		default:
			files[name] = e
		}
	}
	for name, edits := range below {
		id, empty, err := l.edit(Join(folder, name), edits, out)
		if err != nil {
			return "", false, err
		}
		if folders[name] = (Entry{Mode: Folder, ID: id}); empty {
			delete(folders, name)
		}
	}
	for name, entry := range folders {
		if _, taken := files[name]; taken {
			out.Clashes = append(out.Clashes, Join(folder, name))
		}
		files[name] = entry
	}
	tree, err := encodeTree(files)
	if err != nil {
		return "", false, err
	}
	out.trees = append(out.trees, tree)
	return digest.ObjectID(tree.Hash().String()), len(files) == 0, nil
}

func encodeTree(entries map[string]Entry) (*plumbing.MemoryObject, error) {
	tree := object.Tree{Entries: make([]object.TreeEntry, 0, len(entries))}
	for name, entry := range entries {
		mode, err := filemode.New(string(entry.Mode))
		if err != nil {
			return nil, err
		}
		tree.Entries = append(tree.Entries, object.TreeEntry{Name: name, Mode: mode, Hash: plumbing.NewHash(string(entry.ID))})
	}
	sort.Sort(object.TreeEntrySorter(tree.Entries))
	encoded := &plumbing.MemoryObject{}
	return encoded, tree.Encode(encoded)
}
