package llmtest_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
)

func eachAPI(t *testing.T, script func(llmtest.Request) llmtest.Answer, test func(*testing.T, *llm.Client, *llmtest.Server)) {
	t.Helper()
	for _, api := range []llm.API{llm.Chat, llm.Responses} {
		t.Run(string(api), func(t *testing.T) {
			server := llmtest.Start(script)
			t.Cleanup(server.Close)
			client, err := llm.New(llm.Config{BaseURL: server.URL, Model: "scripted", API: api, Backoff: time.Millisecond})
			if err != nil {
				t.Fatal(err)
			}
			test(t, client, server)
			for _, request := range server.Requests() {
				if request.API != api {
					t.Errorf("a request came over %s", request.API)
				}
			}
		})
	}
}

func ask(text string) llm.Request {
	return llm.Request{Messages: []llm.Message{{Role: llm.User, Text: text}}}
}

func TestScriptSeesTheConversation(t *testing.T) {
	script := func(r llmtest.Request) llmtest.Answer {
		if r.Turn() == 0 {
			return llmtest.Answer{Text: "Looking.", Calls: []llm.Call{{Name: "search", Arguments: `{"for":"a"}`}, {Name: "search", Arguments: `{}`}}}
		}
		return llmtest.Call(r.Submit(), `{"ok":true}`)
	}
	eachAPI(t, script, func(t *testing.T, client *llm.Client, server *llmtest.Server) {
		request := ask("the diff")
		request.System = "the rules"
		schema := json.RawMessage(`{"type":"object"}`)
		request.Tools = []llm.Tool{{Name: "search", Description: "Finds text.", Schema: schema}, {Name: "submit_it", Schema: schema}}
		first, err := client.Complete(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		request.Messages = append(request.Messages, first.Message)
		for _, call := range first.Message.Calls {
			request.Messages = append(request.Messages, llm.Message{Role: llm.ToolResult, CallID: call.ID, Text: "a match"})
		}
		second, err := client.Complete(t.Context(), request)
		if err != nil || len(second.Message.Calls) != 1 || second.Message.Calls[0].Name != "submit_it" {
			t.Fatalf("got %+v, %v", second.Message, err)
		}

		got := server.Requests()[1]
		request.Messages[1].Native = nil
		if want := (llmtest.Request{API: got.API, System: request.System, Messages: request.Messages, Tools: request.Tools}); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
		for _, part := range []string{"the rules", "the diff", "Looking.", `{"for":"a"}`, "a match", "Finds text."} {
			if !strings.Contains(got.Text(), part) {
				t.Errorf("Text lacks %q", part)
			}
		}
		if want := int64(len(got.Text()) / 4); second.Usage.Input != want {
			t.Errorf("reported %d prompt tokens, want %d", second.Usage.Input, want)
		}
	})
}

func TestScriptedFaults(t *testing.T) {
	answers := map[string]llmtest.Answer{
		"cut":    {Calls: []llm.Call{{Name: "search", Arguments: `{"fo`}}, Cut: true},
		"empty":  {},
		"status": {Status: http.StatusUnauthorized},
		"body":   {Body: `{"error":{"message":"no credit","code":402}}`},
		"header": {Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"120"}}},
		"count":  {Text: "Fine.", PromptTokens: 3},
	}
	script := func(r llmtest.Request) llmtest.Answer { return answers[strings.Fields(r.Text())[0]] }
	eachAPI(t, script, func(t *testing.T, client *llm.Client, _ *llmtest.Server) {
		if reply, err := client.Complete(t.Context(), ask("cut")); err != nil || !reply.Cut || reply.Message.Calls[0].Arguments != `{"fo` {
			t.Errorf("cut: got %+v, %v", reply, err)
		}
		if reply, err := client.Complete(t.Context(), ask("empty")); err != nil || reply.Message.Text != "" {
			t.Errorf("empty: got %+v, %v", reply, err)
		}
		for name, want := range map[string]llm.Cause{"status": llm.Credentials, "body": llm.Quota} {
			_, err := client.Complete(t.Context(), ask(name))
			if failure, ok := errors.AsType[*llm.Error](err); !ok || failure.Cause != want {
				t.Errorf("%s: got %v, want %s", name, err, want)
			}
		}
		if _, err := client.Complete(t.Context(), ask(strings.Repeat("count ", 50))); !errors.Is(err, llm.ErrShortened) {
			t.Errorf("count: got %v", err)
		}
		_, err := client.Complete(t.Context(), ask("header"))
		if limited, ok := errors.AsType[*llm.RateLimitError](err); !ok || limited.Wait != 2*time.Minute {
			t.Errorf("header: got %v", err)
		}
	})
}

func TestRefusesWhatProvidersRefuse(t *testing.T) {
	const (
		user   = `{"role":"user","content":"hi"}`
		call   = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]}`
		result = `{"role":"tool","tool_call_id":"a","content":"ok"}`
	)
	server := llmtest.Start(func(llmtest.Request) llmtest.Answer { return llmtest.Answer{Text: "Fine."} })
	defer server.Close()
	for name, items := range map[string][]string{
		"no messages":           {},
		"call without result":   {user, call},
		"result without call":   {user, result},
		"result after the turn": {user, call, user, result},
		"two results":           {user, call, result, result},
		"empty result":          {user, call, `{"role":"tool","tool_call_id":"a"}`},
		"empty assistant":       {user, `{"role":"assistant","content":null}`, user},
		"cut arguments":         {user, strings.Replace(call, `"{}"`, `"{"`, 1), result},
		"not JSON":              {"{"},
		"unpaired in Responses": {user, `{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}`},
	} {
		path, field := "/chat/completions", "messages"
		if strings.HasSuffix(name, "Responses") {
			path, field = "/responses", "input"
		}
		response, err := http.Post(server.URL+path, "application/json", strings.NewReader(`{"`+field+`":[`+strings.Join(items, ",")+`]}`))
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != http.StatusBadRequest {
			t.Errorf("%s: got status %d", name, response.StatusCode)
		}
	}
	if got := server.Requests(); len(got) != 0 {
		t.Errorf("the script saw %+v", got)
	}
}
