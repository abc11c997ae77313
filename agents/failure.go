package agents

import (
	"errors"

	"everyline/agents/llm"
	"everyline/digest"
)

// TooMuch reports whether a conversation failed in a way that a smaller one might not.
func TooMuch(err error) bool {
	return errors.Is(err, ErrNoSubmission) || errors.Is(err, ErrDivided) || errors.Is(err, llm.ErrOverflow) || errors.Is(err, llm.ErrShortened)
}

// Explain words a conversation's failure for posting, without anything that the provider said. Lasting means that
// any other conversation would fail too. The refusal is nil if the failure is not the model's, or will pass.
func Explain(err error) (refusal *digest.Refusal, lasting bool) {
	if refusal, ok := errors.AsType[*digest.Refusal](err); ok {
		return refusal, true
	}
	if failure, ok := errors.AsType[*llm.Error](err); ok {
		return &digest.Refusal{Cause: digest.CauseModel, Message: "the model failed (" + string(failure.Cause) + ")", Remedy: failure.Remedy()}, failure.Lasting()
	}
	const setWindow = "Set EVERYLINE_MODEL_CONTEXT to the context size that the model really runs with."
	switch {
	case errors.Is(err, llm.ErrShortened):
		return &digest.Refusal{Cause: digest.CauseWindow, Message: "the model's server dropped part of the prompt", Remedy: setWindow}, false
	case errors.Is(err, llm.ErrOverflow):
		return &digest.Refusal{Cause: digest.CauseWindow, Message: "the prompt was too large for the model", Remedy: setWindow}, false
	case TooMuch(err):
		return &digest.Refusal{
			Cause: digest.CauseModel, Message: ErrNoSubmission.Error(),
			Remedy: "Ask again; what was finished is not paid for twice. If this lasts, set EVERYLINE_MODEL to a model that calls tools reliably.",
		}, false
	}
	return nil, false
}
