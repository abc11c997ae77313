package task

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"everyline/agents/coding"
	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

// BranchPrefix begins the name of every branch that we push. The issue's number follows it.
const BranchPrefix = "everyline/"

// Destination is where a candidate goes. Of a checkout it has only the line.
type Destination struct {
	// Line names the work on one issue, or in one checkout. A candidate is known only within its line.
	Line    string       `json:"line"`
	Issue   int          `json:"issue,omitempty"`
	Title   string       `json:"title,omitempty"`   // the issue's
	Outside bool         `json:"outside,omitempty"` // the issue is by someone without write access
	Held    bool         `json:"held,omitempty"`    // it waits for approval, whatever the settings say
	Asker   github.Login `json:"asker,omitempty"`
	Into    string       `json:"into,omitempty"` // the base branch
	// Pull and Branch are ours, if the issue has them already.
	Pull   int    `json:"pull,omitempty"`
	Branch string `json:"branch,omitempty"`
}

// line is where the work on an issue stands.
type line struct {
	Latest    snapshot.ID `json:"latest"`
	Delivered bool        `json:"delivered,omitempty"`
	Comment   posted      `json:"comment"` // the status of the run that made it
}

var lines = ledger.NewTopic[line]("coding.line")

// issueOf returns the issue that a pull request of ours is for, or 0 if it is not ours.
func issueOf(pull github.Pull, self github.Login) (issue int) {
	if _, err := fmt.Sscanf(pull.Branch, BranchPrefix+"%d-", &issue); err != nil || !pull.Author.Equal(self) {
		return 0
	}
	return issue
}

// workOn returns the issue that a command is about, and our open pull request for it if there is one. From then on no
// other task works on that issue.
func (w *postingWorld) workOn(ctx context.Context) (issue int, pull github.Pull, err error) {
	self, err := w.github.Self(ctx)
	if issue = w.number; err == nil && w.request.OnPull {
		pull, err = w.current(ctx)
		if issue = issueOf(pull, self); err == nil && (issue == 0 || !pull.Open) {
			err = usage("coding goes on only in an open pull request that everyline opened", "Ask on an issue.")
		}
	}
	if err == nil {
		err = w.holdKey(ctx, ledger.Key("issue/"+w.scopeOf(issue)))
	}
	if err != nil {
		return issue, pull, err
	}
	// It is read after the wait, which may have been for the task that opened it or pushed to it.
	pulls, err := w.github.OpenPulls(ctx, func(p github.Pull) bool {
		return issueOf(p, self) == issue && (pull.Number == 0 || p.Number == pull.Number)
	})
	if len(pulls) == 0 {
		return issue, github.Pull{}, err
	}
	return issue, pulls[0], err
}

// assignment fixes the goal and the base.
func (w *postingWorld) assignment(ctx context.Context, number int, pull github.Pull) (a Assignment, err error) {
	issue := w.request.Issue
	if issue.Number != number {
		if issue, err = w.github.Issue(ctx, number); err != nil {
			return a, err
		}
	}
	a.Destination = Destination{Line: w.scopeOf(number), Issue: number, Title: issue.Title, Asker: w.request.Sender, Pull: pull.Number, Branch: pull.Branch, Into: pull.BaseRef}
	repository, err := w.github.Repository(ctx)
	if err == nil {
		a.Scope, a.Into = w.repoScope(w.github.Repo()), cmp.Or(a.Into, repository.DefaultBranch)
		a.Trusted, err = w.github.BranchTip(ctx, repository.DefaultBranch)
	}
	if a.Base = a.Trusted; err == nil && pull.Number != 0 {
		err = w.atTip(ctx, &a)
	}
	if err == nil {
		err = w.descend(ctx, &a)
	}
	if err == nil {
		a.Goal, a.Outside, err = w.goal(ctx, issue, pull)
	}
	// A request on the pull request does not bring the issue as it stood, and whoever asked may not have seen an edit.
	if err == nil && w.request.OnPull && a.Parent != "" {
		var parent Candidate
		if parent, err = w.recall(ctx, a.Line, a.Parent); err == nil {
			a.Goal.Items[0] = parent.Assignment.Goal.Items[0]
		}
	}
	return a, err
}

