// Package ledger keeps tasks durable: their queue, leases, event logs,
// checkpoints, effects and token budgets.
//
// It promises:
//   - A task that Submit acknowledged is offered to workers until one finishes
//     it. A repeated key creates nothing.
//   - One worker at a time holds a task, as a Run. Each write carries the
//     lease's fencing token, so a worker that lost its lease records nothing.
//   - A task's log only grows, and no write is recorded twice. Checkpoints,
//     effects, spending and published values are derived from it.
//   - An effect's intent is stored before it is sent, and after an unknown
//     outcome it is looked for before it is sent again.
//   - Forks join tasks into a tree, under one table of edges. Its live tasks
//     run one at a time, and share one budget and one ledger of effects.
//   - Only Remove deletes a task, and it takes nothing that another has written.
//     Data that expires leaves a Gap in its place.
//   - Every record carries a format version, and large values are re-hashed
//     when they are read.
//
// All of that logic is here. A Store supplies only atomic, durable storage.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// Defaults for the zero values of Options.
const (
	DefaultLease         = 30 * time.Second
	DefaultBlobCap int64 = 1 << 30
)

var (
	// ErrNotFound means that the ledger has no such task or value.
	ErrNotFound = errors.New("not found in the ledger")
	// ErrDuplicate means that Begin was given the key of an earlier task.
	ErrDuplicate = errors.New("a task with this key exists")
	// ErrLeaseLost means that the Run no longer holds its task.
	ErrLeaseLost = errors.New("the task's lease is lost")
	// ErrFull means that a large value does not fit under Options.BlobCap.
	ErrFull = errors.New("the ledger's blob storage is full")
	// ErrBudget means that a reservation would pass the task's token budget.
	ErrBudget = errors.New("the task's token budget is used up")
	// ErrFixture means that a task in a fixture world tried to send an effect.
	ErrFixture = errors.New("a fixture world cannot send effects")
	// ErrVersion means that a later release wrote the data.
	ErrVersion = errors.New("written by a newer everyline; upgrade to read it")
	// ErrCorrupt means that stored data is malformed or does not match its hash.
	ErrCorrupt = errors.New("the ledger's data is damaged")
	// ErrClosed means that the Ledger was closed.
	ErrClosed = errors.New("the ledger is closed")
)

// Options configures a Ledger. The zero value is ready to use.
type Options struct {
	// Lease is how long a silent worker keeps a task.
	Lease time.Duration
	// BlobCap bounds the compressed bytes of all large event data in the store.
	BlobCap int64
	// Log receives warnings about retried writes and lost leases.
	Log *slog.Logger
}

// Ledger is one process's handle on a Store. It is safe for concurrent use.
type Ledger struct {
	store   Store
	lease   time.Duration
	blobCap int64
	log     *slog.Logger

	life     context.Context // ends with ErrClosed at Close
	shutDown context.CancelCauseFunc
	unlocked signal // a Run of this Ledger gave up a lock

	mu   sync.Mutex
	runs map[*Run]struct{}
}

// New returns a Ledger that owns store and closes it at Close.
func New(store Store, o Options) *Ledger {
	if o.Lease <= 0 {
		o.Lease = DefaultLease
	}
	if o.BlobCap <= 0 {
		o.BlobCap = DefaultBlobCap
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	l := &Ledger{store: store, lease: o.Lease, blobCap: o.BlobCap, log: o.Log, runs: map[*Run]struct{}{}}
	l.life, l.shutDown = context.WithCancelCause(context.Background())
	return l
}

// Close closes the store. Runs that are still open lose their leases, as if
// the process had died; call Run.Defer first to hand them on.
func (l *Ledger) Close() error {
	l.shutDown(ErrClosed)
	for _, r := range l.openRuns() {
		r.lose(ErrClosed)
	}
	return l.store.Close()
}

// Ping reports whether the store answers.
func (l *Ledger) Ping(ctx context.Context) error {
	if err := l.store.Ping(ctx); err != nil {
		return fmt.Errorf("reach the ledger: %w", err)
	}
	return nil
}

func (l *Ledger) openRuns() []*Run {
	l.mu.Lock()
	defer l.mu.Unlock()
	runs := make([]*Run, 0, len(l.runs))
	for r := range l.runs {
		runs = append(runs, r)
	}
	return runs
}

// signal wakes every waiter each time it is raised. Take the channel before
// testing the condition, so that no change is missed.
type signal struct {
	mu sync.Mutex
	ch chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}
