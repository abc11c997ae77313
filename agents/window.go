package agents

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"everyline/agents/llm"
	"everyline/digest"
)

// MaxToolChars caps what the model sees of any one tool result, whatever its window.
const MaxToolChars = 120_000

// Window shares out a model's context. All figures but PageChars are tokens.
type Window struct {
	Total        int
	Prompt       int // all that a request may hold; the rest is for the answer and its reasoning
	Instructions int
	PageChars    int
}

// NewWindow shares out a window of that many tokens.
func NewWindow(total int) Window {
	const mostForAnswer, charsPerToken = 32_000, 3
	return Window{
		Total:        total,
		Prompt:       total - min(total/4, mostForAnswer),
		Instructions: total / 10,
		PageChars:    min(total/8*charsPerToken, MaxToolChars),
	}
}

// Room returns the tokens that a prompt may spend on its own material, given a request that holds none yet. A third of
// what is left is kept free for tool results.
func (w Window) Room(bare llm.Request) int {
	return (w.Prompt - w.Instructions - bare.Estimate()) * 2 / 3
}

// FewestRoom is the least room that still shows a function whole.
const FewestRoom = 500

// Refuse returns the refusal for a window that leaves too little room, and otherwise nil.
func (w Window) Refuse(room int) *digest.Refusal {
	if room >= FewestRoom {
		return nil
	}
	return &digest.Refusal{
		Cause:   digest.CauseWindow,
		Message: fmt.Sprintf("a window of %s tokens leaves no room for a diff", humanize.Comma(int64(w.Total))),
		Remedy:  "Run the model with a context of 8,192 tokens or more, and set EVERYLINE_MODEL_CONTEXT to it.",
	}
}

// Budget is the tokens that are left under the tightest limit.
type Budget struct {
	Tokens int64
	Name   string // of the limit: "the task's budget"
	Remedy string // how to lift it
}

// Refuse returns the refusal for a reading that would take more tokens than are left, and otherwise nil.
func (b Budget) Refuse(tokens int64) *digest.Refusal {
	if tokens <= b.Tokens {
		return nil
	}
	return &digest.Refusal{
		Cause: digest.CauseBudget, Remedy: b.Remedy,
		Message: fmt.Sprintf("reading the change takes about %s tokens, and %s has %s left", humanize.Comma(tokens), b.Name, humanize.Comma(max(b.Tokens, 0))),
	}
}
