// Package executortest holds every Executor to one contract. The commands that it runs need only sh and the POSIX
// utilities, and touch nothing outside their folder.
package executortest

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"everyline/executor"
)

// Open returns an executor whose commands can read and write the folder dir.
type Open func(t *testing.T, dir string) executor.Executor

// Run tests an executor against the contract.
func Run(t *testing.T, open Open) {
	for name, test := range map[string]func(subject){
		"results":          results,
		"environment":      environment,
		"folder":           folder,
		"limit":            limit,
		"stream":           stream,
		"refused output":   refusedOutput,
		"cannot run":       cannotRun,
		"ends with ctx":    endsWithContext,
		"concurrent calls": concurrentCalls,
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			test(subject{t, open(t, dir), dir})
		})
	}
}

type subject struct {
	*testing.T
	exec executor.Executor
	dir  string
}

func sh(script string) []string { return []string{"sh", "-c", script} }

func (s subject) try(ctx context.Context, c executor.Command) (executor.Result, error) {
	c.Dir, c.Env = s.dir, append(c.Env, "PATH=/usr/bin:/bin")
	return s.exec.Run(ctx, c)
}

func (s subject) run(c executor.Command) executor.Result {
	s.Helper()
	result, err := s.try(s.Context(), c)
	if err != nil {
		s.Fatalf("%q: %v", c.Argv, err)
	}
	return result
}

func results(s subject) {
	for _, c := range []struct {
		command        executor.Command
		exit           int
		stdout, stderr string
	}{
		{executor.Command{Argv: sh("echo out; echo err >&2; exit 3")}, 3, "out\n", "err\n"},
		{executor.Command{Argv: []string{"printf", "%s|", "a b", "$HOME", "*", "; exit 1", ""}}, 0, "a b|$HOME|*|; exit 1||", ""},
		{executor.Command{Argv: []string{"cat"}, Stdin: strings.NewReader("\x00\xff\r\n")}, 0, "\x00\xff\r\n", ""},
		{executor.Command{Argv: []string{"cat"}}, 0, "", ""},
		{executor.Command{Argv: []string{"true"}, Stdin: bytes.NewReader(make([]byte, 1<<20))}, 0, "", ""},
	} {
		if r := s.run(c.command); r.ExitCode != c.exit || string(r.Stdout) != c.stdout || string(r.Stderr) != c.stderr || r.Truncated {
			s.Errorf("%q: exit %d, output %q, errors %q, cut %t", c.command.Argv, r.ExitCode, r.Stdout, r.Stderr, r.Truncated)
		}
	}
	if r := s.run(executor.Command{Argv: sh("kill -9 $$")}); r.ExitCode == 0 {
		s.Error("a command that was killed succeeded")
	}
}

func environment(s subject) {
	s.Setenv("EXECUTORTEST_OURS", "inherited")
	script := sh(`echo "$EXECUTORTEST_OURS|$GIVEN"`)
	if r := s.run(executor.Command{Argv: script, Env: []string{"GIVEN=first", "GIVEN=last"}}); string(r.Stdout) != "|last\n" {
		s.Errorf("with an environment: %q", r.Stdout)
	}
	if r, err := s.exec.Run(s.Context(), executor.Command{Argv: script, Dir: s.dir}); err != nil || string(r.Stdout) != "|\n" {
		s.Errorf("with none: %q, %v", r.Stdout, err)
	}
}

func folder(s subject) {
	if err := os.WriteFile(filepath.Join(s.dir, "in"), []byte("text"), 0o644); err != nil {
		s.Fatal(err)
	}
	s.run(executor.Command{Argv: []string{"cp", "in", "out"}})
	if data, err := os.ReadFile(filepath.Join(s.dir, "out")); string(data) != "text" {
		s.Errorf("the copy holds %q, %v", data, err)
	}
}

func limit(s subject) {
	for _, c := range []struct {
		script string
		limit  int
		want   string
		cut    bool
	}{
		{"printf 1234", 4, "1234", false},
		{"printf 12345", 4, "1234", true},
		{"printf 12345", -1, "12345", false},
		{"exec yes", 4, "y\ny\n", true},
		{"yes | head -n 100000 >&2; printf ok", 4, "ok", false},
	} {
		r := s.run(executor.Command{Argv: sh(c.script), Limit: c.limit})
		if string(r.Stdout) != c.want || r.Truncated != c.cut || len(r.Stderr) >= 200_000 {
			s.Errorf("%s: output %q, cut %t, %d bytes of errors", c.script, r.Stdout, r.Truncated, len(r.Stderr))
		}
	}
}

func stream(s subject) {
	var out bytes.Buffer
	r := s.run(executor.Command{Argv: sh("yes | head -n 100000"), Stdout: &out, Limit: 4})
	if out.Len() != 200_000 || len(r.Stdout) > 0 || r.Truncated {
		s.Errorf("%d bytes streamed, %d kept, cut %t", out.Len(), len(r.Stdout), r.Truncated)
	}
}

// onWrite is a writer that calls a function, and fails as it does.
type onWrite func() error

func (f onWrite) Write(p []byte) (int, error) { return len(p), f() }

func refusedOutput(s subject) {
	full := errors.New("disk full")
	for _, script := range []string{"echo once", "exec yes", "echo once; exec sleep 3600"} {
		if _, err := s.try(s.Context(), executor.Command{Argv: sh(script), Stdout: onWrite(func() error { return full })}); !errors.Is(err, full) {
			s.Errorf("%s: %v", script, err)
		}
	}
}

func cannotRun(s subject) {
	for _, argv := range [][]string{nil, {"executortest-no-such-program"}, {"echo", "a\x00b"}} {
		if r, err := s.try(s.Context(), executor.Command{Argv: argv}); err == nil {
			s.Errorf("%q: no error, exit %d", argv, r.ExitCode)
		}
	}
}

func endsWithContext(s subject) {
	stopped := errors.New("stopped")
	ctx, cancel := context.WithCancelCause(s.Context())
	defer cancel(nil)
	stop := onWrite(func() error { cancel(stopped); return nil })
	if _, err := s.try(ctx, executor.Command{Argv: sh("echo started; exec sleep 3600"), Stdout: stop}); !errors.Is(err, stopped) {
		s.Errorf("while running: %v", err)
	}
	_, err := s.try(ctx, executor.Command{Argv: []string{"touch", "ran"}})
	if _, absent := os.Stat(filepath.Join(s.dir, "ran")); !errors.Is(err, stopped) || absent == nil {
		s.Errorf("before running: %v, ran: %t", err, absent == nil)
	}
}

func concurrentCalls(s subject) {
	var calls sync.WaitGroup
	for word := range strings.FieldsSeq("a b c d e f g h") {
		calls.Go(func() {
			if r, err := s.try(s.Context(), executor.Command{Argv: []string{"printf", word}}); err != nil || string(r.Stdout) != word {
				s.Errorf("%s: %q, %v", word, r.Stdout, err)
			}
		})
	}
	calls.Wait()
}
