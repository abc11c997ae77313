package snapshot

import (
	"archive/tar"
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"everyline/digest"
)

const bufferSize = 128 << 10

// ErrNoContent marks a changed content that the cache lacks, or has damaged. Cache.Import brings it back.
var ErrNoContent = errors.New("the changed content is not in the cache")

// Sum is the SHA-256 of a content, in hexadecimal.
type Sum string

func (s Sum) valid() bool { return len(s) == 2*sha256.Size && digest.ObjectID(s).Valid() }

func sumOf(h hash.Hash) Sum { return Sum(hex.EncodeToString(h.Sum(nil))) }

// blobHash starts git's hash of a blob.
func blobHash(size int64) hash.Hash {
	h := sha1.New()
	fmt.Fprintf(h, "blob %d\x00", size)
	return h
}

func (c *Cache) blob(sum Sum) string { return filepath.Join(c.blobs(), string(sum)) }

// renew reports whether the cache has a content, and keeps it for longer.
func (c *Cache) renew(f File) bool {
	info, err := os.Stat(c.blob(f.Sum))
	return err == nil && info.Size() == f.Size && os.Chtimes(c.blob(f.Sum), time.Time{}, time.Now()) == nil
}

// errOtherContent marks bytes that do not have the sum that they came with.
var errOtherContent = errors.New("the content does not match its SHA-256")

func (c *Cache) store(sum Sum, content io.Reader) error {
	file, err := os.CreateTemp(c.tmp(), "blob-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	h := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, h), content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if sumOf(h) != sum {
		return errOtherContent
	}
	return os.Rename(file.Name(), c.blob(sum))
}

// open returns a content whose reading ends in an error if it is damaged.
func (c *Cache) open(f File) (io.ReadCloser, error) {
	if !f.Sum.valid() {
		return nil, ErrNoContent
	}
	file, err := os.Open(c.blob(f.Sum))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoContent
	}
	if err != nil {
		return nil, err
	}
	return &checkedBlob{file, sha256.New(), f.Sum}, nil
}

type checkedBlob struct {
	file *os.File
	hash hash.Hash
	sum  Sum
}

func (b *checkedBlob) Read(p []byte) (int, error) {
	n, err := b.file.Read(p)
	b.hash.Write(p[:n])
	if err == io.EOF && sumOf(b.hash) != b.sum {
		// Without it, the next capture or import stores it again.
		return n, errors.Join(ErrNoContent, os.Remove(b.file.Name()))
	}
	return n, err
}

func (b *checkedBlob) Close() error { return b.file.Close() }

func (c *Cache) read(f File) ([]byte, error) {
	content, err := c.open(f)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// Export returns the new contents of changes, each once, as an uncompressed tar. The same changes give the same bytes.
func (c *Cache) Export(changes []Change) ([]byte, error) {
	var out bytes.Buffer
	archive, done := tar.NewWriter(&out), map[Sum]bool{}
	for _, change := range changes {
		if !change.New.Exists() || done[change.New.Sum] {
			continue
		}
		done[change.New.Sum] = true
		content, err := c.read(change.New)
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: string(change.New.Sum), Size: int64(len(content)), Mode: 0o600})
		}
		if err == nil {
			_, err = archive.Write(content)
		}
		if err != nil {
			return nil, fmt.Errorf("export %s: %w", change.Path, err)
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

// Import stores the contents that Export returned, on this or another machine. Each is checked against its name.
func (c *Cache) Import(exported []byte) error {
	if err := c.create(); err != nil {
		return err
	}
	archive := tar.NewReader(bytes.NewReader(exported))
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case !Sum(header.Name).valid() || header.Size > int64(len(exported)):
			err = errOtherContent
		default:
			err = c.store(Sum(header.Name), archive)
		}
		if err != nil {
			return fmt.Errorf("import changed contents: %w", err)
		}
	}
}
