package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"everyline/bot/github/standin"
	"everyline/ledger"
	"everyline/ledger/ledgertest"
)

// patience bounds every wait.
const patience = 5 * time.Minute

// site is a GitHub with one repository, a model, and the servers between them.
type site struct {
	*user
	hub   *standin.Server
	repo  *standin.Repo
	model *model

	mu       sync.Mutex
	finished map[ledger.Kind]int
	progress chan struct{} // holds a value once finished has changed
}

func newSite(b *testing.B, s size) *site {
	hub := must(standin.Start(b.TempDir()))
	b.Cleanup(func() { _ = hub.Close() })
	m, checkout, repo := startModel(b, s), s.repository(b), must(hub.NewRepo("acme/shop"))
	check(repo.Import(checkout.Dir))
	u := newUser(b, checkout, m).with(
		"GITHUB_SERVER_URL="+hub.Endpoints().Server, "GITHUB_API_URL="+hub.Endpoints().API, fmt.Sprint("GITHUB_APP_ID=", hub.AppID),
		"GITHUB_APP_PRIVATE_KEY="+string(hub.PrivateKey), "GITHUB_WEBHOOK_SECRET="+string(hub.WebhookSecret), "EVERYLINE_LISTEN=127.0.0.1:0",
	)
	return &site{user: u, hub: hub, repo: repo, model: m, finished: map[ledger.Kind]int{}, progress: make(chan struct{}, 1)}
}

// eachStore runs a benchmark with the variable that picks each store.
func eachStore(b *testing.B, run func(b *testing.B, store string)) {
	program()
	b.Run("sqlite", func(b *testing.B) { run(b, "REDIS_URL=") })
	b.Run("redis", func(b *testing.B) { run(b, durableRedis(b)) })
}

// durableRedis starts one that syncs every write, as the manual asks.
func durableRedis(b *testing.B) (variable string) {
	dir := b.TempDir()
	return "REDIS_URL=" + ledgertest.DurableRedis(b, dir, filepath.Join(dir, "socket")).URL
}

// server is a running process of the App.
type server struct {
	pid     int
	webhook string
	stop    func()
}

// serve starts a server with a data folder of its own. It gets the webhooks from now on.
func (s *site) serve(b *testing.B, variables ...string) server {
	command := s.with(append(variables, "EVERYLINE_DATA_DIR="+b.TempDir())...).command(program(), "serve")
	lines := bufio.NewScanner(must(command.StderrPipe()))
	check(command.Start())
	listening, ended := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(ended)
		for lines.Scan() {
			var entry struct {
				Msg, Address string
				Kind         ledger.Kind
				Outcome      ledger.Outcome
			}
			switch err := json.Unmarshal(lines.Bytes(), &entry); {
			case err != nil, entry.Outcome == "refused", entry.Msg == "the task met an error":
				b.Errorf("the server said: %s", lines.Text())
			case entry.Msg == "listening":
				listening <- entry.Address
			}
			if entry.Msg == "task finished" || entry.Msg == "removed the tasks of uninstalled repositories" {
				s.count(entry.Kind)
			}
		}
	}()
	stop := sync.OnceFunc(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		<-ended
		_ = command.Wait()
	})
	b.Cleanup(stop)
	select {
	case address := <-listening:
		webhook := "http://" + address + "/webhook"
		s.hub.SetWebhook(webhook)
		return server{command.Process.Pid, webhook, stop}
	case <-ended:
		b.Fatal("the server did not start")
		return server{}
	}
}

func (s *site) count(kind ledger.Kind) {
	s.mu.Lock()
	s.finished[kind]++
	s.mu.Unlock()
	select {
	case s.progress <- struct{}{}:
	default:
	}
}

func (s *site) done(kind ledger.Kind) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.finished[kind]
}

// await calls trigger, and waits until n more tasks of a kind have finished.
func (s *site) await(b *testing.B, n int, kind ledger.Kind, trigger func()) {
	b.Helper()
	n += s.done(kind)
	for trigger(); s.done(kind) < n && !b.Failed(); {
		select {
		case <-s.progress:
		case <-time.After(patience):
			b.Fatalf("gave up waiting for a task of the kind %s", kind)
		}
	}
}

func (s *site) openPull(branch, body string) int {
	return must(s.repo.OpenPull(branch, "main", "Change totals", body, standin.Author))
}

func (s *site) say(number int, body string) { must(s.repo.Comment(number, standin.Maintainer, body)) }

// residentMiB returns the memory that the process holds now.
func (s server) residentMiB(b *testing.B) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	if err != nil {
		b.Skip("memory is read from /proc")
	}
	return must(strconv.ParseFloat(string(regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status)[1]), 64)) / 1024
}
