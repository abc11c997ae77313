package github

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFullTokenCacheDropsTheOldest(t *testing.T) {
	cache, start := tokenCache{tokens: map[tokenKey]token{}}, time.Now()
	for i := range InstallationID(mostTokens + 1) {
		cache.put(tokenKey{installation: i}, token{ExpiresAt: start.Add(time.Duration(i))})
	}
	if _, kept := cache.tokens[tokenKey{}]; kept || len(cache.tokens) != mostTokens {
		t.Errorf("%d tokens; the oldest kept: %v", len(cache.tokens), kept)
	}
}

func TestLimiterBacksOffThenSpacesWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // on a simulated clock
		l := newLimiter()
		for _, want := range []time.Duration{time.Minute, 2 * time.Minute} {
			limit := l.hit(http.Header{})
			if _, held := errors.AsType[*RateLimitError](l.wait(t.Context(), 0)); !held || time.Until(limit.Until) != want {
				t.Fatalf("held %v for %v, want %v", held, time.Until(limit.Until), want)
			}
			time.Sleep(want + time.Second)
		}
		start := time.Now()
		for _, spacing := range []time.Duration{time.Second, 0, time.Second, time.Second} {
			if err := l.wait(t.Context(), spacing); err != nil {
				t.Fatal(err)
			}
		}
		if got := time.Since(start); got != 2*time.Second {
			t.Errorf("three writes and a read took %v", got)
		}
	})
}
