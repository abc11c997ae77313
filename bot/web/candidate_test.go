package web_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"everyline/agents/llm/llmtest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/bot/web"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gittest"
	"everyline/executor/sandbox/sandboxtest"
	"everyline/ledger"
)

var token = "ghp_" + strings.Repeat("aB3dE6gH9", 2) + "Zy8Xw7Vu6Ts5Rq4Po3"

func TestACandidateShowsWhatNeedsAttentionAndEachFile(t *testing.T) {
	w := start(t)
	moved := "one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\n"
	w.commit(files{
		".github/everyline.yml": "coding: {approval: required, checks: grep never count.py}", ".gitignore": "cache\n",
		"count.py": "def count():\n\treturn 2\n", "old.txt": moved, "rates.json": `{"tax": 5, "keep": 1}`,
	})
	page := w.code("sed -i s/2/1/ count.py; mv old.txt new.txt; echo ten >> new.txt; echo x > run.sh; chmod +x run.sh; mkdir cache; touch cache/x",
		`echo '{"keep": 1, "tax": 7}' > rates.json; echo our-own-password `+token+"; seq 100000")
	c := w.as(standin.Reader)
	overview := c.get(http.StatusOK, page)
	w.contains(overview.text(), "fails a check", "Failed and stale checks", "not mentioned", "new executable", "perhaps renamed from old.txt", "Not part of the change", "cache")

	w.contains(c.get(http.StatusOK, page+"/file?path=count.py&split=1&spaces=1").body, `class="code split"`, `<span class="k">return</span>`, `class="tab"`)
	w.contains(c.read(page+"/file?path=new.txt"), "compared with old.txt", "ten")
	w.contains(c.read(page+"/file?path=old.txt"), "one", "nine", "Restore this file")
	w.contains(c.read(page+"/file?path=rates.json"), "1 changed key", "tax5 7")
	c.get(http.StatusNotFound, page+"/file?path=README.md")
	patch := c.get(http.StatusOK, page+"/patch")
	w.contains(patch.Header.Get("Content-Type")+patch.body, "text/plain", "+\treturn 1")

	activity := c.get(http.StatusOK, page+"/activity")
	turn := c.read(activity.find(`(?s)rates\.json.*?data-part="(.*?)"`))
	w.contains(activity.text(), "Parcels are counted twice.", "sed -i", "edit comment", "confirmed")
	w.contains(turn, "[hidden]", "100000")
	w.lacks(activity.body+turn+overview.body, token, "our-own-password")

	approve := overview.find(`action="([^"]*/approve[^"]*)"`)
	w.contains(c.send(http.StatusForbidden, http.MethodPost, approve).text(), "write access")
	writer := w.as(standin.Author)
	writer.send(http.StatusForbidden, http.MethodPost, approve, "Sec-Fetch-Site", "cross-site")
	writer.send(http.StatusForbidden, http.MethodPost, approve, "Origin", "https://elsewhere.example")
	writer.send(http.StatusConflict, http.MethodPost, page+"/approve?candidate=other")
	w.owner().send(http.StatusForbidden, http.MethodPost, approve)
	if w.latest().Kind != task.KindCode {
		t.Fatalf("a refused request made a task: %v", w.latest())
	}
	once, twice := writer.send(http.StatusOK, http.MethodPost, approve), writer.send(http.StatusOK, http.MethodPost, approve)
	if once.Request.URL.Path != twice.Request.URL.Path {
		t.Error("a second click made a second task")
	}
	w.contains(writer.read(w.await(w.latest().ID)), "Delivered", "as author approved it")
}

func TestARefusalIsShown(t *testing.T) {
	w := start(t)
	c := w.as(standin.Reader)
	check(w.repo.RefusePushes("not on Fridays"))
	w.contains(c.read(w.code("echo once > count.py")), "Not done: GitHub refused the push", "not on Fridays", "Approve and push")
	w.contains(c.read(w.await(w.ask(w.pull(files{"tax.py": "x\n"}), "agent:coding Go on."))), "only in an open pull request that everyline opened")
}

