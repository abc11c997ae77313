package agents

import (
	"context"
	"encoding/json"
	"testing"

	"everyline/agents/llm"
)

func TestAReceiptIsReusedExactlyWhenNothingChanged(t *testing.T) {
	type rerun struct {
		Runner
		Conversation[answer]
		results map[string]string
	}
	damage := func(submission string) func(*rerun) {
		return func(r *rerun) {
			noError(t, r.Receipts.Save(t.Context(), Receipt{Key: keyOf(r.Runner, r.Conversation), Submission: json.RawMessage(submission)}))
		}
	}
	for name, c := range map[string]struct {
		change func(*rerun)
		reused bool
	}{
		"nothing":                 {func(*rerun) {}, true},
		"the label":               {func(r *rerun) { r.Label = "other" }, true},
		"what was not looked up":  {func(r *rerun) { r.results["c"] = "other" }, true},
		"the first tool result":   {func(r *rerun) { r.results["a"] = "other" }, false},
		"the last tool result":    {func(r *rerun) { r.results["b"] = "other" }, false},
		"the scope":               {func(r *rerun) { r.Scope = "other" }, false},
		"the model":               {func(r *rerun) { r.Model.(*script).identity = "other" }, false},
		"the system prompt":       {func(r *rerun) { r.System += "." }, false},
		"the prompt":              {func(r *rerun) { r.Prompt += "." }, false},
		"where the prompts part":  {func(r *rerun) { r.System, r.Prompt = "systemp", "rompt" }, false},
		"the tools":               {func(r *rerun) { r.Tools = append(r.Tools, Tool{spec: readSpec}) }, false},
		"its submission, to none": {damage(""), false},
		"its submission, to {}":   {damage("{}"), false},
	} {
		results := map[string]string{"a": "1", "b": "2", "c": "3"}
		first := &script{replies: []llm.Reply{looksUp, calls("search", `{"pattern":"b"}`), submits}}
		r := rerun{Runner{Model: first, Receipts: shelf{}, Scope: "owner/repo#1"}, job(results), results}
		_, err := Converse(t.Context(), r.Runner, r.Conversation)
		noError(t, err)

		second := &script{replies: []llm.Reply{calls(submit, `{"summary":"anew","findings":[]}`)}}
		r.Model = second
		c.change(&r)
		answered, err := Answered(t.Context(), r.Runner, r.Conversation)
		noError(t, err)
		outcome, err := Converse(t.Context(), r.Runner, r.Conversation)
		noError(t, err)
		equal(t, name, []bool{answered, outcome.Reused, len(second.asked) == 0, outcome.Value.Summary == "done"}, []bool{c.reused, c.reused, c.reused, c.reused})
	}
}

func TestAReceiptOutlivesAPushThatItDidNotSee(t *testing.T) {
	runner := Runner{Receipts: shelf{}}
	for _, c := range []struct {
		head   files
		reused bool
	}{{files{"seen": "1\n"}, false}, {files{"seen": "1\n", "other": "2\n"}, true}, {files{"seen": "2\n"}, false}} {
		conversation := job(nil)
		conversation.Tools = ReadOnly.Tools(pinChange(t, nil, c.head).Source, NewWindow(8192))
		runner.Model = &script{replies: []llm.Reply{calls("review_read", `{"path":"seen"}`), submits}}
		outcome, err := Converse(t.Context(), runner, conversation)
		noError(t, err)
		equal(t, "reused", outcome.Reused, c.reused)
	}
}

func TestWhatWasPaidForIsKeptThroughAStop(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // the script answers all the same, as a model does whose answer was on its way
	runner := Runner{Model: &script{replies: []llm.Reply{calls(), submits}}, Receipts: shelf{}}
	_, err := Converse(ctx, runner, job(nil))
	noError(t, err)
	receipt, _, err := runner.Receipts.Load(t.Context(), keyOf(runner, job(nil)))
	noError(t, err)
	equal(t, "requests, with the repair", receipt.Usage.Requests, 2)
}

func TestADividedConversationIsNotAskedAgain(t *testing.T) {
	runner := Runner{Model: &script{}, Receipts: shelf{}}
	noError(t, Divide(t.Context(), runner, job(nil)))
	answered, err := Answered(t.Context(), runner, job(nil))
	noError(t, err)
	equal(t, "answered", answered, false)
	_, err = Converse(t.Context(), runner, job(nil))
	equal(t, "error", err, ErrDivided)
}
