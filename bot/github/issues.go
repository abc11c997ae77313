package github

import (
	"context"
	"time"

	gh "github.com/google/go-github/v62/github"
)

// Issue is an issue, or the conversation side of a pull request.
type Issue struct {
	Number      int
	Title, Body string
	Author      Login
}

// wireIssue is what we use of an issue, in an answer or a webhook.
type wireIssue struct {
	Number      int
	Title, Body string
	User        Account
	Updated     time.Time `json:"updated_at"`
	PullRequest *struct{} `json:"pull_request"`
}

func (i wireIssue) issue() Issue {
	return Issue{Number: i.Number, Title: i.Title, Body: i.Body, Author: i.User.Login}
}

// Comment is a comment in the conversation of an issue or a pull request.
type Comment struct {
	ID              CommentID
	Author          Login
	Body, URL       string
	Written, Edited time.Time
}

func commentOf(c *gh.IssueComment) Comment {
	return Comment{ID: CommentID(c.GetID()), Author: loginOf(c.GetUser()), Body: c.GetBody(), URL: c.GetHTMLURL(), Written: c.GetCreatedAt().Time, Edited: c.GetUpdatedAt().Time}
}

// Issue reads an issue or a pull request by its number.
func (c *Client) Issue(ctx context.Context, number int) (Issue, error) {
	answer, _, err := get[wireIssue](ctx, c.api(readConversations), c.path("/issues/%d", number))
	return answer.issue(), c.failed(err, "read issue #%d", number)
}

// Comments returns the whole conversation, oldest first.
func (c *Client) Comments(ctx context.Context, number int) ([]Comment, error) {
	comments, err := collect(ctx, func(ctx context.Context, page gh.ListOptions) ([]*gh.IssueComment, *gh.Response, error) {
		return c.api(readConversations).Issues.ListComments(ctx, c.repo.Owner, c.repo.Name, number, &gh.IssueListCommentsOptions{ListOptions: page})
	}, commentOf)
	return comments, c.failed(err, "list the comments of #%d", number)
}

// CreateComment adds a comment to the conversation.
func (c *Client) CreateComment(ctx context.Context, number int, body string) (Comment, error) {
	comment, _, err := c.api(writeConversations).Issues.CreateComment(ctx, c.repo.Owner, c.repo.Name, number, &gh.IssueComment{Body: &body})
	return commentOf(comment), c.failed(err, "comment on #%d", number)
}

// EditComment replaces the text of a conversation comment.
func (c *Client) EditComment(ctx context.Context, id CommentID, body string) error {
	_, _, err := c.api(writeConversations).Issues.EditComment(ctx, c.repo.Owner, c.repo.Name, int64(id), &gh.IssueComment{Body: &body})
	return c.failed(err, "edit comment %d", id)
}

// DeleteComment removes a conversation comment, if it still exists.
func (c *Client) DeleteComment(ctx context.Context, id CommentID) error {
	_, err := c.api(writeConversations).Issues.DeleteComment(ctx, c.repo.Owner, c.repo.Name, int64(id))
	return c.failed(unlessGone(err), "delete comment %d", id)
}

const eyes = "eyes"

// React puts eyes on a conversation comment. Doing it again changes nothing.
func (c *Client) React(ctx context.Context, id CommentID) error {
	_, _, err := c.api(writeConversations).Reactions.CreateIssueCommentReaction(ctx, c.repo.Owner, c.repo.Name, int64(id), eyes)
	return c.failed(err, "react to comment %d", id)
}
