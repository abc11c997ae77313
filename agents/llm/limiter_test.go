package llm

import (
	"flag"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// TestMain fixes the seed of the property tests; -rapid.seed=0 picks a random one.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// completeAll makes n calls at once, and expects them all to succeed.
func completeAll(t *testing.T, client *Client, owner string, n int) {
	var calls sync.WaitGroup
	for range n {
		calls.Go(func() {
			if _, err := client.Complete(t.Context(), Request{Owner: owner, Messages: ask("hi").Messages}); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
}

// taking answers every request after a delay.
func taking(delay time.Duration, answer response) *provider {
	return &provider{answer: func(w http.ResponseWriter, _ *http.Request, _ int) {
		time.Sleep(delay)
		answer.write(w)
	}}
}

func TestSmallOwnerIsNotHeldUp(t *testing.T) {
	for name, c := range map[string]struct {
		config Config
		within time.Duration
	}{
		"by slots":    {Config{Concurrency: 8}, 2 * time.Second},
		"by one slot": {Config{Concurrency: 1}, 5 * time.Second},
		"by tokens":   {Config{TPM: 600}, 15 * time.Second},
	} {
		inBubble(t, name, func(t *testing.T) {
			client, start := newClient(t, c.config, taking(time.Second, counted(16, 1))), time.Now()
			var large sync.WaitGroup
			large.Go(func() { completeAll(t, client, "large", 500) })
			synctest.Wait()
			completeAll(t, client, "small", 2)
			if took := time.Since(start); took > c.within {
				t.Errorf("the small owner took %s", took)
			}
			large.Wait()
		})
	}
}

func TestConcurrencyAdapts(t *testing.T) {
	inBubble(t, "halves once for a burst of 429s, and recovers", func(t *testing.T) {
		server := &provider{answer: func(w http.ResponseWriter, _ *http.Request, n int) {
			time.Sleep(time.Second)
			if n < 16 {
				failing(429, "Slow down", "Retry-After", "5").write(w)
			} else {
				fine.write(w)
			}
		}}
		completeAll(t, newClient(t, Config{Concurrency: 16}, server), "", 100)
		rounds := []int{1}
		for i := 1; i < len(server.seen); i++ {
			if !server.seen[i].at.Equal(server.seen[i-1].at) {
				rounds = append(rounds, 0)
			}
			rounds[len(rounds)-1]++
		}
		if want := []int{16, 8, 10, 12, 15, 16, 16}; !slices.Equal(rounds[:len(want)], want) {
			t.Errorf("sent rounds of %v, want %v", rounds, want)
		}
	})
	for _, each := range []time.Duration{10 * time.Second, time.Minute, 4 * time.Minute} {
		inBubble(t, "to a server that answers one request every "+each.String(), func(t *testing.T) {
			busy := make(chan struct{}, 1)
			server := &provider{answer: func(w http.ResponseWriter, r *http.Request, _ int) {
				select {
				case busy <- struct{}{}:
					defer func() { <-busy }()
				case <-r.Context().Done():
					return
				}
				select {
				case <-time.After(each):
					fine.write(w)
				case <-r.Context().Done():
				}
			}}
			completeAll(t, newClient(t, Config{}, server), "", 150)
		})
	}
}

func TestTokensAMinute(t *testing.T) {
	request := ask("hi")
	cost := int64(request.Estimate())
	inBubble(t, "the true cost is charged, and a configured quota wins", func(t *testing.T) {
		answer := counted(6000-1, 1)
		answer.header = []string{"x-ratelimit-limit-tokens", "1000000"}
		client, start := newClient(t, Config{TPM: 6000}, answering(answer)), time.Now()
		complete(t, client, request)
		complete(t, client, request)
		if took, want := time.Since(start), time.Duration(cost)*10*time.Millisecond; (took - want).Abs() > time.Millisecond {
			t.Errorf("took %s, want %s", took, want)
		}
	})
	inBubble(t, "headers teach the quota", func(t *testing.T) {
		for limit, want := range map[string]time.Duration{"60": time.Duration(cost) * time.Second, "-1": 0} {
			answer := fine
			answer.header = []string{"x-ratelimit-limit-tokens", limit, "x-ratelimit-remaining-tokens", "0"}
			client, start := newClient(t, Config{}, answering(answer)), time.Now()
			complete(t, client, request)
			complete(t, client, request)
			if took := time.Since(start); (took - want).Abs() > time.Millisecond {
				t.Errorf("with a limit of %s it took %s, want %s", limit, took, want)
			}
		}
	})
	inBubble(t, "a request larger than the quota still goes", func(t *testing.T) {
		completeAll(t, newClient(t, Config{TPM: 5, Timeout: time.Second}, answering(fine)), "", 3)
	})
}

func TestLimiterProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			most, perMinute := rapid.IntRange(1, 6).Draw(t, "concurrency"), rapid.SampledFrom([]int{0, 100, 1000}).Draw(t, "tpm")
			l, start := newLimiter(most, perMinute, time.Minute), time.Now()
			var waiting, running []*slot
			var pausedUntil time.Time
			spent := 0
			collect := func() {
				synctest.Wait()
				waiting = slices.DeleteFunc(waiting, func(s *slot) bool {
					if len(s.decided) == 0 {
						return false
					}
					if err := <-s.decided; err != nil || s.granted.Before(pausedUntil) {
						t.Fatalf("decided %v at %s, in a pause until %s", err, s.granted, pausedUntil)
					}
					running, spent = append(running, s), spent+s.tokens
					return true
				})
				if len(running) > most {
					t.Fatalf("%d requests run at once", len(running))
				}
				if allowed := float64(perMinute) * (1 + time.Since(start).Minutes()); perMinute > 0 && float64(spent) > allowed+1e-6 {
					t.Fatalf("granted %d tokens of %v", spent, allowed)
				}
			}
			finish := func(i int, ended signal, pause time.Duration) {
				if until := time.Now().Add(pause); until.After(pausedUntil) {
					pausedUntil = until
				}
				l.release(running[i], outcome{signal: ended, tokens: running[i].tokens, pause: pause})
				running = slices.Delete(running, i, i+1)
			}

			for range rapid.IntRange(1, 80).Draw(t, "steps") {
				switch step := rapid.IntRange(0, 5).Draw(t, "step"); {
				case step == 0:
					time.Sleep(time.Duration(rapid.IntRange(1, 30).Draw(t, "seconds")) * time.Second)
				case step == 1 && len(running) > 0:
					finish(rapid.IntRange(0, len(running)-1).Draw(t, "finished"),
						signal(rapid.IntRange(int(neutral), int(stalled)).Draw(t, "signal")),
						rapid.SampledFrom([]time.Duration{0, 0, 5 * time.Second}).Draw(t, "pause"))
				case step == 2 && len(waiting) > 0:
					i := rapid.IntRange(0, len(waiting)-1).Draw(t, "withdrawn")
					if !l.withdraw(waiting[i]) {
						t.Fatal("a waiting claim could not be withdrawn")
					}
					waiting = slices.Delete(waiting, i, i+1)
				default:
					waiting = append(waiting, l.enqueue(claim{
						owner:  rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "owner"),
						tokens: rapid.IntRange(0, 100).Draw(t, "tokens"),
						retry:  rapid.Bool().Draw(t, "retry"),
					}))
				}
				collect()
			}

			for len(waiting)+len(running) > 0 {
				if len(running) > 0 {
					finish(0, quick, 0)
					collect()
					continue
				}
				time.Sleep(time.Minute + time.Second)
				if collect(); len(running) == 0 {
					t.Fatalf("%d claims wait while nothing runs", len(waiting))
				}
			}
			if l.running != 0 || len(l.shares) != 0 {
				t.Fatalf("an idle limiter holds %d slots and %d owners", l.running, len(l.shares))
			}
		})
	})
}
