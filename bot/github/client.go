package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	gh "github.com/google/go-github/v62/github"
)

const pageSize = 100

// Client calls GitHub about one repository, as an App's installation or with a fixed token.
type Client struct {
	endpoints Endpoints
	repo      Repo
	timing    timing
	limiter   *limiter

	app          *App // nil with a fixed token
	installation InstallationID

	token fixedToken
	login atomic.Pointer[Login]
}

// NewTokenClient returns a client that uses a personal or an Actions token. With an empty token it reads
// anonymously. The endpoints must be resolved.
func NewTokenClient(e Endpoints, token string, repo Repo, options ...Option) *Client {
	return &Client{endpoints: e, repo: repo, timing: newTiming(options), limiter: newLimiter(), token: fixedToken(strings.TrimSpace(token))}
}

// Repo returns the repository that the client is bound to.
func (c *Client) Repo() Repo { return c.repo }

// IsApp reports whether GitHub sees the client as an App, which alone may write check runs. That includes a fixed
// installation token, such as the one that Actions gives a job.
func (c *Client) IsApp() bool { return c.app != nil || strings.HasPrefix(string(c.token), "ghs_") }

// Self returns the login that the client's writes appear under.
func (c *Client) Self(ctx context.Context) (Login, error) {
	if c.app != nil {
		return c.app.self(ctx)
	}
	return cached(&c.login, func() (Login, error) {
		if c.token == "" {
			return "", errors.New("no GitHub credential: set GITHUB_TOKEN or GH_TOKEN")
		}
		if c.IsApp() { // GET /user refuses installation tokens
			data, err := query[struct{ Viewer struct{ Login string } }](ctx, c, readMetadata, `query { viewer { login } }`, variables{})
			return botLogin(cmp.Or(data.Viewer.Login, "github-actions")), failed("read the token's App", err)
		}
		user, _, err := c.api(readMetadata).Users.Get(ctx, "")
		return Login(user.GetLogin()), failed("read the token's user", err)
	})
}

// GitToken returns the password for fetching over HTTPS as the user "x-access-token". An App's can only read this
// repository and has at least 20 minutes left. An anonymous client's is empty.
func (c *Client) GitToken(ctx context.Context) (string, error) {
	token, err := c.transport(readContents).credential.token(ctx)
	return token, c.failed(err, "authorize git")
}

func (c *Client) transport(needs scope) transport {
	t := transport{timing: c.timing, next: http.DefaultTransport, limiter: c.limiter, credential: c.token}
	if c.app != nil {
		t.credential = scopedToken{c, needs}
	}
	return t
}

// api returns a go-github client for one call that needs the given permissions.
func (c *Client) api(needs scope) *gh.Client { return c.transport(needs).client(c.endpoints.API) }

// failed names the repository and what was being done. It returns nil for nil.
func (c *Client) failed(err error, format string, args ...any) error {
	return failed(c.repo.String()+": "+fmt.Sprintf(format, args...), err)
}

// unlessGone treats the failure to delete something that does not exist as success.
func unlessGone(err error) error {
	if IsNotFound(err) {
		return nil
	}
	return err
}

// post sends a request that go-github has no method for.
func post[Answer, Request any](ctx context.Context, api *gh.Client, address string, body Request) (Answer, error) {
	var answer Answer
	request, err := api.NewRequest(http.MethodPost, address, body)
	if err == nil {
		_, err = api.Do(ctx, request, &answer)
	}
	return answer, err
}

// pager fetches one page of a list.
type pager[T any] func(gh.ListOptions) ([]T, *gh.Response, error)

// collect converts the items of every page from first on.
func collect[T, U any](first int, fetch pager[T], convert func(T) U) ([]U, error) {
	var all []U
	for page := first; ; {
		items, response, err := fetch(gh.ListOptions{Page: page, PerPage: pageSize})
		if err != nil {
			return nil, err
		}
		all = append(all, converted(items, convert)...)
		if response.NextPage <= page {
			return all, nil
		}
		page = response.NextPage
	}
}

func converted[T, U any](items []T, convert func(T) U) []U {
	result := make([]U, len(items))
	for i, item := range items {
		result[i] = convert(item)
	}
	return result
}

// optional leaves a zero value out of a request.
func optional[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
