// Package llmtest is a scripted model behind a real OpenAI-compatible server on loopback, for tests and the demo.
//
// It speaks Chat Completions and Responses, without streaming. Like a provider, it answers 400 to a conversation
// with an unpaired tool call, an empty message or malformed arguments; such a request never reaches the script.
// It reports a quarter of the characters as the token count, and accepts any key and model.
package llmtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"everyline/agents/llm"
)

// Answer is what the script tells the server to send.
type Answer struct {
	Calls        []llm.Call // a call without an ID is given one
	Text         string
	Status       int         // if not 0 or 200, an error is sent with this status
	Header       http.Header // added to the response
	Body         string      // if set, sent as it is in place of the message or the error
	Cut          bool        // say that the output limit was reached
	PromptTokens int         // if set, reported in place of the true count
}

// Call returns an answer that calls one tool.
func Call(name, argumentsJSON string) Answer {
	return Answer{Calls: []llm.Call{{Name: name, Arguments: argumentsJSON}}}
}

// Server is a running model server.
type Server struct {
	URL string // the base URL, which ends in /v1

	script func(Request) Answer
	http   *http.Server

	mu       sync.Mutex
	requests []Request
}

// Start serves script until Close. Requests call script concurrently, and it may block.
// Start panics if it cannot listen on loopback.
func Start(script func(Request) Answer) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(fmt.Sprintf("llmtest: listen on loopback: %v", err))
	}
	server := &Server{URL: "http://" + listener.Addr().String() + "/v1", script: script}
	routes := http.NewServeMux()
	routes.Handle("POST /v1/chat/completions", server.handler(readChat, writeChat))
	routes.Handle("POST /v1/responses", server.handler(readResponses, writeResponses))
	server.http = &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.http.Serve(listener) }() // it ends with Close
	return server
}

// Close stops the server and drops its connections, without waiting for the script.
func (s *Server) Close() { _ = s.http.Close() }

// Requests returns the requests that have reached the script, in order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// record keeps a request and returns its number.
func (s *Server) record(request Request) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	return len(s.requests)
}

// tokens is the usage that a response reports.
type tokens struct{ input, output int }

func (s *Server) handler(read func([]byte) (Request, error), write func(io.Writer, Answer, tokens) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		request, err := receive(r.Body, read)
		if err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
		number := s.record(request)
		answer := s.script(request)
		maps.Copy(w.Header(), answer.Header)

		// A failed write means that the client has gone, which is the client's to report.
		switch status := cmp.Or(answer.Status, http.StatusOK); {
		case answer.Body != "":
			w.WriteHeader(status)
			_, _ = io.WriteString(w, answer.Body)
		case status != http.StatusOK:
			refuse(w, status, cmp.Or(answer.Text, http.StatusText(status)))
		default:
			_ = write(w, answer.withIDs(number), answer.cost(request))
		}
	}
}

func receive(body io.Reader, read func([]byte) (Request, error)) (Request, error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return Request{}, err
	}
	request, err := read(data)
	if err != nil {
		return Request{}, err
	}
	return request, request.check()
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]map[string]string{"error": {"message": message}})
}

func (a Answer) withIDs(request int) Answer {
	a.Calls = slices.Clone(a.Calls)
	for i := range a.Calls {
		a.Calls[i].ID = cmp.Or(a.Calls[i].ID, fmt.Sprintf("call_%d_%d", request, i))
	}
	return a
}

func (a Answer) cost(request Request) tokens {
	written := utf8.RuneCountInString(a.Text)
	for _, call := range a.Calls {
		written += utf8.RuneCountInString(call.Arguments)
	}
	return tokens{input: cmp.Or(a.PromptTokens, utf8.RuneCountInString(request.Text())/4, 1), output: max(1, written/4)}
}
