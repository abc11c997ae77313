package github

import (
	"context"

	gh "github.com/google/go-github/v62/github"

	"everyline/digest"
)

// Remark is a review comment with the place where it was written, which no push moves.
type Remark struct {
	ID, InReplyTo CommentID
	Author        Login
	Body, URL     string

	Commit digest.ObjectID
	Path   digest.Path
	Side   digest.Side
	Line   int // 0 for a comment on the whole file
}

// Remarks returns a pull request's review comments, oldest first.
func (c *Client) Remarks(ctx context.Context, number int) ([]Remark, error) {
	return listReviewComments(ctx, c, number, func(comment *gh.PullRequestComment) Remark {
		return Remark{
			ID: CommentID(comment.GetID()), InReplyTo: CommentID(comment.GetInReplyTo()), Author: loginOf(comment.GetUser()),
			Body: comment.GetBody(), URL: comment.GetHTMLURL(), Commit: digest.ObjectID(comment.GetOriginalCommitID()),
			Path: digest.Path(comment.GetPath()), Side: digest.Side(comment.GetSide()), Line: comment.GetOriginalLine(),
		}
	})
}
