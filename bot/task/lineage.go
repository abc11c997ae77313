package task

import (
	"context"
	"encoding/json"
	"errors"

	"everyline/digest"
	"everyline/ledger"
)

// fork joins the task to another's tree. What the tree does not allow is a *digest.Refusal.
func (j *job) fork(ctx context.Context, f ledger.Fork) error {
	_, err := j.run.Fork(ctx, f)
	return lineageRefusal(err)
}

func lineageRefusal(err error) error {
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
		fork := ledger.Fork{Parents: []ledger.Ref{{Task: parent}}, Edge: edge, Reason: reason, Change: change}
		if j.revises(ctx, parent, change) {
			fork.Edge, fork.Reason = ledger.Revision, "the scope changed while its parent ran; "+reason
		}
		if err := j.fork(ctx, fork); !errors.Is(err, ledger.ErrParent) {
			return err
		}
	}
	_, err := j.run.Checkpoint(ctx, edge, reason, change)
	return err
}

// revises reports whether the task was asked for another goal while its parent was still at work.
func (j *job) revises(ctx context.Context, parent ledger.TaskID, change func(*ledger.Inputs)) bool {
	if !j.request.changesScope(j.run.Task().Kind) || change == nil {
		return false
	}
	history, err := j.Ledger.Outline(ctx, parent)
	theirs, _ := history.Checkpoint("")
	var ours ledger.Inputs
	change(&ours)
	return err == nil && history.Task.Updated.After(j.run.Task().Created) && ours.Goal != theirs.Goal
}

// changesScope reports whether a request brings instructions of its own for an issue.
func (r Request) changesScope(kind ledger.Kind) bool { return kind == KindCode && r.Text != "" }

// overtaken refuses a push that has not been sent, if a writer has given other instructions since this task began.
// The task that those started is waiting for this one, and goes on from its candidate.
func (j *job) overtaken(ctx context.Context) error {
	own := j.run.Task()
	if own.Kind != KindCode {
		return nil
	}
	later, err := j.Ledger.List(ctx, ledger.Filter{Subject: own.Subject, World: ledger.Live, Unfinished: true, After: own.ID})
	for _, t := range later {
		var theirs Request
		if json.Unmarshal(t.Request, &theirs) != nil || !theirs.changesScope(t.Kind) || theirs.Text == j.request.Text || t.Status.Ended() || t.StopReason != "" {
			continue
		}
		history, err := j.Ledger.Outline(ctx, t.ID)
		if err != nil {
			return err
		}
		if _, admitted, _ := last(admissions, history.Events); admitted {
			return &digest.Refusal{Cause: digest.CauseConflict, Message: "other instructions were given meanwhile", Remedy: "Their run comes next."}
		}
	}
	return err
}

// Refusals holds why a task did not do what it was asked. A review's result and a candidate hold their own.
var Refusals = ledger.NewTopic[digest.Refusal]("refusal")

// noteRefusal puts a refusal, unless it is nil, on the task's path. The task ends the same without it.
func (j *job) noteRefusal(ctx context.Context, refusal *digest.Refusal) {
	if refusal == nil {
		return
	}
	reason := "refused: " + j.Site.Secrets.Hide(refusal.Message)
	if j.run.Current().Reason == reason {
		return
	}
	err := Refusals.Record(ctx, j.run, *refusal)
	if err == nil {
		_, err = j.run.Checkpoint(ctx, ledger.Continue, reason, func(in *ledger.Inputs) { in.PolicyOutcome = blocked })
	}
	if err != nil {
		j.log.Warn("the reason for a refusal was not recorded", "error", err)
	}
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
