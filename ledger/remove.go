package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// ErrUnfinished means that a task cannot be removed, because it may still run.
var ErrUnfinished = errors.New("the task is not finished")

// Ended reports whether nothing more can be recorded for a task.
func (s Status) Ended() bool { return s == Done || s == Interrupted }

// Remove deletes tasks that have ended. With each go its key, its log, the
// published values of which it is still the latest publisher, and the chunks
// that no other task has written. An unknown task counts as removed.
//
// Each task goes in one atomic write, in the order given, so after an error
// Remove can be called again. It stops with ErrUnfinished at a task that may
// still run.
func (l *Ledger) Remove(ctx context.Context, ids ...TaskID) error {
	for page := range slices.Chunk(ids, listPage) {
		tasks, err := l.readTasks(ctx, page)
		if err != nil {
			return err
		}
		for _, t := range tasks {
			err := ErrUnfinished
			if t.Status.Ended() {
				err = l.remove(ctx, t)
			}
			if err != nil {
				return fmt.Errorf("remove task %s: %w", t.ID, err)
			}
		}
	}
	return nil
}

// remove also takes a task whose log is damaged. Verify finds what that leaves in an index.
func (l *Ledger) remove(ctx context.Context, t Task) error {
	v, err := l.readView(ctx, t.ID, ownOnly)
	if err != nil && !damaged(err) {
		return err
	}
	return l.store.Remove(ctx, t.ID, indexesOf(t, v))
}
