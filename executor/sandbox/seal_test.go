package sandbox_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"everyline/executor/sandbox"
	"everyline/executor/sandbox/sandboxtest"
)

// alive counts the host's processes whose command line ends in tag.
func alive(t *testing.T, tag string) (n int) {
	t.Helper()
	lines, err := filepath.Glob("/proc/[0-9]*/cmdline")
	must(t, err)
	for _, path := range lines {
		if line, _ := os.ReadFile(path); strings.HasSuffix(string(line), "\x00"+tag+"\x00") {
			n++
		}
	}
	return n
}

// detach starts a script that ignores requests to stop, in a session of its own, and waits until it has begun.
func detach(script, tag string) string {
	return fmt.Sprintf(`mkfifo /tmp/up; setsid bash -c 'trap "" TERM HUP; %s' %s >/dev/null 2>&1 & read </tmp/up; rm /tmp/up`, script, tag)
}

func TestSealEndsAndRecordsALateWriter(t *testing.T) {
	bothForms(t, func(t *testing.T, copied bool) {
		w, tag := workspace(t, sandbox.WorkspaceConfig{Copy: copied}), rand.Text()
		s := start(t, sandbox.Config{Workspace: w})
		sh(t, s, "echo >early; "+detach("exec 3>held 4<early; echo >/tmp/up; while :; do echo x >>late; sleep 0.01; done", tag))
		late := filepath.Join(w.Layers().Upper, "late")
		for before, _ := os.ReadFile(late); ; time.Sleep(time.Millisecond) {
			if now, _ := os.ReadFile(late); len(now) > len(before)+6 {
				break
			}
		}
		if alive(t, tag) == 0 {
			t.Fatal("the writer is not running")
		}

		settlement := seal(t, s)
		if n := alive(t, tag); n > 0 {
			t.Errorf("%d processes outlived the seal", n)
		}
		if len(settlement.Stragglers) == 0 || !strings.HasSuffix(settlement.Stragglers[0].Command, tag) {
			t.Errorf("stragglers: %+v", settlement.Stragglers)
		}
		if writes := settlement.LateWrites; len(writes) != 2 || writes[0].Path != "held" || writes[0].Refused == "" || writes[0].Landed ||
			writes[1].Path != "late" || !writes[1].Landed {
			t.Errorf("late writes: %+v", writes)
		}
		if _, err := s.Run(t.Context(), s.Shell("touch after")); !errors.Is(err, sandbox.ErrSealed) {
			t.Errorf("a command after the seal: %v", err)
		}
		if again := seal(t, s); !slices.Equal(again.Stragglers, settlement.Stragglers) {
			t.Errorf("sealed again: %+v", again)
		}
	})
}

func TestSealInterruptsACommandEvenWithAnEndedContext(t *testing.T) {
	s, started, ended := start(t, sandbox.Config{}), make(chan struct{}), make(chan error)
	command := s.Shell("echo; sleep 3600")
	command.Stdout = onWrite(func() { close(started) })
	go func() {
		_, err := s.Run(t.Context(), command)
		ended <- err
	}()
	<-started
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if settlement, err := s.Seal(ctx); err != nil || len(settlement.Stragglers) == 0 {
		t.Errorf("%+v, %v", settlement, err)
	}
	if err := <-ended; !errors.Is(err, sandbox.ErrSealed) {
		t.Error(err)
	}
}

// TestAsAService is the service of the next test.
func TestAsAService(t *testing.T) {
	if os.Getenv("HOME") != sandbox.Home {
		return
	}
	listener, err := net.Listen("tcp", "localhost:7000")
	must(t, err)
	for {
		conn, err := listener.Accept()
		must(t, err)
		_, err = fmt.Fprintln(conn, "served")
		must(t, errors.Join(err, conn.Close()))
	}
}

func TestServicesAreReachedAndStoppedInGoodOrder(t *testing.T) {
	w := workspace(t, sandbox.WorkspaceConfig{})
	s := start(t, sandbox.Config{Workspace: w, Services: []string{
		"/sandbox/everyline -test.run=^TestAsAService$",
		"trap 'echo >stopped; exit' TERM; echo ready; while :; do sleep 0.01; done",
	}})
	prints(t, s, "until cat </dev/tcp/localhost/7000; do sleep 0.01; done; until grep ready /tmp/service-2.log; do sleep 0.01; done", "served\nready")
	if settlement := seal(t, s); len(settlement.Stragglers) > 0 || names(t, w.Layers().Upper) != "stopped" {
		t.Errorf("%+v, with the files %q", settlement, names(t, w.Layers().Upper))
	}
}

func TestAWorkspaceStartsAgainAfterTheSeal(t *testing.T) {
	bothForms(t, func(t *testing.T, copied bool) {
		c := sandbox.Config{Workspace: workspace(t, sandbox.WorkspaceConfig{Base: folder(t, map[string]string{"old": ""}), Copy: copied})}
		first := start(t, c)
		sh(t, first, "rm old; touch new ~/cache /tmp/temporary")
		if _, err := sandbox.Start(t.Context(), c); err == nil || c.Workspace.Remove() == nil {
			t.Fatal("a workspace in use was started again or removed")
		}
		if settlement := seal(t, first); len(settlement.Stragglers)+len(settlement.LateWrites) > 0 || settlement.Exceeded != "" {
			t.Errorf("a quiet sandbox left %+v", settlement)
		}
		prints(t, start(t, c), "ls; ls ~; test ! -e /tmp/temporary", "new\ncache")
	})
}

func TestTheSandboxDiesWithUsAndItsWorkIsFoundAgain(t *testing.T) {
	if dir := os.Getenv("SANDBOX_TEST_DIR"); dir != "" {
		s := start(t, sandbox.Config{Workspace: workspace(t, sandbox.WorkspaceConfig{Base: dir + "/base", Dir: dir + "/private"})})
		sh(t, s, "echo work >kept; "+detach("echo >/tmp/up; while :; do sleep 0.1; done", os.Getenv("SANDBOX_TEST_TAG")))
		fmt.Println("running")
		time.Sleep(time.Minute)
		return
	}
	sandboxtest.Require(t)
	workspace(t, sandbox.WorkspaceConfig{}) // skips without overlays
	dir, tag := folder(t, map[string]string{"base/old": ""}), rand.Text()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "SANDBOX_TEST_DIR="+dir, "SANDBOX_TEST_TAG="+tag)
	out, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	running := alive(t, tag)
	must(t, child.Process.Kill())
	if err := child.Wait(); line != "running\n" || running == 0 {
		t.Fatalf("%q, %d running, %v", line, running, err)
	}
	for alive(t, tag) > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	w, err := sandbox.OpenWorkspace(dir + "/private")
	must(t, err)
	t.Cleanup(func() { must(t, w.Remove()) })
	prints(t, start(t, sandbox.Config{Workspace: w}), "ls", "kept\nold")
}

func TestFoldersOfAnyDepthDoNotKeepASandboxFromBeingSealed(t *testing.T) {
	t.Parallel()
	s := start(t, sandbox.Config{})
	// No one path can be this long, so each round moves the tree under 900 new folders.
	sh(t, s, `mkdir deep; p=$(printf 'd/%.0s' $(seq 900)); for i in 1 2 3 4 5; do mkdir -p $p; mv deep $p; mv d deep; done`)
	if settlement := seal(t, s); settlement.Exceeded != "" {
		t.Errorf("%+v", settlement)
	}
}
