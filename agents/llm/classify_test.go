package llm

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"
)

func TestFailures(t *testing.T) {
	for name, c := range map[string]struct {
		config Config
		answer response
		want   Cause
	}{
		"401":                  {answer: failing(401, "Incorrect API key provided"), want: Credentials},
		"403":                  {answer: response{status: 403, body: "<html>Forbidden</html>"}, want: Credentials},
		"key in an array":      {answer: response{status: 400, body: `[{"error":{"code":400,"message":"API key not valid."}}]`}, want: Credentials},
		"402":                  {answer: failing(402, "Insufficient credits"), want: Quota},
		"no quota":             {answer: response{status: 429, body: `{"error":{"message":"You exceeded your current quota","code":"insufficient_quota"}}`}, want: Quota},
		"no credit":            {answer: failing(400, "Your credit balance is too low"), want: Quota},
		"404 model":            {answer: response{status: 404, body: `{"error":"model 'x' not found"}`}, want: UnknownModel},
		"404 deployment":       {answer: response{status: 404, body: `{"error":{"code":"DeploymentNotFound","message":"It does not exist."}}`}, want: UnknownModel},
		"404 path":             {answer: response{status: 404, body: "404 page not found"}, want: UnknownEndpoint},
		"vLLM tools":           {answer: response{status: 400, body: `{"object":"error","message":"\"auto\" tool choice requires --enable-auto-tool-choice","code":400}`}, want: ToolsUnsupported},
		"llama.cpp tools":      {answer: failing(500, "tools param requires --jinja flag"), want: ToolsUnsupported},
		"Ollama tools":         {answer: failing(400, "gemma does not support tools"), want: ToolsUnsupported},
		"OpenRouter tools":     {answer: failing(404, "No endpoints found that support tool use."), want: ToolsUnsupported},
		"tools with reasoning": {Config{Reasoning: "low"}, response{status: 400, body: `{"error":{"message":"Function tools with reasoning_effort are not supported for gpt-5.6-sol in /v1/chat/completions.","param":"reasoning_effort","code":null}}`}, NeedsResponses},
		"temperature":          {Config{Temperature: new(0.0)}, failing(400, "Unsupported value: 'temperature' does not support 0"), BadSampling},
		"400":                  {answer: failing(400, "Invalid prompt about temperature"), want: BadRequest},
		"flagged input":        {answer: failing(403, "Your input was flagged"), want: BadRequest},
		"500":                  {answer: failing(500, "Oops"), want: Unavailable},
		"502 without a body":   {answer: response{status: 502}, want: Unavailable},
		"200 with 402":         {answer: response{body: `{"error":{"code":402,"message":"Insufficient credits"}}`}, want: Quota},
		"200 with 400":         {answer: response{body: `{"error":{"type":"invalid_request_error","message":"No."}}`}, want: BadRequest},
		"200 with an error":    {answer: failing(200, "Oops"), want: Unavailable},
		"200 error in choice":  {answer: response{body: `{"choices":[{"message":{"content":"Fi"},"error":{"code":401,"message":"No."}}]}`}, want: Credentials},
		"200 finish error":     {answer: chatting(`{"content":"Fi"}`, "error"), want: Unavailable},
		"200 without choices":  {answer: response{body: `{"choices":[]}`}, want: Unavailable},
		"200 null call":        {answer: chatting(`{"tool_calls":[null]}`, "stop"), want: Unavailable},
		"200 not JSON":         {answer: response{body: "<html>"}, want: Unavailable},
		"200 null":             {answer: response{body: "null"}, want: Unavailable},
		"failed response":      {Config{API: Responses}, response{body: `{"status":"failed","output":[],"error":{"code":"server_error","message":"Oops"}}`}, Unavailable},
		"unfinished response":  {Config{API: Responses}, response{body: `{"status":"in_progress","output":[]}`}, Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			c.config.Backoff = time.Nanosecond
			reply, err := newClient(t, c.config, answering(c.answer)).Complete(t.Context(), ask("hi"))
			failure, requests := wantCause(t, err, c.want), int64(1)
			if c.want == Unavailable {
				requests += maxRetries
			}
			if reply.Usage != (Usage{Requests: requests}) {
				t.Errorf("spent %+v, want %d requests", reply.Usage, requests)
			}
			if failure.Lasting() != (c.want != Unavailable && c.want != BadRequest) {
				t.Errorf("Lasting is %t", failure.Lasting())
			}
			if remedy := failure.Remedy(); !strings.Contains(remedy, "OPENAI_") && !strings.Contains(remedy, "EVERYLINE_") {
				t.Errorf("the remedy %q names no setting", remedy)
			}
		})
	}
}

