// Package policy reads what a repository asks of its reviews: the settings file, the files that .gitattributes
// marks as generated or vendored, and the instructions in AGENTS.md and CLAUDE.md.
//
// All of it comes from one Tree, the trusted commit, so a pull request cannot change the rules it is reviewed by.
// A mistake in the settings is an error with its line, never a silent default. Attributes resolve as git resolves them.
package policy

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"everyline/digest"
	"everyline/executor/gitrepo/gitrules"
)

// Tree is the trusted commit.
type Tree interface {
	// Paths lists every file.
	Paths(ctx context.Context) ([]digest.Path, error)
	// Read returns the files' contents in one batch. It follows symbolic links that stay inside the tree and
	// leaves out absent paths.
	Read(ctx context.Context, paths []digest.Path) (map[digest.Path][]byte, error)
}

// Policy answers for the paths that it was loaded for. It is safe for concurrent use.
type Policy struct {
	Settings Settings

	attributes *gitrules.Attributes
	guides     guides
	ruled      folderSet
}

// Load reads the settings and whatever else bears on the changed paths, which should include the old paths of
// renamed files. It reads one batch, and one more for each level of imports in the instruction files.
// A bad settings file is reported as a *SettingsError.
func Load(ctx context.Context, tree Tree, changed []digest.Path) (*Policy, error) {
	src, err := openSource(ctx, tree)
	if err != nil {
		return nil, err
	}
	folders := src.ruled.above(changed)
	wanted := []digest.Path{settingsFile, settingsFileLong}
	for _, folder := range folders {
		wanted = append(wanted, join(folder, attributesFile), join(folder, agentsFile), join(folder, claudeFile))
	}
	files, err := src.read(ctx, wanted)
	if err != nil {
		return nil, err
	}
	settings, err := loadSettings(files)
	if err != nil {
		return nil, err
	}
	guides, err := loadGuides(ctx, src, folders, files)
	if err != nil {
		return nil, fmt.Errorf("follow imports in instructions: %w", err)
	}
	attributes, err := loadAttributes(folders, files)
	if err != nil {
		return nil, err
	}
	return &Policy{Settings: settings, attributes: attributes, guides: guides, ruled: src.ruled}, nil
}

// LoadSettings reads the settings alone, for a caller that has no copy of the trusted commit.
func LoadSettings(read func(digest.Path) (content []byte, found bool, err error)) (Settings, error) {
	files := map[digest.Path][]byte{}
	for _, path := range []digest.Path{settingsFile, settingsFileLong} {
		content, found, err := read(path)
		if err != nil {
			return Settings{}, err
		}
		if found {
			files[path] = content
		}
	}
	decoded, err := decodeTexts(files)
	if err != nil {
		return Settings{}, err
	}
	return loadSettings(decoded)
}

// IsSettings reports whether a path is that of the settings file.
func IsSettings(path digest.Path) bool { return path == settingsFile || path == settingsFileLong }

// Excludes reports whether the repository keeps the file out of reviews, and names the rule that does.
func (p *Policy) Excludes(path digest.Path) (reason string, ok bool) {
	for _, glob := range p.Settings.Review.Exclude {
		if glob.Match(path) {
			return "review.exclude: " + glob.String(), true
		}
	}
	for _, name := range excluding {
		if state := p.attributes.Of(path, name); state.Set || state.Value == "true" {
			return string(name), true
		}
	}
	return "", false
}

const root digest.Path = "."

type folderSet map[digest.Path]bool

// above returns the root, and those of the folders that are above any of the paths, each before the folders inside it.
func (f folderSet) above(paths []digest.Path) []digest.Path {
	found := folderSet{}
	for _, path := range paths {
		for end := range len(path) {
			if path[end] == '/' && f[path[:end]] {
				found[path[:end]] = true
			}
		}
	}
	return append([]digest.Path{root}, slices.Sorted(maps.Keys(found))...)
}

func join(folder, name digest.Path) digest.Path {
	if folder == root {
		return name
	}
	return folder + "/" + name
}
