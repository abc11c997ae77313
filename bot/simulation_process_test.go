//go:build linux

package bot_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"everyline/agents/coding"
	"everyline/agents/llm"
	"everyline/bot"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/ledger"
)

// simulatedLease is long enough to be lost only by a fault. Those of a killed or frozen process are ended at once.
const simulatedLease = 10 * time.Second

var errDead = fmt.Errorf("%w: the process is dead", ledger.ErrLeaseLost)

// process is one server, with all its ways to the ledger, GitHub and the model passing one gate. It is the server's
// store and its model's transport.
type process struct {
	ledger.Store
	world        *world
	data, socket string
	exit         func()

	mu     sync.Mutex // held for each write to the ledger
	dead   bool
	thawed chan struct{}                   // not nil once it has been frozen
	leases map[ledger.TaskID]ledger.Commit // the commit that would end each
}

// spawn starts a server, which gets the webhooks from now on. It inherits the data folder of a process, if one is given.
func (w *world) spawn(heirOf *process) {
	name := fmt.Sprint("server", w.spawned.Add(1))
	ctx, cancel := context.WithCancel(w.life)
	p := &process{world: w, data: filepath.Join(w.disk, name), socket: filepath.Join(w.dir, name), exit: cancel, leases: map[ledger.TaskID]ledger.Commit{}}
	if heirOf != nil {
		// The move also puts the folder out of reach of the dead process's clean-up.
		if err := os.Rename(heirOf.data, p.data); !os.IsNotExist(err) {
			check(err)
		}
	}
	w.processes.Go(func() {
		for err := errDead; err != nil; {
			if p.Store, err = w.connect(ctx); err != nil && !w.pause() {
				return
			}
		}
		engine := w.newEngine(p, smallWindow, func(e *task.Engine, c *llm.Config) {
			e.Log = e.Log.With("server", name)
			e.Ledger = ledger.New(p, ledger.Options{Lease: simulatedLease, Log: e.Log})
			e.Endpoints, e.MirrorDir = w.hub.Tap(p.call), filepath.Join(p.data, "mirrors")
			e.Site = coding.Site{Dir: filepath.Join(p.data, "coding"), Runs: semaphore.NewWeighted(2)}
			c.HTTP, c.Timeout = &http.Client{Transport: p}, w.modelTimeout()
		})
		engine.App = must(github.NewApp(engine.Endpoints, w.hub.AppID, w.hub.PrivateKey, github.WithBackoff(time.Millisecond)))
		listener := must(net.Listen("unix", p.socket))
		w.mu.Lock()
		w.servers = append(w.servers, p)
		w.mu.Unlock()
		check((&bot.Server{Engine: engine, Secret: w.hub.WebhookSecret, Interval: 400 * time.Millisecond}).Serve(ctx, listener))
	})
}

// enter takes the gate once the process is not frozen, and reports whether it lives. The caller must unlock it.
func (p *process) enter() (alive bool) {
	p.mu.Lock()
	if thawed := p.thawed; thawed != nil {
		p.mu.Unlock()
		<-thawed
		p.mu.Lock()
	}
	return !p.dead
}

func (p *process) alive() bool {
	defer p.mu.Unlock()
	return p.enter()
}

// halt kills the process, or with a channel freezes it until that is closed. It reports false if it was halted before.
func (p *process) halt(until chan struct{}) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead || p.thawed != nil {
		return false
	}
	p.dead, p.thawed = until == nil, until
	return true
}

func (p *process) halted() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dead || p.thawed != nil
}

// lapse ends the process's leases without its knowledge, as time would. It reports false if the ledger is down.
func (p *process) lapse() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, last := range p.leases {
		if _, err := p.world.store.Commit(context.Background(), last); err != nil && !errors.Is(err, ledger.ErrLeaseLost) && !errors.Is(err, ledger.ErrLocked) {
			return false
		}
		delete(p.leases, id)
	}
	p.world.timePasses()
	return true
}

// write makes one write to the ledger, between two steps.
func (p *process) write(names []string, write func() error) error {
	before, after := p.world.points("ledger ", names)
	p.world.step(p, before)
	err := errDead
	if p.enter() {
		err = write()
	}
	p.mu.Unlock()
	if p.world.step(p, after); !p.alive() {
		return errDead
	}
	return err
}

