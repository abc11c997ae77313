package llm

import (
	"math"
	"net/http"
	"strconv"
	"time"
)

// quota is what a response's headers say about the tokens a minute.
type quota struct {
	limit     int // 0 if unknown
	remaining int
}

func readQuota(header http.Header) quota {
	limit, err := strconv.Atoi(header.Get("X-Ratelimit-Limit-Tokens"))
	if err != nil || limit <= 0 {
		return quota{}
	}
	remaining, err := strconv.Atoi(header.Get("X-Ratelimit-Remaining-Tokens"))
	if err != nil || remaining < 0 {
		remaining = limit
	}
	return quota{limit: limit, remaining: remaining}
}

// bucket holds up to a minute's tokens and refills steadily. Unlike a rate.Limiter it takes refunds and debts,
// which it needs because a request is charged an estimate and its true cost is known only afterwards.
type bucket struct {
	perMinute float64 // 0 means no limit
	fixed     bool    // perMinute was configured, so headers do not change it
	level     float64
	updated   time.Time
}

func newBucket(perMinute int) bucket {
	return bucket{perMinute: float64(perMinute), fixed: perMinute > 0, level: float64(perMinute), updated: time.Now()}
}

// add refills the bucket up to now, then adds tokens, which may be negative.
func (b *bucket) add(now time.Time, tokens int) {
	if b.perMinute > 0 {
		b.level = min(b.perMinute, b.level+now.Sub(b.updated).Minutes()*b.perMinute)
		b.level = min(b.perMinute, b.level+float64(tokens))
	}
	b.updated = now
}

// delay returns how long a request must wait for its tokens. One larger than the bucket waits until it is full.
func (b *bucket) delay(now time.Time, tokens int) time.Duration {
	b.add(now, 0)
	short := min(float64(tokens), b.perMinute) - b.level
	if short <= 0 {
		return 0
	}
	return time.Duration(math.Ceil(short / b.perMinute * float64(time.Minute)))
}

// learn adopts the quota reported for a request that was sent age ago.
func (b *bucket) learn(reported quota, age time.Duration) {
	if b.fixed || reported.limit == 0 {
		return
	}
	if b.perMinute == 0 {
		b.level = float64(reported.limit)
	}
	b.perMinute = float64(reported.limit)
	// The provider counted when the request arrived, and has been refilling since.
	b.level = min(b.level, b.perMinute, float64(reported.remaining)+age.Minutes()*b.perMinute)
}
