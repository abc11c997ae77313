package github

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/golang-jwt/jwt/v4"
	gh "github.com/google/go-github/v62/github"
)

// App is a GitHub App. Keep one for the life of the process: its clients share its tokens and rate limits.
type App struct {
	id        int64
	endpoints Endpoints
	signed    transport // authenticates as the App itself
	tokens    tokenCache
	login     atomic.Pointer[Login]

	mu       sync.Mutex
	limiters map[InstallationID]*limiter
}

// NewApp checks the App's id and PEM private key. It sends no request.
func NewApp(e Endpoints, id int64, pem []byte, options ...Option) (*App, error) {
	e, err := e.Resolve()
	if err != nil {
		return nil, err
	}
	if id <= 0 {
		return nil, errors.New("GITHUB_APP_ID must be the App's number")
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM(pem)
	if err != nil {
		return nil, errors.New("the key in GITHUB_APP_PRIVATE_KEY or GITHUB_APP_PRIVATE_KEY_FILE is not an RSA private key in PEM form")
	}
	signer := lenientSigner{ghinstallation.NewRSASigner(jwt.SigningMethodRS256, key), id}
	signing, err := ghinstallation.NewAppsTransportWithOptions(network, id, ghinstallation.WithSigner(signer))
	if err != nil {
		return nil, fmt.Errorf("set up App %d: %w", id, err)
	}
	return &App{
		id:        id,
		endpoints: e,
		signed:    transport{timing: newTiming(options), next: signing, limiter: newLimiter(), credential: fixedToken("")},
		tokens:    tokenCache{tokens: map[tokenKey]token{}},
		limiters:  map[InstallationID]*limiter{},
	}, nil
}

// lenientSigner replaces ghinstallation's two-minute claims, which a clock 90 seconds slow cannot satisfy, with
// most of the ten minutes that GitHub allows.
type lenientSigner struct {
	signer ghinstallation.Signer
	appID  int64
}

func (s lenientSigner) Sign(jwt.Claims) (string, error) {
	now := time.Now().Truncate(time.Second)
	return s.signer.Sign(jwt.RegisteredClaims{
		Issuer:    strconv.FormatInt(s.appID, 10),
		IssuedAt:  jwt.NewNumericDate(now.Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(now.Add(8 * time.Minute)),
	})
}

// Installation returns the installation that covers the repository. If there is none, [IsNotFound] holds.
func (a *App) Installation(ctx context.Context, repo Repo) (InstallationID, error) {
	installation, _, err := a.api().Apps.FindRepositoryInstallation(ctx, repo.Owner, repo.Name)
	return InstallationID(installation.GetID()), failed("find the App's installation on "+repo.String(), err)
}

// Client returns a client that acts as the App in one repository of an installation. It sends no request.
func (a *App) Client(installation InstallationID, repo Repo) *Client {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.limiters[installation] == nil {
		a.limiters[installation] = newLimiter()
	}
	return &Client{
		endpoints:    a.endpoints,
		repo:         repo,
		timing:       a.signed.timing,
		limiter:      a.limiters[installation],
		app:          a,
		installation: installation,
	}
}

func (a *App) api() *gh.Client { return a.signed.client(a.endpoints.API) }

func (a *App) self(ctx context.Context) (Login, error) {
	return cached(&a.login, func() (Login, error) {
		app, _, err := a.api().Apps.Get(ctx, "")
		return botLogin(app.GetSlug()), failed("read the App's name", err)
	})
}

// cached returns the stored value, and looks it up until a lookup has succeeded.
func cached[T any](stored *atomic.Pointer[T], lookUp func() (T, error)) (T, error) {
	if value := stored.Load(); value != nil {
		return *value, nil
	}
	value, err := lookUp()
	if err != nil {
		return *new(T), err
	}
	stored.Store(&value)
	return value, nil
}
