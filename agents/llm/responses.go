package llm

import (
	"context"
	"encoding/json"

	"github.com/sashabaranov/go-openai"
)

// responsesProtocol speaks Responses, statelessly: the provider stores nothing, and reasoning travels encrypted.
type responsesProtocol struct{}

func (responsesProtocol) send(ctx context.Context, sdk *openai.Client, config Config, tools []Tool) error {
	request := openai.CreateResponseRequest{Model: config.Model, Store: new(false)}
	if config.Reasoning != "" {
		request.Reasoning = &openai.ResponseReasoning{Effort: config.Reasoning}
	}
	for _, tool := range tools {
		function := openai.NewResponseFunctionTool(tool.definition())
		function.Parameters["strict"] = false // this API is strict unless told otherwise
		request.Tools = append(request.Tools, function)
	}
	_, err := sdk.CreateResponse(ctx, request)
	return err
}

func (responsesProtocol) conversation(system string, messages []Message, known quirks) object {
	items := make([]json.RawMessage, 0, len(messages))
	for _, message := range messages {
		if known.has(staleReasoning) {
			message.Native = nil
		}
		items = append(items, responseItems(message)...)
	}
	fields := object{"input": array(items)}
	if !known.has(noEncryption) {
		fields["include"] = array([]json.RawMessage{quote(string(openai.ResponseIncludeReasoningEncryptedContent))})
	}
	if system != "" {
		fields["instructions"] = quote(system)
	}
	return fields
}

func responseItems(message Message) []json.RawMessage {
	if message.Native != nil {
		return message.Native.Items
	}
	if message.Role == ToolResult {
		result := object{"type": quote("function_call_output"), "call_id": quote(message.CallID), "output": quote(message.Text)}
		return []json.RawMessage{result.encode()}
	}
	var items []json.RawMessage
	if !isBlank(message.Text) {
		items = append(items, textItem(message.Role, message.Text).encode())
	}
	for _, call := range message.Calls {
		item := object{"type": quote("function_call"), "call_id": quote(call.ID), "name": quote(call.Name), "arguments": quote(call.Arguments)}
		items = append(items, item.encode())
	}
	return items
}

func (responsesProtocol) read(body object) (Reply, []json.RawMessage, error) {
	var reply Reply
	switch openai.ResponseStatus(textOf(body["status"])) {
	case openai.ResponseStatusCompleted, "":
	case openai.ResponseStatusIncomplete:
		reply.Cut = true
	default:
		return Reply{}, nil, errNoMessage
	}
	var output []object
	if json.Unmarshal(body["output"], &output) != nil && !reply.Cut {
		return Reply{}, nil, errNoMessage
	}

	// The items go back together or not at all, because a provider refuses reasoning without the item that
	// followed it, that item without its reasoning, and reasoning that is only an id it did not store.
	var items []json.RawMessage
	whole, endsInReasoning := !reply.Cut, false
	for _, item := range output {
		kind := textOf(item["type"])
		switch kind {
		case "message":
			reply.Message.Text += textOf(item["content"])
		case "function_call":
			item["call_id"] = quote(reply.receiveCall(textOf(item["call_id"]), item))
		case "reasoning":
			whole = whole && (present(item["encrypted_content"]) || present(item["content"]))
		}
		endsInReasoning = kind == "reasoning"
		items = append(items, item.encode())
	}
	if !whole || endsInReasoning || len(reply.Message.Calls) == 0 && isBlank(reply.Message.Text) {
		return reply, nil, nil
	}
	return reply, items, nil
}
