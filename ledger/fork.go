package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Ref names a checkpoint of a task. An empty Checkpoint means its latest.
type Ref struct {
	Task       TaskID       `json:"task"`
	Checkpoint CheckpointID `json:"checkpoint,omitempty"`
}

// Fork says where a task comes from.
type Fork struct {
	Parents []Ref
	Edge    Edge
	Reason  string
	// Change, unless nil, edits what the edge lets the task inherit of the
	// first parent's inputs.
	Change func(*Inputs)
	// Label is a person's name for the branch. A Counterfactual needs Purpose and Owner.
	Label, Purpose, Owner string
	// Retention defaults to Standard in the live world, and to Brief in a fixture.
	Retention Retention
}

// Branch is how a task is joined to its tree.
type Branch struct {
	Parents   []Ref     `json:"parents"`
	Edge      Edge      `json:"edge"`
	Label     string    `json:"label,omitempty"`
	Purpose   string    `json:"purpose,omitempty"`
	Owner     string    `json:"owner,omitempty"`
	Retention Retention `json:"retention"`
	// Inherited is what the tree's other live tasks had spent. It counts
	// against a live task's budget, and is 0 in a fixture.
	Inherited Tokens `json:"inherited,omitempty"`
}

// mostSkew is how far a parent's time may be ahead of this machine's.
const mostSkew = time.Hour

// Fork records a checkpoint whose parents are in other tasks, and so joins the
// task to their tree. It must come before the task spends tokens, changes its
// inputs or performs a Shared effect; other records and effects may precede it.
// A repeated call returns the checkpoint of the first, and after a crash it
// does so whatever the arguments.
//
// A live task takes on the tree's live spending and its shared effects. It is
// refused with ErrAuthority while another live task of the tree has not ended;
// of rivals, one succeeds. The other refusals are listed at ErrEdge.
func (r *Run) Fork(ctx context.Context, f Fork) (Checkpoint, error) {
	r.checkpointing.Lock()
	defer r.checkpointing.Unlock()
	for {
		c, err := r.tryFork(ctx, f)
		if err == nil {
			return c, nil
		}
		if !errors.Is(err, ErrChanged) {
			return Checkpoint{}, fmt.Errorf("fork by %s: %w", f.Edge, err)
		}
	}
}

// tryFork returns ErrChanged if another task joined the tree meanwhile.
func (r *Run) tryFork(ctx context.Context, f Fork) (Checkpoint, error) {
	if earlier, err := r.earlierFork(f); earlier != nil {
		return *earlier, nil
	} else if err != nil {
		return Checkpoint{}, err
	}
	c, current := r.nextCheckpoint(f.Edge, f.Reason)
	c.Branch = &Branch{
		Edge: f.Edge, Label: f.Label, Purpose: f.Purpose, Owner: f.Owner,
		Retention: cmp.Or(f.Retention, map[World]Retention{Live: Standard, Fixture: Brief}[c.World]),
	}
	parents, err := r.ledger.attach(ctx, &c, f)
	if err != nil {
		return c, err
	}
	tasks, seals, err := r.ledger.pinTree(ctx, c.Task, c.Branch.Parents)
	if err == nil {
		err = errors.Join(checkEdge(c, parents), c.Branch.Retention.check())
	}
	if err == nil {
		err = tasks.checkLineage(c)
	}
	w := write{values: seals, branch: c.Branch}
	if err == nil && c.World == Live {
		w.drafts, err = r.ledger.takeOver(ctx, c, tasks)
	}
	if err != nil {
		return c, err
	}
	c, d, err := seal(c, current)
	if err != nil {
		return c, err
	}
	w.drafts = append(w.drafts, d)
	return c, r.write(ctx, w)
}

// earlierFork returns the fork that f repeats, or an error if it is too late for one.
func (r *Run) earlierFork(f Fork) (*Checkpoint, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	v := &r.view
	if v.fork != nil {
		same := v.fork.Edge == f.Edge && slices.EqualFunc(v.fork.Branch.Parents, f.Parents, func(was, is Ref) bool {
			return was.Task == is.Task && (is.Checkpoint == "" || was == is)
		})
		if same || v.forkedUnder != v.claimed {
			return v.fork, nil
		}
		return nil, ErrForked
	}
	if v.spent > 0 || r.reserved > 0 || slices.ContainsFunc(v.checkpoints, func(c Checkpoint) bool { return len(c.Changed) > 0 }) ||
		slices.ContainsFunc(v.effects, func(e effectView) bool { return e.Shared }) {
		return nil, ErrForked
	}
	return nil, nil
}

