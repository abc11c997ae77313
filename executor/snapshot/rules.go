package snapshot

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gitrules"
)

// Rules decide what becomes of a new path. A file that the base has is always delivered. For any other, the first of
// these that applies stands: Deliver, Evidence, Discard, the ignore files; otherwise it is delivered.
//
// A predicate is asked about folders too, and a yes covers all that the folder holds. Leave one nil if the settings
// name nothing for it: without Deliver and Evidence, a huge discarded folder is not read to its end.
type Rules struct {
	Deliver, Evidence, Discard func(digest.Path) bool

	ignore gitrules.Ignore
}

// LoadRules reads the .gitignore files of the trusted commit. Those of a workspace are never read.
func LoadRules(ctx context.Context, repo *gitrepo.Repo, trusted digest.ObjectID) (Rules, error) {
	files, err := repo.Tree(trusted).Named(ctx, ".gitignore")
	if err != nil {
		return Rules{}, fmt.Errorf("read the ignore rules: %w", err)
	}
	ids := make([]digest.ObjectID, len(files))
	for i, f := range files {
		ids[i] = f.ID
	}
	var rules Rules
	err = repo.Blobs(ctx, ids, func(_ digest.ObjectID, content io.Reader) error {
		folder, _ := gitrepo.Split(files[0].Path)
		text, err := io.ReadAll(content)
		rules.ignore.Add(folder, string(text))
		files = files[1:]
		return err
	})
	if err != nil {
		return Rules{}, fmt.Errorf("read the ignore rules: %w", err)
	}
	return rules, nil
}

var (
	// toolFolders hold nothing but what a tool can make again.
	toolFolders = []string{
		"node_modules", "bower_components", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox",
		".nox", ".venv", ".gradle", ".next", ".nuxt", ".svelte-kit", ".parcel-cache", ".turbo", ".nyc_output", ".terraform",
		".dart_tool", ".zig-cache", ".stack-work", "CMakeFiles",
	}
	// outputFolders are often generated, and sometimes source.
	outputFolders = []string{
		"build", "_build", ".build", "dist", "out", "target", "obj", "coverage", "htmlcov", ".cache", "tmp", ".tmp", "venv",
		"vendor", "generated", "__generated__",
	}
)

// scope is what the rules say about a path, and so about all below it.
type scope struct {
	deliver, evidence bool
	class             class       // set if it is discarded, unless delivered or evidence
	closed            bool        // no rule takes anything out of the class
	undeclared        digest.Path // the topmost generated-looking folder that no rule names
}

// class is a group of paths that are left out together.
type class struct {
	path   digest.Path
	reason Reason
}

func (s scope) discards() bool {
	return s.closed || s.class.reason != "" && !s.deliver && !s.evidence
}

func closedScope(p digest.Path, reason Reason) scope {
	return scope{class: class{p, reason}, closed: true}
}

// narrow returns the scope of p, given that of its folder. known says that the base has a folder there.
func (r Rules) narrow(s scope, p digest.Path, folder, known bool) scope {
	if s.closed || s.deliver {
		return s
	}
	s.deliver = r.Deliver != nil && r.Deliver(p)
	s.evidence = s.evidence || r.Evidence != nil && r.Evidence(p)
	switch name := p.Base(); {
	case s.deliver, s.evidence:
		s.undeclared = ""
	case s.class.reason != "":
	case r.Discard != nil && r.Discard(p):
		s.class, s.undeclared = class{p, Discarded}, ""
	case r.ignore.Ignores(p, folder):
		s.class, s.undeclared = class{p, Ignored}, ""
	case !folder, known:
	case slices.Contains(toolFolders, name), strings.HasSuffix(name, ".egg-info"):
		s.class, s.undeclared = class{p, ToolOutput}, p
	case slices.Contains(outputFolders, name) && s.undeclared == "":
		s.undeclared = p
	}
	return s
}

// Undeliverable returns the new files of a candidate that these rules would have left out of a workspace on the base.
func (r Rules) Undeliverable(base *Base, c Candidate) (paths []digest.Path) {
	for _, change := range c.Changes() {
		if change.Old.Exists() {
			continue
		}
		var s scope
		p := change.Path
		for i := range len(p) {
			if p[i] == '/' {
				s = r.narrow(s, p[:i], true, base.hasFolder(p[:i]))
			}
		}
		if s = r.narrow(s, p, false, false); s.discards() || s.evidence && !s.deliver {
			paths = append(paths, p)
		}
	}
	return paths
}
