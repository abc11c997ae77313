package standin

import (
	"cmp"
	"fmt"

	gh "github.com/google/go-github/v62/github"

	"everyline/bot/github"
	"everyline/digest"
)

type review struct {
	github.Review
	number     int
	holdsReply bool // the empty review that GitHub makes for a reply in a thread
}

var submittedStates = map[github.ReviewEvent]github.ReviewState{
	github.EventComment:        github.StateCommented,
	github.EventApprove:        github.StateApproved,
	github.EventRequestChanges: github.StateChangesRequested,
}

// Reviews returns a pull request's reviews, oldest first. It has everyone's pending ones, and not the empty ones
// that the API lists for replies.
func (r *Repo) Reviews(number int) []github.Review {
	defer r.server.lock()()
	reviews := where(r.reviews, func(v *review) bool { return v.number == number && !v.holdsReply })
	return each(reviews, func(v *review) github.Review { return v.Review })
}

func (r *Repo) addReview(on *issue, author github.Login, commit digest.ObjectID, body string, state github.ReviewState) *review {
	id := github.ReviewID(r.server.newID())
	url := fmt.Sprintf("%s#pullrequestreview-%d", r.issueURL(on), id)
	added := &review{Review: github.Review{ID: id, Author: author, Body: body, URL: url, Commit: commit}, number: on.number}
	added.setState(state)
	r.reviews = append(r.reviews, added)
	return added
}

func (v *review) setState(state github.ReviewState) {
	v.State, v.Pending = state, state == github.StatePending
}

func (v *review) wire() *gh.PullRequestReview {
	return &gh.PullRequestReview{
		ID:       new(int64(v.ID)),
		User:     userOf(v.Author),
		Body:     new(v.Body),
		HTMLURL:  new(v.URL),
		State:    new(string(v.State)),
		CommitID: new(string(v.Commit)),
	}
}

// reviews returns those of the pull request that the caller can see.
func (c *call) reviews() []*review {
	return where(c.repo.reviews, func(v *review) bool {
		return v.number == c.issue.number && (!v.Pending || v.Author == c.caller.login)
	})
}

// review returns the one that the path names, or nil.
func (c *call) review() *review {
	return find(c.reviews(), func(v *review) bool { return int64(v.ID) == c.id("id") })
}

// checkNonePending returns the refusal of a second review, or of a reply, beside a pending one.
func (c *call) checkNonePending() *answer {
	if find(c.reviews(), func(v *review) bool { return v.Pending }) != nil {
		return unprocessable("User can only have one pending review per pull request")
	}
	return nil
}

// checkEvent returns the refusal of a submission, or nil.
func (c *call) checkEvent(event github.ReviewEvent, hasContent bool) *answer {
	own := c.issue.author == c.caller.login
	switch {
	case submittedStates[event] == "":
		return unprocessable("Unknown review event")
	case event == github.EventApprove && own:
		return unprocessable("Review Can not approve your own pull request")
	case event == github.EventRequestChanges && own:
		return unprocessable("Review Can not request changes on your own pull request")
	case event == github.EventApprove && c.caller.login == ActionsBot:
		return unprocessable("GitHub Actions is not permitted to approve pull requests.")
	case event != github.EventApprove && !hasContent:
		return unprocessable("You need to leave a comment indicating the requested changes.")
	}
	return nil
}

func listReviews(c *call) *answer { return list(c, each(c.reviews(), (*review).wire)) }

func createReview(c *call, request gh.PullRequestReviewRequest) *answer {
	if refusal := cmp.Or(c.checkNonePending(), checkBody(request.GetBody(), false)); refusal != nil {
		return refusal
	}
	state := github.StatePending
	if event := github.ReviewEvent(request.GetEvent()); event != "" {
		if refusal := c.checkEvent(event, request.GetBody() != "" || len(request.Comments) > 0); refusal != nil {
			return refusal
		}
		state = submittedStates[event]
	}
	commit := cmp.Or(digest.ObjectID(request.GetCommitID()), c.issue.current.head)
	if !c.repo.hasCommit(commit) {
		return unprocessable("The commitOID is not part of the pull request")
	}
	files, err := c.repo.files(revision{base: c.issue.current.base, head: commit})
	if err != nil {
		return broken(err)
	}
	var comments []*reviewComment
	for _, draft := range request.Comments {
		comment, refusal := anchor(files, draft)
		if refusal != nil {
			return refusal
		}
		comments = append(comments, comment)
	}
	added := c.repo.addReview(c.issue, c.caller.login, commit, request.GetBody(), state)
	for _, comment := range comments {
		c.repo.addReviewComment(added, comment)
	}
	return ok(added.wire())
}

func submitReview(c *call, request gh.PullRequestReviewRequest) *answer {
	submitted, event := c.review(), github.ReviewEvent(request.GetEvent())
	if submitted == nil {
		return notFound()
	}
	if !submitted.Pending {
		return unprocessable("Could not comment pull request review.")
	}
	body := cmp.Or(request.GetBody(), submitted.Body)
	hasComments := find(c.repo.reviewComments, func(comment *reviewComment) bool { return comment.review == submitted }) != nil
	if refusal := cmp.Or(checkBody(body, false), c.checkEvent(event, body != "" || hasComments)); refusal != nil {
		return refusal
	}
	submitted.Body = body
	submitted.setState(submittedStates[event])
	return ok(submitted.wire())
}

func deleteReview(c *call) *answer {
	deleted := c.review()
	if deleted == nil {
		return notFound()
	}
	if !deleted.Pending {
		return unprocessable("Can not delete a non-pending pull request review")
	}
	c.repo.reviews = where(c.repo.reviews, func(v *review) bool { return v != deleted })
	c.repo.reviewComments = where(c.repo.reviewComments, func(comment *reviewComment) bool { return comment.review != deleted })
	return ok(deleted.wire())
}

func dismissReview(c *call, request gh.PullRequestReviewDismissalRequest) *answer {
	dismissed := c.review()
	switch {
	case dismissed == nil:
		return notFound()
	case !c.moderates(dismissed.Author):
		return notTheirs()
	case request.GetMessage() == "":
		return invalid("message", "A message is required to dismiss a pull request review")
	case dismissed.State != github.StateApproved && dismissed.State != github.StateChangesRequested:
		return unprocessable("Can not dismiss a pull request review that neither approves nor requests changes")
	}
	dismissed.setState(github.StateDismissed)
	return ok(dismissed.wire())
}
