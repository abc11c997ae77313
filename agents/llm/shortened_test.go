package llm

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func quarter(text string) int64 { return int64(utf8.RuneCountInString(text) / 4) }

func TestShortenedPrompt(t *testing.T) {
	large, medium := ask(source(400)), ask(source(160))
	client := newClient(t, Config{}, answering(counted(4096, 9)))
	complete(t, client, medium) // too small a loss to prove

	reply, err := client.Complete(t.Context(), large)
	if !errors.Is(err, ErrShortened) || reply.Message.Text != "" || reply.Usage != (Usage{Requests: 1, Input: 4096, Output: 9}) {
		t.Errorf("got %+v, %v", reply, err)
	}
	if _, err := client.Complete(t.Context(), medium); !errors.Is(err, ErrShortened) {
		t.Errorf("at the size that the server is known to cut to, got %v", err)
	}
}

func TestShortenedConversation(t *testing.T) {
	// The first message counts for far more than its floor, so only the first turn's count can show its loss.
	diff, result := strings.Repeat("0123456789", 1000), source(30)
	for name, c := range map[string]struct {
		turns []response
		edit  func(*Request)
		want  error
	}{
		"it grows":                    {turns: []response{counted(5000, 20), counted(5900, 20), counted(6800, 20)}},
		"the first message is gone":   {turns: []response{counted(5000, 20), counted(1000, 20)}, want: ErrShortened},
		"it stays at the window":      {turns: []response{counted(5000, 20), counted(5000, 20)}, want: ErrShortened},
		"a late loss behind thinking": {turns: []response{counted(5000, 3000), counted(8900, 20), counted(4800, 20)}, want: ErrShortened},
		"old reasoning is dropped":    {turns: []response{counted(5000, 3000), counted(8900, 20), counted(6800, 20)}},
		"no count, then one":          {turns: []response{fine, counted(1000, 20)}},
		"a count, then none":          {turns: []response{counted(5000, 20), fine}},
		"the cache is counted apart": {turns: []response{
			counted(5000, 20), withUsage(`{"prompt_tokens":900,"prompt_tokens_details":{"cached_tokens":5000}}`),
		}},
		"the caller trims the history": {
			turns: []response{counted(5000, 20), counted(1000, 20)},
			edit:  func(r *Request) { r.Messages[0].Text = "(trimmed)" },
		},
	} {
		t.Run(name, func(t *testing.T) {
			client, request := newClient(t, Config{}, answering(c.turns...)), ask(diff)
			for range len(c.turns) - 1 {
				request = continued(t, request, complete(t, client, request), result)
			}
			if c.edit != nil {
				c.edit(&request)
			}
			if _, err := client.Complete(t.Context(), request); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}

func TestCountingCharactersIsHonest(t *testing.T) {
	texts := rapid.OneOf(rapid.String(), rapid.StringMatching(`([a-c1é語] ?|[;{']|\n|\t){0,300}`), rapid.Just("\xff\xfe a \x80"))
	rapid.Check(t, func(t *rapid.T) {
		request := Request{System: texts.Draw(t, "system")}
		sent := request.System
		for turn := range rapid.IntRange(1, 5).Draw(t, "turns") {
			text := texts.Draw(t, fmt.Sprint("turn ", turn))
			request.Messages, sent = append(request.Messages, Message{Role: User, Text: text}), sent+"\n"+text
			if least := request.leastTokens(""); least > quarter(sent) {
				t.Fatalf("%d tokens are reported, and %d expected", quarter(sent), least)
			}
			request.Messages = append(request.Messages, Message{Role: Assistant, Native: &Native{PromptBytes: request.size(), PromptTokens: quarter(sent)}})
		}
	})
}
