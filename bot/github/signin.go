package github

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const exchangeTimeout = 30 * time.Second

// SignIn lets people sign in through the App, by OAuth's code flow with PKCE.
type SignIn struct {
	Endpoints              Endpoints
	ClientID, ClientSecret string
	Callback               string // the whole address, as the App has it registered
}

// UserToken acts for one person, and reaches only what both they and the App can.
type UserToken string

// AuthorizeURL returns where a browser goes to sign in. The verifier is a secret of 43 to 128 letters and digits,
// which [SignIn.Exchange] needs again.
func (s SignIn) AuthorizeURL(state, verifier string) string {
	challenge := sha256.Sum256([]byte(verifier))
	return s.Endpoints.Server + "/login/oauth/authorize?" + url.Values{
		"client_id": {s.ClientID}, "redirect_uri": {s.Callback}, "state": {state},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])}, "code_challenge_method": {"S256"},
	}.Encode()
}

// Exchange trades the code that the browser brought back for a token. A code works once.
func (s SignIn) Exchange(ctx context.Context, code, verifier string) (UserToken, error) {
	token, err := s.exchange(ctx, url.Values{
		"client_id": {s.ClientID}, "client_secret": {s.ClientSecret}, "redirect_uri": {s.Callback}, "code": {code}, "code_verifier": {verifier},
	})
	return token, failed("complete the sign-in", err)
}

func (s SignIn) exchange(ctx context.Context, form url.Values) (UserToken, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Endpoints.Server+"/login/oauth/access_token", strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	// A redirect would take the client secret along.
	client := http.Client{Timeout: exchangeTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errorOf(response.StatusCode, nil)
	}
	var answer struct {
		Token UserToken `json:"access_token"`
		Error string    `json:"error"` // it comes with status 200
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&answer); err != nil {
		return "", err
	}
	if answer.Token == "" {
		return "", fmt.Errorf("GitHub answered %q", cmp.Or(answer.Error, "no token"))
	}
	return answer.Token, nil
}

// User returns whose token it is.
func (s SignIn) User(ctx context.Context, token UserToken) (Login, error) {
	return NewTokenClient(s.Endpoints, string(token), Repo{}).Self(ctx)
}

// CanRead reports whether the token's user can see a repository.
func (s SignIn) CanRead(ctx context.Context, token UserToken, repo Repo) (bool, error) {
	if token == "" {
		return false, errors.New("no user's token was given")
	}
	_, err := NewTokenClient(s.Endpoints, string(token), repo).Repository(ctx)
	// An organization's single sign-on and its address list answer 403.
	if IsNotFound(err) || answerTo(err).Status == http.StatusForbidden {
		return false, nil
	}
	return err == nil, err
}

// IsSignedOut reports whether err says that a token has expired or was revoked.
func IsSignedOut(err error) bool { return answerTo(err).Status == http.StatusUnauthorized }
