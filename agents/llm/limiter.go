package llm

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// claim asks the limiter to let one request go.
type claim struct {
	owner  string
	tokens int  // an estimate, corrected on release
	retry  bool // it has queued once already, so it goes ahead of its owner's other claims
}

// slot is a claim that waits or was granted.
type slot struct {
	claim
	decided chan error    // receives nil when the claim is granted
	place   *list.Element // in the owner's queue; nil once decided
	granted time.Time
	era     int
}

// signal is what a finished request says about the load on the server.
type signal int

const (
	neutral   signal = iota
	quick            // a success: there is room for more
	slow             // a success that came near enough to the time-out not to risk more
	throttled        // a 429
	stalled          // a time-out
)

// outcome is how a request ended.
type outcome struct {
	signal signal
	tokens int           // what it really cost
	pause  time.Duration // how long all requests must now wait
	quota  quota
}

// share is one owner's part of the limiter. It exists while the owner has requests waiting or running.
type share struct {
	waiting list.List // of *slot
	running int
	turn    int // the clock when it arrived or was last served
}

// limiter decides when each request may go. One queue covers slots, tokens and pauses, so that owners take turns
// whichever of them is scarce.
type limiter struct {
	most     float64       // the configured concurrency
	patience time.Duration // a longer pause refuses claims instead of holding them

	mu          sync.Mutex
	limit       float64 // the present concurrency, from 1 to most
	running     int
	era         int // counts the cuts to limit
	clock       int
	shares      map[string]*share
	bucket      bucket
	pausedUntil time.Time
	succeeded   time.Time
	timer       *time.Timer
}

// recovery is the part of a slot that each quick success wins back: a quarter more for each round of requests.
const recovery = 0.25

func newLimiter(concurrency, tokensPerMinute int, patience time.Duration) *limiter {
	return &limiter{
		most:     float64(concurrency),
		patience: patience,
		limit:    float64(concurrency),
		shares:   map[string]*share{},
		bucket:   newBucket(tokensPerMinute),
	}
}

// acquire waits for a slot, which the caller must release. It fails with the context's error or a RateLimitError.
func (l *limiter) acquire(ctx context.Context, wanted claim) (*slot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s := l.enqueue(wanted)
	select {
	case err := <-s.decided:
		return s, err
	case <-ctx.Done():
		if !l.withdraw(s) && <-s.decided == nil {
			l.release(s, outcome{})
		}
		return nil, ctx.Err()
	}
}

func (l *limiter) enqueue(wanted claim) *slot {
	l.mu.Lock()
	defer l.mu.Unlock()
	owner := l.shares[wanted.owner]
	if owner == nil {
		l.clock++
		owner = &share{turn: l.clock}
		l.shares[wanted.owner] = owner
	}
	s := &slot{claim: wanted, decided: make(chan error, 1)}
	if wanted.retry {
		s.place = owner.waiting.PushFront(s)
	} else {
		s.place = owner.waiting.PushBack(s)
	}
	l.dispatch()
	return s
}

// withdraw takes a claim out of the queue, and reports false if it was already decided.
func (l *limiter) withdraw(s *slot) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.place == nil {
		return false
	}
	l.dequeue(s)
	l.dispatch()
	return true
}

// release frees a slot and adapts the pace to how its request ended.
func (l *limiter) release(s *slot, result outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.running--
	l.shares[s.owner].running--
	l.forgetIfIdle(s.owner)

	l.bucket.add(now, s.tokens-result.tokens)
	l.bucket.learn(result.quota, now.Sub(s.granted))
	if until := now.Add(result.pause); until.After(l.pausedUntil) {
		l.pausedUntil = until
	}
	switch result.signal {
	case quick:
		l.limit, l.succeeded = min(l.most, l.limit+recovery), now
	case slow:
		l.succeeded = now
	case throttled:
		if s.era == l.era { // the 429s of one burst are one piece of news
			l.halve()
		}
	case stalled: // each one counts: a call has only one retry, which must not meet the same queue at the server
		l.halve()
	case neutral:
	}
	l.dispatch()
}

func (l *limiter) lastSuccess() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.succeeded
}

// The methods below need l.mu held.

func (l *limiter) halve() {
	l.limit = max(1, l.limit/2)
	l.era++
}

// dispatch decides every claim that can be decided now, and sets the timer if time alone holds up the next.
func (l *limiter) dispatch() {
	if l.timer != nil {
		l.timer.Stop()
	}
	now := time.Now()
	pause := l.pausedUntil.Sub(now)
	for s := l.next(); s != nil; s = l.next() {
		if pause > l.patience {
			l.dequeue(s)
			s.decided <- &RateLimitError{Wait: pause}
			continue
		}
		if l.running >= int(l.limit) {
			return
		}
		if delay := max(pause, l.bucket.delay(now, s.tokens)); delay > 0 {
			l.timer = time.AfterFunc(delay, func() {
				l.mu.Lock()
				defer l.mu.Unlock()
				l.dispatch()
			})
			return
		}
		l.grant(s, now)
	}
}

// next returns the first claim of the owner that has the fewest requests running and, among those, has waited longest.
func (l *limiter) next() *slot {
	var best *share
	for _, owner := range l.shares {
		if owner.waiting.Len() == 0 {
			continue
		}
		if best == nil || owner.running < best.running || owner.running == best.running && owner.turn < best.turn {
			best = owner
		}
	}
	if best == nil {
		return nil
	}
	return best.waiting.Front().Value.(*slot)
}

func (l *limiter) grant(s *slot, now time.Time) {
	owner := l.shares[s.owner]
	l.clock++
	l.running++
	owner.running++
	owner.turn = l.clock
	l.bucket.add(now, -s.tokens)
	l.dequeue(s)
	s.granted, s.era = now, l.era
	s.decided <- nil
}

func (l *limiter) dequeue(s *slot) {
	l.shares[s.owner].waiting.Remove(s.place)
	s.place = nil
	l.forgetIfIdle(s.owner)
}

func (l *limiter) forgetIfIdle(name string) {
	if owner := l.shares[name]; owner.running == 0 && owner.waiting.Len() == 0 {
		delete(l.shares, name)
	}
}
