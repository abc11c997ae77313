package ledgertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"everyline/ledger"
)

var errNetwork = errors.New("connection reset")

// faultyStore stands between a Ledger and its Store.
type faultyStore struct {
	ledger.Store

	repeat      atomic.Bool  // send every write twice, as a client that retries does
	lostReplies atomic.Int64 // commits yet to succeed and report failure
	down        atomic.Bool  // fail every commit
	commits     atomic.Int64

	// Set these only while the Ledger is not using the Store.
	beforeCommit func()
	editEntry    func([]byte) []byte
	editChunk    func(ledger.Hash) ledger.Hash

	mu   sync.Mutex
	last map[ledger.TaskID]ledger.Commit
}

func (f *faultyStore) Create(ctx context.Context, t ledger.NewTask) (ledger.Created, error) {
	if f.repeat.Load() {
		_, _ = f.Store.Create(ctx, t)
	}
	return f.Store.Create(ctx, t)
}

func (f *faultyStore) Acquire(ctx context.Context, a ledger.Acquisition) (ledger.Fence, error) {
	if f.repeat.Load() {
		_, _ = f.Store.Acquire(ctx, a)
	}
	return f.Store.Acquire(ctx, a)
}

func (f *faultyStore) Remove(ctx context.Context, id ledger.TaskID, indexes []ledger.Name) error {
	if f.repeat.Load() {
		_ = f.Store.Remove(ctx, id, indexes)
	}
	return f.Store.Remove(ctx, id, indexes)
}

func (f *faultyStore) Swap(ctx context.Context, name ledger.Name, old, data []byte) error {
	if f.repeat.Load() {
		_ = f.Store.Swap(ctx, name, old, data)
	}
	return f.Store.Swap(ctx, name, old, data)
}

func (f *faultyStore) Amend(ctx context.Context, a ledger.Amendment) error {
	if f.repeat.Load() {
		_ = f.Store.Amend(ctx, a)
	}
	return f.Store.Amend(ctx, a)
}

func (f *faultyStore) Commit(ctx context.Context, c ledger.Commit) (string, error) {
	c.Serial *= 2 // leaves the odd serials to expire
	f.commits.Add(1)
	if f.beforeCommit != nil {
		f.beforeCommit()
	}
	if f.down.Load() {
		return "", errNetwork
	}
	if f.repeat.Load() {
		_, _ = f.Store.Commit(ctx, c)
	}
	stopReason, err := f.Store.Commit(ctx, c)
	if err != nil {
		return "", err
	}
	f.mu.Lock()
	f.last[c.Task] = c
	f.mu.Unlock()
	if f.lostReplies.Load() > 0 {
		f.lostReplies.Add(-1)
		return "", errNetwork
	}
	return stopReason, nil
}

// expire renews the task's lease for no time at all.
func (f *faultyStore) expire(ctx context.Context, id ledger.TaskID) error {
	f.mu.Lock()
	last := f.last[id]
	f.mu.Unlock()
	_, err := f.Store.Commit(ctx, ledger.Commit{
		Task: id, Lane: last.Lane, Fence: last.Fence, Serial: last.Serial + 1, Locks: last.Locks, Status: ledger.Running,
	})
	return err
}

func (f *faultyStore) Log(ctx context.Context, id ledger.TaskID) ([][]byte, error) {
	entries, err := f.Store.Log(ctx, id)
	if f.editEntry != nil {
		for i := range entries {
			entries[i] = f.editEntry(entries[i])
		}
	}
	return entries, err
}

func (f *faultyStore) Chunk(ctx context.Context, hash ledger.Hash) ([]byte, error) {
	if f.editChunk != nil {
		hash = f.editChunk(hash)
	}
	return f.Store.Chunk(ctx, hash)
}

