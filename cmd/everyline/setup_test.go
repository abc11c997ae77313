package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"everyline/agents/llm/llmtest"
	"everyline/bot/browsertest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/setup"
)

// site is a machine with nothing set up, beside a GitHub with one repository.
type site struct {
	*shell
	hub     *standin.Server
	repo    *standin.Repo
	envFile string
}

func newSite(t *testing.T) site {
	t.Helper()
	hub, err := standin.Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = hub.Close() })
	repo, err := hub.NewRepo("acme/shop")
	if err != nil {
		t.Fatal(err)
	}
	s := site{shell: newShell(t, nil, nil), hub: hub, repo: repo}
	s.envFile = filepath.Join(environment(s.env).get("EVERYLINE_DATA_DIR"), "app.env")
	model := llmtest.Start(func(r llmtest.Request) llmtest.Answer {
		return llmtest.Call(r.Submit(), `{"codes":[`+strings.ReplaceAll(strings.Join(regexp.MustCompile(`CODE \d+`).FindAllString(r.Text(), -1), ","), "CODE", "")+`]}`)
	})
	t.Cleanup(model.Close)
	s.set("OPENAI_BASE_URL="+model.URL, "EVERYLINE_MODEL_CONTEXT=16000", "EVERYLINE_LISTEN=127.0.0.1:0")
	return s
}

func (s site) writeEnvFile(text string) {
	s.t.Helper()
	if err := os.WriteFile(s.envFile, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// begin starts a command, and returns the first loopback address on its standard error that is not GitHub's. The function
// waits for the command's end, after interrupting it or not, and returns what it printed.
func (s site) begin(args ...string) (address string, end func(interrupt bool, want exitStatus) string) {
	s.t.Helper()
	ctx, stop := context.WithCancel(s.t.Context())
	reader, writer := io.Pipe()
	var stdout, stderr strings.Builder
	var status exitStatus
	p := &process{ctx: ctx, dir: s.Dir, env: s.env, stdout: &stdout, stderr: writer}
	go func() {
		status = run(p, args)
		_ = writer.Close()
	}()
	found, ended := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(ended)
		defer close(found)
		pattern, sent := regexp.MustCompile(`(?:^  http://|"listening","address":")(127\.0\.0\.1:[^"\s]+)`), false
		for lines := bufio.NewScanner(reader); lines.Scan(); {
			stderr.WriteString(lines.Text() + "\n")
			if match := pattern.FindStringSubmatch(lines.Text()); match != nil && !sent {
				found <- match[1]
				sent = true
			}
		}
	}()
	s.t.Cleanup(func() { stop(); <-ended })
	if address = <-found; address == "" {
		s.t.Fatalf("everyline %v printed no address:\n%s", args, &stderr)
	}
	return "http://" + address, func(interrupt bool, want exitStatus) string {
		s.t.Helper()
		if interrupt {
			stop()
		}
		if <-ended; status != want {
			s.t.Fatalf("everyline %v: %v, want %d\n%s", args, status, want, &stderr)
		}
		return stdout.String() + stderr.String()
	}
}

func TestSetupInABrowserLeadsToAServerThatTheDoctorPasses(t *testing.T) {
	t.Parallel()
	b, s := browsertest.Start(t), newSite(t)
	s.repo.Uninstall()
	s.hub.SetManifest(github.Manifest{})
	server := s.hub.Endpoints().Server
	page, end := s.begin("setup", "--url", "Review.example.com/webhook/", "--org", "acme", "--github", server, "--name", `Acme's "<b>" reviewer`)

	b.Open(page)
	contains(t, b.Text(), "The organization acme", "https://review.example.com/webhook", "contents: write")
	b.Follow("Continue to GitHub")
	contains(t, b.Text(), `Acme's "<b>" reviewer`)
	b.Follow("Create GitHub App")
	contains(t, b.Text(), "everyline is registered")
	printed := end(false, exitDone)
	contains(t, printed, s.envFile, server+"/github-apps/everyline/installations/new", "everyline serve")
	contains(t, strings.Join(s.hub.Calls(), "\n"), "POST /organizations/acme/settings/apps/new")

	got, want := s.hub.Manifest(), github.AppManifest()
	want.Name, want.Homepage, want.RedirectURL = got.Name, "https://review.example.com", got.RedirectURL
	want.Webhook.URL, want.CallbackURLs = want.Homepage+"/webhook", []string{want.Homepage + "/auth/callback"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("registered %+v, want %+v", got, want)
	}
	stored, err := setup.File(s.envFile).Read()
	if info, _ := os.Stat(s.envFile); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the file: %v, %v", info, err)
	}
	for _, name := range []string{"GITHUB_APP_PRIVATE_KEY", "GITHUB_WEBHOOK_SECRET", "GITHUB_APP_CLIENT_ID", "GITHUB_APP_CLIENT_SECRET"} {
		if stored[name] == "" || strings.Contains(printed+b.Text(), stored[name]) {
			t.Errorf("%s is missing, or was shown", name)
		}
	}

	// The server is on loopback here, so that is where the App's owner points the webhook.
	s.hub.SetWebhook("")
	address, _ := s.begin("serve")
	s.hub.SetWebhook(address + "/webhook")
	s.set("EVERYLINE_PUBLIC_URL=" + address)
	contains(t, s.run(exitIncomplete, "doctor").stdout, "not installed anywhere", "Install it at "+server)
	b.Follow("Install the App")
	b.Follow("Install")
	report := s.run(exitDone, "doctor", "--json").stdout
	holds(t, report, "ok", "true", "checks.0.check", "git")
	for _, check := range []string{"data", "app", "permissions", "installations", "webhook", "deliveries", "ledger", "model", "context"} {
		contains(t, report, `"check": "`+check+"\",\n      \"status\": \"ok\"")
	}

	contains(t, s.run(exitUsage, "setup", "--url", "https://other.example.com").stderr, "already sets GITHUB_APP_ID")
}

