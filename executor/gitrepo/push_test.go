package gitrepo_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"everyline/bot/github/standin"
	"everyline/digest"
	"everyline/executor"
	"everyline/executor/gitrepo"
)

// pusher is a GitHub with one commit, and a scratch repository over a mirror of it.
type pusher struct {
	t       *testing.T
	server  *standin.Server
	repo    *standin.Repo
	remote  gitrepo.Remote
	scratch *gitrepo.Scratch
	base    digest.ObjectID
	tokens  int
}

func newPusher(t *testing.T) *pusher {
	t.Helper()
	server, err := standin.Start(t.TempDir())
	is(t, err, nil)
	t.Cleanup(func() { _ = server.Close() })
	p := &pusher{t: t, server: server}
	p.repo, err = server.NewRepo("acme/parcels")
	is(t, err, nil)
	p.base, err = p.repo.Commit("main", "", files{"a": "a", "dir/b": "b", "other/c": "c"})
	is(t, err, nil)
	p.remote = gitrepo.Remote{URL: server.Endpoints().Server + "/acme/parcels.git", Token: func(context.Context) (string, error) {
		p.tokens++
		return server.Token(standin.Author), nil
	}}
	mirror := gitrepo.NewMirror(executor.Local{}, filepath.Join(t.TempDir(), "mirror"), os.Environ())
	is(t, mirror.Pin(t.Context(), p.remote, p.base), nil)
	p.scratch, err = mirror.Scratch(t.TempDir())
	is(t, err, nil)
	return p
}

func (p *pusher) commit(parent digest.ObjectID, content string) digest.ObjectID {
	p.t.Helper()
	blob := digest.ObjectID(plumbing.ComputeHash(plumbing.BlobObject, []byte(content)).String())
	is(p.t, p.scratch.WriteBlob(blob, int64(len(content)), func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }), nil)
	listing, err := p.scratch.Tree(parent).List(p.t.Context())
	is(p.t, err, nil)
	tree, err := listing.Edit([]gitrepo.Entry{{Path: "dir/b", Mode: digest.Regular, ID: blob}})
	is(p.t, err, nil)
	commit, err := p.scratch.WriteCommit(tree, parent, gitrepo.Authorship{Name: "a <b>\n", Message: content})
	is(p.t, err, nil)
	return commit
}

func (p *pusher) push(from, commit digest.ObjectID) error {
	return p.scratch.Push(p.t.Context(), p.remote, "everyline/1", from, commit)
}

func (p *pusher) configure(text string) {
	p.t.Helper()
	config, err := os.ReadFile(filepath.Join(p.repo.Dir(), "config"))
	is(p.t, errors.Join(err, os.WriteFile(filepath.Join(p.repo.Dir(), "config"), append(config, text...), 0o600)), nil)
}

func as[E error](t *testing.T, err error) E {
	t.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got error %v, want a %T", err, typed)
	}
	return typed
}

func TestPushSendsOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	p := newPusher(t)
	_, err := p.repo.Commit("main", "", files{"a": "a commit that the mirror has never seen"})
	is(t, err, nil)
	p.configure("[receive]\n\tunpackLimit = 1\n\tfsckObjects = true\n")
	packs := filepath.Join(p.repo.Dir(), "objects/pack")
	before, _ := filepath.Glob(packs + "/*.pack")
	tip, err := p.remote.Tip(t.Context(), "everyline/1")
	is(t, err, nil)
	equal(t, "a branch that is not there", tip, "")

	first, asked := p.commit(p.base, "first"), p.tokens
	is(t, p.push("", first), nil)
	equal(t, "tokens asked for", p.tokens, asked+1)
	after, _ := filepath.Glob(packs + "/*.pack")
	after = slices.DeleteFunc(after, func(pack string) bool { return slices.Contains(before, pack) })
	equal(t, "new packs", len(after), 1)
	pack, err := os.ReadFile(after[0])
	is(t, err, nil)
	equal(t, "objects: a commit, two trees and a blob", pack[11], 4)

	is(t, p.push("", first), nil)
	second := p.commit(first, "second")
	is(t, p.push(first, second), nil)
	tip, err = p.remote.Tip(t.Context(), "everyline/1")
	is(t, err, nil)
	equal(t, "the tip", tip, second)
	is(t, p.push(second, p.commit(p.base, "rewritten")), gitrepo.ErrNotFastForward)
}

func TestPushLeavesABranchThatMoved(t *testing.T) {
	t.Parallel()
	p := newPusher(t)
	ours := p.commit(p.base, "ours")
	equal(t, "gone", *as[*gitrepo.MovedError](t, p.push(p.base, ours)), gitrepo.MovedError{Branch: "everyline/1"})

	var race sync.Once
	p.server.Intercept(func(call string) standin.Fault {
		if strings.HasPrefix(call, "POST") {
			race.Do(func() { _, _ = p.repo.Commit("everyline/1", "main", files{"a": "theirs"}) })
		}
		return standin.Fault{}
	})
	for _, when := range []string{"during the push", "before it"} {
		equal(t, when, as[*gitrepo.MovedError](t, p.push("", ours)).Tip, p.repo.Tip("everyline/1"))
	}
}

func TestAPushWhoseAnswerIsLostCanBeRepeated(t *testing.T) {
	t.Parallel()
	p := newPusher(t)
	ours := p.commit(p.base, "ours")
	p.server.Intercept(func(call string) standin.Fault {
		if strings.HasPrefix(call, "POST") {
			return standin.LoseReply()
		}
		return standin.Fault{}
	})
	err := p.push("", ours)
	if _, refused := errors.AsType[*gitrepo.RefusedError](err); err == nil || refused {
		t.Errorf("an unknown outcome gives %v", err)
	}
	is(t, p.push("", ours), nil)
}

func TestARefusalCarriesTheServersWords(t *testing.T) {
	t.Parallel()
	p := newPusher(t)
	const words = "refusing to allow a GitHub App to create or update workflow"
	hooks := t.TempDir()
	is(t, os.WriteFile(filepath.Join(hooks, "pre-receive"), []byte("#!/bin/sh\necho "+words+"\nexit 1\n"), 0o700), nil)
	p.configure("[core]\n\thooksPath = " + hooks + "\n")
	ours := p.commit(p.base, "ours")
	equal(t, "a rejection", as[*gitrepo.RefusedError](t, p.push("", ours)).Words, "pre-receive hook declined\n"+words)

	p.remote.Token = func(context.Context) (string, error) { return p.server.Token(standin.Reader), nil }
	if as[*gitrepo.RefusedError](t, p.push("", ours)).Words == "" {
		t.Error("a token that may not write is refused without words")
	}
	equal(t, "the branch", p.repo.Tip("everyline/1"), "")
}

func TestPushFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	p := newPusher(t)
	redirect := httptest.NewServer(http.RedirectHandler(p.remote.URL+"/info/refs?service=git-receive-pack", http.StatusFound))
	defer redirect.Close()
	p.remote.URL = redirect.URL + "/acme/parcels.git"
	calls := len(p.server.Calls())
	if err := p.push("", p.commit(p.base, "ours")); err == nil || len(p.server.Calls()) != calls {
		t.Errorf("got error %v and the calls %v", err, p.server.Calls()[calls:])
	}
}

func TestAListingRefusesAPathThatIsThereTwice(t *testing.T) {
	t.Parallel()
	id := strings.Repeat("a", 40)
	if _, err := gitrepo.ParseListing(digest.ObjectID(id), "120000 blob "+id+" 4\ta\x00040000 tree "+id+" -\ta\x00"); err == nil {
		t.Error("a link and a folder share a name")
	}
}
