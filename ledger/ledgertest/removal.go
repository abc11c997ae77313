package ledgertest

import (
	"errors"
	"sync/atomic"

	"everyline/ledger"
)

var removalContracts = []contract{
	{"a removed task leaves its listings, its key and its line", func(s *site) {
		p, spec := s.start(), s.spec()
		spec.Tenant = "o"
		id := s.submit(p, spec).ID
		s.ok(s.claim(p).Finish(s.ctx, "done"))
		s.ok(p.Remove(s.ctx, id, "unknown"))
		s.ok(p.Remove(s.ctx, id))

		_, err := p.History(s.ctx, id)
		s.is(err, ledger.ErrNotFound)
		entries, err := p.store.Log(s.ctx, id)
		s.ok(err)
		s.equal("entries", len(entries), 0)
		again := s.submit(p, spec)
		s.equal("predecessor", again.Predecessor, ledger.TaskID(""))
		for _, f := range []ledger.Filter{{}, {Tenant: spec.Tenant}, {Repo: spec.Repo}, {Subject: spec.Subject}} {
			s.equal("listed", s.listed(p, f), []ledger.TaskID{again.ID})
		}
	}},

	{"only a task that has ended is removed", func(s *site) {
		p := s.start()
		queued := s.submit(p, s.spec()).ID
		s.is(p.Remove(s.ctx, queued), ledger.ErrUnfinished)
		r := s.claim(p)
		s.is(p.Remove(s.ctx, queued), ledger.ErrUnfinished)
		s.expire(p, r)
		s.is(p.Remove(s.ctx, queued), ledger.ErrUnfinished)

		begun := s.begin(p, s.spec())
		s.is(p.Remove(s.ctx, begun.Task().ID), ledger.ErrUnfinished)
		s.ok(begun.Defer(s.ctx, begun.Task().Created, "interrupted"))
		s.ok(p.Remove(s.ctx, begun.Task().ID))
		s.equal("unfinished", s.listed(p, ledger.Filter{Unfinished: true}), []ledger.TaskID{queued})
	}},

	{"a published value goes with its latest publisher", func(s *site) {
		p := s.start()
		first, second, reader := s.run(p), s.run(p), s.run(p)
		s.ok(errors.Join(notes.Publish(s.ctx, first, "own", "a"), notes.Publish(s.ctx, first, "replaced", "b")))
		s.ok(errors.Join(notes.Publish(s.ctx, second, "replaced", "c"), first.Finish(s.ctx, "done")))
		s.ok(p.Remove(s.ctx, first.Task().ID))
		s.equal("its own", s.latest(reader, "own"), absent)
		s.equal("another's", s.latest(reader, "replaced"), "c")
		s.equal("predecessor", s.submit(p, s.spec()).Predecessor, reader.Task().ID)
	}},

	{"a chunk goes with its last user, and frees its room once", func(s *site) {
		p := s.startWith(ledger.Options{Lease: longLease, BlobCap: 100_000})
		p.store.repeat.Store(true)
		first, second, third := s.run(p), s.run(p), s.run(p)
		shared, other := noise(1, 80_000), noise(2, 80_000)
		for _, r := range []*ledger.Run{first, first, second} {
			s.ok(notes.Record(s.ctx, r, shared))
		}
		s.ok(errors.Join(first.Finish(s.ctx, "done"), second.Finish(s.ctx, "done")))

		s.together(4, func(int) error { return p.Remove(s.ctx, first.Task().ID) })
		s.equal("the other task's notes", s.notes(s.history(p, second).Events), []string{shared})
		s.is(notes.Record(s.ctx, third, other), ledger.ErrFull)

		s.together(4, func(int) error { return p.Remove(s.ctx, second.Task().ID) })
		s.ok(notes.Record(s.ctx, third, other))
		s.is(notes.Record(s.ctx, third, shared), ledger.ErrFull)
	}},

	{"a chunk that is written during a removal stays", func(s *site) {
		a, b := s.start(), s.start()
		for seed := range byte(10) {
			old, fresh, large := s.run(a), s.run(b), noise(seed, 10_000)
			s.ok(errors.Join(notes.Record(s.ctx, old, large), old.Finish(s.ctx, "done")))
			s.together(2, func(i int) error {
				if i == 0 {
					return a.Remove(s.ctx, old.Task().ID)
				}
				return notes.Record(s.ctx, fresh, large)
			})
			s.equal("notes", s.notes(s.history(a, fresh).Events), []string{large})
		}
	}},

	{"tasks are listed by tenant, and counted by lane", func(s *site) {
		p := s.start()
		var ids []ledger.TaskID
		for _, tenant := range []ledger.Tenant{"a", "b", "a"} {
			spec := s.spec()
			spec.Tenant = tenant
			ids = append(ids, s.submit(p, spec).ID)
		}
		s.equal("a's", s.listed(p, ledger.Filter{Tenant: "a"}), []ledger.TaskID{ids[2], ids[0]})
		s.equal("b's in a repository", s.listed(p, ledger.Filter{Tenant: "b", Repo: "o/r"}), ids[1:2])
		s.equal("after the second", s.listed(p, ledger.Filter{After: ids[1]}), ids[2:])
		s.ok(s.claim(p).Finish(s.ctx, "done"))
		s.claim(p)
		for lane, want := range map[ledger.Lane]int64{ledger.Work: 2, ledger.Control: 0} {
			depth, err := p.Depth(s.ctx, lane)
			s.ok(err)
			s.equal("depth", depth, want)
		}
	}},

	{"of rivals for a shared value, one saves it", func(s *site) {
		p := s.start()
		p.store.repeat.Store(true)
		for round := range 2 {
			readings := make([]*ledger.Shared[int], 4)
			for i := range readings {
				var err error
				readings[i], err = ledger.LoadShared[int](s.ctx, p.Ledger, "rounds")
				s.ok(err)
				s.equal("value", readings[i].Value, round)
			}
			var saved atomic.Int64
			s.together(len(readings), func(i int) error {
				readings[i].Value++
				if err := readings[i].Save(s.ctx); errors.Is(err, ledger.ErrChanged) {
					return nil
				}
				saved.Add(1)
				return readings[i].Save(s.ctx)
			})
			s.equal("winners", saved.Load(), int64(1))
		}
	}},
}

func (s *site) listed(p process, f ledger.Filter) []ledger.TaskID {
	s.Helper()
	tasks, err := p.List(s.ctx, f)
	s.ok(err)
	var ids []ledger.TaskID
	for _, task := range tasks {
		ids = append(ids, task.ID)
	}
	return ids
}
