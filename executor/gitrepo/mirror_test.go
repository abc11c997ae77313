package gitrepo_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gofrs/flock"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gittest"
)

func TestMirrorFetchesEachCommitOnce(t *testing.T) {
	origin, rng := gittest.Change(t, files{"a": "1\n"}, files{"a": "2\n", ".gitattributes": "* -diff\n"})
	// As for a fork, no branch leads to the head.
	origin.Git("update-ref", "refs/pull/1/head", "HEAD")
	origin.Git("switch", "--quiet", "main")
	origin.Git("branch", "--delete", "--force", "change")
	spy, dir := &gittest.Spy{}, filepath.Join(t.TempDir(), "owner", "repo.git")
	remote := gitrepo.Remote{URL: "file://" + origin.Dir}

	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			equal(t, "error", gitrepo.NewMirror(spy, dir, origin.Env).Pin(t.Context(), remote, rng.Base, rng.Head, rng.Head), nil)
		})
	}
	workers.Wait()
	equal(t, "fetches", len(spy.Ran("fetch")), 1)

	mirror := gitrepo.NewMirror(spy, dir, origin.Env)
	pushed := origin.Commit(files{"b": "b\n"})
	is(t, os.WriteFile(filepath.Join(dir, "refs/pins", string(pushed)+".lock"), nil, 0o600), nil) // as a killed fetch leaves it
	is(t, mirror.Pin(t.Context(), remote, pushed), nil)

	is(t, os.RemoveAll(origin.Dir), nil)
	remote.Token = func(context.Context) (string, error) { return "", io.ErrNoProgress }
	fetching := flock.New(dir + ".lock")
	is(t, fetching.Lock(), nil)
	is(t, mirror.Pin(t.Context(), remote, rng.Head, pushed), nil) // without waiting for that fetch
	is(t, fetching.Close(), nil)
	measured, err := mirror.Range(t.Context(), pushed, rng.Head)
	is(t, err, nil)
	equal(t, "changes", changes(t, &mirror.Repo, measured), []string{".gitattributes added +* -diff", "a modified -1 +2"})

	is(t, mirror.Pin(t.Context(), remote, digest.ObjectID(strings.Repeat("1", 40))), io.ErrNoProgress)
	is(t, mirror.Pin(t.Context(), remote, "--upload-pack=x"), gitrepo.ErrUnknownRevision)
}

func TestMirrorSendsItsTokenOnlyToTheRemote(t *testing.T) {
	const token = "made-up-token"
	var sent, followed atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			followed.Store(true)
			return
		}
		_, password, _ := r.BasicAuth()
		sent.Store(password == token)
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	}))
	defer server.Close()

	spy, dir := &gittest.Spy{}, filepath.Join(t.TempDir(), "repo.git")
	remote := gitrepo.Remote{URL: server.URL + "/repo.git", Token: func(context.Context) (string, error) { return token, nil }}
	err := gitrepo.NewMirror(spy, dir, []string{"PATH=" + os.Getenv("PATH"), "OPENAI_API_KEY=made-up-key"}).
		Pin(t.Context(), remote, digest.ObjectID(strings.Repeat("1", 40)))
	failedInGit(t, err)
	equal(t, "sent", sent.Load(), true)
	equal(t, "redirect followed", followed.Load(), false)

	fetch := spy.Ran("fetch")[0]
	exposed := fmt.Sprint(fetch.Argv, err, everything(t, dir))
	for _, form := range []string{token, base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))} {
		equal(t, "token in arguments, error or files", strings.Contains(exposed, form), false)
	}
	equal(t, "our own secrets reach git", strings.Contains(fmt.Sprint(fetch.Env), "made-up-key"), false)
}
