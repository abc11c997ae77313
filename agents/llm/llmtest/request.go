package llmtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"everyline/agents/llm"
)

// Request is a conversation as the server received it.
type Request struct {
	API      llm.API
	System   string
	Messages []llm.Message
	Tools    []llm.Tool
}

// Text returns everything that was sent: the system prompt, the messages with their calls, and the tools.
func (r Request) Text() string {
	lines := []string{r.System}
	for _, message := range r.Messages {
		lines = append(lines, message.Text)
		for _, call := range message.Calls {
			lines = append(lines, call.Name+" "+call.Arguments)
		}
	}
	for _, tool := range r.Tools {
		lines = append(lines, tool.Name, tool.Description, string(tool.Schema))
	}
	return strings.Join(lines, "\n")
}

// Submit returns the name of the offered tool that starts with submit_, or "".
func (r Request) Submit() string {
	for _, tool := range r.Tools {
		if strings.HasPrefix(tool.Name, "submit_") {
			return tool.Name
		}
	}
	return ""
}

// Turn returns the number of assistant messages so far.
func (r Request) Turn() int {
	turn := 0
	for _, message := range r.Messages {
		if message.Role == llm.Assistant {
			turn++
		}
	}
	return turn
}

// check returns the reason that a strict provider would refuse the conversation.
func (r Request) check() error {
	if len(r.Messages) == 0 {
		return errors.New("the conversation is empty")
	}
	var open []string // the calls that still need a result
	for i, message := range r.Messages {
		answered := slices.Index(open, message.CallID)
		switch {
		case message.Text == "" && len(message.Calls) == 0:
			return fmt.Errorf("message %d is empty", i)
		case message.Role == llm.ToolResult && answered < 0:
			return fmt.Errorf("message %d is the result of no open call: %q", i, message.CallID)
		case message.Role == llm.ToolResult:
			open = slices.Delete(open, answered, answered+1)
		case len(open) > 0:
			return fmt.Errorf("message %d comes before the results of the calls %q", i, open)
		}
		for _, call := range message.Calls {
			if call.ID == "" || call.Name == "" || !json.Valid([]byte(call.Arguments)) {
				return fmt.Errorf("message %d has a call without an id, a name or valid arguments", i)
			}
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the calls %q have no results", open)
	}
	return nil
}
