package standin

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	gh "github.com/google/go-github/v62/github"

	"everyline/bot/github"
)

type issue struct {
	number      int
	title, body string
	author      github.Login
	closed      bool
	*pull       // nil for a plain issue
}

type comment struct {
	github.Comment
	number int
}

// Reaction is an emoji that an account put on a conversation comment or a review comment.
type Reaction struct {
	Comment github.CommentID
	Author  github.Login
	Content string
}

// OpenIssue opens an issue and returns its number.
func (r *Repo) OpenIssue(title, body string, author github.Login) int {
	defer r.server.lock()()
	return r.openIssue(title, body, author).number
}

// Comments returns the conversation of an issue or a pull request, oldest first.
func (r *Repo) Comments(number int) []github.Comment {
	defer r.server.lock()()
	return each(r.commentsOn(number), func(c *comment) github.Comment { return c.Comment })
}

// Reactions returns every reaction in the repository, oldest first.
func (r *Repo) Reactions() []Reaction {
	defer r.server.lock()()
	return slices.Clone(r.reactions)
}

func (r *Repo) openIssue(title, body string, author github.Login) *issue {
	opened := &issue{number: len(r.issues) + 1, title: title, body: body, author: author}
	r.issues = append(r.issues, opened)
	return opened
}

// issue returns nil if nothing has the number.
func (r *Repo) issue(number int) *issue {
	if number < 1 || number > len(r.issues) {
		return nil
	}
	return r.issues[number-1]
}

func (i *issue) state() string {
	if i.closed {
		return "closed"
	}
	return "open"
}

func (r *Repo) issueURL(i *issue) string {
	if i.pull != nil {
		return fmt.Sprintf("%s/pull/%d", r.url(), i.number)
	}
	return fmt.Sprintf("%s/issues/%d", r.url(), i.number)
}

func (r *Repo) wireIssue(i *issue) *gh.Issue {
	wire := &gh.Issue{Number: new(i.number), State: new(i.state()), Title: new(i.title), Body: optional(i.body), User: userOf(i.author), HTMLURL: new(r.issueURL(i))}
	wire.UpdatedAt = &gh.Timestamp{Time: time.Now()}
	if i.pull != nil {
		wire.PullRequestLinks = &gh.PullRequestLinks{HTMLURL: wire.HTMLURL}
	}
	return wire
}

func (r *Repo) commentsOn(number int) []*comment {
	return where(r.comments, func(c *comment) bool { return c.number == number })
}

func (r *Repo) addComment(on *issue, author github.Login, body string) *comment {
	id := github.CommentID(r.server.newID())
	added := &comment{github.Comment{ID: id, Author: author, Body: body, URL: fmt.Sprintf("%s#issuecomment-%d", r.issueURL(on), id), Written: time.Now()}, on.number}
	r.comments = append(r.comments, added)
	return added
}

func (c *comment) wire() *gh.IssueComment {
	return &gh.IssueComment{ID: new(int64(c.ID)), User: userOf(c.Author), Body: new(c.Body), HTMLURL: new(c.URL), CreatedAt: &gh.Timestamp{Time: c.Written}, UpdatedAt: &gh.Timestamp{Time: c.Written}}
}

// comment returns the conversation comment that the path names, or nil.
func (c *call) comment() *comment {
	return find(c.repo.comments, func(other *comment) bool { return int64(other.ID) == c.id("id") })
}

func getIssue(c *call) *answer { return ok(c.repo.wireIssue(c.issue)) }

func listComments(c *call) *answer {
	return list(c, each(c.repo.commentsOn(c.issue.number), (*comment).wire))
}

func createComment(c *call, request gh.IssueComment) *answer {
	if refusal := checkBody(request.GetBody(), true); refusal != nil {
		return refusal
	}
	return created(c.repo.addComment(c.issue, c.caller.login, request.GetBody()).wire())
}

func notTheirs() *answer { return refuse(http.StatusForbidden, "Must have push access to repository") }

func editComment(c *call, request gh.IssueComment) *answer {
	edited := c.comment()
	if !c.moderates(edited.Author) {
		return notTheirs()
	}
	if refusal := checkBody(request.GetBody(), true); refusal != nil {
		return refusal
	}
	edited.Body = request.GetBody()
	return ok(edited.wire())
}

func deleteComment(c *call) *answer {
	deleted := c.comment()
	if !c.moderates(deleted.Author) {
		return notTheirs()
	}
	c.repo.comments = where(c.repo.comments, func(other *comment) bool { return other != deleted })
	return newAnswer(http.StatusNoContent)
}

func react(c *call, request gh.Reaction) *answer {
	reaction := Reaction{Comment: github.CommentID(c.id("id")), Author: c.caller.login, Content: request.GetContent()}
	wire := gh.Reaction{User: userOf(reaction.Author), Content: request.Content}
	switch {
	case !slices.Contains([]string{"+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"}, reaction.Content):
		return invalid("content", "content is not included in the list")
	case slices.Contains(c.repo.reactions, reaction):
		return ok(wire)
	}
	c.repo.reactions = append(c.repo.reactions, reaction)
	return created(wire)
}
