package llm

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestSendsNothingUnasked(t *testing.T) {
	const schema = `{"type":"object","properties":{"for":{"type":"string"}}}`
	for api, want := range map[API]string{
		Chat: `{"model":"some-model","stream":false,
			"messages":[{"role":"system","content":"Review."},{"role":"user","content":"a < b"}],
			"tools":[{"type":"function","function":{"name":"search","description":"Finds text.","parameters":` + schema + `}}]}`,
		Responses: `{"model":"some-model","store":false,"include":["reasoning.encrypted_content"],
			"instructions":"Review.","input":[{"role":"user","content":"a < b"}],
			"tools":[{"type":"function","strict":false,"name":"search","description":"Finds text.","parameters":` + schema + `}]}`,
	} {
		server := answering(fine)
		complete(t, newClient(t, Config{API: api}, server), ask("a < b"))
		wantJSON(t, server.seen[0].body.encode(), want)
	}
}

func TestSendsSamplingSettingsEvenIfZero(t *testing.T) {
	server := answering(fine)
	for _, api := range []API{Chat, Responses} {
		complete(t, newClient(t, Config{API: api, Temperature: new(0.0), Reasoning: "xhigh"}, server), ask("hi"))
	}
	chat, responses := server.seen[0].body, server.seen[1].body
	wantJSON(t, chat["temperature"], `0`)
	wantJSON(t, chat["reasoning_effort"], `"xhigh"`)
	wantJSON(t, responses["temperature"], `0`)
	wantJSON(t, responses["reasoning"], `{"effort":"xhigh"}`)
}

func TestProviders(t *testing.T) {
	for _, c := range []struct {
		base, path        string
		cacheKey, plugins bool
	}{
		{base: "https://api.openai.com/v1", path: "/responses", cacheKey: true},
		{base: "https://eu.api.openai.com/v1", path: "/responses", cacheKey: true},
		{base: "https://api.openai.com.model.test/v1", path: "/chat/completions"},
		{base: "https://resource.openai.azure.com/openai/v1/", path: "/chat/completions"},
		{base: "https://api.anthropic.com/v1/", path: "/chat/completions"},
		{base: "https://openrouter.ai/api/v1", path: "/chat/completions", plugins: true},
	} {
		server := answering(fine)
		complete(t, newClient(t, Config{BaseURL: c.base, Model: "my.deployment:1"}, server), ask("hi"))
		seen := server.seen[0]
		if seen.url != strings.TrimSuffix(c.base, "/")+c.path || seen.header.Get("Authorization") != "Bearer "+testKey {
			t.Errorf("%s: sent to %s with %v", c.base, seen.url, seen.header)
		}
		if present(seen.body["prompt_cache_key"]) != c.cacheKey || present(seen.body["plugins"]) != c.plugins {
			t.Errorf("%s: sent %s", c.base, seen.body.encode())
		}
		wantJSON(t, seen.body["model"], `"my.deployment:1"`)
		if c.plugins {
			wantJSON(t, seen.body["plugins"], `[{"id":"context-compression","enabled":false}]`)
		}
	}
}

func TestLocalServerNeedsNoKey(t *testing.T) {
	server := answering(fine)
	client, err := New(Config{BaseURL: "http://model.test/v1", Model: "m", HTTP: &http.Client{Transport: server}})
	if err != nil {
		t.Fatal(err)
	}
	complete(t, client, ask("hi"))
	if got := server.seen[0].header.Get("Authorization"); got != "" {
		t.Errorf("sent the credential %q", got)
	}
}

func TestCacheKeyFollowsTheStablePart(t *testing.T) {
	otherSystem, otherTools := ask("a"), ask("a")
	otherSystem.System, otherTools.Tools = "Describe.", nil
	if key := cacheKey(ask("a")); key != cacheKey(ask("b")) || key == cacheKey(otherSystem) || key == cacheKey(otherTools) {
		t.Error("the key must depend on the system prompt and the tools, and on nothing else")
	}
}