func TestOverflow(t *testing.T) {
	for _, answer := range []response{
		{status: 400, body: `{"error":{"message":"Too long.","code":"context_length_exceeded"}}`},
		failing(400, "This model's maximum context length is 8192 tokens."),
		failing(400, "Your input exceeds the context window of this model."),
		failing(400, "prompt is too long: 210000 tokens > 200000 maximum"),
		{status: 400, body: `[{"error":{"code":400,"message":"The input token count (1200000) exceeds the maximum number of tokens allowed"}}]`},
		failing(500, "the request exceeds the available context size"),
		{body: `{"error":{"code":400,"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}`},
		failing(429, "Request too large for gpt-4o in organization org-1 on tokens per min (TPM): Limit 30000, Requested 41000."),
		{status: 413, body: "<html>"},
	} {
		reply, err := newClient(t, Config{}, answering(answer)).Complete(t.Context(), ask("hi"))
		if !errors.Is(err, ErrOverflow) || reply.Usage.Requests != 1 {
			t.Errorf("%s: got %v after %d requests", answer.body, err, reply.Usage.Requests)
		}
	}
}

func TestMessageIsSafeToLog(t *testing.T) {
	said := "Bad key " + testKey + " for hunter2\n\x1b[2J" + strings.Repeat("é", 1000)
	answer := response{status: 401, body: string(object{"error": object{"message": quote(said)}.encode()}.encode())}
	_, err := newClient(t, Config{BaseURL: "http://me:hunter2@model.test"}, answering(answer)).Complete(t.Context(), ask("hi"))
	got := wantCause(t, err, Credentials).Message
	if !strings.HasPrefix(got, "Bad key [hidden] for [hidden] [2Jé") || len(got) > maxMessage+len("…") || !utf8.ValidString(got) {
		t.Errorf("got %q", got)
	}
}

func TestPlaceholderKeyDoesNotHideTheCause(t *testing.T) {
	answer := failing(400, "This model's maximum context length is 8192 tokens.")
	_, err := newClient(t, Config{Key: "x"}, answering(answer)).Complete(t.Context(), ask("hi"))
	if !errors.Is(err, ErrOverflow) || !strings.Contains(err.Error(), "maximum context") {
		t.Errorf("got %v", err)
	}
}

func TestRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := func(d time.Duration) []string { return []string{time.Now().Add(d).UTC().Format(http.TimeFormat)} }
		for _, c := range []struct {
			header http.Header
			want   time.Duration
		}{
			{http.Header{"Retry-After": {"7"}}, 7 * time.Second},
			{http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"250"}}, 250 * time.Millisecond},
			{http.Header{"Retry-After": in(time.Minute)}, time.Minute},
			{http.Header{"Retry-After": in(time.Minute), "Date": in(50 * time.Second)}, 10 * time.Second},
			{http.Header{"Retry-After": in(-time.Minute)}, 0},
			{http.Header{"Retry-After": {"1e30"}}, maxRetryAfter},
			{http.Header{"Retry-After": {"NaN"}}, 0},
			{http.Header{"Retry-After": {"soon"}}, 0},
			{nil, 0},
		} {
			if got := retryAfter(c.header); got != c.want {
				t.Errorf("%v: got %s, want %s", c.header, got, c.want)
			}
		}
	})
}
