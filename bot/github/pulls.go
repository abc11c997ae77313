package github

import (
	"context"
	"net/http"
	"slices"

	gh "github.com/google/go-github/v62/github"

	"everyline/digest"
)

// Pull is a pull request as GitHub describes it, which just after a push may still be the old state.
type Pull struct {
	Number      int
	Title, Body string
	Author      Login
	AuthorIsBot bool
	Open, Draft bool
	Head        digest.ObjectID
	Base        digest.ObjectID // a snapshot of the base branch: neither its tip nor the merge base
	BaseRef     string
	Branch      string // the head's, if that is in this repository and not in a fork
	URL         string

	// The counts are 0 when GitHub gives none. A 0 does not prove an empty change.
	ChangedFiles, Additions, Deletions int
}

func pullOf(p *gh.PullRequest) Pull {
	pull := Pull{
		Number:       p.GetNumber(),
		Title:        p.GetTitle(),
		Body:         p.GetBody(),
		Author:       loginOf(p.GetUser()),
		AuthorIsBot:  account{loginOf(p.GetUser()), p.GetUser().GetType()}.isBot(),
		Open:         p.GetState() == "open",
		Draft:        p.GetDraft(),
		Head:         digest.ObjectID(p.GetHead().GetSHA()),
		Base:         digest.ObjectID(p.GetBase().GetSHA()),
		BaseRef:      p.GetBase().GetRef(),
		URL:          p.GetHTMLURL(),
		ChangedFiles: p.GetChangedFiles(),
		Additions:    p.GetAdditions(),
		Deletions:    p.GetDeletions(),
	}
	if home := p.GetBase().GetRepo().GetFullName(); home != "" && home == p.GetHead().GetRepo().GetFullName() {
		pull.Branch = p.GetHead().GetRef()
	}
	return pull
}

func loginOf(user *gh.User) Login { return Login(user.GetLogin()) }

// Pull reads a pull request. When GitHub cannot describe it, as happens with very large ones, it is taken from the
// list of pull requests and has no counts.
func (c *Client) Pull(ctx context.Context, number int) (Pull, error) {
	answer, _, err := c.api(readPulls).PullRequests.Get(ctx, c.repo.Owner, c.repo.Name, number)
	pull := pullOf(answer)
	if cannotDiff(err) || answerTo(err).Status >= http.StatusInternalServerError {
		listed, found, listErr := c.listedPull(ctx, number)
		if found || listErr != nil {
			pull, err = listed, listErr
		}
	}
	if err == nil {
		err = checkIDs(pull.Head, pull.Base)
	}
	return pull, c.failed(err, "read pull request #%d", number)
}

// cannotDiff reports whether GitHub gave up on computing a pull request's diff.
func cannotDiff(err error) bool {
	status := answerTo(err).Status
	return status == http.StatusUnprocessableEntity || status == http.StatusNotAcceptable
}

// listedPull looks among all open pull requests, then among the closed ones that changed last.
func (c *Client) listedPull(ctx context.Context, number int) (Pull, bool, error) {
	wanted := func(p Pull) bool { return p.Number == number }
	pulls, err := c.openPulls(ctx)
	if err == nil && !slices.ContainsFunc(pulls, wanted) {
		var closed []*gh.PullRequest
		closed, _, err = c.api(readPulls).PullRequests.List(ctx, c.repo.Owner, c.repo.Name,
			&gh.PullRequestListOptions{State: "closed", Sort: "updated", Direction: "desc", ListOptions: gh.ListOptions{PerPage: pageSize}})
		pulls = converted(closed, pullOf)
	}
	if i := slices.IndexFunc(pulls, wanted); i >= 0 {
		return pulls[i], true, nil
	}
	return Pull{}, false, err
}

// OpenPulls returns the open pull requests that are wanted, newest first and without counts.
func (c *Client) OpenPulls(ctx context.Context, wanted func(Pull) bool) ([]Pull, error) {
	pulls, err := c.openPulls(ctx)
	return slices.DeleteFunc(pulls, func(p Pull) bool { return !wanted(p) }), c.failed(err, "list open pull requests")
}

// OpenPullsAt returns those whose head is the commit. GitHub's own lookup by commit leaves out forks.
func (c *Client) OpenPullsAt(ctx context.Context, head digest.ObjectID) ([]Pull, error) {
	return c.OpenPulls(ctx, func(p Pull) bool { return p.Head == head })
}

// openPulls lists newest first. One that is opened meanwhile shifts the pages, and another is then seen twice.
func (c *Client) openPulls(ctx context.Context) ([]Pull, error) {
	pulls, err := collect(1, func(page gh.ListOptions) ([]*gh.PullRequest, *gh.Response, error) {
		return c.api(readPulls).PullRequests.List(ctx, c.repo.Owner, c.repo.Name, &gh.PullRequestListOptions{State: "open", ListOptions: page})
	}, pullOf)
	slices.SortStableFunc(pulls, func(a, b Pull) int { return b.Number - a.Number })
	return slices.CompactFunc(pulls, func(a, b Pull) bool { return a.Number == b.Number }), err
}

// SetBody replaces a pull request's description. GitHub has no way to make that depend on the present text.
func (c *Client) SetBody(ctx context.Context, number int, body string) error {
	_, _, err := c.api(writePulls).PullRequests.Edit(ctx, c.repo.Owner, c.repo.Name, number, &gh.PullRequest{Body: &body})
	return c.failed(err, "describe pull request #%d", number)
}
