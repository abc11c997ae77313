package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gitrules"
)

// checkedOut returns the entries that a base's folder can have, and the topmost paths of the rest.
func checkedOut(listing *gitrepo.Listing) (safe []gitrepo.Entry, unsafe []digest.Path) {
	for e := range listing.All {
		switch {
		case len(unsafe) > 0 && within(e.Path, unsafe[len(unsafe)-1]):
		case !safeEnd(e.Path, e.Mode), e.Mode == digest.Symlink && (e.Size == 0 || e.Size > longestLink):
			unsafe = append(unsafe, e.Path)
		default:
			safe = append(safe, e)
		}
	}
	return safe, unsafe
}

// classify finds the held paths and the targets of links.
func (b *Base) classify() error {
	safe, unsafe := checkedOut(b.listing)
	b.held, b.links, b.attributes = map[digest.Path]Reason{}, map[digest.Path]digest.Path{}, gitrules.NewAttributes(filter)
	for _, p := range unsafe {
		b.held[p] = UnsafeName
	}
	if err := b.readAttributes(""); err != nil {
		return err
	}
	modules, err := b.submodules()
	if err != nil {
		return err
	}
	for _, e := range safe {
		switch e.Mode {
		case gitrepo.Folder:
			err = b.readAttributes(e.Path)
		case digest.Submodule:
			if b.held[e.Path] = NestedRepository; slices.Contains(modules, e.Path) {
				b.held[e.Path] = Submodule
			}
		case digest.Symlink:
			err = b.readLink(e.Path)
		default:
			if b.inLFS(e.Path) {
				b.held[e.Path] = LFS
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Base) readLink(p digest.Path) error {
	target, err := os.Readlink(b.path(p))
	if errors.Is(err, fs.ErrNotExist) { // the system cannot make a link to its target
		b.held[p] = UnsafeName
		return nil
	}
	b.links[p] = digest.Path(target)
	return err
}

// settings returns a file that git reads settings from, which it never does through a link.
func (b *Base) settings(p digest.Path) ([]byte, error) {
	if e, _ := b.listing.Lookup(p); e.Mode != digest.Regular && e.Mode != digest.Executable || b.held[p] != "" {
		return nil, nil
	}
	return os.ReadFile(b.path(p))
}

const filter gitrules.Attribute = "filter"

func (b *Base) readAttributes(folder digest.Path) error {
	file := gitrepo.Join(folder, ".gitattributes")
	text, err := b.settings(file)
	if !b.attributes.Add(folder, string(text)) {
		return &digest.Refusal{
			Cause: digest.CauseLimit, Message: fmt.Sprintf("with %s, more than %d lines set a filter", file, gitrules.MostRules), Remedy: "Use wider patterns.",
		}
	}
	return err
}

// inLFS reports whether a regular file at the path is stored in Git LFS.
func (b *Base) inLFS(p digest.Path) bool { return b.attributes.Of(p, filter).Value == "lfs" }

func (b *Base) submodules() (paths []digest.Path, err error) {
	text, err := b.settings(".gitmodules")
	modules := config.New()
	// A malformed file declares fewer submodules; the rest are held all the same, as nested repositories.
	_ = config.NewDecoder(bytes.NewReader(text)).Decode(modules)
	for _, module := range modules.Section("submodule").Subsections {
		paths = append(paths, digest.Path(module.Option("path")))
	}
	return paths, err
}
