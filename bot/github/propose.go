package github

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"time"
	"unicode/utf8"

	gh "github.com/google/go-github/v62/github"

	"everyline/bot/clock"
	"everyline/digest"
)

// PushToken is GitToken for pushing. An App's can write only this repository's contents. A new one is held back for
// a moment, as a push that outruns its token is refused like one that is forbidden.
func (c *Client) PushToken(ctx context.Context) (string, error) {
	token, err := c.transport(writeContents).credential.token(ctx)
	if err == nil {
		err = clock.Sleep(ctx, time.Until(token.minted.Add(2*c.timing.backoff)))
	}
	return token.Secret, c.failed(err, "authorize a push")
}

// Proposal is a pull request to open.
type Proposal struct {
	Branch, Base, Title, Body string
	Draft                     bool
}

// OpenPull opens a pull request. Where the repository has no drafts, it is opened as an ordinary one.
func (c *Client) OpenPull(ctx context.Context, p Proposal) (Pull, error) {
	opened, err := post[wirePull](ctx, c.api(proposePulls), c.path("/pulls"),
		&gh.NewPullRequest{Head: &p.Branch, Base: &p.Base, Title: &p.Title, Body: &p.Body, Draft: &p.Draft})
	if p.Draft && Refused(err, "draft pull requests are not supported") {
		p.Draft = false
		return c.OpenPull(ctx, p)
	}
	return opened.pull(), c.failed(err, "open a pull request from %s", p.Branch)
}

// PullFrom returns the newest pull request, open or not, from a branch of this repository.
func (c *Client) PullFrom(ctx context.Context, branch string) (Pull, bool, error) {
	pulls, err := collect(ctx, c.pulls(url.Values{"state": {"all"}, "head": {c.repo.Owner + ":" + branch}}), wirePull.pull)
	if at := slices.IndexFunc(pulls, func(p Pull) bool { return p.Branch == branch }); at >= 0 {
		return pulls[at], true, nil
	}
	return Pull{}, false, c.failed(err, "look for a pull request from %s", branch)
}

// SetDraft turns a pull request into a draft, or marks it ready.
func (c *Client) SetDraft(ctx context.Context, number int, draft bool) error {
	mutation := "markPullRequestReadyForReview"
	if draft {
		mutation = "convertPullRequestToDraft"
	}
	pull, err := c.getPull(ctx, number)
	if err == nil && pull.Draft != draft {
		document := fmt.Sprintf(`mutation($pull: ID!) { %s(input: {pullRequestId: $pull}) { pullRequest { id } } }`, mutation)
		_, err = query[struct{}](ctx, c, proposePulls, document, variables{Pull: pull.NodeID})
	}
	return c.failed(err, "change the draft state of #%d", number)
}

// TreeEdit is one path of a commit that GitHub makes. Without a mode, the path is removed.
type TreeEdit struct {
	Path    digest.Path
	Mode    digest.Mode
	Content []byte
}

// mostInline is how many bytes of text go inside the request for a tree. GitHub times out on very large ones.
const mostInline = 2 << 20

// CreateTree stores a tree that differs from base by the edits. Doing it again changes nothing. Text travels with the
// tree as far as it fits, because a request for each file would meet the limit on writes at every try.
func (c *Client) CreateTree(ctx context.Context, base digest.ObjectID, edits []TreeEdit) (digest.ObjectID, error) {
	git := c.api(writeContents).Git
	entries := make([]*gh.TreeEntry, len(edits))
	room := mostInline
	for i, edit := range edits {
		entries[i] = &gh.TreeEntry{Path: new(string(edit.Path)), Mode: new(string(digest.Regular)), Type: new("blob")}
		if edit.Mode == "" {
			continue
		}
		entries[i].Mode = new(string(edit.Mode))
		if size := len(edit.Content); size > 0 && size <= room && utf8.Valid(edit.Content) && !slices.Contains(edit.Content, 0) {
			entries[i].Content, room = new(string(edit.Content)), room-size
			continue
		}
		blob, _, err := git.CreateBlob(ctx, c.repo.Owner, c.repo.Name, &gh.Blob{Encoding: new("base64"), Content: new(base64.StdEncoding.EncodeToString(edit.Content))})
		if err != nil {
			return "", c.failed(err, "store %s", edit.Path)
		}
		entries[i].SHA = blob.SHA
	}
	tree, _, err := git.CreateTree(ctx, c.repo.Owner, c.repo.Name, string(base), entries)
	return digest.ObjectID(tree.GetSHA()), c.failed(err, "store a tree")
}

// CreateCommit stores a commit that is on no branch yet. As it names no author, GitHub signs it.
func (c *Client) CreateCommit(ctx context.Context, tree, parent digest.ObjectID, message string) (digest.ObjectID, error) {
	commit, _, err := c.api(writeContents).Git.CreateCommit(ctx, c.repo.Owner, c.repo.Name,
		&gh.Commit{Message: &message, Tree: &gh.Tree{SHA: new(string(tree))}, Parents: []*gh.Commit{{SHA: new(string(parent))}}}, nil)
	return digest.ObjectID(commit.GetSHA()), c.failed(err, "store a commit")
}

// AdvanceBranch creates a branch at a commit, or moves it there if that loses no commit.
func (c *Client) AdvanceBranch(ctx context.Context, branch string, commit digest.ObjectID, create bool) (err error) {
	git, ref := c.api(writeContents).Git, &gh.Reference{Ref: new("refs/heads/" + branch), Object: &gh.GitObject{SHA: new(string(commit))}}
	if create {
		_, _, err = git.CreateRef(ctx, c.repo.Owner, c.repo.Name, ref)
	} else {
		_, _, err = git.UpdateRef(ctx, c.repo.Owner, c.repo.Name, ref, false)
	}
	return c.failed(err, "move the branch %s", branch)
}
