package bot_test

import (
	"testing"

	"everyline/bot/task"
	"everyline/ledger"
)

func TestWorkOnAHeldCandidateIsHeldToo(t *testing.T) {
	h, issue, engine := startTree(t, "coding: {approval: required}")
	h.model.codes("echo wrong > count.py")
	issue.say("agent:coding Count once.")
	live := h.candidate()
	h.model.codes("echo promoted > promoted.py")
	x := task.Experiment{Original: must(engine.Original(t.Context(), live.Task)), Model: engine.Model, Purpose: "why", Owner: "a test"}
	x.Variation.Dropped = []string{"goal-2"}
	id := must(engine.Try(t.Context(), x))
	h.configure("coding: {checks: 'true'}")
	must(engine.Propose(t.Context(), task.KindPromote, []ledger.TaskID{id}, ""))
	h.settle()
	h.wantNothingPushed()
	h.model.codes("echo other > other.py")
	issue.say("agent:coding Add other.py.")
	c := h.candidate()
	h.equal("changes", len(c.Changes), 2)
	h.wantNothingPushed()
	issue.say("agent:approve " + string(c.ID))
	h.wantProposal(c)
}
