package runs

import (
	"context"
	"slices"

	"everyline/agents/coding"
	"everyline/bot/task"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

// Sweep expires old data as ledger.Sweep does, and also keeps the contents of every line's latest candidate until it
// is delivered or applied.
func Sweep(ctx context.Context, l *ledger.Ledger, s ledger.Sweep) (ledger.Swept, error) {
	latest := checkouts{}
	s.Needed = func(ctx context.Context, t ledger.Task, class ledger.Class) (string, error) {
		if class != ledger.Artifact || t.World != ledger.Live || !t.Imported.IsZero() {
			return "", nil
		}
		return undelivered(ctx, l, t, latest)
	}
	return l.Sweep(ctx, s)
}

// lineState is what retention reads of where the work on an issue stands.
type lineState struct {
	Latest    snapshot.ID `json:"latest"`
	Delivered bool        `json:"delivered"`
}

var lines = ledger.NewTopic[lineState]("coding.line")

// undelivered names a candidate of the task that still waits for a person, if there is one.
func undelivered(ctx context.Context, l *ledger.Ledger, t ledger.Task, latest checkouts) (string, error) {
	h, err := l.History(ctx, t.ID)
	if err != nil {
		return "", err
	}
	candidates, err := present(task.Candidates, h.Events)
	if err != nil {
		return "", err
	}
	for _, c := range slices.Backward(candidates) {
		line, onIssue, err := lines.LatestIn(ctx, l, ledger.Live, ledger.Key(c.Assignment.Line))
		waits := line.Latest == c.ID && !line.Delivered
		if err == nil && !onIssue {
			waits, err = latest.waits(ctx, l, t)
		}
		if err != nil {
			return "", err
		}
		if waits && c.ID != "" {
			return "candidate " + string(c.ID) + " is not delivered", nil
		}
	}
	return "", nil
}

// checkouts holds, by subject, the latest task that applied a candidate or made one that is ready.
type checkouts map[ledger.Subject]ledger.Task

// waits reports whether neither this task nor a later one on its subject has applied a candidate, and no later one has
// made one that is ready.
func (c checkouts) waits(ctx context.Context, l *ledger.Ledger, t ledger.Task) (bool, error) {
	applied := func(t ledger.Task) bool { return t.Kind == task.KindApply && t.Outcome == task.Done }
	latest, known := c[t.Subject]
	for filter := (ledger.Filter{Subject: t.Subject, World: ledger.Live, Limit: 50}); !known; {
		page, err := l.List(ctx, filter)
		if err != nil {
			return false, err
		}
		at := slices.IndexFunc(page, func(other ledger.Task) bool {
			return other.Imported.IsZero() && (applied(other) || other.Outcome == ledger.Outcome(coding.Ready))
		})
		if at >= 0 {
			latest = page[at]
		}
		if known = at >= 0 || len(page) < filter.Limit; !known {
			filter.Before = page[len(page)-1].ID
		}
	}
	c[t.Subject] = latest
	return latest.ID < t.ID || latest.ID == t.ID && !applied(latest), nil
}