var faultContracts = []contract{
	{"repeated writes count once", func(s *site) {
		p := s.start()
		p.store.repeat.Store(true)
		first, second := s.submit(p, s.spec()), s.submit(p, s.spec())
		s.equal("predecessor", second.Predecessor, first.ID)
		r := s.claim(p)
		s.equal("crashes", r.Crashes(), 0)
		s.ok(notes.Record(s.ctx, r, "once"))
		_, err := r.Reserve(s.ctx, 7, ledger.Cap{Name: "day", Limit: 10})
		s.ok(err)
		s.equal("cap", s.capUsed(p, "day"), ledger.Tokens(7))
		s.ok(r.Finish(s.ctx, "done"))
		s.equal("log", s.history(p, r).Events, r.Events())

		keyless := s.begin(p, ledger.Spec{Kind: "review"})
		s.equal("log", s.history(p, keyless).Events, keyless.Events())
	}},

	{"a write whose reply is lost is recorded once", func(s *site) {
		p := s.start()
		r := s.run(p)
		p.store.lostReplies.Store(2)
		s.ok(notes.Record(s.ctx, r, "once"))
		p.store.lostReplies.Store(1)
		s.ok(r.Finish(s.ctx, "done"))
		h := s.history(p, r)
		s.equal("notes", s.notes(h.Events), []string{"once"})
		s.equal("log", h.Events, r.Events())
	}},

	{"a cancelled write is either recorded and seen, or neither", func(s *site) {
		p := s.start()
		r := s.run(p)
		s.is(notes.Record(s.cancelled(), r, "too late"), context.Canceled)
		ctx, cancel := context.WithCancel(s.ctx)
		defer cancel()
		p.store.beforeCommit = cancel
		s.ok(notes.Record(ctx, r, "in flight"))
		s.equal("notes", s.notes(r.Events()), []string{"in flight"})
		s.equal("log", s.history(p, r).Events, r.Events())
	}},

	{"a lease that cannot be renewed is lost", func(s *site) {
		p := s.startWith(ledger.Options{Lease: 50 * time.Millisecond})
		p.store.down.Store(true)
		r := s.begin(p, s.spec())
		s.closed("Lost", r.Lost())
		p.store.down.Store(false)
		s.is(notes.Record(s.ctx, r, "late"), ledger.ErrLeaseLost)
		s.equal("notes", s.notes(s.history(p, r).Events), []string(nil))
	}},

	{"a newer format is refused", func(s *site) {
		p := s.start()
		r := s.run(p)
		p.store.editEntry = func([]byte) []byte { return fmt.Appendf(nil, `{"v":%d,"at":[]}`, ledger.FormatVersion+1) }
		_, err := p.History(s.ctx, r.Task().ID)
		s.is(err, ledger.ErrVersion)
	}},

	{"an altered checkpoint is noticed", func(s *site) {
		p := s.start()
		r := s.run(p)
		p.store.editEntry = func(e []byte) []byte { return bytes.Replace(e, []byte(`"budget":100`), []byte(`"budget":900`), 1) }
		_, err := p.History(s.ctx, r.Task().ID)
		s.is(err, ledger.ErrCorrupt)
	}},

	{"a wrong or missing chunk is noticed", func(s *site) {
		p := s.start()
		r := s.run(p)
		s.ok(notes.Publish(s.ctx, r, "a", strings.Repeat("a", 10_000)))
		s.ok(notes.Publish(s.ctx, r, "b", strings.Repeat("b", 10_000)))
		var chunkOfA ledger.Hash
		p.store.editChunk = func(h ledger.Hash) ledger.Hash { chunkOfA = h; return h }
		_, _, err := notes.Latest(s.ctx, r, "a")
		s.ok(err)
		for _, instead := range []ledger.Hash{chunkOfA, "missing"} {
			p.store.editChunk = func(ledger.Hash) ledger.Hash { return instead }
			_, _, err = notes.Latest(s.ctx, r, "b")
			s.is(err, ledger.ErrCorrupt)
		}
	}},
}
