package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"everyline/agents/llm"
	"everyline/bot/github"
	"everyline/bot/task"
	"everyline/ledger"
)

const (
	defaultBudget = 5_000_000
	defaultListen = ":8080"
)

// environment is the process's variables, as NAME=value. An empty one counts as not set.
type environment []string

func (e environment) get(name string) string {
	for _, entry := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// read parses a variable into its place, if it is set.
func read[T any](e environment, name string, into *T, want string, parse func(string) (T, error)) error {
	text := e.get(name)
	if text == "" {
		return nil
	}
	value, err := parse(text)
	if err != nil {
		return misuse(fmt.Sprintf("%s is %q; set it to %s", name, text, want))
	}
	*into = value
	return nil
}

func readCount[T int | int64](e environment, name string, into *T) error {
	return read(e, name, into, "a whole number above 0", func(text string) (T, error) {
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		return T(n), cmp.Or(err, unless(n > 0))
	})
}

func readSize(e environment, name string, into *int64) error {
	return read(e, name, into, "a number of bytes above 0, or a size such as 6GiB", func(text string) (int64, error) {
		n, err := humanize.ParseBytes(strings.ReplaceAll(text, "_", ""))
		return int64(n), cmp.Or(err, unless(n > 0 && n <= math.MaxInt64))
	})
}

func readDuration(e environment, name string, into *time.Duration) error {
	return read(e, name, into, "a duration of a second or more, such as 30s or 10m", func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		return d, cmp.Or(err, unless(d >= time.Second))
	})
}

func readNumber(e environment, name string, into *float64) error {
	return read(e, name, into, "a number such as 1.25", func(text string) (float64, error) {
		n, err := strconv.ParseFloat(text, 64)
		return n, cmp.Or(err, unless(n >= 0 && !math.IsInf(n, 0)))
	})
}

func unless(valid bool) error {
	if valid {
		return nil
	}
	return strconv.ErrRange
}

// settings is the environment, read and checked. What only some commands need is checked by them.
type settings struct {
	model     llm.Config
	endpoints github.Endpoints
	token     string
	ledger    ledger.Options
	limits    task.Limits
	prices    task.Prices
}

func (e environment) settings() (settings, error) {
	s := settings{
		model: llm.Config{
			BaseURL: e.get("OPENAI_BASE_URL"), Key: e.get("OPENAI_API_KEY"), Model: e.get("EVERYLINE_MODEL"),
			API: llm.API(strings.ToLower(e.get("EVERYLINE_MODEL_API"))), Reasoning: e.get("EVERYLINE_MODEL_REASONING"), Window: llm.DefaultWindow,
		},
		token:  cmp.Or(e.get("GITHUB_TOKEN"), e.get("GH_TOKEN")),
		limits: task.Limits{Task: defaultBudget},
	}
	if e.get("EVERYLINE_MODEL_TEMPERATURE") != "" {
		s.model.Temperature = new(float64)
	}
	var err error
	s.endpoints, err = e.endpoints().Resolve()
	err = errors.Join(err,
		readCount(e, "EVERYLINE_MODEL_CONTEXT", &s.model.Window),
		readCount(e, "EVERYLINE_MODEL_CONCURRENCY", &s.model.Concurrency),
		readCount(e, "EVERYLINE_MODEL_TPM", &s.model.TPM),
		readDuration(e, "EVERYLINE_MODEL_TIMEOUT", &s.model.Timeout),
		readNumber(e, "EVERYLINE_MODEL_TEMPERATURE", s.model.Temperature),
		readCount(e, "EVERYLINE_BUDGET_TOKENS", &s.limits.Task),
		readCount(e, "EVERYLINE_DAILY_TOKENS", &s.limits.Daily),
		readNumber(e, "EVERYLINE_PRICE_INPUT", &s.prices.Input),
		readNumber(e, "EVERYLINE_PRICE_CACHED", &s.prices.Cached),
		readNumber(e, "EVERYLINE_PRICE_OUTPUT", &s.prices.Output),
		readDuration(e, "EVERYLINE_LEASE", &s.ledger.Lease),
		readSize(e, "EVERYLINE_LEDGER_CAP", &s.ledger.BlobCap),
	)
	if (e.get("EVERYLINE_PRICE_INPUT") == "") != (e.get("EVERYLINE_PRICE_OUTPUT") == "") {
		err = errors.Join(err, errors.New("set both EVERYLINE_PRICE_INPUT and EVERYLINE_PRICE_OUTPUT, or neither"))
	}
	if err != nil {
		return s, usageError{err}
	}
	return s, nil
}

// endpoints returns GitHub's addresses as they are given.
func (e environment) endpoints() github.Endpoints {
	return github.Endpoints{API: e.get("GITHUB_API_URL"), GraphQL: e.get("GITHUB_GRAPHQL_URL"), Server: e.get("GITHUB_SERVER_URL")}
}

// dataDir returns the folder for mirrors and the embedded ledger.
func (e environment) dataDir() (string, error) {
	switch {
	case e.get("EVERYLINE_DATA_DIR") != "":
		return filepath.Abs(e.get("EVERYLINE_DATA_DIR"))
	case e.get("XDG_DATA_HOME") != "":
		return filepath.Abs(filepath.Join(e.get("XDG_DATA_HOME"), "everyline"))
	case e.get("HOME") != "":
		return filepath.Abs(filepath.Join(e.get("HOME"), ".local/share/everyline"))
	}
	return "", misuse("there is no home folder; set EVERYLINE_DATA_DIR")
}

// app returns the GitHub App and its webhook secret. All three credentials are required.
func (e environment) app(endpoints github.Endpoints) (*github.App, []byte, error) {
	var id int64
	if err := readCount(e, "GITHUB_APP_ID", &id); err != nil {
		return nil, nil, err
	}
	// Hosts that take one-line secrets store a key's line ends as "\n".
	key, secret := []byte(strings.ReplaceAll(e.get("GITHUB_APP_PRIVATE_KEY"), `\n`, "\n")), e.get("GITHUB_WEBHOOK_SECRET")
	if file := e.get("GITHUB_APP_PRIVATE_KEY_FILE"); len(key) == 0 && file != "" {
		var err error
		if key, err = os.ReadFile(file); err != nil {
			return nil, nil, usageError{fmt.Errorf("GITHUB_APP_PRIVATE_KEY_FILE: %w", err)}
		}
	}
	var missing []string
	for name, absent := range map[string]bool{
		"GITHUB_APP_ID": id == 0, "GITHUB_APP_PRIVATE_KEY (or GITHUB_APP_PRIVATE_KEY_FILE)": len(key) == 0, "GITHUB_WEBHOOK_SECRET": secret == "",
	} {
		if absent {
			missing = append(missing, name)
		}
	}
	if slices.Sort(missing); len(missing) > 0 {
		return nil, nil, misuse("the App needs its credentials; run everyline setup, or set " + strings.Join(missing, ", "))
	}
	app, err := github.NewApp(endpoints, id, key)
	if err != nil {
		return nil, nil, usageError{err}
	}
	return app, []byte(secret), nil
}
