package github

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	renewBefore = 20 * time.Minute // what a token has left, at least, when it is handed out
	mostTokens  = 1024
	// replicationTime is how long after minting a token some of GitHub's servers may not know it, or its permissions.
	replicationTime = 10 * time.Second
)

type level string

const (
	read  level = "read"
	write level = "write"
)

// scope is the set of permissions that a token is minted with.
type scope struct {
	Checks      level `json:"checks,omitempty"`
	Contents    level `json:"contents,omitempty"`
	Issues      level `json:"issues,omitempty"`
	MergeQueues level `json:"merge_queues,omitempty"`
	Metadata    level `json:"metadata,omitempty"`
	Pulls       level `json:"pull_requests,omitempty"`
	Statuses    level `json:"statuses,omitempty"`
}

// The scopes of our calls. A conversation belongs to an issue or to a pull request, and a number does not say which.
var (
	readMetadata       = scope{Metadata: read}
	readContents       = scope{Contents: read}
	writeContents      = scope{Contents: write}
	proposePulls       = scope{Contents: write, Pulls: write}
	readPulls          = scope{Pulls: read}
	writePulls         = scope{Contents: read, Pulls: write} // GitHub checks that it may read both branches
	readConversations  = scope{Issues: read, Pulls: read}
	writeConversations = scope{Issues: write, Pulls: write}
	readChecks         = scope{Checks: read}
	writeChecks        = scope{Checks: write}
	writeStatuses      = scope{Statuses: write}
	resolveThreads     = scope{Contents: write, Pulls: write}
	readMergeQueue     = scope{Contents: read, MergeQueues: read, Pulls: read}
)

type tokenKey struct {
	installation InstallationID
	repo         string
	scope        scope
}

// token is a credential. One that we did not mint has no times.
type token struct {
	Secret    string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
	minted    time.Time
}

// mayLag reports whether err can mean that the token has not yet reached the server that answered.
func (t token) mayLag(err error) bool {
	answer := answerTo(err)
	return time.Since(t.minted) < replicationTime && (answer.Status == http.StatusUnauthorized ||
		answer.Status == http.StatusForbidden && containsFold(answer.Message, "not accessible by integration"))
}

// tokenCache holds an App's installation tokens, and mints each once however many calls wait for it.
type tokenCache struct {
	minting singleflight.Group

	mu     sync.Mutex
	tokens map[tokenKey]token
}

func (c *tokenCache) get(ctx context.Context, key tokenKey, mint func(context.Context) (token, error)) (token, error) {
	if kept, ok := c.fresh(key); ok {
		return kept, nil
	}
	done := c.minting.DoChan(fmt.Sprint(key), func() (any, error) {
		if kept, ok := c.fresh(key); ok {
			return kept, nil
		}
		// Others may be waiting too, so the first caller's cancellation must not end it. The time-out does.
		minted, err := mint(context.WithoutCancel(ctx))
		if err == nil {
			c.put(key, minted)
		}
		return minted, err
	})
	select {
	case result := <-done:
		return result.Val.(token), result.Err
	case <-ctx.Done():
		return token{}, ctx.Err()
	}
}

func (c *tokenCache) fresh(key tokenKey) (token, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept, ok := c.tokens[key]
	return kept, ok && time.Until(kept.ExpiresAt) > renewBefore
}

// put stores a token. In a full cache it takes the place of the one that expires first.
func (c *tokenCache) put(key tokenKey, minted token) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tokens[key] = minted
	if len(c.tokens) <= mostTokens {
		return
	}
	oldest := key
	for other, kept := range c.tokens {
		if kept.ExpiresAt.Before(c.tokens[oldest].ExpiresAt) {
			oldest = other
		}
	}
	delete(c.tokens, oldest)
}

// discard drops a refused token and the repository's others. What revoked one has revoked them all, and the one
// that git uses would never be seen to fail here.
func (c *tokenCache) discard(key tokenKey, refused token) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tokens[key].Secret != refused.Secret {
		return
	}
	maps.DeleteFunc(c.tokens, func(other tokenKey, _ token) bool {
		return other.installation == key.installation && other.repo == key.repo
	})
}

// scopedToken is the credential of an App's client for one scope.
type scopedToken struct {
	client *Client
	scope  scope
}

func (s scopedToken) key() tokenKey {
	return tokenKey{s.client.installation, s.client.repo.Key(), s.scope}
}

func (s scopedToken) token(ctx context.Context) (token, error) {
	return s.client.app.tokens.get(ctx, s.key(), s.mint)
}

func (s scopedToken) discard(refused token) bool {
	s.client.app.tokens.discard(s.key(), refused)
	return true
}

// mint builds its own request, because go-github's has no field for the merge queue permission.
func (s scopedToken) mint(ctx context.Context) (token, error) {
	signed := s.client.app.signed
	signed.limiter, signed.repeatable = s.client.limiter, true
	request := struct {
		Repositories []string `json:"repositories"`
		Permissions  scope    `json:"permissions"`
	}{[]string{s.client.repo.Name}, s.scope}
	path := fmt.Sprintf("app/installations/%d/access_tokens", s.client.installation)
	minted, err := post[token](ctx, signed.client(s.client.endpoints.API), path, &request)
	if err == nil && minted.Secret == "" {
		err = errors.New("the answer holds no token")
	}
	if err != nil {
		doing := "mint a token"
		if answerTo(err).Status == http.StatusUnprocessableEntity {
			doing += " (the installation must cover the repository and have accepted the App's permissions)"
		}
		return token{}, tokenError{failed(doing, err)}
	}
	minted.minted = time.Now()
	return minted, nil
}
