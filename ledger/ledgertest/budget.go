package ledgertest

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"everyline/ledger"
)

var budgetContracts = []contract{
	{"spending survives crashes and deferrals", func(s *site) {
		p := s.start()
		r := s.run(p)
		detail := json.RawMessage(`{"model":"m"}`)
		first := s.reserve(r, 50)
		s.ok(first.Settle(s.cancelled(), 30, detail))
		s.ok(first.Settle(s.ctx, 30, detail))
		s.ok(s.reserve(r, 50).Settle(s.ctx, 0, detail))
		s.reserve(r, 70)
		s.expire(p, r)

		r = s.claim(p)
		s.ok(s.reserve(r, 10).Settle(s.ctx, 40, nil))
		s.ok(r.Defer(s.ctx, time.Now(), "shutdown"))
		r = s.claim(p)
		_, err := r.Reserve(s.ctx, 31)
		s.is(err, ledger.ErrBudget)
		_, err = r.Reserve(s.ctx, -1)
		s.fails("a negative number", err)
		s.reserve(r, 30)
		s.equal("spent", []ledger.Tokens{r.Spent(), s.history(p, r).Task.Spent}, []ledger.Tokens{70, 70})
		spends, err := ledger.NewTopic[ledger.Spend](ledger.EventSpent).In(r.Events())
		s.ok(err)
		s.equal("spends", spends, []ledger.Spend{{Tokens: 30, Detail: detail}, {Tokens: 40}})
	}},

	{"a reservation waits for those in its way", func(s *site) {
		p := s.start()
		r := s.run(p)
		commits := p.store.commits.Load()
		held := s.reserve(r, 60)
		_, err := r.Reserve(s.briefly(), 60)
		s.is(err, context.DeadlineExceeded)
		s.ok(held.Settle(s.ctx, 0, nil))
		s.equal("commits", p.store.commits.Load(), commits)

		s.together(20, func(int) error {
			v, err := r.Reserve(s.ctx, 60)
			if err != nil {
				return unless(err, ledger.ErrBudget)
			}
			return v.Settle(s.ctx, 10, nil)
		})
		s.equal("spent", r.Spent(), ledger.Tokens(50))
	}},

	{"caps are reserved together and corrected", func(s *site) {
		a, b := s.start(), s.start()
		one, other := s.run(a), s.run(b)
		day := ledger.Cap{Name: "day", Limit: 90, Expires: time.Now().Add(time.Hour)}
		repo := ledger.Cap{Name: "repo", Limit: 50}
		held := s.reserve(one, 40, day, repo)
		_, err := other.Reserve(s.ctx, 11, day, repo)
		s.equal("refusal", capOf(err), repo)
		s.equal("day", s.capUsed(a, "day"), ledger.Tokens(40))

		s.ok(held.Settle(s.ctx, 0, nil))
		s.ok(s.reserve(other, 50, day, repo).Settle(s.ctx, 55, nil))
		s.equal("used", []ledger.Tokens{s.capUsed(a, "day"), s.capUsed(a, "repo"), s.capUsed(a, "none")},
			[]ledger.Tokens{55, 55, 0})
		s.reserve(other, 45)
	}},

	{"racing workers cannot pass a cap", func(s *site) {
		runs := []*ledger.Run{s.run(s.start()), s.run(s.start())}
		day := ledger.Cap{Name: "day", Limit: 31}
		var granted atomic.Int64
		s.together(40, func(i int) error {
			_, err := runs[i%2].Reserve(s.ctx, 3, day)
			if capOf(err) == day {
				return nil
			}
			granted.Add(1)
			return err
		})
		s.equal("granted", granted.Load(), int64(10))
		s.equal("used", s.capUsed(s.start(), "day"), ledger.Tokens(30))
	}},

	{"a cap's counter expires", func(s *site) {
		p := s.start()
		r := s.run(p)
		old := s.reserve(r, 10, ledger.Cap{Name: "minute", Limit: 10, Expires: time.Now().Add(100 * time.Millisecond)})
		for s.capUsed(p, "minute") != 0 {
			time.Sleep(10 * time.Millisecond)
		}
		s.reserve(r, 10, ledger.Cap{Name: "minute", Limit: 10, Expires: time.Now().Add(time.Hour)})
		s.ok(old.Settle(s.ctx, 1, nil))
		s.equal("used", s.capUsed(p, "minute"), ledger.Tokens(10))
	}},
}

func (s *site) reserve(r *ledger.Run, n ledger.Tokens, caps ...ledger.Cap) *ledger.Reservation {
	s.Helper()
	v, err := r.Reserve(s.ctx, n, caps...)
	s.ok(err)
	return v
}

func (s *site) capUsed(p process, name ledger.Key) ledger.Tokens {
	s.Helper()
	used, err := p.CapUsed(s.ctx, name)
	s.ok(err)
	return used
}

// capOf returns the cap that err blames, if any.
func capOf(err error) ledger.Cap {
	if e, ok := errors.AsType[*ledger.CapError](err); ok {
		return e.Cap
	}
	return ledger.Cap{}
}
