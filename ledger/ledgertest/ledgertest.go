// Package ledgertest holds the contract that every ledger.Store must meet, and
// starts Redis servers for tests.
//
// The suite uses a Store through Ledgers, as several processes would. It waits
// for conditions and asserts nothing about how long they take.
package ledgertest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"everyline/ledger"
)

// Open prepares empty storage that lasts as long as the test.
type Open func(t testing.TB) Connect

// Connect opens one more Store on that storage, as another process would.
type Connect func(ctx context.Context) (ledger.Store, error)

// Run tests a Store against the contract.
func Run(t *testing.T, open Open) {
	for _, group := range [][]contract{
		queueContracts, leaseContracts, eventContracts, budgetContracts, effectContracts, faultContracts, removalContracts,
		treeContracts, retentionContracts,
	} {
		for _, c := range group {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				c.test(newSite(t, open))
			})
		}
	}
	t.Run("random histories", func(t *testing.T) {
		t.Parallel()
		randomHistories(t, open)
	})
	t.Run("random trees", func(t *testing.T) {
		t.Parallel()
		randomTrees(t, open)
	})
}

type contract struct {
	name string
	test func(*site)
}

const (
	// longLease does not run out during a test.
	longLease = 10 * time.Minute
	// patience ends a test that would otherwise hang.
	patience = time.Minute
)

var notes = ledger.NewTopic[string]("note")

// site is one installation under test: its storage, and helpers that fail the
// test on an error.
type site struct {
	testing.TB
	ctx     context.Context
	connect Connect
	keys    atomic.Int64
}

func newSite(t testing.TB, open Open) *site {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return &site{TB: t, ctx: ctx, connect: open(t)}
}

// process is a Ledger with its own connection, on which faults can be staged.
type process struct {
	*ledger.Ledger
	store *faultyStore
}

func (s *site) start() process { return s.startWith(ledger.Options{Lease: longLease}) }

func (s *site) startWith(o ledger.Options) process {
	s.Helper()
	store, err := s.connect(s.ctx)
	s.ok(err)
	p := process{store: &faultyStore{Store: store, last: map[ledger.TaskID]ledger.Commit{}}}
	p.Ledger = ledger.New(p.store, o)
	s.Cleanup(func() { s.ok(p.Close()) })
	return p
}

// spec has a fresh key.
func (s *site) spec() ledger.Spec {
	return ledger.Spec{
		Key: ledger.Key(fmt.Sprint("delivery-", s.keys.Add(1))), Kind: "review", Lane: ledger.Work,
		Repo: "o/r", Subject: "o/r#1", World: ledger.Live, Budget: 100,
	}
}

func (s *site) submit(p process, spec ledger.Spec) ledger.Task {
	s.Helper()
	task, created, err := p.Submit(s.ctx, spec)
	s.ok(err)
	s.equal("created", created, true)
	return task
}

func (s *site) claim(p process) *ledger.Run {
	s.Helper()
	r, err := p.Claim(s.ctx, ledger.Work)
	s.ok(err)
	return r
}

// run submits a task and claims it.
func (s *site) run(p process) *ledger.Run {
	s.Helper()
	s.submit(p, s.spec())
	return s.claim(p)
}

func (s *site) begin(p process, spec ledger.Spec) *ledger.Run {
	s.Helper()
	r, err := p.Begin(s.ctx, spec)
	s.ok(err)
	return r
}

// expire ends r's lease in the store without r's knowledge, as when its process
// is frozen or dead.
func (s *site) expire(p process, r *ledger.Run) {
	s.Helper()
	s.ok(r.Confirm(s.ctx))
	s.ok(p.store.expire(s.ctx, r.Task().ID))
}

// nothingToClaim gives a claim a moment in which to go wrong.
func (s *site) nothingToClaim(p process) {
	s.Helper()
	r, err := p.Claim(s.briefly(), ledger.Work)
	if err == nil {
		s.Fatalf("claimed %+v", r.Task())
	}
	s.is(err, context.DeadlineExceeded)
}

// briefly is the context for a call that must block.
func (s *site) briefly() context.Context {
	ctx, cancel := context.WithTimeout(s.ctx, 50*time.Millisecond)
	s.Cleanup(cancel)
	return ctx
}

func (s *site) cancelled() context.Context {
	ctx, cancel := context.WithCancel(s.ctx)
	cancel()
	return ctx
}

func (s *site) history(p process, r *ledger.Run) ledger.History {
	s.Helper()
	h, err := p.History(s.ctx, r.Task().ID)
	s.ok(err)
	return h
}

func (s *site) notes(events []ledger.Event) []string {
	s.Helper()
	values, err := notes.In(events)
	s.ok(err)
	return values
}

func (s *site) closed(what string, ch <-chan struct{}) {
	s.Helper()
	select {
	case <-ch:
	case <-s.ctx.Done():
		s.Fatalf("%s was never closed", what)
	}
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// together runs n calls of f at once.
func (s *site) together(n int, f func(i int) error) {
	s.Helper()
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = f(i) })
	}
	wg.Wait()
	s.ok(errors.Join(errs...))
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) is(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got error %v, want %v", err, want)
	}
}

func (s *site) fails(what string, err error) {
	s.Helper()
	if err == nil {
		s.Fatalf("%s: got no error", what)
	}
}

func (s *site) equal(what string, got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}
