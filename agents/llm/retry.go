package llm

import (
	"errors"
	"math/rand/v2"
	"time"
)

const (
	maxRetries        = 3 // after 5xx, network errors and time-outs together
	maxTimeoutRetries = 1
	maxBackoff        = 30 * time.Second
)

// retrier decides, for one call, whether and when to try again.
type retrier struct {
	backoff, patience time.Duration

	failures, timeouts, throttles int
	firstThrottled                time.Time
	waited                        time.Duration // on account of 429s
}

// next returns the delay before another attempt, or else the error that ends the call. asked is the server's
// Retry-After, and lastSuccess is when any request of the client last succeeded.
func (r *retrier) next(err error, asked time.Duration, lastSuccess time.Time) (time.Duration, error) {
	switch {
	case errors.Is(err, errThrottled):
		return r.throttled(asked, lastSuccess)
	case hasCause(err, TimedOut):
		r.timeouts++
	case !hasCause(err, Unavailable):
		return 0, err
	case asked > r.patience:
		return 0, &RateLimitError{Wait: asked}
	}
	if r.failures++; r.failures > maxRetries || r.timeouts > maxTimeoutRetries {
		return 0, err
	}
	return max(asked, r.delay(r.failures)), nil
}

func (r *retrier) throttled(asked time.Duration, lastSuccess time.Time) (time.Duration, error) {
	if r.throttles++; r.throttles == 1 {
		r.firstThrottled = time.Now()
	}
	// Time in our own queue counts against the patience only if nothing at all got through meanwhile.
	if !lastSuccess.After(r.firstThrottled) {
		r.waited = time.Since(r.firstThrottled)
	}
	delay, left := max(asked, r.delay(r.throttles)), r.patience-r.waited
	if left <= 0 || asked > left {
		return 0, &RateLimitError{Wait: delay}
	}
	delay = min(delay, left)
	r.waited += delay
	return delay, nil
}

// delay returns the back-off before the nth retry: it doubles each time, give or take a quarter.
func (r *retrier) delay(n int) time.Duration {
	delay := r.backoff
	for ; n > 1 && delay < maxBackoff; n-- {
		delay = min(2*delay, maxBackoff)
	}
	return delay - delay/4 + rand.N(delay/2+1)
}

func hasCause(err error, cause Cause) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Cause == cause
}
