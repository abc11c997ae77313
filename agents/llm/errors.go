package llm

import (
	"errors"
	"fmt"
	"time"
)

var (
	// ErrOverflow means that the prompt is too large to succeed, for the window or for a minute's quota.
	ErrOverflow = errors.New("the prompt is too large for the model; lower EVERYLINE_MODEL_CONTEXT")
	// ErrShortened means that the server answered, but had silently dropped part of the prompt.
	ErrShortened = errors.New("the model server dropped part of the prompt; set EVERYLINE_MODEL_CONTEXT to the context size that it runs with")
)

// RateLimitError means that the provider's rate limit outlasted the client's patience.
type RateLimitError struct {
	Wait time.Duration // how long to wait before calling again; always positive
}

func (e *RateLimitError) Error() string {
	return fmt.Sprintf("the model provider is limiting requests; try again in %s", max(e.Wait.Round(time.Second), time.Second))
}

// Cause is the reason for an [Error].
type Cause string

const (
	Credentials      Cause = "credentials refused"
	Quota            Cause = "out of credit"
	UnknownModel     Cause = "unknown model"
	UnknownEndpoint  Cause = "unknown endpoint"
	ToolsUnsupported Cause = "tools unsupported"
	NeedsResponses   Cause = "tools need the Responses API"
	BadSampling      Cause = "sampling setting refused"
	BadRequest       Cause = "request refused"
	Unavailable      Cause = "unavailable"
	TimedOut         Cause = "timed out"
)

// Error is a request that failed, after any retries.
type Error struct {
	Cause   Cause
	Status  int    // the HTTP status; 0 if there was no response
	Message string // the provider's words, bounded and without the key; for logs and terminals only
}

// Error includes Message. In public, use Remedy.
func (e *Error) Error() string {
	text := "model: " + string(e.Cause)
	if e.Status != 0 {
		text += fmt.Sprintf(" (HTTP %d)", e.Status)
	}
	if e.Message != "" {
		text += ": " + e.Message
	}
	return text
}

// Lasting reports whether every other request would fail too, until someone changes a setting or the account.
func (e *Error) Lasting() bool {
	switch e.Cause {
	case Credentials, Quota, UnknownModel, UnknownEndpoint, ToolsUnsupported, NeedsResponses, BadSampling:
		return true
	default:
		return false
	}
}

// Remedy returns a fixed sentence that names the setting to change. It is safe to post in public.
func (e *Error) Remedy() string {
	switch e.Cause {
	case Credentials:
		return "The model provider refused the credentials: check OPENAI_API_KEY."
	case Quota:
		return "The model provider's account is out of credit: add credit, or change OPENAI_API_KEY."
	case UnknownModel:
		return "The model provider does not offer this model: check EVERYLINE_MODEL."
	case UnknownEndpoint:
		return "No model API answers at the configured address: check OPENAI_BASE_URL and EVERYLINE_MODEL_API."
	case ToolsUnsupported:
		return "The model cannot call tools: turn on tool calling in its server, or change EVERYLINE_MODEL."
	case NeedsResponses:
		return "The model calls tools only through the Responses API: set EVERYLINE_MODEL_API=responses."
	case BadSampling:
		return "The model refused a sampling setting: change or unset EVERYLINE_MODEL_TEMPERATURE and EVERYLINE_MODEL_REASONING."
	case Unavailable:
		return "The model provider is unavailable: try again later, or check OPENAI_BASE_URL."
	case TimedOut:
		return "The model did not answer in time: lower EVERYLINE_MODEL_CONCURRENCY, or raise EVERYLINE_MODEL_TIMEOUT."
	default:
		return "The model provider refused the request: see the log for its reason, and check EVERYLINE_MODEL and EVERYLINE_MODEL_API."
	}
}
