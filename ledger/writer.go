package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A batch stops growing at these sizes, which keep a commit far below the
// 10 MB that hosted Redis services take in one request.
const (
	batchWrites = 256
	batchBytes  = 2 << 20
)

// The pause between tries of a failing commit doubles within these bounds.
const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = time.Second
)

// write is one caller's atomic change. The zero value only renews the lease.
type write struct {
	drafts  []draft
	chunks  []Chunk
	values  []Value
	charges []Charge
	spent   Tokens
	lock    Key
	unlock  Key
	release *release
	branch  *Branch

	done chan error
}

// write stores w and waits for the result.
func (r *Run) write(ctx context.Context, w write) error {
	for _, d := range w.drafts {
		w.chunks = append(w.chunks, d.chunks...)
	}
	// A value of several chunks is sent ahead of the entry that names it.
	for ; len(w.chunks) > 1; w.chunks = w.chunks[1:] {
		if err := r.send(ctx, &write{chunks: w.chunks[:1]}); err != nil {
			return err
		}
	}
	return r.send(ctx, &w)
}

func (r *Run) send(ctx context.Context, w *write) error {
	if err := context.Cause(r.life); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	w.done = make(chan error, 1)
	select {
	case r.writes <- w:
	case <-ctx.Done():
		return ctx.Err()
	case <-r.life.Done():
		return context.Cause(r.life)
	}
	select {
	case err := <-w.done:
		return err
	case <-r.lost:
		if len(w.done) > 0 { // it was answered before the loss
			return <-w.done
		}
		<-r.life.Done()
		return context.Cause(r.life)
	}
}

func (w *write) size() int {
	n := 0
	for _, d := range w.drafts {
		n += len(d.entry)
	}
	for _, v := range w.values {
		n += len(v.Data)
	}
	for _, c := range w.chunks {
		n += len(c.Data)
	}
	return n
}

// writer is the one goroutine that commits for a Run. Writes that arrive while
// a commit is in flight share the next one, and every commit renews the lease.
type writer struct {
	run     *Run
	expires time.Time // no later than the lease's end in the store
	expiry  *time.Timer
	serial  int64
	locks   []Key
}

func (wr *writer) serve() {
	r := wr.run
	wr.expiry = time.AfterFunc(time.Until(wr.expires), func() {
		// The commit in flight gets a moment to report why it failed.
		select {
		case <-r.life.Done():
		case <-time.After(firstRetry):
			r.lose(errors.New("the store did not answer in time"))
		}
	})
	defer wr.expiry.Stop()
	for {
		renewal := wr.expires.Add(-r.ledger.lease * 2 / 3)
		select {
		case <-r.life.Done():
			return
		case w := <-r.writes:
			wr.flush(wr.gather(w))
		case <-time.After(time.Until(renewal)):
			wr.flush(nil)
		}
	}
}

// gather adds the writes that are already waiting. A release ends the batch.
func (wr *writer) gather(first *write) []*write {
	batch, size := []*write{first}, first.size()
	for len(batch) < batchWrites && size < batchBytes && batch[len(batch)-1].release == nil {
		select {
		case w := <-wr.run.writes:
			batch, size = append(batch, w), size+w.size()
		default:
			return batch
		}
	}
	return batch
}

// flush commits a batch and answers its writers. If the store refuses the batch
// it is halved, so that one write's refusal does not fail the others.
func (wr *writer) flush(batch []*write) {
	err := wr.commit(batch)
	if refused(err) && len(batch) > 1 {
		wr.flush(batch[:len(batch)/2])
		wr.flush(batch[len(batch)/2:])
		return
	}
	// With no write to blame, a refusal means that a held lock has gone.
	if err != nil && (!refused(err) || len(batch) == 0) {
		wr.run.lose(err)
		err = context.Cause(wr.run.life)
	}
	for _, w := range batch {
		w.done <- err
	}
}

// refused reports whether the store turned a commit down and kept the lease.
func refused(err error) bool {
	var capErr *CapError
	return errors.Is(err, ErrFull) || errors.Is(err, ErrLocked) || errors.Is(err, ErrChanged) || errors.Is(err, ErrSuperseded) ||
		errors.As(err, &capErr)
}

