package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"everyline/bot/clock"
	"everyline/ledger"
)

// A fence cannot recall a request. One that a stalled worker sends may arrive after the next worker has finished the
// task, and then only its sender knows. So each write that could do harm leaves a repair with its job, which the
// worker runs if it turns out to have lost its lease.

const repairTries = 12

// runRepair undoes what the job's last write did, if that came too late. When ctx ends it has one more try.
func (j *job) runRepair(ctx context.Context) {
	for try, final := 1, false; j.repair != nil; try++ {
		trying, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		err := j.repair(trying)
		if cancel(); err == nil {
			return
		}
		if final || try == repairTries || rejected(err) {
			j.log.Warn("a write that may have come too late could not be undone", "error", err)
			return
		}
		final = clock.Sleep(ctx, j.pause(try-1)) != nil
	}
}

// copies are the things that the attempts at one effect have made on GitHub.
type copies[T any] struct {
	list   func(context.Context) ([]T, error) // oldest first
	id     func(T) int64
	remove func(context.Context, T) error
	// remade says that the task makes another if one is removed from under it.
	remade bool
}

func (c copies[T]) first(ctx context.Context) (first T, found bool, err error) {
	all, err := c.list(ctx)
	if len(all) == 0 {
		return first, false, err
	}
	return all[0], true, err
}

// create performs an effect that makes something, and leaves one copy however many attempts arrive. An attempt that
// arrives before the receipt is recorded is removed by the worker that records it, and a later one by its sender.
func create[T any](ctx context.Context, j *job, effect ledger.Effect[T], c copies[T]) (T, error) {
	send := effect.Send
	effect.Find, effect.Send = c.first, func(ctx context.Context) (T, error) {
		j.repair = func(ctx context.Context) error { return c.retract(ctx, j, effect.Key) }
		return send(ctx)
	}
	kept, err := perform(ctx, j, effect)
	if state, _ := j.run.Effect(effect.Key); err != nil || state.Attempts < 2 {
		return kept, err
	}
	all, err := c.list(ctx)
	for _, other := range all {
		if err == nil && c.id(other) != c.id(kept) {
			err = j.optional(j.write(ctx, ledger.Key(fmt.Sprintf("%s/duplicate/%d", effect.Key, c.id(other))), "remove duplicate", effect.Kind,
				func(ctx context.Context) error { return c.remove(ctx, other) }))
		}
	}
	return kept, err
}

// retract removes, without a lease, the copies that the task has no use for.
func (c copies[T]) retract(ctx context.Context, j *job, key ledger.Key) error {
	all, err := c.list(ctx)
	if err != nil {
		return err
	}
	history, err := j.Ledger.Outline(ctx, j.id())
	if err != nil {
		return err
	}
	var kept T
	if at := slices.IndexFunc(history.Effects, func(e ledger.EffectState) bool { return e.Key == key && e.State == ledger.Confirmed }); at >= 0 {
		err = json.Unmarshal(history.Effects[at].Receipt, &kept)
	} else if history.Task.Status != ledger.Done && !c.remade {
		return nil // the present worker has yet to look
	}
	for _, other := range all {
		if err == nil && c.id(other) != c.id(kept) {
			err = c.remove(ctx, other)
		}
	}
	return err
}

// overwrite puts a value in a place on GitHub, within an effect's Send. The value is published first, so that a worker
// whose write came late can put back the newest. Put is told which value it is to replace, if it is a repair.
func overwrite[T comparable](ctx context.Context, j *job, place ledger.Key, value T, put func(ctx context.Context, value T, stale *T) error) error {
	newest := ledger.NewTopic[T]("overwrite").Class(ledger.Transcript)
	if err := newest.Publish(ctx, j.run, place, value); errors.Is(err, ledger.ErrFull) {
		return put(ctx, value, nil)
	} else if err != nil {
		return unsent{err}
	}
	j.repair = func(ctx context.Context) error {
		for {
			next, found, err := newest.Latest(ctx, j.run, place)
			if err != nil || !found || next == value {
				return err
			}
			if err := put(ctx, next, &value); err != nil {
				return err
			}
			value = next // which may itself have been overtaken
		}
	}
	return put(ctx, value, nil)
}
