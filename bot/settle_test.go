package bot_test

import (
	"net/http"
	"strings"
	"testing"

	"everyline/agents/llm/llmtest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
)

func TestAReReviewReusesWhatIsUnchanged(t *testing.T) {
	h := start(t, smallWindow)
	p := h.open("a", bulk(6))
	p.say("agent:review")
	requests := len(h.model.Requests())
	p.say("agent:review")
	p.wantReviews(2, " 0 tokens", "100% reused")
	h.equal("requests on the same head", len(h.model.Requests()), requests)

	const untouched, edited = "bulk0_30 =", "bulk5_30 ="
	p.push(files{"bulk/5.py": bulk(6)["bulk/5.py"] + "more = 1\n"})
	p.say("agent:review")
	p.wantReviews(3, "Read 6 of 6 files")
	h.equal("readings of two files", []int{h.model.shown(untouched), h.model.shown(edited)}, []int{1, 2})

	p.say("agent:review --fresh")
	p.wantReviews(4, " 0% reused")
	h.propose("a", "main", standin.Author).say("agent:review")
	h.equal("readings, with a fresh one and another pull request's", h.model.shown(untouched), 3)
}

func TestFindingsAreCarriedFixedAndOutdated(t *testing.T) {
	h := start(t)
	p := h.open("a", holding(major, minor))
	p.say("agent:review")

	// One is reworded and has moved; the model is silent on the other.
	reworded := major
	reworded.Title, reworded.Body, reworded.Line = "Customers get too much", "See the factor.", 4
	h.model.reports(reworded)
	p.push(files{major.Path: "import bank\n\n" + holding(major)[major.Path]})
	p.say("agent:review")
	p.wantReviews(2, "Changes requested: 1 major, 1 minor", "Still open", p.thread(major)[0].URL, p.thread(minor)[0].URL)

	h.model.play(nil)
	p.push(files{major.Path: "def run():\n" + major.Suggestion + "\n    return None\n"}, standin.Delete(minor.Path))
	p.say("agent:review")
	_, closed, _ := strings.Cut(p.wantReviews(3, "Approved: no findings").Body, "#### Fixed")
	fixed, outdated, _ := strings.Cut(closed, "#### Outdated")
	h.contains(fixed, major.Path)
	h.contains(outdated, minor.Path)
	p.wantCheck(github.Success)
	for _, thread := range h.repo.Threads(p.number) {
		h.equal("resolved", thread.Resolved, thread.First == p.thread(major)[0].ID)
	}
}

func TestAReviewStandsWithoutThePermissionToResolveThreads(t *testing.T) {
	h := start(t)
	p := h.open("a", holding(major))
	p.say("agent:review")
	h.intercept("POST /graphql", first(100, standin.Fail(http.StatusForbidden, "Resource not accessible by integration")))
	p.push(files{major.Path: "fixed = 1\n"})
	p.say("agent:review")
	p.wantReviews(2, "Approved", "#### Fixed")
	p.wantCheck(github.Success)
}

func TestTwoRequestsAtOnceOpenOneThread(t *testing.T) {
	h := start(t)
	p := h.open("a", holding(major))
	p.send("agent:review")
	p.say("agent:review")
	p.wantReviews(2, "Still open", "100% reused")
	h.equal("threads", len(h.repo.Threads(p.number)), 1)
	p.wantCheck(github.Failure)
}

func TestADismissedFindingStaysDismissed(t *testing.T) {
	h := start(t)
	p := h.open("a", holding(major, minor))
	p.say("agent:review")
	h.after(h.repo.ReplyInThread(p.thread(major)[0].ID, standin.Reader, "agent:dismiss"))
	p.say("agent:dismiss 00000000")
	p.wantComments(1, "no such finding")
	p.wantCheck(github.Failure)

	h.after(h.repo.ReplyInThread(p.thread(major)[0].ID, standin.Author, "agent:dismiss It is a bonus."))
	h.contains(p.thread(major)[3].Body, "is dismissed")
	p.wantCheck(github.Success, "dismissed")

	// Resolving a thread dismisses too, but only for a writer.
	must(h.repo.ResolveThread(p.thread(minor)[0].ID, standin.Reader))
	p.push(clean)
	p.say("agent:review")
	p.wantReviews(2, "Approved: 1 minor", "#### Dismissed", "by author: It is a bonus.")
	h.equal("threads", len(h.repo.Threads(p.number)), 2)
}

func TestResolvingAThreadDismissesItsFinding(t *testing.T) {
	h := start(t)
	p := h.open("a", holding(major))
	p.say("agent:review")
	must(h.repo.ResolveThread(p.thread(major)[0].ID, standin.Author))
	p.say("agent:review")
	p.wantReviews(2, "Approved: no findings", "#### Dismissed", "author resolved its thread")
}

