package github

import (
	"cmp"
	"context"
	"time"

	gh "github.com/google/go-github/v62/github"

	"everyline/digest"
)

// ReviewEvent is what submitting a review does. GitHub lets the pull request's author only comment.
type ReviewEvent string

// The ways to submit a review.
const (
	EventComment        ReviewEvent = "COMMENT"
	EventApprove        ReviewEvent = "APPROVE"
	EventRequestChanges ReviewEvent = "REQUEST_CHANGES"
)

// ReviewState is where a review stands.
type ReviewState string

// The states of a review.
const (
	StatePending          ReviewState = "PENDING"
	StateCommented        ReviewState = "COMMENTED"
	StateApproved         ReviewState = "APPROVED"
	StateChangesRequested ReviewState = "CHANGES_REQUESTED"
	StateDismissed        ReviewState = "DISMISSED"
)

// Review is a pull request review. GitHub also makes an empty one to hold each reply in a thread.
type Review struct {
	ID        ReviewID
	Author    Login
	Body, URL string
	Pending   bool
	State     ReviewState
	Commit    digest.ObjectID
}

// Draft is a line comment of a review that is being created. Its lines must lie in one hunk of GitHub's patch.
type Draft struct {
	Path      digest.Path
	Side      digest.Side // digest.New if empty
	StartLine int         // the first of several lines; 0 or Line for one line
	Line      int
	Body      string
}

// ReviewComment is a comment on a line of the diff, or a reply to one.
type ReviewComment struct {
	ID              CommentID
	InReplyTo       CommentID // the thread's first comment; 0 for that comment itself
	Author          Login
	Path            digest.Path
	InReview        ReviewID
	Written, Edited time.Time
	Line            int // 0 once a push has made the comment outdated
	Body, URL       string
}

func reviewOf(r *gh.PullRequestReview) Review {
	state := ReviewState(r.GetState())
	return Review{
		ID:      ReviewID(r.GetID()),
		Author:  loginOf(r.GetUser()),
		Body:    r.GetBody(),
		URL:     r.GetHTMLURL(),
		Pending: state == StatePending,
		State:   state,
		Commit:  digest.ObjectID(r.GetCommitID()),
	}
}

func reviewCommentOf(c *gh.PullRequestComment) ReviewComment {
	return ReviewComment{
		ID:        CommentID(c.GetID()),
		InReplyTo: CommentID(c.GetInReplyTo()),
		InReview:  ReviewID(c.GetPullRequestReviewID()),
		Written:   c.GetCreatedAt().Time, Edited: c.GetUpdatedAt().Time,
		Author: loginOf(c.GetUser()),
		Path:   digest.Path(c.GetPath()),
		Line:   c.GetLine(),
		Body:   c.GetBody(),
		URL:    c.GetHTMLURL(),
	}
}

func (d Draft) request() *gh.DraftReviewComment {
	side := string(cmp.Or(d.Side, digest.New))
	comment := &gh.DraftReviewComment{Path: new(string(d.Path)), Side: &side, Line: &d.Line, Body: &d.Body}
	if d.StartLine != 0 && d.StartLine != d.Line {
		comment.StartLine, comment.StartSide = &d.StartLine, &side
	}
	return comment
}

// Reviews returns the pull request's reviews, oldest first. The only pending one among them is the client's own.
func (c *Client) Reviews(ctx context.Context, number int) ([]Review, error) {
	reviews, err := collect(ctx, func(ctx context.Context, page gh.ListOptions) ([]*gh.PullRequestReview, *gh.Response, error) {
		return c.api(readPulls).PullRequests.ListReviews(ctx, c.repo.Owner, c.repo.Name, number, &page)
	}, reviewOf)
	return reviews, c.failed(err, "list the reviews of #%d", number)
}

