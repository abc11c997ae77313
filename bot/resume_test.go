package bot_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"everyline/agents/llm/llmtest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
)

func TestAWorkerKilledAtAnyPoint(t *testing.T) {
	// The effects are the reaction, the check run, the pending review, its submission and the check's conclusion.
	// A worker that dies before an effect's receipt has sent it.
	sent := func(n int) step { return step{ledger.EventReceipt, n} }
	for name, store := range storages {
		for i, steps := range [][]step{
			{{"admitted", 1}, {"target", 1}, sent(3)},
			{sent(1), {"review.digest", 1}, sent(4)},
			{sent(2), {"receipt", 1}, {"review.result", 1}},
			{{"check.standing", 1}, {"receipt", 2}, {"review.past", 1}},
			{{"check.runs", 1}, {"review.read", 1}, {"check.standing", 2}},
			{{"review.gated", 1}, {"review.overflow", 1}, sent(5)},
			{{ledger.EventAttempt, 3}, {"check.runs", 3}, {ledger.EventFinished, 1}},
		} {
			t.Run(fmt.Sprint(name, i), func(t *testing.T) {
				h := prepare(t, store)
				p := h.open("a", holding(major))
				p.queue("agent:review")
				for _, fatal := range steps {
					h.serveUntil(fatal)
				}
				h.serve()
				h.settle()

				p.wantReviews(1, "Changes requested: 1 major", "Commented inline")
				p.wantCheck(github.Failure)
				p.wantComments(0)
				h.equal("runs, threads and reactions", []int{len(h.repo.Checks(p.head())), len(h.repo.Threads(p.number)), len(h.repo.Reactions())}, []int{1, 1, 1})
				if !slices.ContainsFunc(steps, func(s step) bool { return s.event == "receipt" }) { // an answer died with its worker
					for _, r := range h.model.Requests() {
						if r.Submit() == "submit_findings" {
							h.equal("requests for one reading", h.model.shown(r.Text()), 1)
						}
					}
				}
			})
		}
	}
}

func TestFinishedUnitsAreNotPaidForAgain(t *testing.T) {
	for name, store := range storages {
		t.Run(name, func(t *testing.T) {
			h := prepare(t, store)
			p := h.open("a", bulk(8))
			// The model answers three requests, and the worker dies once those are on record.
			answered := make(chan string, 3)
			h.model.play(func(r llmtest.Request) *llmtest.Answer {
				select {
				case answered <- r.Text():
				default:
					<-t.Context().Done()
				}
				return nil
			})
			s := h.serve(smallWindow)
			p.send("agent:review --fresh")
			h.await("the receipts", func() bool { return len(must(task.Receipts.In(h.history(task.KindReview).Events))) == cap(answered) })
			s.kill()
			h.model.play(nil)
			h.serve(smallWindow)
			h.settle()

			p.wantReviews(1, "Read 8 of 8 files")
			for range cap(answered) {
				h.equal("requests for a finished unit", h.model.shown(<-answered), 1)
			}
		})
	}
}

func TestAShutdownHandsTheTaskOn(t *testing.T) {
	h := prepare(t, onSQLite)
	s, p := h.serve(), h.open("a", clean)
	reached, release := h.model.hold()
	p.send("agent:review")
	h.receive("the model", reached)
	s.stop()
	h.equal("status", h.tasks()[0].Status, ledger.Waiting)
	checkpoints := h.history(task.KindReview).Checkpoints
	h.equal("the last checkpoint", checkpoints[len(checkpoints)-1].Reason, "its worker shut down")
	release()
	h.serve()
	h.settle()
	p.wantReviews(1, "Approved")
	h.lacks(fmt.Sprint(h.history(task.KindReview).Checkpoints), string(ledger.Recovery))
}

func TestATaskThatKillsEveryWorkerIsRefused(t *testing.T) {
	h := prepare(t, onSQLite)
	p := h.open("a", clean)
	p.queue("agent:review")
	for range 4 {
		h.serveUntil(step{"review.digest", 1})
	}
	h.serve()
	h.settle()
	p.wantRefusal(digest.CauseFailed, "5 workers died")
}

