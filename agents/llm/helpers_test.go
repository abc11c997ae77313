package llm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
)

const testKey = "test-key-0123456789"

// provider is an in-memory transport, so that tests can use any address and a fake clock without a network.
type provider struct {
	answer func(w http.ResponseWriter, r *http.Request, n int) // n counts from 0

	mu   sync.Mutex
	seen []seenRequest
}

type seenRequest struct {
	url    string
	header http.Header
	body   object
	at     time.Time
}

func (p *provider) RoundTrip(r *http.Request) (*http.Response, error) {
	seen := seenRequest{url: r.URL.String(), header: r.Header, at: time.Now()}
	if err := json.NewDecoder(r.Body).Decode(&seen.body); err != nil {
		return nil, err
	}
	p.mu.Lock()
	n := len(p.seen)
	p.seen = append(p.seen, seen)
	p.mu.Unlock()

	recorder := httptest.NewRecorder()
	p.answer(recorder, r, n)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// response is a canned answer; header holds names and values in turn.
type response struct {
	status int
	body   string
	header []string
}

func (r response) write(w http.ResponseWriter) {
	for i := 0; i < len(r.header); i += 2 {
		w.Header().Set(r.header[i], r.header[i+1])
	}
	w.WriteHeader(cmp.Or(r.status, http.StatusOK))
	_, _ = io.WriteString(w, r.body)
}

// answering gives the responses in order, and then repeats the last.
func answering(responses ...response) *provider {
	return &provider{answer: func(w http.ResponseWriter, _ *http.Request, n int) { responses[min(n, len(responses)-1)].write(w) }}
}

// fine is a successful answer in both APIs.
var fine = response{body: `{"choices":[{"message":{"content":"Fine."}}],"output":[{"type":"message","content":"Fine."}]}`}

func withUsage(usage string) response {
	return response{body: strings.TrimSuffix(fine.body, "}") + `,"usage":` + usage + "}"}
}

func counted(prompt, output int64) response {
	return withUsage(fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d}`, prompt, output))
}

func chatting(message, finish string) response {
	return response{body: fmt.Sprintf(`{"choices":[{"message":%s,"finish_reason":%q}]}`, message, finish)}
}

func failing(status int, message string, header ...string) response {
	return response{status: status, body: fmt.Sprintf(`{"error":{"message":%q}}`, message), header: header}
}

func newClient(t testing.TB, config Config, transport http.RoundTripper) *Client {
	t.Helper()
	config.BaseURL = cmp.Or(config.BaseURL, "http://model.test/v1")
	config.Key, config.Model = cmp.Or(config.Key, testKey), cmp.Or(config.Model, "some-model")
	config.HTTP = &http.Client{Transport: transport}
	client, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

var searchTool = Tool{Name: "search", Description: "Finds text.", Schema: json.RawMessage(`{"type":"object","properties":{"for":{"type":"string"}}}`)}

func ask(text string) Request {
	return Request{System: "Review.", Messages: []Message{{Role: User, Text: text}}, Tools: []Tool{searchTool}}
}

func complete(t testing.TB, client *Client, request Request) Reply {
	t.Helper()
	reply, err := client.Complete(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// continued appends the reply, by way of JSON as a checkpoint would, and answers its calls or else nudges it.
func continued(t testing.TB, request Request, reply Reply, result string) Request {
	t.Helper()
	var message Message
	if data, err := json.Marshal(reply.Message); err != nil || json.Unmarshal(data, &message) != nil {
		t.Fatalf("the message does not survive JSON: %v", err)
	}
	request.Messages = append(request.Messages, message)
	for _, call := range message.Calls {
		request.Messages = append(request.Messages, Message{Role: ToolResult, CallID: call.ID, Text: result})
	}
	if len(message.Calls) == 0 {
		request.Messages = append(request.Messages, Message{Role: User, Text: result})
	}
	return request
}

func wantJSON(t testing.TB, got json.RawMessage, want string) {
	t.Helper()
	var gotValue, wantValue any
	if err := errors.Join(json.Unmarshal(got, &gotValue), json.Unmarshal([]byte(want), &wantValue)); err != nil {
		t.Fatalf("got %s: %v", got, err)
	}
	if !reflect.DeepEqual(gotValue, wantValue) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func wantCause(t testing.TB, err error, cause Cause) *Error {
	t.Helper()
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.Cause != cause {
		t.Fatalf("got %v, want %s", err, cause)
	}
	return failure
}