// atTip makes the tip of our branch the base, with whatever people have pushed there.
func (w *postingWorld) atTip(ctx context.Context, a *Assignment) (err error) {
	if a.Base, err = w.github.BranchTip(ctx, a.Branch); err != nil {
		return err
	}
	into, err := w.github.BranchTip(ctx, a.Into)
	if err != nil {
		return err
	}
	repo, err := w.mirror(ctx, w.github, a.Base, into)
	if err != nil {
		return err
	}
	rng, err := repo.Range(ctx, into, a.Base)
	a.Origin = rng.Base
	return err
}

// descend makes the line's latest candidate the parent. One that was never delivered is the seed too, if it still fits.
func (w *postingWorld) descend(ctx context.Context, a *Assignment) error {
	state, _, err := lines.Latest(ctx, w.run, ledger.Key(a.Line))
	if err != nil || state.Latest == "" || w.request.Fresh || state.Delivered && a.Pull == 0 {
		return err
	}
	parent, err := w.recall(ctx, a.Line, state.Latest)
	if refusalOf(err) != nil {
		return nil // it has expired
	}
	if a.Parent = parent.ID; err != nil || state.Delivered {
		return err
	}
	project, err := w.project(ctx, *a)
	if err == nil {
		defer project.Base.Close()
		_, overlap := project.Base.Adopt(parent.Snapshot)
		a.Seeded = overlap == nil
		a.Held = a.Seeded && parent.Assignment.Held // its changes are still to be approved
	}
	return err
}

// goal gathers the issue and what writers had said by the moment of the request. It reports whether the issue is an
// outsider's.
func (w *postingWorld) goal(ctx context.Context, issue github.Issue, pull github.Pull) (coding.Goal, bool, error) {
	writers := map[github.Login]bool{}
	var failure error
	writer := func(login github.Login) bool {
		if _, known := writers[login]; !known && failure == nil {
			writers[login], failure = w.isWriter(ctx, login)
		}
		return writers[login]
	}
	stood := func(written time.Time) bool { return w.request.Moment.IsZero() || !written.After(w.request.Moment) }

	outside := !writer(issue.Author)
	items := []coding.Item{{Name: "The issue", Text: issue.Title + "\n\n" + issue.Body, Outside: outside}}
	for _, number := range slices.DeleteFunc([]int{issue.Number, pull.Number}, func(n int) bool { return n == 0 }) {
		comments, err := w.github.Comments(ctx, number)
		if err != nil {
			return coding.Goal{}, false, err
		}
		for _, c := range comments {
			if stood(c.Written) && writer(c.Author) && strings.TrimSpace(c.Body) != strings.TrimSpace("agent:coding "+w.request.Text) {
				item := coding.Item{Name: "A maintainer's comment", Text: c.Body}
				if !stood(c.Edited) {
					item.Name += ", edited since the request"
				}
				items = append(items, item)
			}
		}
	}
	if pull.Number != 0 {
		feedback, err := w.feedback(ctx, pull, func(c github.ReviewComment) bool {
			return (stood(c.Written) || c.InReview == w.request.Review) && (c.Author.Equal(pull.Author) || writer(c.Author))
		})
		if items = append(items, feedback...); err != nil {
			return coding.Goal{}, false, err
		}
	}
	if w.request.Text != "" {
		items = append(items, coding.Item{Name: "What is asked now", Text: w.request.Text})
	}
	return coding.Goal{Items: items}, outside, failure
}

// feedback returns the comments that count in the pull request's unresolved threads, our own findings among them.
func (w *postingWorld) feedback(ctx context.Context, pull github.Pull, counts func(github.ReviewComment) bool) ([]coding.Item, error) {
	comments, err := w.github.ReviewComments(ctx, pull.Number)
	if err != nil || len(comments) == 0 {
		return nil, err
	}
	threads, err := w.github.Threads(ctx, pull.Number)
	var items []coding.Item
	for _, c := range comments {
		resolved := slices.ContainsFunc(threads, func(t github.Thread) bool { return t.Resolved && t.First == cmp.Or(c.InReplyTo, c.ID) })
		item := coding.Item{Name: "A review comment to answer", Text: fmt.Sprintf("On %s:\n%s", report.Place{Path: c.Path, Line: c.Line}, c.Body)}
		if c.Author.Equal(pull.Author) {
			item.Name, item.Outside = "An automatic review's comment", true
		}
		if !resolved && counts(c) {
			items = append(items, item)
		}
	}
	return items, w.optional(err)
}
