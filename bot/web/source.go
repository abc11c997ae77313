package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"everyline/agents/coding"
	"everyline/agents/report"
	"everyline/agents/units"
	"everyline/bot/github"
	"everyline/bot/web/listing"
	"everyline/bot/web/preview"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/snapshot"
)

var errNoSource = &problem{
	Status: http.StatusGone, Title: "The source is not available",
	Text: "Its commits cannot be read from here: the repository is gone or out of reach, or they held work that was never committed. " +
		"everyline web also looks in the clone that it is started in.",
}

// repo opens a repository that has some commits of a task's, for as long as the request lasts: the App's mirror, which
// fetches them, or else whichever of this machine's has them already.
func (v visit) repo(rec *record, commits ...digest.ObjectID) (*gitrepo.Repo, error) {
	if slices.ContainsFunc(commits, func(id digest.ObjectID) bool { return !id.Valid() }) {
		return nil, errNoSource
	}
	var places []func() (*gitrepo.Repo, error)
	if client := v.client(rec); client != nil {
		repo, err := v.engine.Mirror(v.ctx(), client, commits...)
		if err == nil || v.checkout == "" {
			return repo, v.unavailable(err)
		}
	} else if rec.inCheckout() {
		places = append(places, func() (*gitrepo.Repo, error) { return v.openCheckout(rec.Repo) })
	} else if slices.ContainsFunc(v.engine.Mirrored(), rec.request.Pull.Repo.Equal) {
		places = append(places, func() (*gitrepo.Repo, error) { return v.openMirror(rec.request.Pull.Repo) })
	}
	if v.checkout != "" {
		places = append(places, func() (*gitrepo.Repo, error) { return v.openCheckout(v.checkout) })
	}
	// The commit of uncommitted work is in none, but the first can still have most of its files.
	var first *gitrepo.Repo
	for _, open := range places {
		repo, err := open()
		if err != nil {
			continue
		}
		if first = cmp.Or(first, repo); len(places) == 1 || v.holds(repo, commits) {
			return repo, nil
		}
	}
	if first == nil {
		return nil, errNoSource
	}
	return first, nil
}

func (v visit) holds(repo *gitrepo.Repo, commits []digest.ObjectID) bool {
	return !slices.ContainsFunc(commits, func(commit digest.ObjectID) bool {
		_, err := repo.Resolve(v.ctx(), string(commit))
		return err != nil
	})
}

func (v visit) openCheckout(dir string) (*gitrepo.Repo, error) {
	checkout, err := gitrepo.OpenCheckout(v.ctx(), v.engine.Exec, dir, v.engine.Environ)
	if err != nil {
		return nil, err
	}
	v.cleanUp(func() { _ = checkout.Close() })
	return &checkout.Repo, nil
}

func (v visit) openMirror(name github.Repo) (*gitrepo.Repo, error) {
	mirror := v.engine.MirrorOf(name)
	release, err := mirror.Hold(v.ctx())
	if err == nil {
		v.cleanUp(release)
	}
	return &mirror.Repo, err
}

func (v visit) cleanUp(f func()) { context.AfterFunc(v.ctx(), f) }

func (v visit) unavailable(err error) error {
	if err == nil {
		return nil
	}
	if v.ctx().Err() == nil {
		v.engine.Log.Warn("a page's source could not be read", "path", v.r.URL.Path, "error", err)
	}
	return errNoSource
}

func (v visit) blob(repo *gitrepo.Repo, id digest.ObjectID) (content preview.Content, err error) {
	err = repo.Blobs(v.ctx(), []digest.ObjectID{id}, func(_ digest.ObjectID, r io.Reader) (err error) {
		content, err = preview.Read(r)
		return err
	})
	return content, v.unavailable(err)
}

