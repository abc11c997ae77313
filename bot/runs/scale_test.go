package runs_test

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"everyline/agents/secrets"
	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/executor/snapshot"
	"everyline/ledger"
	"everyline/ledger/ledgertest"
	"everyline/ledger/redis"
	"everyline/ledger/sqlite"
)

// grow records a tree of so many tasks: a line of reworks with a candidate each, and as many replays of its root.
func (b *book) grow(tasks int) (root, tip, replay ledger.TaskID) {
	begin := func(world ledger.World, edge ledger.Edge, parent ledger.TaskID) ledger.TaskID {
		r := must(b.Begin(b.ctx, ledger.Spec{Kind: task.KindCode, Repo: "acme/shop", Subject: "acme/shop#7", World: world, Budget: 1 << 40}))
		if parent != "" {
			must(r.Fork(b.ctx, ledger.Fork{Edge: edge, Parents: []ledger.Ref{{Task: parent}}}))
		}
		b.seal(r, snapshot.ID(r.Task().ID))
		return b.work(r, []string{"both", string(r.Task().ID)}, 1, 2)
	}
	root = begin(ledger.Live, ledger.Start, "")
	tip = root
	for range tasks / 2 {
		tip, replay = begin(ledger.Live, ledger.Rework, tip), begin(ledger.Fixture, ledger.Replay, root)
	}
	return root, tip, replay
}

// cpuTime is what this process has used, which leaves a Redis server out.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkTree times what each command does with a tree of 20 tasks, and with one of 200.
func BenchmarkTree(b *testing.B) {
	stores := []struct {
		name string
		open func(*testing.B) ledger.Store
	}{
		{"sqlite", func(b *testing.B) ledger.Store {
			return must(sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "ledger.db")))
		}},
		{"redis", func(b *testing.B) ledger.Store { return must(redis.Open(b.Context(), ledgertest.RedisURL(b))) }},
	}
	for _, store := range stores {
		for _, tasks := range []int{20, 200} {
			b.Run(fmt.Sprint(store.name, "/", tasks), func(b *testing.B) {
				l, other := over(b, store.open(b)), over(b, store.open(b))
				root, tip, replay := l.grow(tasks)
				export := func(w io.Writer) ledger.Archive {
					return must(runs.Export(l.ctx, l.Ledger, w, root, []ledger.Class{ledger.Artifact}, secrets.New()))
				}
				var archive bytes.Buffer
				ids := export(&archive).Tasks
				timed := func(name string, do func()) {
					b.Run(name, func(b *testing.B) {
						before := cpuTime()
						for b.Loop() {
							do()
						}
						b.ReportMetric((cpuTime()-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
					})
				}
				timed("show", func() { l.account(tip) })
				timed("tree", func() { must(runs.TreeOf(l.ctx, l.Ledger, root)) })
				timed("compare", func() { l.compare(tip, replay) })
				timed("verify", func() { must(l.Verify(l.ctx, false)) })
				timed("export", func() { export(io.Discard) })
				timed("gc", func() {
					must(runs.Sweep(l.ctx, l.Ledger, ledger.Sweep{DryRun: true, Ages: ledger.Ages{Transcript: time.Nanosecond, Artifact: time.Nanosecond}}))
				})
				timed("import and remove", func() {
					must(other.Import(l.ctx, bytes.NewReader(archive.Bytes()), 0))
					check(other.Remove(l.ctx, ids...))
				})
			})
		}
	}
}
