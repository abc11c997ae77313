package bot_test

import (
	"context"
	"strings"
	"testing"

	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/digest"
)

// reviewWith reviews as the command line does, with no server.
func (p pull) reviewWith(ctx context.Context, token string, post bool) report.Review {
	engine := p.h.newEngine(must(p.h.connect(ctx)))
	client := github.NewTokenClient(engine.Endpoints, token, p.h.repo.Name())
	return must(engine.Review(ctx, task.Order{GitHub: client, Number: p.number, Post: post}))
}

func (p pull) wantStatuses(states ...string) standin.Status {
	p.h.Helper()
	var got []string
	statuses := p.h.repo.Statuses(p.head())
	for _, status := range statuses {
		p.h.equal("context", status.Context, "everyline/review")
		got = append(got, status.State)
	}
	p.h.equal("statuses", got, states)
	return statuses[len(statuses)-1]
}

func TestPostingWithAPersonalTokenSetsACommitStatus(t *testing.T) {
	h := prepare(t, onSQLite)
	p, token := h.open("a", holding(major)), h.hub.Token(standin.Maintainer)
	h.equal("verdict", p.reviewWith(t.Context(), token, false).Verdict, report.RequestChanges)
	for _, call := range h.hub.Calls() {
		if !strings.HasPrefix(call, "GET") && !strings.HasSuffix(call, "git-upload-pack") {
			t.Errorf("%s, though nothing was to be posted", call)
		}
	}

	result := p.reviewWith(t.Context(), token, true)
	review := p.wantReviews(1, "Changes requested")
	h.equal("author and address", []any{review.Author, review.URL}, []any{standin.Maintainer, result.URL})
	h.equal("link", p.wantStatuses("pending", "failure").TargetURL, review.URL)
	h.equal("check runs", len(h.repo.Checks(p.head())), 0)

	p.push(files{major.Path: "fixed = 1\n"})
	p.reviewWith(t.Context(), token, true)
	p.wantStatuses("pending", "success")
}

func TestAPersonsOwnPendingReviewIsNeverTouched(t *testing.T) {
	h := prepare(t, onSQLite)
	p, token := h.open("a", clean), h.hub.Token(standin.Maintainer)
	must(github.NewTokenClient(h.hub.Endpoints(), token, h.repo.Name()).CreatePendingReview(t.Context(), p.number, p.head(), "My notes", nil))
	h.contains(p.reviewWith(t.Context(), token, true).Refusal.Message, "unfinished review")
	p.wantStates(github.StatePending)
	p.wantStatuses("pending", "error")
}

func TestAnInterruptEndsTheCheckOfAnActionsJob(t *testing.T) {
	h := prepare(t, onSQLite)
	p := h.open("a", clean)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	reached, _ := h.model.hold()
	go func() {
		<-reached
		interrupt()
	}()
	h.equal("cause", p.reviewWith(ctx, h.repo.ActionsToken(), true).Refusal.Cause, digest.CauseStopped)
	runs := h.repo.Checks(p.head())
	h.equal("runs and conclusion", []any{len(runs), runs[0].Conclusion}, []any{1, github.Cancelled})
}
