package llm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

// Client sends requests to one model.
type Client struct {
	config   Config
	endpoint endpoint
	source   string // see Native.Source
	protocol protocol
	limiter  *limiter

	quirks      atomic.Uint32 // those of the model, as far as they are known
	shortenedTo atomic.Int64  // the size of the last prompt that the server was seen to shorten
}

// New checks the settings, without any I/O. An error names the variable to set.
func New(config Config) (*Client, error) {
	at, err := parseEndpoint(config.BaseURL)
	if err != nil {
		return nil, err
	}
	if config, err = config.resolved(at); err != nil {
		return nil, err
	}
	client := &Client{
		config:   config,
		endpoint: at,
		source:   shortHash(at.public(), string(config.API), config.Model),
		protocol: chatProtocol{},
		limiter:  newLimiter(config.Concurrency, config.TPM, config.Patience),
	}
	if config.API == Responses {
		client.protocol = responsesProtocol{}
	}
	return client, nil
}

// Window returns the model's context size, in tokens.
func (c *Client) Window() int { return c.config.Window }

// Model returns the model's name.
func (c *Client) Model() string { return c.config.Model }

// Identity names every setting that can change an answer, to key cached results. It holds no credentials.
func (c *Client) Identity() string {
	identity := fmt.Sprintf("%s %s %s", c.endpoint.public(), c.config.API, c.config.Model)
	if c.config.Temperature != nil {
		identity += fmt.Sprintf(" temperature=%g", *c.config.Temperature)
	}
	if c.config.Reasoning != "" {
		identity += " reasoning=" + c.config.Reasoning
	}
	return identity
}

// Complete returns the model's next message, waiting for its turn and retrying as needed. Beside an error, the
// reply holds only Usage. The request is sent whatever its size: fitting it to Window is the caller's job.
func (c *Client) Complete(ctx context.Context, request Request) (Reply, error) {
	for _, tool := range request.Tools {
		if !toolName.MatchString(tool.Name) {
			return Reply{}, &Error{Cause: BadRequest, Message: fmt.Sprintf("%q is not a valid tool name", tool.Name)}
		}
	}
	var spent Usage
	turn := claim{owner: request.Owner, tokens: request.Estimate()}
	retries := retrier{backoff: c.config.Backoff, patience: c.config.Patience}
	for known := quirks(0); ; {
		known |= quirks(c.quirks.Load())
		reply, asked, err := c.attempt(ctx, request, known, turn)
		spent = spent.Add(reply.Usage)
		if learnt := quirksOf(err) &^ known; learnt != 0 {
			c.quirks.Or(uint32(learnt & ofTheModel))
			known, turn.retry = known|learnt, true
			continue
		}
		if err == nil {
			err = c.checkWhole(request, reply.Message.Native.PromptTokens)
		}
		if err == nil {
			reply.Usage = spent
			return reply, nil
		}

		delay, final := retries.next(err, asked, c.limiter.lastSuccess())
		if final != nil {
			return Reply{Usage: spent}, final
		}
		c.config.Log.InfoContext(ctx, "retrying a model request", "task", request.Owner, "in", delay.Round(time.Millisecond), "error", err)
		select {
		case <-time.After(delay):
			turn.retry = true
		case <-ctx.Done():
			return Reply{Usage: spent}, ctx.Err()
		}
	}
}

// attempt makes one paced request. It also returns the wait that the server asked for, if any.
func (c *Client) attempt(ctx context.Context, request Request, known quirks, turn claim) (Reply, time.Duration, error) {
	slot, err := c.limiter.acquire(ctx, turn)
	if err != nil {
		return Reply{}, 0, err
	}
	reply, header, err := c.exchange(ctx, request, known)
	if err == nil {
		reply.account(request, turn.tokens)
	}
	result := c.outcome(err, header, time.Since(slot.granted))
	result.tokens = int(reply.Usage.Total())
	c.limiter.release(slot, result)
	return reply, retryAfter(header), err
}

// account estimates the counts that the server left out, and notes what later turns are checked against.
func (r *Reply) account(request Request, estimate int) {
	if r.Usage.Input == 0 {
		r.Usage.Input = int64(estimate)
	}
	if r.Usage.Output == 0 {
		r.Usage.Output = int64(r.Message.estimate())
	}
	r.Message.Native.PromptBytes, r.Message.Native.OutputTokens = request.size(), r.Usage.Output
}

// outcome says what a finished request means for the pace of the others.
func (c *Client) outcome(err error, header http.Header, took time.Duration) outcome {
	result := outcome{quota: readQuota(header)}
	switch {
	case err == nil && took > c.config.Timeout/4:
		result.signal = slow
	case err == nil:
		result.signal = quick
	case errors.Is(err, errThrottled):
		result.signal = throttled
		if result.pause = retryAfter(header); result.pause == 0 {
			result.pause = min(c.config.Backoff, c.config.Patience)
		}
	case hasCause(err, TimedOut):
		result.signal = stalled
	case hasCause(err, Unavailable):
		result.pause = retryAfter(header)
	}
	return result
}
