package task

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"everyline/digest"
	"everyline/ledger"
)

// runningBefore returns the unfinished tasks, on the same issue or pull request, that were asked for before another.
func (w *postingWorld) runningBefore(ctx context.Context, than ledger.Task, kinds ...ledger.Kind) ([]ledger.Task, error) {
	tasks, err := w.Ledger.List(ctx, ledger.Filter{Subject: than.Subject, World: ledger.Live, Unfinished: true})
	return slices.DeleteFunc(tasks, func(task ledger.Task) bool {
		return !slices.Contains(kinds, task.Kind) || task.Status == ledger.Interrupted || !askedBefore(task, than)
	}), err
}

// askedBefore orders a task and a stop by GitHub's clock where that tells them apart, as a delivery can be hours late.
// Anything else is in the order of its arrival.
func askedBefore(a, b ledger.Task) bool {
	x, y := requestOf(a).Moment, requestOf(b).Moment
	if b.Kind != KindStop && b.Kind != KindCallOff || x.IsZero() || y.IsZero() || x.Equal(y) {
		return a.Created.Before(b.Created)
	}
	return x.Before(y)
}

// requestOf returns nothing for a request that it cannot read; that task's own worker reports it.
func requestOf(task ledger.Task) (r Request) {
	_ = json.Unmarshal(task.Request, &r)
	return r
}

// missedCallOff returns errStopped if a writer called the work off after this task's request, and that was delivered
// first. An early agent:stop does not count: its sender was told that nothing ran.
func (w *postingWorld) missedCallOff(ctx context.Context) error {
	own := w.run.Task()
	tasks, err := w.Ledger.List(ctx, ledger.Filter{Subject: own.Subject, World: ledger.Live, Before: own.ID})
	for _, task := range tasks {
		if task.Kind != KindCallOff || !askedBefore(own, task) {
			continue
		}
		if writer, err := w.github.CanWrite(ctx, requestOf(task).Actor); writer || err != nil {
			return cmp.Or(err, error(errStopped))
		}
	}
	return err
}

// stopEarlier stops the tasks that runningBefore returns, and counts them.
func (w *postingWorld) stopEarlier(ctx context.Context, than ledger.Task, reason string, kinds ...ledger.Kind) (int, error) {
	tasks, err := w.runningBefore(ctx, than, kinds...)
	for _, task := range tasks {
		if err == nil {
			err = w.Ledger.Stop(ctx, task.ID, reason)
		}
	}
	return len(tasks), err
}

var stoppableKinds = []ledger.Kind{KindReview, KindDescribe, KindCode, KindApprove, KindRelease, KindRevert, KindMerge, KindPromote, KindAsk}

func (w *postingWorld) stop(ctx context.Context) error {
	if w.forgetful() {
		return usage("one job cannot stop another", "Cancel its run on the Actions tab.")
	}
	stopped, err := w.stopEarlier(ctx, w.run.Task(), fmt.Sprintf("%s asked", w.request.Sender), stoppableKinds...)
	if err != nil {
		return err
	}
	if stopped == 0 {
		return w.reply(ctx, "stop", "Nothing is running there.")
	}
	return w.reply(ctx, "stop", fmt.Sprintf("Stopping %s. What has been done is kept.", digest.Count(stopped, "task")))
}

// callOff stops the work on an issue that a writer has closed or taken the label from. Most closed issues have none,
// and those cost no call to GitHub.
func (w *postingWorld) callOff(ctx context.Context) (ledger.Outcome, error) {
	if running, err := w.runningBefore(ctx, w.run.Task(), stoppableKinds...); len(running) == 0 || err != nil {
		return Ignored, err
	}
	if writer, err := w.github.CanWrite(ctx, w.request.Actor); !writer || err != nil {
		return Ignored, err
	}
	_, err := w.stopEarlier(ctx, w.run.Task(), fmt.Sprintf("%s closed the issue or removed its label", w.request.Actor), stoppableKinds...)
	return Done, err
}
