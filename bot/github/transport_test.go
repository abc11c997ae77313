package github_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/digest"
)

// scripted returns a client of a server that answers as the stand-in never would.
func scripted(t *testing.T, handler http.HandlerFunc, options ...github.Option) *github.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return github.NewTokenClient(must(github.Endpoints{API: server.URL}.Resolve()), "ghp_secret", here, append(options, quick)...)
}

func TestReadsAreRetried(t *testing.T) {
	f := newFixture(t)
	f.fault("/issues/1", 3, standin.Fail(503, "Unavailable"))
	must(f.client.Issue(t.Context(), 1))
	f.fault("/graphql", 3, standin.Disconnect())
	must(f.client.Threads(t.Context(), 1))
	f.fault("access_tokens", 3, standin.LoseReply())
	must(f.client.GitToken(t.Context()))

	f.fault("/reviews", 100, standin.Fail(500, "Server Error"))
	equal(t, "transient", github.IsTransient(errOf(f.client.Reviews(t.Context(), 1))), true)
	equal(t, "attempts", f.calls("/reviews"), 4)
}

func TestWritesAreNotRepeatedAfterAnUnknownOutcome(t *testing.T) {
	f := newFixture(t)
	for i, fault := range []standin.Fault{standin.LoseReply(), standin.Disconnect()} {
		f.fault("/comments", 1, fault)
		_, err := f.client.CreateComment(t.Context(), 1, "once")
		var outcome interface{ Rejected() bool }
		if !github.IsTransient(err) || errors.As(err, &outcome) && outcome.Rejected() {
			t.Errorf("got %v, want an unknown outcome", err)
		}
		equal(t, "comments", len(f.repo.Comments(1)), i+1)
	}
	f.fault("/graphql", 1, standin.LoseReply())
	equal(t, "mutation", github.IsTransient(f.client.ResolveThread(t.Context(), "any")), true)
}

func TestShortRateLimitsAreWaitedOut(t *testing.T) {
	f := newFixture(t)
	f.fault("/comments", 2, standin.RateLimit(0))
	equal(t, "resent body", must(f.client.CreateComment(t.Context(), 1, "once")).Body, "once")
	equal(t, "comments", len(f.repo.Comments(1)), 1)
	f.fault("/graphql", 1, standin.QuotaSpent(0))
	must(f.client.Threads(t.Context(), 1))

	f.fault("/reviews", 100, standin.RateLimit(0))
	_, limited := errors.AsType[*github.RateLimitError](errOf(f.client.Reviews(t.Context(), 1)))
	equal(t, "a limit that never lifts", limited, true)
}

func TestLongRateLimitsHoldTheInstallation(t *testing.T) {
	for name, fault := range map[string]standin.Fault{
		"primary":          standin.QuotaSpent(time.Hour),
		"secondary":        standin.RateLimit(time.Hour),
		"with no end, 403": standin.Fail(403, "You have exceeded a secondary rate limit"),
		"with no end, 422": standin.Fail(422, "Validation Failed: was submitted too quickly"),
		"with no end, 429": standin.Fail(429, "Too Many Requests"),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			sibling, other := must(f.server.NewRepo("example/sibling")), must(f.server.NewRepo("other/project"))
			for _, route := range []string{"access_tokens", "/graphql", "/pulls/1"} {
				app := must(github.NewApp(f.server.Endpoints(), f.server.AppID, f.server.PrivateKey))
				client := app.Client(f.repo.Installation(), f.repo.Name())
				f.fault(route, 1, fault)
				err := errors.Join(errOf(client.Threads(t.Context(), 1)), errOf(client.Pull(t.Context(), 1)))
				limit, ok := errors.AsType[*github.RateLimitError](err)
				if !ok || !limit.Rejected() || !limit.Until.After(time.Now()) || github.IsTransient(err) {
					t.Fatalf("%s: got %v", route, err)
				}
				before := len(f.server.Calls())
				_, held := errors.AsType[*github.RateLimitError](errOf(app.Client(sibling.Installation(), sibling.Name()).Repository(t.Context())))
				equal(t, "same installation", held, true)
				equal(t, "requests while limited", len(f.server.Calls()), before)
				must(app.Client(other.Installation(), other.Name()).Repository(t.Context()))
			}
		})
	}
}

