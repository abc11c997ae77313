package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// History is a task, its log, and what is derived from the log.
type History struct {
	Task        Task          `json:"task"`
	Events      []Event       `json:"events"`
	Checkpoints []Checkpoint  `json:"checkpoints"`
	Effects     []EffectState `json:"effects"` // in the order of their intents
	// Inherited are the tree's shared effects as they stood when the task forked.
	Inherited []EffectState `json:"inherited,omitempty"`
}

// History reads all that is recorded of a task.
func (l *Ledger) History(ctx context.Context, id TaskID) (History, error) {
	return l.history(ctx, id, whole)
}

// Outline is History without the large data of topics: such an event has an
// Unread gap. It costs the length of the log, not the size of what was said.
func (l *Ledger) Outline(ctx context.Context, id TaskID) (History, error) {
	return l.history(ctx, id, ownOnly)
}

func (l *Ledger) history(ctx context.Context, id TaskID, load depth) (History, error) {
	task, err := l.Task(ctx, id)
	if err != nil {
		return History{}, err
	}
	v, err := l.readView(ctx, id, load)
	if err != nil {
		return History{}, fmt.Errorf("read the log of task %s: %w", id, err)
	}
	return v.history(task), nil
}

func (v *view) history(t Task) History {
	h := History{Task: t, Events: v.events, Checkpoints: v.checkpoints, Effects: []EffectState{}, Inherited: v.inherited}
	for _, e := range v.effects {
		h.Effects = append(h.Effects, e.EffectState)
	}
	return h
}

// Checkpoint returns one of the task's checkpoints; the latest for an empty id.
func (h History) Checkpoint(id CheckpointID) (Checkpoint, bool) {
	for _, c := range slices.Backward(h.Checkpoints) {
		if id == "" || c.ID == id {
			return c, true
		}
	}
	return Checkpoint{}, false
}

// Unsent returns the task's latest checkpoint from before it had any effect,
// which is where a Retry may start.
func (h History) Unsent() Ref {
	ref := Ref{Task: h.Task.ID}
	for _, c := range h.Checkpoints {
		if len(c.Effects) == 0 {
			ref.Checkpoint = c.ID
		}
	}
	return ref
}

// view is the state that a log adds up to.
type view struct {
	events      []Event
	checkpoints []Checkpoint
	effects     []effectView
	inherited   []EffectState
	fork        *Checkpoint
	forkedUnder Fence // the claim that recorded fork
	spent       Tokens
	deferrals   int
	claimed     Fence // the latest claim that reached the log
	released    Fence // the latest claim that ended in a deferral
}

func (l *Ledger) readView(ctx context.Context, id TaskID, load depth) (view, error) {
	events, err := l.readLog(ctx, id, load)
	if errors.Is(err, errNoChunk) {
		// If the chunk has just expired, the log now says so.
		events, err = l.readLog(ctx, id, load)
	}
	if err != nil {
		return view{}, err
	}
	return viewOf(events)
}

func viewOf(events []Event) (view, error) {
	var v view
	for _, e := range events {
		if err := v.apply(e); err != nil {
			return v, fmt.Errorf("%w: event %d: %w", ErrCorrupt, len(v.events), err)
		}
	}
	if len(v.checkpoints) == 0 {
		return v, fmt.Errorf("%w: the log has no start checkpoint", ErrCorrupt)
	}
	return v, nil
}

// apply adds the next event of the log.
func (v *view) apply(e Event) error {
	e.Seq = int64(len(v.events)) + 1
	v.events = append(v.events, e)
	switch e.Type {
	case EventClaimed:
		c, err := dataOf[claimed](e)
		v.claimed = c.Fence
		return err
	case EventDeferred:
		v.deferrals++
		v.released = v.claimed
	case EventSpent:
		s, err := dataOf[Spend](e)
		v.spent += s.Tokens
		return err
	case EventCheckpoint:
		return v.applyCheckpoint(e)
	case EventIntent, EventAttempt, EventFailure, EventReceipt:
		return v.applyEffect(e)
	case EventInherited:
		state, err := dataOf[EffectState](e)
		v.inherited = append(v.inherited, state)
		return err
	default:
	}
	return nil
}

// effect returns nil for a key that has no intent.
func (v *view) effect(key Key) *effectView {
	for i := range slices.Backward(v.effects) { // an event mostly concerns the latest
		if v.effects[i].Key == key {
			return &v.effects[i]
		}
	}
	return nil
}
