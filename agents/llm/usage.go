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

// count returns the largest of the figures that one request could have. The others are passed over like missing
// ones, so that no sum overflows.
func count(figures ...int) (largest int) {
	const mostTokens = 100_000_000
	for _, figure := range figures {
		if figure <= mostTokens {
			largest = max(largest, figure)
		}
	}
	return largest
}

// usage returns the counts with cached tokens inside Input and reasoning inside Output, however the server
// keeps them.
func (w wireUsage) usage() Usage {
	input, output, total := count(w.PromptTokens, w.InputTokens), count(w.CompletionTokens, w.OutputTokens), count(w.TotalTokens)
	cached, reasoning := count(w.InputDetails.CachedTokens), count(w.OutputDetails.ReasoningTokens)
	if details := w.PromptTokensDetails; details != nil {
		cached = count(cached, details.CachedTokens)
	}
	if details := w.CompletionTokensDetails; details != nil {
		reasoning = count(reasoning, details.ReasoningTokens)
	}

	read := cmp.Or(cached, count(w.CacheRead))
	cache := read + count(w.CacheWrite)
	// The cache is counted apart if it cannot be inside the input, if the total says so, or if only
	// Anthropic's fields report it.
	if cache > input || total == input+cache+output || cached == 0 && read > 0 {
		input += cache
	}
	if input > 0 {
		output = max(output, total-input) // some servers show reasoning only in the total
	}
	return Usage{Input: int64(input), Cached: int64(read), Output: int64(max(output, reasoning)), Reasoning: int64(reasoning)}
}
