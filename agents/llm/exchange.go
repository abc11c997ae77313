package llm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"

	"github.com/sashabaranov/go-openai"
)

// protocol is what differs between the two APIs.
type protocol interface {
	// send has the SDK check, build and send a request, complete but for the conversation.
	send(ctx context.Context, sdk *openai.Client, config Config, tools []Tool) error
	// conversation returns the request fields that carry well-formed messages.
	conversation(system string, messages []Message, known quirks) object
	// read returns a response's reply, and the items that stand for it in later requests, if they can be sent
	// back. It fails with errNoMessage or an errorBody.
	read(body object) (Reply, []json.RawMessage, error)
}

var errNoMessage = errors.New("the response holds no message")

// errorBody is an error that a provider put inside a successful response.
type errorBody json.RawMessage

func (errorBody) Error() string { return "the response holds an error" }

func textItem(role Role, text string) object {
	return object{"role": quote(string(role)), "content": quote(text)}
}

func (t Tool) definition() openai.FunctionDefinition {
	schema := t.Schema
	if len(schema) == 0 {
		schema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return openai.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: schema}
}

const maxResponse = 16 << 20

// tap sits between the SDK and the network for one request. The SDK's structs drop what they do not know and what
// is zero, in both directions: signatures, reasoning, a temperature of 0. So the tap adds such fields to the
// request, and keeps the response as it came.
type tap struct {
	client *http.Client
	fields object

	sent   bool
	status int // 0 until a whole response has been read
	header http.Header
	body   []byte
}

// Do implements [openai.HTTPDoer].
func (t *tap) Do(request *http.Request) (*http.Response, error) {
	var fields object
	if err := json.NewDecoder(request.Body).Decode(&fields); err != nil {
		return nil, err
	}
	maps.Copy(fields, t.fields)
	full, err := http.NewRequestWithContext(request.Context(), request.Method, request.URL.String(), bytes.NewReader(fields.encode()))
	if err != nil {
		return nil, err
	}
	full.Header, t.fields, t.sent = request.Header, nil, true

	response, err := t.client.Do(full)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if t.body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxResponse)); err != nil {
		return nil, fmt.Errorf("read the response: %w", err)
	}
	t.status, t.header = response.StatusCode, response.Header
	return &http.Response{StatusCode: t.status, Header: t.header, Body: io.NopCloser(bytes.NewReader(t.body))}, nil
}

// exchange makes one HTTP request. The reply's usage holds only what the server reported, and is set beside an
// error too. The header is nil if there was no response.
func (c *Client) exchange(ctx context.Context, request Request, known quirks) (Reply, http.Header, error) {
	timed, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	wire := &tap{client: c.config.HTTP, fields: c.fields(request, known)}
	settings := openai.DefaultConfig(c.config.Key)
	settings.BaseURL, settings.HTTPClient = c.endpoint.String(), wire
	err := c.protocol.send(timed, openai.NewClientWithConfig(settings), c.config, request.Tools)

	var reply Reply
	switch {
	case !wire.sent:
		return Reply{}, nil, refusedBySDK(err)
	case wire.status != 0:
		reply, err = c.receive(wire.status, wire.body)
	case ctx.Err() != nil:
		err = ctx.Err()
	case timed.Err() != nil:
		err = &Error{Cause: TimedOut, Message: "no answer in " + c.config.Timeout.String()}
	default:
		err = &Error{Cause: Unavailable, Message: c.scrub(err.Error())}
	}
	reply.Usage.Requests = 1
	return reply, wire.header, err
}

// fields returns the part of a request that the SDK cannot carry.
func (c *Client) fields(request Request, known quirks) object {
	fields := c.protocol.conversation(request.System, wellFormed(request.Messages, c.source), known)
	if temperature := c.config.Temperature; temperature != nil {
		fields["temperature"] = strconv.AppendFloat(nil, *temperature, 'f', -1, 64)
	}
	if c.endpoint.isOpenAI() {
		fields["prompt_cache_key"] = quote(cacheKey(request))
	}
	if c.endpoint.isOpenRouter() { // it would otherwise drop the middle of a prompt that does not fit
		fields["plugins"] = json.RawMessage(`[{"id":"context-compression","enabled":false}]`)
	}
	return fields
}

// cacheKey names the stable start of a prompt, so that the requests which share it reach the same cache.
func cacheKey(request Request) string {
	parts := []string{request.System}
	for _, tool := range request.Tools {
		parts = append(parts, tool.Name, tool.Description, string(tool.Schema))
	}
	return shortHash(parts...)
}

func shortHash(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

// refusedBySDK explains a request that the SDK would not send. It knows some models by name.
func refusedBySDK(err error) error {
	cause := BadRequest
	switch {
	case errors.Is(err, openai.ErrReasoningToolsRequireResponses):
		cause = NeedsResponses
	case errors.Is(err, openai.ErrReasoningEffortUnsupported):
		cause = BadSampling
	case errors.Is(err, openai.ErrChatCompletionInvalidModel):
		cause = ToolsUnsupported
	}
	return &Error{Cause: cause, Message: err.Error()}
}

// receive reads a response.
func (c *Client) receive(status int, data []byte) (Reply, error) {
	// A server can cut a character in half, and then refuse the request that brings that half back.
	data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	var body object
	if status >= http.StatusMultipleChoices || json.Unmarshal(data, &body) != nil {
		return Reply{}, c.classify(status, data)
	}
	var counts wireUsage
	_ = json.Unmarshal(body["usage"], &counts) // a count that cannot be read is estimated, like a missing one
	spent := Reply{Usage: counts.usage()}
	if present(body["error"]) {
		return spent, c.classify(status, data)
	}

	reply, items, err := c.protocol.read(body)
	if inner, ok := errors.AsType[errorBody](err); ok {
		return spent, c.classify(status, inner)
	}
	if err != nil {
		return spent, &Error{Cause: Unavailable, Status: status, Message: c.scrub(fmt.Sprintf("%v: %s", err, data))}
	}
	reply.Usage = spent.Usage
	reply.Message.Role = Assistant
	reply.Message.Native = &Native{Source: c.source, Items: items, PromptTokens: reply.Usage.Input}
	return reply, nil
}
