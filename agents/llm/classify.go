package llm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/sashabaranov/go-openai"
)

// errThrottled is a single 429. It becomes a RateLimitError only when the caller's patience runs out.
var errThrottled = errors.New("rate limited")

// Providers agree on neither statuses nor codes, so their words decide.
var (
	overflowWords = anyOf(`context_length_exceeded`, `exceed_context_size`, `maximum (context|prompt) length`,
		`exceeds the context window`, `(prompt|input) is too long`, `input token count.*exceeds the maximum`,
		`exceeds the available context size`, `greater than the context length`, `reduce the length of the messages`,
		`request too large`)
	quotaWords     = anyOf(`insufficient_quota`, `credit balance is too low`)
	keyWords       = anyOf(`invalid_api_key`, `api key not valid`, `pass a valid api key`)
	responsesWords = anyOf(`tools with reasoning_effort are not supported`, `only supported in /?v1/responses`)
	toolsWords     = anyOf(`enable-auto-tool-choice`, `tool-call-parser`, `--jinja`, `does not support tools`, `support tool use`)
	modelWords     = anyOf(`model_not_found`, `DeploymentNotFound`, `not a valid model`, `invalid model`, `model not exist`)
	samplingWords  = anyOf(`temperature`, `reasoning[._ ]effort`, `does not support thinking`)
	flaggedWords   = anyOf(`flagged`, `moderation`)
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)` + strings.Join(patterns, "|"))
}

// complaint is a provider's account of a failure.
type complaint struct {
	message string
	labels  string // its code, type and parameter
	status  int    // the HTTP status that its code gives, if any
}

// readComplaint accepts an error object, bare or under "error", in an array or not, and also plain text.
func readComplaint(body []byte) complaint {
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	var outer object
	if json.Unmarshal(body, &outer) == nil && present(outer["error"]) {
		body = outer["error"]
	}
	var detail openai.APIError
	if json.Unmarshal(body, &detail) != nil {
		return complaint{message: cmp.Or(textOf(body), string(body))}
	}

	found := complaint{message: detail.Message, labels: detail.Type}
	if detail.Code != nil {
		code := fmt.Sprint(detail.Code)
		found.labels += " " + code
		if status, err := strconv.Atoi(code); err == nil && status >= 400 && status < 600 {
			found.status = status
		}
	}
	if detail.Param != nil {
		found.labels += " " + *detail.Param
	}
	// OpenRouter says only "Provider returned error", and keeps the provider's words here.
	var relayed struct{ Metadata struct{ Raw string } }
	if json.Unmarshal(body, &relayed) == nil && relayed.Metadata.Raw != "" {
		found.message += ": " + relayed.Metadata.Raw
	}
	return found
}

// impliedStatus is the status that should have come with an error sent as a success.
func (c complaint) impliedStatus() int {
	switch {
	case c.status != 0:
		return c.status
	case strings.Contains(c.labels, "rate_limit"):
		return http.StatusTooManyRequests
	case strings.Contains(c.labels, "authentication"):
		return http.StatusUnauthorized
	case strings.Contains(c.labels, "invalid_"):
		return http.StatusBadRequest
	default:
		return http.StatusBadGateway
	}
}

// classify turns an error body, and the status that it came with, into one of the package's errors.
func (c *Client) classify(status int, body []byte) error {
	said := readComplaint(body)
	message := c.scrub(said.message)
	words, meant := said.labels+" "+said.message, status
	if status < http.StatusMultipleChoices {
		meant = said.impliedStatus()
	}

	cause := BadRequest
	switch {
	case meant == http.StatusPaymentRequired, quotaWords.MatchString(words):
		cause = Quota
	case meant == http.StatusRequestEntityTooLarge, overflowWords.MatchString(words):
		return fmt.Errorf("%w: %s", ErrOverflow, message)
	case meant == http.StatusTooManyRequests:
		return fmt.Errorf("%w: %s", errThrottled, message)
	case responsesWords.MatchString(words):
		cause = NeedsResponses
	case toolsWords.MatchString(words):
		cause = ToolsUnsupported
	case modelWords.MatchString(words), meant == http.StatusNotFound && strings.Contains(strings.ToLower(words), "model"):
		cause = UnknownModel
	case meant == http.StatusUnauthorized, keyWords.MatchString(words),
		meant == http.StatusForbidden && !flaggedWords.MatchString(words):
		cause = Credentials
	case meant == http.StatusNotFound, meant == http.StatusMethodNotAllowed, meant < http.StatusBadRequest:
		cause = UnknownEndpoint
	case meant == http.StatusRequestTimeout:
		cause = TimedOut
	case meant == http.StatusConflict, meant >= http.StatusInternalServerError:
		cause = Unavailable
	case (c.config.Temperature != nil || c.config.Reasoning != "") && samplingWords.MatchString(words):
		cause = BadSampling
	}
	return &Error{Cause: cause, Status: status, Message: message}
}

const (
	maxMessage = 500
	minSecret  = 6 // anything shorter is a placeholder for a local server, and hiding it would garble the text
)

// scrub makes outside text fit for a log or a terminal: no credentials, one line, a bounded length.
func (c *Client) scrub(text string) string {
	password, _ := c.endpoint.User.Password()
	for _, secret := range []string{c.config.Key, password} {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	if len(text) > maxMessage {
		text = text[:maxMessage] + "…"
	}
	blank := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, ""), blank), " ")
}

// maxRetryAfter keeps one absurd header from stopping a long-running server for good.
const maxRetryAfter = time.Hour

// retryAfter returns the wait that a response asks for, or 0.
func retryAfter(header http.Header) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	} else if s, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil {
		seconds = s
	} else if until, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		now, err := http.ParseTime(header.Get("Date")) // the server's clock may differ from ours
		if err != nil {
			now = time.Now()
		}
		seconds = until.Sub(now).Seconds()
	}
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}
