package github_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"everyline/bot/github"
	"everyline/bot/github/standin"
)

const secret = "It's a Secret to Everybody"

func signed(event, body, key string, headers ...string) *http.Request {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(body))
	r := httptest.NewRequest(http.MethodPost, "/webhook", strings.NewReader(body))
	r.Header.Set("X-GitHub-Event", event)
	r.Header.Set("X-GitHub-Delivery", "guid")
	r.Header.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func TestParseWebhook(t *testing.T) {
	const (
		repository = `"repository": {"full_name": "example/project"}`
		published  = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17" // GitHub's test vector
	)
	declared, undeclared := signed("ping", "{}", secret), signed("ping", "{}", secret)
	declared.ContentLength = 25<<20 + 1
	undeclared.ContentLength, undeclared.Body = -1, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat(" ", 25<<20+1))).Body
	form := "payload=" + url.QueryEscape(`{"issue": {"number": 1}, `+repository+`}`)
	for name, test := range map[string]struct {
		request *http.Request
		want    error
	}{
		"form":               {signed("issues", form, secret, "Content-Type", "application/x-www-form-urlencoded"), nil},
		"unknown event":      {signed("novelty", `{"action": 1, "sender": [], "comment": "text"}`, secret), nil},
		"signed, not JSON":   {signed("ping", "Hello, World!", "", "X-Hub-Signature-256", published), github.ErrPayload},
		"wrong secret":       {signed("ping", "{}", "other"), github.ErrSignature},
		"unsigned":           {signed("ping", "{}", secret, "X-Hub-Signature-256", ""), github.ErrSignature},
		"only SHA-1":         {signed("ping", "Hello, World!", secret, "X-Hub-Signature-256", "", "X-Hub-Signature", "sha1=01dc10d0c83e72ed246219cdd91669667fe2ca59"), github.ErrSignature},
		"declared too large": {declared, github.ErrTooLarge},
		"too large":          {undeclared, github.ErrTooLarge},
		"no GUID":            {signed("ping", "{}", secret, "X-GitHub-Delivery", ""), github.ErrPayload},
		"no repository":      {signed("issues", `{"issue": {"number": 1}}`, secret), github.ErrPayload},
		"bad repository":     {signed("issues", `{"issue": {}, "repository": {"full_name": "a/.."}}`, secret), github.ErrPayload},
		"no comment":         {signed("issue_comment", `{"issue": {"number": 1}, `+repository+`}`, secret), github.ErrPayload},
		"bad commit":         {signed("check_run", `{"check_run": {"head_sha": "--all"}, `+repository+`}`, secret), github.ErrPayload},
	} {
		if _, err := github.ParseWebhook(test.request, []byte(secret)); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
	equal(t, "empty secret", errOf(github.ParseWebhook(signed("ping", "{}", ""), nil)), github.ErrSignature)
}

func TestDeliveries(t *testing.T) {
	f := newFixture(t)
	received := make(chan github.Delivery, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received <- must(github.ParseWebhook(r, f.server.WebhookSecret))
		w.WriteHeader(http.StatusAccepted)
	}))
	defer receiver.Close()
	f.server.SetWebhook(receiver.URL)
	got := func(sent standin.Delivery, err error) github.Delivery {
		t.Helper()
		noError(t, err)
		delivery := <-received
		equal(t, "envelope", []any{sent.Status, delivery.GUID, delivery.Event, delivery.Repo, delivery.Installation},
			[]any{202, sent.GUID, sent.Event, f.repo.Name(), f.repo.Installation()})
		return delivery
	}

	sent, err := f.repo.Comment(1, standin.Maintainer, "agent:review")
	comment := got(sent, err)
	equal(t, "comment", []any{comment.Action, comment.Number, comment.OnPull, comment.Sender, comment.SenderIsBot, *comment.Comment},
		[]any{github.ActionCreated, 1, true, standin.Maintainer, false, github.DeliveredComment{ID: sent.Comment, Body: "agent:review"}})
	equal(t, "redelivery", got(f.server.Redeliver(sent)), comment)
	onIssue := got(f.repo.Comment(f.repo.OpenIssue("Bug", "", standin.Reader), standin.Bot, "text"))
	equal(t, "bot on an issue", onIssue.SenderIsBot && !onIssue.OnPull, true)

	f.publish(onLineFive)
	top := f.repo.Threads(1)[0].First
	equal(t, "reply", got(f.repo.ReplyInThread(top, standin.Author, "Why?")).Comment.InReplyTo, top)
	equal(t, "resolved", got(f.repo.ResolveThread(top, standin.Author)).Number, 1)

	head := must(f.repo.Commit("feature", "", map[string]string{"more.txt": "more\n"}))
	push := got(f.repo.PullEvent(1, github.ActionSynchronize, standin.Author))
	equal(t, "before", push.Before, f.head)
	equal(t, "pull", *push.Pull, must(f.client.Pull(t.Context(), 1)))
	release := must(f.repo.Commit("release", "main", nil))
	noError(t, f.repo.Retarget(1, "release"))
	for _, want := range []bool{true, false} {
		equal(t, "base changed", got(f.repo.PullEvent(1, github.ActionEdited, standin.Author)).BaseChanged, want)
	}

	id := must(f.client.CreateCheck(t.Context(), github.Check{Name: "everyline/review", Head: head, ExternalID: "1"}))
	equal(t, "run", *got(f.repo.Rerun(id, standin.Author)).Check, github.DeliveredCheck{Name: "everyline/review", ExternalID: "1", Head: head})
	equal(t, "suite", *got(f.repo.RerunAll(head, standin.Author)).Check, github.DeliveredCheck{Head: head})

	entry := must(f.repo.Enqueue(1))
	equal(t, "group", *got(f.repo.MergeGroupEvent(1, standin.Author)).MergeGroup,
		github.MergeGroup{Head: entry.GroupHead, Base: release, HeadRef: "gh-readonly-queue/release/pr-1-" + string(release), BaseRef: "release"})
}
