package bot_test

import (
	"net/http"
	"testing"

	"everyline/agents/llm/llmtest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/ledger"
)

func TestWhoseChangesAreReviewedUnasked(t *testing.T) {
	for settings, want := range map[string]map[github.Login]int{
		"{auto: false}": {standin.Author: 0},
		"{auto: true, authors: {bots: [renovate]}}": {standin.Author: 1, "renovate[bot]": 1, "other[bot]": 0, standin.Contributor: 0},
		"{auto: true, authors: {outside: true}}":    {standin.Contributor: 1, "other[bot]": 0},
	} {
		t.Run(settings, func(t *testing.T) {
			h := start(t)
			h.configure("review: " + settings)
			for author, reviews := range want {
				// A pull request's own settings admit nobody.
				branch := "fork:" + string(author[:5])
				must(h.repo.Commit(branch, "main", files{".github/everyline.yml": "review: {auto: true, authors: {outside: true, bots: [other]}}"}))
				p := h.propose(branch, "main", author)
				h.after(h.repo.PullEvent(p.number, github.ActionOpened, author))
				p.wantReviews(reviews)
			}
		})
	}
}

func TestAutomaticReviewsOnReadyAndOnPush(t *testing.T) {
	h := start(t)
	h.configure("review: {auto: true}")
	p := h.open("a", clean)
	check(h.repo.SetDraft(p.number, true))
	p.event(github.ActionOpened)
	p.wantReviews(0)
	check(h.repo.SetDraft(p.number, false))
	p.event(github.ActionReadyForReview)
	p.event(github.ActionEdited)
	p.wantReviews(1, "Approved")

	// GitHub describes the old head for longer than other errors are borne.
	check(h.repo.SetFaults(standin.Faults{StaleHead: true}))
	p.push(holding(major))
	h.intercept("GET /pulls/1", func(n int) standin.Fault {
		if n == 8 {
			check(h.repo.SetFaults(standin.Faults{}))
		}
		return standin.Fault{}
	})
	p.event(github.ActionSynchronize)
	h.equal("commit", p.wantReviews(2, "Changes requested").Commit, p.head())
}

func TestANewerPushReplacesTheRunningReview(t *testing.T) {
	h := start(t)
	h.configure("review: {auto: true}\ndescribe: {when: never}")
	p := h.open("a", holding(major))
	reached, _ := h.model.hold()
	must(h.repo.PullEvent(p.number, github.ActionOpened, standin.Author))
	h.receive("the model", reached)
	h.model.play(nil)
	old := p.head()
	p.push(clean, standin.Delete(major.Path))
	p.event(github.ActionSynchronize)

	h.equal("commit", p.wantReviews(1, "Approved").Commit, p.head())
	h.wantCheck(old, github.Cancelled, "a newer push replaced it")
	p.wantCheck(github.Success)
	p.wantComments(0)
}

func TestASlowEventStartsNoSecondReview(t *testing.T) {
	h := start(t)
	h.configure("review: {auto: true}")
	p := h.open("a", clean)
	_, answer := h.model.hold()
	reached, release := h.stall("GET /permission")
	must(h.repo.PullEvent(p.number, github.ActionOpened, standin.Author))
	h.receive("the first event's last look", reached)
	p.push(holding(major))
	must(h.repo.PullEvent(p.number, github.ActionSynchronize, standin.Author))
	h.await("the second event", func() bool { return h.tasks(task.KindChange)[1].Status == ledger.Done })
	release()
	h.await("the first event", func() bool { return h.tasks(task.KindChange)[0].Status == ledger.Done })
	answer()
	h.settle()
	p.wantReviews(1, "Changes requested")
	p.wantCheck(github.Failure)
}

func TestRerun(t *testing.T) {
	h := start(t)
	must(h.repo.Commit("contributor:a", "main", clean))
	p := h.propose("contributor:a", "main", standin.Contributor)
	h.model.play(func(llmtest.Request) *llmtest.Answer { return &llmtest.Answer{Status: http.StatusUnauthorized} })
	p.say("agent:review")
	run := p.wantCheck(github.ActionRequired)
	h.model.play(nil)

	h.after(h.repo.Rerun(run.ID, standin.Reader))
	h.after(h.repo.RerunAll(p.head(), standin.Reader))
	p.wantReviews(0)
	d := must(h.repo.Rerun(run.ID, standin.Author))
	h.after(h.hub.Redeliver(d))
	p.wantReviews(1, "Approved")
	p.wantCheck(github.Success)
	h.after(h.repo.RerunAll(p.head(), standin.Author))
	p.wantReviews(2)
}

func TestWaive(t *testing.T) {
	h := start(t)
	p := h.open("a", holding(major, minor))
	h.after(h.repo.Comment(p.number, standin.Author, "agent:waive urgent"))
	p.wantComments(1, "only a maintainer")
	p.say("agent:waive")
	p.wantComments(2, "needs a reason")
	h.equal("checks", len(h.repo.Checks(p.head())), 0)

	p.say("agent:waive an outage")
	run := p.wantCheck(github.Success, "waived, 2 files unread", "an outage")
	h.lacks(run.Title+run.Summary, "pproved")
	p.wantComments(3, "waived, 2 files unread")
	p.wantReviews(0)

	p.push(clean)
	p.event(github.ActionSynchronize)
	h.equal("checks on the next head", len(h.repo.Checks(p.head())), 0)
}

func TestAWaiverOutlastsTheReviewThatItStops(t *testing.T) {
	h := prepare(t, onSQLite)
	p := h.open("a", clean)
	resume := p.reviewSlowly(step{"target", 1})
	p.send("agent:waive the model is down")
	h.await("the waiver", func() bool { return h.tasks()[1].Status == ledger.Done })
	resume()
	h.equal("outcome", h.history(task.KindReview).Task.Outcome, task.Stopped)
	p.wantCheck(github.Success, "waived, 1 file unread")

	// What it left on record passes a merge group too.
	entry := must(h.repo.Enqueue(p.number))
	h.after(h.repo.MergeGroupEvent(p.number, standin.Maintainer))
	h.wantCheck(entry.GroupHead, github.Success, "waived")
}

func TestAMergeGroupIsCheckedFromRecordedVerdicts(t *testing.T) {
	h := start(t)
	approved, waived, unreviewed := h.open("a", clean), h.open("b", holding(major)), h.open("c", holding(minor))
	behind := h.open("d", holding(nit))
	approved.say("agent:review")
	behind.say("agent:review")
	waived.say("agent:waive urgent")
	requests := len(h.model.Requests())

	enqueue := func(p pull, conclusion github.Conclusion, words string) {
		h.Helper()
		entry := must(h.repo.Enqueue(p.number))
		h.after(h.repo.MergeGroupEvent(p.number, standin.Maintainer))
		h.wantCheck(entry.GroupHead, conclusion, words)
	}
	enqueue(approved, github.Success, "Approved")
	enqueue(waived, github.Success, "waived")
	enqueue(unreviewed, github.ActionRequired, "Pull request 3 has no verdict")
	// Where the queue cannot be read, the group's commits tell who is ahead.
	h.intercept("POST /graphql", first(1, standin.Fail(http.StatusForbidden, "Resource not accessible by integration")))
	enqueue(behind, github.ActionRequired, "Pull request 3 has no verdict")
	h.equal("model requests", len(h.model.Requests()), requests)
}
