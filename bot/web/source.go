package web

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"everyline/agents/coding"
	"everyline/agents/report"
	"everyline/bot/web/listing"
	"everyline/bot/web/preview"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/snapshot"
)

var errNoSource = &problem{
	Status: http.StatusGone, Title: "The source is not available",
	Text: "Its commits cannot be read from here: the repository is gone or out of reach, or they held work that was never committed.",
}

// repo opens the repository of a task, for as long as the request lasts.
func (v visit) repo(rec *record, commits ...digest.ObjectID) (*gitrepo.Repo, error) {
	if slices.ContainsFunc(commits, func(id digest.ObjectID) bool { return !id.Valid() }) {
		return nil, errNoSource
	}
	if client := v.client(rec); client != nil {
		repo, err := v.engine.Mirror(v.ctx(), client, commits...)
		return repo, v.unavailable(err)
	}
	if rec.inCheckout() {
		checkout, err := gitrepo.OpenCheckout(v.ctx(), v.engine.Exec, rec.Repo, v.engine.Environ)
		if err != nil {
			return nil, v.unavailable(err)
		}
		v.cleanUp(func() { _ = checkout.Close() })
		return &checkout.Repo, nil
	}
	if rec.request.Pull.Number == 0 {
		return nil, errNoSource
	}
	mirror := v.engine.MirrorOf(rec.request.Pull.Repo)
	release, err := mirror.Hold(v.ctx())
	if err == nil {
		v.cleanUp(release)
	}
	return &mirror.Repo, v.unavailable(err)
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
		patches, err := repo.Patches(v.ctx(), review.Range, []digest.File{s.File})
		if err != nil {
			return nil, v.unavailable(err)
		}
		return patches[0], nil
	}
	return s, nil
}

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
		return nil, errNotFound
	}
	s := &source{Cause: change.Cause, Policy: "part of the candidate", File: digest.File{
		Path: path, Status: change.Kind, Binary: change.Binary,
		Old: digest.Version{Mode: change.Old.Mode, Blob: change.Old.Blob}, New: digest.Version{Mode: change.New.Mode, Blob: change.New.Blob},
	}}
	s.content = func(side digest.Side) (preview.Content, error) {
		if side == digest.New {
			return exported(contents.Files, change.New.Sum)
		}
		repo, err := v.repo(rec, rec.Candidate.Snapshot.Commit())
		if err != nil {
			return preview.Content{}, err
		}
		return v.blob(repo, change.Old.Blob)
	}
	s.patch = func() (digest.Patch, error) { return s.recordedPatch(rec, contents.Patch) }
	return s, nil
}

// recordedPatch takes a file's lines from the candidate's own patch, which needs no repository. Where git has joined
// two files there, an addition is shown against the file that it replaces, and a deletion is shown whole.
func (s *source) recordedPatch(rec *record, recorded []byte) (digest.Patch, error) {
	own := digest.BlobPair{Old: s.Old.Blob, New: s.New.Blob}
	if own.Old == own.New {
		return nil, nil
	}
	if patch, found, err := between(recorded, own); found {
		return patch, err
	}
	if own.Old != "" && own.New != "" { // its type changed
		removal, removed, badRemoval := between(recorded, digest.BlobPair{Old: own.Old})
		addition, added, badAddition := between(recorded, digest.BlobPair{New: own.New})
		if !removed || !added {
			return nil, errOnlyRaw
		}
		return slices.Concat(removal, addition), errors.Join(badRemoval, badAddition)
	}
	if at := slices.IndexFunc(rec.Candidate.Renames, func(r snapshot.Rename) bool { return r.To == s.Path }); at >= 0 {
		from, _ := rec.change(rec.Candidate.Renames[at].From)
		if patch, found, err := between(recorded, digest.BlobPair{Old: from.Old.Blob, New: own.New}); found || from.Old.Blob == own.New {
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

// between returns the hunks that a patch of many files has between two contents. Git's abbreviations of their ids
// were unique when it wrote them, and no file's name or line can begin like its index line.
func between(recorded []byte, pair digest.BlobPair) (patch digest.Patch, found bool, err error) {
	names := func(short []byte, id digest.ObjectID) bool {
		return len(short) > 0 && strings.HasPrefix(cmp.Or(string(id), strings.Repeat("0", len(short))), string(short))
	}
	for section := range bytes.SplitSeq(recorded, []byte("\ndiff --git ")) {
		_, index, _ := bytes.Cut(section, []byte("\nindex "))
		before, after, _ := bytes.Cut(index[:max(bytes.IndexAny(index, " \n"), 0)], []byte(".."))
		if names(before, pair.Old) && names(after, pair.New) {
			if bytes.Contains(index, []byte("\nGIT binary patch\n")) {
				return nil, true, errOnlyRaw
			}
			patch, err = digest.ParsePatch(string(index))
			return patch, true, err
		}
	}
	return nil, false, nil
}

// exported reads one content from what snapshot.Cache.Export wrote.
func exported(files []byte, sum snapshot.Sum) (preview.Content, error) {
	archive := tar.NewReader(bytes.NewReader(files))
	for {
		header, err := archive.Next()
		if err != nil {
			return preview.Content{}, fmt.Errorf("find content %s of a candidate: %w", sum, err)
		}
		if header.Name != string(sum) {
			continue
		}
		content, err := preview.Read(archive)
		if err == nil && content.Sum != string(sum) {
			err = fmt.Errorf("content %s of a candidate is damaged", sum)
		}
		return content, err
	}
}
