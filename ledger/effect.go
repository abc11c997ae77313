package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// Effect is one change to the outside world, whose receipt is a T.
type Effect[T any] struct {
	// Key is the same for every try at this change, by any holder of the task.
	Key Key
	// Kind and Detail describe the change to a reader of the history.
	Kind   string
	Detail string
	// Shared makes Key name one change for all the live tasks of the tree. A
	// later branch gets its receipt, or runs Find after its unknown attempt,
	// as the same task would. So Find must not depend on which task sent it;
	// Run.Effect says which did first.
	Shared bool
	// Find looks for the result of an earlier attempt. It may be nil if
	// sending twice does no harm.
	Find func(ctx context.Context) (T, bool, error)
	// Send makes the change. An error with a method Rejected() bool that
	// returns true says that nothing changed; after any other, that is unknown.
	Send func(ctx context.Context) (T, error)
}

// State is what is known of an effect.
type State string

// The states of an effect.
const (
	Unknown   State = "unknown"  // some attempt may have taken effect
	Rejected  State = "rejected" // no attempt took effect
	Confirmed State = "confirmed"
)

// EffectState is what a task's log says of one effect.
type EffectState struct {
	Task     TaskID          `json:"task"` // the first to intend it
	Shared   bool            `json:"shared,omitempty"`
	Key      Key             `json:"key"`
	Kind     string          `json:"kind"`
	Detail   string          `json:"detail,omitempty"`
	Attempts int             `json:"attempts"`
	State    State           `json:"state"`
	Error    string          `json:"error,omitempty"` // of the last attempt
	Receipt  json.RawMessage `json:"receipt,omitempty"`
}

// then adds what a later task knows of the same effect.
func (e EffectState) then(later EffectState) EffectState {
	e.Attempts += later.Attempts
	if e.State != Confirmed && (e.State != Unknown || later.State != Rejected) {
		e.State, e.Error, e.Receipt = later.State, later.Error, later.Receipt
	}
	return e
}

// The data of the effect events. That of EventReceipt is the receipt itself.
type (
	intent struct {
		Kind   string `json:"kind"`
		Detail string `json:"detail,omitempty"`
		Shared bool   `json:"shared,omitempty"`
	}
	attempt struct {
		Number int `json:"number"`
	}
	failure struct {
		Error    string `json:"error"`
		Rejected bool   `json:"rejected"`
	}
)

// Perform returns the effect's receipt, and sends it only if Reconcile finds
// none. It records the attempt under the fence, then calls Send once, then
// records the result even if ctx was cancelled meanwhile. To retry, call it
// again. Calls with the same key take turns.
func Perform[T any](ctx context.Context, r *Run, e Effect[T]) (T, error) {
	var none T
	endTurn, err := r.takeTurn(ctx, e.Key)
	if err != nil {
		return none, e.fail(err)
	}
	defer endTurn()
	if receipt, found, err := e.reconcile(ctx, r); found || err != nil {
		return receipt, e.fail(err)
	}
	if r.Task().World == Fixture {
		return none, e.fail(ErrFixture)
	}
	if err := e.recordAttempt(ctx, r); err != nil {
		return none, e.fail(err)
	}

	receipt, sendErr := e.Send(ctx)
	ctx = context.WithoutCancel(ctx)
	if sendErr == nil {
		return receipt, e.fail(recordOwn(ctx, r, EventReceipt, e.Key, receipt, write{}))
	}
	var verdict interface{ Rejected() bool }
	f := failure{Error: sendErr.Error(), Rejected: errors.As(sendErr, &verdict) && verdict.Rejected()}
	if err := recordOwn(ctx, r, EventFailure, e.Key, f, write{}); err != nil {
		return none, errors.Join(e.fail(err), sendErr)
	}
	return none, sendErr
}

// Reconcile returns the effect's receipt without ever sending it. If there is
// none and an attempt's outcome is unknown, it runs Find, and records a hit as
// the receipt.
func Reconcile[T any](ctx context.Context, r *Run, e Effect[T]) (T, bool, error) {
	endTurn, err := r.takeTurn(ctx, e.Key)
	if err != nil {
		var none T
		return none, false, e.fail(err)
	}
	defer endTurn()
	receipt, found, err := e.reconcile(ctx, r)
	return receipt, found, e.fail(err)
}

