package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/executor"
)

// says runs the checks, and looks for each pattern in lines of the form "status name: detail -> remedy".
func says(t *testing.T, checks []Check, patterns ...string) {
	t.Helper()
	var report strings.Builder
	for r := range Run(t.Context(), checks, nil) {
		fmt.Fprintf(&report, "%s %s: %s -> %s\n", r.Status, r.Check, r.Detail, r.Remedy)
		if (r.Remedy != "") != (r.Status == Failed || r.Status == Warning) {
			t.Errorf("%s is %s, with the remedy %q", r.Check, r.Status, r.Remedy)
		}
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(report.String()) {
			t.Errorf("no %q in:\n%s", pattern, &report)
		}
	}
}

type printing executor.Result

func (p printing) Run(context.Context, executor.Command) (executor.Result, error) {
	return executor.Result(p), nil
}

func TestGit(t *testing.T) {
	t.Parallel()
	says(t, []Check{Git(executor.Local{}, os.Environ())}, `ok git: git \d`)
	says(t, []Check{Git(printing{Stdout: []byte("git version 2.39.3 (Apple Git-146)\n")}, nil)}, "ok git")
	says(t, []Check{Git(printing{Stdout: []byte("git version 2.9.5\n")}, nil)}, "failed git: git 2.9.5 is too old")
	says(t, []Check{Git(printing{ExitCode: 1, Stderr: []byte("no developer tools")}, nil)}, "failed git: .*no developer tools")
}

func TestData(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := filepath.Join(dir, "app.env")
	if err := errors.Join(os.WriteFile(file, nil, 0o600), os.Chmod(file, 0o644)); err != nil {
		t.Fatal(err)
	}
	says(t, []Check{Data(dir, file)}, "warning data: .*0644.*chmod 600")
	says(t, append([]Check{Data(file, file)}, SQLite(nil)...), "failed data: .*EVERYLINE_DATA_DIR", "skipped ledger")
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("left %v", left)
	}
}

func TestRedisThatIsHostedOrUnfit(t *testing.T) {
	t.Parallel()
	for settings, want := range map[RedisSettings]string{
		{}:                               `ok ledger.*\nwarning eviction: Redis does not say.*\nwarning persistence: Redis does not say`,
		{Version: "6.0.16"}:              "failed ledger: Redis 6.0.16 is too old",
		{Cluster: true}:                  "failed ledger: .*cluster mode",
		{MaxMemory: 100, UsedMemory: 95}: "warning ledger: Redis uses 95 B of its 100 B",
	} {
		says(t, Redis(func(context.Context) (RedisSettings, error) { return settings, nil }), want)
	}
}

