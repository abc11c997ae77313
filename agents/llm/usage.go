package llm

import (
	"cmp"

	"github.com/sashabaranov/go-openai"
)

// Usage is what calls cost. The tokens are estimates where the server reports none.
type Usage struct {
	Requests  int64 `json:"requests"` // HTTP requests, retries included
	Input     int64 `json:"input_tokens"`
	Cached    int64 `json:"cached_tokens"` // part of Input
	Output    int64 `json:"output_tokens"`
	Reasoning int64 `json:"reasoning_tokens"` // part of Output
}

// Add returns the sum of u and other.
func (u Usage) Add(other Usage) Usage {
	return Usage{
		Requests:  u.Requests + other.Requests,
		Input:     u.Input + other.Input,
		Cached:    u.Cached + other.Cached,
		Output:    u.Output + other.Output,
		Reasoning: u.Reasoning + other.Reasoning,
	}
}

// Total returns the tokens that count against a budget.
func (u Usage) Total() int64 { return u.Input + u.Output }

// wireUsage is the usage object of either API, with the cache counts that gateways to Anthropic add.
type wireUsage struct {
	openai.Usage
	InputTokens   int                                `json:"input_tokens"`
	InputDetails  openai.ResponseInputTokensDetails  `json:"input_tokens_details"`
	OutputTokens  int                                `json:"output_tokens"`
	OutputDetails openai.ResponseOutputTokensDetails `json:"output_tokens_details"`
	CacheRead     int                                `json:"cache_read_input_tokens"`
	CacheWrite    int                                `json:"cache_creation_input_tokens"`
}

// usage returns the counts with cached tokens inside Input and reasoning inside Output, however the server
// keeps them.
func (w wireUsage) usage() Usage {
	input, output := max(0, w.PromptTokens, w.InputTokens), max(0, w.CompletionTokens, w.OutputTokens)
	cached, reasoning := max(0, w.InputDetails.CachedTokens), max(0, w.OutputDetails.ReasoningTokens)
	if details := w.PromptTokensDetails; details != nil {
		cached = max(cached, details.CachedTokens)
	}
	if details := w.CompletionTokensDetails; details != nil {
		reasoning = max(reasoning, details.ReasoningTokens)
	}

	read := cmp.Or(cached, max(0, w.CacheRead))
	cache := read + max(0, w.CacheWrite)
	// The cache is counted apart if it cannot be inside the input, if the total says so, or if only
	// Anthropic's fields report it.
	if cache > input || w.TotalTokens == input+cache+output || cached == 0 && w.CacheRead > 0 {
		input += cache
	}
	if input > 0 {
		output = max(output, w.TotalTokens-input) // some servers show reasoning only in the total
	}
	return Usage{Input: int64(input), Cached: int64(read), Output: int64(max(output, reasoning)), Reasoning: int64(reasoning)}
}
