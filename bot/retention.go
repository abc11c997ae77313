package bot

import (
	"context"
	"errors"
	"time"

	"everyline/bot/clock"
	"everyline/bot/runs"
	"everyline/ledger"
)

// sweepRounds is how many of a server's rounds lie between two sweeps of the ledger; by default, an hour.
const sweepRounds = 12

// keepLedger expires old data in rounds, until ctx ends.
func (s *Server) keepLedger(ctx context.Context) {
	for clock.Sleep(ctx, s.interval()) == nil {
		if err := s.sweepIfDue(ctx); err != nil && ctx.Err() == nil {
			s.Engine.Log.Warn("old data could not be expired; the next sweep tries again", "error", err)
		}
	}
}

// sweepIfDue sweeps on the one server that is first to find a sweep due. That one has until the next is due.
func (s *Server) sweepIfDue(ctx context.Context) error {
	period := sweepRounds * s.interval()
	began, err := ledger.LoadShared[time.Time](ctx, s.Engine.Ledger, "sweep")
	if err != nil || time.Since(began.Value).Abs() < period {
		return err
	}
	began.Value = time.Now()
	if err := began.Save(ctx); errors.Is(err, ledger.ErrChanged) {
		return nil
	} else if err != nil {
		// A full Redis refuses that write, and a sweep is what makes room.
		s.Engine.Log.Warn("the sweep could not be claimed, and may overlap another server's", "error", err)
	}
	ctx, cancel := context.WithTimeout(ctx, max(period, time.Minute))
	defer cancel()
	swept, err := runs.Sweep(ctx, s.Engine.Ledger, ledger.Sweep{})
	if len(swept.Expired) > 0 {
		s.Engine.Log.Info("expired old data", "holdings", len(swept.Expired), "freed", swept.Freed)
	}
	return err
}
