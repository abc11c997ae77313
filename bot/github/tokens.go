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
	writePulls         = scope{Pulls: write}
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

type mintedToken struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// tokenCache holds an App's installation tokens, and mints each once however many calls wait for it.
type tokenCache struct {
	minting singleflight.Group

	mu     sync.Mutex
	tokens map[tokenKey]mintedToken
}

func (c *tokenCache) get(ctx context.Context, key tokenKey, mint func(context.Context) (mintedToken, error)) (string, error) {
	if token, ok := c.fresh(key); ok {
		return token, nil
	}
	done := c.minting.DoChan(fmt.Sprint(key), func() (any, error) {
		if token, ok := c.fresh(key); ok {
			return token, nil
		}
		// Others may be waiting too, so the first caller's cancellation must not end it. The time-out does.
		minted, err := mint(context.WithoutCancel(ctx))
		if err == nil {
			c.put(key, minted)
		}
		return minted.Token, err
	})
	select {
	case result := <-done:
		return result.Val.(string), result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (c *tokenCache) fresh(key tokenKey) (string, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	minted, ok := c.tokens[key]
	return minted.Token, ok && time.Until(minted.ExpiresAt) > renewBefore
}

// put stores a token. In a full cache it takes the place of the one that expires first.
func (c *tokenCache) put(key tokenKey, minted mintedToken) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tokens[key] = minted
	if len(c.tokens) <= mostTokens {
		return
	}
	oldest := key
	for other, token := range c.tokens {
		if token.ExpiresAt.Before(c.tokens[oldest].ExpiresAt) {
			oldest = other
		}
	}
	delete(c.tokens, oldest)
}

// discard drops a refused token and the repository's others. What revoked one has revoked them all, and the one
// that git uses would never be seen to fail here.
func (c *tokenCache) discard(key tokenKey, token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tokens[key].Token != token {
		return
	}
	maps.DeleteFunc(c.tokens, func(other tokenKey, _ mintedToken) bool {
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

func (s scopedToken) token(ctx context.Context) (string, error) {
	return s.client.app.tokens.get(ctx, s.key(), s.mint)
}

func (s scopedToken) discard(token string) bool {
	s.client.app.tokens.discard(s.key(), token)
	return true
}

// mint builds its own request, because go-github's has no field for the merge queue permission.
func (s scopedToken) mint(ctx context.Context) (mintedToken, error) {
	signed := s.client.app.signed
	signed.limiter, signed.repeatable = s.client.limiter, true
	request := struct {
		Repositories []string `json:"repositories"`
		Permissions  scope    `json:"permissions"`
	}{[]string{s.client.repo.Name}, s.scope}
	path := fmt.Sprintf("app/installations/%d/access_tokens", s.client.installation)
	minted, err := post[mintedToken](ctx, signed.client(s.client.endpoints.API), path, request)
	if err == nil && minted.Token == "" {
		err = errors.New("the answer holds no token")
	}
	if err != nil {
		doing := "mint a token"
		if answerTo(err).Status == http.StatusUnprocessableEntity {
			doing += " (the installation must cover the repository and have accepted the App's permissions)"
		}
		return mintedToken{}, tokenError{failed(doing, err)}
	}
	return minted, nil
}
