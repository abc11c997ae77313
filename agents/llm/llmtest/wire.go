package llmtest

import (
	"encoding/json"
	"io"

	"github.com/sashabaranov/go-openai"

	"everyline/agents/llm"
)

// content is text that arrives as a string or as an array of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Text content }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		*c += part.Text
	}
	return err
}

// function is a tool's definition in either API.
type function struct {
	Name, Description string
	Parameters        json.RawMessage
}

func (f function) tool() llm.Tool {
	return llm.Tool{Name: f.Name, Description: f.Description, Schema: f.Parameters}
}

func readChat(data []byte) (Request, error) {
	var body struct {
		Messages []struct {
			Role    llm.Role
			Content content
			Calls   []openai.ToolCall `json:"tool_calls"`
			CallID  string            `json:"tool_call_id"`
		}
		Tools []struct{ Function function }
	}
	if err := json.Unmarshal(data, &body); err != nil {
		return Request{}, err
	}
	request := Request{API: llm.Chat}
	for _, item := range body.Messages {
		if item.Role == openai.ChatMessageRoleSystem {
			request.System += string(item.Content)
			continue
		}
		message := llm.Message{Role: item.Role, Text: string(item.Content), CallID: item.CallID}
		for _, call := range item.Calls {
			message.Calls = append(message.Calls, llm.Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		request.Messages = append(request.Messages, message)
	}
	for _, tool := range body.Tools {
		request.Tools = append(request.Tools, tool.Function.tool())
	}
	return request, nil
}

func writeChat(w io.Writer, answer Answer, used tokens) error {
	choice := openai.ChatCompletionChoice{
		Message:      openai.ChatCompletionMessage{Role: openai.ChatMessageRoleAssistant, Content: answer.Text},
		FinishReason: openai.FinishReasonStop,
	}
	for _, call := range answer.Calls {
		choice.FinishReason = openai.FinishReasonToolCalls
		choice.Message.ToolCalls = append(choice.Message.ToolCalls, openai.ToolCall{
			ID: call.ID, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: call.Name, Arguments: call.Arguments},
		})
	}
	if answer.Cut {
		choice.FinishReason = openai.FinishReasonLength
	}
	return json.NewEncoder(w).Encode(openai.ChatCompletionResponse{
		Object:  "chat.completion",
		Choices: []openai.ChatCompletionChoice{choice},
		Usage:   openai.Usage{PromptTokens: used.input, CompletionTokens: used.output, TotalTokens: used.input + used.output},
	})
}

func readResponses(data []byte) (Request, error) {
	var body struct {
		Instructions string
		Input        []struct {
			Type, Name, Arguments string
			Role                  llm.Role
			Content, Output       content
			CallID                string `json:"call_id"`
		}
		Tools []function
	}
	if err := json.Unmarshal(data, &body); err != nil {
		return Request{}, err
	}
	request := Request{API: llm.Responses, System: body.Instructions}
	for _, item := range body.Input {
		switch item.Type {
		case "message", "":
			request.Messages = append(request.Messages, llm.Message{Role: item.Role, Text: string(item.Content)})
		case "function_call_output":
			request.Messages = append(request.Messages, llm.Message{Role: llm.ToolResult, Text: string(item.Output), CallID: item.CallID})
		case "function_call": // one turn's text and calls arrive as separate items
			if n := len(request.Messages); n == 0 || request.Messages[n-1].Role != llm.Assistant {
				request.Messages = append(request.Messages, llm.Message{Role: llm.Assistant})
			}
			last := &request.Messages[len(request.Messages)-1]
			last.Calls = append(last.Calls, llm.Call{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
		}
	}
	for _, tool := range body.Tools {
		request.Tools = append(request.Tools, tool.tool())
	}
	return request, nil
}

func writeResponses(w io.Writer, answer Answer, used tokens) error {
	response := openai.CreateResponseResponse{
		Object: "response",
		Status: openai.ResponseStatusCompleted,
		Usage:  &openai.ResponseUsage{InputTokens: used.input, OutputTokens: used.output, TotalTokens: used.input + used.output},
	}
	if answer.Cut {
		response.Status = openai.ResponseStatusIncomplete
		response.IncompleteDetails = &openai.ResponseIncompleteDetails{Reason: "max_output_tokens"}
	}
	if answer.Text != "" {
		response.Output = append(response.Output, openai.ResponseOutputItem{
			Type: "message", Role: string(llm.Assistant), Content: []openai.ResponseOutputContent{{Type: "output_text", Text: answer.Text}},
		})
	}
	for _, call := range answer.Calls {
		response.Output = append(response.Output, openai.ResponseOutputItem{
			Type: "function_call", CallID: call.ID, Name: call.Name, Arguments: call.Arguments,
		})
	}
	return json.NewEncoder(w).Encode(response)
}