func TestQuarantinedContentIsShownNowhere(t *testing.T) {
	w := start(t)
	// The secret is written in halves, which no scanner would know in the agent's turns.
	page := w.code(fmt.Sprintf("printf 'neighbour %s' > key.txt", token[:20]), fmt.Sprintf("echo %s >> key.txt; cat key.txt", token[20:]))
	id, c := ledger.TaskID(page[len("/runs/"):]), w.owner()
	w.contains(c.read(page), "quarantined", "key.txt:1", "Suspected secrets", "agent:release ")
	history := must(w.engine.Ledger.History(t.Context(), id))
	var all strings.Builder
	for _, suffix := range []string{"", "/activity", "/tree", "/tree?open=1", fmt.Sprintf("/compare?a=%s&b=%[1]s:%s", id, history.Checkpoints[0].ID)} {
		all.WriteString(c.get(http.StatusOK, page+suffix).body)
	}
	refused := []string{"/patch", "/file?path=key.txt", "/picture?path=key.txt", "/comments"}
	for _, event := range history.Events {
		refused = append(refused, fmt.Sprint("/steps/", event.Seq))
	}
	for _, suffix := range refused {
		all.WriteString(c.get(http.StatusForbidden, page+suffix).body)
	}
	w.lacks(all.String(), "neighbour", token[:20], token[20:])

	candidate := must(task.Candidates.In(history.Events))[0]
	released := w.await(w.ask(1, fmt.Sprintf("agent:release %s %s", candidate.ID, candidate.Hits[0].ID)))
	w.contains(c.read(released+"/file?path=key.txt"), "neighbour")
}

func TestATaskThatStartsFromAQuarantinedCandidateDoesNotShowIt(t *testing.T) {
	w := start(t)
	w.code("echo neighbour " + token + " > key.txt")
	c, page := w.owner(), w.code("cat key.txt; rm key.txt; echo once > count.py")
	w.contains(c.read(page+"/file?path=count.py"), "once")
	for address, text := range c.crawl() {
		w.lacks(address+text, "neighbour")
	}
}

func TestCommentsFollowTheirLinesOrShowTheOriginal(t *testing.T) {
	w := start(t)
	first := w.code(`printf 'stays\ngoes\n' > count.py`)
	pull, _ := w.repo.Pull(2)
	written := w.repo.Tip(pull.Branch)
	w.codes("true")
	must(w.repo.RequestChanges(2, standin.Maintainer, "", "count.py", 1, "Why is this here?"))
	w.await(w.latest().ID)
	w.codes(`printf 'first\nstays\nrewritten\n' > count.py`)
	must(w.repo.RequestChanges(2, standin.Maintainer, "", "count.py", 2, "Reword this."))
	page := w.await(w.latest().ID)

	// The first task knows its pull request only from a receipt.
	opener := w.as(standin.Reader).get(http.StatusOK, first)
	w.contains(opener.body, "/acme/shop/pull/2", first+"/comments")
	c := w.as(standin.Reader)
	w.contains(c.read(first+"/comments"), "Why is this here?")
	w.contains(c.read(page+"/comments"), "count.py:2 was line 1", "outdated: was line 2 at "+written.Short(), "2goes", "Reword this.")
	file := c.read(page + "/file?path=count.py")
	w.contains(file, "stays maintainerWhy is this here?")
	w.lacks(file, "Reword this.")

	// Of a comment's line nothing is known without its commit.
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(w.hub.Endpoints().Server)))
	proxy.ModifyResponse = func(r *http.Response) error {
		body := regexp.MustCompile(`"original_commit_id": ?"[^"]*"`).ReplaceAll(must(io.ReadAll(r.Body)), []byte(`"original_commit_id":""`))
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), -1
		r.Header.Del("Content-Length")
		return nil
	}
	engine := *w.engine
	engine.App = must(github.NewApp(github.Endpoints{API: w.serve(proxy) + "/api/v3"}, w.hub.AppID, w.hub.PrivateKey))
	c.base = w.serve(must(web.Hosted(&engine, w.signIn)))
	unplaced := c.read(page + "/comments")
	w.contains(unplaced, "Why is this here?", "Reword this.")
	w.lacks(unplaced, "outdated")
}

