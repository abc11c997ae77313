package bot_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"everyline/agents/llm"
	"everyline/bot"
	"everyline/bot/github"
	"everyline/bot/task"
	"everyline/executor"
	"everyline/ledger"
)

// option changes a server's settings.
type option func(*task.Engine, *llm.Config)

// smallWindow makes units so small that a few files of bulk fill several.
func smallWindow(_ *task.Engine, c *llm.Config) { c.Window = 16_000 }

// newEngine returns an engine with a mirror of its own, whose pauses are all short.
func (h *harness) newEngine(store ledger.Store, options ...option) *task.Engine {
	engine := &task.Engine{
		Ledger: ledger.New(store, ledger.Options{Lease: patience, Log: h.log.logger()}),
		Exec:   executor.Local{}, Environ: gitEnvironment(), MirrorDir: h.TempDir(), Endpoints: h.hub.Endpoints(),
		Limits: task.Limits{Task: 5_000_000}, Log: h.log.logger(), Backoff: time.Millisecond,
	}
	config := llm.Config{BaseURL: h.model.URL, Model: "scripted", Backoff: time.Millisecond, Patience: time.Millisecond, Log: engine.Log}
	for _, apply := range options {
		apply(engine, &config)
	}
	if engine.Model == nil {
		engine.Model = must(llm.New(config))
	}
	h.Cleanup(func() { _ = engine.Ledger.Close() })
	return engine
}

// server is one process of the App.
type server struct {
	*mortalStore
	url string
	// stop shuts the server down, and returns when it has.
	stop func()
}

// serve starts one more server, which gets the webhooks from now on.
func (h *harness) serve(options ...option) *server {
	return h.serveMortal(func(ledger.Commit) bool { return false }, options...)
}

// serveMortal starts a server that dies just before the first write to the ledger that fatal accepts.
func (h *harness) serveMortal(fatal func(ledger.Commit) bool, options ...option) *server {
	ctx, cancel := context.WithCancel(context.Background())
	store := &mortalStore{Store: must(h.connect(ctx)), changed: h.changed, exit: cancel, fatal: fatal, held: map[ledger.TaskID]ledger.Commit{}}
	engine := h.newEngine(store, options...)
	engine.App = must(github.NewApp(engine.Endpoints, h.hub.AppID, h.hub.PrivateKey, github.WithBackoff(time.Millisecond)))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	app := &bot.Server{Engine: engine, Secret: h.hub.WebhookSecret}
	if h.tune != nil {
		h.tune(app)
	}
	h.hub.SetWebhook("http://" + listener.Addr().String() + "/webhook")
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := app.Serve(ctx, listener); err != nil {
			h.Errorf("serve: %v", err)
		}
	})
	s := &server{store, "http://" + listener.Addr().String(), func() { cancel(); serving.Wait() }}
	h.Cleanup(s.stop)
	return s
}

// step is the nth event of a type in a task's log.
type step struct {
	event ledger.EventType
	n     int
}

// serveUntil runs a server that dies just before the latest task would record a step.
func (h *harness) serveUntil(fatal step, options ...option) {
	h.Helper()
	tasks := h.tasks()
	seen := 0
	for _, event := range must(h.ledger.History(h.Context(), tasks[len(tasks)-1].ID)).Events {
		if event.Type == fatal.event {
			seen++
		}
	}
	s := h.serveMortal(func(c ledger.Commit) bool {
		for _, entry := range c.Entries {
			seen += strings.Count(string(entry), `"type":"`+string(fatal.event)+`"`)
		}
		return seen >= fatal.n
	}, options...)
	h.await(fmt.Sprint("the step ", fatal), func() bool { return s.killed() || h.tasks()[len(tasks)-1].Status == ledger.Done })
	h.equal(fmt.Sprint("died at ", fatal), s.killed(), true)
	s.stop()
}

// queue records the task of a comment, and leaves it for the next server. No server may be running.
func (p pull) queue(body string) {
	s := p.h.serveMortal(func(ledger.Commit) bool { return true })
	p.send(body)
	p.h.await("the first worker to die", s.killed)
	s.stop()
}

// reviewSlowly takes a review up to a step and leaves it there, while a new server does other work. Resume hands it
// to that server, and waits for all that follows.
func (p pull) reviewSlowly(until step) (resume func()) {
	h := p.h
	p.queue("agent:review")
	h.serveUntil(until)
	run := must(h.ledger.Claim(h.Context(), ledger.Work))
	h.serve()
	return func() {
		check(run.Defer(h.Context(), run.Task().Created, "its worker is slow"))
		h.settle()
	}
}

// mortalStore is a server's connection to the ledger. Once killed it writes nothing more, and the leases that it
// held run out at once; so leases can be long, and no test waits for one or loses one by accident.
type mortalStore struct {
	ledger.Store
	changed chan<- struct{}
	exit    func()
	fatal   func(ledger.Commit) bool

	mu   sync.Mutex
	held map[ledger.TaskID]ledger.Commit // the commit that would end each lease
	dead bool
}

// kill makes the process die now.
func (s *mortalStore) kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.die()
}

func (s *mortalStore) killed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dead
}

func (s *mortalStore) die() {
	s.dead = true
	for _, last := range s.held {
		last.Serial, last.Lease, last.Status = last.Serial+1, time.Millisecond, ledger.Running
		must(s.Store.Commit(context.Background(), last))
	}
	clear(s.held)
	s.exit()
	s.notify()
}

func (s *mortalStore) notify() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *mortalStore) Acquire(ctx context.Context, a ledger.Acquisition) (ledger.Fence, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dead {
		return 0, ledger.ErrClosed
	}
	fence, err := s.Store.Acquire(ctx, a)
	if fence != 0 {
		s.held[a.Task] = ledger.Commit{Task: a.Task, Lane: a.Lane, Fence: fence}
	}
	return fence, err
}

func (s *mortalStore) Commit(ctx context.Context, c ledger.Commit) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.dead && s.fatal(c) {
		s.die()
	}
	if s.dead {
		return "", ledger.ErrLeaseLost
	}
	stopReason, err := s.Store.Commit(ctx, c)
	if c.Status != ledger.Running {
		delete(s.held, c.Task)
	} else if err == nil {
		s.held[c.Task] = ledger.Commit{Task: c.Task, Lane: c.Lane, Fence: c.Fence, Serial: c.Serial, Locks: c.Locks}
	}
	s.notify()
	return stopReason, err
}
