package standin

import (
	"fmt"

	gh "github.com/google/go-github/v62/github"

	"everyline/bot/github"
	"everyline/digest"
)

// Comment has an account comment on an issue or a pull request.
func (r *Repo) Comment(number int, login github.Login, body string) (Delivery, error) {
	return r.send(github.EventIssueComment, github.ActionCreated, login, func(e *event) error {
		on := r.issue(number)
		if on == nil {
			return fmt.Errorf("%s has no issue #%d", r.name, number)
		}
		added := r.addComment(on, login, body)
		e.Issue, e.Comment, e.commentID = r.wireIssue(on), value(added.wire()), added.ID
		return nil
	})
}

// ReplyInThread has an account answer in the review thread that the comment top began.
func (r *Repo) ReplyInThread(top github.CommentID, login github.Login, body string) (Delivery, error) {
	return r.send(github.EventReviewComment, github.ActionCreated, login, func(e *event) error {
		first, err := r.threadStart(top)
		if err != nil {
			return err
		}
		on, reply := r.issue(first.review.number), r.addReply(first, login, body)
		wire, err := r.wireReviewComments(on, reply)
		e.Pull, e.Comment, e.commentID = r.wirePull(on, on.current), value(wire[0]), reply.ID
		return err
	})
}

// ResolveThread has an account resolve the review thread that the comment top began.
func (r *Repo) ResolveThread(top github.CommentID, login github.Login) (Delivery, error) {
	return r.send(github.EventReviewThread, github.ActionResolved, login, func(e *event) error {
		first, err := r.threadStart(top)
		if err != nil {
			return err
		}
		on := r.issue(first.review.number)
		first.resolvedBy, e.Pull = login, r.wirePull(on, on.current)
		return nil
	})
}

// PullEvent tells of a pull request as it is now: change it first, with [Repo.Commit], [Repo.Retarget] or the like.
// A synchronize names the previous head, and the first edited after a Retarget the previous base branch.
func (r *Repo) PullEvent(number int, action github.Action, sender github.Login) (Delivery, error) {
	return r.send(github.EventPullRequest, action, sender, func(e *event) error {
		p, err := r.needPull(number)
		if err != nil {
			return err
		}
		switch {
		case action == github.ActionSynchronize:
			e.Before, e.After = string(p.before), string(p.current.head)
		case action == github.ActionEdited && p.formerBase != "":
			e.Changes = &gh.EditChange{Base: &gh.EditBase{Ref: &gh.EditRef{From: new(p.formerBase)}}}
			p.formerBase = ""
		}
		e.Number = number
		e.Pull, err = r.wireCountedPull(p, p.current)
		return err
	})
}

// Rerun has an account press Re-run on one of the App's check runs.
func (r *Repo) Rerun(id github.CheckID, login github.Login) (Delivery, error) {
	return r.send(github.EventCheckRun, github.ActionRerequested, login, func(e *event) error {
		run := r.check(id)
		if run == nil || !run.Ours {
			return fmt.Errorf("the App has no check run %d in %s", id, r.name)
		}
		e.CheckRun = run.wire()
		return nil
	})
}

// RerunAll has an account press "Re-run all checks" on a commit.
func (r *Repo) RerunAll(head digest.ObjectID, login github.Login) (Delivery, error) {
	return r.send(github.EventCheckSuite, github.ActionRerequested, login, func(e *event) error {
		e.CheckSuite = &gh.CheckSuite{HeadSHA: new(string(head)), App: r.server.app()}
		return nil
	})
}

// MergeGroupEvent asks for checks on the commit that [Repo.Enqueue] built for a pull request.
func (r *Repo) MergeGroupEvent(number int, sender github.Login) (Delivery, error) {
	return r.send(github.EventMergeGroup, github.ActionChecksRequested, sender, func(e *event) error {
		i := r.queueIndex(number)
		if i < 0 {
			return fmt.Errorf("#%d is not in a merge queue of %s", number, r.name)
		}
		group := r.queue[i].group
		e.MergeGroup = &gh.MergeGroup{
			HeadSHA: new(string(group.Head)),
			HeadRef: new(refOf(group.HeadRef)),
			BaseSHA: new(string(group.Base)),
			BaseRef: new(refOf(group.BaseRef)),
		}
		return nil
	})
}