// source is one changed file of a review or a candidate.
type source struct {
	digest.File
	Cause, Policy string
	Evidence      bool
	// Against is the file that the patch starts from, if the change itself is an addition.
	Against digest.Path
	patch   func() (digest.Patch, error)
	content func(digest.Side) (preview.Content, error) // of a side that exists
}

func (s *source) version(side digest.Side) digest.Version {
	if side == digest.Old {
		return s.Old
	}
	return s.New
}

// source returns the file that the request names. Only a file of the task's change can be named.
func (v visit) source(rec *record) (*source, error) {
	path := digest.Path(v.param("path"))
	if rec.Candidate != nil {
		return v.candidateSource(rec, path)
	}
	review, err := rec.reviewSoFar()
	if err != nil {
		return nil, err
	}
	listed := slices.IndexFunc(review.Files, func(f report.File) bool { return f.Path == path })
	if listed < 0 {
		return nil, errNotFound
	}
	repo, err := v.repo(rec, review.Range.Base, review.Range.Head)
	if err != nil {
		return nil, err
	}
	// The record has no blob ids.
	measured, err := rec.measured.get(func() (digest.Digest, error) { return repo.Digest(v.ctx(), review.Range) })
	at := slices.IndexFunc(measured.Files, func(f digest.File) bool { return f.Path == path })
	if at < 0 {
		return nil, cmp.Or[error](v.unavailable(err), errNoSource)
	}
	s := &source{File: measured.Files[at], Policy: strings.TrimSuffix(fmt.Sprintf("%s: %s", review.Files[listed].Disposition, review.Files[listed].Reason), ": ")}
	s.content = func(side digest.Side) (preview.Content, error) { return v.blob(repo, s.version(side).Blob) }
	s.patch = func() (digest.Patch, error) {
		if s.Binary {
			return v.readAsText(repo, review.Range, s.File)
		}
		patches, err := repo.Patches(v.ctx(), review.Range, []digest.File{s.File})
		if err != nil {
			return nil, v.unavailable(err)
		}
		return patches[0], nil
	}
	return s, nil
}

// readAsText returns the lines that a review is given of a file that git takes for binary, if it is given any.
func (v visit) readAsText(repo *gitrepo.Repo, rng digest.Range, f digest.File) (digest.Patch, error) {
	change, err := units.Dispose(v.ctx(), repo, rng, []digest.File{f}, noExclusions{})
	if err != nil || len(change.Parts) == 0 {
		return nil, v.unavailable(err)
	}
	return change.Parts[0].Hunks, nil
}

type noExclusions struct{}

func (noExclusions) Excludes(digest.Path) (reason string, ok bool) { return "", false }

func (rec *record) change(path digest.Path) (coding.Change, bool) {
	at := slices.IndexFunc(rec.Candidate.Changes, func(c coding.Change) bool { return c.Path == path })
	if at < 0 {
		return coding.Change{}, false
	}
	return rec.Candidate.Changes[at], true
}

func (v visit) candidateSource(rec *record, path digest.Path) (*source, error) {
	contents, err := v.contents(rec)
	if err != nil {
		return nil, err
	}
	change, changed := rec.change(path)
	if !changed {
		return v.evidenceSource(rec, contents, path)
	}
	s := &source{Cause: change.Cause, Policy: "part of the candidate", File: digest.File{
		Path: path, Status: change.Kind, Binary: change.Binary,
		Old: digest.Version{Mode: change.Old.Mode, Blob: change.Old.Blob}, New: digest.Version{Mode: change.New.Mode, Blob: change.New.Blob},
	}}
	s.content = func(side digest.Side) (preview.Content, error) {
		if side == digest.New {
			return contents.file(change.New.Sum)
		}
		repo, err := v.repo(rec, rec.Candidate.Snapshot.Commit())
		if err != nil {
			return preview.Content{}, err
		}
		return v.blob(repo, change.Old.Blob)
	}
	s.patch = func() (digest.Patch, error) {
		if s.Binary {
			return s.wholeIfText()
		}
		return s.recordedPatch(rec, contents)
	}
	return s, nil
}

