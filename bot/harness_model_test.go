package bot_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"everyline/agents/llm/llmtest"
	"everyline/agents/policy"
)

// defect is a line that the model reports whenever it is shown it.
type defect struct {
	Path       string          `json:"path"`
	Line       int             `json:"line"`
	Severity   policy.Severity `json:"severity"`
	Title      string          `json:"title"`
	Body       string          `json:"body"`
	Quote      string          `json:"quote"`
	Suggestion string          `json:"suggestion,omitempty"`
}

var (
	major = defect{"pay.py", 2, policy.Major, "The refund is doubled", "It pays twice.", "    pay(amount * 2)", "    pay(amount)"}
	minor = defect{"log.py", 2, policy.Minor, "The card is logged", "It leaks.", "    print(card)", ""}
	nit   = defect{"name.py", 2, policy.Nit, "The name is vague", "Rename it.", "    thing = 1", ""}
	// clean is a change with no defect.
	clean = files{"tax.py": "def tax(amount):\n    return amount // 5\n"}
)

// holding returns a change that has each defect in a file of its own.
func holding(defects ...defect) files {
	change := files{}
	for _, d := range defects {
		change[d.Path] = "def run():\n" + d.Quote + "\n    return None\n"
	}
	return change
}

// filler returns about that many bytes of source, of which every line holds the name.
func filler(name string, size int) string {
	var text strings.Builder
	for n := 0; text.Len() < size; n++ {
		fmt.Fprintf(&text, "%s_%d = %q\n", name, n, strings.Repeat("word ", 40))
	}
	return text.String()
}

// bulk returns a change of n files of 8 KB.
func bulk(n int) files {
	change := files{}
	for i := range n {
		change[fmt.Sprintf("bulk/%d.py", i)] = filler(fmt.Sprint("bulk", i), 8000)
	}
	return change
}

// script answers a request, or returns nil to leave it to the default.
type script func(llmtest.Request) *llmtest.Answer

// model reports the known defects, confirms every finding and answers every question, unless a script says
// otherwise. It goes by the tools offered and by the source shown, never by the wording of a prompt.
type model struct {
	*llmtest.Server
	t *testing.T

	mu     sync.Mutex
	script script
}

func startModel(t *testing.T) *model {
	m := &model{t: t}
	m.Server = llmtest.Start(m.answer)
	t.Cleanup(m.Close)
	return m
}

func (m *model) play(s script) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script = s
}

// hold keeps every request waiting until release is called. Reached is closed by the first.
func (m *model) hold() (reached <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	arrive, release := sync.OnceFunc(func() { close(arrived) }), sync.OnceFunc(func() { close(released) })
	m.t.Cleanup(release)
	m.play(func(llmtest.Request) *llmtest.Answer {
		arrive()
		<-released
		return nil
	})
	return arrived, release
}

// during calls act once, while the model answers its next request.
func (m *model) during(act func()) {
	once := sync.OnceFunc(act)
	m.play(func(llmtest.Request) *llmtest.Answer {
		once()
		return nil
	})
}

// reports makes the model report the defects in every reading, shown or not.
func (m *model) reports(defects ...defect) {
	m.play(func(r llmtest.Request) *llmtest.Answer {
		if r.Submit() != "submit_findings" {
			return nil
		}
		return findings(defects...)
	})
}

// shown counts the requests so far that hold the text.
func (m *model) shown(text string) int {
	return len(slices.DeleteFunc(m.Requests(), func(r llmtest.Request) bool { return !strings.Contains(r.Text(), text) }))
}

func (m *model) answer(r llmtest.Request) llmtest.Answer {
	m.mu.Lock()
	s := m.script
	m.mu.Unlock()
	if s != nil {
		if answer := s(r); answer != nil {
			return *answer
		}
	}
	switch text := r.Text(); r.Submit() {
	case "submit_findings":
		return *findings(slices.DeleteFunc([]defect{major, minor, nit}, func(d defect) bool { return !strings.Contains(text, d.Quote) })...)
	case "submit_verification":
		return *call(r.Submit(), map[string]any{"confirmed": true, "reason": "It does.", "quote": ""})
	case "submit_duplicates":
		return *call(r.Submit(), map[string]any{"groups": []any{}})
	case "submit_pr_description":
		step := map[string]any{"title": "The rate", "explanation": "A fifth.", "path": "tax.py", "line": 1, "end_line": 2}
		return *call(r.Submit(), map[string]any{"title": "Add tax", "summary": "It adds tax.", "tour": []any{step}, "risks": []any{}})
	}
	cited := map[string]any{"path": major.Path, "line": major.Line, "quote": major.Quote}
	return *call(r.Submit(), map[string]any{"answer": "Because of the factor.", "citations": []any{cited}})
}

func findings(defects ...defect) *llmtest.Answer {
	return call("submit_findings", map[string]any{"summary": "It changes the shop.", "findings": append([]defect{}, defects...)})
}

func call(tool string, arguments map[string]any) *llmtest.Answer {
	return new(llmtest.Call(tool, string(must(json.Marshal(arguments)))))
}
