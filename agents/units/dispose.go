package units

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"everyline/agents/report"
	"everyline/digest"
)

// Repo is the part of git that dispositions need.
type Repo interface {
	Patches(ctx context.Context, rng digest.Range, files []digest.File) ([]digest.Patch, error)
	Blobs(ctx context.Context, ids []digest.ObjectID, visit func(digest.ObjectID, io.Reader) error) error
	Blob(ctx context.Context, id digest.ObjectID) ([]byte, error)
	DiffTexts(ctx context.Context, before, after []byte, contextLines int) (digest.Patch, error)
}

// Rules says which paths the trusted commit excludes, and why.
type Rules interface {
	Excludes(digest.Path) (reason string, ok bool)
}

// Change is a range with a disposition for each file.
type Change struct {
	Files []report.File // in the digest's order; those to be read are Unread until their receipts exist
	Parts []Part        // the diffs of those to be read
}

// Dispose gives each file of a range its disposition, and loads what is to be read.
func Dispose(ctx context.Context, repo Repo, rng digest.Range, files []digest.File, rules Rules) (Change, error) {
	change := Change{Files: make([]report.File, len(files))}
	var suspects []digest.File
	for i, f := range files {
		change.Files[i] = report.File{File: f, Disposition: report.Unread}
		if reason, ok := excluded(f, rules); ok {
			change.Files[i].Disposition, change.Files[i].Reason = report.Excluded, reason
		} else if f.Binary {
			suspects = append(suspects, f)
		}
	}
	contents, err := inspect(ctx, repo, suspects)
	if err != nil {
		return Change{}, err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	var toRead []digest.File
	for i := range change.Files {
		f := &change.Files[i]
		if f.Disposition == report.Excluded {
			continue
		}
		if f.Reason = summary(f.File, contents); f.Reason == "" {
			toRead = append(toRead, f.File)
			continue
		}
		f.Disposition = report.Summarized
		if bulkyLockfile(f.File) {
			group.Go(func() error { return noteNewHosts(ctx, repo, f) })
		}
	}
	patches, err := repo.Patches(ctx, rng, toRead)
	if err != nil {
		_ = group.Wait()
		return Change{}, err
	}
	change.Parts = make([]Part, len(toRead))
	var loaded tally
	for i, f := range toRead {
		part := &change.Parts[i]
		if *part = (Part{File: f, Hunks: patches[i]}); f.Binary || movedIntoRisk(f) {
			group.Go(func() error {
				if err := part.loadAsText(ctx, repo, contents); err != nil {
					return fmt.Errorf("%s: %w", f.Path, err)
				}
				return loaded.add(part.Hunks)
			})
		}
	}
	return change, group.Wait()
}

// tally holds the diffs that are made here to the limits of git's own.
type tally struct{ bytes, lines atomic.Int64 }

func (t *tally) add(patch digest.Patch) error {
	for _, hunk := range patch {
		for _, line := range hunk.Lines {
			if t.bytes.Add(int64(len(line.Text))) > digest.MostBytes || t.lines.Add(1) > digest.MostLines {
				return digest.TooLarge("the files that are shown whole are too large to read")
			}
		}
	}
	return nil
}

// excluded needs both paths of a rename, so that moving a file cannot take it out of sight.
func excluded(f digest.File, rules Rules) (string, bool) {
	if f.OldPath != "" {
		if _, ok := rules.Excludes(f.OldPath); !ok {
			return "", false
		}
	}
	return rules.Excludes(f.Path)
}

// summary describes a change that has no lines worth reading. It is empty for one that must be read.
func summary(f digest.File, contents contents) string {
	onEachSide := func(is func(digest.Version) bool) bool {
		return (f.Old.Blob == "" || is(f.Old)) && (f.New.Blob == "" || is(f.New))
	}
	switch {
	case f.Old.Blob == "" && f.New.Blob == "": // the listing did not say what the file is
		return ""
	case onEachSide(func(v digest.Version) bool { return v.Mode == digest.Submodule }):
		return fmt.Sprintf("submodule, %s: %s", f.Describe(), fromTo(f, func(v digest.Version) string { return v.Blob.Short() }))
	case f.Binary && onEachSide(func(v digest.Version) bool { return contents.binary(f, v) }):
		return fmt.Sprintf("binary, %s: %s bytes", f.Describe(), fromTo(f, func(v digest.Version) string { return fmt.Sprint(contents[v.Blob].size) }))
	case f.Old.Blob == f.New.Blob && f.Status != digest.TypeChanged && !movedIntoRisk(f):
		return f.Describe() + "; content unchanged"
	case bulkyLockfile(f):
		return fmt.Sprintf("lockfile, +%d -%d", f.Additions, f.Deletions)
	}
	return ""
}

func fromTo(f digest.File, show func(digest.Version) string) string {
	switch {
	case f.Old.Blob == "":
		return show(f.New)
	case f.New.Blob == "" || f.New == f.Old:
		return show(f.Old)
	}
	return show(f.Old) + " to " + show(f.New)
}

func isLockfile(f digest.File) bool {
	return digest.IsLockfile(f.Path) && digest.IsLockfile(f.PathAt(digest.Old))
}

func bulkyLockfile(f digest.File) bool {
	return f.Churn() > digest.LargeChurn && f.Status != digest.TypeChanged && isLockfile(f)
}

// movedIntoRisk reports whether a file's old lines take on a new meaning where it now is, as a workflow, say.
func movedIntoRisk(f digest.File) bool {
	return f.Status == digest.Renamed && len(digest.PathRisks(f.Path)) > 0 && !isLockfile(f)
}

// loadAsText makes the diff that git's own does not give: of text that git takes for binary, or of a whole file.
func (p *Part) loadAsText(ctx context.Context, repo Repo, contents contents) error {
	f, contextLines := p.File, 3
	load := func(v digest.Version, name string) ([]byte, error) {
		if v.Mode == digest.Submodule {
			return []byte("Subproject commit " + v.Blob + "\n"), nil
		}
		if f.Binary && v.Blob != "" && contents.binary(f, v) {
			p.Note = fmt.Sprintf("the %s content is binary, %d bytes, and is not shown", name, contents[v.Blob].size)
			return nil, nil
		}
		data, err := repo.Blob(ctx, v.Blob)
		return Decode(data), err
	}
	if f.Binary {
		p.Note = "text that git takes for binary"
	}
	if movedIntoRisk(f) {
		p.Note, contextLines = "moved into a sensitive path, so shown whole", 1<<28
		if f.Old.Blob == f.New.Blob {
			f.Old = digest.Version{}
		}
	}
	before, err := load(f.Old, "old")
	if err != nil {
		return err
	}
	after, err := load(f.New, "new")
	if err != nil {
		return err
	}
	if p.Hunks, err = repo.DiffTexts(ctx, before, after, contextLines); err == nil && len(p.Hunks) == 0 && len(after) > 0 {
		p.Note = "only its encoding changed"
	}
	return err
}
