package sandbox

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"everyline/executor"
)

const (
	// answerTime bounds the wait for process 1, which commands can starve.
	answerTime = 30 * time.Second
)

// Run implements executor.Executor. c.Dir is a path inside the sandbox, taken from Root if it is relative or empty. The
// program is looked for on the PATH of c.Env or, if that has none, of Env.
//
// Run returns when the command itself has ended. What it left in the background lives on, and its further output is
// dropped. When ctx ends, the command's process group is killed and the sandbox stays; the output so far comes with the
// error. When the sandbox itself has ended, the error wraps Err.
func (s *Sandbox) Run(ctx context.Context, c executor.Command) (executor.Result, error) {
	if len(c.Argv) == 0 {
		return executor.Result{}, errors.New("run: no program named")
	}
	result, err := s.run(ctx, c)
	if err != nil {
		return result, fmt.Errorf("run %s: %w", c.Argv[0], err)
	}
	return result, nil
}

func (s *Sandbox) run(ctx context.Context, c executor.Command) (executor.Result, error) {
	if err := cmp.Or(s.Err(), context.Cause(ctx)); err != nil {
		return executor.Result{}, err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	if c.Limit <= 0 {
		c.Limit = executor.DefaultLimit
	}
	stdout, stderr := &executor.Capped{Limit: c.Limit, Overflow: stop}, &executor.Capped{Limit: executor.StderrLimit}
	var sink io.Writer = stdout
	if c.Stdout != nil {
		sink = c.Stdout
	}
	streams, err := openStreams(c.Stdin, sink, stderr, stop)
	if err != nil {
		return executor.Result{}, err
	}
	command, err := s.spawn(c, streams.theirs...)
	closeAll(streams.theirs...)
	code := -1
	if err == nil {
		code, err = s.await(running, command)
		s.idleSince.Store(time.Now().UnixNano())
	}
	streamErr := streams.finish()
	s.checkProcesses()
	s.checkDisk(true)
	result := executor.Result{ExitCode: code, Stdout: stdout.Data, Stderr: stderr.Data, Truncated: stdout.Cut}
	return result, cmp.Or(s.Err(), context.Cause(ctx), streamErr, err)
}

// job is a started command. It leads a session and a process group, both numbered pid.
type job struct {
	pid   int
	ended chan struct{}
	code  int   // set when ended
	err   error // likewise
}

// spawn starts a command with the given standard files, or with none.
func (s *Sandbox) spawn(c executor.Command, stdio ...*os.File) (*job, error) {
	if !path.IsAbs(c.Dir) {
		c.Dir = path.Join(Root, c.Dir)
	}
	r := request{Argv: c.Argv, Dir: c.Dir}
	named := map[string]bool{}
	for _, variable := range slices.Backward(c.Env) { // the last of a name counts
		if name, _, _ := strings.Cut(variable, "="); !named[name] {
			named[name], r.Env = true, append(r.Env, variable)
		}
	}
	for _, variable := range slices.Concat(s.env, c.Env) {
		if folders, ok := strings.CutPrefix(variable, "PATH="); ok {
			r.Path = folders
		}
	}
	return s.ask(r, stdio...)
}

// signal sends a signal to those of the targets that exist. A sandbox that cannot do so is ended.
func (s *Sandbox) signal(signal syscall.Signal, targets ...int) {
	if _, err := s.ask(request{Signal: signal, Targets: targets}); err != nil {
		s.abort(fmt.Errorf("the sandbox does not answer: %w", err))
	}
}

func (s *Sandbox) ask(r request, files ...*os.File) (*job, error) {
	conn, theirs, err := socketPair(syscall.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	err = sendFiles(s.inside.control, append([]*os.File{theirs}, files...)...)
	closeAll(theirs)
	var first reply
	replies := gob.NewDecoder(io.LimitReader(conn, 1<<20))
	if err == nil {
		err = cmp.Or(conn.SetDeadline(time.Now().Add(answerTime)), gob.NewEncoder(conn).Encode(r))
	}
	if err == nil {
		err = replies.Decode(&first)
	}
	if err == nil && first.Failure != "" {
		err = errors.New(first.Failure)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	started := &job{pid: first.PID, ended: make(chan struct{})}
	go func() {
		defer close(started.ended)
		defer conn.Close()
		var last reply
		started.err = cmp.Or(conn.SetDeadline(time.Time{}), replies.Decode(&last))
		started.code = last.ExitCode
	}()
	return started, nil
}

// await waits for a command's end, and brings that about when ctx ends.
func (s *Sandbox) await(ctx context.Context, command *job) (int, error) {
	select {
	case <-command.ended:
	case <-ctx.Done():
		s.signal(syscall.SIGTERM, -command.pid)
		select {
		case <-command.ended:
		case <-time.After(executor.ExitGrace):
		}
		s.signal(syscall.SIGKILL, -command.pid)
		<-command.ended
	}
	if command.err != nil { // only the death of process 1 breaks the connection
		select {
		case <-s.open.Done():
		case <-time.After(answerTime):
		}
		return -1, command.err
	}
	return command.code, nil
}
