package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/index"

	"everyline/digest"
)

// A workspace's files have other inodes and change times than those that the index was made from.
const disposableConfig = `[core]
	repositoryformatversion = 0
	filemode = true
	checkStat = minimal
	trustctime = false
[gc]
	auto = 0
[user]
	name = everyline
	email = everyline@localhost
`

// A workspace holds the bytes that git stores, and is measured without conversion.
const disposableAttributes = "* -text -filter -ident -working-tree-encoding\n"

// EncodeIndex returns git's index of files that were checked out, given the time at which each was last written.
func EncodeIndex(files map[Entry]time.Time) ([]byte, error) {
	idx := index.Index{Version: 2, Entries: make([]*index.Entry, 0, len(files))}
	for file, written := range files {
		mode, err := filemode.New(string(file.Mode))
		if err != nil {
			return nil, err
		}
		idx.Entries = append(idx.Entries, &index.Entry{
			Name: string(file.Path), Mode: mode, Hash: plumbing.NewHash(string(file.ID)), Size: uint32(file.Size), ModifiedAt: written,
		})
	}
	var out bytes.Buffer
	err := index.NewEncoder(&out).Encode(&idx)
	return out.Bytes(), err
}

// Disposable is a .git for a workspace. It holds no remote, hook or setting of the repository's.
type Disposable struct {
	Files map[string][]byte // by path from the workspace's root
	// Objects are the folders that it borrows from. Whoever runs git must be able to read them, at these paths.
	Objects []string
}

// Disposable returns the .git of a workspace that is at commit, with an index from EncodeIndex.
func (r *Repo) Disposable(ctx context.Context, commit digest.ObjectID, index []byte) (Disposable, error) {
	folders, err := r.objectFolders()
	if err != nil {
		return Disposable{}, err
	}
	d := Disposable{Objects: folders, Files: map[string][]byte{
		".git/HEAD":                    []byte("ref: refs/heads/work\n"),
		".git/refs/heads/work":         []byte(commit + "\n"),
		".git/config":                  []byte(disposableConfig),
		".git/index":                   index,
		".git/info/attributes":         []byte(disposableAttributes),
		".git/objects/info/alternates": []byte(strings.Join(folders, "\n") + "\n"),
	}}
	shallow, err := r.store.text(ctx, "rev-parse", "--path-format=absolute", "--git-path", "shallow")
	if err != nil {
		return Disposable{}, err
	}
	if ends, err := os.ReadFile(shallow); err == nil {
		d.Files[".git/shallow"] = ends
	} else if !errors.Is(err, fs.ErrNotExist) {
		return Disposable{}, err
	}
	return d, nil
}