// wholeIfText returns all the lines of a new content that git takes for binary, if it is text. One NUL byte must not
// keep source from whoever approves it.
func (s *source) wholeIfText() (digest.Patch, error) {
	if s.New.Blob == "" {
		return nil, nil
	}
	content, err := s.content(digest.New)
	text := units.Decode(content.Data)
	if err != nil || len(text) == 0 || !mostlyText(text) {
		return nil, err
	}
	return listing.Whole(digest.Addition, text), nil
}

// mostlyText reports whether nine in ten characters of a content, its NUL bytes aside, can be read.
func mostlyText(content []byte) bool {
	var readable, odd int
	for _, r := range string(content) {
		if r != utf8.RuneError && (unicode.IsPrint(r) || unicode.IsSpace(r)) {
			readable++
		} else if r != 0 {
			odd++
		}
	}
	return readable > 9*odd
}

// evidenceSource returns a file that was kept beside a candidate. It is shown as a tool's output is, with secrets hidden.
func (v visit) evidenceSource(rec *record, kept *contents, path digest.Path) (*source, error) {
	at := slices.IndexFunc(rec.Candidate.Evidence, func(c snapshot.Change) bool { return c.Path == path && c.New.Exists() })
	if at < 0 {
		return nil, errNotFound
	}
	file := rec.Candidate.Evidence[at].New
	content, err := kept.file(file.Sum)
	return &source{
		Policy: "kept as evidence, and not delivered", Evidence: true,
		File: digest.File{
			Path: path, Status: digest.Added, New: digest.Version{Mode: file.Mode, Blob: file.Blob},
			Binary: content.Size > preview.MostBytes || bytes.IndexByte(content.Data, 0) >= 0,
		},
		content: func(digest.Side) (preview.Content, error) { return content, nil },
		patch: func() (digest.Patch, error) {
			if !mostlyText(content.Data) {
				return nil, nil
			}
			return listing.Whole(digest.Addition, []byte(v.engine.Site.Secrets.Hide(string(content.Data)))), nil
		},
	}, err
}

// recordedPatch takes a file's lines from the candidate's own patch, which needs no repository. Where git has joined
// two files there, an addition is shown against the file that it replaces, and a deletion is shown whole.
func (s *source) recordedPatch(rec *record, recorded *contents) (digest.Patch, error) {
	own := digest.BlobPair{Old: s.Old.Blob, New: s.New.Blob}
	if own.Old == own.New {
		return nil, nil
	}
	if patch, found, err := recorded.between(own); found {
		return patch, err
	}
	if own.Old != "" && own.New != "" { // its type changed
		removal, removed, badRemoval := recorded.between(digest.BlobPair{Old: own.Old})
		addition, added, badAddition := recorded.between(digest.BlobPair{New: own.New})
		if !removed || !added {
			return nil, errOnlyRaw
		}
		return slices.Concat(removal, addition), errors.Join(badRemoval, badAddition)
	}
	if at := slices.IndexFunc(rec.Candidate.Renames, func(r snapshot.Rename) bool { return r.To == s.Path }); at >= 0 {
		from, _ := rec.change(rec.Candidate.Renames[at].From)
		if patch, found, err := recorded.between(digest.BlobPair{Old: from.Old.Blob, New: own.New}); found || from.Old.Blob == own.New {
			s.Against = from.Path
			return patch, err
		}
	}
	side, kind := digest.New, digest.Addition
	if own.New == "" {
		side, kind = digest.Old, digest.Deletion
	}
	content, err := s.content(side)
	if err == nil && content.Size > preview.MostBytes {
		err = errOnlyRaw
	}
	return listing.Whole(kind, content.Data), err
}

var errOnlyRaw = &problem{Status: http.StatusUnprocessableEntity, Title: "This change cannot be shown here", Text: "The raw patch has it."}
