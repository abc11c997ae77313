package agents

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"everyline/agents/llm"
	"everyline/digest"
)

// Hash names a text by its content.
type Hash string

func hashOf(parts ...string) Hash {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:", len(part))
		_, _ = io.WriteString(h, part)
	}
	return Hash(hex.EncodeToString(h.Sum(nil)))
}

// Receipt is the record of a conversation that ended in a valid submission.
type Receipt struct {
	// Key covers the scope, the model, the prompts and the tools offered. The tool results are in Turns.
	Key        Hash            `json:"key"`
	Label      string          `json:"label"`
	Paths      []digest.Path   `json:"paths,omitempty"`
	Sizes      []int           `json:"sizes,omitempty"` // of what it read of each path
	Turns      []Turn          `json:"turns,omitempty"`
	Submission json.RawMessage `json:"submission,omitempty"`
	Usage      llm.Usage       `json:"usage"`
	// PromptTokens is the server's count of the last request.
	PromptTokens int64 `json:"prompt_tokens,omitempty"`
	// Divided marks a note in the place of a receipt: this was too much at once, and smaller parts were read instead.
	Divided bool `json:"divided,omitempty"`
	// Reused marks a copy of another task's receipt.
	Reused bool `json:"reused,omitempty"`
}

// Turn is one answer of the model's.
type Turn struct {
	Text  string `json:"text,omitempty"`
	Steps []Step `json:"steps,omitempty"`
}

// Step is one tool call. Its result is kept as a hash, as the pinned commits can give it again.
type Step struct {
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
	Result    Hash   `json:"result,omitempty"` // absent if the model was not shown it
}

// Receipts keeps receipts.
type Receipts interface {
	// Load returns the latest receipt under a key that the task may use, marked Reused if it is another task's.
	Load(ctx context.Context, key Hash) (Receipt, bool, error)
	// Save makes a receipt part of the task's record.
	Save(ctx context.Context, r Receipt) error
}

// NoReceipts keeps nothing, for conversations that belong to no task.
type NoReceipts struct{}

// Load implements Receipts.
func (NoReceipts) Load(context.Context, Hash) (Receipt, bool, error) { return Receipt{}, false, nil }

// Save implements Receipts.
func (NoReceipts) Save(context.Context, Receipt) error { return nil }

// Runner holds conversations for one task.
type Runner struct {
	Model    Model
	Receipts Receipts
	// Scope names the repository and pull request. No receipt is used outside its scope.
	Scope string
}

// ErrDivided says that a conversation was found too large before; see Divide.
var ErrDivided = errors.New("the conversation was divided")

// Outcome is a conversation's answer.
type Outcome[T any] struct {
	Value  T
	Reused bool // an earlier task paid for it
	// PromptTokens is the server's count of the last request; it is set beside an error too.
	PromptTokens int64
}

// Converse returns the answer to a conversation: from its receipt if that still holds, else from the model.
func Converse[T any](ctx context.Context, r Runner, c Conversation[T]) (Outcome[T], error) {
	key := keyOf(r, c)
	receipt, held, err := recall(ctx, r, key, c)
	switch {
	case err != nil:
		return Outcome[T]{}, err
	case held && receipt.Divided:
		return Outcome[T]{}, ErrDivided
	case !held:
		if receipt, err = converse(ctx, r.Model, c); err != nil {
			return Outcome[T]{PromptTokens: receipt.PromptTokens}, err
		}
		receipt.Key = key
	}
	if !held || receipt.Reused {
		// What was paid for is kept even if the task is being stopped.
		if err := r.Receipts.Save(context.WithoutCancel(ctx), receipt); err != nil {
			return Outcome[T]{}, err
		}
	}
	value, err := c.Submit.decode(receipt.Submission)
	return Outcome[T]{value, receipt.Reused, receipt.PromptTokens}, err
}

// Answered reports whether Converse would answer without the model.
func Answered[T any](ctx context.Context, r Runner, c Conversation[T]) (bool, error) {
	receipt, held, err := recall(ctx, r, keyOf(r, c), c)
	return held && !receipt.Divided, err
}

// Divide notes that a conversation is being replaced by smaller ones, so that a later run goes straight to those.
func Divide[T any](ctx context.Context, r Runner, c Conversation[T]) error {
	return r.Receipts.Save(ctx, Receipt{Key: keyOf(r, c), Label: c.Label, Divided: true})
}

func keyOf[T any](r Runner, c Conversation[T]) Hash {
	parts := []string{r.Scope, r.Model.Identity(), c.System, c.Prompt}
	for _, tool := range c.Request().Tools {
		parts = append(parts, tool.Name, tool.Description, string(tool.Schema))
	}
	return hashOf(parts...)
}

// recall loads a receipt and makes its tool calls again. It holds only if its submission is valid and each result
// is what the model saw.
func recall[T any](ctx context.Context, r Runner, key Hash, c Conversation[T]) (Receipt, bool, error) {
	receipt, found, err := r.Receipts.Load(ctx, key)
	if err != nil || !found {
		return Receipt{}, false, err
	}
	if valid := receipt.Divided || c.Submit.accepts(receipt.Submission); !valid {
		return Receipt{}, false, nil
	}
	for _, turn := range receipt.Turns {
		for _, step := range turn.Steps {
			if step.Result == "" {
				continue
			}
			if text, err := runCall(ctx, c.Tools, step.Tool, step.Arguments); err != nil || hashOf(text) != step.Result {
				return Receipt{}, false, err
			}
		}
	}
	return receipt, true, nil
}
