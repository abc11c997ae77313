package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"everyline/agents/llm/llmtest"
	"everyline/executor/sandbox/sandboxtest"
)

func (s *shell) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(s.Dir, name))
	return string(content)
}

// codes has the agent run a command, and then give the answer, or submit if there is none.
func (s *shell) codes(command string, then ...llmtest.Answer) {
	sandboxtest.Require(s.t)
	model := llmtest.Start(func(r llmtest.Request) llmtest.Answer {
		if r.Turn() == 0 {
			return llmtest.Call("bash", `{"command":"`+command+`"}`)
		}
		return append(then, reviewer(r))[0]
	})
	s.t.Cleanup(model.Close)
	s.set("OPENAI_BASE_URL=" + model.URL)
}

func TestCodeAndApply(t *testing.T) {
	t.Parallel()
	s := newShell(t, files{"a.txt": "a\n", "limit": "ok\n", ".gitignore": ".env\n", ".github/everyline.yml": "coding: {checks: grep ok limit}"}, nil)
	s.Write(files{"a.txt": "mine\n", ".env": "local secret"})
	s.codes("echo agent >> a.txt; cat .env > seen.txt")
	out := s.run(exitDone, "code", "Do it", "--json").stdout
	holds(t, out, "status", "ready", "changes.len", "2", "checks.0.passed", "true", "unmentioned.len", "2")
	id := at(t, out, "candidate")
	if patch := s.run(exitDone, "runs", "show", at(t, out, "task"), "--patch").stdout; !strings.Contains(patch, " mine\n+agent\n") || strings.Contains(patch, "local secret") {
		t.Errorf("the patch is\n%s", patch)
	}

	s.set("EVERYLINE_MODEL=")
	for file, want := range map[string]string{"a.txt": "changed meanwhile", "limit": "fails a check"} {
		before := s.read(file)
		s.Write(files{file: "later\n"})
		contains(t, s.run(exitIncomplete, "apply", id).stdout, want)
		s.Write(files{file: before})
	}
	if _, err := os.Stat(filepath.Join(s.Dir, "seen.txt")); err == nil || s.read("a.txt") != "mine\n" {
		t.Fatal("something was written")
	}
	s.Write(files{"other.txt": "no overlap\n"})
	holds(t, s.run(exitDone, "apply", id, "--json").stdout, "applied", "true", "parents.0", id, "checks.0.stale", "false")
	s.run(exitDone, "apply", id)
	if got := s.read("a.txt"); got != "mine\nagent\n" {
		t.Errorf("a.txt is %q", got)
	}
	contains(t, s.run(exitIncomplete, "apply", "0123").stdout, "no such candidate")
}

func TestAnIncompleteCandidateSeedsAnother(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, nil)
	s.codes("echo half > a.txt", llmtest.Answer{Status: 401})
	out := s.run(exitIncomplete, "code", "Do it", "--json").stdout
	contains(t, s.run(exitIncomplete, "apply", at(t, out, "candidate")).stdout, "--incomplete")
	s.codes("echo rest >> a.txt")
	for _, from := range []string{"candidate", "task"} {
		contains(t, s.run(exitDone, "code", "Finish it", "--from", at(t, out, from)).stdout, "a.txt added", "everyline apply")
	}
	s.run(exitDone, "apply", at(t, s.run(exitDone, "code", "Finish it", "--json", "--from", at(t, out, "task")).stdout, "candidate"))
	if got := s.read("a.txt"); got != "half\nrest\n" {
		t.Errorf("a.txt is %q", got)
	}
}
