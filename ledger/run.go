package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Run is a leased task. It is safe for concurrent use, and renews its lease in
// the background until Finish or Defer.
//
// A context can cancel a write only before it is sent. From then on the call
// waits for the result, retrying while the lease lasts, so the Run's view of
// the log is always the store's. Once the lease is lost or given up, every
// write fails with ErrLeaseLost; only one that was then in flight may have been
// recorded.
type Run struct {
	ledger *Ledger
	lease  lease

	life    context.Context // ends with the lease; its cause wraps ErrLeaseLost
	endLife context.CancelCauseFunc
	ending  sync.Once
	lost    chan struct{}
	stopped chan struct{}
	writes  chan *write

	checkpointing sync.Mutex // held from reading the current checkpoint to storing its child
	freed         signal     // a reservation was settled, or an effect's turn ended

	mu         sync.Mutex
	task       Task
	view       view
	crashes    int
	stopReason string
	reserved   Tokens
	performing map[Key]bool
}

// lease identifies one holder's claim on a task.
type lease struct {
	task  TaskID
	lane  Lane // empty if the task is not queued
	fence Fence
}

// startRun starts renewing a lease that the store granted no earlier than asked.
func (l *Ledger) startRun(granted lease, asked time.Time) *Run {
	r := &Run{
		ledger: l, lease: granted, performing: map[Key]bool{},
		lost: make(chan struct{}), stopped: make(chan struct{}), writes: make(chan *write),
	}
	r.life, r.endLife = context.WithCancelCause(context.Background())
	l.mu.Lock()
	l.runs[r] = struct{}{}
	l.mu.Unlock()
	if l.life.Err() != nil {
		r.lose(ErrClosed)
	}
	go (&writer{run: r, expires: asked.Add(l.lease)}).serve()
	return r
}

// adopt installs the task's state as of the claim.
func (r *Run) adopt(task Task, v view) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.task, r.view = task, v
	r.crashes = int(r.lease.fence) - 1 - v.deferrals
}

// lose ends the Run without the store's agreement.
func (r *Run) lose(cause error) {
	r.ending.Do(func() {
		if !errors.Is(cause, ErrLeaseLost) {
			cause = fmt.Errorf("%w: %w", ErrLeaseLost, cause)
		}
		if !errors.Is(cause, ErrClosed) {
			r.ledger.log.Warn("lease lost", "task", r.lease.task, "error", cause)
		}
		close(r.lost)
		r.end(cause)
	})
}

func (r *Run) end(cause error) {
	r.endLife(cause)
	r.ledger.mu.Lock()
	defer r.ledger.mu.Unlock()
	delete(r.ledger.runs, r)
}

func (r *Run) noteStop(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if reason != "" && r.stopReason == "" {
		r.stopReason = reason
		close(r.stopped)
	}
}

// await blocks until ready is closed, ctx ends or the lease does.
func (r *Run) await(ctx context.Context, ready <-chan struct{}) error {
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-r.life.Done():
		return context.Cause(r.life)
	}
}

// Task returns the task as of this Run's last write.
func (r *Run) Task() Task {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.task
	t.Spent, t.StopReason = r.view.spent, r.stopReason
	return t
}

// Events returns the task's log so far, with the events of earlier holders.
func (r *Run) Events() []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.view.events)
}

// Lost is closed when the lease is lost, or could not be renewed before it
// expired. A successful Finish or Defer does not close it.
func (r *Run) Lost() <-chan struct{} { return r.lost }

// Stopped is closed once a stop has been requested, even if that was before the
// claim. Writes still work after a stop.
func (r *Run) Stopped() <-chan struct{} { return r.stopped }

// StopReason says why the task should stop; it is empty until Stopped is closed.
func (r *Run) StopReason() string { return r.Task().StopReason }

// Crashes counts the earlier holders that died without releasing the task.
func (r *Run) Crashes() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.crashes
}

// Deferrals counts the calls of Defer over the task's whole life.
func (r *Run) Deferrals() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.view.deferrals
}

// Confirm renews the lease now, so that Stopped is current.
func (r *Run) Confirm(ctx context.Context) error { return r.write(ctx, write{}) }

// release is how a holder gives up its task, and the data of EventDeferred and
// EventFinished.
type release struct {
	Status  Status    `json:"status"`
	Outcome Outcome   `json:"outcome,omitempty"`
	Until   time.Time `json:"until,omitzero"`
	Reason  string    `json:"reason,omitempty"`
}

// Defer gives the task back to its queue until the given time, and ends the
// Run. A stop that was requested since the claim cuts the wait short. A task
// made by Begin has no queue, and becomes Interrupted. Defer works even if ctx
// is cancelled.
func (r *Run) Defer(ctx context.Context, until time.Time, reason string) error {
	return r.release(ctx, EventDeferred, release{Status: Waiting, Until: until.UTC(), Reason: reason})
}

// Finish records the outcome, takes the task off its queue, and ends the Run.
// It works even if ctx is cancelled.
func (r *Run) Finish(ctx context.Context, outcome Outcome) error {
	return r.release(ctx, EventFinished, release{Status: Done, Outcome: outcome})
}

func (r *Run) release(ctx context.Context, typ EventType, how release) error {
	if err := recordOwn(context.WithoutCancel(ctx), r, typ, "", how, write{release: &how}); err != nil {
		return fmt.Errorf("release task %s: %w", r.lease.task, err)
	}
	return nil
}
