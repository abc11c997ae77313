package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"everyline/agents"
	"everyline/agents/llm"
)

const (
	probeSystem = "The message holds lines that begin with CODE, among other text. Call submit_codes once, with the number on each of those lines."
	toolsRemedy = "Set EVERYLINE_MODEL to a model that can call tools, on a server that has tool calls switched on."
)

var probeTool = llm.Tool{
	Name: "submit_codes", Description: "Submit the numbers that follow CODE.",
	Schema: json.RawMessage(`{"type":"object","properties":{"codes":{"type":"array","items":{"type":"integer"}}},"required":["codes"]}`),
}

// Model checks that the model calls a tool, and that it reads a prompt as large as a review's can be. The second
// check is paid for like such a prompt.
func Model(open func() (*llm.Client, error)) []Check {
	var model *llm.Client
	return []Check{
		{Name: "model", Run: func(ctx context.Context) Outcome {
			var err error
			if model, err = open(); err != nil {
				return Fail(err.Error(), "Set EVERYLINE_MODEL and OPENAI_API_KEY, and OPENAI_BASE_URL for a provider other than OpenAI.")
			}
			return toolCall(ctx, model)
		}},
		{Name: "context", Needs: "model", Run: func(ctx context.Context) Outcome { return contextSize(ctx, model) }},
	}
}

func toolCall(ctx context.Context, model *llm.Client) Outcome {
	switch found, err := probe(ctx, model, ""); {
	case err != nil:
		return modelFailure(err)
	case !found.called:
		return Fail(model.Model()+" answered without calling the tool", toolsRemedy)
	case !found.whole:
		return Fail(model.Model()+" called the tool with the wrong arguments", toolsRemedy)
	}
	return Pass(model.Model() + " called a tool")
}

func contextSize(ctx context.Context, model *llm.Client) Outcome {
	const remedy = "Set EVERYLINE_MODEL_CONTEXT to the context size that the model runs with. For Ollama, that is OLLAMA_CONTEXT_LENGTH."
	const leastWindow = 8192
	window := humanize.Comma(int64(model.Window()))
	if model.Window() < leastWindow {
		return Fail("a window of "+window+" tokens leaves little or no room for a diff",
			"Run the model with a context of 8,192 tokens or more, and set EVERYLINE_MODEL_CONTEXT to it.")
	}
	room := agents.NewWindow(model.Window()).Prompt - probeRequest("", [3]int{}).Estimate()
	switch found, err := probe(ctx, model, filler(room/2)); {
	case errors.Is(err, llm.ErrOverflow):
		return Fail("a prompt for a window of "+window+" tokens is too large for the model, or for its tokens a minute", remedy)
	case errors.Is(err, llm.ErrShortened):
		return Fail("the server silently dropped part of a prompt for a window of "+window+" tokens", remedy)
	case err != nil:
		return modelFailure(err)
	case !found.whole:
		return Fail("the model did not find the start, middle and end of a prompt for a window of "+window+" tokens", remedy)
	default:
		return Pass(fmt.Sprintf("read a prompt of %s tokens whole, for a window of %s", humanize.Comma(found.tokens), window))
	}
}

func modelFailure(err error) Outcome {
	if failure, ok := errors.AsType[*llm.Error](err); ok {
		return Fail(failure.Error(), failure.Remedy())
	}
	return Fail(err.Error(), "Try again later. If it lasts, check the account's rate limits and EVERYLINE_MODEL_TPM.")
}

type probed struct {
	called bool
	whole  bool  // every code came back
	tokens int64 // of the prompt
}

// probe asks for three codes, with the padding between each two. A server that reports no usage shows a loss only so.
func probe(ctx context.Context, model *llm.Client, padding string) (probed, error) {
	var codes [3]int
	for i := range codes {
		codes[i] = 100_000 + rand.N(900_000)
	}
	reply, err := model.Complete(ctx, probeRequest(padding, codes))
	var arguments string
	for _, call := range reply.Message.Calls {
		if call.Name == probeTool.Name && json.Valid([]byte(call.Arguments)) {
			arguments += call.Arguments
		}
	}
	lost := slices.ContainsFunc(codes[:], func(code int) bool { return !strings.Contains(arguments, fmt.Sprint(code)) })
	return probed{called: len(reply.Message.Calls) > 0, whole: !lost, tokens: reply.Usage.Input}, err
}

func probeRequest(padding string, codes [3]int) llm.Request {
	text := fmt.Sprintf("CODE %06d\n%sCODE %06d\n%sCODE %06d\n", codes[0], padding, codes[1], padding, codes[2])
	return llm.Request{System: probeSystem, Messages: []llm.Message{{Role: llm.User, Text: text}}, Tools: []llm.Tool{probeTool}}
}

// filler returns about that many tokens of something like a diff, so that its estimate errs as a review's does.
func filler(tokens int) string {
	var text strings.Builder
	for i := 0; ; i++ {
		line := fmt.Sprintf("+\tif total, err = add(total, items[%d].price); err != nil { return err }\n", i)
		if tokens -= llm.Estimate(line); tokens < 0 {
			return text.String()
		}
		text.WriteString(line)
	}
}
