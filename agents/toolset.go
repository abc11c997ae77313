package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"everyline/agents/units"
	"everyline/digest"
	"everyline/executor/gitrepo"
)

// Toolset names the tools that a kind of agent is given.
type Toolset string

// The toolsets.
const (
	None     Toolset = "none"
	ReadOnly Toolset = "readonly" // nothing in it runs or changes anything
	Full     Toolset = "full"     // every tool
)

var (
	digestSpec = loadSpec("diff_digest")
	readSpec   = loadSpec("review_read")
	searchSpec = loadSpec("search")
)

// Tools returns the toolset's tools, bound to a change.
func (t Toolset) Tools(s *Source, w Window) []Tool {
	return t.Over(func(context.Context) (*Source, error) { return s, nil }, w)
}

// Over returns the toolset's tools for a change that each call measures anew. Only Full takes the tools that act on it.
func (t Toolset) Over(measure func(context.Context) (*Source, error), w Window, acting ...Tool) []Tool {
	if t != ReadOnly && t != Full {
		return nil
	}
	tools := []Tool{
		newTool(digestSpec, w.PageChars, measured(measure, (*Source).diffDigest)),
		newTool(readSpec, w.PageChars, measured(measure, (*Source).reviewRead)),
		newTool(searchSpec, w.PageChars, measured(measure, (*Source).search)),
	}
	if t == Full {
		tools = append(tools, acting...)
	}
	return tools
}

func measured[A any](measure func(context.Context) (*Source, error), run func(*Source, context.Context, A) (string, error)) func(context.Context, A) (string, error) {
	return func(ctx context.Context, arguments A) (string, error) {
		s, err := measure(ctx)
		if err != nil {
			return "", Fatal(err)
		}
		return run(s, ctx, arguments)
	}
}

type digestArguments struct {
	Base string `json:"base"`
}

func (s *Source) diffDigest(ctx context.Context, a digestArguments) (string, error) {
	if a.Base == "" {
		return s.Digest.String(), nil // the canonical digest, whose report is on record already
	}
	measured, report, err := s.Measure(ctx, a.Base)
	if errors.Is(err, gitrepo.ErrUnknownRevision) {
		return "", errors.New("no such commit; leave base out for the whole change")
	}
	if err != nil {
		return "", err
	}
	if err := s.Record(ctx, report); err != nil {
		return "", Fatal(err)
	}
	switch {
	case !report.Complete:
		return "The digest is incomplete: " + report.Reason + ".", nil
	case !report.Canonical():
		return "Only the commits after that base; the whole change is larger.\n" + measured.String(), nil
	}
	return measured.String(), nil
}

// version is which state of a file the model asks for.
type version string

const (
	baseVersion    version = "base"
	diffVersion    version = "diff"
	trustedVersion version = "trusted"
)

func (v version) side() digest.Side {
	if v == baseVersion {
		return digest.Old
	}
	return digest.New
}

type readArguments struct {
	Path      string  `json:"path"`
	Version   version `json:"version"`
	StartLine int     `json:"start_line"`
	EndLine   int     `json:"end_line"`
}

func (s *Source) reviewRead(ctx context.Context, a readArguments) (string, error) {
	p, commit := s.Path(a.Path), s.commit(a.Version.side())
	var lines []string
	var err error
	switch a.Version {
	case diffVersion:
		return s.diffOf(p)
	case trustedVersion:
		commit = s.Trusted
		lines, err = s.linesAt(ctx, commit, p)
	default:
		if f, _ := s.File(p); a.Version != baseVersion && f.OldPath == p && p != "" {
			return "", fmt.Errorf("the change renames it to %s", f.Path)
		}
		lines, err = s.Lines(ctx, p, a.Version.side())
	}
	switch {
	case err != nil:
		return "", err
	case lines == nil:
		return s.listFolder(ctx, commit, p)
	case len(lines) == 0:
		return "The file is empty.", nil
	}
	first, last := max(a.StartLine, 1), min(cmp.Or(a.EndLine, len(lines)), len(lines))
	if first > last {
		return "", fmt.Errorf("the file has %s", digest.Count(len(lines), "line"))
	}
	return Numbered(lines, first, last), nil
}

// Numbered returns the lines first to last of a file, each after its number.
func Numbered(lines []string, first, last int) string {
	var out strings.Builder
	for n := max(first, 1); n <= min(last, len(lines)); n++ {
		fmt.Fprintf(&out, "%d %s\n", n, lines[n-1])
	}
	return out.String()
}

// diffOf returns the diff of a changed file, or of all the changed files in a folder.
func (s *Source) diffOf(p digest.Path) (string, error) {
	var shown units.Unit
	var others strings.Builder
	for _, f := range s.Files {
		if f.Path != p && f.OldPath != p && p != "" && !strings.HasPrefix(string(f.Path), string(p)+"/") {
			continue
		}
		if part, ok := s.Part(f.Path); ok {
			shown.Parts = append(shown.Parts, part)
		} else {
			fmt.Fprintf(&others, "### %s (%s: %s)\n", f.Path, f.Disposition, f.Reason)
		}
	}
	if len(shown.Parts) == 0 && others.Len() == 0 {
		return "", errors.New("the change does not touch that path")
	}
	slices.SortFunc(shown.Parts, func(a, b units.Part) int { return cmp.Compare(a.File.Path, b.File.Path) })
	return shown.Text() + others.String(), nil
}

func (s *Source) listFolder(ctx context.Context, commit digest.ObjectID, folder digest.Path) (string, error) {
	paths, err := s.Repo.Tree(commit).Paths(ctx)
	var entries []string
	for _, p := range paths {
		if rest, inside := strings.CutPrefix(string(p), string(folder)+"/"); inside || folder == "" {
			entries = append(entries, digest.Path(strings.SplitAfterN(rest, "/", 2)[0]).String())
		}
	}
	if err == nil && len(entries) == 0 {
		err = errors.New("that version has no such file or folder")
	}
	return strings.Join(slices.Compact(entries), "\n"), err
}

type searchArguments struct {
	Pattern    string  `json:"pattern"`
	Path       string  `json:"path"`
	Version    version `json:"version"`
	IgnoreCase bool    `json:"ignore_case"`
	Functions  bool    `json:"functions"`
}

func (s *Source) search(ctx context.Context, a searchArguments) (string, error) {
	const mostLineChars = 300
	query := gitrepo.Query{Pattern: posix(a.Pattern), IgnoreCase: a.IgnoreCase, Functions: a.Functions, Within: string(s.Path(a.Path))}
	matches, err := s.Repo.Tree(s.commit(a.Version.side())).Search(ctx, query)
	var out strings.Builder
	if errors.Is(err, gitrepo.ErrCut) {
		out.WriteString("There are more matches than these; narrow the search.\n")
	} else if err != nil {
		return "", err
	}
	for i, match := range matches {
		if i == 0 || match.Path != matches[i-1].Path {
			fmt.Fprintf(&out, "### %s\n", match.Path)
		}
		fmt.Fprintf(&out, "%d %s\n", match.Line, digest.Visible(Clip(match.Text, mostLineChars)))
	}
	return cmp.Or(out.String(), "No match."), nil
}
