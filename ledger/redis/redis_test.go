package redis_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"everyline/ledger"
	"everyline/ledger/ledgertest"
	"everyline/ledger/redis"
)

func open(t testing.TB) ledgertest.Connect {
	url := ledgertest.RedisURL(t)
	return func(ctx context.Context) (ledger.Store, error) { return redis.Open(ctx, url) }
}

func TestStore(t *testing.T) { ledgertest.Run(t, open) }

func BenchmarkStore(b *testing.B) { ledgertest.Benchmark(b, open) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start returns a ledger on a new server, and a client to inspect the server with.
func start(t *testing.T) (*ledger.Ledger, *goredis.Client) {
	t.Helper()
	url := ledgertest.RedisURL(t)
	store, err := redis.Open(t.Context(), url)
	check(t, err)
	l := ledger.New(store, ledger.Options{})
	client := goredis.NewClient(&goredis.Options{Addr: strings.TrimPrefix(url, "redis://")})
	t.Cleanup(func() { check(t, errors.Join(l.Close(), client.Close())) })
	return l, client
}

func submit(t *testing.T, l *ledger.Ledger, key ledger.Key) ledger.TaskID {
	t.Helper()
	task, _, err := l.Submit(t.Context(), ledger.Spec{Key: key, Kind: "review"})
	check(t, err)
	return task.ID
}

func TestFinishedTaskLeavesTheQueue(t *testing.T) {
	l, client := start(t)
	ctx := t.Context()
	wantQueued := func(want int64) {
		t.Helper()
		pending, err := client.XPending(ctx, "everyline:queue:work", "workers").Result()
		check(t, err)
		entries, due := client.XLen(ctx, "everyline:queue:work").Val(), client.ZCard(ctx, "everyline:due:work").Val()
		if pending.Count != want || entries != want || due != want {
			t.Errorf("%d pending, %d entries and %d due; want %d of each", pending.Count, entries, due, want)
		}
	}
	submit(t, l, "delivery")
	r, err := l.Claim(ctx, ledger.Work)
	check(t, err)
	wantQueued(1)
	check(t, r.Finish(ctx, "done"))
	wantQueued(0)
	if ttl := client.TTL(ctx, "everyline:key:delivery").Val(); ttl < 8*24*time.Hour {
		t.Errorf("the key lasts %v", ttl)
	}
}

func TestIdleClaimDoesNotPoll(t *testing.T) {
	l, client := start(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := l.Claim(ctx, ledger.Work); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	for command, stats := range client.InfoMap(t.Context(), "commandstats").Val()["Commandstats"] {
		if (command == "cmdstat_xread" || command == "cmdstat_evalsha") && !strings.HasPrefix(stats, "calls=1,") {
			t.Errorf("%s: %s", command, stats)
		}
	}
}

func TestQueueOutlivesLostData(t *testing.T) {
	l, client := start(t)
	ctx := t.Context()
	submit(t, l, "flushed")
	_, err := l.Claim(ctx, ledger.Work)
	check(t, err)
	check(t, errors.Join(client.FlushAll(ctx).Err(), client.ScriptFlush(ctx).Err()))
	check(t, client.Del(ctx, "everyline:task:"+string(submit(t, l, "evicted"))).Err())

	want := submit(t, l, "kept")
	r, err := l.Claim(ctx, ledger.Work)
	check(t, err)
	if got := r.Task().ID; got != want {
		t.Errorf("claimed %s, want %s", got, want)
	}
}

func TestFullServerRefusesASubmitWhole(t *testing.T) {
	l, client := start(t)
	ctx := t.Context()
	check(t, client.ConfigSet(ctx, "maxmemory", "1").Err())
	if _, _, err := l.Submit(ctx, ledger.Spec{Key: "delivery", Kind: "review"}); err == nil {
		t.Fatal("a full server took a task")
	}
	if keys := client.Keys(ctx, "*").Val(); len(keys) > 0 {
		t.Errorf("left %q", keys)
	}
}

func TestErrorsHideThePassword(t *testing.T) {
	_, client := start(t)
	check(t, client.ConfigSet(t.Context(), "requirepass", "another").Err())
	host := client.Options().Addr
	for _, url := range []string{
		"redis://:hunter2@" + host,
		"redis://:hunter2@" + host + "/first",
		"redis://:hunter2@" + host + "?unknown=1",
		"redis://:hunter2%zz@" + host,
		"redis://:hunter2/x@" + host,
		"redis://" + host + "#hunter2@" + host,
		"http://:hunter2@" + host,
		"hunter2@" + host,
	} {
		if _, err := redis.Open(t.Context(), url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Open(%q): %v", url, err)
		}
	}
	store, err := redis.Open(t.Context(), "redis://:another@"+host)
	check(t, err)
	check(t, store.Close())
}

func TestRemovalLeavesNoKeyEvenOnAFullServer(t *testing.T) {
	l, client := start(t)
	ctx := t.Context()
	r, err := l.Begin(ctx, ledger.Spec{Key: "delivery", Kind: "review", Tenant: "o", Repo: "o/r", Subject: "o/r#1"})
	check(t, err)
	check(t, ledger.NewTopic[string]("note").Publish(ctx, r, "k", strings.Repeat("large ", 2000)))
	check(t, errors.Join(r.Finish(ctx, "done"), client.ConfigSet(ctx, "maxmemory", "1").Err()))
	check(t, l.Remove(ctx, r.Task().ID))
	if keys, bytes := client.Keys(ctx, "*").Val(), client.Get(ctx, "everyline:chunk-bytes").Val(); len(keys) != 1 || bytes != "0" {
		t.Errorf("left %q, and %q bytes of chunks", keys, bytes)
	}
}

func TestASweepMakesRoomOnAFullServer(t *testing.T) {
	l, client := start(t)
	ctx := t.Context()
	r, err := l.Begin(ctx, ledger.Spec{Kind: "code"})
	check(t, err)
	check(t, ledger.NewTopic[string]("save").Class(ledger.Expendable).Publish(ctx, r, "k", strings.Repeat("large ", 2000)))
	check(t, errors.Join(r.Finish(ctx, "done"), client.ConfigSet(ctx, "maxmemory", "1").Err()))
	swept, err := l.Sweep(ctx, ledger.Sweep{Checkpoints: true})
	check(t, err)
	if keys := client.Keys(ctx, "everyline:chunk:*").Val(); len(keys) > 0 || swept.Freed == 0 || swept.Room.Used != 0 {
		t.Errorf("left %q, after %+v", keys, swept)
	}
}
