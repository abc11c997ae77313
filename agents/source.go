package agents

import (
	"context"
	"path"
	"slices"
	"strings"

	"everyline/agents/policy"
	"everyline/agents/units"
	"everyline/digest"
)

// Source is a pinned change: all that a read-only conversation can see. It is safe for concurrent use.
type Source struct {
	Digester
	Trusted digest.ObjectID
	Policy  *policy.Policy
	Digest  digest.Digest
	units.Change

	files map[digest.Path]int // into Files, by new and by old path
	parts map[digest.Path]int // into Parts
}

// NewSource loads the trusted commit's policy and gives each file of a measured change its disposition.
func NewSource(ctx context.Context, d Digester, measured digest.Digest, trusted digest.ObjectID) (*Source, error) {
	s := &Source{Digester: d, Trusted: trusted, Digest: measured, files: map[digest.Path]int{}, parts: map[digest.Path]int{}}
	var paths []digest.Path
	for _, side := range []digest.Side{digest.Old, digest.New} { // a new path wins over another file's old one
		for i, f := range measured.Files {
			if _, known := s.files[f.PathAt(side)]; !known {
				paths = append(paths, f.PathAt(side))
			}
			s.files[f.PathAt(side)] = i
		}
	}
	var err error
	if s.Policy, err = policy.Load(ctx, d.Repo.Tree(trusted), paths); err != nil {
		return nil, err
	}
	if s.Change, err = units.Dispose(ctx, d.Repo, d.Target, measured.Files, s.Policy); err != nil {
		return nil, err
	}
	for i, part := range s.Parts {
		s.parts[part.File.Path] = i
	}
	return s, nil
}

// File returns the changed file that has, or had, a path.
func (s *Source) File(p digest.Path) (digest.File, bool) {
	if i, ok := s.files[p]; ok {
		return s.Digest.Files[i], true
	}
	return digest.File{}, false
}

// Part returns the diff of a file that is to be read.
func (s *Source) Part(p digest.Path) (units.Part, bool) {
	if i, ok := s.parts[p]; ok {
		return s.Parts[i], true
	}
	return units.Part{}, false
}

// Path makes sense of a path as a model wrote it: quoted, rooted, or with a diff's prefix.
func (s *Source) Path(written string) digest.Path {
	plain := digest.Path(strings.TrimPrefix(path.Clean("/"+string(digest.ParsePath(written))), "/"))
	candidates := []digest.Path{digest.Path(written), plain}
	if strings.HasPrefix(string(plain), "a/") || strings.HasPrefix(string(plain), "b/") {
		candidates = append(candidates, plain[2:])
	}
	if at := slices.IndexFunc(candidates, func(p digest.Path) bool { _, changed := s.files[p]; return changed }); at >= 0 {
		return candidates[at]
	}
	return plain
}

// commit returns the commit of one side of the change.
func (s *Source) commit(side digest.Side) digest.ObjectID {
	if side == digest.Old {
		return s.Target.Base
	}
	return s.Target.Head
}

// Lines returns a file as the model is shown it, without line feeds; nil if that side has no such file.
func (s *Source) Lines(ctx context.Context, p digest.Path, side digest.Side) ([]string, error) {
	f, changed := s.File(p)
	if !changed {
		return s.linesAt(ctx, s.commit(side), p)
	}
	version := f.New
	if side == digest.Old {
		version = f.Old
	}
	if version.Blob == "" || version.Mode == digest.Submodule {
		return nil, nil
	}
	data, err := s.Repo.Blob(ctx, version.Blob)
	return splitLines(data), err
}

func (s *Source) linesAt(ctx context.Context, commit digest.ObjectID, p digest.Path) ([]string, error) {
	contents, err := s.Repo.Tree(commit).Read(ctx, []digest.Path{p})
	if data, found := contents[p]; found {
		return splitLines(data), err
	}
	return nil, err
}

func splitLines(data []byte) []string {
	if len(data) == 0 {
		return []string{}
	}
	return strings.Split(strings.TrimSuffix(digest.Visible(string(units.Decode(data))), "\n"), "\n")
}
