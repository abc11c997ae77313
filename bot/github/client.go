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
	return token.Secret, c.failed(err, "authorize git")
}

func (c *Client) transport(needs scope) transport {
	t := transport{timing: c.timing, next: network, limiter: c.limiter, credential: c.token}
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

// unlessGone drops an error that says only that the thing does not exist.
func unlessGone(err error) error {
	if IsNotFound(err) {
		return nil
	}
	return err
}

// noBody is the body of a request that has none.
var noBody *struct{}

// call sends a request that go-github has no method or no fit type for. Its types declare every field of an answer,
// and one that GitHub has since widened, such as a repository's custom properties, would fail the whole call.
func call[Answer, Body any](ctx context.Context, api *gh.Client, method, address string, body *Body) (answer Answer, response *gh.Response, err error) {
	var request *http.Request
	if body == nil {
		request, err = api.NewRequest(method, address, nil)
	} else {
		request, err = api.NewRequest(method, address, body)
	}
	if err == nil {
		response, err = api.Do(ctx, request, &answer)
	}
	return answer, response, err
}

func get[Answer any](ctx context.Context, api *gh.Client, address string) (Answer, *gh.Response, error) {
	return call[Answer](ctx, api, http.MethodGet, address, noBody)
}

func post[Answer, Body any](ctx context.Context, api *gh.Client, address string, body *Body) (Answer, error) {
	answer, _, err := call[Answer](ctx, api, http.MethodPost, address, body)
	return answer, err
}

// path returns the address of something in the repository.
func (c *Client) path(format string, args ...any) string {
	return "repos/" + c.repo.String() + fmt.Sprintf(format, args...)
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
