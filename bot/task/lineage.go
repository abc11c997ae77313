package task

import (
	"context"
	"errors"

	"everyline/digest"
	"everyline/ledger"
)

// fork joins the task to another's tree. What the tree does not allow is a *digest.Refusal.
func (j *job) fork(ctx context.Context, f ledger.Fork) error {
	_, err := j.run.Fork(ctx, f)
	for cause, remedy := range map[error]string{
		ledger.ErrAuthority: "Wait for that task to end, or stop it.",
		ledger.ErrInvalid:   "Start over, from no earlier candidate.",
		ledger.ErrImported:  "Ask for the work again here.",
	} {
		if errors.Is(err, cause) {
			return &digest.Refusal{Cause: digest.CauseConflict, Message: cause.Error(), Remedy: remedy}
		}
	}
	return err
}

// descendFrom makes the task a child of the one that made a candidate. If that is this task, or one that has been
// removed, the edge lies within this task.
func (j *job) descendFrom(ctx context.Context, parent ledger.TaskID, edge ledger.Edge, reason string, change func(*ledger.Inputs)) error {
	if parent != j.id() {
		err := j.fork(ctx, ledger.Fork{Parents: []ledger.Ref{{Task: parent}}, Edge: edge, Reason: reason, Change: change})
		if !errors.Is(err, ledger.ErrParent) {
			return err
		}
	}
	_, err := j.run.Checkpoint(ctx, edge, reason, change)
	return err
}

// takeUp makes the task the child of a candidate's, in order to approve, release, revert or apply it.
func (j *job) takeUp(ctx context.Context, c Candidate) error {
	edge := ledger.Continue
	if j.run.Task().Kind == KindRevert {
		edge = ledger.Rework
	}
	return j.descendFrom(ctx, c.Task, edge, "takes up candidate "+string(c.ID), func(in *ledger.Inputs) { in.Workspace = string(c.Snapshot.Target()) })
}

// retry makes a Re-run the child of the last review of the same range, from before that one sent anything. If there
// is none, or it cannot have a live child, the Re-run stands alone.
func (j *job) retry(ctx context.Context, t Target) error {
	earlier := j.run.Task().Predecessor
	if !j.request.Rerun || earlier == "" {
		return nil
	}
	history, err := j.Ledger.Outline(ctx, earlier)
	if errors.Is(err, ledger.ErrNotFound) {
		return nil
	}
	if theirs, _, _ := last(Targets, history.Events); err != nil || theirs.Range != t.Range {
		return err
	}
	err = j.fork(ctx, ledger.Fork{Parents: []ledger.Ref{history.Unsent()}, Edge: ledger.Retry, Reason: "Re-run was pressed"})
	if refusalOf(err) != nil {
		return nil //nolint:nilerr // it stands alone
	}
	return err
}
