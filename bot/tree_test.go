package bot_test

import (
	"net/http"
	"strings"
	"testing"

	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/ledger"
)

// edges returns a task's edges other than Start and Continue.
func edges(history ledger.History) (found []ledger.Edge) {
	for _, c := range history.Checkpoints {
		if c.Edge != ledger.Start && c.Edge != ledger.Continue {
			found = append(found, c.Edge)
		}
	}
	return found
}

func (h *harness) wantSoundLedger(book *ledger.Ledger) {
	h.Helper()
	h.equal("problems", len(must(book.Verify(h.Context(), false)).Problems), 0)
}

// Two successors of one checkpoint differ by one context item. A third restores it. GitHub hears of none of them.
func TestBranchesExplainAnOutcomeWithoutASecondPullRequest(t *testing.T) {
	h := prepare(t, onSQLite)
	var engine *task.Engine
	h.serve(h.withSandbox, func(e *task.Engine, _ *llm.Config) { engine = e })
	h.issue(standin.Author)
	h.model.play(func(r llmtest.Request) *llmtest.Answer {
		switch {
		case r.Turn() > 0:
			return call(r.Submit(), map[string]any{"title": "Count once", "summary": "Mends it.", "tour": []any{}, "risks": []any{}})
		case strings.Contains(r.Text(), "Leave the schema alone"):
			return call("bash", map[string]any{"command": mend})
		}
		return call("bash", map[string]any{"command": mend + "; echo drop > schema.sql"})
	})
	h.after(h.repo.Comment(1, standin.Author, "Leave the schema alone."))
	h.after(h.repo.Label(1, standin.Maintainer, "agent:coding"))
	live := h.candidate()
	h.hub.Intercept(func(call string) standin.Fault {
		t.Error("a fixture called", call)
		return standin.Fault{}
	})

	branch := func(from ledger.TaskID, model task.Model, dropped ...string) ledger.TaskID {
		x := task.Experiment{Original: must(engine.Original(t.Context(), from)), Model: model, Purpose: "why", Owner: "a test"}
		x.Variation.Dropped = dropped
		return must(engine.Try(t.Context(), x))
	}
	compare := func(a, b ledger.TaskID) runs.Comparison {
		return must(runs.Compare(t.Context(), engine.Ledger, ledger.Ref{Task: a}, ledger.Ref{Task: b}))
	}
	asked := len(h.model.Requests())
	replayed := branch(live.Task, nil)
	h.equal("requests of a replay", len(h.model.Requests()), asked)
	without := branch(live.Task, engine.Model, "goal-2")
	restored := branch(without, engine.Model)

	differ := compare(replayed, without)
	h.equal("where they part", differ.Common.Task, live.Task)
	h.equal("items", []any{len(differ.Items), differ.Items[0].Name}, []any{1, "goal-2"})
	h.equal("the added file", []any{len(differ.Workspace.OnlyA), len(differ.Workspace.OnlyB), differ.Workspace.OnlyB[0].Path}, []any{0, 1, "schema.sql"})
	for _, id := range []ledger.TaskID{replayed, restored} {
		same := compare(live.Task, id)
		h.equal("differences", []int{len(same.Items), len(same.Workspace.OnlyA), len(same.Workspace.OnlyB), len(same.Effects.OnlyB)}, []int{0, 0, 0, 0})
		h.equal("changes in common", len(same.Workspace.Both), 1)
	}
	h.wantProposal(live)
	h.wantSoundLedger(engine.Ledger)
}

func TestApprovalAndReworkJoinOneTree(t *testing.T) {
	h := prepare(t, onSQLite)
	h.configure("coding: {approval: required}")
	var engine *task.Engine
	h.serve(h.withSandbox, func(e *task.Engine, _ *llm.Config) { engine = e })
	issue := h.issue(standin.Author)
	h.model.codes(mend)
	issue.say("agent:coding")
	first := h.history(task.KindCode)
	h.model.codes("echo more > more.py")
	issue.say("agent:coding and more")
	second := h.history(task.KindCode)
	h.equal("the rework", []any{edges(second), second.Task.Branch.Parents[0].Task, second.Task.Branch.Inherited}, []any{[]ledger.Edge{ledger.Rework}, first.Task.ID, first.Task.Spent})

	issue.say("agent:approve " + string(h.candidate().ID))
	approval, _ := h.history(task.KindApprove).Checkpoint("")
	h.equal("the approved bytes", approval.Approval.Workspace, h.candidate().Snapshot.Target())
	h.equal("tasks in the tree", len(must(engine.Ledger.Tree(t.Context(), first.Task.ID))), 3)
	h.wantProposal(h.candidate())
	h.wantSoundLedger(engine.Ledger)
}

func TestRerunIsARetry(t *testing.T) {
	h := start(t)
	p := h.open("tax", holding(major))
	p.say("agent:review")
	earlier := h.history(task.KindReview)
	h.after(h.repo.Rerun(p.wantCheck(github.Failure).ID, standin.Author))
	again := h.history(task.KindReview)
	h.equal("the retry", []any{edges(again), again.Task.Branch.Parents}, []any{[]ledger.Edge{ledger.Retry}, []ledger.Ref{earlier.Unsent()}})
	p.say("agent:review")
	h.equal("a new request stands alone", h.history(task.KindReview).Task.Branch == nil, true)
}

func TestTheFallbackModelTakesOver(t *testing.T) {
	h := prepare(t, onSQLite)
	fallback := startModel(t)
	h.serve(h.withSandbox, func(e *task.Engine, c *llm.Config) {
		e.Fallback = must(llm.New(llm.Config{BaseURL: fallback.URL, Model: "fallback", Log: c.Log}))
	})
	issue := h.issue(standin.Author)
	h.model.codes("echo half > half.py", "die")
	fallback.codes("not repeated", mend)
	issue.say("agent:coding")
	h.equal("edges of coding", edges(h.history(task.KindCode)), []ledger.Edge{ledger.Handoff})
	h.equal("the work of both models", len(h.candidate().Changes), 2)
	h.wantProposal(h.candidate())

	for _, status := range []int{http.StatusUnauthorized, http.StatusInternalServerError} {
		h.model.play(func(llmtest.Request) *llmtest.Answer { return &llmtest.Answer{Status: status} })
		p := h.open(http.StatusText(status)[:5], holding(major))
		p.say("agent:review")
		h.equal("the review", []any{edges(h.history(task.KindReview)), h.result().Model, len(h.result().Findings)}, []any{[]ledger.Edge{ledger.Handoff}, "fallback", 1})
		p.wantReviews(1)
		p.say("agent:describe")
		h.equal("the description", []any{edges(h.history(task.KindDescribe)), h.history(task.KindDescribe).Task.Outcome}, []any{[]ledger.Edge{ledger.Handoff}, task.Done})
	}
}
