package github

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	gh "github.com/google/go-github/v62/github"

	"everyline/bot/clock"
)

const (
	mostRetries   = 3
	mostRedirects = 5
	largestAnswer = 64 << 20
)

// network holds the connections to GitHub. Without pings, one that a proxy or a firewall has silently dropped would
// go on taking every request until TCP gives up, many minutes later.
var network = func() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConnsPerHost, t.HTTP2 = mostInFlight, &http.HTTP2Config{SendPingTimeout: 15 * time.Second}
	return t
}()

// An Option changes how an [App] or a [Client] sends requests.
type Option func(*timing)

// WithBackoff sets the longest pause before a read is retried. It also spaces writes after a secondary rate limit,
// and scales the waits for a new token to take effect. The default is a second.
func WithBackoff(d time.Duration) Option { return func(t *timing) { t.backoff = d } }

// WithTimeout sets how long one request may take, its answer included. The default is 30 seconds.
func WithTimeout(d time.Duration) Option { return func(t *timing) { t.timeout = d } }

type timing struct{ backoff, timeout time.Duration }

func newTiming(options []Option) timing {
	t := timing{backoff: time.Second, timeout: 30 * time.Second}
	for _, option := range options {
		option(&t)
	}
	return t
}

// pause returns the wait before a retry: it doubles up to the back-off, less some jitter.
func (t timing) pause(retry int) time.Duration {
	d := t.backoff >> (mostRetries - retry)
	return d - rand.N(d/4+1)
}

// credential supplies the token of a request.
type credential interface {
	// token returns an empty secret if the request needs none.
	token(ctx context.Context) (token, error)
	// discard drops a token that GitHub refused, and reports whether another can be had.
	discard(refused token) bool
}

type fixedToken string

func (t fixedToken) token(context.Context) (token, error) { return token{Secret: string(t)}, nil }
func (fixedToken) discard(token) bool                     { return false }

// transport carries every request. It authenticates, waits, retries, and turns each failure into one of this
// package's errors, so go-github only ever sees a success or a redirect.
type transport struct {
	timing
	next       http.RoundTripper
	limiter    *limiter
	credential credential
	repeatable bool // a POST that does no harm when sent twice
	graphQL    bool // failures may come with status 200
}

// client returns a go-github client for one call. One that was kept would remember rate limits by itself, and
// refuse calls that the limiter would wait for.
func (t transport) client(api string) *gh.Client {
	client := gh.NewClient(&http.Client{Transport: t, CheckRedirect: checkRedirect})
	client.UserAgent = "everyline"
	client.BaseURL = &url.URL{Path: "/"}
	if base, err := url.Parse(api + "/"); err == nil {
		client.BaseURL = base
	}
	return client
}

// checkRedirect follows a renamed repository, but never to another host, and never by turning a write into a read.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > mostRedirects || !sameOrigin(next.URL, via[0].URL) || next.Method != via[0].Method {
		return &Error{Status: next.Response.StatusCode, Message: "a redirect that is not safe to follow; check GITHUB_API_URL"}
	}
	return nil
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		defer request.Body.Close()
	}
	ctx := request.Context()
	repeatable, spacing := true, time.Duration(0)
	if request.Method != http.MethodGet && !t.repeatable {
		repeatable, spacing = false, t.backoff
	}
	retries, limits, lags, renewed := 0, 0, 0, false
	for {
		if err := t.limiter.wait(ctx, spacing); err != nil {
			return nil, err
		}
		token, err := t.credential.token(ctx)
		if err != nil {
			return nil, err
		}
		response, err := t.send(request, token.Secret)
		var pause time.Duration
		_, limited := errors.AsType[*RateLimitError](err)
		switch {
		case limited && limits < mostRetries:
			limits++
		case answerTo(err).Status == http.StatusUnauthorized && !renewed && t.credential.discard(token):
			renewed = true
		case token.mayLag(err) && lags < mostRetries:
			lags++
			pause = time.Duration(lags) * t.backoff
		case repeatable && IsTransient(err) && retries < mostRetries:
			retries++
			pause = t.pause(retries)
		default:
			return response, err
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// send makes one attempt.
func (t transport) send(original *http.Request, token string) (*http.Response, error) {
	select {
	case t.limiter.slots <- struct{}{}:
		defer func() { <-t.limiter.slots }()
	case <-original.Context().Done():
		return nil, original.Context().Err()
	}
	ctx, cancel := context.WithTimeout(original.Context(), t.timeout)
	defer cancel()
	request := original.Clone(ctx)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, body, err := t.exchange(request)
	switch {
	case err != nil && original.Context().Err() != nil:
		return nil, original.Context().Err()
	case err != nil:
		return nil, networkError{err}
	case len(body) > largestAnswer:
		return nil, fmt.Errorf("the answer is larger than %d MiB", largestAnswer>>20)
	}
	if err := t.judge(request, response, body); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// exchange reads the whole answer, so that one which breaks off counts as a network failure.
func (t transport) exchange(request *http.Request) (response *http.Response, body []byte, err error) {
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, nil, err
		}
	}
	if response, err = t.next.RoundTrip(request); err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, largestAnswer+1))
	return response, body, err
}

// judge returns the error that an answer stands for, if any.
func (t transport) judge(request *http.Request, response *http.Response, body []byte) error {
	var answer *Error
	switch status := response.StatusCode; {
	case status == http.StatusOK && t.graphQL:
		answer = graphQLError(body)
	case status >= http.StatusMultipleChoices && !isRedirect(response):
		answer = errorOf(status, body)
	}
	if answer == nil {
		t.limiter.passed()
		return nil
	}
	if isRateLimit(answer, response.Header) {
		return t.limiter.hit(response.Header)
	}
	if secret := strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "); secret != "" {
		answer.Message = strings.ReplaceAll(answer.Message, secret, "[redacted]")
	}
	return answer
}

func isRedirect(response *http.Response) bool {
	switch response.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return response.Header.Get("Location") != ""
	default:
		return false
	}
}
