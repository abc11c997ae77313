package bot_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"everyline/agents/llm"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
	"everyline/ledger/ledgertest"
	"everyline/ledger/redis"
)

func TestWhatArrivesWhileTheLedgerIsDownIsRecovered(t *testing.T) {
	var store *ledgertest.Redis
	h := prepare(t, func(t testing.TB) ledgertest.Connect {
		short := must(os.MkdirTemp("", "")) // as a socket's path must be
		t.Cleanup(func() { check(os.RemoveAll(short)) })
		store = ledgertest.DurableRedis(t, t.TempDir(), filepath.Join(short, "redis"))
		return func(ctx context.Context) (ledger.Store, error) { return redis.Open(ctx, store.URL) }
	})
	h.tune = quickRounds
	h.serve()
	p := h.open("a", clean)
	p.say("agent:help")

	store.Kill()
	review, describe := p.send("agent:review"), p.send("agent:describe")
	h.equal("statuses", []int{review.Status, describe.Status}, []int{http.StatusServiceUnavailable, http.StatusServiceUnavailable})
	check(store.Start())
	h.awaitAccepted(review)
	h.awaitAccepted(describe)
	h.settle()
	h.equal("tasks", len(h.tasks()), 3)
	p.wantReviews(1, "Approved")
	p.wantComments(1)
	h.contains(p.body(), "It adds tax.")
}

func TestCodingThatKillsEveryWorkerIsParked(t *testing.T) {
	h := prepare(t, onSQLite)
	issue := h.issue(standin.Author)
	issue.queue("agent:coding")
	// Those that only wind the task up die too.
	for range 6 {
		h.serveUntil(step{"coding.assignment", 1})
	}
	s := h.serveMortal(func(c ledger.Commit) bool {
		return strings.Contains(fmt.Sprintf("%s", c.Entries), `"type":"coding.assignment"`)
	})
	h.await("the end of the task, or of its worker", func() bool { return s.killed() || h.tasks()[0].Status == ledger.Done })
	issue.wantComments(1, "No change was made: 7 workers died on it")
	h.equal("model requests", len(h.model.Requests()), 0)
}

func TestTheAskerIsToldHoweverManyWorkersDie(t *testing.T) {
	h := prepare(t, onSQLite)
	p := h.open("a", clean)
	p.queue("agent:review")
	h.serveUntil(step{"review.digest", 1})
	for range 9 {
		h.serveUntil(step{"review.result", 1}, func(e *task.Engine, _ *llm.Config) { e.Backoff /= 100 })
	}
	h.serve(func(e *task.Engine, _ *llm.Config) { e.Backoff /= 100 })
	h.settle()
	// The third worker got the review out.
	p.wantReviews(1)
	p.wantCheck(github.Success)
}

func TestAFullLedgerStillAnswers(t *testing.T) {
	change := files{}
	for i := range 60 {
		change[fmt.Sprintf("%s/%d.py", strings.Repeat("d", i+1), i)] = fmt.Sprintf("x = %d\n", i)
	}
	// The ledger fills up just before each of these, none of which is small enough to do without a chunk.
	for event, posted := range map[ledger.EventType]bool{"review.digest": false, "review.result": true} {
		t.Run(string(event), func(t *testing.T) {
			h := prepare(t, onSQLite)
			p := h.open("a", change)
			p.queue("agent:review")
			h.serveUntil(step{event, 1})
			h.serve(func(e *task.Engine, _ *llm.Config) {
				e.Ledger = ledger.New(must(h.connect(t.Context())), ledger.Options{Lease: patience, BlobCap: 1})
			})
			h.eventually("the task to end", func() bool { return h.tasks()[0].Status == ledger.Done })
			if posted {
				p.wantReviews(1)
				p.wantCheck(github.Success)
			} else {
				p.wantRefusal(digest.CauseFailed, "the ledger is full")
			}
		})
	}
}

func TestAPullRequestThatGitHubDoesNotShowYetIsWaitedFor(t *testing.T) {
	h := start(t)
	p := h.open("a", clean)
	h.intercept("GET /pulls/1", first(2, standin.Fail(http.StatusNotFound, "Not Found")))
	p.event(github.ActionOpened)
	h.contains(p.body(), "It adds tax.")
}

func TestAFetchWithARevokedTokenGetsANewOne(t *testing.T) {
	h := prepare(t, onSQLite)
	p := h.open("a", clean)
	p.queue("agent:review")
	// The next server has an empty mirror and a target, and so needs git before it needs the API.
	h.serveUntil(step{"review.digest", 1})
	h.intercept("GET /info/refs", func(n int) standin.Fault {
		if n == 1 {
			h.hub.ExpireTokens()
		}
		return standin.Fault{}
	})
	h.serve()
	h.settle()
	p.wantReviews(1, "Approved")
}

func TestARunThatMayNotBeChangedIsOverruled(t *testing.T) {
	h := start(t)
	p := h.open("a", clean)
	p.say("agent:review")
	h.intercept(fmt.Sprint("PATCH /check-runs/", p.wantCheck(github.Success).ID), first(100, standin.Fail(http.StatusForbidden, "Only GitHub Actions may")))
	must(h.repo.Commit("next", "main", files{"next.py": "x = 1\n"}))
	check(h.repo.Retarget(p.number, "next"))
	p.event(github.ActionEdited)
	runs := h.repo.Checks(p.head())
	h.equal("the newest run", runs[len(runs)-1].Conclusion, github.ActionRequired)
}
