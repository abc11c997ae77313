package ledger

import (
	"context"
	"fmt"
	"slices"
)

// History is a task, its log, and what is derived from the log.
type History struct {
	Task        Task          `json:"task"`
	Events      []Event       `json:"events"`
	Checkpoints []Checkpoint  `json:"checkpoints"`
	Effects     []EffectState `json:"effects"` // in the order of their intents
}

// History reads all that is recorded of a task.
func (l *Ledger) History(ctx context.Context, id TaskID) (History, error) {
	task, err := l.Task(ctx, id)
	if err != nil {
		return History{}, err
	}
	v, err := l.readView(ctx, id)
	if err != nil {
		return History{}, fmt.Errorf("read the log of task %s: %w", id, err)
	}
	h := History{Task: task, Events: v.events, Checkpoints: v.checkpoints, Effects: []EffectState{}}
	for _, e := range v.effects {
		h.Effects = append(h.Effects, e.EffectState)
	}
	return h, nil
}

// view is the state that a log adds up to.
type view struct {
	events      []Event
	checkpoints []Checkpoint
	effects     []effectView
	spent       Tokens
	deferrals   int
	claimed     Fence // the latest claim that reached the log
	released    Fence // the latest claim that ended in a deferral
}

func (l *Ledger) readView(ctx context.Context, id TaskID) (view, error) {
	var v view
	events, err := l.readLog(ctx, id)
	if err != nil {
		return v, err
	}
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
	default:
	}
	return nil
}

// effect returns nil for a key that has no intent.
func (v *view) effect(key Key) *effectView {
	i := slices.IndexFunc(v.effects, func(e effectView) bool { return e.Key == key })
	if i < 0 {
		return nil
	}
	return &v.effects[i]
}
