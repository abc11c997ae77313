package coding_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"golang.org/x/sync/semaphore"

	"everyline/agents/coding"
	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/agents/secrets"
	"everyline/executor/gitrepo/gittest"
	"everyline/executor/sandbox/sandboxtest"
	"everyline/executor/snapshot"
)

type (
	files = gittest.Files
	args  = map[string]any
)

const ownSecret = "our-own-webhook-secret-0451"

// fixture is a project, and the journal of its runs.
type fixture struct {
	*coding.Project
	t      *testing.T
	window int
	asked  []llmtest.Request
	turns  []coding.Turn
	saved  []snapshot.Candidate
	full   error // what the journal answers to a turn
}

func newFixture(t *testing.T, settings string, base files) *fixture {
	t.Helper()
	t.Parallel()
	sandboxtest.Require(t)
	repo, dir := gittest.New(t), t.TempDir()
	repo.Write(files{".github/everyline.yml": settings})
	commit := repo.Commit(base)
	site := coding.Site{
		Dir:     dir,
		Secrets: secrets.New(ownSecret), Runs: semaphore.NewWeighted(1),
	}
	opened, err := site.Cache().Open(t.Context(), &repo.Open().Repo, commit)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	project, err := site.Open(t.Context(), opened, coding.Pins{Scope: "test", Trusted: commit}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return &fixture{Project: project, t: t}
}

func (f *fixture) Turn(_ context.Context, turn coding.Turn) error {
	f.turns = append(f.turns, turn)
	return f.full
}

func (f *fixture) Save(_ context.Context, c snapshot.Candidate, _ string) error {
	f.saved = append(f.saved, c)
	return nil
}

func call(tool string, arguments args) llmtest.Answer {
	data, _ := json.Marshal(arguments)
	return llmtest.Call(tool, string(data))
}

func bash(command string) llmtest.Answer  { return call("bash", args{"command": command}) }
func check(command string) llmtest.Answer { return call("run_check", args{"command": command}) }

func submit(summary string) llmtest.Answer {
	return call("submit_pr_description", args{"title": "Change it", "summary": summary, "tour": []any{}, "risks": []any{}})
}

// try has the model give the answers in order, and the last one from then on.
func (f *fixture) try(ctx context.Context, answers ...llmtest.Answer) (coding.Result, error) {
	next := make(chan llmtest.Answer, len(answers))
	for _, answer := range answers {
		next <- answer
	}
	server := llmtest.Start(func(llmtest.Request) llmtest.Answer {
		if len(next) == 0 {
			return answers[len(answers)-1]
		}
		return <-next
	})
	defer server.Close()
	model, _ := llm.New(llm.Config{BaseURL: server.URL, Model: "m", Window: f.window, Patience: 1})
	seed, _ := f.Base.Merge()
	result, err := f.Run(ctx, model, coding.Request{Goal: coding.Goal{Items: []coding.Item{{Name: "The task", Text: "Do the thing."}}}, Seed: seed, Journal: f})
	f.asked = server.Requests()
	return result, err
}

func (f *fixture) run(answers ...llmtest.Answer) coding.Result {
	f.t.Helper()
	result, err := f.try(f.t.Context(), answers...)
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

// told returns what the model was answered in a turn, from 1.
func (f *fixture) told(turn int) string { return f.turns[turn-1].Exchange[1].Text }

func (f *fixture) equal(what string, got, want any) {
	f.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.t.Errorf("%s:\n got %q\nwant %q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (f *fixture) contains(text string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func changes(r coding.Result) string {
	var all []string
	for _, change := range r.Snapshot.Changes() {
		all = append(all, fmt.Sprintf("%s %s", change.Kind(), change.Path))
	}
	return strings.Join(all, ", ")
}

func checks(r coding.Result) string {
	var all []string
	for _, c := range r.Checks {
		all = append(all, fmt.Sprintf("%s: passed %t, stale %t", c.Command, c.Passed, c.Stale))
	}
	return strings.Join(all, "; ")
}

func (f *fixture) content(r coding.Result, path string) string {
	for _, change := range r.Changes {
		if _, after, _ := f.Base.Contents(change.Change); string(change.Path) == path {
			return string(after)
		}
	}
	return ""
}
