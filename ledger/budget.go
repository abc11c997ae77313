package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// Cap is a limit on a counter that all workers share, such as one day's tokens.
type Cap struct {
	Name  Key
	Limit Tokens
	// Expires is when the counter is dropped; zero means never.
	Expires time.Time
}

// CapError means that a reservation would pass a Cap.
type CapError struct {
	Cap Cap
}

func (e *CapError) Error() string {
	return fmt.Sprintf("the cap %q of %d tokens is reached", e.Cap.Name, e.Cap.Limit)
}

// Spend is the data of EventSpent.
type Spend struct {
	Tokens Tokens          `json:"tokens"`
	Detail json.RawMessage `json:"detail,omitempty"`
}

// Reservation holds tokens for one model request until it is settled.
type Reservation struct {
	run     *Run
	tokens  Tokens
	caps    []Cap
	settled atomic.Bool
}

// Reserve sets n tokens aside from the task's budget and from all of caps, or
// from none. It returns ErrBudget if n is more than is Left,
// and waits if only other open reservations are in the way. It returns
// a *CapError if a cap would be passed.
//
// Tokens that a dead holder had reserved stay counted against the caps, since
// its request may have been paid for.
func (r *Run) Reserve(ctx context.Context, n Tokens, caps ...Cap) (*Reservation, error) {
	if n < 0 {
		return nil, fmt.Errorf("reserve %d tokens: the number is negative", n)
	}
	if err := r.hold(ctx, n); err != nil {
		return nil, fmt.Errorf("reserve %d tokens: %w", n, err)
	}
	if len(caps) > 0 {
		if err := r.write(ctx, write{charges: charges(caps, n, true)}); err != nil {
			r.free(n)
			return nil, fmt.Errorf("reserve %d tokens: %w", n, err)
		}
	}
	return &Reservation{run: r, tokens: n, caps: slices.Clone(caps)}, nil
}

// hold waits for n tokens of the task's own budget.
func (r *Run) hold(ctx context.Context, n Tokens) error {
	for {
		if err := context.Cause(r.life); err != nil {
			return err
		}
		freed := r.freed.next()
		r.mu.Lock()
		budget, left := r.task.Budget, r.left()
		fits := n <= left-r.reserved
		if fits {
			r.reserved += n
		}
		r.mu.Unlock()
		if fits {
			return nil
		}
		if n > left {
			return fmt.Errorf("%w: %d of %d left", ErrBudget, max(left, 0), budget)
		}
		if err := r.await(ctx, freed); err != nil {
			return err
		}
	}
}

func (r *Run) free(n Tokens) {
	r.mu.Lock()
	r.reserved -= n
	r.mu.Unlock()
	r.freed.raise()
}

// Settle records what the request used, which may be more than was reserved,
// and corrects the caps. If used is 0 it records no event. It works even if ctx
// is cancelled, and only the first valid call counts.
func (v *Reservation) Settle(ctx context.Context, used Tokens, detail json.RawMessage) error {
	if used < 0 {
		return fmt.Errorf("settle %d tokens: the number is negative", used)
	}
	w := write{spent: used, charges: charges(v.caps, used-v.tokens, false)}
	if used > 0 {
		d, err := newDraft(EventSpent, "", Spend{Tokens: used, Detail: detail})
		if err != nil {
			return fmt.Errorf("settle %d tokens: %w", used, err)
		}
		w.drafts = []draft{d}
	}
	if v.settled.Swap(true) {
		return nil
	}
	defer v.run.free(v.tokens)
	if used == 0 && len(v.caps) == 0 {
		return nil
	}
	if err := v.run.write(context.WithoutCancel(ctx), w); err != nil {
		return fmt.Errorf("settle %d tokens: %w", used, err)
	}
	return nil
}

func charges(caps []Cap, n Tokens, checked bool) []Charge {
	all := make([]Charge, len(caps))
	for i, c := range caps {
		all[i] = Charge{Cap: c, Tokens: n, Checked: checked}
	}
	return all
}

// Left returns what the task may still spend: its budget, less its own spending
// and, in a live branch, that of the tree's other live tasks.
func (r *Run) Left() Tokens {
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(r.left(), 0)
}

func (r *Run) left() Tokens { return r.task.Budget - r.task.inherited() - r.view.spent }

// Spent returns the tokens settled over the task's whole life.
func (r *Run) Spent() Tokens { return r.Task().Spent }

// CapUsed returns the tokens spent or reserved under a cap.
func (l *Ledger) CapUsed(ctx context.Context, name Key) (Tokens, error) {
	used, err := l.store.Counter(ctx, name)
	if err != nil {
		return 0, fmt.Errorf("read the cap %q: %w", name, err)
	}
	return used, nil
}
