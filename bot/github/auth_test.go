package github_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"everyline/bot/github"
	"everyline/bot/github/standin"
)

func TestNewAppNamesTheBadSetting(t *testing.T) {
	if _, err := github.NewApp(public, 1, []byte("not a key")); err == nil || !strings.Contains(err.Error(), "GITHUB_APP_PRIVATE_KEY") {
		t.Error(err)
	}
	if _, err := github.NewApp(public, 0, nil); err == nil || !strings.Contains(err.Error(), "GITHUB_APP_ID") {
		t.Error(err)
	}
}

func TestInstallation(t *testing.T) {
	f := newFixture(t)
	other := must(f.server.NewRepo("other/project"))
	equal(t, "installation", must(f.app.Installation(t.Context(), other.Name())), other.Installation())
	equal(t, "shared", other.Installation() == f.repo.Installation(), false)
	other.Uninstall()
	equal(t, "removed", github.IsNotFound(errOf(f.app.Installation(t.Context(), other.Name()))), true)
}

func TestTokensAreSharedBetweenClients(t *testing.T) {
	f := newFixture(t)
	var group errgroup.Group
	for range 8 {
		group.Go(func() error { return errOf(f.app.Client(f.repo.Installation(), f.repo.Name()).Pull(t.Context(), 1)) })
	}
	noError(t, group.Wait())
	equal(t, "tokens for one permission", f.calls("access_tokens"), 1)
	must(f.client.CreateComment(t.Context(), 1, "text"))
	equal(t, "tokens for two", f.calls("access_tokens"), 2)
}

func TestOneCallersCancellationDoesNotFailAnothersToken(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	left := make(chan struct{})
	f.fault("access_tokens", 1, standin.After(func() { cancel(); <-left }))
	equal(t, "cancelled", errors.Is(errOf(f.client.GitToken(ctx)), context.Canceled), true)
	close(left)
	must(f.client.GitToken(t.Context()))
	equal(t, "tokens", f.calls("access_tokens"), 1)
}

func TestGitTokenOnlyReadsItsRepository(t *testing.T) {
	f := newFixture(t)
	sibling := must(f.server.NewRepo("example/sibling"))
	token := must(f.client.GitToken(t.Context()))
	equal(t, "tip", must(f.withToken(token).BranchTip(t.Context(), "main")), f.base)
	equal(t, "write", status(errOf(f.withToken(token).CreateComment(t.Context(), 1, "text"))), 403)
	equal(t, "sibling", status(errOf(github.NewTokenClient(f.server.Endpoints(), token, sibling.Name()).Repository(t.Context()))), 404)
}

func TestTokensAreRenewed(t *testing.T) {
	f := newFixture(t)
	forGit := must(f.client.GitToken(t.Context()))
	must(f.client.CreateComment(t.Context(), 1, "before"))
	f.server.ExpireTokens()
	must(f.client.CreateComment(t.Context(), 1, "after"))
	equal(t, "comments", len(f.repo.Comments(1)), 2)

	f.server.SetTokenLifetime(10 * time.Minute)
	second := must(f.client.GitToken(t.Context()))
	equal(t, "git kept a revoked token", second == forGit, false)
	equal(t, "git kept a token near its end", must(f.client.GitToken(t.Context())) == second, false)

	f.fault("/pulls/1", 100, standin.Fail(401, "Bad credentials"))
	equal(t, "lasting 401", status(errOf(f.client.Pull(t.Context(), 1))), 401)
	equal(t, "attempts", f.calls("/pulls/1"), 5)
}

func TestANewTokenIsGivenTimeToReachGitHubsServers(t *testing.T) {
	f := newFixture(t)
	for i, fault := range []standin.Fault{standin.Fail(401, "Bad credentials"), standin.Fail(403, "Resource not accessible by integration")} {
		f.fault("/comments", 3, fault)
		must(f.app.Client(f.repo.Installation(), f.repo.Name()).CreateComment(t.Context(), 1, "once"))
		equal(t, "comments", len(f.repo.Comments(1)), i+1)
		f.fault("/comments", 1, fault)
		equal(t, "a token that is not ours fails at once", errOf(f.withToken(f.repo.ActionsToken()).CreateComment(t.Context(), 1, "never")) != nil, true)
	}

	const backoff = 20 * time.Millisecond
	app, began := must(github.NewApp(f.server.Endpoints(), f.server.AppID, f.server.PrivateKey, github.WithBackoff(backoff))), time.Now()
	must(app.Client(f.repo.Installation(), f.repo.Name()).PushToken(t.Context()))
	equal(t, "held back for a push", time.Since(began) >= 2*backoff, true)
}

func TestAFailureToMintIsNotTheCallsAnswer(t *testing.T) {
	f := newFixture(t)
	f.server.Withhold(standin.PullRequests)
	if _, _, err := f.client.Files(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "permissions") {
		t.Errorf("files: %v", err)
	}
	f.repo.Uninstall()
	equal(t, "permission", status(errOf(f.client.CanWrite(t.Context(), standin.Maintainer))), 404)
	equal(t, "delete", status(f.client.DeleteComment(t.Context(), 1)), 404)
}

func TestSelf(t *testing.T) {
	f := newFixture(t)
	for want, client := range map[github.Login]*github.Client{
		standin.Bot:        f.client,
		standin.Maintainer: f.withToken(f.server.Token(standin.Maintainer)),
		standin.ActionsBot: f.withToken(f.repo.ActionsToken()),
	} {
		equal(t, "login", must(client.Self(t.Context())), want)
		equal(t, "login again", must(client.Self(t.Context())), want)
		equal(t, "App", client.IsApp(), want.IsBot())
	}
	equal(t, "requests", len(f.server.Calls()), 3)
	equal(t, "anonymous fails", errOf(f.withToken("").Self(t.Context())) != nil, true)
}

func TestAnonymousReads(t *testing.T) {
	f := newFixture(t)
	equal(t, "private", github.IsNotFound(errOf(f.withToken("").Pull(t.Context(), 1))), true)
	f.repo.SetPublic(true)
	equal(t, "public", must(f.withToken("").Repository(t.Context())), github.Repository{DefaultBranch: "main"})
	equal(t, "write", status(errOf(f.withToken("").CreateComment(t.Context(), 1, "text"))), 401)
}

func TestCanWrite(t *testing.T) {
	f := newFixture(t)
	f.repo.SetPublic(true)
	f.repo.SetRole("triager", standin.RoleTriage)
	f.repo.SetRole("releaser", standin.RoleMaintain)
	for login, want := range map[github.Login]bool{
		standin.Maintainer: true, standin.Author: true, "releaser": true,
		standin.Reader: false, standin.Contributor: false, "triager": false, "other-app[bot]": false, "": false, "x/../maintainer": false,
	} {
		equal(t, string(login), must(f.client.CanWrite(t.Context(), login)), want)
	}
}

func status(err error) int {
	if answer, ok := errors.AsType[*github.Error](err); ok {
		return answer.Status
	}
	return 0
}
