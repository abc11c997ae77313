package task

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"everyline/agents/coding"
	"everyline/agents/secrets"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

// Workplace is a user's checkout. Coding starts from its working tree, and only Apply writes to it.
type Workplace struct {
	Checkout *gitrepo.Checkout
	Name     string // identifies the repository
	Head     digest.ObjectID
	Trusted  digest.ObjectID
}

// Coded is the outcome of coding in a checkout, or of applying a candidate there.
type Coded struct {
	Candidate
	// Refusal is why there is no candidate, or why it was not applied.
	Refusal *digest.Refusal `json:"refusal,omitempty"`
	// World is Fixture for a candidate that must be promoted before it can be applied.
	World   ledger.World `json:"world,omitempty"`
	Applied bool         `json:"applied,omitempty"`
}

// inCheckout runs a task on the working tree as it is now.
func (e *Engine) inCheckout(ctx context.Context, kind ledger.Kind, in ledger.World, at Workplace, do func(context.Context, *job, *coding.Project, *digest.Refusal) (Coded, error)) (result Coded, err error) {
	base, err := e.Site.Cache().OpenUncommitted(ctx, at.Checkout, at.Head)
	if err != nil {
		return result, err
	}
	defer base.Close()
	spec := e.spec(kind, at.Name, ledger.Subject(at.Name), Request{})
	spec.World = in
	err = e.carry(ctx, spec, Order{Local: &Local{Name: at.Name}}, func(ctx context.Context, j *job, _ world, abandon *digest.Refusal) (ledger.Outcome, error) {
		project, err := e.Site.Open(ctx, base, coding.Pins{Scope: at.Name, Trusted: at.Trusted}, j.log)
		if err == nil {
			result, err = do(ctx, j, project, abandon)
		}
		if result.Task, result.World, result.Refusal = j.id(), in, refusalOf(err); result.Refusal != nil {
			return j.refuse(ctx, result.Refusal), nil //nolint:nilerr // the refusal stands for it
		}
		if result.Applied {
			return Done, err
		}
		return ledger.Outcome(result.Status), err
	})
	return result, err
}

// Code has the agent work towards a goal. From, if set, is the candidate to go on from, or a task whose last saved
// state is to be that.
func (e *Engine) Code(ctx context.Context, at Workplace, goal, from string) (Coded, error) {
	return e.inCheckout(ctx, KindCode, ledger.Live, at, func(ctx context.Context, j *job, project *coding.Project, abandon *digest.Refusal) (Coded, error) {
		a, err := j.assign(ctx, func() (a Assignment, err error) {
			a = Assignment{Base: project.Base.Commit(), Pins: project.Pins, Destination: Destination{Line: at.Name}}
			if from != "" {
				parent, err := j.seed(ctx, project, from)
				if err != nil {
					return a, err
				}
				a.Parent, a.Seeded, a.Goal = parent.ID, true, parent.Assignment.Goal
			}
			a.Goal.Items = append(slices.Clip(a.Goal.Items), coding.Item{Name: "The task", Text: goal})
			return a, nil
		})
		if err != nil {
			return Coded{}, err
		}
		j.keepUncommitted(ctx, &at.Checkout.Repo, a.Base)
		c, err := j.code(ctx, project, a, abandon)
		return Coded{Candidate: c}, err
	})
}

// seed returns the candidate that a name stands for. Of a task whose process died, that is its last saved state.
func (j *job) seed(ctx context.Context, project *coding.Project, name string) (Candidate, error) {
	history, err := j.Ledger.History(ctx, ledger.TaskID(name))
	if errors.Is(err, ledger.ErrNotFound) || err == nil && history.Task.World != j.run.Task().World {
		return j.recall(ctx, project.Scope, snapshot.ID(name))
	}
	c, sealed, unreadable := last(Candidates, history.Events)
	a, _, unassigned := last(Assignments, history.Events)
	if err := errors.Join(err, unreadable, unassigned); err != nil {
		return c, err
	}
	if sealed {
		return j.recall(ctx, project.Scope, c.ID)
	}
	var request coding.Request
	if request.Seed, request.Earlier, err = (journal{j, map[snapshot.Sum]bool{}}).progress(history.Events, snapshot.Candidate{}, ""); err != nil {
		return c, err
	}
	if request.Seed.Empty() || a.Line != project.Scope {
		return c, usage("that task saved no change to this repository", "Start afresh, without --from.")
	}
	if request.Seed, err = project.Base.Adopt(request.Seed); err != nil {
		return c, conflict(err)
	}
	if err := j.descendFrom(ctx, history.Task.ID, ledger.Continue, "takes up what a dead process saved", nil); err != nil {
		return c, err
	}
	result, err := project.Abandon(ctx, request, &digest.Refusal{Cause: digest.CauseFailed, Message: fmt.Sprintf("the process of task %s died", name)})
	if err != nil {
		return c, err
	}
	return j.keep(ctx, project, result, a)
}