func (p *process) Create(ctx context.Context, t ledger.NewTask) (created ledger.Created, err error) {
	err = p.write([]string{"create"}, func() error {
		created, err = p.Store.Create(ctx, t)
		return err
	})
	return created, err
}

func (p *process) Stop(ctx context.Context, id ledger.TaskID, reason string) error {
	return p.write([]string{"stop"}, func() error { return p.Store.Stop(ctx, id, reason) })
}

func (p *process) Swap(ctx context.Context, name ledger.Name, old, data []byte) error {
	return p.write(nil, func() error { return p.Store.Swap(ctx, name, old, data) })
}

// Next looks again whenever leases have been made to lapse, which a store cannot foresee.
func (p *process) Next(ctx context.Context, lane ledger.Lane) (ledger.TaskID, error) {
	for {
		waiting, cancel := context.WithCancel(ctx)
		epoch := p.world.epoch()
		forget := context.AfterFunc(epoch, cancel)
		id, err := p.Store.Next(waiting, lane)
		forget()
		cancel()
		if err == nil || epoch.Err() == nil || ctx.Err() != nil {
			return id, err
		}
	}
}

func (p *process) Acquire(ctx context.Context, a ledger.Acquisition) (fence ledger.Fence, err error) {
	err = p.write([]string{"acquire"}, func() error {
		if fence, err = p.Store.Acquire(ctx, a); fence != 0 {
			p.leases[a.Task] = ledger.Commit{Task: a.Task, Lane: a.Lane, Fence: fence, Serial: 1, Status: ledger.Running}
		}
		return err
	})
	return fence, err
}

func (p *process) Commit(ctx context.Context, c ledger.Commit) (stopReason string, err error) {
	c.Serial *= 2 // leaves the odd serials to lapse
	err = p.write(p.namesOf(c), func() error {
		stopReason, err = p.Store.Commit(ctx, c)
		// A serial above that of a failed commit would make the store take its retry for a repeat, and drop it.
		if last, held := p.leases[c.Task]; held && last.Fence == c.Fence && err == nil {
			last.Serial, last.Locks = c.Serial+1, c.Locks
			p.leases[c.Task] = last
		}
		return err
	})
	return stopReason, err
}

// namesOf names a commit after each write that it holds. One that only renews the lease has no name.
func (p *process) namesOf(c ledger.Commit) (names []string) {
	for _, entry := range c.Entries {
		var event struct{ Type string }
		check(json.Unmarshal(entry, &event))
		// An effect's intent is written with its first attempt.
		if event.Type != string(ledger.EventIntent) {
			names = append(names, event.Type)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(c.Locks) > len(p.leases[c.Task].Locks) {
		names = append(names, "lock")
	} else if len(c.Unlock) > 0 && c.Status == ledger.Running {
		names = append(names, "unlock")
	}
	return names
}

var (
	repoPath = regexp.MustCompile(`(/repos)?/acme/shop(\.git)?`)
	anyID    = regexp.MustCompile(`[0-9a-f]{40}|\d{5,}|everyline/\S+`)
)

// call decides what becomes of a request to GitHub.
func (p *process) call(request string) standin.Fault {
	var names []string
	if !strings.Contains(request, "/hook/deliveries") { // those go by the clock
		names = []string{anyID.ReplaceAllString(repoPath.ReplaceAllString(request, ""), "ID")}
	}
	before, after := p.world.points("", names)
	if p.world.step(p, before); !p.alive() {
		return standin.Fail(http.StatusBadRequest, errDead.Error())
	}
	if p.halted() {
		return standin.Fault{}
	}
	if spoiled, ok := p.world.spoilCall(before); ok {
		return spoiled
	}
	return standin.After(func() {
		p.world.step(p, after)
		p.alive()
	})
}

func (p *process) RoundTrip(r *http.Request) (*http.Response, error) {
	if !p.alive() {
		return nil, errors.Join(errDead, r.Body.Close())
	}
	return http.DefaultTransport.RoundTrip(r)
}

// forward is the load balancer in front of the servers. It passes a webhook to the newest, and loses the answer of one that dies.
func (w *world) forward(answer http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	servers := slices.Clone(w.servers)
	w.mu.Unlock()
	p := servers[len(servers)-1]
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", p.socket)
	}}
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host, r.RequestURI = "http", "server", ""
	status := http.StatusBadGateway
	if response, err := transport.RoundTrip(r); err == nil && response.Body.Close() == nil && p.alive() {
		status = response.StatusCode
	}
	answer.WriteHeader(status)
}
