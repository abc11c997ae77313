// Package preview derives bounded, inert views of contents that have no lines to read. No byte of the original reaches
// a browser: images are drawn again, archives are only listed, and PDFs are opened only in the sandbox.
package preview

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"strings"
)

// Version changes whenever the same content would give another preview.
const Version = "1"

// MostBytes is the largest content that is looked into.
const MostBytes = 16 << 20

// ErrUnfit means that a content is not of the kind that was asked for, is damaged, or passes a bound.
var ErrUnfit = errors.New("the content has no such preview")

// Content is one version of a file.
type Content struct {
	Size int64
	Sum  string // SHA-256
	Type string // by its first bytes, never by its name
	Data []byte // nil if there are more than MostBytes
}

// Read measures a content of any size.
func Read(r io.Reader) (Content, error) {
	hash := sha256.New()
	data, err := io.ReadAll(io.LimitReader(io.TeeReader(r, hash), MostBytes))
	if err != nil {
		return Content{}, err
	}
	rest, err := io.Copy(hash, r)
	c := Content{Size: int64(len(data)) + rest, Sum: hex.EncodeToString(hash.Sum(nil)), Type: typeOf(data)}
	if rest == 0 {
		c.Data = data
	}
	return c, err
}

func typeOf(data []byte) string {
	if isTar(data) {
		return "application/x-tar"
	}
	name, _, _ := strings.Cut(http.DetectContentType(data), ";")
	return name
}

func isTar(data []byte) bool {
	const magicAt = 257
	return len(data) > magicAt && bytes.HasPrefix(data[magicAt:], []byte("ustar"))
}

// IsPDF reports whether a content can be given to a [Poppler].
func (c Content) IsPDF() bool { return c.Type == "application/pdf" && c.Data != nil }

const longestValue = 300

// clip bounds a name or a value.
func clip(text string) string {
	if len(text) <= longestValue {
		return text
	}
	return strings.ToValidUTF8(text[:longestValue], "") + "…"
}
