package web_test

import (
	"context"
	"encoding/json"
	"html"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	"everyline/agents/coding"
	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/agents/secrets"
	"everyline/bot"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/bot/web"
	"everyline/executor"
	"everyline/executor/sandbox/sandboxtest"
	"everyline/ledger"
	"everyline/ledger/sqlite"
)

type files = map[string]string

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// world is a GitHub with one private repository, a scripted model, and the App's server with its pages.
type world struct {
	testing.TB
	hub    *standin.Server
	repo   *standin.Repo
	engine *task.Engine
	signIn web.SignIn
	url    string
	issue  int
	clone  string // where the loopback pages are started
	script atomic.Pointer[func(llmtest.Request) llmtest.Answer]
}

func start(t testing.TB) *world {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	return startAlone(t)
}

func startAlone(t testing.TB) *world {
	w := &world{TB: t, hub: must(standin.Start(t.TempDir()))}
	w.repo = must(w.hub.NewRepo("acme/shop"))
	w.commit(files{"README.md": "# Shop\n"})
	w.reviews()
	model := llmtest.Start(func(r llmtest.Request) llmtest.Answer { return (*w.script.Load())(r) })
	dir, log := t.TempDir(), slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	w.engine = &task.Engine{
		Ledger: ledger.New(must(sqlite.Open(t.Context(), filepath.Join(dir, "ledger.db"))), ledger.Options{Lease: time.Hour}),
		Model:  must(llm.New(llm.Config{BaseURL: model.URL, Model: "scripted", Window: 32_000, Backoff: time.Millisecond, Log: log})),
		App:    must(github.NewApp(w.hub.Endpoints(), w.hub.AppID, w.hub.PrivateKey)),
		Exec:   executor.Local{}, Environ: []string{"PATH=" + os.Getenv("PATH")}, MirrorDir: filepath.Join(dir, "mirrors"), Endpoints: w.hub.Endpoints(),
		Site:   coding.Site{Dir: filepath.Join(dir, "coding"), Runs: semaphore.NewWeighted(2), Secrets: secrets.New("our-own-password")},
		Limits: task.Limits{Task: 5_000_000}, Log: log, Backoff: time.Millisecond,
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	w.url = "http://" + listener.Addr().String()
	w.engine.PublicURL = w.url
	w.signIn = web.SignIn{PublicURL: w.url, Secret: w.hub.WebhookSecret}
	w.signIn.ClientID, w.signIn.ClientSecret = w.hub.Client()
	manifest := w.hub.Manifest()
	manifest.CallbackURLs = []string{w.url + github.CallbackPath}
	w.hub.SetManifest(manifest)
	w.hub.SetWebhook(w.url + github.WebhookPath)

	server := &bot.Server{Engine: w.engine, Secret: w.hub.WebhookSecret, Pages: must(web.Hosted(w.engine, w.signIn))}
	ctx, stop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { check(server.Serve(ctx, listener)) })
	t.Cleanup(func() {
		stop()
		model.Close()
		serving.Wait()
		_, _ = w.engine.Ledger.Close(), w.hub.Close()
	})
	return w
}

// serve starts other pages, and returns their address.
func (w *world) serve(pages http.Handler) string {
	server := httptest.NewServer(pages)
	w.Cleanup(server.Close)
	return server.URL
}

// loopback starts the token-guarded pages.
func (w *world) loopback() *web.Local {
	server := httptest.NewUnstartedServer(nil)
	pages := web.Loopback(w.engine, server.Listener.Addr())
	pages.LookIn(w.clone)
	server.Config.Handler = pages
	server.Start()
	w.Cleanup(server.Close)
	return pages
}

func (w *world) commit(change files) { must(w.repo.Commit("main", "", change)) }

type object = map[string]any

func call(tool string, arguments object) llmtest.Answer {
	return llmtest.Call(tool, string(must(json.Marshal(arguments))))
}

func (w *world) play(script func(llmtest.Request) llmtest.Answer) { w.script.Store(&script) }

func reviewer(findings ...object) func(llmtest.Request) llmtest.Answer {
	return func(r llmtest.Request) llmtest.Answer {
		switch r.Submit() {
		case "submit_verification":
			return call(r.Submit(), object{"confirmed": true, "reason": "", "quote": ""})
		case "submit_duplicates":
			return call(r.Submit(), object{"groups": []any{}})
		}
		return call(r.Submit(), object{"summary": "It changes the shop.", "findings": append([]object{}, findings...)})
	}
}

