package review_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"everyline/agents"
	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/agents/report"
	"everyline/agents/review"
	"everyline/digest"
	"everyline/executor/gitrepo/gittest"
	"everyline/prompts"
)

type (
	files  = gittest.Files
	script = func(llmtest.Request) llmtest.Answer
)

// fixture is a change that is reviewed, and can be pushed to and reviewed again.
type fixture struct {
	*gittest.Repo
	t        *testing.T
	rng      digest.Range
	window   int
	request  review.Request
	receipts memory
	asked    []llmtest.Request // in the last run
}

func newFixture(t *testing.T, base, head files) *fixture {
	t.Helper()
	f := &fixture{t: t, window: llm.DefaultWindow, request: review.Request{Budget: agents.Budget{Tokens: 5_000_000, Name: "the budget"}}}
	f.Repo, f.rng = gittest.Change(t, base, head)
	return f
}

func (f *fixture) push(head files) { f.rng.Head = f.Commit(head) }

func (f *fixture) load() {
	f.t.Helper()
	d := agents.Digester{Repo: &f.Open().Repo, Target: f.rng, Log: slog.New(slog.DiscardHandler)}
	measured, _, err := d.Measure(f.t.Context(), "")
	if err == nil {
		f.request.Source, err = agents.NewSource(f.t.Context(), d, measured, f.rng.Base)
	}
	if err != nil {
		f.t.Fatal(err)
	}
}

// run reviews the change, and makes the review the past of the next.
func (f *fixture) run(s script) report.Review {
	f.t.Helper()
	f.load()
	server := llmtest.Start(s)
	defer server.Close()
	model, err := llm.New(llm.Config{BaseURL: server.URL, Model: "m", Window: f.window})
	if err != nil {
		f.t.Fatal(err)
	}
	result, err := review.Run(f.t.Context(), agents.Runner{Model: sameModel{model}, Receipts: &f.receipts}, f.request)
	if err != nil {
		f.t.Fatal(err)
	}
	if f.asked = server.Requests(); result.Refusal == nil {
		f.request.Past = f.request.Past.After(result)
	}
	return result
}

// rerun reviews the change with no receipts.
func (f *fixture) rerun(s script) report.Review {
	f.t.Helper()
	f.receipts.Clear()
	return f.run(s)
}

func (f *fixture) requests(is func(llmtest.Request) bool) []llmtest.Request {
	return slices.DeleteFunc(slices.Clone(f.asked), func(r llmtest.Request) bool { return !is(r) })
}

// sameModel hides that each run's server has a port of its own.
type sameModel struct{ *llm.Client }

func (sameModel) Identity() string { return "m" }

type memory struct{ sync.Map }

func (m *memory) Load(_ context.Context, key agents.Hash) (agents.Receipt, bool, error) {
	value, found := m.Map.Load(key)
	receipt, _ := value.(agents.Receipt)
	receipt.Reused = true
	return receipt, found, nil
}

func (m *memory) Save(_ context.Context, r agents.Receipt) error {
	m.Store(r.Key, r)
	return nil
}

func isUnit(r llmtest.Request) bool   { return strings.HasPrefix(r.System, prompts.Unit) }
func isWhole(r llmtest.Request) bool  { return strings.HasPrefix(r.System, prompts.Whole) }
func isVerify(r llmtest.Request) bool { return r.Submit() == "submit_verification" }

type finding struct {
	Path       string `json:"path"`
	Line       int    `json:"line"`
	Severity   string `json:"severity"`
	Title      string `json:"title"`
	Body       string `json:"body"`
	Quote      string `json:"quote"`
	Suggestion string `json:"suggestion,omitempty"`
}

func submit(findings ...finding) llmtest.Answer {
	arguments, _ := json.Marshal(map[string]any{"summary": "A summary.", "findings": append([]finding{}, findings...)})
	return llmtest.Call("submit_findings", string(arguments))
}

func verdict(confirmed bool, quote string) llmtest.Answer {
	return llmtest.Call("submit_verification", fmt.Sprintf(`{"confirmed":%t,"reason":"Because.","quote":%q}`, confirmed, quote))
}

// finds is a model whose units report those of the findings whose files they show, and that confirms them all.
func finds(findings ...finding) script {
	return func(r llmtest.Request) llmtest.Answer {
		if isVerify(r) {
			return verdict(true, "")
		}
		return submit(slices.DeleteFunc(slices.Clone(findings), func(f finding) bool {
			return !isUnit(r) || !strings.Contains(r.Text(), "### "+f.Path)
		})...)
	}
}

// except answers some requests otherwise.
func except(s script, when func(llmtest.Request) bool, answer llmtest.Answer) script {
	return func(r llmtest.Request) llmtest.Answer {
		if when(r) {
			return answer
		}
		return s(r)
	}
}

// wide returns files of that many unique lines each, every one in a folder of its own.
func wide(count, lines int) files {
	made := files{}
	for i := range count {
		var text strings.Builder
		for n := range lines {
			fmt.Fprintf(&text, "var value%dx%d = compute(\"some argument\", %d)\n", i, n, n)
		}
		made[fmt.Sprintf("pkg%d/code.go", i)] = text.String()
	}
	return made
}

func states(r report.Review) string {
	var all []string
	for _, f := range slices.Concat(r.Findings, r.Closed) {
		all = append(all, fmt.Sprintf("%s %s", f.State, f.Place))
	}
	return strings.Join(all, "; ")
}
