package snapshot

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"everyline/digest"
	"everyline/executor/gitrepo"
)

// makeBase puts a commit's base at home, and returns it locked as in use.
func (c *Cache) makeBase(ctx context.Context, repo *gitrepo.Repo, commit digest.ObjectID, home string) (*os.File, error) {
	listing, err := repo.Tree(commit).List(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(c.tmp(), "base-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	entries, _ := checkedOut(listing)
	out := checkout{
		root: filepath.Join(dir, filesName), index: map[gitrepo.Entry]time.Time{},
		// git compares whole seconds, and would miss an edit in the second in which the file was written.
		written: time.Now().Add(-2 * time.Second).Truncate(time.Second),
	}
	out.neighbour, out.shared = c.neighbour(entries)
	if err := out.write(ctx, repo, entries); err != nil {
		return nil, err
	}
	var size int64
	for _, e := range entries {
		size += e.Size
	}
	index, err := gitrepo.EncodeIndex(out.index)
	if err := errors.Join(err,
		os.WriteFile(filepath.Join(dir, indexName), index, 0o600),
		os.WriteFile(filepath.Join(dir, listingName), []byte(listing.Text()), 0o600),
		os.WriteFile(filepath.Join(dir, sizeName), strconv.AppendInt(nil, size, 10), 0o600),
	); err != nil {
		return nil, err
	}
	use, err := lockFolder(dir, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	if err := os.Rename(dir, home); err != nil {
		return nil, errors.Join(err, use.Close())
	}
	return use, nil
}

// neighbour returns the files folder of the cached base that has the most of these entries, and those entries.
func (c *Cache) neighbour(entries []gitrepo.Entry) (root string, shared map[gitrepo.Entry]bool) {
	for _, base := range c.cachedBases() {
		listing, err := readListing(base.home, base.tree)
		if err != nil {
			continue
		}
		same := map[gitrepo.Entry]bool{}
		for _, e := range entries {
			if other, _ := listing.Lookup(e.Path); other == e {
				same[e] = true
			}
		}
		if len(same) > len(shared) {
			root, shared = filepath.Join(base.home, filesName), same
		}
		if len(shared) > len(entries)*9/10 {
			break
		}
	}
	return root, shared
}

// checkout writes a tree's raw bytes. Every name is made exclusively, and folders first, so nothing is written through
// a link even where two names are one to the file system.
type checkout struct {
	root      string
	neighbour string
	shared    map[gitrepo.Entry]bool
	written   time.Time
	index     map[gitrepo.Entry]time.Time
}

func (c *checkout) write(ctx context.Context, repo *gitrepo.Repo, entries []gitrepo.Entry) error {
	if err := makeFolder(c.root); err != nil {
		return err
	}
	var missing []gitrepo.Entry
	var ids []digest.ObjectID
	for _, e := range entries {
		switch path := c.root + "/" + string(e.Path); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case e.Mode == gitrepo.Folder, e.Mode == digest.Submodule:
			if err := makeFolder(path); err != nil {
				return err
			}
			if e.Mode == digest.Submodule {
				c.index[e] = c.written
			}
		case !c.share(e, path):
			missing, ids = append(missing, e), append(ids, e.ID)
		}
	}
	buffer := make([]byte, bufferSize)
	return repo.Blobs(ctx, ids, func(_ digest.ObjectID, content io.Reader) error {
		e := missing[0]
		missing, c.index[e] = missing[1:], c.written
		return c.writeFile(e, content, buffer)
	})
}

// share links a file to the neighbour's. That can fail, as the neighbour can be pruned at any time.
func (c *checkout) share(e gitrepo.Entry, path string) bool {
	if !c.shared[e] || e.Mode == digest.Symlink {
		return false
	}
	theirs := c.neighbour + "/" + string(e.Path)
	info, err := os.Lstat(theirs)
	if err != nil || info.Size() != e.Size || os.Link(theirs, path) != nil {
		return false
	}
	c.index[e] = info.ModTime()
	return true
}

func (c *checkout) writeFile(e gitrepo.Entry, content io.Reader, buffer []byte) error {
	path := c.root + "/" + string(e.Path)
	if e.Mode == digest.Symlink {
		target, err := io.ReadAll(content)
		if err != nil || strings.Contains(string(target), "\x00") {
			return err
		}
		return os.Symlink(string(target), path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, buffer)
	return errors.Join(err, file.Chmod(permissions(e.Mode)), file.Close(), os.Chtimes(path, c.written, c.written))
}

// makeFolder sets the mode whatever the umask is.
func makeFolder(path string) error {
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	return os.Chmod(path, 0o755)
}

func permissions(mode digest.Mode) fs.FileMode {
	if mode == digest.Executable {
		return 0o755
	}
	return 0o644
}
