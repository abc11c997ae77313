package task

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/ledger"
)

// uncommitted is a commit that gitrepo.Checkout.Freeze made. No repository keeps that, so an experiment makes it again.
type uncommitted struct {
	Commit digest.ObjectID   `json:"commit"`
	Parent digest.ObjectID   `json:"parent"`
	Work   gitrepo.Work      `json:"work"`
	Files  []uncommittedFile `json:"files"`
}

// uncommittedFile is a path that differs from the parent's. Without a mode, it is deleted.
type uncommittedFile struct {
	Path    digest.Path     `json:"path"`
	Mode    digest.Mode     `json:"mode,omitempty"`
	ID      digest.ObjectID `json:"id,omitempty"`
	Content []byte          `json:"content,omitempty"`
}

func (f uncommittedFile) hasBlob() bool { return f.Mode != "" && f.Mode != digest.Submodule }

var uncommittedWork = ledger.NewTopic[uncommitted]("uncommitted").Class(ledger.Transcript)

// mostUncommitted bounds the bytes of uncommitted work that a task records.
const mostUncommitted = 16 << 20

// keepUncommitted records a checkout's commit if it stands for uncommitted work, unless that is large or seems to hold
// a secret. Only experiments need the record, so the task goes on without it.
func (j *job) keepUncommitted(ctx context.Context, repo *gitrepo.Repo, commit digest.ObjectID) {
	if _, kept, _ := last(uncommittedWork, j.run.Events()); kept || j.request.Pull.Number != 0 {
		return
	}
	u, err := identify(ctx, repo, commit)
	if err == nil && u.Work != "" {
		if u.Files, err = j.readUncommitted(ctx, repo, u); err == nil {
			err = uncommittedWork.Record(ctx, j.run, u)
		}
	}
	if err != nil {
		j.log.Debug("the uncommitted work is not recorded", "reason", err)
	}
}

func (u uncommitted) write(scratch *gitrepo.Scratch, tree gitrepo.Edited) (digest.ObjectID, error) {
	return scratch.WriteCommit(tree, u.Parent, gitrepo.Authorship{Message: string(u.Work) + " work"})
}

// identify knows a frozen commit by its id, which follows from its tree and parent. Of any other, Work is empty.
func identify(ctx context.Context, repo *gitrepo.Repo, commit digest.ObjectID) (uncommitted, error) {
	parent, err := repo.Resolve(ctx, string(commit)+"^")
	if err != nil {
		return uncommitted{}, err
	}
	tree, err := repo.Tree(commit).ID(ctx)
	if err != nil {
		return uncommitted{}, err
	}
	scratch, err := repo.Scratch("")
	if err != nil {
		return uncommitted{}, err
	}
	defer scratch.Close()
	for _, work := range []gitrepo.Work{gitrepo.Uncommitted, gitrepo.Staged} {
		u := uncommitted{Commit: commit, Parent: parent, Work: work}
		if id, err := u.write(scratch, gitrepo.Edited{ID: tree}); id == commit || err != nil {
			return u, err
		}
	}
	return uncommitted{}, nil
}

func (j *job) readUncommitted(ctx context.Context, repo *gitrepo.Repo, u uncommitted) ([]uncommittedFile, error) {
	change, err := repo.Digest(ctx, digest.Range{Base: u.Parent, Head: u.Commit})
	if err != nil {
		return nil, err
	}
	var ids []digest.ObjectID
	for _, f := range change.Files {
		for _, v := range []digest.Version{f.Old, f.New} {
			if v.Blob != "" && v.Mode != digest.Submodule && f.New.Blob != "" {
				ids = append(ids, v.Blob)
			}
		}
	}
	blobs, room := map[digest.ObjectID][]byte{}, int64(mostUncommitted)
	err = repo.Blobs(ctx, ids, func(id digest.ObjectID, content io.Reader) (err error) {
		blobs[id], err = io.ReadAll(io.LimitReader(content, room+1))
		if room -= int64(len(blobs[id])); room < 0 {
			return errors.New("it is too large")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var removed, written []uncommittedFile
	for _, f := range change.Files {
		if f.Old.Blob != "" {
			removed = append(removed, uncommittedFile{Path: f.PathAt(digest.Old)})
		}
		if f.New.Blob == "" {
			continue
		}
		if len(j.Site.Secrets.ScanChange(f.Path, blobs[f.Old.Blob], blobs[f.New.Blob])) > 0 {
			return nil, errors.New("it seems to hold a secret")
		}
		written = append(written, uncommittedFile{f.Path, f.New.Mode, f.New.Blob, blobs[f.New.Blob]})
	}
	return append(removed, written...), nil
}

// restore writes the commit into a repository that has its parent.
func (u uncommitted) restore(ctx context.Context, scratch *gitrepo.Scratch) error {
	listing, err := scratch.Tree(u.Parent).List(ctx)
	if err != nil {
		return err
	}
	var edits []gitrepo.Entry
	for _, f := range u.Files {
		if edits = append(edits, gitrepo.Entry{Path: f.Path, Mode: f.Mode, ID: f.ID}); !f.hasBlob() {
			continue
		}
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(f.Content)), nil }
		if err := scratch.WriteBlob(f.ID, int64(len(f.Content)), open); err != nil {
			return err
		}
	}
	tree, err := listing.Edit(edits)
	if err != nil {
		return err
	}
	id, err := u.write(scratch, tree)
	if err == nil && id != u.Commit {
		err = fmt.Errorf("the record gives the commit %s, not %s", id.Short(), u.Commit.Short())
	}
	return err
}