func (e Effect[T]) reconcile(ctx context.Context, r *Run) (T, bool, error) {
	var none T
	state, _ := r.Effect(e.Key)
	if state.State == Confirmed {
		receipt, err := dataOf[T](Event{Type: EventReceipt, Data: state.Receipt})
		return receipt, err == nil, err
	}
	if state.State != Unknown || e.Find == nil {
		return none, false, nil
	}
	receipt, found, err := e.Find(ctx)
	if err != nil || !found {
		return none, false, err
	}
	w, _, err := e.intend(r)
	if err == nil {
		err = recordOwn(context.WithoutCancel(ctx), r, EventReceipt, e.Key, receipt, w)
	}
	return receipt, err == nil, err
}

func (e Effect[T]) recordAttempt(ctx context.Context, r *Run) error {
	w, attempts, err := e.intend(r)
	if err != nil {
		return err
	}
	return recordOwn(ctx, r, EventAttempt, e.Key, attempt{Number: attempts + 1}, w)
}

// intend returns a write with the effect's intent, unless the task has recorded
// that, and counts the task's own attempts.
func (e Effect[T]) intend(r *Run) (w write, attempts int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if own := r.view.effect(e.Key); own != nil {
		return w, own.Attempts, nil
	}
	d, err := newDraft(EventIntent, e.Key, intent{Kind: e.Kind, Detail: e.Detail, Shared: e.Shared})
	return write{drafts: []draft{d}}, 0, err
}

// fail names the effect in err, which may be nil.
func (e Effect[T]) fail(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("effect %q: %w", e.Key, err)
}

// takeTurn waits until no other goroutine is working on the effect.
func (r *Run) takeTurn(ctx context.Context, key Key) (end func(), err error) {
	if key == "" || !utf8.ValidString(string(key)) {
		return nil, errors.New("the key must be UTF-8 and not empty")
	}
	for {
		freed := r.freed.next()
		r.mu.Lock()
		busy := r.performing[key]
		r.performing[key] = true
		r.mu.Unlock()
		if !busy {
			break
		}
		if err := r.await(ctx, freed); err != nil {
			return nil, err
		}
	}
	return func() {
		r.mu.Lock()
		delete(r.performing, key)
		r.mu.Unlock()
		r.freed.raise()
	}, nil
}

// Effect returns the state of the effect under key, if it has an intent in this
// task or is a shared one that the task has inherited.
func (r *Run) Effect(key Key) (EffectState, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own, at := r.view.effect(key), slices.IndexFunc(r.view.inherited, func(e EffectState) bool { return e.Key == key })
	switch {
	case own != nil && at >= 0:
		return r.view.inherited[at].then(own.EffectState), true
	case own != nil:
		return own.EffectState, true
	case at >= 0:
		return r.view.inherited[at], true
	}
	return EffectState{}, false
}

type effectView struct {
	EffectState
	rejections int
}

func (v *view) applyEffect(e Event) error {
	if e.Type == EventIntent {
		i, err := dataOf[intent](e)
		v.effects = append(v.effects, effectView{EffectState: EffectState{
			Task: v.current().Task, Shared: i.Shared, Key: e.Key, Kind: i.Kind, Detail: i.Detail,
		}})
		return err
	}
	effect := v.effect(e.Key)
	if effect == nil {
		return fmt.Errorf("effect %q has no intent", e.Key)
	}
	switch e.Type {
	case EventAttempt:
		effect.Attempts++
		effect.State, effect.Error = Unknown, ""
	case EventFailure:
		f, err := dataOf[failure](e)
		if err != nil {
			return err
		}
		effect.Error = f.Error
		if f.Rejected {
			effect.rejections++
		}
		// A rejection says nothing of an earlier attempt, which may land late.
		if effect.rejections == effect.Attempts {
			effect.State = Rejected
		}
	default:
		effect.State, effect.Error, effect.Receipt = Confirmed, "", e.Data
	}
	return nil
}
