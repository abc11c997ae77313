package snapshot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"everyline/digest"
	"everyline/executor/gitrepo"
)

const (
	filesName   = "files"
	listingName = "listing"
	indexName   = "index"
	sizeName    = "size"

	// Bases that are not in use are kept within both bounds. The latest is kept whatever its size.
	idleBases = 8
	idleBytes = 2 << 30
	// lifetime is how long blobs and temporary files are kept: longer than any run.
	lifetime = 24 * time.Hour
)

// Cache is a folder of bases and changed contents, shared by any number of goroutines and processes on one machine.
type Cache struct{ dir string }

// NewCache returns the cache in dir, an absolute path. Its first use creates it.
func NewCache(dir string) *Cache { return &Cache{dir} }

func (c *Cache) bases() string { return filepath.Join(c.dir, "bases") }
func (c *Cache) blobs() string { return filepath.Join(c.dir, "blobs") }
func (c *Cache) locks() string { return filepath.Join(c.dir, "locks") }
func (c *Cache) tmp() string   { return filepath.Join(c.dir, "tmp") }

func (c *Cache) create() error {
	for _, dir := range []string{c.bases(), c.blobs(), c.locks(), c.tmp()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return nil
}

var thisBoot = sync.OnceValue(func() string { return fmt.Sprintf("%.4x", sha256.Sum256(bootID())) })

func (c *Cache) home(tree digest.ObjectID) string {
	return filepath.Join(c.bases(), fmt.Sprintf("%d-%s-%s", Format, tree, thisBoot()))
}

// lockFolder locks the folder that is at path. It gives fs.ErrNotExist if that was pruned in the meantime.
func lockFolder(path string, how int) (*os.File, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(folder.Fd()), how)
	}
	locked, unknown := folder.Stat()
	current, gone := os.Stat(path)
	if err = errors.Join(err, unknown, gone); err == nil && !os.SameFile(locked, current) {
		err = fs.ErrNotExist
	}
	if err != nil {
		_ = folder.Close()
		return nil, err
	}
	return folder, nil
}

// unlock gives a lock up at once. Closing alone would leave it to any child that has been forked and has not yet started
// its program.
func unlock(folder *os.File) error {
	return errors.Join(unix.Flock(int(folder.Fd()), unix.LOCK_UN), folder.Close())
}

// acquire marks a tree's base as in use, making it first if need be.
func (c *Cache) acquire(ctx context.Context, repo *gitrepo.Repo, commit, tree digest.ObjectID) (*os.File, error) {
	if err := c.create(); err != nil {
		return nil, err
	}
	home := c.home(tree)
	use, err := lockFolder(home, unix.LOCK_SH)
	if errors.Is(err, fs.ErrNotExist) {
		making := flock.New(filepath.Join(c.locks(), string(tree[:1])))
		if _, err := making.TryLockContext(ctx, 10*time.Millisecond); err != nil {
			return nil, err
		}
		defer making.Close()
		if use, err = lockFolder(home, unix.LOCK_SH); errors.Is(err, fs.ErrNotExist) {
			use, err = c.makeBase(ctx, repo, commit, home)
		}
	}
	if err == nil {
		// The time only orders pruning.
		_ = os.Chtimes(home, time.Time{}, time.Now())
	}
	return use, err
}

func readListing(home string, tree digest.ObjectID) (*gitrepo.Listing, error) {
	text, err := os.ReadFile(filepath.Join(home, listingName))
	if err != nil {
		return nil, err
	}
	return gitrepo.ParseListing(tree, string(text))
}

// cached is a base's folder.
type cached struct {
	home string
	tree digest.ObjectID // empty for a folder from another boot or format
	used time.Time
}

// cachedBases returns the bases, most recently used first.
func (c *Cache) cachedBases() (bases []cached) {
	entries, _ := os.ReadDir(c.bases())
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		base := cached{home: filepath.Join(c.bases(), entry.Name()), used: info.ModTime()}
		if parts := strings.Split(entry.Name(), "-"); len(parts) == 3 && c.home(digest.ObjectID(parts[1])) == base.home {
			base.tree = digest.ObjectID(parts[1])
		}
		bases = append(bases, base)
	}
	slices.SortFunc(bases, func(a, b cached) int { return b.used.Compare(a.used) })
	return bases
}

// prune removes what is no longer needed. What it cannot remove is left for the next time.
func (c *Cache) prune() {
	var count, total int64
	for _, base := range c.cachedBases() {
		idle, err := lockFolder(base.home, unix.LOCK_EX|unix.LOCK_NB)
		if err != nil {
			continue
		}
		text, _ := os.ReadFile(filepath.Join(base.home, sizeName))
		size, _ := strconv.ParseInt(string(text), 10, 64)
		if base.tree != "" && (count == 0 || count < idleBases && total+size <= idleBytes) {
			count, total = count+1, total+size
			_ = unlock(idle)
			continue
		}
		trash, err := os.MkdirTemp(c.tmp(), "pruned-")
		if err == nil {
			_ = os.Rename(base.home, filepath.Join(trash, "base"))
		}
		_ = unlock(idle)
		_ = os.RemoveAll(trash)
	}
	for _, dir := range []string{c.blobs(), c.tmp()} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > lifetime {
				_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
			}
		}
	}
}
