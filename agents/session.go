package agents

import (
	"context"
	"fmt"
	"strings"

	"everyline/agents/llm"
)

// Session makes a conversation a long one, whose tools change things. Its calls run one after another, its oldest
// exchanges give way when the window fills, and no receipt can stand in for it.
type Session struct {
	Turns   int        // that may call tools
	Earlier []Exchange // to go on from
	// Observe is told of each exchange before the next begins. An error ends the conversation.
	Observe func(context.Context, Exchange) error
}

// Exchange is one message of the model's, and then what it was answered.
type Exchange []llm.Message

// Work holds a conversation that has a Session.
func Work[T any](ctx context.Context, model Model, c Conversation[T]) (value T, err error) {
	receipt, err := converse(ctx, model, c)
	if err != nil {
		return value, err
	}
	return c.Submit.decode(receipt.Submission)
}

// history is what a conversation has said so far.
type history struct {
	opening   llm.Request
	exchanges []Exchange
	dropped   int // how many of them, from the first, are only recapped
}

// request returns the next request, with a recap of at most room tokens.
func (h *history) request(room int) llm.Request {
	request := h.opening
	request.Messages = []llm.Message{{Role: llm.User, Text: h.opening.Messages[0].Text + recap(h.exchanges[:h.dropped], room)}}
	for _, exchange := range h.exchanges[h.dropped:] {
		request.Messages = append(request.Messages, exchange...)
	}
	return request
}

// compacted is request, after dropping exchanges if the window is filling. It drops many at once, so that the provider's
// cache of the prompt lasts for many turns. Whole exchanges go, as providers sign the messages that they wrote.
func (h *history) compacted(w Window) llm.Request {
	request := h.request(w.Instructions)
	size := request.Estimate()
	if size <= w.Prompt*3/4 {
		return request
	}
	for size += w.Instructions; size > w.Prompt/2 && h.dropped < len(h.exchanges)-1; h.dropped++ {
		size -= llm.Request{Messages: h.exchanges[h.dropped]}.Estimate()
	}
	return h.request(w.Instructions)
}

// recap lists what the model said and called, the latest of it if not all fits.
func recap(exchanges []Exchange, room int) string {
	if len(exchanges) == 0 {
		return ""
	}
	const saidChars, callChars = 600, 200
	var lines []string
	for _, exchange := range exchanges {
		if said := strings.Join(strings.Fields(exchange[0].Text), " "); said != "" {
			lines = append(lines, "You said: "+Clip(said, saidChars)+"\n")
		}
		for _, call := range exchange[0].Calls {
			lines = append(lines, fmt.Sprintf("You called %s %s\n", call.Name, Clip(strings.Join(strings.Fields(call.Arguments), " "), callChars)))
		}
	}
	first := len(lines)
	for ; first > 0 && llm.Estimate(lines[first-1]) <= room; first-- {
		room -= llm.Estimate(lines[first-1])
	}
	return "\n## Earlier in this conversation\n\nThe results are no longer shown. diff_digest and review_read show the work as it stands.\n\n" + strings.Join(lines[first:], "")
}