func (w *world) reviews(findings ...object) { w.play(reviewer(findings...)) }

// codes makes the agent run the commands, and then submit.
func (w *world) codes(commands ...string) {
	sandboxtest.Require(w)
	w.play(func(r llmtest.Request) llmtest.Answer {
		if r.Turn() < len(commands) {
			return call("bash", object{"command": commands[r.Turn()]})
		}
		return call(r.Submit(), object{"title": "Count each parcel once", "summary": "Mends `count.py`.", "tour": []any{}, "risks": []any{}})
	})
}

// ask comments a command, and returns its task without waiting for it.
func (w *world) ask(number int, command string) ledger.TaskID {
	must(w.repo.Comment(number, standin.Maintainer, command))
	return w.latest().ID
}

func (w *world) latest() ledger.Task {
	return slices.MaxFunc(must(w.engine.Ledger.List(w.Context(), ledger.Filter{})), func(a, b ledger.Task) int { return a.Created.Compare(b.Created) })
}

// await waits for a task's end, and returns the path of its page.
func (w *world) await(id ledger.TaskID) string {
	for !must(w.engine.Ledger.Task(w.Context(), id)).Status.Ended() {
		time.Sleep(20 * time.Millisecond)
	}
	return "/runs/" + string(id)
}

func (w *world) pull(change files) int {
	must(w.repo.Commit("feature", "main", change))
	return must(w.repo.OpenPull("feature", "main", "A feature", "It is one.", standin.Author))
}

// review has a change reviewed, and returns the path of its page.
func (w *world) review(change files) string { return w.await(w.ask(w.pull(change), "agent:review")) }

// code has the agent work on issue 1, and returns the path of its page.
func (w *world) code(commands ...string) string {
	if w.codes(commands...); w.issue == 0 {
		w.issue = w.repo.OpenIssue("Count once", "Parcels are counted twice.", standin.Author)
	}
	return w.await(w.ask(w.issue, "agent:coding Mend it."))
}

func (w *world) contains(text string, wants ...string) {
	w.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			w.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func (w *world) lacks(text string, unwanted ...string) {
	w.Helper()
	for _, word := range unwanted {
		if strings.Contains(text, word) {
			w.Errorf("%q is in:\n%s", word, text)
		}
	}
}

// client is a visitor without a browser.
type client struct {
	*world
	http *http.Client
	base string
}

func (w *world) stranger() client {
	return client{w, &http.Client{Jar: must(cookiejar.New(nil))}, w.url}
}

func (w *world) as(login github.Login) client {
	w.Helper()
	w.hub.SetVisitor(login)
	c := w.stranger()
	consent := c.get(http.StatusOK, "/auth/login")
	w.contains(c.send(http.StatusOK, http.MethodPost, w.hub.Endpoints().Server+consent.find(`action="(.*?)"`)).text(), string(login))
	return c
}

// owner returns the machine's user, on the loopback pages.
func (w *world) owner() client {
	c, link := w.stranger(), w.loopback().Link("")
	c.base, _, _ = strings.Cut(link, "/enter")
	c.get(http.StatusOK, link)
	return c
}

type answer struct {
	*http.Response
	body string
}

var tag = regexp.MustCompile(`<[^>]*>`)

func (a answer) text() string {
	return html.UnescapeString(strings.Join(strings.Fields(tag.ReplaceAllString(a.body, "")), " "))
}

// find returns what a pattern's group matches, unescaped.
func (a answer) find(pattern string) string {
	match := regexp.MustCompile(pattern).FindStringSubmatch(a.body)
	if match == nil {
		panic("no " + pattern + " in:\n" + a.body)
	}
	return html.UnescapeString(match[1])
}

func (c client) get(want int, address string) answer {
	c.Helper()
	return c.send(want, http.MethodGet, address)
}

// read returns the text of a page that must be there.
func (c client) read(address string) string {
	c.Helper()
	return c.get(http.StatusOK, address).text()
}

// send makes a request, with headers given as names and values, that must end in that status.
func (c client) send(want int, method, address string, headers ...string) answer {
	c.Helper()
	if strings.HasPrefix(address, "/") {
		address = c.base + address
	}
	request := must(http.NewRequestWithContext(c.Context(), method, address, nil))
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	response, err := c.http.Do(request)
	check(err)
	defer response.Body.Close()
	a := answer{response, string(must(io.ReadAll(response.Body)))}
	if a.StatusCode != want {
		c.Fatalf("%s %s answered %d, want %d:\n%s", method, address, a.StatusCode, want, a.text())
	}
	return a
}