func TestQuestionsAreAnsweredFromTheSource(t *testing.T) {
	h := start(t)
	p := h.open("a", holding(major))
	p.say("agent:ask Why-twice?")
	p.wantComments(1, "Because of the factor.", major.Quote, string(p.head())+"/pay.py#L2")
	h.equal("the question was shown", h.model.shown("Why-twice?"), 1)
	h.equal("checks", len(h.repo.Checks(p.head())), 0)
	p.say("agent:ask")
	p.wantComments(2, "there is no question")

	p.say("agent:review")
	top := p.thread(major)[0].ID
	h.after(h.repo.ReplyInThread(top, standin.Reader, "A reader's remark"))
	h.equal("comments after a reader's reply", len(p.thread(major)), 2)
	h.after(h.repo.ReplyInThread(top, standin.Author, "Is-it-so?"))
	h.contains(p.thread(major)[3].Body, "Because of the factor.")
	requests := h.model.Requests()
	h.contains(requests[len(requests)-1].Text(), major.Title, "Is-it-so?")

	h.model.play(func(r llmtest.Request) *llmtest.Answer {
		return call(r.Submit(), map[string]any{"answer": "", "citations": []any{}})
	})
	h.after(h.repo.ReplyInThread(top, standin.Author, "Thanks"))
	h.equal("comments when nothing needs saying", len(p.thread(major)), 5)
}

func TestAReplyInSomeoneElsesThreadIsLeftAlone(t *testing.T) {
	h := start(t)
	p := h.open("a", holding(major))
	person := github.NewTokenClient(h.hub.Endpoints(), h.hub.Token(standin.Maintainer), h.repo.Name())
	draft := github.Draft{Path: "pay.py", Line: 2, Body: "Hm.\n\n<!-- everyline:finding 12345678 -->"}
	review := must(person.CreatePendingReview(t.Context(), p.number, p.head(), "", []github.Draft{draft}))
	must(person.SubmitReview(t.Context(), p.number, review.ID, github.EventComment, ""))
	h.after(h.repo.ReplyInThread(p.thread(major)[0].ID, standin.Author, "Why?"))
	h.equal("outcome", h.history(task.KindAsk).Task.Outcome, task.Ignored)
	h.equal("reactions", len(h.repo.Reactions()), 0)
}

func (p pull) wantStates(states ...github.ReviewState) {
	p.h.Helper()
	var got []github.ReviewState
	for _, review := range p.h.repo.Reviews(p.number) {
		got = append(got, review.State)
	}
	p.h.equal("states of the reviews", got, states)
}

func TestAnApprovalDoesNotOutliveItsRange(t *testing.T) {
	h := start(t)
	h.configure("review:\n  approve: true\n")
	p := stack(h)
	p.say("agent:review")
	p.event(github.ActionReadyForReview)
	p.wantStates(github.StateApproved)
	p.push(files{"more.py": "more = 1\n"})
	p.event(github.ActionSynchronize)
	p.wantStates(github.StateDismissed)

	p.say("agent:review")
	p.wantStates(github.StateDismissed, github.StateApproved)
	check(h.repo.Retarget(p.number, "main"))
	p.event(github.ActionEdited)
	p.wantStates(github.StateDismissed, github.StateDismissed)
}

func TestAnApprovalThatAPushOvertookIsDismissed(t *testing.T) {
	h := start(t)
	h.configure("review:\n  approve: true\n")
	p := h.open("a", clean)
	h.intercept("POST /events", first(1, standin.After(func() { p.push(holding(major)) })))
	p.say("agent:review")
	p.wantStates(github.StateDismissed)
}

func TestARequestForChangesDoesNotOutliveItsFindings(t *testing.T) {
	for name, lift := range map[string]func(pull){
		"dismissed": func(p pull) { p.say("agent:dismiss " + string(p.h.result().Findings[0].ID)) },
		"waived":    func(p pull) { p.say("agent:waive urgent") },
		"fixed, with the setting off": func(p pull) {
			p.h.configure("review:\n  approve: false\n")
			p.push(files{major.Path: "fixed = 1\n"})
			p.event(github.ActionSynchronize)
			p.wantStates(github.StateChangesRequested)
			p.say("agent:review")
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t)
			h.configure("review:\n  approve: true\n")
			p := h.open("a", holding(major))
			p.say("agent:review")
			p.wantStates(github.StateChangesRequested)
			lift(p)
			h.equal("state", h.repo.Reviews(p.number)[0].State, github.StateDismissed)
		})
	}
}

func TestWhatMayNotBeAnApprovalIsAComment(t *testing.T) {
	h := start(t)
	h.configure("review:\n  approve: true\n  exclude: [vendor/]\n")
	must(h.repo.Commit("own", "main", clean))
	own, unread := h.propose("own", "main", standin.Bot), h.open("a", files{"vendor/a.py": "a = 1\n"})
	for _, p := range []pull{own, unread} {
		p.say("agent:review")
		p.wantStates(github.StateCommented)
	}
	unread.wantReviews(1, "nothing was read")
}
