package ledgertest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"everyline/ledger"
)

var leaseContracts = []contract{
	{"a finished task takes no more writes", func(s *site) {
		p := s.start()
		r := s.run(p)
		s.ok(r.Finish(s.cancelled(), "approved"))
		s.is(notes.Record(s.ctx, r, "late"), ledger.ErrLeaseLost)
		s.is(r.Finish(s.ctx, "again"), ledger.ErrLeaseLost)
		s.ok(p.Stop(s.ctx, r.Task().ID, "late"))
		s.equal("lost", isClosed(r.Lost()), false)
		task := s.history(p, r).Task
		s.equal("task", task, r.Task())
		s.equal("end", []any{task.Status, task.Outcome}, []any{ledger.Done, ledger.Outcome("approved")})
	}},

	{"a lease is renewed in the background", func(s *site) {
		p := s.startWith(ledger.Options{Lease: 3 * time.Second})
		r := s.run(p)
		for before := p.store.commits.Load(); p.store.commits.Load() == before; time.Sleep(10 * time.Millisecond) {
			s.ok(s.ctx.Err())
		}
		s.equal("log", s.history(p, r).Events, r.Events())
	}},

	{"a blocked claim takes over from a dead process", func(s *site) {
		dead, heir := s.start(), s.start()
		task := s.submit(dead, s.spec())
		_, err := dead.store.Next(s.ctx, ledger.Work)
		s.ok(err)
		_, err = dead.store.Acquire(s.ctx, ledger.Acquisition{
			Task: task.ID, Lane: ledger.Work, Lease: 100 * time.Millisecond, Nonce: "dead",
		})
		s.ok(err)
		r := s.claim(heir)
		s.equal("crashes", r.Crashes(), 1)
		s.equal("edges", edges(s.history(heir, r)), []ledger.Edge{ledger.Start, ledger.Recovery})
	}},

	{"a worker that lost its lease records nothing", func(s *site) {
		a, b := s.start(), s.start()
		old := s.run(a)
		s.ok(notes.Publish(s.ctx, old, "k", "kept"))
		s.expire(a, old)
		r := s.claim(b)
		s.equal("inherited", s.notes(r.Events()), []string{"kept"})

		s.is(notes.Publish(s.ctx, old, "k", "stale"), ledger.ErrLeaseLost)
		s.closed("Lost", old.Lost())
		s.is(old.Confirm(s.ctx), ledger.ErrLeaseLost)
		s.is(old.Finish(s.ctx, "stale"), ledger.ErrLeaseLost)
		_, err := old.Reserve(s.ctx, 1)
		s.is(err, ledger.ErrLeaseLost)
		s.equal("log", s.history(b, r).Events, r.Events())
		s.equal("published", s.latest(r, "k"), "kept")
	}},

	{"writes that race a takeover land before it or not at all", func(s *site) {
		a, b := s.start(), s.start()
		old := s.run(a)
		var heir *ledger.Run
		var commits, acknowledged atomic.Int64
		expired := make(chan error, 1)
		a.store.beforeCommit = func() {
			if commits.Add(1) == 5 {
				expired <- a.store.expire(s.ctx, old.Task().ID)
			}
		}
		s.together(9, func(i int) (err error) {
			if i == 0 {
				if err = <-expired; err == nil {
					heir, err = b.Claim(s.ctx, ledger.Work)
				}
				return err
			}
			for {
				if err := notes.Record(s.ctx, old, "racing"); err != nil {
					return unless(err, ledger.ErrLeaseLost)
				}
				acknowledged.Add(1)
			}
		})
		s.equal("log", s.history(b, heir).Events, heir.Events())
		s.equal("notes", int64(len(s.notes(heir.Events()))), acknowledged.Load())
	}},

	{"closing the ledger loses its leases", func(s *site) {
		p := s.start()
		r := s.run(p)
		s.ok(p.Close())
		s.closed("Lost", r.Lost())
		s.is(notes.Record(s.ctx, r, "late"), ledger.ErrLeaseLost)
	}},

	{"a deferral is not a crash", func(s *site) {
		p := s.start()
		r := s.run(p)
		s.expire(p, r)
		r = s.claim(p)
		s.ok(r.Defer(s.cancelled(), time.Now().Add(20*time.Millisecond), "quota"))
		s.is(r.Confirm(s.ctx), ledger.ErrLeaseLost)
		r = s.claim(p)
		s.equal("crashes and deferrals", []int{r.Crashes(), r.Deferrals()}, []int{1, 1})
		s.equal("edges", edges(s.history(p, r)), []ledger.Edge{ledger.Start, ledger.Recovery})
		s.equal("task", s.history(p, r).Task, r.Task())
		s.equal("wait reason", r.Task().WaitReason, "")

		until := time.Now().Add(time.Hour).UTC()
		s.ok(r.Defer(s.ctx, until, "rate limit"))
		task := s.history(p, r).Task
		s.equal("wait", []any{task.Status, task.WaitUntil, task.WaitReason}, []any{ledger.Waiting, until, "rate limit"})
		s.nothingToClaim(p)
	}},

	{"a stop reaches the holder", func(s *site) {
		a, b := s.start(), s.start()
		near, far := s.run(a), s.run(b)
		s.ok(a.Stop(s.ctx, near.Task().ID, ""))
		s.equal("stopped", []bool{isClosed(near.Stopped()), isClosed(far.Stopped())}, []bool{true, false})
		s.ok(a.Stop(s.ctx, far.Task().ID, "first"))
		s.ok(a.Stop(s.ctx, far.Task().ID, "second"))
		s.ok(far.Confirm(s.ctx))
		s.equal("stop", []any{isClosed(far.Stopped()), far.StopReason()}, []any{true, "first"})
		s.ok(notes.Record(s.ctx, far, "winding up"))
	}},

	{"a stop cuts one deferral short", func(s *site) {
		a, b := s.start(), s.start()
		r := s.run(a)
		s.ok(b.Stop(s.ctx, r.Task().ID, "asked"))
		s.ok(r.Defer(s.ctx, time.Now().Add(time.Hour), "quota"))
		r = s.claim(a)
		s.equal("stop", r.StopReason(), "asked")
		s.ok(r.Defer(s.ctx, time.Now().Add(time.Hour), "rate limit"))
		s.nothingToClaim(a)
	}},

	{"a lock has one holder", func(s *site) {
		a, b := s.start(), s.start()
		runs := []*ledger.Run{s.run(a), s.run(a), s.run(b)}
		var inside atomic.Int64
		s.together(2*len(runs), func(i int) error {
			r := runs[i%len(runs)]
			unlock, err := r.Lock(s.ctx, "head")
			if err != nil {
				return err
			}
			defer unlock()
			defer inside.Add(-1)
			if n := inside.Add(1); n != 1 {
				return fmt.Errorf("%d holders", n)
			}
			return notes.Record(s.ctx, r, "inside")
		})
	}},

	{"a lock ends with its lease", func(s *site) {
		a, b := s.start(), s.start()
		runs := []*ledger.Run{s.run(a), s.run(a), s.run(a)}
		waiter := s.run(b)
		for i, end := range []func(*ledger.Run){
			func(r *ledger.Run) { s.ok(r.Finish(s.ctx, "done")) },
			func(r *ledger.Run) { s.ok(r.Defer(s.ctx, time.Now().Add(time.Hour), "later")) },
			func(r *ledger.Run) { s.expire(a, r) },
		} {
			staleUnlock, err := runs[i].Lock(s.ctx, "head")
			s.ok(err)
			_, err = waiter.Lock(s.briefly(), "head")
			s.is(err, context.DeadlineExceeded)
			end(runs[i])
			unlock, err := waiter.Lock(s.ctx, "head")
			s.ok(err)

			staleUnlock()
			_, err = s.begin(a, s.spec()).Lock(s.briefly(), "head")
			s.is(err, context.DeadlineExceeded)
			unlock()
		}
	}},

	{"checkpoints form one chain", func(s *site) {
		p := s.start()
		r := s.run(p)
		pinned, err := r.Checkpoint(s.ctx, ledger.Continue, "pinned", func(in *ledger.Inputs) {
			in.Goal, in.Model, in.Capabilities = "g", "m1", []string{"read"}
		})
		s.ok(err)
		s.equal("changed", pinned.Changed, []string{"goal", "model", "capabilities"})
		handoff, err := r.Checkpoint(s.ctx, ledger.Handoff, "fallback", func(in *ledger.Inputs) {
			in.Model, in.Capabilities[0] = "m2", "search"
		})
		s.ok(err)
		s.equal("changed", handoff.Changed, []string{"model", "capabilities"})
		for _, edge := range []ledger.Edge{ledger.Start, ledger.Replay, ledger.Counterfactual, "sideways"} {
			_, err := r.Checkpoint(s.ctx, edge, "", nil)
			s.fails(string(edge), err)
		}
		s.together(8, func(int) error { _, err := r.Checkpoint(s.ctx, ledger.Continue, "", nil); return err })

		all := s.history(p, r).Checkpoints
		s.equal("stored", all[1:3], []ledger.Checkpoint{pinned, handoff})
		s.equal("inherited", all[len(all)-1].Inputs, handoff.Inputs)
		for i, c := range all[1:] {
			s.equal("link", []any{c.Parents, c.Clock}, []any{[]ledger.CheckpointID{all[i].ID}, int64(i + 1)})
		}
	}},
}

// unless drops an error that was expected.
func unless(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
