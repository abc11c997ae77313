package llm

import (
	"math"
	"strings"
	"testing"
)

func TestNewNamesTheVariable(t *testing.T) {
	const local = "http://model.test/v1"
	for _, c := range []struct {
		variable string
		config   Config
	}{
		{"OPENAI_API_KEY", Config{Model: "m"}},
		{"OPENAI_API_KEY", Config{Model: "m", Key: "secret\nmore"}},
		{"EVERYLINE_MODEL ", Config{BaseURL: local}},
		{"OPENAI_BASE_URL", Config{Model: "m", BaseURL: "model.test:11434"}},
		{"OPENAI_BASE_URL", Config{Model: "m", BaseURL: "http://me:secret@model.test:port"}},
		{"OPENAI_BASE_URL", Config{Model: "m", BaseURL: local + "?key=secret"}},
		{"OPENAI_BASE_URL", Config{Model: "m", BaseURL: local + "/chat/completions"}},
		{"EVERYLINE_MODEL_API", Config{Model: "m", BaseURL: local, API: "completions"}},
		{"EVERYLINE_MODEL_CONTEXT", Config{Model: "m", BaseURL: local, Window: -1}},
		{"EVERYLINE_MODEL_CONCURRENCY", Config{Model: "m", BaseURL: local, Concurrency: -1}},
		{"EVERYLINE_MODEL_TPM", Config{Model: "m", BaseURL: local, TPM: -1}},
		{"EVERYLINE_MODEL_TEMPERATURE", Config{Model: "m", BaseURL: local, Temperature: new(math.NaN())}},
		{"EVERYLINE_MODEL_TIMEOUT", Config{Model: "m", BaseURL: local, Timeout: -1}},
	} {
		if _, err := New(c.config); err == nil || !strings.Contains(err.Error(), c.variable) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: got %v, want it to name %s", c.config, err, c.variable)
		}
	}
}

func TestIdentity(t *testing.T) {
	for want, config := range map[string]Config{
		"https://api.openai.com/v1 responses m":                    {Key: "secret", Concurrency: 2},
		"https://api.openai.com/v1 chat m":                         {Key: "secret", API: Chat},
		"https://model.test/v1 chat m":                             {BaseURL: "https://me:secret@model.test/v1/"},
		"https://model.test/v1 chat m temperature=0 reasoning=low": {BaseURL: "https://model.test/v1", Temperature: new(0.0), Reasoning: "low"},
	} {
		config.Model = "m"
		client, err := New(config)
		if err != nil {
			t.Fatal(err)
		}
		if client.Identity() != want || client.Model() != "m" || client.Window() != 128_000 {
			t.Errorf("got %q with a window of %d, want %q", client.Identity(), client.Window(), want)
		}
	}
}

func TestTransportSuitsTheConcurrency(t *testing.T) {
	if transport := newTransport(200); transport.MaxIdleConnsPerHost != 200 || transport.MaxIdleConns != 0 || transport.Proxy == nil {
		t.Errorf("got %+v", transport)
	}
}
