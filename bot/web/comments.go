package web

import (
	"cmp"
	"slices"
	"strings"

	"everyline/bot/github"
	"everyline/bot/web/listing"
	"everyline/digest"
	"everyline/executor/gitrepo"
)

// mostThreads is how many of a pull request's threads, the latest, are followed into a candidate.
const mostThreads = 100

// thread is a review comment with its replies, as it stands in one candidate.
type thread struct {
	github.Remark
	Comments []github.Remark // itself, and then the replies
	// Now is its line in the candidate. It is 0 if that line has changed or gone, or if it never had one.
	Now      int
	Original []listing.Cell // the lines as they were when it was written
}

// pullOf returns the pull request that a candidate is for or went into, or 0.
func (v visit) pullOf(rec *record) int {
	opened, _ := v.engine.Endpoints.ParsePull(rec.receipt("pull").URL, github.Repo{})
	return cmp.Or(rec.Candidate.Assignment.Pull, opened.Number)
}

func (v visit) comments(rec *record) error {
	threads, err := v.threads(rec)
	if err != nil {
		return err
	}
	return show(v, v.frame(rec, "Candidate"), "comments", threads)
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
		var threads []thread
		for _, remark := range remarks {
			remark.Body = marker.ReplaceAllString(remark.Body, "")
			if at := slices.IndexFunc(threads, func(t thread) bool { return t.ID == remark.InReplyTo }); at >= 0 {
				threads[at].Comments = append(threads[at].Comments, remark)
			} else {
				threads = append(threads, thread{Remark: remark, Comments: []github.Remark{remark}})
			}
		}
		threads = threads[max(len(threads)-mostThreads, 0):]
		for i := range threads {
			v.anchor(rec, &threads[i])
		}
		return threads, cmp.Or(err, v.ctx().Err())
	})
}

// anchor follows a comment from the commit that it was written on. Without evidence of where it is now, it has no line.
func (v visit) anchor(rec *record, t *thread) {
	const before = 3 // lines of the original, above the comment's
	if t.Line <= 0 || t.Side == digest.Old {
		return
	}
	base := rec.Candidate.Snapshot.Commit()
	repo, err := v.repo(rec, t.Commit, base)
	if err != nil {
		return
	}
	then, existed := v.fileAt(repo, t.Commit, t.Path)
	lines := slices.Collect(strings.Lines(string(then)))
	if !existed || t.Line > len(lines) {
		return
	}
	first := max(t.Line-before, 1)
	t.Original = listing.Excerpt(t.Path, first, strings.Join(lines[first-1:t.Line], ""))

	now, exists := v.fileAt(repo, base, t.Path)
	if change, changed := rec.change(t.Path); changed {
		contents, noContents := v.contents(rec)
		content, absent := exported(contents.Files, change.New.Sum)
		now, exists = content.Data, noContents == nil && absent == nil
	}
	if patch, err := repo.DiffTexts(v.ctx(), then, now, 1); exists && err == nil {
		t.Now = listing.Follow(patch, t.Line)
	}
}

func (v visit) fileAt(repo *gitrepo.Repo, commit digest.ObjectID, path digest.Path) ([]byte, bool) {
	files, err := repo.Tree(commit).Read(v.ctx(), []digest.Path{path})
	content, found := files[path]
	return content, found && err == nil
}
