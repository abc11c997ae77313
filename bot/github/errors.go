package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	gh "github.com/google/go-github/v62/github"
)

// Error is an answer from GitHub other than success or a rate limit.
type Error struct {
	Status  int    // the HTTP status; for a GraphQL error, the one that means the same
	Message string // GitHub's message, followed by each entry of its list of errors
}

func (e *Error) Error() string { return fmt.Sprintf("GitHub answered %d: %s", e.Status, e.Message) }

// Rejected reports whether the request is known to have had no effect.
func (e *Error) Rejected() bool { return e.Status >= 400 && e.Status < 500 }

// RateLimitError says that GitHub takes no request from this credential for now.
type RateLimitError struct{ Until time.Time }

func (e *RateLimitError) Error() string {
	return "GitHub's rate limit holds until " + e.Until.UTC().Format(time.RFC3339)
}

// Rejected reports that the request had no effect.
func (*RateLimitError) Rejected() bool { return true }

// networkError is a request that got no whole answer.
type networkError struct{ error }

func (e networkError) Unwrap() error { return e.error }

// tokenError is a failure to mint a token. Its status says nothing about what the call itself asked for.
type tokenError struct{ error }

func (e tokenError) Unwrap() error { return e.error }

// answerTo returns GitHub's answer to the call itself, or the zero Error if err holds none.
func answerTo(err error) Error {
	answer, ok := errors.AsType[*Error](err)
	if _, minting := errors.AsType[tokenError](err); !ok || minting {
		return Error{}
	}
	return *answer
}

// IsNotFound reports whether the thing asked for does not exist, or is hidden from the credential.
func IsNotFound(err error) bool {
	status := answerTo(err).Status
	return status == http.StatusNotFound || status == http.StatusGone
}

// IsTransient reports whether err is a 5xx, a network failure or a time-out. A write that failed so may have
// taken effect.
func IsTransient(err error) bool {
	if answer, ok := errors.AsType[*Error](err); ok {
		return answer.Status >= http.StatusInternalServerError
	}
	_, network := errors.AsType[networkError](err)
	return network || errors.Is(err, context.DeadlineExceeded)
}

// Refused reports whether err is a 422 whose message or errors hold the substring, in any case.
func Refused(err error, substring string) bool {
	answer := answerTo(err)
	return answer.Status == http.StatusUnprocessableEntity && containsFold(answer.Message, substring)
}

func containsFold(text, substring string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(substring))
}

// errorOf reads the body of a refusal. One that is not JSON, such as a proxy's page, is left out.
func errorOf(status int, body []byte) *Error {
	var refusal gh.ErrorResponse
	if json.Unmarshal(body, &refusal) != nil || refusal.Message == "" {
		return &Error{Status: status, Message: http.StatusText(status)}
	}
	parts := []string{refusal.Message}
	for _, detail := range refusal.Errors {
		parts = append(parts, cmp.Or(detail.Message, strings.TrimSpace(detail.Field+" "+detail.Code)))
	}
	return &Error{Status: status, Message: strings.Join(parts, ": ")}
}

// failed says what was being done when err happened, in place of the method and URL that net/http adds.
// It returns nil for nil.
func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return fmt.Errorf("%s: %w", doing, err)
}