func TestAForbiddenCallIsNoRateLimit(t *testing.T) {
	f := newFixture(t)
	f.fault("/pulls/1", 100, standin.Fail(403, "Resource not accessible by integration"))
	equal(t, "status", status(errOf(f.client.Pull(t.Context(), 1))), 403)
	f.server.Intercept(nil)
	must(f.client.Pull(t.Context(), 1))
}

func TestRequestsTimeOut(t *testing.T) {
	client := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "{")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}, github.WithTimeout(10*time.Millisecond))
	equal(t, "transient", github.IsTransient(errOf(client.Repository(t.Context()))), true)
}

func TestRedirects(t *testing.T) {
	var reached atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer elsewhere.Close()
	client := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/repos/example/project":
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		case "/repos/example/project/issues/1/comments":
			http.Redirect(w, r, "/renamed", http.StatusTemporaryRedirect)
		case "/repos/example/project/issues/2/comments":
			http.Redirect(w, r, "/renamed", http.StatusMovedPermanently)
		default:
			equal(t, "credential", r.Header.Get("Authorization"), "Bearer ghp_secret")
			must(io.Copy(w, r.Body))
		}
	})
	equal(t, "to another host", status(errOf(client.Repository(t.Context()))), 302)
	equal(t, "the other host was reached", reached.Load(), false)
	equal(t, "on the same host", must(client.CreateComment(t.Context(), 1, "text")).Body, "text")
	equal(t, "of a write into a read", status(errOf(client.CreateComment(t.Context(), 2, "text"))), 301)
}

func TestErrorsHoldNoCredential(t *testing.T) {
	client := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"message": "cannot read %s"}`, r.Header.Get("Authorization"))
	})
	equal(t, "error", errOf(client.Repository(t.Context())).Error(),
		"example/project: read the repository: GitHub answered 400: cannot read Bearer [redacted]")
}

func TestEmptyAnswers(t *testing.T) {
	client := scripted(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data": {}}`) })
	equal(t, "threads", len(must(client.Threads(t.Context(), 1))), 0)
	equal(t, "queue", len(must(client.QueuedPulls(t.Context(), "main"))), 0)
	for _, err := range []error{errOf(client.Pull(t.Context(), 1)), errOf(client.BranchTip(t.Context(), "main"))} {
		if err == nil || !strings.Contains(err.Error(), "commit id") {
			t.Errorf("got %v, want a missing commit id", err)
		}
	}
}

func TestFieldsThatWeDoNotUseCannotFailACall(t *testing.T) {
	const repository = `{"full_name": "example/project", "default_branch": "main", "custom_properties": {"teams": ["a", "b"], "audited": true}}`
	commit := strings.Repeat("a", 40)
	side := fmt.Sprintf(`{"ref": "fix", "sha": %q, "repo": %s}`, commit, repository)
	pull := fmt.Sprintf(`{"number": 1, "body": null, "user": null, "labels": ["bug"], "head": %s, "base": %s}`, side, side)
	client := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/repos/example/project":
			fmt.Fprint(w, repository)
		case r.URL.RawQuery != "":
			fmt.Fprint(w, "["+pull+"]")
		default:
			fmt.Fprint(w, pull)
		}
	})
	want := github.Pull{Number: 1, Head: digest.ObjectID(commit), Base: digest.ObjectID(commit), BaseRef: "fix", Branch: "fix"}
	equal(t, "repository", must(client.Repository(t.Context())).DefaultBranch, "main")
	equal(t, "issue", must(client.Issue(t.Context(), 1)), github.Issue{Number: 1})
	equal(t, "pull", must(client.Pull(t.Context(), 1)), want)
	equal(t, "listed", must(client.OpenPullsAt(t.Context(), want.Head)), []github.Pull{want})
	equal(t, "opened", must(client.OpenPull(t.Context(), github.Proposal{})), want)
	noError(t, client.SetBody(t.Context(), 1, "text"))
}

func TestCanMaintain(t *testing.T) {
	for answer, want := range map[string]bool{
		`{"permission": "write", "role_name": "maintain", "user": null}`:                                 true,
		`{"permission": "write", "role_name": "releaser", "user": {"permissions": {"maintain": true}}}`:  true,
		`{"permission": "write", "role_name": "releaser", "user": {"permissions": {"maintain": false}}}`: false,
		`{"permission": "admin", "role_name": "admin", "user": {}}`:                                      true,
		`{"permission": "write", "role_name": "write", "user": {}}`:                                      false,
	} {
		client := scripted(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) })
		equal(t, answer, must(client.CanMaintain(t.Context(), "someone")), want)
	}
}
