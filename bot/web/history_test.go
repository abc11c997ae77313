package web_test

import (
	"bytes"
	"html"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/bot/github/standin"
	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gittest"
	"everyline/ledger"
)

var address = regexp.MustCompile(`(?:href|src)="(/runs/[^"#]*)`)

// crawl reads every page that can be reached from the list, but for other layouts of the same one. Each must be there.
func (c client) crawl() map[string]string {
	c.Helper()
	pages := map[string]string{}
	for queue := []string{"/runs?all=1"}; len(queue) > 0; queue = queue[1:] {
		if _, seen := pages[queue[0]]; seen || strings.Contains(queue[0], "split=") || strings.Contains(queue[0], "spaces=") {
			continue
		}
		page := c.get(http.StatusOK, queue[0])
		pages[queue[0]] = page.text()
		for _, match := range address.FindAllStringSubmatch(page.body, -1) {
			queue = append(queue, html.UnescapeString(match[1]))
		}
	}
	return pages
}

func pageOf(id ledger.TaskID) string { return "/runs/" + string(id) }

// try runs a task again in a fixture: from its record or, if asked, with another model.
func (w *world) try(id ledger.TaskID, in *gitrepo.Repo, otherModel bool) ledger.TaskID {
	x := task.Experiment{Original: must(w.engine.Original(w.Context(), id)), Checkout: in, Purpose: "to see", Owner: "me"}
	if otherModel {
		model := llmtest.Start(func(r llmtest.Request) llmtest.Answer { return (*w.script.Load())(r) })
		defer model.Close()
		x.Model = must(llm.New(llm.Config{BaseURL: model.URL, Model: "larger", Window: 32_000, Log: w.engine.Log}))
	}
	return must(w.engine.Try(w.Context(), x))
}

func (w *world) expire() {
	must(runs.Sweep(w.Context(), w.engine.Ledger, ledger.Sweep{Ages: ledger.Ages{
		Expendable: time.Nanosecond, Transcript: time.Nanosecond, Artifact: time.Nanosecond, Brief: time.Nanosecond,
	}}))
}

func (w *world) importFrom(other *world, id ledger.TaskID, include ...ledger.Class) {
	var archive bytes.Buffer
	must(other.engine.Ledger.Export(w.Context(), &archive, id, ledger.Export{Include: include, Hide: other.engine.Site.Secrets.Hide}))
	must(w.engine.Ledger.Import(w.Context(), &archive, 0))
}

// workplace returns a checkout with two commits.
func (w *world) workplace() task.Workplace {
	repo, _ := gittest.Change(w, files{"count.py": "twice\n"}, files{"other.py": "x = 1\n"})
	checkout := must(gitrepo.OpenCheckout(w.Context(), w.engine.Exec, repo.Dir, w.engine.Environ))
	w.Cleanup(func() { _ = checkout.Close() })
	head := must(checkout.Pin(w.Context(), "HEAD", "HEAD")).Base
	return task.Workplace{Checkout: checkout, Name: repo.Dir, Head: head, Trusted: head}
}

func TestTheAppsTasksHavePagesWhenReplayedAndExpired(t *testing.T) {
	w := start(t)
	review := w.review(files{"tax.py": "rate = 5\n"})
	replay, branch := pageOf(w.try(w.latest().ID, nil, false)), pageOf(w.try(ledger.TaskID(review[len("/runs/"):]), nil, true))
	delivered := w.code("echo once > count.py")
	c := w.as(standin.Reader)

	check(os.RemoveAll(w.engine.MirrorDir)) // as on another server
	w.contains(c.read(replay+"/file?path=tax.py"), "rate = 5")
	pages := c.crawl()
	w.contains(pages[branch], "fixture", "Approved", "Not asked in a fixture")
	w.contains(pages[delivered+"/file?path=count.py"], "once")
	step := c.get(http.StatusOK, review+"/activity").find(`data-part="(.*?)"`)

	w.expire()
	pages = c.crawl()
	w.contains(pages[review+"/file?path=tax.py"], "rate = 5")
	w.contains(pages[review+"/activity"], "not kept (expired)", "No longer kept")
	w.contains(pages[delivered], "count.py", "no longer has their contents", "Pull request #3")
	for _, gone := range []string{step, delivered + "/patch", delivered + "/file?path=count.py"} {
		c.get(http.StatusGone, gone)
	}
	w.contains(c.read(review+"/compare?a="+review[len("/runs/"):]+"&b="+branch[len("/runs/"):]), "larger", "no longer kept")
}

func TestACheckoutsTasksHavePagesWhenCombinedImportedAndExpired(t *testing.T) {
	w := start(t)
	at := w.workplace()
	pinned := must(at.Checkout.Pin(t.Context(), "HEAD~", "HEAD"))
	review := ledger.TaskID(must(w.engine.Review(t.Context(), task.Order{Local: &task.Local{Repo: &at.Checkout.Repo, Name: at.Name, Pinned: pinned}})).Task)
	w.codes("echo once > count.py")
	made := must(w.engine.Code(t.Context(), at, "Count once.", "")).Task
	w.codes("echo note > notes.txt")
	branch := w.try(made, &at.Checkout.Repo, true)
	merged := must(w.engine.Combine(t.Context(), at, task.KindMerge, []ledger.TaskID{made, branch}, "both")).Task
	promoted := must(w.engine.Combine(t.Context(), at, task.KindPromote, []ledger.TaskID{merged}, ""))

	pages := w.owner().crawl()
	w.contains(pages[pageOf(merged)], "changes 2 files", "everyline runs promote "+string(merged))
	w.contains(pages[pageOf(promoted.Task)], "everyline apply "+string(promoted.ID))
	w.contains(pages[pageOf(promoted.Task)+"/file?path=notes.txt"], "note", "Revert this file")
	w.lacks(pages[pageOf(branch)+"/file?path=notes.txt"], "Revert")

	elsewhere := startAlone(t)
	elsewhere.importFrom(w, made, ledger.Artifact)
	elsewhere.importFrom(w, review)
	elsewhere.owner().get(http.StatusGone, pageOf(review)+"/file?path=other.py")
	elsewhere.clone = at.Name
	pages = elsewhere.owner().crawl()
	w.contains(pages[pageOf(review)+"/file?path=other.py"], "x = 1")
	w.contains(pages[pageOf(promoted.Task)+"/file?path=count.py"], "imported", "twice", "once")
	w.lacks(pages[pageOf(promoted.Task)]+pages[pageOf(merged)]+pages[pageOf(promoted.Task)+"/file?path=count.py"], "everyline apply", "runs promote", "Revert")

	check(os.WriteFile(filepath.Join(at.Name, "count.py"), []byte("moved on\n"), 0o644))
	refused := must(w.engine.Apply(t.Context(), at, promoted.ID, task.Waivers{})).Task
	w.expire()
	pages = w.owner().crawl()
	w.contains(pages[pageOf(refused)], "Refused", "changed meanwhile", "count.py")
	w.contains(pages[pageOf(made)], "no longer has their contents")
	w.lacks(pages[pageOf(made)], "everyline apply", "Raw patch")
	w.contains(pages[pageOf(promoted.Task)+"/patch"], "+once")
}
