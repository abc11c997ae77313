package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"everyline/bot/github"
	"everyline/bot/task"
)

const (
	sessionLife    = 8 * time.Hour // that of GitHub's token
	attemptLife    = 10 * time.Minute
	defaultRecheck = 3 * time.Minute
	mostVerdicts   = 50_000
	loginPath      = "/auth/login"
)

// SignIn is what the pages need in order to know their visitors.
type SignIn struct {
	PublicURL              string
	ClientID, ClientSecret string
	// Secret, with ClientSecret, seals the sessions. All servers need the same, and changing either signs everybody out.
	Secret []byte
	// Recheck is how long GitHub's word on a visitor's access counts; 0 means three minutes.
	Recheck time.Duration
}

// Complete reports whether people can sign in.
func (s SignIn) Complete() bool { return s.PublicURL != "" && s.ClientID != "" && s.ClientSecret != "" }

// Hosted returns the pages of an App's server, for people who sign in with GitHub. Unless s is complete, they show nothing.
func Hosted(engine *task.Engine, s SignIn) (*Pages, error) {
	base := strings.TrimRight(s.PublicURL, "/")
	public, err := url.Parse(base)
	if err != nil || base != "" && (public.Host == "" || public.Scheme != "http" && public.Scheme != "https" || public.User != nil || strings.ContainsAny(base, "?#")) {
		return nil, errors.New("EVERYLINE_PUBLIC_URL must be an http or https address with no user, query or fragment")
	}
	if !s.Complete() {
		return newPages(engine, closed{}, public.Path), nil
	}
	m := &members{
		app: engine.App, public: base, recheck: cmp.Or(s.Recheck, defaultRecheck), verdicts: map[question]verdict{},
		oauth: github.SignIn{Endpoints: engine.Endpoints, ClientID: s.ClientID, ClientSecret: s.ClientSecret, Callback: base + github.CallbackPath},
	}
	secret, secure := slices.Concat([]byte(s.ClientSecret+"\x00"), s.Secret), public.Scheme == "https"
	var badSession, badAttempt error
	m.session, badSession = newCookie[visitor]("everyline-session", sessionLife, secure, secret)
	m.attempt, badAttempt = newCookie[attempt]("everyline-sign-in", attemptLife, secure, secret)
	p := newPages(engine, m, public.Path)
	p.mux.Handle("GET "+loginPath, p.open(m.begin))
	p.mux.Handle("GET "+github.CallbackPath, p.open(m.complete))
	p.mux.Handle("POST /auth/logout", p.open(m.end))
	return p, errors.Join(badSession, badAttempt, p.origins.AddTrustedOrigin(public.Scheme+"://"+public.Host))
}

// closed is the guard of a server on which nobody can sign in.
type closed struct{}

func (closed) identify(*http.Request) (visitor, error) {
	return visitor{}, &problem{
		Status: http.StatusForbidden, Title: "Sign-in is not set up",
		Text: "These pages stay closed until the server has EVERYLINE_PUBLIC_URL, GITHUB_APP_CLIENT_ID and GITHUB_APP_CLIENT_SECRET.",
	}
}

func (closed) mayRead(context.Context, visitor, home) (bool, error) { return false, nil }

// members is the guard that asks GitHub.
type members struct {
	app     *github.App
	oauth   github.SignIn
	public  string
	session sealedCookie[visitor]
	attempt sealedCookie[attempt]
	recheck time.Duration

	mu       sync.Mutex
	verdicts map[question]verdict
}

// attempt is a sign-in that this browser began.
type attempt struct{ State, Verifier, Next string }

type question struct {
	token github.UserToken
	home
}

type verdict struct {
	allowed bool
	expires time.Time
}

func (m *members) signInFirst(r *http.Request) *problem {
	next := "/runs"
	if r.Method == http.MethodGet {
		next = r.URL.RequestURI()
	}
	return &problem{
		Status: http.StatusUnauthorized, Title: "Sign in to see this", Text: "You will see the tasks of the repositories that you can read.",
		Next: link{"Sign in with GitHub", m.public + loginPath + "?next=" + url.QueryEscape(next)},
	}
}

