package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"everyline/agents/coding"
	"everyline/bot/github"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/ledger"
)

// Original is a past task, as far as it takes to run it again.
type Original struct {
	ledger.History
	Context Context
	// Variation is how it differed from its live ancestor.
	Variation Variation

	request    Request
	from       ledger.Checkpoint // where its agent began
	target     Target            // of a review or a description
	assignment Assignment        // of coding
	frozen     uncommitted
}

// Original reads a task that an experiment is to start from. What makes that impossible is a *digest.Refusal.
func (e *Engine) Original(ctx context.Context, id ledger.TaskID) (o Original, err error) {
	if o.History, err = e.Ledger.History(ctx, id); err != nil {
		return o, err
	}
	// A review or a description is read anew after a move or a handoff. Coding goes on, so it began only once.
	var before []ledger.Event
	for _, c := range o.Checkpoints {
		if c.Reason == gathered && (o.from.ID == "" || o.Task.Kind != KindCode) {
			o.from = c
			before = o.Events[:slices.IndexFunc(o.Events, func(e ledger.Event) bool { return e.Key == ledger.Key(c.ID) })]
		}
	}
	var began bool
	var bad [5]error
	o.Context, began, bad[0] = last(contexts, before)
	o.target, _, bad[1] = last(Targets, before)
	o.assignment, _, bad[2] = last(Assignments, before)
	o.frozen, _, bad[3] = last(uncommittedWork, before)
	bad[4] = json.Unmarshal(o.Task.Request, &o.request)
	if err := errors.Join(bad[:]...); err != nil {
		return o, gapRefusal(err)
	}
	if !began {
		return o, usage("no agent reviewed, described or coded in that task", "Name one that did; everyline runs tree shows its relatives.")
	}
	o.Variation = o.request.Variation
	return o, nil
}

func gapRefusal(err error) error {
	if gap, ok := errors.AsType[*ledger.GapError](err); ok {
		return usage(gap.Error(), "Transcripts and artifacts expire unless their task is marked retained, and an export has only what --include named.")
	}
	return err
}

// Experiment is a run of a past task in a fixture world, which has no way to reach GitHub.
type Experiment struct {
	Original
	// Model answers a counterfactual. Without one, the experiment is a replay.
	Model Model
	// Policy, if set, is the commit that settings and instructions come from.
	Policy digest.ObjectID
	// Checkout, if set, is searched for the task's commits after this machine's mirror. Nothing is fetched.
	Checkout              *gitrepo.Repo
	Label, Purpose, Owner string
	Retention             ledger.Retention
}

// Try runs an experiment and returns its task. One that cannot start is a *digest.Refusal, and leaves no task.
func (e *Engine) Try(ctx context.Context, x Experiment) (id ledger.TaskID, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	fixture := *e
	fixture.App, fixture.Job, fixture.Fallback, fixture.PublicURL = nil, nil, nil, ""
	x.target.Trusted, x.assignment.Trusted = cmp.Or(x.Policy, x.target.Trusted), cmp.Or(x.Policy, x.assignment.Trusted)
	fork := ledger.Fork{
		Parents: []ledger.Ref{{Task: x.Task.ID, Checkpoint: x.from.ID}}, Edge: ledger.Replay, Reason: "again, from the recorded answers",
		Label: x.Label, Purpose: x.Purpose, Owner: x.Owner, Retention: x.Retention,
	}
	if x.Model == nil {
		fixture.Site.Offline = true
		fixture.Model, err = newRecording(x.Context.Model, x.Events)
	} else {
		fixture.Model, fork.Edge, fork.Change = x.Variation.of(x.Model), ledger.Counterfactual, x.declare
		fork.Reason, err = x.variable()
	}
	if err != nil {
		return "", gapRefusal(err)
	}
	repo, err := e.holder(ctx, x)
	if err != nil {
		return "", err
	}
	if x.frozen.Commit != "" {
		scratch, err := repo.Scratch("")
		if err != nil {
			return "", err
		}
		defer scratch.Close()
		if err := x.frozen.restore(ctx, scratch); err != nil {
			return "", fmt.Errorf("restore the uncommitted work: %w", err)
		}
		repo = &scratch.Repo
	}
	spec := e.spec(x.Task.Kind, x.Task.Repo, x.Task.Subject, Request{Pull: x.request.Pull, Effort: x.request.Effort, Fresh: true, Variation: x.Variation})
	spec.World, spec.Tenant = ledger.Fixture, x.Task.Tenant
	local := &Local{Repo: repo, Name: x.Context.Scope, Brief: x.Context.Brief, Past: x.Context.Past}
	err = fixture.carry(ctx, spec, Order{Local: local}, func(ctx context.Context, j *job, w world, abandon *digest.Refusal) (ledger.Outcome, error) {
		if id = j.id(); abandon != nil {
			return j.refuse(ctx, abandon), nil
		}
		err := j.fork(ctx, fork)
		outcome := Failed
		if err == nil {
			outcome, err = x.run(ctx, j, w, repo)
		}
		if refusal := refusalOf(err); refusal != nil {
			return j.refuse(ctx, refusal), nil
		}
		return outcome, err
	})
	return id, err
}

