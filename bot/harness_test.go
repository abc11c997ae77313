package bot_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"everyline/bot"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/digest"
	"everyline/ledger"
	"everyline/ledger/ledgertest"
	"everyline/ledger/redis"
	"everyline/ledger/sqlite"
)

// patience bounds every wait, so that a test which hangs says where.
const patience = 2 * time.Minute

type files = map[string]string

// storage prepares an empty ledger that any number of servers can open.
type storage = ledgertest.Open

func onSQLite(t testing.TB) ledgertest.Connect {
	path := filepath.Join(t.TempDir(), "ledger.db")
	return func(ctx context.Context) (ledger.Store, error) { return sqlite.Open(ctx, path) }
}

func onRedis(t testing.TB) ledgertest.Connect {
	url := ledgertest.RedisURL(t)
	return func(ctx context.Context) (ledger.Store, error) { return redis.Open(ctx, url) }
}

var storages = map[string]storage{"sqlite": onSQLite, "redis": onRedis}

// harness is one test's world: a GitHub with one repository, a model, a ledger, and the servers between them.
type harness struct {
	*testing.T
	hub     *standin.Server
	repo    *standin.Repo
	model   *model
	ledger  *ledger.Ledger // the test's own view
	connect ledgertest.Connect
	log     logBuffer
	// tune, if set, changes each new server before it starts.
	tune func(*bot.Server)
	// changed gets a value when a server has written to the ledger, or died.
	changed chan struct{}
}

// start makes a parallel test's world, with one server on SQLite.
func start(t *testing.T, options ...option) *harness {
	h := prepare(t, onSQLite)
	h.serve(options...)
	return h
}

// prepare makes a parallel test's world, with no server yet.
func prepare(t *testing.T, store storage) *harness {
	t.Parallel()
	h := &harness{T: t, hub: must(standin.Start(t.TempDir())), model: startModel(t), connect: store(t), changed: make(chan struct{}, 1)}
	h.ledger = ledger.New(must(h.connect(t.Context())), ledger.Options{Lease: patience})
	h.repo = h.newRepo("acme/shop")
	t.Cleanup(func() {
		_, _ = h.ledger.Close(), h.hub.Close()
		if t.Failed() {
			t.Log(h.log.String())
		}
	})
	return h
}

func (h *harness) newRepo(name string) *standin.Repo {
	repo := must(h.hub.NewRepo(name))
	must(repo.Commit("main", "", files{"README.md": "# " + name + "\n"}))
	return repo
}

// in returns the same world, seen from another repository.
func (h *harness) in(repo *standin.Repo) *harness {
	return &harness{T: h.T, hub: h.hub, repo: repo, model: h.model, ledger: h.ledger, changed: h.changed}
}

// configure commits the repository's settings.
func (h *harness) configure(yaml string) {
	must(h.repo.Commit("main", "", files{".github/everyline.yml": yaml}))
}

// pull is a pull request of the harness's repository.
type pull struct {
	h      *harness
	number int
	branch string
}

// open pushes files to a new branch and opens a pull request into main. It sends no webhook.
func (h *harness) open(branch string, change files, edits ...standin.Edit) pull {
	must(h.repo.Commit(branch, "main", change, edits...))
	return h.propose(branch, "main", standin.Author)
}

func (h *harness) propose(branch, base string, author github.Login) pull {
	return pull{h, must(h.repo.OpenPull(branch, base, "Change "+branch, "", author)), branch}
}

func (p pull) head() digest.ObjectID { return p.h.repo.Tip(p.branch) }

// push adds a commit. It sends no webhook.
func (p pull) push(change files, edits ...standin.Edit) digest.ObjectID {
	return must(p.h.repo.Commit(p.branch, "", change, edits...))
}

// send has the maintainer comment, and does not wait.
func (p pull) send(body string) standin.Delivery {
	return must(p.h.repo.Comment(p.number, standin.Maintainer, body))
}

// say has the maintainer comment, and waits for all that follows.
func (p pull) say(body string) {
	p.h.Helper()
	p.h.after(p.send(body), nil)
}

// event tells of the pull request, and waits for all that follows.
func (p pull) event(action github.Action) {
	p.h.Helper()
	p.h.after(p.h.repo.PullEvent(p.number, action, standin.Author))
}

// after takes what the stand-in returns for a webhook, and waits for all that follows.
func (h *harness) after(d standin.Delivery, err error) {
	h.Helper()
	if err != nil || d.Status != 202 {
		h.Fatalf("the delivery of %s ended in %d, %v", d.Event, d.Status, err)
	}
	h.settle()
}

// tasks returns the tasks of some kinds, or all, oldest first.
func (h *harness) tasks(kinds ...ledger.Kind) []ledger.Task {
	all := must(h.ledger.List(h.Context(), ledger.Filter{}))
	slices.SortFunc(all, func(a, b ledger.Task) int { return a.Created.Compare(b.Created) })
	return slices.DeleteFunc(all, func(t ledger.Task) bool { return len(kinds) > 0 && !slices.Contains(kinds, t.Kind) })
}

// history returns the record of the latest task of a kind.
func (h *harness) history(kind ledger.Kind) ledger.History {
	tasks := h.tasks(kind)
	return must(h.ledger.History(h.Context(), tasks[len(tasks)-1].ID))
}

// settle waits until every task is done, those that tasks started included.
func (h *harness) settle() {
	h.Helper()
	h.await("every task to end", func() bool {
		tasks := h.tasks()
		return !slices.ContainsFunc(tasks, func(t ledger.Task) bool { return t.Status != ledger.Done }) && len(h.tasks()) == len(tasks)
	})
}

// await waits for a condition that comes to hold with a write to the ledger. It looks at most once in a
// while, to leave the processors to the servers.
func (h *harness) await(what string, holds func() bool) {
	h.Helper()
	for !holds() {
		pause := time.After(20 * time.Millisecond)
		h.receive(what, h.changed)
		<-pause
	}
}

func (h *harness) receive(what string, signal <-chan struct{}) {
	h.Helper()
	select {
	case <-signal:
	case <-time.After(patience):
		h.Fatalf("gave up waiting for %s", what)
	}
}

// intercept decides what happens to the requests that match "METHOD suffix". It numbers them from 1.
func (h *harness) intercept(request string, decide func(n int) standin.Fault) {
	method, suffix, _ := strings.Cut(request, " ")
	var mu sync.Mutex
	count := 0
	h.hub.Intercept(func(call string) standin.Fault {
		if !strings.HasPrefix(call, method+" ") || !strings.HasSuffix(call, suffix) {
			return standin.Fault{}
		}
		mu.Lock()
		count++
		n := count
		mu.Unlock()
		return decide(n)
	})
}

// stall keeps the first request that matches from taking effect until release is called.
func (h *harness) stall(request string) (reached <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	h.Cleanup(release)
	h.intercept(request, func(n int) standin.Fault {
		if n == 1 {
			close(arrived)
			<-released
		}
		return standin.Fault{}
	})
	return arrived, release
}

// first returns a decision for intercept that gives the first n requests a fault.
func first(n int, fault standin.Fault) func(int) standin.Fault {
	return func(i int) standin.Fault {
		if i <= n {
			return fault
		}
		return standin.Fault{}
	}
}

// logBuffer holds what the servers logged.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

func gitEnvironment() []string { return []string{"PATH=" + os.Getenv("PATH")} }

// must is for the steps that set a test up, in whatever goroutine.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(fmt.Sprint("setting the test up: ", err))
	}
}
