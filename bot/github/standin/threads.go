package standin

import (
	"cmp"
	"fmt"
	"net/http"

	gh "github.com/google/go-github/v62/github"

	"everyline/bot/github"
	"everyline/digest"
)

// ReviewComment is a line comment or a reply, with its lines as they were when it was written.
type ReviewComment struct {
	github.ReviewComment
	Review    github.ReviewID
	Side      digest.Side
	StartLine int
}

type reviewComment struct {
	ReviewComment
	review     *review
	row        row
	commit     digest.ObjectID // that the thread was begun on
	resolvedBy github.Login    // on a thread's first comment
}

// ReviewComments returns a pull request's published line comments and replies, oldest first.
func (r *Repo) ReviewComments(number int) []ReviewComment {
	defer r.server.lock()()
	return each(r.published(number), func(c *reviewComment) ReviewComment { return c.ReviewComment })
}

// Threads returns a pull request's published review threads, oldest first.
func (r *Repo) Threads(number int) []github.Thread {
	defer r.server.lock()()
	return r.threads(number)
}

func (r *Repo) threads(number int) []github.Thread {
	return each(where(r.published(number), func(c *reviewComment) bool { return c.InReplyTo == 0 }), (*reviewComment).thread)
}

func (c *reviewComment) thread() github.Thread {
	return github.Thread{ID: github.ThreadID(fmt.Sprint("PRRT_", c.ID)), First: c.ID, Resolved: c.resolvedBy != "", ResolvedBy: c.resolvedBy}
}

func (r *Repo) published(number int) []*reviewComment {
	return where(r.reviewComments, func(c *reviewComment) bool { return c.review.number == number && !c.review.Pending })
}

// reviewComment returns nil unless a published comment has the id.
func (r *Repo) reviewComment(id github.CommentID) *reviewComment {
	return find(r.reviewComments, func(c *reviewComment) bool { return c.ID == id && !c.review.Pending })
}

func (r *Repo) threadStart(id github.CommentID) (*reviewComment, error) {
	if top := r.reviewComment(id); top != nil && top.InReplyTo == 0 {
		return top, nil
	}
	return nil, fmt.Errorf("no thread in %s starts with comment %d", r.name, id)
}

// anchor places a draft in the patch that GitHub shows, or refuses it.
func anchor(files []github.File, draft *gh.DraftReviewComment) (*reviewComment, *answer) {
	if refusal := checkBody(draft.GetBody(), true); refusal != nil {
		return nil, refusal
	}
	file, listed := fileAt(files, digest.Path(draft.GetPath()))
	side := cmp.Or(digest.Side(draft.GetSide()), digest.New)
	startSide := cmp.Or(digest.Side(draft.GetStartSide()), side)
	end, hasEnd := rowAt(file.Patch, side, draft.GetLine())
	start, hasStart := rowAt(file.Patch, startSide, draft.GetStartLine())
	switch {
	case !listed:
		return nil, unprocessable("Path could not be resolved")
	case file.Patch == "" && file.Additions+file.Deletions > 0:
		return nil, unprocessable("Pull request review thread path diff too large")
	case !hasEnd || side != digest.Old && side != digest.New:
		return nil, unprocessable("Line could not be resolved")
	case draft.StartLine != nil && (!hasStart || start.hunk != end.hunk):
		return nil, unprocessable("Pull request review thread start line must be part of the same hunk as the line")
	case draft.StartLine != nil && startSide == side && start.line >= end.line:
		return nil, unprocessable("Pull request review thread start line must precede the end line")
	}
	placed := github.ReviewComment{Path: file.Path, Line: end.line, Body: draft.GetBody()}
	return &reviewComment{ReviewComment: ReviewComment{ReviewComment: placed, Side: side, StartLine: start.line}, row: end}, nil
}

func (r *Repo) addReviewComment(in *review, c *reviewComment) {
	c.ID, c.Author, c.Review, c.review = github.CommentID(r.server.newID()), in.Author, in.ID, in
	c.commit = cmp.Or(c.commit, in.Commit)
	c.URL = fmt.Sprintf("%s#discussion_r%d", r.issueURL(r.issue(in.number)), c.ID)
	r.reviewComments = append(r.reviewComments, c)
}

func (r *Repo) addReply(top *reviewComment, author github.Login, body string) *reviewComment {
	on := r.issue(top.review.number)
	holder := r.addReview(on, author, on.current.head, "", github.StateCommented)
	holder.holdsReply = true
	reply := &reviewComment{ReviewComment: top.ReviewComment, row: top.row, commit: top.commit}
	reply.InReplyTo, reply.Body = top.ID, body
	r.addReviewComment(holder, reply)
	return reply
}

// wireReviewComments describes comments of one pull request. Each line follows its text through pushes, and is
// null once the patch no longer shows that text.
func (r *Repo) wireReviewComments(on *issue, comments ...*reviewComment) ([]*gh.PullRequestComment, error) {
	files, err := r.files(on.shown)
	return each(comments, func(c *reviewComment) *gh.PullRequestComment {
		file, _ := fileAt(files, c.Path)
		return &gh.PullRequestComment{
			ID:                  new(int64(c.ID)),
			InReplyTo:           optional(int64(c.InReplyTo)),
			PullRequestReviewID: new(int64(c.Review)),
			User:                userOf(c.Author),
			Body:                new(c.Body),
			HTMLURL:             new(c.URL),
			Path:                new(string(c.Path)),
			Side:                new(string(c.Side)),
			Line:                optional(follow(file.Patch, c.Side, c.row)),
			OriginalCommitID:    new(string(c.commit)),
			OriginalLine:        new(c.Line),
			OriginalStartLine:   optional(c.StartLine),
		}
	}), err
}

func listReviewComments(c *call) *answer {
	comments, err := c.repo.wireReviewComments(c.issue, c.repo.published(c.issue.number)...)
	if err != nil {
		return broken(err)
	}
	return list(c, comments)
}

func createReply(c *call, request struct{ Body string }) *answer {
	top, err := c.repo.threadStart(github.CommentID(c.id("id")))
	if err != nil || top.review.number != c.issue.number {
		return invalid("in_reply_to", "in_reply_to must be a top-level review comment of this pull request")
	}
	if refusal := cmp.Or(c.checkNonePending(), checkBody(request.Body, true)); refusal != nil {
		return refusal
	}
	wire, err := c.repo.wireReviewComments(c.issue, c.repo.addReply(top, c.caller.login, request.Body))
	if err != nil {
		return broken(err)
	}
	return created(wire[0])
}

func reactInThread(c *call, request gh.Reaction) *answer {
	if c.repo.reviewComment(github.CommentID(c.id("id"))) == nil {
		return notFound()
	}
	return react(c, request)
}

// deleteReviewComment lets the first reply start a thread whose first comment is deleted.
func deleteReviewComment(c *call) *answer {
	deleted := c.repo.reviewComment(github.CommentID(c.id("id")))
	if deleted == nil {
		return notFound()
	}
	if !c.moderates(deleted.Author) {
		return notTheirs()
	}
	c.repo.reviewComments = where(c.repo.reviewComments, func(other *reviewComment) bool { return other != deleted })
	if replies := where(c.repo.reviewComments, func(other *reviewComment) bool { return other.InReplyTo == deleted.ID }); len(replies) > 0 {
		replies[0].InReplyTo, replies[0].resolvedBy = 0, deleted.resolvedBy
		for _, reply := range replies[1:] {
			reply.InReplyTo = replies[0].ID
		}
	}
	return newAnswer(http.StatusNoContent)
}
