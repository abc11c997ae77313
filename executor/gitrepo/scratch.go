package gitrepo

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/plumbing/object"

	"everyline/digest"
)

// Scratch is a private repository that borrows another's objects and takes new ones. Nothing is written to the
// other. It is safe for concurrent use.
type Scratch struct{ Repo }

// Scratch makes a scratch repository in a new folder under parent. The caller must Close it.
func (r *Repo) Scratch(parent string) (*Scratch, error) {
	dir, err := os.MkdirTemp(parent, "scratch-")
	if err != nil {
		return nil, err
	}
	own := ownGit(r.own.exec, dir, r.own.env)
	s := &Scratch{Repo{store: own, own: own, partial: r.partial}}
	if r.partial {
		s.store = r.store.with("GIT_OBJECT_DIRECTORY=" + s.objects())
	}
	if err = create(dir, "sha1"); err == nil {
		err = os.WriteFile(filepath.Join(s.objects(), "info/alternates"), []byte(r.objects()+"\n"), 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close removes the repository.
func (s *Scratch) Close() error { return os.RemoveAll(s.own.dir) }

func (r *Repo) objects() string { return filepath.Join(r.own.dir, "objects") }

// objectFolders returns every folder that the repository reads objects from.
func (r *Repo) objectFolders() ([]string, error) {
	folders := []string{r.objects()}
	for i := 0; i < len(folders); i++ {
		text, err := os.ReadFile(filepath.Join(folders[i], "info/alternates"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range strings.SplitSeq(string(text), "\n") {
			if line == "" || line[0] == '#' {
				continue
			}
			folder := filepath.Clean(string(digest.ParsePath(line)))
			if !filepath.IsAbs(folder) {
				folder = filepath.Join(folders[i], folder)
			}
			if _, err := os.Stat(folder); err == nil && !slices.Contains(folders, folder) {
				folders = append(folders, folder)
			}
		}
	}
	return folders, nil
}

// WriteBlob stores the blob id. It calls open only if the blob was not written before, and fails if the contents
// have another name.
func (s *Scratch) WriteBlob(id digest.ObjectID, size int64, open func() (io.ReadCloser, error)) error {
	return s.writeObject(id, plumbing.BlobObject, size, open)
}

func (r *Repo) writeObject(id digest.ObjectID, kind plumbing.ObjectType, size int64, open func() (io.ReadCloser, error)) error {
	if !id.Valid() {
		return fmt.Errorf("%q names no object", id)
	}
	path := filepath.Join(r.objects(), string(id[:2]), string(id[2:]))
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := os.CreateTemp(r.objects(), "tmp_obj_")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	out := objfile.NewWriter(file)
	if err = out.WriteHeader(kind, size); err == nil {
		_, err = io.Copy(out, content)
	}
	if err := errors.Join(err, out.Close(), file.Close(), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	if got := out.Hash().String(); got != string(id) {
		return fmt.Errorf("the contents given for %s %s are those of %s", kind, id, got)
	}
	return os.Rename(file.Name(), path)
}

// Authorship is all of a commit but its tree and parent. What is left empty is fixed, so the zero value serves for
// a commit that is only measured.
type Authorship struct {
	Name, Email string // of the author, who is also the committer
	Time        time.Time
	Message     string
}

// identSafe drops what would end a name or address in a commit's header.
var identSafe = strings.NewReplacer("<", "", ">", "", "\n", " ", "\x00", "")

// WriteCommit stores a tree, whose new blobs must have been written, and a commit of it. The same arguments give the
// same commit on any machine.
func (s *Scratch) WriteCommit(tree Edited, parent digest.ObjectID, by Authorship) (digest.ObjectID, error) {
	if !tree.ID.Valid() || !parent.Valid() {
		return "", errors.New("a commit needs a tree and a parent")
	}
	author := object.Signature{
		Name:  cmp.Or(strings.TrimSpace(identSafe.Replace(by.Name)), "everyline"),
		Email: cmp.Or(strings.TrimSpace(identSafe.Replace(by.Email)), "everyline@localhost"),
		When:  time.Unix(max(by.Time.Unix(), 0), 0).UTC(),
	}
	commit := object.Commit{
		Author: author, Committer: author,
		Message:      cmp.Or(strings.TrimSpace(strings.ReplaceAll(by.Message, "\x00", "")), "candidate") + "\n",
		TreeHash:     plumbing.NewHash(string(tree.ID)),
		ParentHashes: []plumbing.Hash{plumbing.NewHash(string(parent))},
	}
	encoded := &plumbing.MemoryObject{}
	if err := commit.Encode(encoded); err != nil {
		return "", err
	}
	for _, o := range append(slices.Clip(tree.trees), encoded) {
		if err := s.writeObject(digest.ObjectID(o.Hash().String()), o.Type(), o.Size(), o.Reader); err != nil {
			return "", err
		}
	}
	return digest.ObjectID(encoded.Hash().String()), nil
}
