package github

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"everyline/bot/clock"
)

const (
	longestSleep = 5 * time.Second  // a longer limit is the caller's to wait for
	unstatedWait = time.Minute      // GitHub's advice for a limit that names no end
	spacedFor    = 10 * time.Minute // how long writes stay spaced after a secondary limit
	mostInFlight = 32               // GitHub allows 100, and other machines may share the installation
)

// limiter remembers what GitHub has said about the rate limit of one installation or token.
type limiter struct {
	slots chan struct{}

	mu          sync.Mutex
	until       time.Time // no request before this
	strikes     int       // limits in a row that named no end
	spacedUntil time.Time
	nextWrite   time.Time
}

func newLimiter() *limiter { return &limiter{slots: make(chan struct{}, mostInFlight)} }

// wait sleeps until a request may be sent, or returns a *RateLimitError if that is too far off. After a secondary
// limit, it keeps requests that ask for a spacing that far apart.
func (l *limiter) wait(ctx context.Context, spacing time.Duration) error {
	l.mu.Lock()
	now, start := time.Now(), l.until
	spaced := spacing > 0 && now.Before(l.spacedUntil)
	if spaced {
		start = clock.Later(clock.Later(start, now), l.nextWrite)
	}
	tooLong := start.Sub(now) > longestSleep
	if spaced && !tooLong {
		l.nextWrite = start.Add(spacing)
	}
	l.mu.Unlock()
	if tooLong {
		return &RateLimitError{Until: start}
	}
	return clock.Sleep(ctx, start.Sub(now))
}

// hit records a rate-limited answer.
func (l *limiter) hit(header http.Header) *RateLimitError {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	wait, stated := statedWait(header, now)
	if !stated {
		wait = unstatedWait << min(l.strikes, 4)
		if now.After(l.until) { // requests that were in flight together are one strike
			l.strikes++
		}
	}
	l.until = clock.Later(l.until, now.Add(wait))
	if !quotaSpent(header) {
		l.spacedUntil = l.until.Add(spacedFor)
	}
	return &RateLimitError{Until: l.until}
}

// passed records a successful answer.
func (l *limiter) passed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.strikes = 0
}

// isRateLimit tells a limit from a refusal; GitHub uses 403 and 422 for both.
func isRateLimit(answer *Error, header http.Header) bool {
	if answer.Rejected() && containsFold(answer.Message, "was submitted too quickly") {
		return true
	}
	if answer.Status != http.StatusForbidden {
		return answer.Status == http.StatusTooManyRequests
	}
	return quotaSpent(header) || header.Get("Retry-After") != "" ||
		containsFold(answer.Message, "rate limit") || containsFold(answer.Message, "abuse detection")
}

func quotaSpent(header http.Header) bool { return header.Get("X-RateLimit-Remaining") == "0" }

// statedWait returns how long GitHub asks us to wait. A reset time is measured against GitHub's own clock.
func statedWait(header http.Header, now time.Time) (time.Duration, bool) {
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 31); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	if err != nil || !quotaSpent(header) {
		return 0, false
	}
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		now = date
	}
	return max(time.Unix(reset, 0).Sub(now), time.Second), true
}
