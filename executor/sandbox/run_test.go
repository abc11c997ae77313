package sandbox_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"everyline/executor"
	"everyline/executor/executortest"
	"everyline/executor/sandbox"
)

// atRoot runs in the workspace's root the commands that name its folder on the host.
type atRoot struct{ *sandbox.Sandbox }

func (a atRoot) Run(ctx context.Context, c executor.Command) (executor.Result, error) {
	c.Dir = ""
	return a.Sandbox.Run(ctx, c)
}

func TestContract(t *testing.T) {
	bothForms(t, func(t *testing.T, copied bool) {
		executortest.Run(t, func(t *testing.T, dir string) executor.Executor {
			w := workspace(t, sandbox.WorkspaceConfig{Copy: copied})
			must(t, os.Remove(dir))
			must(t, os.Symlink(w.Layers().Upper, dir))
			return atRoot{start(t, sandbox.Config{Workspace: w})}
		})
	})
}

func TestCommandsStartInTheWorkspace(t *testing.T) {
	s := start(t, sandbox.Config{})
	sh(t, s, "mkdir sub")
	for dir, want := range map[string]string{"": sandbox.Root, "sub": sandbox.Root + "/sub", "/tmp": "/tmp"} {
		if r, err := s.Run(t.Context(), executor.Command{Argv: []string{"pwd"}, Dir: dir}); err != nil || string(r.Stdout) != want+"\n" {
			t.Errorf("%q: %q, %v", dir, r.Stdout, err)
		}
	}
	if _, err := s.Run(t.Context(), executor.Command{Argv: []string{"pwd"}, Dir: "absent"}); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("in a folder that is absent: %v", err)
	}
}

func TestCommandsCanReopenTheirStandardFiles(t *testing.T) {
	prints(t, start(t, sandbox.Config{}), "cat /dev/stdin; echo out >/dev/stdout; echo err >/dev/stderr", "out")
}

func TestABackgroundChildOutlivesItsCommandAndMayKeepWriting(t *testing.T) {
	s := start(t, sandbox.Config{})
	prints(t, s, "mkfifo /tmp/go /tmp/done; (read </tmp/go; head -c 1000000 /dev/zero; echo alive >/tmp/done) & echo left", "left")
	prints(t, s, "echo >/tmp/go; cat /tmp/done", "alive")
}

type slowWriter struct{ bytes.Buffer }

func (w *slowWriter) Write(p []byte) (int, error) {
	time.Sleep(150 * time.Millisecond)
	return w.Buffer.Write(p)
}

func TestASlowReaderGetsAllOutputDespiteABackgroundChild(t *testing.T) {
	s, out := start(t, sandbox.Config{}), &slowWriter{}
	command := s.Shell("sleep 3600 & head -c 130000 /dev/zero")
	command.Stdout = out
	if _, err := s.Run(t.Context(), command); err != nil || out.Len() != 130000 {
		t.Errorf("%d bytes, %v", out.Len(), err)
	}
}

func TestATimeOutKillsTheCommandsGroupAndNothingElse(t *testing.T) {
	s := start(t, sandbox.Config{})
	sh(t, s, "sleep 3600 & echo $! >/tmp/earlier")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	command := s.Shell("(trap '' TERM; echo $BASHPID >/tmp/child; echo partial >&2; echo started; exec sleep 3600) & wait")
	command.Stdout = onWrite(cancel)
	if r, err := s.Run(ctx, command); !errors.Is(err, context.Canceled) || string(r.Stderr) != "partial\n" {
		t.Fatalf("%q, %v", r.Stderr, err)
	}
	sh(t, s, "while kill -0 $(cat /tmp/child); do sleep 0.01; done; kill -0 $(cat /tmp/earlier)")
}

func TestCommandsCannotEndTheSandboxWithSignals(t *testing.T) {
	s := start(t, sandbox.Config{})
	sh(t, s, "for signal in TERM INT HUP QUIT ABRT SEGV STOP KILL; do kill -$signal 1; done")
	// Signals 32 and 33 are the C library's own, and are ignored in whatever it spawns, as under make.
	prints(t, s, `for mask in $(grep -E '^Sig(Ign|Blk)' /proc/self/status | cut -f2); do echo $((0x$mask & ~(3 << 31))); done | sort -u`, "0")
}
