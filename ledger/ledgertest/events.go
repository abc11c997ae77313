package ledgertest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"everyline/ledger"
)

var eventContracts = []contract{
	{"events keep their order and their data", func(s *site) {
		p := s.start()
		r := s.run(p)
		want := []string{"", "<a> & \x00 \u2028 é", strings.Repeat("large ", 2000), noise(1, 1<<20+1)}
		for _, v := range want {
			s.ok(notes.Record(s.ctx, r, v))
		}
		s.ok(ledger.NewTopic[*int]("nothing").Record(s.ctx, r, nil))
		events := s.history(s.start(), r).Events
		s.equal("log", events, r.Events())
		s.equal("notes", s.notes(events), want)
		for i, e := range events {
			s.equal("seq", e.Seq, int64(i+1))
		}
		_, err := ledger.NewTopic[int]("note").In(events)
		s.fails("another type", err)
		s.fails("a reserved name", ledger.NewTopic[int](ledger.EventSpent).Record(s.ctx, r, 1))
	}},

	{"concurrent records share commits", func(s *site) {
		const writers, each = 64, 9
		p := s.start()
		r := s.run(p)
		p.store.beforeCommit = func() { time.Sleep(2 * time.Millisecond) }
		s.together(writers, func(i int) error {
			var errs []error
			for j := range each {
				errs = append(errs, notes.Record(s.ctx, r, fmt.Sprint(i, j)))
			}
			return errors.Join(errs...)
		})
		s.equal("log", s.history(p, r).Events, r.Events())
		s.equal("notes", len(s.notes(r.Events())), writers*each)
		if n := p.store.commits.Load(); n >= writers*each {
			s.Errorf("%d commits for %d records", n, writers*each)
		}
	}},

	{"a published value serves its own world, topic and key", func(s *site) {
		a, b, spec := s.start(), s.start(), s.spec()
		spec.World = ledger.Fixture
		first, second, fixture := s.run(a), s.run(b), s.begin(a, spec)
		large := noise(2, 20_000)
		s.ok(notes.Publish(s.ctx, first, "a/b", "old"))
		s.equal("other task", s.latest(second, "a/b"), "old")
		s.equal("other world", s.latest(fixture, "a/b"), absent)
		s.ok(notes.Publish(s.ctx, second, "a/b", large))
		s.ok(notes.Publish(s.ctx, fixture, "a/b", "simulated"))
		s.ok(ledger.NewTopic[string]("note/a").Publish(s.ctx, second, "b", "other topic"))
		s.equal("replaced", s.latest(first, "a/b"), large)
		s.equal("other key", s.latest(first, "a"), absent)
		s.equal("logged", s.notes(first.Events()), []string{"old"})
		s.fails("no key", notes.Publish(s.ctx, first, "", "v"))
	}},

	{"the blob cap refuses only new large data", func(s *site) {
		p := s.startWith(ledger.Options{Lease: longLease, BlobCap: 1 << 20})
		r := s.run(p)
		s.is(notes.Record(s.ctx, r, noise(3, 3<<19)), ledger.ErrFull)
		fits := noise(4, 900_000)
		s.ok(notes.Record(s.ctx, r, fits))
		tooLarge := noise(5, 600_000)
		s.together(16, func(i int) error {
			if i%8 != 3 {
				return notes.Record(s.ctx, r, "small")
			}
			if err := notes.Publish(s.ctx, r, "k", tooLarge); !errors.Is(err, ledger.ErrFull) {
				return errors.Join(errors.New("want ErrFull"), err)
			}
			return nil
		})
		s.equal("published", s.latest(r, "k"), absent)
		s.ok(notes.Record(s.ctx, r, fits))
		s.equal("notes", len(s.notes(r.Events())), 16)

		_, err := ledger.Perform(s.ctx, r, (&outside{receipt: tooLarge}).effect("comment"))
		s.ok(err)
		spec := s.spec()
		spec.Request = fmt.Appendf(nil, "%q", noise(6, 50_000))
		s.submit(p, spec)
		s.equal("log", s.history(p, r).Events, r.Events())
	}},
}

// absent is what site.latest returns for a key with no value.
const absent = "(absent)"

func (s *site) latest(r *ledger.Run, key ledger.Key) string {
	s.Helper()
	v, found, err := notes.Latest(s.ctx, r, key)
	s.ok(err)
	if !found {
		return absent
	}
	return v
}

// noise is n characters that compress to no less than three quarters of that.
func noise(seed byte, n int) string {
	raw := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(raw)
	return base64.StdEncoding.EncodeToString(raw)[:n]
}