// Revert makes the descendant of a candidate in which a file or folder is as the working tree has it.
func (e *Engine) Revert(ctx context.Context, at Workplace, id snapshot.ID, path digest.Path) (Coded, error) {
	return e.inCheckout(ctx, KindRevert, ledger.Live, at, func(ctx context.Context, j *job, project *coding.Project, abandon *digest.Refusal) (Coded, error) {
		if abandon != nil {
			return Coded{}, abandon
		}
		c, err := j.recall(ctx, at.Name, id)
		if err == nil {
			err = j.takeUp(ctx, c)
		}
		if err == nil {
			c, err = j.reverted(ctx, project, c, path)
		}
		return Coded{Candidate: c}, err
	})
}

// Waivers are what a person accepts of a candidate that they apply.
type Waivers struct {
	Incomplete bool
	Released   []string // ids of suspected secrets
}

// Apply makes a candidate's changes in the working tree, all or nothing. If other files have changed since, it first
// becomes a new candidate on the tree as it is, and the checks run again.
func (e *Engine) Apply(ctx context.Context, at Workplace, id snapshot.ID, accepted Waivers) (Coded, error) {
	return e.inCheckout(ctx, KindApply, ledger.Live, at, func(ctx context.Context, j *job, project *coding.Project, abandon *digest.Refusal) (Coded, error) {
		c, err := j.recall(ctx, at.Name, id)
		if err == nil {
			err = accepted.admit(&c.Result)
		}
		if abandon != nil {
			err = abandon
		}
		if err == nil {
			err = j.takeUp(ctx, c)
		}
		if err == nil && c.Snapshot.Base() != project.Base.ID() {
			c, err = j.moveHere(ctx, project, c, accepted)
		}
		if err == nil {
			err = j.site().Cache().Apply(ctx, at.Checkout, c.Snapshot)
		}
		if errors.Is(err, snapshot.ErrApplied) {
			err = nil
		}
		return Coded{Candidate: c, Applied: err == nil}, conflict(err)
	})
}

func (w Waivers) admit(r *coding.Result) error {
	if err := r.Release(w.Released...); err != nil {
		return err
	}
	switch {
	case r.Status == coding.Quarantined:
		return &digest.Refusal{Cause: digest.CauseSecret, Message: "the candidate is quarantined", Remedy: "If a hit is no secret, name it with --release."}
	case r.Status == coding.Incomplete && !w.Incomplete:
		return usage("the candidate is incomplete", "Go on from it with everyline code --from, or take it as it is with --incomplete.")
	}
	return nil
}

// moveHere derives the candidate that makes the same changes on the tree as it now is.
func (j *job) moveHere(ctx context.Context, project *coding.Project, c Candidate, accepted Waivers) (Candidate, error) {
	moved, err := project.Base.Adopt(c.Snapshot)
	if _, overlap := errors.AsType[*snapshot.OverlapError](err); overlap {
		return c, nil // applying it tells an overlap from a candidate that is there already
	}
	if err != nil {
		return c, err
	}
	passed := !c.Failing()
	if c, err = j.derive(ctx, project, moved, c.Assignment, c); err == nil {
		// A hit in the parent's words is hidden in the child's.
		accepted.Released = slices.DeleteFunc(slices.Clone(accepted.Released), func(id string) bool {
			return !slices.ContainsFunc(c.Hits, func(h secrets.Hit) bool { return h.ID == id })
		})
		err = accepted.admit(&c.Result)
	}
	if err == nil && c.Failing() && passed {
		err = &digest.Refusal{
			Cause: digest.CauseConflict, Message: "the files have changed since, and with those changes the candidate fails a check",
			Remedy: fmt.Sprintf("Nothing was written. To take it all the same: everyline apply %s", c.ID),
		}
	}
	return c, err
}
