package task

import (
	"context"
	"errors"
	"fmt"

	"everyline/agents"
	"everyline/bot/render"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/ledger"
)

// maxRevisions is how often a task starts over because its pull request moved.
const maxRevisions = 2

// Target is what a task works on, fixed to commits.
type Target struct {
	Revision int             `json:"revision"` // from 0; a new one follows each move
	Range    digest.Range    `json:"range"`
	Base     digest.ObjectID `json:"base"` // the base branch as it was given; Range starts at the merge base with it
	BaseName string          `json:"base_name"`
	Trusted  digest.ObjectID `json:"trusted"` // where settings and instructions come from
}

const targetEvent ledger.EventType = "target"

// Targets holds a task's targets, in order.
var Targets = ledger.NewTopic[Target](targetEvent)

// subject supplies a task's target.
type subject interface {
	// scope names the repository and the pull request, within which receipts are shared.
	scope() string
	// pin fixes the target as it is now. Of an earlier target it keeps the trusted commit.
	pin(ctx context.Context, earlier *Target) (Target, error)
	// open returns a repository that holds the target's commits.
	open(ctx context.Context, t Target) (*gitrepo.Repo, error)
	// brief returns what people have said of the change.
	brief(ctx context.Context) (agents.Brief, error)
	page(digest.Range) render.Page
}

var errStopped = &digest.Refusal{Cause: digest.CauseStopped, Message: "it was stopped", Remedy: "Ask again; what was finished is not paid for twice."}

// stoppable calls work under a context that a stop ends. Whatever it then fails with becomes errStopped.
func (j *job) stoppable(ctx context.Context, work func(context.Context) error) error {
	ctx, release := until(ctx, j.run.Stopped(), errStopped)
	defer release()
	err := work(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errStopped) {
		return errStopped
	}
	return err
}

func moved(err error) bool {
	refusal := refusalOf(err)
	return refusal != nil && refusal.Cause == digest.CauseMoved
}

// target returns the task's target, and pins it if no earlier worker has.
func (j *job) target(ctx context.Context, w subject) (Target, error) {
	target, pinned, err := last(Targets, j.run.Events())
	if err != nil || pinned {
		return target, err
	}
	return j.pin(ctx, w, nil)
}

func (j *job) pin(ctx context.Context, w subject, earlier *Target) (Target, error) {
	target, err := w.pin(ctx, earlier)
	if err == nil && earlier == nil {
		err = j.retry(ctx, target)
	}
	if err != nil {
		return target, err
	}
	edge, reason := ledger.Continue, "pinned the target"
	if earlier != nil {
		target.Revision, edge, reason = earlier.Revision+1, ledger.Revision, "the pull request moved"
	}
	if err := Targets.Record(ctx, j.run, target); err != nil {
		return target, err
	}
	_, err = j.run.Checkpoint(ctx, edge, reason, func(in *ledger.Inputs) {
		*in = ledger.Inputs{
			Goal: fmt.Sprintf("%s %s", j.run.Task().Kind, target.Range), Workspace: string(target.Range.Head), Policy: string(target.Trusted),
			Model: j.Model.Identity(), Capabilities: []string{string(agents.ReadOnly)},
		}
	})
	return target, err
}

// checkpointEvidence marks that an agent has finished.
func (j *job) checkpointEvidence(ctx context.Context, reason string) error {
	_, err := j.run.Checkpoint(ctx, ledger.Continue, reason, func(in *ledger.Inputs) {
		in.Evidence = fmt.Sprintf("%s events 1-%d", j.id(), len(j.run.Events()))
		if plan, planned, _ := last(Plans, j.sinceTarget()); planned {
			in.Plan = fingerprint(plan)
		}
	})
	return err
}

// open returns a target's change.
func (j *job) open(ctx context.Context, w subject, t Target) (*agents.Source, error) {
	repo, err := w.open(ctx, t)
	if err != nil {
		return nil, err
	}
	return j.source(ctx, t, j.digester(repo, t))
}

// source measures the target, puts the report on record unless an earlier worker did, and loads the change.
func (j *job) source(ctx context.Context, t Target, d agents.Digester) (*agents.Source, error) {
	_, held, err := j.heldReport()
	if err != nil {
		return nil, err
	}
	measured, fresh, err := d.Measure(ctx, "")
	if err == nil && !held {
		err = d.Record(ctx, fresh)
	}
	if err != nil {
		return nil, err
	}
	j.keepUncommitted(ctx, d.Repo, t.Range.Head)
	return load(ctx, t, d, measured, fresh)
}

func load(ctx context.Context, t Target, d agents.Digester, measured digest.Digest, record digest.Report) (*agents.Source, error) {
	if refusal := (digest.Coverage{Range: t.Range, Report: record, Files: measured.Files}).Check(); refusal != nil {
		return nil, refusal
	}
	return agents.NewSource(ctx, d, measured, t.Trusted)
}