func TestApp(t *testing.T) {
	t.Parallel()
	answering := func(t *testing.T, status int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		}))
		t.Cleanup(server.Close)
		return server.URL + "/webhook?key=hunter2"
	}
	// delivered has GitHub's own webhook get the status, from a server that accepts the doctor's.
	delivered := func(status int) func(*testing.T, *standin.Server) {
		return func(t *testing.T, hub *standin.Server) {
			hub.SetWebhook(answering(t, status))
			if _, err := hub.Redeliver(standin.Delivery{GUID: "1", Event: github.EventIssues}); err != nil {
				t.Fatal(err)
			}
			hub.SetWebhook(answering(t, http.StatusAccepted))
		}
	}
	changing := func(change func(*github.Manifest)) func(*testing.T, *standin.Server) {
		return func(_ *testing.T, hub *standin.Server) {
			m := hub.Manifest()
			change(&m)
			hub.SetManifest(m)
		}
	}
	for want, arrange := range map[string]func(*testing.T, *standin.Server){
		`ok app: everyline \(1001\).*\nok permissions.*\nok installations: installed on acme.*\nfailed webhook: the App has no active webhook`: func(*testing.T, *standin.Server) {},

		`failed permissions: the App lacks the permission contents: write, the event issues -> .*/settings/apps/everyline/permissions.*\nok installations`: changing(func(m *github.Manifest) {
			m.Permissions["contents"], m.Events = "read", slices.DeleteFunc(m.Events, func(e github.Event) bool { return e == github.EventIssues })
		}),
		`warning permissions: .*workflows: write`: changing(func(m *github.Manifest) { m.Permissions["workflows"] = "write" }),

		`ok permissions.*\nfailed installations: acme has not accepted checks: write, merge_queues: read -> .*/settings/installations/1`: func(_ *testing.T, hub *standin.Server) {
			hub.Withhold(standin.Checks, standin.MergeQueues)
		},
		`failed installations: .*suspended`: func(_ *testing.T, hub *standin.Server) { hub.Suspend(true) },

		`failed app: .*401.*clock.*\nskipped permissions`: func(_ *testing.T, hub *standin.Server) {
			hub.Intercept(func(string) standin.Fault { return standin.Fail(http.StatusUnauthorized, "Bad credentials") })
		},
		`warning webhook: .*/webhook, which is not under EVERYLINE_PUBLIC_URL`: func(t *testing.T, hub *standin.Server) { hub.SetWebhook(answering(t, http.StatusAccepted)) },

		`ok deliveries: .*OK`: delivered(http.StatusAccepted),
		`warning deliveries: .*401 -> .*GITHUB_WEBHOOK_SECRET`: delivered(http.StatusUnauthorized),
		`warning deliveries: .*403 -> .*firewalls`:             delivered(http.StatusForbidden),

		`failed webhook: .*/webhook answers 200`: func(t *testing.T, hub *standin.Server) { hub.SetWebhook(answering(t, http.StatusOK)) },
		`failed webhook: .*/webhook answers 401`: func(t *testing.T, hub *standin.Server) { hub.SetWebhook(answering(t, http.StatusUnauthorized)) },
		`failed webhook: .*/webhook redirects`:   func(t *testing.T, hub *standin.Server) { hub.SetWebhook(answering(t, http.StatusPermanentRedirect)) },

		`failed webhook: .*/webhook does not answer: EOF -> Start everyline serve`: func(t *testing.T, hub *standin.Server) {
			server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
			t.Cleanup(server.Close)
			hub.SetWebhook(server.URL + "/webhook?key=hunter2")
		},
	} {
		hub, err := standin.Start(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = hub.Close() })
		if _, err := hub.NewRepo("acme/shop"); err != nil {
			t.Fatal(err)
		}
		arrange(t, hub)
		says(t, App(hub.Endpoints(), "https://review.example.com", func() (*github.App, []byte, error) {
			app, err := github.NewApp(hub.Endpoints(), hub.AppID, hub.PrivateKey)
			return app, hub.WebhookSecret, err
		}), want)
	}
}

// reading answers from the last characters of a prompt, as many as the server keeps.
func reading(r llmtest.Request, keeps int) llmtest.Answer {
	text := r.Messages[0].Text
	codes := regexp.MustCompile(`\d{6}`).FindAllString(text[max(len(text)-keeps, 0):], -1)
	return llmtest.Call(r.Submit(), `{"codes":[`+strings.Join(codes, ",")+`]}`)
}

func TestModel(t *testing.T) {
	t.Parallel()
	const small, large = 16_000, 1 << 20
	for _, c := range []struct {
		window int
		script func(llmtest.Request) llmtest.Answer
		want   string
	}{
		{32_000, func(r llmtest.Request) llmtest.Answer {
			if size := llm.Estimate(r.Text()); size > 24_100 || size > 500 && size < 22_000 {
				t.Errorf("the prompt has %d tokens, and a review's can have 24,000", size)
			}
			return reading(r, large)
		}, `ok model.*\nok context: .*window of 32,000`},
		{4096, func(r llmtest.Request) llmtest.Answer { return reading(r, large) }, `failed context: .*8,192`},
		{32_000, func(r llmtest.Request) llmtest.Answer { return reading(r, small) }, `ok model.*\nfailed context: the model did not find`},
		{32_000, func(r llmtest.Request) llmtest.Answer {
			answer := reading(r, small)
			answer.PromptTokens = min(len(r.Text()), small) / 4
			return answer
		}, `failed context: the server silently dropped.*EVERYLINE_MODEL_CONTEXT`},
		{32_000, func(r llmtest.Request) llmtest.Answer {
			if len(r.Text()) > small {
				return llmtest.Answer{Status: http.StatusBadRequest, Body: `{"error":{"code":"context_length_exceeded","message":"too long"}}`}
			}
			return reading(r, small)
		}, `failed context: .*too large`},
		{0, func(llmtest.Request) llmtest.Answer { return llmtest.Answer{Text: "Sure."} }, `failed model: .*without calling.*\nskipped context`},
		{0, func(r llmtest.Request) llmtest.Answer { return llmtest.Call(r.Submit(), `{}`) }, `failed model: .*wrong arguments`},
		{0, func(llmtest.Request) llmtest.Answer { return llmtest.Answer{Status: http.StatusUnauthorized} }, `failed model: .*401.*OPENAI_API_KEY`},
	} {
		server := llmtest.Start(c.script)
		t.Cleanup(server.Close)
		says(t, Model(func() (*llm.Client, error) {
			return llm.New(llm.Config{BaseURL: server.URL, Model: "m", Window: c.window})
		}), c.want)
	}
}
