package llm

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// inBubble runs a test on a fake clock, where waits are exact and take no time.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestRetries(t *testing.T) {
	inBubble(t, "back off and add up what they spend", func(t *testing.T) {
		costly := response{body: `{"error":{"message":"Oops"},"usage":{"prompt_tokens":7}}`}
		server := answering(failing(500, "Oops"), costly, failing(503, "Oops"), counted(100, 5))
		if got := complete(t, newClient(t, Config{Backoff: time.Second}, server), ask("hi")).Usage; got != (Usage{Requests: 4, Input: 107, Output: 5}) {
			t.Errorf("spent %+v", got)
		}
		for i, want := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
			if gap := server.seen[i+1].at.Sub(server.seen[i].at); (gap - want).Abs() > want/4 {
				t.Errorf("retry %d came after %s, want about %s", i+1, gap, want)
			}
		}
	})
	inBubble(t, "three after network errors", func(t *testing.T) {
		broken := transportFunc(func(*http.Request) (*http.Response, error) { return nil, errors.New("reset with " + testKey) })
		reply, err := newClient(t, Config{}, broken).Complete(t.Context(), ask("hi"))
		if failure := wantCause(t, err, Unavailable); reply.Usage.Requests != 4 || strings.Contains(failure.Error(), testKey) {
			t.Errorf("got %v after %d requests", err, reply.Usage.Requests)
		}
	})
	inBubble(t, "one after a time-out", func(t *testing.T) {
		silent := &provider{answer: func(_ http.ResponseWriter, r *http.Request, _ int) { <-r.Context().Done() }}
		reply, err := newClient(t, Config{}, silent).Complete(t.Context(), ask("hi"))
		failure := wantCause(t, err, TimedOut)
		if reply.Usage.Requests != 2 || failure.Lasting() || !strings.Contains(failure.Remedy(), "EVERYLINE_MODEL_CONCURRENCY") {
			t.Errorf("got %v after %d requests: %s", err, reply.Usage.Requests, failure.Remedy())
		}
	})
	inBubble(t, "none once the caller gives up", func(t *testing.T) {
		silent := &provider{answer: func(_ http.ResponseWriter, r *http.Request, _ int) { <-r.Context().Done() }}
		for _, server := range []*provider{silent, answering(failing(500, "Oops"))} {
			client := newClient(t, Config{Backoff: time.Minute}, server)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := client.Complete(ctx, ask("hi"))
			cancel()
			if !errors.Is(err, context.DeadlineExceeded) || len(server.seen) != 1 || client.limiter.limit != 64 {
				t.Errorf("got %v after %d requests, with a concurrency of %v", err, len(server.seen), client.limiter.limit)
			}
		}
	})
}

func TestRateLimits(t *testing.T) {
	inBubble(t, "every request obeys Retry-After", func(t *testing.T) {
		for _, status := range []int{429, 503} {
			server := answering(failing(status, "Slow down", "Retry-After", "20"), fine)
			client := newClient(t, Config{}, server)
			var calls sync.WaitGroup
			for _, owner := range []string{"a", "b"} {
				calls.Go(func() { completeAll(t, client, owner, 1) })
				synctest.Wait()
			}
			calls.Wait()
			for _, seen := range server.seen[1:] {
				if gap := seen.at.Sub(server.seen[0].at); gap != 20*time.Second {
					t.Errorf("a request went %s after the %d", gap, status)
				}
			}
		}
	})
	inBubble(t, "a 429 inside a 200 is waited out", func(t *testing.T) {
		hidden := response{body: `{"error":{"code":429,"message":"You exceeded your current quota"}}`}
		complete(t, newClient(t, Config{}, answering(hidden, hidden, hidden, hidden, hidden, fine)), ask("hi"))
	})
	inBubble(t, "patience runs out", func(t *testing.T) {
		for _, asked := range []string{"", "0", "1"} {
			server, start := answering(failing(429, "Slow down", "Retry-After", asked)), time.Now()
			_, err := newClient(t, Config{}, server).Complete(t.Context(), ask("hi"))
			limited, ok := errors.AsType[*RateLimitError](err)
			if took := time.Since(start); !ok || limited.Wait <= 0 || (took-time.Minute).Abs() > time.Second || len(server.seen) > 10 {
				t.Errorf("got %v after %s and %d requests", err, took, len(server.seen))
			}
		}
	})
	inBubble(t, "a long queue does not stretch the patience", func(t *testing.T) {
		client, start := newClient(t, Config{}, answering(failing(429, "Slow down", "Retry-After", "1"))), time.Now()
		ctx, stop := context.WithCancelCause(t.Context())
		defer stop(nil)
		var calls sync.WaitGroup
		for range 300 {
			calls.Go(func() {
				_, err := client.Complete(ctx, ask("hi"))
				stop(err)
			})
		}
		calls.Wait()
		if _, ok := errors.AsType[*RateLimitError](context.Cause(ctx)); !ok || time.Since(start) > 2*time.Minute {
			t.Errorf("got %v after %s", context.Cause(ctx), time.Since(start))
		}
	})
	inBubble(t, "a wait beyond the patience is returned at once, to all", func(t *testing.T) {
		server := answering(failing(429, "Slow down", "Retry-After", "600"), fine)
		client := newClient(t, Config{}, server)
		for range 2 {
			_, err := client.Complete(t.Context(), ask("hi"))
			if limited, ok := errors.AsType[*RateLimitError](err); !ok || limited.Wait != 10*time.Minute || len(server.seen) != 1 {
				t.Fatalf("got %v after %d requests", err, len(server.seen))
			}
		}
		time.Sleep(10 * time.Minute)
		complete(t, client, ask("hi"))
	})
}
