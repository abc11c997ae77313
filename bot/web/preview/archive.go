package preview

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"

	"everyline/digest"
)

const (
	mostEntries  = 500
	mostUnpacked = 128 << 20 // bytes of a compressed tar that are passed through
)

// Archive is the list of what a zip or tar file holds.
type Archive struct {
	Entries []Entry
	Partial bool // there is more: a bound was reached, or the rest is damaged
}

// Entry is one member of an archive, as the archive describes it.
type Entry struct {
	Name, Link digest.Path
	Mode       string
	Size       int64
}

// List returns the entries of an archive, or nil if the content is none. Nothing is unpacked to disk.
func List(c Content) *Archive {
	switch c.Type {
	case "application/zip":
		return listZip(c.Data)
	case "application/x-tar":
		return listTar(bytes.NewReader(c.Data))
	case "application/x-gzip":
		if unpacked, err := gzip.NewReader(bytes.NewReader(c.Data)); err == nil {
			return listTar(io.LimitReader(unpacked, mostUnpacked))
		}
	}
	return nil
}

func listZip(data []byte) *Archive {
	reader, _ := zip.NewReader(bytes.NewReader(data), int64(len(data))) // an unsafe name is an error, and is worth showing
	if reader == nil {
		return nil
	}
	archive := &Archive{Partial: len(reader.File) > mostEntries}
	for _, f := range reader.File[:min(len(reader.File), mostEntries)] {
		archive.Entries = append(archive.Entries, Entry{Name: digest.Path(clip(f.Name)), Mode: f.Mode().String(), Size: f.FileInfo().Size()})
	}
	return archive
}

func listTar(r io.Reader) *Archive {
	archive, reader := &Archive{}, tar.NewReader(r)
	for {
		header, err := reader.Next()
		if header == nil && len(archive.Entries) == 0 {
			return nil
		}
		if header == nil || len(archive.Entries) == mostEntries {
			archive.Partial = !errors.Is(err, io.EOF)
			return archive
		}
		archive.Entries = append(archive.Entries, Entry{
			digest.Path(clip(header.Name)), digest.Path(clip(header.Linkname)), header.FileInfo().Mode().String(), header.Size,
		})
	}
}