func (x Experiment) declare(in *ledger.Inputs) {
	x.Variation.declare(in, x.Context)
	in.Model, in.Policy = x.Model.Identity(), cmp.Or(string(x.Policy), in.Policy)
}

// variable words the one input that a counterfactual changes.
func (x Experiment) variable() (string, error) {
	known := x.Context.items()
	for _, name := range x.Variation.Dropped {
		if known[name] == "" {
			return "", usage("the task has no context item "+name, "It has: "+cmp.Or(strings.Join(slices.Sorted(maps.Keys(known)), ", "), "none")+".")
		}
	}
	in := x.from.Inputs
	in.Capabilities = slices.Clone(in.Capabilities)
	x.declare(&in)
	var names []string
	for _, difference := range in.Diff(x.from.Inputs) {
		if difference.Name != "context" { // that follows from its items
			names = append(names, difference.Name)
		}
	}
	switch len(names) {
	case 0:
		return "", usage("that changes nothing of the task", "Change one thing, or see it again as it was with everyline runs replay.")
	case 1:
		return "changed " + names[0], nil
	}
	return "", usage("a branch changes one thing, and this would change: "+strings.Join(names, ", "),
		"Branch for one of them, and then from that branch. The model's address and settings, and a newer version's prompts, count too.")
}

// holder returns a repository on this machine that has an experiment's commits.
func (e *Engine) holder(ctx context.Context, x Experiment) (*gitrepo.Repo, error) {
	repos := []*gitrepo.Repo{x.Checkout}
	if name := x.request.Pull.Repo; name != (github.Repo{}) && slices.ContainsFunc(e.Mirrored(), name.Equal) {
		mirror := e.MirrorOf(name)
		release, err := mirror.Hold(ctx)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, release)
		repos = []*gitrepo.Repo{&mirror.Repo, x.Checkout}
	}
	commits := []digest.ObjectID{x.target.Range.Base, x.target.Range.Head, x.target.Trusted}
	if x.Task.Kind == KindCode {
		commits = []digest.ObjectID{x.assignment.Base, x.assignment.Trusted}
	}
	for i, commit := range commits {
		if commit == x.frozen.Commit {
			commits[i] = x.frozen.Parent
		}
	}
	for _, repo := range repos {
		if repo != nil && !slices.ContainsFunc(commits, func(commit digest.ObjectID) bool {
			_, err := repo.Resolve(ctx, string(commit))
			return err != nil
		}) {
			return repo, nil
		}
	}
	return nil, usage(fmt.Sprintf("no repository here has all of the commits %s", slices.Compact(commits)),
		"Fetch them into a clone, and run this there. Uncommitted work is not kept if it is large or seems to hold a secret.")
}

func (x Experiment) run(ctx context.Context, j *job, w world, repo *gitrepo.Repo) (ledger.Outcome, error) {
	if x.Task.Kind == KindCode {
		if err := Assignments.Record(ctx, j.run, x.assignment); err != nil {
			return Failed, err
		}
		j.keepUncommitted(ctx, repo, x.assignment.Base)
		var c Candidate
		project, err := j.projectIn(ctx, repo, x.assignment)
		if err == nil {
			defer project.Base.Close()
			c, err = j.code(ctx, project, x.assignment, nil)
		}
		return ledger.Outcome(cmp.Or(c.Status, coding.Incomplete)), err
	}
	if _, pinned, _ := last(Targets, j.run.Events()); !pinned {
		if err := Targets.Record(ctx, j.run, x.target); err != nil {
			return Failed, err
		}
	}
	if x.Task.Kind == KindReview {
		result, err := j.review(ctx, w, nil)
		return outcomeOf(result), err
	}
	return Done, j.stoppable(ctx, func(ctx context.Context) error {
		_, err := j.describe(ctx, w, x.target)
		return err
	})
}
