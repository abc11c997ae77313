package task

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"everyline/digest"
	"everyline/ledger"
)

// Propose queues a merge or a promotion for the server, which makes the candidate for the issue that the tasks worked
// on. It always waits for approval there. What stands in the way is a *digest.Refusal.
func (e *Engine) Propose(ctx context.Context, kind ledger.Kind, ids []ledger.TaskID, label string) (ledger.Task, error) {
	parents, world, err := e.candidatesOf(ctx, kind, ids)
	if err != nil {
		return ledger.Task{}, err
	}
	if world != ledger.Live {
		return ledger.Task{}, usage("a fixture's candidate cannot be posted", "Promote it first, and merge the result.")
	}
	var origin ledger.Task
	for i, id := range slices.Backward(ids) {
		if origin, err = e.servedAncestor(ctx, id); err != nil {
			return ledger.Task{}, err
		}
		if a := parents[i].Assignment; origin.ID == "" || a.Issue == 0 || a.Line != parents[0].Assignment.Line {
			return ledger.Task{}, usage("only candidates for one issue, from this ledger's server, can be posted", "Leave --post out, to make the candidate on your working tree.")
		}
	}
	var theirs Request
	if err := json.Unmarshal(origin.Request, &theirs); err != nil {
		return ledger.Task{}, err
	}
	request := Request{Installation: theirs.Installation, Pull: theirs.Pull, Fresh: true}
	request.Pull.Number = parents[0].Assignment.Issue
	for _, id := range ids {
		request.Text += string(id) + " "
	}
	request.Text += "\n" + label
	spec := e.spec(kind, origin.Repo, subjectOf(request.Pull), request)
	spec.Key, spec.Lane, spec.Tenant = ledger.Key("proposal/"+rand.Text()), ledger.Work, origin.Tenant
	queued, _, err := e.Ledger.Submit(ctx, spec)
	return queued, err
}

// servedAncestor returns the nearest task of a lineage that this ledger's server ran, if any.
func (e *Engine) servedAncestor(ctx context.Context, id ledger.TaskID) (ledger.Task, error) {
	for {
		t, err := e.Ledger.Task(ctx, id)
		switch {
		case err != nil || !t.Imported.IsZero():
			return ledger.Task{}, err
		case t.Marked(ledger.Invalid):
			return t, lineageRefusal(ledger.ErrInvalid)
		case t.World == ledger.Live && t.Tenant != "":
			return t, nil
		case t.Branch == nil:
			return ledger.Task{}, nil
		}
		id = t.Branch.Parents[0].Task
	}
}

// propose carries out what Propose has queued.
func (w *postingWorld) propose(ctx context.Context, abandon *digest.Refusal) (ledger.Outcome, error) {
	var c Candidate
	err := w.stoppable(ctx, func(ctx context.Context) error {
		issue, pull, err := w.workOn(ctx)
		sealed := false
		if err == nil {
			c, sealed, err = last(Candidates, w.run.Events())
		}
		if sealed || err != nil {
			return err
		} else if abandon != nil {
			return abandon
		}
		a, err := w.assignment(ctx, issue, pull)
		if err == nil {
			c, err = w.combineFor(ctx, a)
		}
		return err
	})
	if err != nil {
		return Failed, err
	}
	status, err := w.commentPart(ctx, w.conversation(), "status", fmt.Sprintf("The operator proposes a candidate, as %s.", w.taskLink(w.id())))
	if err != nil {
		return Failed, err
	}
	return w.offer(ctx, c, status, abandon)
}

// combineFor makes the proposed candidate on an assignment's base.
func (w *postingWorld) combineFor(ctx context.Context, a Assignment) (Candidate, error) {
	named, label, _ := strings.Cut(w.request.Text, "\n")
	var ids []ledger.TaskID
	for id := range strings.FieldsSeq(named) {
		ids = append(ids, ledger.TaskID(id))
	}
	parents, _, err := w.candidatesOf(ctx, w.run.Task().Kind, ids)
	if err != nil {
		return Candidate{}, err
	}
	a.Goal, a.Asker, a.Held = parents[0].Assignment.Goal, parents[0].Assignment.Asker, true
	project, err := w.project(ctx, a)
	if err != nil {
		return Candidate{}, err
	}
	defer project.Base.Close()
	c, err := w.combine(ctx, project, a, parents, label)
	if refusal := refusalOf(err); refusal != nil && refusal.Cause == digest.CauseConflict && len(refusal.Paths) > 0 && a.Pull != 0 {
		refusal.Remedy = fmt.Sprintf("It was to go on top of #%d. To have it take that one's place, close #%d and propose it again.", a.Pull, a.Pull)
	}
	return c, err
}
