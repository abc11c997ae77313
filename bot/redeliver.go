package bot

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"everyline/bot/clock"
	"everyline/bot/github"
	"everyline/ledger"
)

const (
	// mostListed bounds what one round reads of GitHub's list, and how many missed deliveries are remembered.
	mostListed = 5000
	// mostAsked bounds the redeliveries of one round, below the writes that GitHub takes in a minute.
	mostAsked = 60
	// mostAsks is how often one delivery is asked for. Each pause is four times the last, from one round's.
	mostAsks = 5
	// listingLag is how far each listing overlaps the one before, as an attempt can show late.
	listingLag = 15 * time.Minute
)

// backlog is what all servers know of the deliveries that were missed. A server asks for one only after it has saved
// its intent here, which of several rivals only one can.
type backlog struct {
	Round  time.Time       `json:"round"`            // when the latest began
	Since  time.Time       `json:"since"`            // earlier attempts are accounted for; by GitHub's clock
	Missed map[string]miss `json:"missed,omitempty"` // by GUID
}

// miss is a delivery that no server has accepted.
type miss struct {
	ID   github.AttemptID `json:"id"`
	At   time.Time        `json:"at"`
	Asks int              `json:"asks,omitempty"`
	Next time.Time        `json:"next,omitzero"` // no ask before this
}

// recoverDeliveries has GitHub send again what was missed, at once and then in rounds, until ctx ends.
func (s *Server) recoverDeliveries(ctx context.Context) {
	log := s.Engine.Log
	// A server that starts looks even if a round has just been, as it may be the first to listen since.
	for gap, absent := time.Duration(0), false; ; gap = s.interval() {
		err := s.redeliver(ctx, gap)
		switch {
		case err == nil, ctx.Err() != nil, errors.Is(err, ledger.ErrChanged):
		case !github.IsNotFound(err):
			log.Warn("missed deliveries could not be recovered; the next round tries again", "error", err)
		case !absent:
			absent = true
			log.Warn("this GitHub does not list the App's deliveries, so those that are missed stay missed", "error", err)
		}
		if clock.Sleep(ctx, s.interval()) != nil {
			return
		}
	}
}

// redeliver is one round, unless some server began one less than gap ago.
func (s *Server) redeliver(ctx context.Context, gap time.Duration) error {
	shared, err := ledger.LoadShared[backlog](ctx, s.Engine.Ledger, "deliveries")
	if err != nil {
		return err
	}
	b, now := &shared.Value, time.Now()
	if now.Sub(b.Round).Abs() < gap {
		return nil
	}
	b.Round = now
	horizon := now.Add(-github.RedeliveryWindow)
	attempts, all, err := s.Engine.App.Attempts(ctx, clock.Later(b.Since, horizon), mostListed)
	if err != nil {
		return err
	}
	if dropped := b.update(attempts, horizon); dropped || !all {
		s.Engine.Log.Warn("there are too many deliveries to follow; older ones that were missed are left to the App's settings page", "limit", mostListed)
	}

	due, before := b.due(now), maps.Clone(b.Missed)
	for _, guid := range due {
		m := b.Missed[guid]
		m.Asks, m.Next = m.Asks+1, now.Add(s.interval()<<(2*m.Asks))
		b.Missed[guid] = m
	}
	if err := shared.Save(ctx); err != nil {
		return err
	}
	for i, guid := range due {
		err := s.Engine.App.Redeliver(ctx, b.Missed[guid].ID)
		s.metrics.askedAgain(err)
		if err == nil {
			s.Engine.Log.Info("asked for a missed delivery", "delivery", guid, "try", b.Missed[guid].Asks, "of", mostAsks)
		} else if refusal, ok := errors.AsType[*github.Error](err); ok && refusal.Rejected() {
			s.Engine.Log.Warn("GitHub refused to send a missed delivery", "delivery", guid, "error", err)
		} else {
			// The rest would fare no better, and keep their tries.
			for _, guid := range due[i+1:] {
				b.Missed[guid] = before[guid]
			}
			saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
			defer cancel()
			_ = shared.Save(saving) // failing that, they lose one try each
			return err
		}
	}
	return nil
}

// update takes in attempts, newest first, and reports whether it had to drop a delivery for want of room.
func (b *backlog) update(attempts []github.Attempt, horizon time.Time) (dropped bool) {
	if b.Missed == nil {
		b.Missed = map[string]miss{}
	}
	for _, a := range attempts {
		// Only a first attempt adds a delivery, so one that was given up does not come back through its redeliveries.
		if _, known := b.Missed[a.GUID]; !known && !a.Accepted && !a.Redelivery {
			b.Missed[a.GUID] = miss{ID: a.ID, At: a.At}
		}
		b.Since = clock.Later(b.Since, a.At.Add(-listingLag))
	}
	for _, a := range attempts {
		if a.Accepted {
			delete(b.Missed, a.GUID)
		}
	}
	maps.DeleteFunc(b.Missed, func(_ string, m miss) bool {
		return m.At.Before(horizon) || m.Asks >= mostAsks && m.At.Before(b.Since)
	})
	excess := max(len(b.Missed)-mostListed, 0)
	for _, guid := range b.oldestFirst()[:excess] {
		delete(b.Missed, guid)
	}
	return excess > 0
}

// due returns the deliveries to ask for now.
func (b *backlog) due(now time.Time) []string {
	due := slices.DeleteFunc(b.oldestFirst(), func(guid string) bool {
		return b.Missed[guid].Asks >= mostAsks || b.Missed[guid].Next.After(now)
	})
	return due[:min(len(due), mostAsked)]
}

func (b *backlog) oldestFirst() []string {
	return slices.SortedFunc(maps.Keys(b.Missed), func(x, y string) int {
		return cmp.Or(b.Missed[x].At.Compare(b.Missed[y].At), cmp.Compare(b.Missed[x].ID, b.Missed[y].ID))
	})
}
