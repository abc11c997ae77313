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
	s.Needed = func(ctx context.Context, t ledger.Task, class ledger.Class) (string, error) {
		if class != ledger.Artifact || t.World != ledger.Live || !t.Imported.IsZero() {
			return "", nil
		}
		return undelivered(ctx, l, t)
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
func undelivered(ctx context.Context, l *ledger.Ledger, t ledger.Task) (string, error) {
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
			waits, err = lastInCheckout(ctx, l, t)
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

// lastInCheckout reports whether neither this task nor a later one on its subject has applied a candidate, and no
// later one has made one that is ready.
func lastInCheckout(ctx context.Context, l *ledger.Ledger, t ledger.Task) (bool, error) {
	later, err := l.List(ctx, ledger.Filter{Subject: t.Subject, Repo: t.Repo, World: ledger.Live, After: t.ID})
	return !slices.ContainsFunc(append(later, t), func(other ledger.Task) bool {
		applied := other.Kind == task.KindApply && other.Outcome == task.Done
		return other.Imported.IsZero() && (applied || other.ID != t.ID && other.Outcome == ledger.Outcome(coding.Ready))
	}), err
}
