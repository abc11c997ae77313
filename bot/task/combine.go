package task

import (
	"context"
	"errors"
	"fmt"

	"everyline/agents/coding"
	"everyline/digest"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

// Merge combines the candidates of several tasks on the working tree. The result is a fixture's unless all of them
// are live.
func (e *Engine) Merge(ctx context.Context, at Workplace, ids []ledger.TaskID, label string) (Coded, error) {
	return e.combine(ctx, at, KindMerge, ledger.Fork{Edge: ledger.Merge, Reason: "merged " + digest.Count(len(ids), "candidate"), Label: label}, ids)
}

// Promote makes a live candidate on the working tree from a fixture's changes.
func (e *Engine) Promote(ctx context.Context, at Workplace, id ledger.TaskID, label string) (Coded, error) {
	return e.combine(ctx, at, KindPromote, ledger.Fork{Edge: ledger.Promote, Reason: "took up a fixture's changes", Label: label}, []ledger.TaskID{id})
}

// combine makes a candidate from other tasks' changes, under the checkout's rules and with its checks.
func (e *Engine) combine(ctx context.Context, at Workplace, kind ledger.Kind, fork ledger.Fork, ids []ledger.TaskID) (Coded, error) {
	var parents []Candidate
	world := ledger.Live
	for _, id := range ids {
		c, theirs, err := e.candidateOf(ctx, id)
		if err == nil && kind == KindPromote && theirs == ledger.Live {
			err = usage("that task is live already", "Only a replay, a branch or a merge of those is promoted.")
		}
		if refusal := refusalOf(err); err != nil {
			if refusal != nil {
				err = nil
			}
			return Coded{Refusal: refusal}, err
		}
		if theirs == ledger.Fixture && kind == KindMerge {
			world = ledger.Fixture
		}
		parents, fork.Parents = append(parents, c), append(fork.Parents, ledger.Ref{Task: id})
	}
	return e.inCheckout(ctx, kind, world, at, func(ctx context.Context, j *job, project *coding.Project, abandon *digest.Refusal) (Coded, error) {
		if abandon != nil {
			return Coded{}, abandon
		}
		a := Assignment{Goal: parents[0].Assignment.Goal, Pins: project.Pins, Destination: Destination{Line: at.Name}}
		fork.Change = func(in *ledger.Inputs) { in.Policy, in.Workspace = string(a.Trusted), string(project.Base.Commit()) }
		if err := j.fork(ctx, fork); err != nil {
			return Coded{}, err
		}
		changes := make([]snapshot.Candidate, len(parents))
		for i, parent := range parents {
			var err error
			if changes[i], err = project.Base.Adopt(parent.Snapshot); err != nil {
				return Coded{}, conflict(err)
			}
		}
		merged, err := project.Base.Merge(changes...)
		if err != nil {
			return Coded{}, clash(err)
		}
		c, err := j.derive(ctx, project, merged, a, parents...)
		return Coded{Candidate: c}, err
	})
}

// candidateOf returns the last candidate of a task, with its contents in the checkouts' cache, and the task's world.
func (e *Engine) candidateOf(ctx context.Context, id ledger.TaskID) (Candidate, ledger.World, error) {
	history, err := e.Ledger.History(ctx, id)
	c, _, badCandidate := last(Candidates, history.Events)
	contents, found, badContents := last(CandidateContents, history.Events)
	if err = errors.Join(err, badCandidate, badContents); err == nil && (!found || c.ID == "") {
		err = usage(fmt.Sprintf("task %s made no candidate", id), "Name a coding task that changed something.")
	}
	if err != nil {
		return c, "", gapRefusal(err)
	}
	return c, history.Task.World, e.Site.Cache().Import(contents.Files)
}

// clash words a merge's conflicts for whoever asked.
func clash(err error) error {
	failure, ok := errors.AsType[*snapshot.ConflictError](err)
	if !ok {
		return err
	}
	refusal := &digest.Refusal{
		Cause: digest.CauseConflict, Message: fmt.Sprintf("the candidates leave %s in different states", digest.Count(len(failure.Conflicts), "file")),
		Remedy: "Lines are never merged. Go on from one of them with everyline code --from.",
	}
	for _, c := range failure.Conflicts {
		refusal.Paths = append(refusal.Paths, c.Path)
	}
	return refusal
}
