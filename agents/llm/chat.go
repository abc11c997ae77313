package llm

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/sashabaranov/go-openai"
)

// chatProtocol speaks Chat Completions.
type chatProtocol struct{}

func (chatProtocol) send(ctx context.Context, sdk *openai.Client, config Config, tools []Tool) error {
	request := openai.ChatCompletionRequest{Model: config.Model, ReasoningEffort: config.Reasoning}
	for _, tool := range tools {
		function := tool.definition()
		request.Tools = append(request.Tools, openai.Tool{Type: openai.ToolTypeFunction, Function: &function})
	}
	_, err := sdk.CreateChatCompletion(ctx, request)
	return err
}

func (chatProtocol) conversation(system string, messages []Message, known quirks) object {
	items := make([]json.RawMessage, 0, len(messages)+1)
	if system != "" {
		items = append(items, textItem(openai.ChatMessageRoleSystem, system).encode())
	}
	for _, message := range messages {
		if message.Native != nil {
			items = append(items, message.Native.Items...)
		} else {
			items = append(items, chatItem(message, known))
		}
	}
	return object{"messages": array(items)}
}

// noSignature is what Gemini takes in place of the signature of a call that it did not make.
const noSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func chatItem(message Message, known quirks) json.RawMessage {
	item := textItem(message.Role, message.Text)
	if message.Role == ToolResult {
		item["tool_call_id"] = quote(message.CallID)
	}
	if message.Role == Assistant && known.has(needsReasoning) {
		item["reasoning_content"] = quote(noText)
	}
	var calls []json.RawMessage
	for i, call := range message.Calls {
		function := object{"name": quote(call.Name), "arguments": quote(call.Arguments)}
		entry := object{"id": quote(call.ID), "type": quote("function"), "function": function.encode()}
		if i == 0 && known.has(needsSignature) {
			entry["extra_content"] = json.RawMessage(noSignature)
		}
		calls = append(calls, entry.encode())
	}
	if len(calls) > 0 {
		item["tool_calls"] = array(calls)
		if isBlank(message.Text) {
			delete(item, "content")
		}
	}
	return item.encode()
}

func (chatProtocol) read(body object) (Reply, []json.RawMessage, error) {
	var choices []struct {
		Message object              `json:"message"`
		Finish  openai.FinishReason `json:"finish_reason"`
		Error   json.RawMessage     `json:"error"`
	}
	if json.Unmarshal(body["choices"], &choices) != nil || len(choices) == 0 {
		return Reply{}, nil, errNoMessage
	}
	choice := choices[0]
	if present(choice.Error) {
		return Reply{}, nil, errorBody(choice.Error)
	}
	reply := Reply{Cut: choice.Finish == openai.FinishReasonLength || choice.Finish == openai.FinishReasonContentFilter}
	item := choice.Message
	if choice.Finish == "error" || item == nil && !reply.Cut {
		return Reply{}, nil, errNoMessage
	}
	if item == nil {
		return reply, nil, nil
	}

	content := textOf(item["content"])
	reply.Message.Text = cmp.Or(content, textOf(item["refusal"]))
	item["role"] = quote(string(Assistant))
	if present(item["tool_calls"]) { // whatever the finish reason says
		calls, err := reply.receiveChatCalls(item["tool_calls"])
		if err != nil {
			return Reply{}, nil, err
		}
		item["tool_calls"] = calls
	} else {
		delete(item, "tool_calls") // an empty list is refused
		if isBlank(content) {
			item["content"] = quote(noText)
		}
	}
	return reply, []json.RawMessage{item.encode()}, nil
}

// receiveChatCalls adds a message's calls to the reply, and returns them repaired for sending back.
func (r *Reply) receiveChatCalls(list json.RawMessage) (json.RawMessage, error) {
	var calls []object
	if json.Unmarshal(list, &calls) != nil {
		return nil, errNoMessage
	}
	repaired := make([]json.RawMessage, len(calls))
	for i, call := range calls {
		var function object
		if json.Unmarshal(call["function"], &function) != nil || function == nil {
			return nil, errNoMessage
		}
		call["id"] = quote(r.receiveCall(textOf(call["id"]), function))
		call["type"], call["function"] = quote("function"), function.encode()
		repaired[i] = call.encode()
	}
	return array(repaired), nil
}
