// Package agents is the one model loop, with the tools that it can offer.
//
// A conversation is offered exactly one submit_ tool and counts only if it ends in a valid call of it. Prose, an
// answer that was cut off and arguments that do not fit get a few repairs and then fail; nothing is ever taken for
// an empty result. A conversation that succeeds leaves a Receipt, which stands in for it for as long as everything
// that it depended on is unchanged.
package agents

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"everyline/agents/llm"
	"everyline/digest"
)

const (
	maxRepairs = 2
	// maxLookups is how many turns may call tools; after that only the submission is left.
	maxLookups    = 12
	parallelCalls = 4
)

// ParallelConversations bounds the prompts that one task holds in memory. The model client decides how many are sent
// at once.
const ParallelConversations = 256

// Model is a language model.
type Model interface {
	Complete(context.Context, llm.Request) (llm.Reply, error)
	Window() int
	// Identity differs between any two models or settings that could answer differently.
	Identity() string
}

// ErrNoSubmission marks a conversation in which the model never made a valid submission.
var ErrNoSubmission = errors.New("the model made no valid submission")

// Conversation is one job for the model, whose answer is a T.
type Conversation[T any] struct {
	Label  string        // for people, in the run's history
	Paths  []digest.Path // the files whose diff it reads, for the same
	Sizes  []int         // how much of each
	System string
	Prompt string
	Tools  []Tool
	Submit Submission[T]
	// Object, if set, says what is amiss in a valid submission. The model is asked once to mend that, and its last
	// valid submission stands either way.
	Object  func(context.Context, T) (string, error)
	Session *Session
}

// Request returns the conversation's first request.
func (c Conversation[T]) Request() llm.Request {
	request := llm.Request{System: c.System, Messages: []llm.Message{{Role: llm.User, Text: c.Prompt}}}
	for _, tool := range c.Tools {
		request.Tools = append(request.Tools, tool.spec().Tool)
	}
	request.Tools = append(request.Tools, c.Submit.spec().Tool)
	return request
}

// converse returns the valid submission and the turns that led to it.
func converse[T any](ctx context.Context, model Model, c Conversation[T]) (Receipt, error) {
	receipt, err := loop(ctx, model, c)
	if receipt.Submission != nil && TooMuch(err) && c.Session == nil {
		err = nil // only the mending failed
	}
	return receipt, err
}

func loop[T any](ctx context.Context, model Model, c Conversation[T]) (Receipt, error) {
	window, submit := NewWindow(model.Window()), c.Submit.spec().Name
	past, receipt := history{opening: c.Request()}, Receipt{Label: c.Label, Paths: c.Paths, Sizes: c.Sizes}
	session, atOnce := Session{Turns: maxLookups}, parallelCalls
	if c.Session != nil {
		session, atOnce, past.exchanges = *c.Session, 1, slices.Clone(c.Session.Earlier)
	}
	for repairs := 0; ; {
		request := past.request(0)
		if c.Session != nil {
			request = past.compacted(window)
		}
		reply, err := model.Complete(ctx, request)
		receipt.Usage, receipt.PromptTokens = receipt.Usage.Add(reply.Usage), reply.Usage.Input
		if err != nil {
			return receipt, err
		}
		turn := Turn{Text: reply.Message.Text}
		var answers []llm.Message
		var objection string
		arguments, fault := c.judge(reply, len(past.exchanges) < session.Turns)
		switch {
		case arguments != nil:
			if c.Object != nil && receipt.Submission == nil {
				value, _ := c.Submit.decode(arguments)
				objection, err = c.Object(ctx, value)
			}
			if receipt.Submission = arguments; objection != "" {
				answers = repair(reply.Message, fmt.Sprintf("Mend this, and call %s again in full:\n%s", submit, objection))
			}
		case fault == "":
			room := window.Prompt - request.Estimate() - llm.Request{Messages: []llm.Message{reply.Message}}.Estimate()
			if answers, turn.Steps, err = runCalls(ctx, c.Tools, reply.Message.Calls, room, atOnce); c.Session != nil {
				repairs = 0
			}
		case repairs == maxRepairs:
			err = fmt.Errorf("%w: %s", ErrNoSubmission, fault)
		default:
			repairs++
			answers = repair(reply.Message, fmt.Sprintf("Nothing counts until %s is accepted, and %s. %s", submit, fault, c.urge()))
		}
		exchange := append(Exchange{reply.Message}, answers...)
		receipt.Turns, past.exchanges = append(receipt.Turns, turn), append(past.exchanges, exchange)
		if err == nil && session.Observe != nil {
			err = session.Observe(ctx, exchange)
		}
		if err != nil || answers == nil {
			return receipt, err
		}
	}
}

