package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// The pause between tries for a lock doubles within these bounds. An unlock in
// this process cuts it short.
const (
	firstLockPoll = 10 * time.Millisecond
	lastLockPoll  = 500 * time.Millisecond
)

// Lock blocks until it holds the named mutex, which all workers share. The
// mutex is held until unlock is called or the Run's lease ends. It is not
// reentrant, and waiters are not served in order.
func (r *Run) Lock(ctx context.Context, name Key) (unlock func(), err error) {
	if name == "" {
		return nil, errors.New("lock: the name is empty")
	}
	for pause := firstLockPoll; ; pause = min(2*pause, lastLockPoll) {
		unlocked := r.ledger.unlocked.next()
		err := r.write(ctx, write{lock: name})
		if err == nil {
			return sync.OnceFunc(func() {
				// This fails only when the lease has ended, and the lock with it.
				_ = r.write(context.WithoutCancel(ctx), write{unlock: name})
			}), nil
		}
		if !errors.Is(err, ErrLocked) {
			return nil, fmt.Errorf("lock %q: %w", name, err)
		}
		select {
		case <-unlocked:
		case <-time.After(pause):
		case <-ctx.Done():
		case <-r.life.Done():
		}
	}
}