func TestModelsThatTheSDKKnows(t *testing.T) {
	for _, c := range []struct {
		config Config
		want   Cause
	}{
		{Config{Model: "gpt-6-astra"}, NeedsResponses},
		{Config{Model: "gpt-6-sol", Reasoning: "minimal"}, BadSampling},
		{Config{Model: "gpt-6-astra", API: Responses}, ""},
		{Config{Model: "gpt-6-sol", Reasoning: "none"}, ""},
		{Config{Model: "o3"}, ""},
		{Config{Model: "gpt-5.4", Temperature: new(0.2)}, ""}, // the provider decides
		{Config{Model: "a-model-of-next-year"}, ""},
	} {
		server := answering(fine)
		reply, err := newClient(t, c.config, server).Complete(t.Context(), ask("hi"))
		if c.want == "" && err != nil {
			t.Errorf("%+v: %v", c.config, err)
		}
		if c.want != "" && (!wantCause(t, err, c.want).Lasting() || len(server.seen) != 0 || reply.Usage != Usage{}) {
			t.Errorf("%+v: want a lasting error and no request", c.config)
		}
	}
}

func TestBadToolsAreNotSent(t *testing.T) {
	server := answering(fine)
	for _, tool := range []Tool{{Name: "a.b"}, {Name: strings.Repeat("a", 65)}, {}, {Name: "a", Schema: []byte("{")}} {
		_, err := newClient(t, Config{}, server).Complete(t.Context(), Request{Tools: []Tool{tool}})
		_ = wantCause(t, err, BadRequest)
	}
	if len(server.seen) != 0 {
		t.Error("a request was sent")
	}
}

func TestUsage(t *testing.T) {
	want := Usage{Requests: 1, Input: 100, Cached: 60, Output: 30, Reasoning: 20}
	for name, usage := range map[string]string{
		"chat": `{"prompt_tokens":100,"completion_tokens":30,"total_tokens":130,
			"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":40},"completion_tokens_details":{"reasoning_tokens":20}}`,
		"responses": `{"input_tokens":100,"output_tokens":30,"total_tokens":130,
			"input_tokens_details":{"cached_tokens":60},"output_tokens_details":{"reasoning_tokens":20}}`,
		"cache apart": `{"prompt_tokens":40,"completion_tokens":30,
			"prompt_tokens_details":{"cached_tokens":60},"completion_tokens_details":{"reasoning_tokens":20}}`,
		"Anthropic's fields apart": `{"prompt_tokens":10,"completion_tokens":30,"cache_read_input_tokens":60,"cache_creation_input_tokens":30,
			"completion_tokens_details":{"reasoning_tokens":20}}`,
		"Anthropic's fields inside": `{"prompt_tokens":100,"completion_tokens":30,"cache_read_input_tokens":60,"cache_creation_input_tokens":30,
			"prompt_tokens_details":{"cached_tokens":60},"completion_tokens_details":{"reasoning_tokens":20}}`,
		"reasoning only in the total": `{"prompt_tokens":100,"completion_tokens":10,"total_tokens":130,
			"prompt_tokens_details":{"cached_tokens":60},"completion_tokens_details":{"reasoning_tokens":20}}`,
	} {
		if got := complete(t, newClient(t, Config{}, answering(withUsage(usage))), ask("hi")).Usage; got != want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	if sum := want.Add(want); sum != (Usage{2, 200, 120, 60, 40}) || sum.Total() != 260 {
		t.Errorf("twice the usage is %+v", sum)
	}
}

func TestMissingUsageIsEstimated(t *testing.T) {
	request := ask(source(100))
	for _, usage := range []string{`null`, `"unknown"`, `{"prompt_tokens":0,"prompt_tokens_details":null}`, `{"prompt_tokens":-1}`} {
		got := complete(t, newClient(t, Config{}, answering(withUsage(usage))), request).Usage
		if got.Input != int64(request.Estimate()) || got.Output <= 0 {
			t.Errorf("%s: got %+v", usage, got)
		}
	}
}

func BenchmarkComplete30KB(b *testing.B) {
	request, body := ask(source(400)[:30_000]), []byte(counted(9000, 10).body)
	client := newClient(b, Config{}, transportFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, nil
	}))
	b.ReportAllocs()
	for b.Loop() {
		complete(b, client, request)
	}
}