func TestADismissalThatWasCutOffStillPassesTheCheck(t *testing.T) {
	h := prepare(t, onSQLite)
	s, p := h.serve(), h.open("a", holding(major))
	p.say("agent:review")
	s.stop()
	p.queue("agent:dismiss " + string(h.result().Findings[0].ID))
	h.serveUntil(step{ledger.EventIntent, 2})
	h.serve()
	h.settle()
	p.wantCheck(github.Success, "dismissed")
}

func TestAFindingDismissedWhileItsReviewWaitsDoesNotFailTheCheck(t *testing.T) {
	h := prepare(t, onSQLite)
	s, p := h.serve(), h.open("a", holding(major))
	p.say("agent:review")
	s.stop()
	resume := p.reviewSlowly(step{"review.gated", 1})
	must(h.repo.ReplyInThread(p.thread(major)[0].ID, standin.Author, "agent:dismiss"))
	h.await("the dismissal", func() bool { return h.tasks(task.KindDismiss)[0].Status == ledger.Done })
	resume()
	p.wantReviews(2)
	p.wantCheck(github.Success, "dismissed")
}

func TestTheDigestReportIsValidatedOnResume(t *testing.T) {
	type fields = map[string]any
	other := strings.Repeat("1", 40)
	for name, c := range map[string]struct {
		damage func(report fields)
		cause  digest.Cause // none if there is a verdict
	}{
		"malformed":     {func(r fields) { delete(r, "totals") }, digest.CauseMalformed},
		"another range": {func(r fields) { r["range"].(fields)["base"], r["target"].(fields)["base"] = other, other }, digest.CauseNotCanonical},
		"incomplete":    {func(r fields) { r["complete"], r["reason"], r["totals"] = false, "cut", nil }, digest.CauseIncomplete},
		"no range":      {func(r fields) { delete(r, "range") }, ""},
		"no range, another total": {func(r fields) {
			delete(r, "range")
			r["totals"].(fields)["additions"] = 1
		}, digest.CauseNotCanonical},
	} {
		t.Run(name, func(t *testing.T) {
			h := prepare(t, onSQLite)
			p := h.open("a", clean)
			p.queue("agent:review")
			h.serveUntil(step{"review.gated", 1})
			requests := len(h.model.Requests())

			// A log only grows, so the target and its reading are recorded anew, around the damaged report.
			run := must(h.ledger.Claim(t.Context(), ledger.Work))
			for _, event := range run.Events() {
				if slices.Contains([]ledger.EventType{"target", "review.digest", "review.read"}, event.Type) {
					var value fields
					check(json.Unmarshal(event.Data, &value))
					if event.Type == "review.digest" {
						c.damage(value)
					}
					check(ledger.NewTopic[fields](event.Type).Record(t.Context(), run, value))
				}
			}
			check(run.Defer(t.Context(), run.Task().Created, "tampered with"))
			h.serve()
			h.settle()

			h.equal("model requests", len(h.model.Requests()), requests)
			if c.cause != "" {
				p.wantRefusal(c.cause)
				return
			}
			p.wantReviews(1, "Approved")
			reports := must(task.DigestReports.In(h.history(task.KindReview).Events))
			h.equal("the rebuilt range", must(digest.ParseReport(reports[len(reports)-1])).Range, h.result().Range)
		})
	}
}

func TestAnIncrementalDigestNeverReplacesTheCanonicalOne(t *testing.T) {
	h := start(t)
	p := h.open("a", clean)
	base, middle, head := h.repo.Tip("main"), p.head(), p.push(files{"more.py": "more = 1\n"})
	h.model.play(func(r llmtest.Request) *llmtest.Answer {
		if bases := []string{string(middle), "--output=callers-text"}; r.Turn() < len(bases) {
			return call("diff_digest", map[string]any{"base": bases[r.Turn()]})
		}
		return nil
	})
	p.say("agent:review")

	p.wantReviews(1, "Read 2 of 2 files")
	whole, later := digest.Range{Base: base, Head: head}, digest.Range{Base: middle, Head: head}
	h.contains(h.log.String(), "review_digest_retained", "canonical="+whole.String(), "incremental="+later.String(), "review_digest_refused", "reason=option_like_base")
	h.lacks(h.log.String(), "callers-text")
	reports := must(task.DigestReports.In(h.history(task.KindReview).Events))
	h.equal("ranges on the ledger", []digest.Range{must(digest.ParseReport(reports[0])).Range, must(digest.ParseReport(reports[1])).Range}, []digest.Range{whole, later})
}
