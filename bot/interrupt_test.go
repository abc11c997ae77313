package bot_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
)

func TestStop(t *testing.T) {
	h := start(t)
	p := h.open("a", clean)
	reached, _ := h.model.hold()
	p.send("agent:review")
	h.receive("the model", reached)
	p.say("agent:stop")

	p.wantReviews(0)
	p.wantComments(1, "Stopping 1 task")
	p.wantCheck(github.Cancelled, "maintainer asked")
	h.equal("outcome", h.history(task.KindReview).Task.Outcome, task.Stopped)
	h.contains(h.result().Files[0].Reason, "stopped")
}

func TestAStopDuringAWrite(t *testing.T) {
	for request, want := range map[string]github.Conclusion{
		"POST /check-runs": github.Cancelled, "POST /reviews": github.Cancelled, "POST /events": github.Success,
	} {
		t.Run(request, func(t *testing.T) {
			h := start(t)
			p := h.open("a", clean)
			reached, release := h.stall(request)
			p.send("agent:review")
			h.receive("the write", reached)
			p.send("agent:stop")
			h.await("the stop", func() bool { return h.tasks()[1].Status == ledger.Done })
			release()
			h.settle()
			p.wantCheck(want)
			h.equal("runs", len(h.repo.Checks(p.head())), 1)
			p.wantReviews(map[github.Conclusion]int{github.Success: 1}[want])
		})
	}
}

func throttled(seconds string) *llmtest.Answer {
	return &llmtest.Answer{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {seconds}}}
}

// awaitWaiting returns the first task once it waits.
func (h *harness) awaitWaiting() ledger.Task {
	h.Helper()
	h.await("the task to wait", func() bool { return h.tasks()[0].Status == ledger.Waiting })
	return h.tasks()[0]
}

func TestALastingRateLimitIsAVisibleWait(t *testing.T) {
	h := start(t)
	p := h.open("a", clean)
	h.model.play(func(llmtest.Request) *llmtest.Answer { return throttled("3600") })
	p.send("agent:review")
	h.equal("reason", h.awaitWaiting().WaitReason, "the model's rate limit")
	p.wantCheck(github.InProgress, "Waiting for the model's rate limit", "goes on at")
	p.say("agent:stop")
	p.wantCheck(github.Cancelled)
}

func TestALastingRateLimitOfGitHubIsAVisibleWait(t *testing.T) {
	h := start(t)
	p := h.open("a", clean)
	h.intercept("POST /reviews", first(1, standin.QuotaSpent(time.Hour)))
	p.send("agent:review")
	waiting := h.awaitWaiting()
	h.equal("reason", waiting.WaitReason, "GitHub's rate limit")
	h.equal("until GitHub's reset", waiting.WaitUntil.After(waiting.Created.Add(59*time.Minute)), true)
	p.wantCheck(github.InProgress)
	p.wantComments(0)
}

func TestRateLimitsAreWaitedOut(t *testing.T) {
	h := start(t)
	p := h.open("a", holding(major))
	var limited atomic.Bool
	h.model.play(func(r llmtest.Request) *llmtest.Answer {
		if r.Submit() == "submit_verification" && !limited.Swap(true) {
			return throttled("1")
		}
		return nil
	})
	// More limits than the client waits out by itself, and than the errors that a task may meet.
	h.intercept("POST /events", first(30, standin.RateLimit(0)))
	p.say("agent:review")
	p.wantReviews(1, "Changes requested")
	p.wantCheck(github.Failure)

	var titles []string
	for _, effect := range h.history(task.KindReview).Effects {
		if effect.Kind == "update check" {
			titles = append(titles, effect.Detail)
		}
	}
	h.equal("what the check said", titles[:2], []string{"Waiting for the model's rate limit", "Reading the change"})
}

