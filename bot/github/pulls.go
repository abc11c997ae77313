package github

import (
	"context"
	"net/http"
	"net/url"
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

// wirePull is what we use of a pull request, in an answer or a webhook.
type wirePull struct {
	Number             int
	NodeID             string `json:"node_id"`
	Title, Body, State string
	URL                string `json:"html_url"`
	Draft              bool
	User               Account
	Head, Base         struct {
		Ref  string
		SHA  digest.ObjectID
		Repo struct {
			Name string `json:"full_name"`
		}
	}
	ChangedFiles         int `json:"changed_files"`
	Additions, Deletions int
}

func (p wirePull) pull() Pull {
	pull := Pull{
		Number:       p.Number,
		Title:        p.Title,
		Body:         p.Body,
		Author:       p.User.Login,
		AuthorIsBot:  p.User.isBot(),
		Open:         p.State == "open",
		Draft:        p.Draft,
		Head:         p.Head.SHA,
		Base:         p.Base.SHA,
		BaseRef:      p.Base.Ref,
		URL:          p.URL,
		ChangedFiles: p.ChangedFiles,
		Additions:    p.Additions,
		Deletions:    p.Deletions,
	}
	if home := p.Base.Repo.Name; home != "" && home == p.Head.Repo.Name {
		pull.Branch = p.Head.Ref
	}
	return pull
}

func (c *Client) getPull(ctx context.Context, number int) (wirePull, error) {
	answer, _, err := get[wirePull](ctx, c.api(readPulls), c.path("/pulls/%d", number))
	return answer, err
}

func (c *Client) pulls(query url.Values) pager[wirePull] {
	return pagesOf[wirePull](c.api(readPulls), c.path("/pulls"), query)
}

func loginOf(user *gh.User) Login { return Login(user.GetLogin()) }

// Pull reads a pull request. When GitHub cannot describe it, as happens with very large ones, it is taken from the
// list of pull requests and has no counts.
func (c *Client) Pull(ctx context.Context, number int) (Pull, error) {
	answer, err := c.getPull(ctx, number)
	pull := answer.pull()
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
		var closed []wirePull
		closed, _, err = c.pulls(url.Values{"state": {"closed"}, "sort": {"updated"}, "direction": {"desc"}})(ctx, gh.ListOptions{Page: 1, PerPage: pageSize})
		pulls = converted(closed, wirePull.pull)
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

// openPulls returns them newest first. It asks for the oldest first, so that one opened meanwhile shifts no page.
func (c *Client) openPulls(ctx context.Context) ([]Pull, error) {
	pulls, err := collect(ctx, c.pulls(url.Values{"state": {"open"}, "sort": {"created"}, "direction": {"asc"}}), wirePull.pull)
	slices.SortStableFunc(pulls, func(a, b Pull) int { return b.Number - a.Number })
	return slices.CompactFunc(pulls, func(a, b Pull) bool { return a.Number == b.Number }), err
}

// SetBody replaces a pull request's description. GitHub has no way to make that depend on the present text.
func (c *Client) SetBody(ctx context.Context, number int, body string) error {
	_, _, err := call[struct{}](ctx, c.api(writePulls), http.MethodPatch, c.path("/pulls/%d", number), &gh.PullRequest{Body: &body})
	return c.failed(err, "describe pull request #%d", number)
}