// CreatePendingReview starts a review of one commit, which nobody else sees until it is submitted. GitHub refuses
// all of it if one draft cannot be anchored, or if the client already has a pending review there.
func (c *Client) CreatePendingReview(ctx context.Context, number int, commit digest.ObjectID, body string, drafts []Draft) (Review, error) {
	review, _, err := c.api(writePulls).PullRequests.CreateReview(ctx, c.repo.Owner, c.repo.Name, number,
		&gh.PullRequestReviewRequest{CommitID: new(string(commit)), Body: optional(body), Comments: converted(drafts, Draft.request)})
	return reviewOf(review), c.failed(err, "start a review of #%d", number)
}

// SubmitReview publishes a pending review with the given body.
func (c *Client) SubmitReview(ctx context.Context, number int, id ReviewID, event ReviewEvent, body string) (Review, error) {
	review, _, err := c.api(writePulls).PullRequests.SubmitReview(ctx, c.repo.Owner, c.repo.Name, number, int64(id),
		&gh.PullRequestReviewRequest{Event: new(string(event)), Body: optional(body)})
	return reviewOf(review), c.failed(err, "submit the review of #%d", number)
}

// DeletePendingReview removes a pending review and its drafts, if it still exists. GitHub refuses a submitted one.
func (c *Client) DeletePendingReview(ctx context.Context, number int, id ReviewID) error {
	_, _, err := c.api(writePulls).PullRequests.DeletePendingReview(ctx, c.repo.Owner, c.repo.Name, number, int64(id))
	return c.failed(unlessGone(err), "delete the pending review of #%d", number)
}

// DismissReview withdraws an approval or a request for changes. GitHub refuses any other review.
func (c *Client) DismissReview(ctx context.Context, number int, id ReviewID, message string) error {
	_, _, err := c.api(writePulls).PullRequests.DismissReview(ctx, c.repo.Owner, c.repo.Name, number, int64(id),
		&gh.PullRequestReviewDismissalRequest{Message: &message})
	return c.failed(err, "dismiss review %d of #%d", id, number)
}

// ReviewComments returns the pull request's line comments and their replies, oldest first.
func (c *Client) ReviewComments(ctx context.Context, number int) ([]ReviewComment, error) {
	return listReviewComments(ctx, c, number, reviewCommentOf)
}

func listReviewComments[T any](ctx context.Context, c *Client, number int, convert func(*gh.PullRequestComment) T) ([]T, error) {
	comments, err := collect(ctx, func(ctx context.Context, page gh.ListOptions) ([]*gh.PullRequestComment, *gh.Response, error) {
		return c.api(readPulls).PullRequests.ListComments(ctx, c.repo.Owner, c.repo.Name, number, &gh.PullRequestListCommentsOptions{ListOptions: page})
	}, convert)
	return comments, c.failed(err, "list the review comments of #%d", number)
}

// Reply answers in the thread that the comment top began. GitHub refuses while the client has a pending review.
func (c *Client) Reply(ctx context.Context, number int, top CommentID, body string) (ReviewComment, error) {
	comment, err := post[gh.PullRequestComment](ctx, c.api(writePulls), c.path("/pulls/%d/comments/%d/replies", number, top), &gh.PullRequestComment{Body: &body})
	return reviewCommentOf(&comment), c.failed(err, "reply to review comment %d", top)
}

// ReactInThread puts eyes on a review comment. Doing it again changes nothing.
func (c *Client) ReactInThread(ctx context.Context, id CommentID) error {
	_, _, err := c.api(writePulls).Reactions.CreatePullRequestCommentReaction(ctx, c.repo.Owner, c.repo.Name, int64(id), eyes)
	return c.failed(err, "react to review comment %d", id)
}

// DeleteReviewComment removes a review comment, if it still exists.
func (c *Client) DeleteReviewComment(ctx context.Context, id CommentID) error {
	_, err := c.api(writePulls).PullRequests.DeleteComment(ctx, c.repo.Owner, c.repo.Name, int64(id))
	return c.failed(unlessGone(err), "delete review comment %d", id)
}
