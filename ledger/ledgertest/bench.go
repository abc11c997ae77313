package ledgertest

import "testing"

// Benchmark times a Store at the writes that a user waits for.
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
}
