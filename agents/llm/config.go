package llm

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
)

// API names a wire protocol.
type API string

const (
	Chat      API = "chat"
	Responses API = "responses"
)

// DefaultWindow is the context size, in tokens, of a model for which none is set.
const DefaultWindow = 128_000

// Config holds a client's settings. Only Model is required, and Key at OpenAI.
type Config struct {
	BaseURL     string        // OPENAI_BASE_URL; empty means OpenAI
	Key         string        // OPENAI_API_KEY
	Model       string        // EVERYLINE_MODEL
	API         API           // EVERYLINE_MODEL_API; by default Responses at OpenAI and Chat elsewhere
	Window      int           // EVERYLINE_MODEL_CONTEXT, in tokens; default 128,000
	Concurrency int           // EVERYLINE_MODEL_CONCURRENCY; default 64
	TPM         int           // EVERYLINE_MODEL_TPM; 0 learns it from the provider's headers
	Temperature *float64      // EVERYLINE_MODEL_TEMPERATURE; sent only if set
	Reasoning   string        // EVERYLINE_MODEL_REASONING, the effort; sent only if set
	Timeout     time.Duration // EVERYLINE_MODEL_TIMEOUT, for one request once it leaves our queue; default 10 minutes
	Patience    time.Duration // how long one call waits out 429s; default 1 minute
	Backoff     time.Duration // the delay before the first retry; default 500ms
	HTTP        *http.Client  // optional
	Log         *slog.Logger  // optional
}

const openAIURL = "https://api.openai.com/v1"

// endpoint is a checked base URL.
type endpoint struct{ url.URL }

func parseEndpoint(base string) (endpoint, error) {
	// The address may hold a password, so no error repeats it.
	address, err := url.Parse(strings.TrimRight(cmp.Or(strings.TrimSpace(base), openAIURL), "/"))
	switch {
	case err != nil, address.Hostname() == "", address.Scheme != "http" && address.Scheme != "https":
		return endpoint{}, errors.New("set OPENAI_BASE_URL to an http or https address, such as http://localhost:11434/v1")
	case address.RawQuery != "", address.ForceQuery, address.Fragment != "":
		return endpoint{}, errors.New("set OPENAI_BASE_URL without a query or fragment; at Azure, use https://RESOURCE.openai.azure.com/openai/v1")
	case strings.HasSuffix(address.Path, "/chat/completions"), strings.HasSuffix(address.Path, "/responses"):
		return endpoint{}, errors.New("set OPENAI_BASE_URL without /chat/completions or /responses at its end")
	}
	return endpoint{*address}, nil
}

func (e endpoint) isOpenAI() bool     { return e.within("api.openai.com") }
func (e endpoint) isOpenRouter() bool { return e.within("openrouter.ai") }

func (e endpoint) within(domain string) bool {
	return strings.HasSuffix("."+strings.ToLower(e.Hostname()), "."+domain)
}

// public returns the address without credentials.
func (e endpoint) public() string {
	e.User = nil
	return e.String()
}

// resolved checks the settings and fills in their defaults.
func (c Config) resolved(at endpoint) (Config, error) {
	c.Key, c.Model = strings.TrimSpace(c.Key), strings.TrimSpace(c.Model)
	if err := c.check(at); err != nil {
		return Config{}, err
	}
	if c.API == "" {
		c.API = Chat
		if at.isOpenAI() {
			c.API = Responses
		}
	}
	c.Window = cmp.Or(c.Window, DefaultWindow)
	c.Concurrency = cmp.Or(c.Concurrency, 64)
	c.Timeout = cmp.Or(c.Timeout, 10*time.Minute)
	c.Patience = cmp.Or(c.Patience, time.Minute)
	c.Backoff = cmp.Or(c.Backoff, 500*time.Millisecond)
	if c.HTTP == nil {
		c.HTTP = &http.Client{Transport: newTransport(c.Concurrency)}
	}
	if c.Log == nil {
		c.Log = slog.New(slog.DiscardHandler)
	}
	return c, nil
}

func (c Config) check(at endpoint) error {
	switch {
	case c.Key == "" && at.isOpenAI():
		return errors.New("set OPENAI_API_KEY, or set OPENAI_BASE_URL to a server that needs no key")
	case strings.ContainsFunc(c.Key, unicode.IsControl):
		return errors.New("set OPENAI_API_KEY to a single line of text")
	case c.Model == "":
		return errors.New("set EVERYLINE_MODEL to the name of the model")
	case c.API != "" && c.API != Chat && c.API != Responses:
		return fmt.Errorf("set EVERYLINE_MODEL_API to %s or %s, not %q", Chat, Responses, c.API)
	case c.Window < 0:
		return errors.New("set EVERYLINE_MODEL_CONTEXT to a positive number of tokens")
	case c.Concurrency < 0:
		return errors.New("set EVERYLINE_MODEL_CONCURRENCY to a positive number of requests")
	case c.TPM < 0:
		return errors.New("set EVERYLINE_MODEL_TPM to a positive number of tokens")
	case c.Temperature != nil && !(*c.Temperature >= 0 && *c.Temperature <= 2):
		return errors.New("set EVERYLINE_MODEL_TEMPERATURE to a number from 0 to 2")
	case c.Timeout < 0:
		return errors.New("set EVERYLINE_MODEL_TIMEOUT to a positive duration, such as 10m")
	case c.Patience < 0, c.Backoff < 0:
		return errors.New("the model client's patience and back-off must not be negative")
	}
	return nil
}

// newTransport keeps a connection for each request that may run at once; the default transport keeps two.
func newTransport(concurrency int) *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute},
		MaxIdleConnsPerHost: concurrency,
		IdleConnTimeout:     90 * time.Second,
		TLSHandshakeTimeout: 30 * time.Second,
	}
}