// attach reads the parents, and gives c what follows from them.
func (l *Ledger) attach(ctx context.Context, c *Checkpoint, f Fork) ([]Checkpoint, error) {
	var parents []Checkpoint
	for _, ref := range f.Parents {
		if ref.Task == c.Task {
			return nil, fmt.Errorf("%w: the task is its own parent", ErrCycle)
		}
		h, err := l.Outline(ctx, ref.Task)
		if errors.Is(err, ErrNotFound) {
			return nil, fmt.Errorf("%w: task %q", ErrParent, ref.Task)
		}
		if err != nil {
			return nil, err
		}
		parent, found := h.Checkpoint(ref.Checkpoint)
		if !found {
			return nil, fmt.Errorf("%w: task %s has no checkpoint %q", ErrParent, ref.Task, ref.Checkpoint)
		}
		if time.Until(parent.At) > mostSkew {
			return nil, fmt.Errorf("%w: the parent is dated %s", ErrClock, parent.At.Format(time.RFC3339))
		}
		c.follow(parent)
		c.Parents, c.Branch.Parents = append(c.Parents, parent.ID), append(c.Branch.Parents, Ref{ref.Task, parent.ID})
		parents = append(parents, parent)
	}
	if len(parents) == 0 {
		return nil, fmt.Errorf("%w: none is named", ErrParent)
	}
	c.Inputs = edgeRules[c.Edge].inherit(parents[0].Inputs).edited(f.Change)
	c.Changed = c.changedFrom(parents[0].Inputs)
	return parents, nil
}

// pinTree returns the tasks that a fork would join, and values whose commit
// fails if another fork has joined any of them since. There is one for each
// root, and every fork sets those of all the roots that it concerns.
func (l *Ledger) pinTree(ctx context.Context, id TaskID, parents []Ref) (family, []Value, error) {
	from := []TaskID{id}
	for _, ref := range parents {
		from = append(from, ref.Task)
	}
	before, err := l.family(ctx, from...)
	if err != nil {
		return nil, nil, err
	}
	var seals []Value
	for _, root := range before.roots() {
		seal := Value{Name: joinName("tree", string(root)), Data: []byte(id), Checked: true}
		if seal.Old, err = l.store.Value(ctx, seal.Name); err != nil && !errors.Is(err, ErrNotFound) {
			return nil, nil, err
		}
		seals = append(seals, seal)
	}
	tasks, err := l.family(ctx, from...)
	if err == nil && !slices.Equal(tasks.roots(), before.roots()) {
		err = ErrChanged
	}
	return tasks, seals, err
}

// checkLineage refuses a cycle, and a live child of what must not be live. A
// fixture in between does not make a difference to that.
func (f family) checkLineage(c Checkpoint) error {
	for _, ref := range c.Branch.Parents {
		if _, found := f[ref.Task]; !found {
			return fmt.Errorf("%w: task %s", ErrParent, ref.Task)
		}
		if slices.Contains(f.ancestors(ref.Task, nil), c.Task) {
			return fmt.Errorf("%w: task %s descends from this one", ErrCycle, ref.Task)
		}
		if c.World != Live {
			continue
		}
		for _, id := range append(f.ancestors(ref.Task, func(t Task) bool { return t.World == Fixture }), ref.Task) {
			if f[id].Marked(Invalid) {
				return fmt.Errorf("%w: task %s", ErrInvalid, id)
			}
			if !f[id].Imported.IsZero() {
				return fmt.Errorf("%w: task %s", ErrImported, id)
			}
		}
	}
	return nil
}

// takeOver counts the tree's live spending against c, and returns the events
// by which its task inherits the shared effects.
func (l *Ledger) takeOver(ctx context.Context, c Checkpoint, tasks family) ([]draft, error) {
	var live Tree
	var sum Tokens
	for _, t := range tasks.sorted() {
		if t.ID == c.Task || !t.isLive() {
			continue
		}
		if !t.Status.Ended() {
			return nil, fmt.Errorf("%w: task %s is %s", ErrAuthority, t.ID, t.Status)
		}
		h, err := l.Outline(ctx, t.ID)
		if err != nil {
			return nil, err
		}
		live, sum = append(live, h), sum+h.Task.Spent
		// A task remembers the spending of those that have been removed.
		c.Branch.Inherited = max(c.Branch.Inherited, sum, h.Task.Spent+h.Task.inherited())
	}
	var drafts []draft
	for _, effect := range live.sharedEffects() {
		d, err := newDraft(EventInherited, effect.Key, effect)
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, d)
	}
	return drafts, nil
}

// InheritedEffects returns the effects of the tree's other live tasks, shared
// or not, with the unresolved ones first. A shared one that this task has
// settled shows as settled.
func (r *Run) InheritedEffects(ctx context.Context) ([]EffectState, error) {
	id := r.Task().ID
	tree, err := r.ledger.Tree(ctx, id)
	return slices.DeleteFunc(tree.Effects(), func(e EffectState) bool { return e.Task == id }), err
}
