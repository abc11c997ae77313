package agents

// MaxToolChars caps what the model sees of any one tool result, whatever its window.
const MaxToolChars = 120_000

// Window shares out a model's context. All figures but PageChars are tokens.
type Window struct {
	Total        int
	Prompt       int // all that a request may hold; the rest is for the answer and its reasoning
	Instructions int
	PageChars    int
}

// NewWindow shares out a window of that many tokens.
func NewWindow(total int) Window {
	const mostForAnswer, charsPerToken = 32_000, 3
	return Window{
		Total:        total,
		Prompt:       total - min(total/4, mostForAnswer),
		Instructions: total / 10,
		PageChars:    min(total/8*charsPerToken, MaxToolChars),
	}
}
