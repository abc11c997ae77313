package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Submit stores a task and queues it, in one durable write. If a task with the
// same key exists it returns that one and changes nothing.
func (l *Ledger) Submit(ctx context.Context, spec Spec) (task Task, created bool, err error) {
	if spec.Key == "" {
		return Task{}, false, errors.New("submit a task: it needs a key")
	}
	task, _, err = l.create(ctx, spec, Queued)
	if errors.Is(err, ErrDuplicate) {
		task, err = l.Task(ctx, task.ID)
		return task, false, err
	}
	if err != nil {
		return Task{}, false, fmt.Errorf("submit a task: %w", err)
	}
	return task, true, nil
}

// Begin creates a task and leases it at once. The task is never queued, so no
// server claims it. Its key may be empty; a repeated one is ErrDuplicate.
func (l *Ledger) Begin(ctx context.Context, spec Spec) (*Run, error) {
	asked := time.Now()
	task, start, err := l.create(ctx, spec, Running)
	var v view
	if err == nil {
		err = v.apply(start)
	}
	if err != nil {
		return nil, fmt.Errorf("begin a task: %w", err)
	}
	r := l.startRun(lease{task: task.ID, fence: 1}, asked)
	r.adopt(task, v)
	return r, nil
}

// create stores a task with its start checkpoint. With ErrDuplicate, the task
// has only the ID of the one that holds the key.
func (l *Ledger) create(ctx context.Context, spec Spec, status Status) (Task, Event, error) {
	spec, err := spec.complete()
	if err != nil {
		return Task{}, Event{}, err
	}
	at := now()
	task := Task{ID: newTaskID(at), Spec: spec, Status: status, Created: at, Updated: at}
	_, start, err := seal(startCheckpoint(task), Checkpoint{})
	if err != nil {
		return Task{}, Event{}, err
	}
	row := NewTask{
		ID: task.ID, Key: spec.Key, Lease: l.lease, Entry: start.entry,
		Indexes: append(spec.indexes(false), spec.indexes(true)...),
	}
	if status == Queued {
		row.Lane = spec.Lane
	}
	if spec.Subject != "" {
		row.Line = joinName("line", string(spec.World), string(spec.Kind), string(spec.Subject))
	}
	if row.Header, err = json.Marshal(header{Version: FormatVersion, Created: at, Spec: spec}); err != nil {
		return Task{}, Event{}, err
	}
	if row.Summary, err = task.summary(); err != nil {
		return Task{}, Event{}, err
	}
	stored, err := l.store.Create(ctx, row)
	if err != nil {
		return Task{}, Event{}, err
	}
	if stored.ID != task.ID {
		return Task{ID: stored.ID}, Event{}, fmt.Errorf("%w: %s", ErrDuplicate, stored.ID)
	}
	task.Predecessor = stored.Predecessor
	return task, start.event, nil
}

// Claim blocks until a task of the lane is new, has waited its time or has lost
// its holder, and leases it. It returns ctx.Err() when ctx ends, and ErrClosed
// after Close. After any other error, pause and call it again.
func (l *Ledger) Claim(ctx context.Context, lane Lane) (*Run, error) {
	if err := lane.check(); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithCancel(l.life)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	for {
		id, err := l.store.Next(waiting, lane)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case l.life.Err() != nil:
			return nil, ErrClosed
		case err != nil:
			return nil, fmt.Errorf("wait for a task: %w", err)
		}
		r, err := l.acquire(lane, id)
		if err != nil {
			return nil, fmt.Errorf("claim task %s: %w", id, err)
		}
		if r != nil {
			return r, nil
		}
	}
}

// acquire returns nil if another worker was quicker. It ignores the caller's
// context, because a claim that is dropped halfway counts as a crash.
func (l *Ledger) acquire(lane Lane, id TaskID) (*Run, error) {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(l.life, l.lease)
	defer cancel()
	fence, err := l.store.Acquire(ctx, Acquisition{Task: id, Lane: lane, Lease: l.lease, Nonce: rand.Text()})
	if err != nil || fence == 0 {
		return nil, err
	}
	r := l.startRun(lease{task: id, lane: lane, fence: fence}, asked)
	if err := r.resume(); err != nil {
		r.lose(err)
		return nil, err
	}
	return r, nil
}

// claimed is the data of EventClaimed.
type claimed struct {
	Fence Fence `json:"fence"`
}

// resume loads the task and records the claim, with a recovery checkpoint if
// the previous holder died.
func (r *Run) resume() error {
	task, err := r.ledger.Task(r.life, r.lease.task)
	if err != nil {
		return err
	}
	v, err := r.ledger.readView(r.life, task.ID, whole)
	if err != nil {
		return err
	}
	r.adopt(task, v)
	if err := recordOwn(r.life, r, EventClaimed, "", claimed{r.lease.fence}, write{}); err != nil {
		return err
	}
	if v.released != r.lease.fence-1 {
		_, err = r.Checkpoint(r.life, Recovery, v.recoveryReason(), nil)
	}
	return err
}

// Stop asks a task's worker to wind it up, and wakes the task if it is waiting.
// A holder in this process learns of it at once, any other at its next write or
// renewal. The first reason is kept, and a finished task is left as it is.
func (l *Ledger) Stop(ctx context.Context, id TaskID, reason string) error {
	reason = cmp.Or(reason, "stop requested")
	if err := l.store.Stop(ctx, id, reason); err != nil {
		return fmt.Errorf("stop task %q: %w", id, err)
	}
	for _, r := range l.openRuns() {
		if r.lease.task == id {
			r.noteStop(reason)
		}
	}
	return nil
}

// Depth counts a lane's tasks that are queued, waiting or running.
func (l *Ledger) Depth(ctx context.Context, lane Lane) (int64, error) {
	depth, err := l.store.Depth(ctx, lane)
	if err != nil {
		return 0, fmt.Errorf("measure the %s queue: %w", lane, err)
	}
	return depth, nil
}
