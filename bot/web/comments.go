package web

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"everyline/bot/github"
	"everyline/bot/web/listing"
	"everyline/bot/web/preview"
	"everyline/digest"
	"everyline/executor/gitrepo"
)

// mostThreads is how many of a pull request's threads, the latest, are followed into a candidate.
const mostThreads = 100

// thread is a review comment with its replies, as it stands in one candidate.
type thread struct {
	github.Remark
	Comments []github.Remark // itself, and then the replies
	// Now is its line in the candidate, or 0. It is Outdated if that line is known to have changed or gone.
	Now      int
	Outdated bool
	Original []listing.Cell // the lines as they were when it was written
}

// Removed reports whether the comment is on a line that the pull request had removed, which no candidate has.
func (t thread) Removed() bool { return t.Side == digest.Old }

func (v visit) comments(rec *record) error {
	threads, err := v.threads(rec)
	if err != nil {
		return err
	}
	return show(v, v.frame(rec, candidateTab), "comments", threads)
}

func (v visit) threads(rec *record) ([]thread, error) {
	if _, err := rec.shownCandidate(); err != nil {
		return nil, err
	}
	client, number := v.client(rec), v.pullOf(rec)
	if client == nil || number == 0 {
		return nil, nil
	}
	return rec.threads.get(func() ([]thread, error) {
		remarks, err := client.Remarks(v.ctx(), number)
		threads := threadsOf(remarks)
		courses := map[origin]*course{}
		for i, t := range threads {
			if t.Line <= 0 || t.Removed() {
				continue
			}
			from := origin{t.Commit, t.Path}
			if _, traced := courses[from]; !traced {
				courses[from] = v.trace(rec, from)
			}
			courses[from].anchor(&threads[i])
		}
		return threads, cmp.Or(err, v.ctx().Err())
	})
}

var marker = regexp.MustCompile(`<!--.*?-->`)

// threadsOf returns the latest threads, oldest first.
func threadsOf(remarks []github.Remark) []thread {
	var threads []thread
	places := map[github.CommentID]int{}
	for _, remark := range remarks {
		remark.Body = marker.ReplaceAllString(remark.Body, "")
		at, reply := places[remark.InReplyTo]
		if !reply {
			at, threads = len(threads), append(threads, thread{Remark: remark})
		}
		places[remark.ID], threads[at].Comments = at, append(threads[at].Comments, remark)
	}
	return threads[max(len(threads)-mostThreads, 0):]
}

// origin is a file as a comment's author saw it.
type origin struct {
	commit digest.ObjectID
	path   digest.Path
}

// course is how a file got from an origin to a candidate.
type course struct {
	lines   []string // at the origin
	patch   digest.Patch
	deleted bool
}

// trace returns nil if either end cannot be read: without evidence, a comment is neither moved nor called outdated.
func (v visit) trace(rec *record, from origin) *course {
	base := rec.Candidate.Snapshot.Commit()
	repo, err := v.repo(rec, from.commit, base)
	if err != nil {
		return nil
	}
	then, existed, err := v.fileAt(repo, from.commit, from.path)
	if !existed || err != nil {
		return nil
	}
	now, exists, err := v.fileInCandidate(rec, repo, from.path)
	c := &course{lines: slices.Collect(strings.Lines(string(then))), deleted: !exists}
	if err == nil && exists && !bytes.Equal(then, now) {
		c.patch, err = repo.DiffTexts(v.ctx(), then, now, 1)
	}
	if err != nil {
		return nil
	}
	return c
}

func (c *course) anchor(t *thread) {
	const before = 3 // lines of the original, above the comment's
	if c == nil || t.Line > len(c.lines) {
		return
	}
	first := max(t.Line-before, 1)
	if t.Original = listing.Excerpt(t.Path, first, strings.Join(c.lines[first-1:t.Line], "")); !c.deleted {
		t.Now = listing.Follow(c.patch, t.Line)
	}
	t.Outdated = t.Now == 0
}

func (v visit) fileInCandidate(rec *record, repo *gitrepo.Repo, path digest.Path) (data []byte, exists bool, err error) {
	change, changed := rec.change(path)
	if !changed {
		return v.fileAt(repo, rec.Candidate.Snapshot.Commit(), path)
	}
	contents, err := v.contents(rec)
	if err != nil || !change.New.Exists() {
		return nil, false, err
	}
	content, err := contents.file(change.New.Sum)
	if content.Size > preview.MostBytes {
		err = preview.ErrUnfit
	}
	return content.Data, true, err
}

func (v visit) fileAt(repo *gitrepo.Repo, commit digest.ObjectID, path digest.Path) (data []byte, exists bool, err error) {
	files, err := repo.Tree(commit).Read(v.ctx(), []digest.Path{path})
	data, exists = files[path]
	return data, exists, err
}
