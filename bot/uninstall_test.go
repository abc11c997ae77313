package bot_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"everyline/agents/llm"
	"everyline/bot"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/ledger"
)

// disk is one machine's folder of mirrors.
type disk string

func (d disk) mount(e *task.Engine, _ *llm.Config) { e.MirrorDir = string(d) }

// holds returns the repositories of which anything is on the disk.
func (d disk) holds() []string {
	var names []string
	for _, path := range must(filepath.Glob(filepath.Join(string(d), "*", "*", "*"))) {
		name, _, _ := strings.Cut(filepath.Base(path), ".git")
		names = append(names, filepath.Base(filepath.Dir(path))+"/"+name)
	}
	return slices.Compact(names)
}

func (h *harness) awaitMirrors(d disk, want ...string) {
	h.Helper()
	h.eventually(fmt.Sprint("the mirrors to be ", want), func() bool { return slices.Equal(d.holds(), want) })
}

// reviewed returns the repository of each review in the ledger, oldest first.
func (h *harness) reviewed() (repos []string) {
	for _, t := range h.tasks(task.KindReview) {
		repos = append(repos, t.Repo)
	}
	return repos
}

func TestWhatEachKindOfUninstallRemoves(t *testing.T) {
	for name, c := range map[string]struct {
		act  func(*standin.Repo) (standin.Delivery, error)
		left []string
	}{
		"deselected":  {(*standin.Repo).Deselect, []string{"acme/books", "rival/shop"}},
		"narrowed":    {(*standin.Repo).Narrow, []string{"acme/books", "rival/shop"}},
		"deleted":     {(*standin.Repo).Delete, []string{"acme/books", "rival/shop"}},
		"uninstalled": {(*standin.Repo).DeleteInstallation, []string{"rival/shop"}},
	} {
		for kind, store := range storages {
			t.Run(name+" on "+kind, func(t *testing.T) {
				h := prepare(t, store)
				d := disk(t.TempDir())
				h.serve(d.mount)
				for _, repo := range []*standin.Repo{h.repo, h.newRepo("acme/books"), h.newRepo("rival/shop")} {
					h.in(repo).open("a", clean).say("agent:review")
				}
				h.after(c.act(h.repo))
				h.equal("outcome", h.history(bot.KindUninstall).Task.Outcome, task.Done)
				h.equal("reviews", h.reviewed(), c.left)
				h.awaitMirrors(d, c.left...)
				h.equal("the last review's outcome", h.result().Verdict, "approve")
			})
		}
	}
}

func TestEveryServerRemovesItsMirror(t *testing.T) {
	h := prepare(t, onRedis)
	h.tune = quickRounds
	p, asleep, awake := h.open("a", clean), disk(t.TempDir()), disk(t.TempDir())
	for _, d := range []disk{asleep, awake} {
		s := h.serve(d.mount)
		p.say("agent:review")
		s.stop()
	}
	h.serve(awake.mount)
	h.serve()
	h.after(h.repo.Deselect())
	h.awaitMirrors(awake)
	h.equal("mirrors of the server that is down", asleep.holds(), []string{"acme/shop"})
	h.serve(asleep.mount)
	h.awaitMirrors(asleep)
}

func TestAnUninstallStopsWhatIsRunning(t *testing.T) {
	d := disk(t.TempDir())
	h := start(t, d.mount)
	p := h.open("a", clean)
	reached, _ := h.model.hold()
	p.send("agent:review")
	h.receive("the model", reached)
	h.after(h.repo.DeleteInstallation())
	h.equal("tasks", len(h.tasks()), len(h.tasks(bot.KindUninstall)))
	h.awaitMirrors(d)
	p.wantReviews(0)
}

func TestAnUninstallThatArrivesAfterAReinstallSparesWhatIsNew(t *testing.T) {
	for name, act := range map[string]func(*standin.Repo) (standin.Delivery, error){
		"same installation": (*standin.Repo).Deselect, "new installation": (*standin.Repo).DeleteInstallation,
	} {
		t.Run(name, func(t *testing.T) {
			h := prepare(t, onSQLite)
			d := disk(t.TempDir())
			s, p := h.serve(d.mount), h.open("a", holding(major))
			p.say("agent:review")
			h.hub.SetWebhook("")
			late := must(act(h.repo))
			h.hub.SetWebhook(s.url + "/webhook")
			h.repo.Reinstall()
			h.hub.ExpireTokens()
			p.say("agent:review")
			fresh := h.history(task.KindReview).Task.ID

			h.after(h.hub.Redeliver(late))
			h.equal("reviews", len(h.reviewed()), 1)
			h.equal("the one that is left", h.history(task.KindReview).Task.ID, fresh)
			s.stop()
			asked := h.callsTo("/installation")
			h.serve(d.mount)
			h.eventually("the mirror to be considered", func() bool { return h.callsTo("/installation") > asked })
			requests := len(h.model.Requests())
			p.say("agent:review")
			h.equal("model requests of a repeat", len(h.model.Requests()), requests)
			h.equal("fetches", h.callsTo("/info/refs"), 1)
		})
	}
}

func TestAnUninstallOutlastsGitHubsFailureAndItsWorker(t *testing.T) {
	h := prepare(t, onRedis)
	doomed := h.serveMortal(func(c ledger.Commit) bool { return c.Status == ledger.Waiting })
	h.open("a", clean).say("agent:review")
	h.intercept("GET /installation", first(8, standin.Fail(http.StatusBadGateway, "Bad Gateway")))
	must(h.repo.Deselect())
	h.await("the worker to die", doomed.killed)
	doomed.stop()
	h.equal("reviews while GitHub cannot say", h.reviewed(), []string{"acme/shop"})
	h.serve()
	h.settle()
	h.equal("reviews", len(h.reviewed()), 0)
}

func TestAMirrorOverTheCapGoesOnceItsTaskHasEnded(t *testing.T) {
	h := prepare(t, onSQLite)
	h.tune = func(s *bot.Server) { quickRounds(s); s.MirrorCap = 1 }
	d := disk(t.TempDir())
	h.serve(d.mount)
	p := h.open("a", holding(major))
	reached, release := h.model.hold()
	p.send("agent:review")
	h.receive("the model", reached)
	// This one was used later, so a pruning that removes it has passed over the task's.
	unused := filepath.Join(string(d), "host", "other", "unused.git")
	check(os.MkdirAll(filepath.Dir(unused), 0o700))
	check(os.WriteFile(unused+".use", nil, 0o600))
	h.awaitMirrors(d, "acme/shop")
	release()
	h.settle()
	p.wantReviews(1, major.Title)
	h.awaitMirrors(d)
}
