package ledgertest

import (
	"fmt"
	"testing"

	"everyline/ledger"
)

// Benchmark times a Store at the writes that a user waits for, and at listings.
func Benchmark(b *testing.B, open Open) {
	b.Run("submit", func(b *testing.B) {
		s := newSite(b, open)
		p := s.start()
		for b.Loop() {
			s.submit(p, s.spec())
		}
	})
	b.Run("task of 512 events", func(b *testing.B) {
		s := newSite(b, open)
		p, note := s.start(), noise(0, 1000)
		for b.Loop() {
			r := s.begin(p, s.spec())
			s.together(64, func(int) error {
				for range 8 {
					if err := notes.Record(s.ctx, r, note); err != nil {
						return err
					}
				}
				return nil
			})
			s.ok(r.Finish(s.ctx, "done"))
		}
	})
	b.Run("page among 100000 tasks", func(b *testing.B) { benchmarkList(b, open) })
}

// benchmarkList times pages of 50. Every task is in one of two models and worlds
// and one of a hundred repositories, and one in a thousand has the effect.
func benchmarkList(b *testing.B, open Open) {
	const tasks, batch = 100_000, 1000
	s := newSite(b, open)
	s.ctx = b.Context()
	p := s.start()
	model := s.approved(p, ledger.Live)
	rows, err := p.store.Rows(s.ctx, []ledger.TaskID{model.Task().ID})
	s.ok(err)
	for from := 0; from < tasks; from += batch {
		var copies []ledger.Restored
		for i := from; i < from+batch; i++ {
			names := []ledger.Name{
				"all", "outcome/done", []ledger.Name{"world/live", "world/fixture"}[i%2],
				ledger.Name(fmt.Sprint("model/m", i%2)), ledger.Name(fmt.Sprint("all-repo/r", i%100)), ledger.Name(fmt.Sprint("goal/g", i)),
			}
			if i%1000 == 0 {
				names = append(names, "effect/pull")
			}
			copies = append(copies, ledger.Restored{
				ID: ledger.TaskID(fmt.Sprintf("%024d", i)), Header: rows[0].Header, Summary: rows[0].Summary, Indexes: names,
			})
		}
		s.ok(p.store.Restore(s.ctx, copies))
	}
	for _, c := range []struct {
		name   string
		filter ledger.Filter
		want   int
	}{
		{"newest", ledger.Filter{}, 50},
		{"repository, model and status", ledger.Filter{Repo: "r8", Model: "m0", Status: ledger.Done}, 50},
		{"effect, world and outcome", ledger.Filter{Effect: "pull", World: ledger.Live, Outcome: "done"}, 50},
		{"the oldest goal", ledger.Filter{Goal: "g0", World: ledger.Live}, 1},
		{"two halves that alternate and never meet", ledger.Filter{Model: "m0", World: ledger.Fixture}, 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.filter.Limit = 50
			for b.Loop() {
				if page, err := p.List(b.Context(), c.filter); err != nil || len(page) != c.want {
					b.Fatalf("%d tasks, %v", len(page), err)
				}
			}
		})
	}
}
