package bot_test

import (
	"cmp"
	"testing"

	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/ledger"
)

// startTree is startCoding for a test that also acts as the operator.
func startTree(t *testing.T, settings string) (h *harness, issue pull, engine *task.Engine) {
	h = prepare(t, onSQLite)
	h.configure(settings)
	h.serve(h.withSandbox, func(e *task.Engine, _ *llm.Config) { engine = e })
	return h, h.issue(standin.Author), engine
}

// interject has someone give other instructions while the first run of an issue is under way.
func interject(t *testing.T, sender github.Login, taken func(ledger.History) bool) (*harness, *task.Engine) {
	h, issue, engine := startTree(t, "")
	h.model.codes("test -e first.py && echo more > more.py; touch first.py")
	codes := h.model.script
	reached, release := h.model.hold()
	held := h.model.script
	h.model.play(func(r llmtest.Request) *llmtest.Answer { return cmp.Or(held(r), codes(r)) })
	issue.send("agent:coding")
	h.receive("the first run", reached)
	must(h.repo.Comment(1, sender, "agent:coding Also add more.py."))
	h.await("the second request", func() bool { return len(h.tasks(task.KindCode)) == 2 && taken(h.history(task.KindCode)) })
	release()
	h.settle()
	return h, engine
}

func TestInstructionsDuringARunAreARevision(t *testing.T) {
	h, engine := interject(t, standin.Maintainer, func(second ledger.History) bool { return len(second.Effects) > 0 })
	h.equal("edges", edges(h.history(task.KindCode)), []ledger.Edge{ledger.Revision})
	p, _ := h.wantProposal(h.candidate())
	h.equal("changes and commits", []any{len(h.candidate().Changes), h.git("rev-list", "--count", "main.."+p.branch)}, []any{2, "1"})
	first := must(runs.AccountOf(t.Context(), engine.Ledger, h.history(task.KindCode).Task.Branch.Parents[0].Task))
	h.contains(first.Refusal.Message, "other instructions")
	h.wantSoundLedger(engine.Ledger)
}

func TestAnOutsidersInstructionsHoldNothingUp(t *testing.T) {
	h, _ := interject(t, standin.Reader, func(ledger.History) bool { return true })
	_, proposed := h.repo.Pull(2)
	h.equal("a pull request", proposed, true)
}

func TestAPromotionWaitsForApprovalOnTheIssue(t *testing.T) {
	h, issue, engine := startTree(t, "coding: {approval: required}")
	h.model.codes("echo wrong > count.py")
	issue.say("agent:coding Count once.")
	live := h.candidate()
	branch := func(command string) ledger.TaskID {
		h.model.codes(command)
		x := task.Experiment{Original: must(engine.Original(t.Context(), live.Task)), Model: engine.Model, Purpose: "why", Owner: "a test"}
		x.Variation.Dropped = []string{"goal-2"}
		return must(engine.Try(t.Context(), x))
	}
	propose := func(kind ledger.Kind, ids ...ledger.TaskID) runs.Account {
		queued := must(engine.Propose(t.Context(), kind, ids, "mine"))
		h.settle()
		return must(runs.AccountOf(t.Context(), engine.Ledger, queued.ID))
	}
	better, extra, logs := branch(mend), branch("echo more > more.py"), branch("echo x > out.log")
	h.configure("coding: {checks: grep once count.py, discard: ['*.log']}")

	blocked := propose(task.KindPromote, logs)
	h.equal("under today's policy", []any{blocked.Outcome, blocked.Refusal.Paths, blocked.FinalTask}, []any{task.Refused, []string{"out.log"}, live.Task})
	promoted := propose(task.KindPromote, better)
	h.equal("the promotion", []any{promoted.Outcome, promoted.Branch.Edge, promoted.Label(), promoted.Candidate.Checks[0].Passed}, []any{task.Awaiting, ledger.Promote, "mine", true})
	h.equal("a conflict joins no tree", propose(task.KindMerge, promoted.ID, live.Task).Branch == nil, true)
	merged := propose(task.KindMerge, promoted.ID, propose(task.KindPromote, extra).ID)
	h.equal("the merge", []any{merged.Outcome, len(merged.Candidate.Changes)}, []any{task.Awaiting, 2})
	h.wantNothingPushed()

	issue.say("agent:approve " + string(merged.Candidate.ID))
	h.wantProposal(*merged.Candidate)
	h.contains(propose(task.KindPromote, better).Refusal.Remedy, "close #2")

	must(engine.Ledger.Mark(t.Context(), better, ledger.Mark{As: ledger.Invalid}))
	for kind, ids := range map[ledger.Kind][]ledger.TaskID{task.KindPromote: {better}, task.KindMerge: {live.Task, extra}} {
		_, err := engine.Propose(t.Context(), kind, ids, "")
		h.equal("a refused "+string(kind), err != nil, true)
	}
	h.wantSoundLedger(engine.Ledger)
}

func TestAStopOnGitHubLeavesAnExperimentAlone(t *testing.T) {
	h := prepare(t, onSQLite)
	var engine *task.Engine
	h.serve(func(e *task.Engine, _ *llm.Config) { engine = e })
	p := h.open("tax", holding(major))
	p.say("agent:review")
	spec := ledger.Spec{Kind: task.KindReview, Subject: h.history(task.KindReview).Task.Subject, World: ledger.Fixture}
	experiment := must(engine.Ledger.Begin(t.Context(), spec))
	p.send("agent:stop")
	h.await("the answer", func() bool { return len(p.comments()) > 0 })
	p.wantComments(1, "Nothing is running")
	check(experiment.Finish(t.Context(), task.Done))
}