func TestSetupForAUserOutlastsAStrangerAndAFailureAtGitHub(t *testing.T) {
	t.Parallel()
	b, s := browsertest.Start(t), newSite(t)
	before := "# mine\nEVERYLINE_PUBLIC_URL=https://review.example.com\nGITHUB_SERVER_URL=" + s.hub.Endpoints().Server + "\n"
	s.writeEnvFile(before)
	var failed atomic.Bool
	s.hub.Intercept(func(call string) standin.Fault {
		if strings.HasSuffix(call, "/conversions") && !failed.Swap(true) {
			return standin.Fail(http.StatusBadGateway, "Bad Gateway")
		}
		return standin.Fault{}
	})
	page, end := s.begin("setup")

	origin, _, _ := strings.Cut(page, "?")
	for _, stranger := range []string{origin, origin + "created?code=theirs&state=wrong"} {
		if status := b.Open(stranger); status != http.StatusForbidden || len(s.hub.Calls()) > 0 {
			t.Errorf("%s: status %d, calls %v", stranger, status, s.hub.Calls())
		}
	}
	b.Open(page)
	b.Follow("Continue to GitHub")
	b.Follow("Create GitHub App")
	contains(t, b.Text(), "did not hand over", "502")
	b.Reload()
	contains(t, end(false, exitDone), "Registered everyline", "502")
	contains(t, strings.Join(s.hub.Calls(), "\n"), "POST /settings/apps/new")
	text, _ := os.ReadFile(s.envFile)
	contains(t, string(text), before, "GITHUB_APP_ID=1001\n")
}

func TestSetupThatIsInterruptedLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	_, end := s.begin("setup", "--url", "https://review.example.com", "--github", s.hub.Endpoints().Server)
	contains(t, end(true, exitIncomplete), "stopped before")
	if left, _ := os.ReadDir(filepath.Dir(s.envFile)); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestSetupRefusesBeforeAnythingIsRegistered(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.set("GITHUB_SERVER_URL=" + s.hub.Endpoints().Server)
	contains(t, s.run(exitUsage, "setup").stderr, "--url")
	contains(t, s.run(exitUsage, "setup", "--url", "review.example.com", "--github", "ftp://x").stderr, "--github must be")
	contains(t, s.run(exitUsage, "setup", "--url", "review.example.com", "--port", strings.Split(s.hub.Endpoints().Server, ":")[2]).stderr, "another --port")
	s.writeEnvFile("")
	s.set("EVERYLINE_ENV_FILE=" + filepath.Join(s.envFile, "below-a-file"))
	contains(t, s.run(exitUsage, "setup", "--url", "review.example.com").stderr, "below-a-file")
}

func TestOnlyTheAppsCommandsReadTheFile(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.writeEnvFile("HTTPS_PROXY=x\n")
	contains(t, s.run(exitDone, "runs", "list").stderr, "count only in the environment", "HTTPS_PROXY")
	s.writeEnvFile("EVERYLINE_MODEL=m\nGITHUB_WEBHOOK_SECRET: hunter2\n")
	for _, command := range []string{"serve", "doctor"} {
		said := s.run(exitUsage, command).stderr
		if contains(t, said, s.envFile, "line 2"); strings.Contains(said, "hunter2") {
			t.Errorf("the error quotes a secret: %s", said)
		}
	}
	s.run(exitDone, "digest")
	s.set("EVERYLINE_ENV_FILE=" + s.envFile + ".typo")
	contains(t, s.run(exitUsage, "serve").stderr, "EVERYLINE_ENV_FILE", "no such file")
}

func TestTheEnvironmentWinsOverTheFile(t *testing.T) {
	t.Parallel()
	file := setup.Variables{
		"GITHUB_APP_ID": "1", "GITHUB_APP_PRIVATE_KEY": "key", "GITHUB_WEBHOOK_SECRET": "secret", "GITHUB_API_URL": "api", "EVERYLINE_MODEL": "model", "PATH": "path",
	}
	for variable, want := range map[string]string{
		"GITHUB_APP_ID=":                "1,key,secret,api,model,",
		"EVERYLINE_MODEL=mine":          "1,key,secret,api,mine,",
		"GITHUB_APP_ID=1":               "1,key,secret,api,model,",
		"GITHUB_APP_ID=2":               "2,,,,model,",
		"GITHUB_APP_PRIVATE_KEY_FILE=f": "1,,secret,api,model,",
		"GITHUB_SERVER_URL=s":           "1,key,secret,,model,",
	} {
		merged, _ := environment{variable}.over(file)
		var got []string
		for _, name := range []string{"GITHUB_APP_ID", "GITHUB_APP_PRIVATE_KEY", "GITHUB_WEBHOOK_SECRET", "GITHUB_API_URL", "EVERYLINE_MODEL", "PATH"} {
			got = append(got, merged.get(name))
		}
		if strings.Join(got, ",") != want {
			t.Errorf("with %s: %q, want %s", variable, got, want)
		}
	}
}