func (m *members) identify(r *http.Request) (visitor, error) {
	v, valid := m.session.get(r)
	if !valid {
		return v, m.signInFirst(r)
	}
	// This is asked of every request, so that a revoked token gets the same answer for tasks that exist and that do not.
	live, err := m.remembered(question{token: v.Token}, func() (bool, error) {
		login, err := m.oauth.User(r.Context(), v.Token)
		if github.IsSignedOut(err) {
			return false, nil
		}
		return login.Equal(v.Login), err
	})
	if err == nil && !live {
		return visitor{}, m.signInFirst(r)
	}
	return v, err
}

// mayRead admits to a task only if the installation that ran it still has the repository. That leaves out tasks of the
// command line, and those of an earlier repository whose name someone else has taken.
func (m *members) mayRead(ctx context.Context, v visitor, h home) (bool, error) {
	repo, err := github.ParseRepo(h.repo)
	if h.tenant == "" || err != nil {
		return false, nil //nolint:nilerr // it is a checkout's path
	}
	return m.remembered(question{v.Token, h}, func() (bool, error) {
		readable, err := m.oauth.CanRead(ctx, v.Token, repo)
		if github.IsSignedOut(err) {
			return false, nil
		}
		if !readable {
			return false, err
		}
		installation, err := m.app.Installation(ctx, repo)
		if github.IsNotFound(err) {
			return false, nil
		}
		return task.TenantOf(installation) == h.tenant, err
	})
}

func (m *members) remembered(q question, ask func() (bool, error)) (bool, error) {
	m.mu.Lock()
	known, now := m.verdicts[q], time.Now()
	m.mu.Unlock()
	if now.Before(known.expires) {
		return known.allowed, nil
	}
	allowed, err := ask()
	if err != nil {
		return false, fmt.Errorf("check a visitor's access: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.verdicts) >= mostVerdicts {
		clear(m.verdicts)
	} else if q.repo == "" {
		maps.DeleteFunc(m.verdicts, func(_ question, old verdict) bool { return now.After(old.expires) })
	}
	m.verdicts[q] = verdict{allowed, now.Add(m.recheck)}
	return allowed, nil
}

func (m *members) begin(v visit) error {
	const longestNext = 2000 // a cookie holds 4,096 bytes
	a := attempt{State: rand.Text(), Verifier: rand.Text() + rand.Text(), Next: v.param("next")}
	if !strings.HasPrefix(a.Next, "/runs") || len(a.Next) > longestNext {
		a.Next = "/runs"
	}
	m.attempt.set(v.w, a)
	http.Redirect(v.w, v.r, m.oauth.AuthorizeURL(a.State, a.Verifier), http.StatusSeeOther)
	return nil
}

func (m *members) complete(v visit) error {
	failed := &problem{
		Status: http.StatusBadRequest, Title: "You are not signed in", Text: "The sign-in was cancelled, took too long, or began in another browser.",
		Next: link{"Sign in with GitHub", m.public + loginPath},
	}
	a, begun := m.attempt.get(v.r)
	if !begun || a.State != v.param("state") || v.param("code") == "" {
		return failed
	}
	m.attempt.clear(v.w)
	token, err := m.oauth.Exchange(v.ctx(), v.param("code"), a.Verifier)
	var login github.Login
	if err == nil {
		login, err = m.oauth.User(v.ctx(), token)
	}
	if err != nil {
		v.engine.Log.Warn("a sign-in failed", "error", err)
		failed.Text = "GitHub did not confirm the sign-in. The server's log has the reason."
		return failed
	}
	m.session.set(v.w, visitor{login, token})
	http.Redirect(v.w, v.r, m.public+a.Next, http.StatusSeeOther)
	return nil
}

func (m *members) end(v visit) error {
	m.session.clear(v.w)
	return v.redirect("/runs")
}
