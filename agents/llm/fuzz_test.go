package llm

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// Whatever a server answers, the result is one of the package's errors or a reply that can be sent back.
func FuzzAnswer(f *testing.F) {
	for _, body := range []string{
		fine.body, counted(12, 3).body, failing(0, "prompt is too long for "+testKey).body, "<html>Bad Gateway</html>",
		`[{"error":{"code":429,"message":["slow","down"],"metadata":{"raw":"busy"}}}]`,
		chatting(`{"content":[{"type":"text","text":"a"}],"tool_calls":[{"id":"","function":{"name":"search","arguments":{"for":1}}},{"function":{"arguments":"{"}}]}`, "length").body,
		`{"status":"completed","output":[{"type":"reasoning","encrypted_content":"x"},{"type":"function_call","call_id":"a","name":"search","arguments":"{}"},null]}`,
		withUsage(`{"prompt_tokens":9223372036854775807,"completion_tokens":9223372036854775807,"cache_read_input_tokens":9223372036854775807}`).body,
		withUsage(`{"input_tokens":5,"total_tokens":-9223372036854775808,"input_tokens_details":{"cached_tokens":9}}`).body,
		chatting(`{"tool_calls":[null]}`, "stop").body,
		chatting("{\"content\":\"half a character: \xe2\x82\"}", "length").body,
	} {
		f.Add(uint16(0), body)
		f.Add(uint16(200), body)
	}
	clients := []*Client{newClient(f, Config{API: Chat}, nil), newClient(f, Config{API: Responses}, nil)}
	f.Fuzz(func(t *testing.T, status uint16, body string) {
		for _, client := range clients {
			reply, err := client.receive(http.StatusOK+int(status)%400, []byte(body))
			if u := reply.Usage; min(u.Cached, u.Reasoning) < 0 || u.Cached > u.Input || u.Reasoning > u.Output || max(u.Input, u.Output) > 1<<40 {
				t.Errorf("usage %+v", u)
			}
			if err != nil {
				_, known := errors.AsType[*Error](err)
				text := err.Error()
				if !known && !errors.Is(err, ErrOverflow) && !errors.Is(err, errThrottled) ||
					strings.Contains(text, testKey) || strings.ContainsAny(text, "\n\x1b") || !utf8.ValidString(text) || len(text) > 2*maxMessage {
					t.Errorf("error %q", text)
				}
				continue
			}
			ids := map[string]bool{"": true}
			for _, call := range reply.Message.Calls {
				if ids[call.ID] {
					t.Errorf("the id %q is empty or taken", call.ID)
				}
				ids[call.ID] = true
			}
			if next := client.fields(continued(t, ask("hi"), reply, ""), 0).encode(); !json.Valid(next) || !utf8.Valid(next) {
				t.Errorf("the next request is %q", next)
			}
		}
	})
}

func FuzzPacingHeaders(f *testing.F) {
	f.Add("1.5", "Mon, 02 Jan 2006 15:04:05 GMT", "30000", "12")
	f.Add("Fri, 31 Dec 9999 23:59:59 GMT", "", "9223372036854775807", "-1")
	f.Add("NaN", "", "1", "0")
	f.Fuzz(func(t *testing.T, after, date, limit, remaining string) {
		header := http.Header{"Retry-After": {after}, "Date": {date}, "X-Ratelimit-Limit-Tokens": {limit}, "X-Ratelimit-Remaining-Tokens": {remaining}}
		b := newBucket(0)
		b.learn(readQuota(header), 0)
		if wait, delay := retryAfter(header), b.delay(time.Now(), math.MaxInt32); wait < 0 || wait > maxRetryAfter || delay < 0 || delay > time.Minute {
			t.Errorf("waits of %v and %v", wait, delay)
		}
	})
}