func (wr *writer) commit(batch []*write) error {
	r := wr.run
	if err := context.Cause(r.life); err != nil {
		return err
	}
	c, after, err := wr.plan(batch)
	if err != nil {
		return err
	}
	asked := time.Now()
	stopReason, err := wr.persist(c)
	if err != nil {
		return err
	}
	wr.locks, wr.expires = c.Locks, asked.Add(c.Lease)
	wr.expiry.Reset(time.Until(wr.expires))
	r.noteStop(stopReason)
	if len(c.Entries) > 0 {
		err = r.advance(batch, after)
	}
	if c.Status != Running {
		r.ending.Do(func() { r.end(fmt.Errorf("%w: the task was released", ErrLeaseLost)) })
	}
	if len(c.Unlock) > 0 {
		r.ledger.unlocked.raise()
	}
	return err
}

// plan merges a batch into one commit, and returns the task as it will then be.
func (wr *writer) plan(batch []*write) (Commit, Task, error) {
	r := wr.run
	wr.serial++
	c := Commit{
		Task: r.lease.task, Lane: r.lease.lane, Fence: r.lease.fence, Serial: wr.serial,
		Lease: r.ledger.lease, Locks: slices.Clone(wr.locks), Status: Running,
	}
	task := r.Task()
	for _, w := range batch {
		for _, d := range w.drafts {
			c.Entries = append(c.Entries, d.entry)
			c.Sends = c.Sends || d.event.Type == EventAttempt
		}
		c.Chunks = append(c.Chunks, w.chunks...)
		c.Values = append(c.Values, w.values...)
		c.Charges = append(c.Charges, w.charges...)
		task.Spent += w.spent
		task.Branch = cmp.Or(w.branch, task.Branch)
		switch {
		case w.lock != "" && slices.Contains(c.Locks, w.lock):
			return c, task, ErrLocked
		case w.lock != "":
			c.Locks = append(c.Locks, w.lock)
		case w.unlock != "":
			c.Locks = slices.DeleteFunc(c.Locks, func(k Key) bool { return k == w.unlock })
			c.Unlock = append(c.Unlock, w.unlock)
		case w.release != nil:
			w.release.applyTo(&c, &task)
		}
	}
	if len(c.Entries) == 0 {
		return c, task, nil
	}
	task.Updated = now()
	var err error
	r.reindex(&c, batch)
	c.Summary, err = task.summary()
	return c, task, err
}

func (how release) applyTo(c *Commit, task *Task) {
	c.Status, c.Locks, c.Unlock = how.Status, nil, append(c.Unlock, c.Locks...)
	switch {
	case how.Status == Done:
		c.Unindex = task.indexes(true)
		task.Status, task.Outcome = Done, how.Outcome
	case c.Lane == "":
		task.Status = Interrupted
	default:
		c.Wait = max(time.Until(how.Until), 0)
		task.Status, task.WaitUntil, task.WaitReason = Waiting, how.Until, how.Reason
	}
}

// persist repeats a commit until the store answers it or the lease runs out.
func (wr *writer) persist(c Commit) (stopReason string, err error) {
	ctx, cancel := context.WithDeadline(wr.run.life, wr.expires)
	defer cancel()
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		stopReason, err = wr.run.ledger.store.Commit(ctx, c)
		if err == nil || refused(err) || errors.Is(err, ErrLeaseLost) {
			return stopReason, err
		}
		if pause == firstRetry && ctx.Err() == nil {
			wr.run.ledger.log.Warn("ledger write failed; retrying", "task", c.Task, "error", err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			// Not wrapped: the caller's own context did not end.
			return "", errors.New("could not write before it expired: " + err.Error())
		}
	}
}

// advance brings the Run's view up to a batch that the store has taken.
func (r *Run) advance(batch []*write, task Task) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.task = task
	for _, w := range batch {
		for _, d := range w.drafts {
			if err := r.view.apply(d.event); err != nil {
				return err
			}
		}
	}
	return nil
}
