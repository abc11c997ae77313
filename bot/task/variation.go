package task

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"everyline/agents"
	"everyline/agents/llm"
	"everyline/digest"
	"everyline/ledger"
	"everyline/prompts"
)

// Variation is how an experiment differs from the live task that it stems from, besides its model and its trusted commit.
type Variation struct {
	Prompts  map[string]string `json:"prompts,omitempty"`  // by file name, in place of ours
	Withheld []string          `json:"withheld,omitempty"` // tools
	Dropped  []string          `json:"dropped,omitempty"`  // context items
	Faults   []int             `json:"faults,omitempty"`   // the numbers, from 1, of the model requests that fail
}

const withoutTool = "without "

// declare sets the inputs that follow from the variation.
func (v Variation) declare(in *ledger.Inputs, c Context) {
	texts := prompts.All()
	maps.Copy(texts, v.Prompts)
	in.Prompts, in.Items, in.Faults = fingerprint(texts), c.items(v.Dropped...), ""
	in.Context = fingerprint(in.Items)
	in.Capabilities = slices.DeleteFunc(in.Capabilities, func(name string) bool { return strings.HasPrefix(name, withoutTool) })
	for _, tool := range v.Withheld {
		in.Capabilities = append(in.Capabilities, withoutTool+tool)
	}
	if len(v.Faults) > 0 {
		in.Faults = fmt.Sprint("requests ", v.Faults)
	}
}

// plain gives an embedded Model a name that does not hide its method of that name.
type plain = Model

// varied is a model whose requests are changed as a variation says.
type varied struct {
	plain
	Variation
	swap     *strings.Replacer
	requests atomic.Int64
}

func (v Variation) of(model Model) Model {
	var pairs []string
	for name, ours := range prompts.All() {
		if theirs, given := v.Prompts[name]; given {
			pairs = append(pairs, ours, theirs)
		}
	}
	return &varied{plain: model, Variation: v, swap: strings.NewReplacer(pairs...)}
}

func (v *varied) Complete(ctx context.Context, request llm.Request) (llm.Reply, error) {
	if slices.Contains(v.Faults, int(v.requests.Add(1))) {
		return llm.Reply{}, &llm.Error{Cause: llm.Unavailable, Message: "a scheduled fault"}
	}
	request.System = v.swap.Replace(request.System)
	request.Tools = slices.DeleteFunc(slices.Clone(request.Tools), func(t llm.Tool) bool { return slices.Contains(v.Withheld, t.Name) })
	reply, err := v.plain.Complete(ctx, request)
	for i, call := range reply.Message.Calls {
		if slices.Contains(v.Withheld, call.Name) { // a model may call what it was not offered
			reply.Message.Calls[i].Name, reply.Message.Native = "withheld_"+call.Name, nil
		}
	}
	return reply, err
}

// recording is the model of a replay. It gives a coding run's messages in order; other conversations are answered by
// their receipts.
type recording struct {
	record   ModelRecord
	receipts map[agents.Hash]agents.Receipt
	messages []llm.Message
}

func newRecording(record ModelRecord, events []ledger.Event) (*recording, error) {
	r := &recording{record: record, receipts: map[agents.Hash]agents.Receipt{}}
	receipts, err := Receipts.In(events)
	if err != nil {
		return nil, err
	}
	for _, receipt := range receipts {
		r.receipts[receipt.Key] = receipt
	}
	turns, err := turnsIn(events)
	for _, turn := range turns {
		r.messages = append(r.messages, turn.Exchange[0])
	}
	return r, err
}

func (r *recording) Model() string    { return r.record.Name }
func (r *recording) Identity() string { return r.record.Identity }
func (r *recording) Window() int      { return r.record.Window }

func (r *recording) Complete(context.Context, llm.Request) (llm.Reply, error) {
	if len(r.messages) == 0 {
		return llm.Reply{}, &digest.Refusal{
			Cause: digest.CauseModel, Message: "the task recorded no answer to a request",
			Remedy: "Its model failed there, or it ran with other prompts. To ask a model: everyline runs branch.",
		}
	}
	reply := llm.Reply{Message: r.messages[0]}
	r.messages = r.messages[1:]
	return reply, nil
}
