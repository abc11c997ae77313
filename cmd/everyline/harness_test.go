package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"everyline/agents/llm/llmtest"
	"everyline/executor/gitrepo/gittest"
	"everyline/prompts"
)

type files = gittest.Files

// shell runs the program as a user would, in a repository of its own and against a scripted model.
type shell struct {
	*gittest.Repo
	t     *testing.T
	env   []string
	model *llmtest.Server
}

func newShell(t *testing.T, base, head files) *shell {
	t.Helper()
	s := &shell{t: t, model: llmtest.Start(reviewer)}
	t.Cleanup(s.model.Close)
	s.Repo, _ = gittest.Change(t, base, head)
	s.set(s.Env...)
	s.set("EVERYLINE_DATA_DIR="+t.TempDir(), "OPENAI_BASE_URL="+s.model.URL, "EVERYLINE_MODEL=scripted")
	return s
}

func (s *shell) set(variables ...string) { s.env = append(s.env, variables...) }

// reviewer finds a blocking defect in bug.go, fails on a file that says so, and agrees with every label.
func reviewer(r llmtest.Request) llmtest.Answer {
	unit := strings.HasPrefix(r.System, prompts.Unit)
	switch {
	case r.Submit() == "submit_verification":
		return llmtest.Call(r.Submit(), `{"confirmed":true,"reason":"","quote":""}`)
	case r.Submit() == "submit_pr_description":
		return llmtest.Call(r.Submit(), `{"title":"Change things","summary":"Changes things.","tour":[],"risks":[]}`)
	case r.Submit() == "submit_match":
		return llmtest.Call(r.Submit(), `{"match":true,"reason":""}`)
	case unit && strings.Contains(r.Text(), "unreadable"):
		return llmtest.Answer{Text: "No issues."}
	case unit && strings.Contains(r.Text(), "### bug.go"):
		return llmtest.Call(r.Submit(), `{"summary":"","findings":[{"path":"bug.go","line":1,"severity":"blocking","title":"Divides by \u001b[2Jzero","body":"Always.","quote":"var x = 1 / 0"}]}`)
	}
	return llmtest.Call(r.Submit(), `{"summary":"Changes things.","findings":[]}`)
}

var buggy = files{"bug.go": "var x = 1 / 0\n"}

type output struct{ stdout, stderr string }

// run runs a command line, which must end with that status.
func (s *shell) run(want exitStatus, args ...string) output {
	s.t.Helper()
	var stdout, stderr strings.Builder
	got := run(&process{ctx: s.t.Context(), dir: s.Dir, env: s.env, stdout: &stdout, stderr: &stderr}, args)
	if got != want {
		s.t.Fatalf("everyline %s: %v, want %d\n%s%s", strings.Join(args, " "), got, want, &stdout, &stderr)
	}
	return output{stdout.String(), stderr.String()}
}

// at returns the value at a dotted path of JSON, printed plainly.
func at(t *testing.T, text, path string) string {
	t.Helper()
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	for key := range strings.SplitSeq(path, ".") {
		switch v := value.(type) {
		case map[string]any:
			value = v[key]
		case []any:
			var i int
			if _, err := fmt.Sscan(key, &i); err != nil {
				return fmt.Sprint(len(v))
			} else if value = nil; i < len(v) {
				value = v[i]
			}
		}
	}
	return fmt.Sprint(value)
}

// holds checks paths and values of JSON, given in turn. The key "len" gives a list's length.
func holds(t *testing.T, text string, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := at(t, text, pairs[i]); got != pairs[i+1] {
			t.Errorf("%s is %s, want %s", pairs[i], got, pairs[i+1])
		}
	}
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
