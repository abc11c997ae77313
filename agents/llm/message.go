package llm

import "encoding/json"

// Tool is a function that the model may call. It is offered non-strict, so Schema may have optional properties.
type Tool struct {
	Name        string          `json:"name"` // at most 64 of A-Z, a-z, 0-9, _ and -
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
}

// Call is the model's request to run a tool. In a reply, ID is never empty and is unique within the message.
type Call struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"` // as the model wrote them, which may not be valid JSON
}

// Role says who wrote a message.
type Role string

const (
	User       Role = "user"
	Assistant  Role = "assistant"
	ToolResult Role = "tool"
)

// Message is one turn of a conversation. It survives a round trip through JSON.
type Message struct {
	Role   Role   `json:"role"`
	Text   string `json:"text,omitempty"`
	Calls  []Call `json:"calls,omitempty"`   // Assistant only
	CallID string `json:"call_id,omitempty"` // ToolResult only: the call that it answers

	// Native is set on replies. The model that wrote the message is sent Native in place of Text and Calls, so
	// set it to nil after editing either.
	Native *Native `json:"native,omitempty"`
}

// Native is the provider's own record of a reply. Callers keep it and need not look inside.
type Native struct {
	Source string            `json:"source"`          // a hash of the endpoint, API and model, which alone can read Items
	Items  []json.RawMessage `json:"items,omitempty"` // the reply as sent, with its reasoning and signatures

	PromptBytes  int   `json:"prompt_bytes"`            // the size of the request that this answered
	PromptTokens int64 `json:"prompt_tokens,omitempty"` // the server's count of that request; 0 if it gave none
	OutputTokens int64 `json:"output_tokens,omitempty"`
}

// Request is a conversation that waits for the model's next message.
type Request struct {
	Owner    string // the task that asks; owners take turns when requests must queue
	System   string
	Messages []Message
	Tools    []Tool
}

// Reply is the model's next message, and what it cost.
type Reply struct {
	Message Message
	Cut     bool // the output limit or a content filter ended the message early
	Usage   Usage
}
