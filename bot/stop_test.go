package bot_test

import (
	"slices"
	"testing"

	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/ledger"
)

// stops are the ways to stop coding on an issue.
var stops = map[string]func(issue pull) standin.Delivery{
	"comment": func(issue pull) standin.Delivery { return issue.send("agent:stop") },
	"close": func(issue pull) standin.Delivery {
		return must(issue.h.repo.CloseIssue(issue.number, standin.Maintainer))
	},
	"unlabel": func(issue pull) standin.Delivery {
		return must(issue.h.repo.Unlabel(issue.number, standin.Maintainer, "Agent:Coding"))
	},
}

func TestAStopKeepsTheWork(t *testing.T) {
	for name, stop := range stops {
		t.Run(name, func(t *testing.T) {
			h, issue := startCoding(t, "")
			h.model.codes(mend, "sleep 600")
			must(h.repo.Label(issue.number, standin.Maintainer, "agent:coding"))
			h.await("the first turn", func() bool { return len(must(task.Turns.In(h.history(task.KindCode).Events))) > 0 })
			h.after(stop(issue), nil)
			h.contains(issue.comments()[0], "incomplete", "it was stopped", "count.py")
			h.wantNothingPushed()
		})
	}
}

func TestWhatDoesNotStopCoding(t *testing.T) {
	h := prepare(t, onSQLite)
	issue := h.issue(standin.Author)
	var late []standin.Delivery
	for _, stop := range stops {
		late = append(late, stop(issue))
	}
	h.serve(h.withSandbox)
	h.model.codes(mend)
	reached, release := h.stall("GET /repos/acme/shop/issues/1/comments")
	must(h.repo.Label(issue.number, standin.Maintainer, "agent:coding"))
	h.receive("the run", reached)
	must(h.repo.CloseIssue(issue.number, standin.Contributor))
	must(h.repo.Unlabel(issue.number, standin.Maintainer, "bug"))
	for _, d := range late {
		must(h.hub.Redeliver(d))
	}
	h.await("the stops", func() bool {
		return !slices.ContainsFunc(h.tasks(task.KindStop, task.KindCallOff), func(t ledger.Task) bool { return t.Status != ledger.Done })
	})
	h.equal("stops", len(h.tasks(task.KindStop, task.KindCallOff)), 4)
	release()
	h.settle()
	h.wantProposal(h.candidate())
}

func TestALateLabelYieldsToWhatCalledItOff(t *testing.T) {
	for _, name := range []string{"close", "unlabel"} {
		t.Run(name, func(t *testing.T) {
			h := prepare(t, onSQLite)
			issue := h.issue(standin.Author)
			label := must(h.repo.Label(issue.number, standin.Maintainer, "agent:coding"))
			h.serve(h.withSandbox)
			h.model.codes(mend)
			h.after(stops[name](issue), nil)
			h.after(h.hub.Redeliver(label))
			h.equal("outcome", h.history(task.KindCode).Task.Outcome, task.Stopped)
			h.equal("requests", len(h.model.Requests()), 0)
			h.wantNothingPushed()

			h.after(h.repo.Label(issue.number, standin.Maintainer, "agent:coding"))
			h.wantProposal(h.candidate())
		})
	}
}

func TestALateWaiverStopsTheRunningReview(t *testing.T) {
	h := prepare(t, onSQLite)
	p := h.open("a", holding(major))
	waiver := p.send("agent:waive It is urgent.")
	h.serve()
	reached, _ := h.model.hold()
	p.send("agent:review")
	h.receive("the model", reached)
	h.after(h.hub.Redeliver(waiver))
	p.wantReviews(0)
	p.wantCheck(github.Success, "waived")
}