func TestEachWriteLandsOnceWhateverBecomesOfItsAnswer(t *testing.T) {
	for name, fault := range map[string]standin.Fault{
		"5xx before": standin.Fail(http.StatusBadGateway, "Server Error"), "5xx after": standin.LoseReply(), "disconnected": standin.Disconnect(),
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t)
			p := h.open("a", holding(major))
			var seen sync.Map
			h.hub.Intercept(func(call string) standin.Fault {
				if _, again := seen.LoadOrStore(call, true); again || strings.HasPrefix(call, "GET") || !strings.Contains(call, " /repos/") {
					return standin.Fault{}
				}
				return fault
			})
			p.say("agent:review")
			p.wantReviews(1, "Commented inline")
			p.wantCheck(github.Failure)
			h.equal("runs", len(h.repo.Checks(p.head())), 1)
			h.after(h.repo.ReplyInThread(p.thread(major)[0].ID, standin.Author, "Why?"))
			h.equal("comments in the thread", len(p.thread(major)), 3)
			p.say("agent:help")
			p.wantComments(1)
			h.equal("reactions", len(h.repo.Reactions()), 3)
		})
	}
}

// appClient acts as the App, as an earlier worker's request that is still under way would.
func (h *harness) appClient() *github.Client {
	return must(github.NewApp(h.hub.Endpoints(), h.hub.AppID, h.hub.PrivateKey)).Client(h.repo.Installation(), h.repo.Name())
}

func TestADraftThatArrivesLate(t *testing.T) {
	h := start(t)
	p := h.open("a", holding(major))
	arrive := func() {
		marker := fmt.Sprintf("<!-- everyline:effect %s/review/0/draft/1 -->", h.tasks()[0].ID)
		must(h.appClient().CreatePendingReview(t.Context(), p.number, p.head(), marker, nil))
	}
	// Between the look for it and the next attempt, it is taken up.
	h.intercept("POST /reviews", func(n int) standin.Fault {
		if n == 2 {
			arrive()
		}
		return first(1, standin.Fail(http.StatusGatewayTimeout, "Timeout"))(n)
	})
	p.say("agent:review")
	p.wantReviews(1, major.Body)

	// After the review, it blocks neither the next review nor a reply.
	arrive()
	p.say("agent:review")
	p.wantReviews(2)
	arrive()
	h.after(h.repo.ReplyInThread(p.thread(major)[0].ID, standin.Author, "Why?"))
	h.equal("comments in the thread", len(p.thread(major)), 3)
	p.wantReviews(2)
}

func TestACommentThatArrivesLateIsRemoved(t *testing.T) {
	h := start(t)
	p := h.open("a", clean)
	h.intercept("POST /comments", func(n int) standin.Fault {
		marker := fmt.Sprintf("<!-- everyline:effect %s/help/1 -->", h.tasks()[0].ID)
		switch n {
		case 1:
			must(h.repo.Comment(p.number, standin.Reader, marker)) // only the App's own markers count
			return standin.Fail(http.StatusGatewayTimeout, "Timeout")
		case 2:
			must(h.appClient().CreateComment(t.Context(), p.number, marker))
		}
		return standin.Fault{}
	})
	p.say("agent:help")
	p.wantComments(1, "`agent:review`")
	h.equal("comments", len(h.repo.Comments(p.number)), 3)
}

func TestDailyCapsHoldAcrossServers(t *testing.T) {
	for name, store := range storages {
		t.Run(name, func(t *testing.T) {
			h := prepare(t, store)
			capped := func(e *task.Engine, _ *llm.Config) { e.Limits.Daily = 700_000 }
			h.configure("review:\n  daily_tokens: 400000\n")
			h.model.play(func(llmtest.Request) *llmtest.Answer {
				answer := findings()
				answer.PromptTokens = 400_000
				return answer
			})
			day := time.Now().UTC().YearDay()
			one, two, sibling := h.open("a", clean), h.open("b", files{"b.py": "b = 1\n"}), h.in(h.newRepo("acme/books"))
			three, four := sibling.open("a", clean), sibling.open("b", files{"b.py": "b = 1\n"})

			earlier := h.serve(capped)
			one.say("agent:review")
			earlier.stop()
			h.serve(capped)
			two.say("agent:review")
			three.say("agent:review")
			four.say("agent:review")
			if time.Now().UTC().YearDay() != day {
				return // the caps began anew
			}
			two.wantComments(1, "daily cap", "review.daily_tokens")
			four.wantRefusal(digest.CauseBudget, "EVERYLINE_DAILY_TOKENS")
			h.equal("requests for what was refused", h.model.shown("b = 1"), 0)
		})
	}
}
