package task

import (
	"context"
	"errors"
	"fmt"

	"everyline/agents/coding"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

// Combine makes a candidate on the working tree from other tasks' changes: from several with KindMerge, or from a
// fixture's with KindPromote. A merge is a fixture's unless all its parents are live.
func (e *Engine) Combine(ctx context.Context, at Workplace, kind ledger.Kind, ids []ledger.TaskID, label string) (Coded, error) {
	parents, world, err := e.candidatesOf(ctx, kind, ids)
	for i := 0; err == nil && i < len(parents); i++ {
		if _, err = at.Checkout.Resolve(ctx, string(parents[i].Assignment.Trusted)); errors.Is(err, gitrepo.ErrUnknownRevision) {
			err = usage(fmt.Sprintf("task %s started from a commit that this repository lacks", ids[i]), "Run this in a clone of its repository, after git fetch.")
		}
	}
	if refusal := refusalOf(err); refusal != nil {
		return Coded{Refusal: refusal}, nil //nolint:nilerr // the refusal stands for it
	} else if err != nil {
		return Coded{}, err
	}
	return e.inCheckout(ctx, kind, world, at, func(ctx context.Context, j *job, project *coding.Project, abandon *digest.Refusal) (Coded, error) {
		if abandon != nil {
			return Coded{}, abandon
		}
		a := Assignment{Goal: parents[0].Assignment.Goal, Pins: project.Pins, Destination: Destination{Line: at.Name}}
		c, err := j.combine(ctx, project, a, parents, label)
		return Coded{Candidate: c}, err
	})
}

// source is a task's last candidate, with its contents.
type source struct {
	Candidate
	task  ledger.TaskID // which may have it from another
	files []byte
}

// candidatesOf returns what a merge or a promotion is made from, and the world of the result.
func (e *Engine) candidatesOf(ctx context.Context, kind ledger.Kind, ids []ledger.TaskID) (parents []source, world ledger.World, err error) {
	world = ledger.Live
	for _, id := range ids {
		history, err := e.Ledger.History(ctx, id)
		c, _, badCandidate := last(Candidates, history.Events)
		contents, found, badContents := last(CandidateContents, history.Events)
		switch err := errors.Join(err, badCandidate, badContents); {
		case err != nil:
			return nil, "", gapRefusal(err)
		case !found || c.ID == "":
			return nil, "", usage(fmt.Sprintf("task %s made no candidate", id), "Name a coding task that changed something.")
		case kind == KindPromote && history.Task.World == ledger.Live:
			return nil, "", usage("that task is live already", "Only a replay, a branch or a merge of those is promoted.")
		case kind == KindMerge && history.Task.World == ledger.Fixture:
			world = ledger.Fixture
		}
		parents = append(parents, source{c, id, contents.Files})
	}
	return parents, world, nil
}

// combine makes the parents' changes on a project's base, under its rules and with its checks. Changes that do not fit
// are refused before the fork, so that they join no trees.
func (j *job) combine(ctx context.Context, project *coding.Project, a Assignment, parents []source, label string) (Candidate, error) {
	fork := ledger.Fork{Edge: ledger.Merge, Reason: "merged " + digest.Count(len(parents), "candidate"), Label: label}
	if j.run.Task().Kind == KindPromote {
		fork.Edge, fork.Reason = ledger.Promote, "took up a fixture's changes"
	}
	candidates, changes := make([]Candidate, len(parents)), make([]snapshot.Candidate, len(parents))
	for i, parent := range parents {
		err := j.site().Cache().Import(parent.files)
		if err == nil {
			changes[i], err = project.Base.Adopt(parent.Snapshot)
		}
		if err != nil {
			return Candidate{}, conflict(err)
		}
		candidates[i], fork.Parents = parent.Candidate, append(fork.Parents, ledger.Ref{Task: parent.task})
	}
	merged, err := project.Base.Merge(changes...)
	if err != nil {
		return Candidate{}, clash(err)
	}
	fork.Change = func(in *ledger.Inputs) { in.Policy, in.Workspace = string(a.Trusted), string(project.Base.Commit()) }
	if err := j.fork(ctx, fork); err != nil {
		return Candidate{}, err
	}
	if paths := project.Undeliverable(merged); len(paths) > 0 {
		return Candidate{}, &digest.Refusal{
			Cause: digest.CauseSettings, Message: fmt.Sprintf("today's rules do not deliver %s of it", digest.Count(len(paths), "new file")),
			Remedy: "Name them in coding.deliver, or ask for the work again.", Paths: paths,
		}
	}
	return j.derive(ctx, project, merged, a, candidates...)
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
