package github_test

import (
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/digest"
)

var quick = github.WithBackoff(time.Millisecond)

// fixture is a stand-in with pull request 1, which changes lines 5 and 30 of code.txt, and the App's client for it.
type fixture struct {
	*testing.T
	server     *standin.Server
	repo       *standin.Repo
	app        *github.App
	client     *github.Client
	base, head digest.ObjectID
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{T: t, server: must(standin.Start(t.TempDir()))}
	t.Cleanup(func() { f.server.Close() })
	f.repo = must(f.server.NewRepo("example/project"))
	f.base = must(f.repo.Commit("main", "", map[string]string{"code.txt": numbered(40), "old.txt": "moves\n"}))
	changed := strings.NewReplacer("line 5\n", "five\n", "line 30\n", "thirty\n").Replace(numbered(40))
	f.head = must(f.repo.Commit("feature", "main", map[string]string{"code.txt": changed}))
	must(f.repo.OpenPull("feature", "main", "Spell two numbers", "", standin.Author))
	f.app = must(github.NewApp(f.server.Endpoints(), f.server.AppID, f.server.PrivateKey, quick))
	f.client = f.app.Client(f.repo.Installation(), f.repo.Name())
	return f
}

func numbered(lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "line %d\n", i+1)
	}
	return text.String()
}

func (f *fixture) withToken(token string) *github.Client {
	return github.NewTokenClient(f.server.Endpoints(), token, f.repo.Name(), quick)
}

// calls counts the requests that hold the text.
func (f *fixture) calls(text string) (count int) {
	for _, call := range f.server.Calls() {
		if strings.Contains(call, text) {
			count++
		}
	}
	return count
}

// fault applies to the next few requests that hold the text.
func (f *fixture) fault(text string, times int64, fault standin.Fault) {
	var seen atomic.Int64
	f.server.Intercept(func(call string) standin.Fault {
		if strings.Contains(call, text) && seen.Add(1) <= times {
			return fault
		}
		return standin.Fault{}
	})
}

func (f *fixture) publish(drafts ...github.Draft) github.Review {
	pending := must(f.client.CreatePendingReview(f.Context(), 1, f.head, "", drafts))
	return must(f.client.SubmitReview(f.Context(), 1, pending.ID, github.EventComment, "Verdict"))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func refused(t *testing.T, err error, reason string) {
	t.Helper()
	if !github.Refused(err, reason) {
		t.Errorf("got %v, want a refusal with %q", err, reason)
	}
}
