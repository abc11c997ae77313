package snapshot

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/format/gitattributes"

	"everyline/digest"
	"everyline/executor/gitrepo"
)

// Held is a path of the base that no candidate changes.
type Held struct {
	Path   digest.Path `json:"path"`
	Reason Reason      `json:"reason"` // Submodule, NestedRepository, LFS or UnsafeName
}

// checkedOut returns the entries that a base's folder can have, and the topmost paths of the rest.
func checkedOut(listing *gitrepo.Listing) (safe []gitrepo.Entry, unsafe []digest.Path) {
	for e := range listing.All {
		switch {
		case len(unsafe) > 0 && within(e.Path, unsafe[len(unsafe)-1]):
		case e.Path[0] == '/', !safeEnd(e.Path, e.Mode), e.Mode == digest.Symlink && (e.Size == 0 || e.Size > longestLink):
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
	b.held, b.links, b.lfs = map[digest.Path]Reason{}, map[digest.Path]digest.Path{}, ruleFiles{}
	for _, p := range unsafe {
		b.held[p] = UnsafeName
	}
	macros := map[string]bool{}
	if err := b.readAttributes("", macros); err != nil {
		return err
	}
	modules, err := b.submodules()
	if err != nil {
		return err
	}
	for _, e := range safe {
		switch e.Mode {
		case gitrepo.Folder:
			err = b.readAttributes(e.Path, macros)
		case digest.Submodule:
			if b.held[e.Path] = NestedRepository; slices.Contains(modules, e.Path) {
				b.held[e.Path] = Submodule
			}
		case digest.Symlink:
			err = b.readLink(e.Path)
		default:
			if b.lfs.decide(string(e.Path), false) {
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

// readAttributes keeps the lines of a folder's .gitattributes that set a filter. macros says the same of each macro.
func (b *Base) readAttributes(folder digest.Path, macros map[string]bool) error {
	text, err := b.settings(gitrepo.Join(folder, ".gitattributes"))
	for _, line := range ruleLines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), `""`) {
			continue // go-git cannot parse an empty pattern
		}
		parsed, malformed := gitattributes.ParseAttributesLine(line, nil, folder == "")
		if malformed != nil {
			continue
		}
		for _, attribute := range parsed.Attributes {
			lfs, filters := macros[attribute.Name()]
			if filters = filters && attribute.IsSet(); attribute.Name() == "filter" {
				lfs, filters = attribute.Value() == "lfs", true
			}
			switch {
			case !filters:
			case parsed.Pattern == nil:
				macros[parsed.Name] = lfs
			case lfs || len(b.lfs) > 0:
				b.lfs[string(folder)] = append(b.lfs[string(folder)], rule{parsePattern(parsed.Name), lfs})
			}
		}
	}
	return err
}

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
