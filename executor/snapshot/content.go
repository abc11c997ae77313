package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"strings"

	"everyline/digest"
)

// content is a file or link that is being measured. Only its first Size bytes count, so one that grows holds still.
type content struct {
	File
	bytes io.ReaderAt
	close func()
}

func linkContent(target digest.Path) *content {
	return &content{File{Mode: digest.Symlink, Size: int64(len(target)), Link: target}, strings.NewReader(string(target)), func() {}}
}

// content opens a file of the base, by a path that is taken only if the manifest has it.
func (b *Base) content(p digest.Path) (*content, error) {
	f := b.file(p)
	switch {
	case !safePath(p, f.Mode) || !f.Exists() || f.Mode == digest.Submodule:
		return nil, errChanging
	case f.Mode == digest.Symlink:
		return linkContent(f.Link), nil
	}
	file, err := os.Open(b.path(p))
	if err != nil {
		return nil, storeError{err}
	}
	return &content{f, file, func() { _ = file.Close() }}, nil
}

func (c *content) reader() io.Reader { return io.NewSectionReader(c.bytes, 0, c.Size) }

// hash sets Blob, and also writes the bytes to more.
func (c *content) hash(more io.Writer, buffer []byte) error {
	h := blobHash(c.Size)
	n, err := io.CopyBuffer(io.MultiWriter(h, more), c.reader(), buffer)
	if err == nil && n < c.Size {
		err = errChanging
	}
	c.Blob = digest.ObjectID(hex.EncodeToString(h.Sum(nil)))
	return err
}

// equals reads the bytes only if mode and size leave it open.
func (c *content) equals(f File, buffer []byte) (bool, error) {
	if c.Mode != f.Mode || c.Size != f.Size {
		return false, nil
	}
	err := c.hash(io.Discard, buffer)
	return c.same(f), err
}

// store sets Blob and Sum, and makes sure that the cache has exactly the bytes that they name.
func (c *content) store(cache *Cache, buffer []byte) error {
	strong := sha256.New()
	if err := c.hash(strong, buffer); err != nil {
		return err
	}
	if c.Sum = sumOf(strong); cache.renew(c.File) {
		return nil
	}
	switch err := cache.store(c.Sum, c.reader()); {
	case errors.Is(err, errOtherContent):
		return errChanging
	case err != nil:
		return storeError{err}
	}
	return nil
}
