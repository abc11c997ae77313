package task

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"everyline/agents"
	"everyline/agents/coding"
	"everyline/agents/policy"
	"everyline/agents/review"
	"everyline/digest"
	"everyline/ledger"
	"everyline/prompts"
)

// Context is what an agent was given besides the change, and all else that it takes to hold its conversations again.
type Context struct {
	Scope string       `json:"scope"`
	Model ModelRecord  `json:"model"`
	Brief agents.Brief `json:"brief,omitzero"`
	Past  review.Past  `json:"past,omitzero"`
	Goal  coding.Goal  `json:"goal,omitzero"`
}

// ModelRecord says which model was used.
type ModelRecord struct {
	Name     string `json:"name"`
	Identity string `json:"identity"`
	Window   int    `json:"window"`
}

// contexts holds a task's context, with the items that an experiment drops. A checkpoint follows each.
var contexts = ledger.NewTopic[Context]("context")

const gathered = "gathered the context"

// What the policy made of a task's result.
const (
	allowed = "allowed"
	held    = "held" // for approval
	blocked = "blocked"
)

// filter visits the context's items by name, and leaves those that keep accepts.
func (c Context) filter(keep func(name, fingerprint string) bool) Context {
	if c.Brief.Title+c.Brief.Body != "" && !keep("description", fingerprint([]string{c.Brief.Title, c.Brief.Body})) {
		c.Brief.Title, c.Brief.Body = "", ""
	}
	if len(c.Past.Findings) > 0 && !keep("findings", fingerprint(c.Past)) {
		c.Past = review.Past{}
	}
	c.Brief.Issues, c.Brief.FailedChecks = numbered("issue", c.Brief.Issues, keep), numbered("check", c.Brief.FailedChecks, keep)
	c.Goal.Items = numbered("goal", c.Goal.Items, keep)
	return c
}

func numbered[T any](kind string, items []T, keep func(name, fingerprint string) bool) (left []T) {
	for i, item := range items {
		if keep(fmt.Sprintf("%s-%d", kind, i+1), fingerprint(item)) {
			left = append(left, item)
		}
	}
	return left
}

// items returns the fingerprint of each item but the dropped, by name.
func (c Context) items(dropped ...string) map[string]string {
	items := map[string]string{}
	c.filter(func(name, fingerprint string) bool {
		items[name] = fingerprint
		return true
	})
	maps.DeleteFunc(items, func(name, _ string) bool { return slices.Contains(dropped, name) })
	return items
}

// gather puts a context on record, unless an earlier worker recorded the same, and returns it as the agent is to see
// it. If the model is not the one that the task has had so far, that is a handoff.
func (j *job) gather(ctx context.Context, c Context) (Context, error) {
	c.Model = ModelRecord{j.Model.Model(), j.Model.Identity(), j.Model.Window()}
	dropped := j.request.Variation.Dropped
	shown := c.filter(func(name, _ string) bool { return !slices.Contains(dropped, name) })
	earlier, _, err := last(contexts, j.sinceTarget())
	now := j.run.Current()
	if err != nil || fingerprint(earlier) == fingerprint(c) && now.Model == c.Model.Identity && now.Context != "" {
		return shown, err
	}
	if err := contexts.Record(ctx, j.run, c); err != nil {
		return shown, err
	}
	edge := ledger.Continue
	if now.Model != "" && now.Model != c.Model.Identity {
		edge = ledger.Handoff
	}
	_, err = j.run.Checkpoint(ctx, edge, gathered, func(in *ledger.Inputs) {
		in.Model, in.Items = c.Model.Identity, c.items(dropped...)
		if in.Context = fingerprint(in.Items); now.World == ledger.Live { // an experiment declared its prompts when it forked
			in.Prompts = fingerprint(prompts.All())
		}
	})
	return shown, err
}

func (j *job) handsOff(failure *digest.Refusal) bool {
	return failure != nil && failure.Cause == digest.CauseModel && j.Fallback != nil && j.Model.Identity() != j.Fallback.Identity()
}

// converse runs an agent on a context, and once more with the fallback if the failure that it reports is the model's.
func (j *job) converse(ctx context.Context, c Context, settings policy.Review, agent func(agents.Runner, agents.Budget, Context) (*digest.Refusal, error)) error {
	for {
		shown, err := j.gather(ctx, c)
		if err != nil {
			return err
		}
		runner, budget, err := j.runner(ctx, c.Scope, settings)
		if err != nil {
			return err
		}
		failure, err := agent(runner, budget, shown)
		if !j.handsOff(failure) {
			return err
		}
		j.log.Warn("the fallback model takes over", "model", j.Fallback.Model(), "reason", failure.Message)
		j.Model = j.Fallback
	}
}
