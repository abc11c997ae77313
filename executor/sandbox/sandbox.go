// Package sandbox runs commands that nobody has vetted, under bubblewrap, and never on the host.
//
// A [Workspace] is a private, writable view of a shared base folder. A [Sandbox] shows it at [Root], with read-only
// toolchains, a disposable home and /tmp, and a network that holds only its own loopback. It lives across commands until
// [Sandbox.Seal] ends every process in it; then the workspace holds still and can be measured, or started again.
// [Prepare] runs a project's setup commands once, behind a proxy, and keeps what they wrote for later workspaces.
//
// Process 1 of a sandbox is this same binary, started again under another name. The package notices that name when it is
// initialized, so neither main nor a test has to call anything. Process 1 only starts and signals commands: limits are
// measured and enforced from outside.
//
// Commands run as the calling user. For root they run as user 65533 instead, to whom workspaces and their bases are
// handed over, so they can read on the host only what everybody can.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"everyline/executor"
)

// Paths inside every sandbox.
const (
	Root = "/workspace"    // the workspace, where commands start
	Home = "/sandbox/home" // lasts as long as the workspace, and is no part of it

	helperPath = "/sandbox/everyline"
)

// ErrSealed is what a sandbox answers once Seal has been called.
var ErrSealed = errors.New("the sandbox is sealed")

// Config describes a sandbox. Only Workspace is required.
type Config struct {
	Workspace *Workspace
	View      View
	Limits    Limits
	// Services are shell commands that start with the sandbox and run until it is sealed. The output of the first goes to
	// /tmp/service-1.log, and so on.
	Services []string

	proxy *proxy // the way out, for setup alone
}

// Sandbox is a running sandbox. It is safe for concurrent use, and must be sealed in the end.
type Sandbox struct {
	workspace *Workspace
	limits    Limits
	env       []string
	inside    *instance
	disk      *gauge
	services  []*job
	idleSince atomic.Int64 // when the last command ended, in Unix nanoseconds

	// open ends when commands are no longer taken, and its cause says why.
	open     context.Context
	shut     context.CancelCauseFunc
	watchers sync.WaitGroup
	looking  sync.RWMutex // keeps the sandbox's /proc open for those who found the sandbox open

	sealing    sync.Once
	settlement Settlement
	sealErr    error
}

var _ executor.Executor = (*Sandbox)(nil)

// instance is the host's hold on a sandbox's namespaces.
type instance struct {
	control  *net.UnixConn
	proc     *os.File // the sandbox's own /proc
	listener net.Listener
	kill     func()
	// gone is closed when the process namespace is empty and bubblewrap has exited; lastWords may be read after that.
	gone      chan struct{}
	lastWords fmt.Stringer
}

// Start starts a sandbox. ctx bounds only the start. A workspace serves one sandbox at a time, and another as soon as
// that one is sealed: the next finds the same files and home, an empty /tmp, and no process. If this machine cannot run
// a sandbox, the error is an *UnavailableError.
func Start(ctx context.Context, c Config) (_ *Sandbox, err error) {
	w := c.Workspace
	if w == nil {
		return nil, errors.New("start the sandbox: no workspace")
	}
	if !w.busy.CompareAndSwap(false, true) {
		return nil, fmt.Errorf("start the sandbox: %w", errBusy)
	}
	s := &Sandbox{workspace: w, limits: c.Limits.withDefaults()}
	if err := s.boot(ctx, c); err != nil {
		w.busy.Store(false)
		return nil, fmt.Errorf("start the sandbox: %w", err)
	}
	s.open, s.shut = context.WithCancelCause(context.Background())
	s.idleSince.Store(time.Now().UnixNano())
	s.watchers.Go(s.watchProcesses)
	s.watchers.Go(s.watchDisk)
	if c.proxy != nil {
		s.env = append(s.env, proxyEnv(s.inside.listener.Addr())...)
		s.watchers.Go(func() { c.proxy.serve(s.open, s.inside.listener) })
	}
	for i, script := range c.Services {
		service, err := s.spawn(s.Shell(fmt.Sprintf("exec >/tmp/service-%d.log 2>&1\n%s", i+1, script)))
		if err != nil {
			_, sealErr := s.Seal(ctx)
			return nil, errors.Join(fmt.Errorf("start the service %q: %w", script, err), sealErr)
		}
		s.services = append(s.services, service)
	}
	return s, nil
}

func (s *Sandbox) boot(ctx context.Context, c Config) error {
	sight, err := c.View.resolve(s.workspace)
	if err != nil {
		return err
	}
	if err := s.workspace.refresh(); err != nil {
		return err
	}
	s.env, s.disk = sight.env, &gauge{dir: s.workspace.dir, given: s.workspace.state.Copied, limit: s.limits.Disk}
	s.inside, err = launch(ctx, s.workspace, sight, boot{Limits: s.limits, Listen: c.proxy != nil})
	return err
}

// Env returns the environment that suits the sandbox: PATH with its toolchains, HOME, and a few more. Run adds nothing
// to a command's environment, so most commands want this one.
func (s *Sandbox) Env() []string { return slices.Clone(s.env) }

// Shell returns the command that runs script with Env, in bash, or in sh on a machine without it.
func (s *Sandbox) Shell(script string) executor.Command {
	shell := "/bin/bash"
	if _, err := os.Stat(shell); err != nil {
		shell = "/bin/sh"
	}
	return executor.Command{Argv: []string{shell, "-c", script}, Env: s.Env()}
}

// Err returns nil while the sandbox takes commands. After that it says why not: ErrSealed, a *LimitError, or a crash.
func (s *Sandbox) Err() error { return context.Cause(s.open) }

// abort ends every process at once.
func (s *Sandbox) abort(cause error) {
	s.shut(cause)
	s.inside.kill()
}