func TestInACheckoutAFileIsRevertedAtOnce(t *testing.T) {
	w := start(t)
	repo, _ := gittest.Change(t, files{"count.py": "twice\n"}, files{"other.py": "x\n"})
	check(os.WriteFile(filepath.Join(repo.Dir, "count.py"), []byte("unfinished\n"), 0o644))
	checkout := must(gitrepo.OpenCheckout(t.Context(), w.engine.Exec, repo.Dir, w.engine.Environ))
	defer checkout.Close()
	head := must(checkout.Pin(t.Context(), "HEAD", "HEAD")).Base
	w.codes("echo once > count.py; echo stray > notes.txt")
	made := must(w.engine.Code(t.Context(), task.Workplace{Checkout: checkout, Name: repo.Dir, Head: head, Trusted: head}, "Count once.", ""))

	c, page := w.owner(), "/runs/"+string(made.Task)
	w.contains(c.read(page), "everyline apply "+string(made.ID), "on top of your uncommitted work")
	w.contains(c.read(page+"/file?path=count.py"), "unfinished", "once")
	revert := c.get(http.StatusOK, page+"/file?path=notes.txt").find(`action="([^"]*/revert[^"]*)"`)
	descendant := c.send(http.StatusOK, http.MethodPost, revert).text()
	w.contains(descendant, "changes 1 file.", "Parent"+string(made.ID), "everyline apply ")
	w.lacks(descendant, "notes.txt")

	check(os.WriteFile(filepath.Join(repo.Dir, "count.py"), []byte("moved on\n"), 0o644))
	w.contains(c.send(http.StatusConflict, http.MethodPost, revert).text(), "changed meanwhile")
}

func TestEvidenceIsShownApartWithSecretsHidden(t *testing.T) {
	w := start(t)
	w.commit(files{".github/everyline.yml": "coding: {approval: required, evidence: [report/**]}"})
	c, page := w.as(standin.Maintainer), w.code("touch empty.py; printf 'steal() # \\0\\n' > hidden.py; mkdir report; echo passed with "+token+" > report/log.txt")
	w.contains(c.read(page), "Kept as evidence", "report/log.txt")
	w.contains(c.read(page+"/file?path=empty.py"), "No line differs.")
	w.contains(c.read(page+"/file?path=hidden.py"), "reads as text", "steal()")
	log := c.read(page + "/file?path=report/log.txt")
	w.contains(log, "passed with [hidden]")
	w.lacks(log, "Revert")
}

func TestAReleasedCandidateIsShownByTheTaskThatPushesIt(t *testing.T) {
	w := start(t)
	w.commit(files{".github/everyline.yml": "coding: {approval: required}"})
	w.code("echo neighbour " + token + " > key.txt")
	candidate := must(runs.AccountOf(t.Context(), w.engine.Ledger, w.latest().ID)).Candidate
	w.await(w.ask(1, fmt.Sprintf("agent:release %s %s", candidate.ID, candidate.Hits[0].ID)))
	c, page := w.as(standin.Reader), w.await(w.ask(1, "agent:approve "+string(candidate.ID)))
	w.contains(c.read(page), "The candidate was pushed")
	w.contains(c.read(page+"/file?path=key.txt"), "neighbour")
	w.contains(c.read(page+"/activity"), "By earlier tasks of the tree")
}

func TestAnIncompleteRunShowsWhereItFailed(t *testing.T) {
	w := start(t)
	sandboxtest.Require(t)
	w.play(func(r llmtest.Request) llmtest.Answer {
		if r.Turn() == 0 {
			return call("bash", object{"command": "echo half > count.py"})
		}
		return llmtest.Answer{Status: http.StatusUnauthorized}
	})
	page := w.as(standin.Maintainer).read(w.await(w.ask(w.repo.OpenIssue("Count once", "", standin.Author), "agent:coding Mend it.")))
	w.contains(page, "and is incomplete", "The run did not reach its end", "echo half > count.py was its last step")
	w.lacks(page, "Approve and push")
}