// judge returns a reply's valid submission, or what is wrong with the reply. With neither, its calls are to be run.
func (c Conversation[T]) judge(reply llm.Reply, turnsLeft bool) (arguments json.RawMessage, fault string) {
	switch submitted := callsOf(reply.Message, c.Submit.spec().Name); {
	case reply.Cut:
		return nil, "the answer was cut off"
	case len(submitted) > 1:
		return nil, "it was called more than once; put everything in one call"
	case len(submitted) == 1 && len(reply.Message.Calls) > 1 && c.Session != nil:
		return nil, "it must be called alone; none of these calls ran"
	case len(submitted) == 1:
		arguments, err := c.Submit.check(submitted[0].Arguments)
		if err != nil {
			return nil, "its arguments are not valid: " + err.Error()
		}
		return arguments, ""
	case len(reply.Message.Calls) == 0:
		return nil, "the answer called no tool"
	case !turnsLeft:
		return nil, "there are no turns left for other tools"
	}
	return nil, ""
}

func (c Conversation[T]) urge() string {
	if c.Session != nil {
		return "Go on with the work if you can, and call it when you are done."
	}
	return "Call it now, concisely and in full."
}

func callsOf(m llm.Message, name string) []llm.Call {
	var calls []llm.Call
	for _, call := range m.Calls {
		if call.Name == name {
			calls = append(calls, call)
		}
	}
	return calls
}

// repair answers a faulty message. Providers require a result for each call that it made.
func repair(m llm.Message, text string) []llm.Message {
	if len(m.Calls) == 0 {
		return []llm.Message{{Role: llm.User, Text: text}}
	}
	results := make([]llm.Message, len(m.Calls))
	for i, call := range m.Calls {
		results[i] = llm.Message{Role: llm.ToolResult, CallID: call.ID, Text: text}
	}
	return results
}

// runCalls runs one turn's calls, and withholds the results for which the window has no room.
func runCalls(ctx context.Context, tools []Tool, calls []llm.Call, room, atOnce int) ([]llm.Message, []Step, error) {
	texts := make([]string, len(calls))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, call := range calls {
		group.Go(func() (err error) {
			texts[i], err = runCall(ctx, tools, call.Name, call.Arguments)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	results, steps := make([]llm.Message, len(calls)), make([]Step, len(calls))
	for i, call := range calls {
		steps[i] = Step{Tool: call.Name, Arguments: call.Arguments, Result: hashOf(texts[i])}
		if llm.Estimate(texts[i]) > room {
			texts[i], steps[i].Result = "This result does not fit in the conversation. Ask for fewer lines, or submit.", ""
		}
		room -= llm.Estimate(texts[i])
		results[i] = llm.Message{Role: llm.ToolResult, CallID: call.ID, Text: texts[i]}
	}
	return results, steps, nil
}

// Submission is the tool that ends a conversation, with arguments of type T.
type Submission[T any] struct{ spec func() *spec }

// NewSubmission returns the submit_ tool of that name in package prompts.
func NewSubmission[T any](name string) Submission[T] { return Submission[T]{loadSpec(name)} }

// check returns the arguments, compacted, if they fit both the schema and T.
func (s Submission[T]) check(arguments string) (json.RawMessage, error) {
	compact, err := s.spec().check(arguments)
	if err == nil {
		_, err = s.decode(compact)
	}
	return compact, err
}

func (s Submission[T]) accepts(arguments json.RawMessage) bool {
	_, err := s.check(string(arguments))
	return err == nil
}

func (Submission[T]) decode(arguments json.RawMessage) (value T, err error) {
	err = json.Unmarshal(arguments, &value)
	return value, err
}
