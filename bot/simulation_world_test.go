//go:build linux

package bot_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"everyline/bot/github/standin"
	"everyline/ledger"
	"everyline/ledger/ledgertest"
	"everyline/ledger/redis"
	"everyline/ledger/sqlite"
)

// world plays one schedule.
type world struct {
	*harness
	schedule
	subject pull   // the story's pull request or issue
	dir     string // for sockets
	disk    string // holds the ledger and every data folder, on a file system of their own
	server  *ledgertest.Redis
	store   ledger.Store // the world's own connection

	life      context.Context // of the servers
	processes sync.WaitGroup
	spawned   atomic.Int64
	lasting   sync.WaitGroup // faults that are not over
	unsettled atomic.Int64   // how many those are
	outage    sync.Mutex     // held while the ledger is down or the disk full
	pushing   sync.Mutex     // held while GitHub lags

	mu         sync.Mutex
	servers    []*process
	deliveries []standin.Delivery
	seen       map[string]int
	trace      []point // every point so far
	steps      int
	next, from int // the next fault, and the step that its distance counts from
	struck     []fault
	spoilers   []*spoiler
	read       []string // the requests that the model answered with findings
	now        context.Context
	endEpoch   func()
}

// newWorld makes a parallel test's world, with no server yet.
func newWorld(t *testing.T, s schedule) *world {
	w := &world{schedule: s, seen: map[string]int{}}
	w.harness = prepare(t, w.mount)
	w.store = must(w.connect(t.Context()))
	w.now, w.endEpoch = context.WithCancel(context.Background())
	front := httptest.NewServer(http.HandlerFunc(w.forward))
	t.Cleanup(func() {
		front.Close()
		_ = w.store.Close()
	})
	w.hub.SetWebhook(front.URL + "/webhook")
	w.model.play(w.answer)
	return w
}

// mount takes a disk, and puts the ledger on it.
func (w *world) mount(t testing.TB) ledgertest.Connect {
	w.dir = must(os.MkdirTemp("", "")) // shorter than the test's own, as a socket's path must be
	disk := <-freeDisks()
	w.disk = must(os.MkdirTemp(disk, ""))
	t.Cleanup(func() {
		defer func() { freeDisks() <- disk }()
		// A killed server's sandbox leaves folders that are closed to their owner.
		_ = filepath.WalkDir(w.disk, func(path string, entry fs.DirEntry, _ error) error {
			if entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		check(errors.Join(os.RemoveAll(w.disk), os.RemoveAll(w.dir)))
	})
	if !w.redis {
		return func(ctx context.Context) (ledger.Store, error) {
			return sqlite.Open(ctx, filepath.Join(w.disk, "ledger.db"))
		}
	}
	w.server = ledgertest.DurableRedis(t, w.disk, filepath.Join(w.dir, "redis"))
	return func(ctx context.Context) (ledger.Store, error) { return redis.Open(ctx, w.server.URL) }
}

// play runs the story until every fault is over and every task done, and stops the servers.
func (w *world) play() {
	var stop func()
	w.life, stop = context.WithCancel(context.Background())
	defer func() {
		w.mu.Lock()
		w.next = len(w.faults)
		w.mu.Unlock()
		stop()
		w.lasting.Wait()
		w.processes.Wait()
	}()
	w.spawn(nil)
	w.subject = w.story.prepare(w.harness)
	w.eventually("a server", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return len(w.servers) > 0
	})
	w.sent(w.story.ask(w.subject))
	w.eventually("every delivery to be acknowledged, and every task to end", func() bool {
		steps := w.stepCount()
		return w.pause() && w.unsettled.Load() == 0 && w.acknowledged() && w.idle() && w.stepCount() == steps
	})
}

// sent notes a delivery. One that failed is the servers' to recover.
func (w *world) sent(d standin.Delivery, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deliveries = append(w.deliveries, d)
}

func (w *world) acknowledged() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !slices.ContainsFunc(w.deliveries, func(d standin.Delivery) bool { return !slices.Contains(w.hub.Attempts(d), http.StatusAccepted) })
}

// idle reports whether no task is left. Tasks of the control lane start the others, so that lane comes first.
func (w *world) idle() bool {
	return !slices.ContainsFunc([]ledger.Lane{ledger.Control, ledger.Work}, func(lane ledger.Lane) bool {
		depth, err := w.store.Depth(context.Background(), lane)
		return depth > 0 || err != nil
	})
}

// pause waits a moment, and reports whether the schedule is still being played.
func (w *world) pause() bool {
	time.Sleep(25 * time.Millisecond)
	return w.life.Err() == nil
}

// epoch ends when leases are next made to lapse.
func (w *world) epoch() context.Context {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.now
}

func (w *world) timePasses() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endEpoch()
	w.now, w.endEpoch = context.WithCancel(context.Background())
}

func (w *world) stepCount() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.steps
}

func (w *world) passed(p point) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Contains(w.trace, p)
}

// points numbers the writes of one commit, or one request, and returns the points around them.
func (w *world) points(prefix string, names []string) (before, after []point) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range names {
		w.seen[name]++
		name = fmt.Sprintf("%s%s #%d", prefix, name, w.seen[name])
		before, after = append(before, point("before "+name)), append(after, point("after "+name))
	}
	return before, after
}

// step is called as a process passes some points, and lets the next fault strike if it is due. A process that has
// been frozen is spared from then on.
func (w *world) step(p *process, points []point) {
	if len(points) == 0 || p.halted() {
		return
	}
	w.mu.Lock()
	w.steps++
	w.trace = append(w.trace, points...)
	var f fault
	if w.next < len(w.faults) {
		f = w.faults[w.next]
	}
	due := f.mishap != "" && (slices.Contains(points, f.at) || f.at == "" && w.steps-w.from > f.after)
	if due {
		w.next, w.from = w.next+1, w.steps
		w.unsettled.Add(1)
		w.lasting.Add(1)
	}
	w.mu.Unlock()
	if !due {
		return
	}
	w.log.logger().Info("FAULT", "fault", f, "at", points)
	rest := w.strike(p, f)
	go func() {
		defer w.lasting.Done()
		defer w.unsettled.Add(-1)
		if rest != nil {
			rest()
		}
	}()
}

// outlast waits for that many steps, or until over says that no more will come.
func (w *world) outlast(steps int, over func() bool) {
	for until := w.stepCount() + steps; w.stepCount() < until && !over() && w.life.Err() == nil; {
		time.Sleep(3 * time.Millisecond)
	}
}

// within returns a condition that holds once some time has passed.
func within(d time.Duration) func() bool {
	end := time.Now().Add(d)
	return func() bool { return time.Now().After(end) }
}
