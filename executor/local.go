package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"
)

// Local runs commands on this machine.
type Local struct{}

// Run implements Executor.
func (Local) Run(ctx context.Context, c Command) (Result, error) {
	if len(c.Argv) == 0 {
		return Result{}, errors.New("run: no program named")
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	if c.Limit <= 0 {
		c.Limit = DefaultLimit
	}
	stdout, stream := Capped{Limit: c.Limit, Overflow: stop}, watched{to: c.Stdout, failed: stop}
	stderr := Capped{Limit: StderrLimit}

	cmd := exec.CommandContext(running, c.Argv[0], c.Argv[1:]...)
	cmd.Dir, cmd.Env = c.Dir, append([]string{}, c.Env...) // a nil Env would inherit ours
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, &stdout, &stderr
	if c.Stdout != nil {
		cmd.Stdout = &stream
	}
	cmd.Cancel = func() error {
		time.AfterFunc(ExitGrace, func() { _ = cmd.Process.Kill() })
		return cmd.Process.Signal(syscall.SIGTERM)
	}
	// Bounds the wait for children that outlive the command and keep its pipes open.
	cmd.WaitDelay = 5 * ExitGrace

	err := cmd.Start()
	if err == nil {
		if c.Memory > 0 {
			limitMemory(cmd.Process.Pid, c.Memory)
		}
		err = cmd.Wait()
	}
	if ctx.Err() != nil {
		return Result{}, fmt.Errorf("run %s: %w", c.Argv[0], context.Cause(ctx))
	}
	if stream.err != nil {
		return Result{}, fmt.Errorf("run %s: %w", c.Argv[0], stream.err)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited && !stdout.Cut {
		return Result{}, fmt.Errorf("run %s: %w", c.Argv[0], err)
	}
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	return Result{
		ExitCode: cmd.ProcessState.ExitCode(), Crashed: status.Signal() == syscall.SIGSEGV,
		Stdout: stdout.Data, Stderr: stderr.Data, Truncated: stdout.Cut,
	}, nil
}

// watched keeps a writer's error, which the command's death by a broken pipe would mask, and calls failed.
type watched struct {
	to     io.Writer
	err    error
	failed func()
}

func (w *watched) Write(p []byte) (n int, err error) {
	if n, w.err = w.to.Write(p); w.err != nil {
		w.failed()
	}
	return n, w.err
}
