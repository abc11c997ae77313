package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"everyline/agents/llm/llmtest"
	"everyline/bot/browsertest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
)

type browser struct {
	*browsertest.Browser
	*world
}

// browse signs in, on the way to a page, and returns the status that the page then has.
func (w *world) browse(login github.Login, page string) (browser, int) {
	w.Helper()
	b := browser{browsertest.Start(w), w}
	return b, b.signIn(login, page)
}

func (b browser) signIn(login github.Login, page string) int {
	b.Helper()
	b.hub.SetVisitor(login)
	if status := b.Open(b.url + page); status != http.StatusUnauthorized {
		b.Errorf("before signing in, the page answered %d", status)
	}
	b.Follow("Sign in with GitHub")
	return b.Follow("Authorize")
}

// until waits for an expression to hold. It looks from outside, as the page's policy forbids chromedp's own polling.
func (b browser) until(expression string) {
	b.Helper()
	browsertest.Run(b.Browser, chromedp.Evaluate[bool](fmt.Sprintf(
		`new Promise(done => { const look = () => (%s) ? done(true) : setTimeout(look, 20); look() })`, expression), chromedp.EvalAwaitPromise))
}

func (b browser) says(text string) {
	b.Helper()
	b.until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

func (b browser) value(expression string) string {
	b.Helper()
	return browsertest.Run(b.Browser, chromedp.Evaluate[string]("String("+expression+")"))
}

func (b browser) press(keys string) { browsertest.Run(b.Browser, chromedp.KeyEvent(keys)) }

func TestSigningInAndBeingDenied(t *testing.T) {
	w := start(t)
	page := w.review(files{"tax.py": "rate = 5\n"})
	b, status := w.browse(standin.Contributor, page)
	if w.lacks(b.Text(), "acme", "tax.py"); status != http.StatusNotFound {
		t.Errorf("a user without access got %d", status)
	}
	b.Follow("Sign out")
	b.signIn(standin.Reader, page)
	w.contains(b.Text(), "Review acme/shop#1", "Approved: no findings", "tax.py", "GitHub counts", "Passed")
	w.lacks(b.Text(), "rate = 5")

	// A diff is loaded when it is asked for, here by keyboard.
	b.press("j" + kb.Enter)
	b.says("rate = 5")
	b.press("/")
	w.contains(b.value("document.activeElement.name"), "q")
}

func TestAReviewFillsInAsItIsRead(t *testing.T) {
	w := start(t)
	gate := make(chan struct{})
	release := sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	w.play(func(r llmtest.Request) llmtest.Answer {
		if strings.Contains(r.Text(), "slow_7 =") {
			<-gate
		}
		if strings.Contains(r.Text(), "quick_3 =") {
			return reviewer(object{"path": "quick/a.py", "line": 4, "severity": "nit", "title": "Three again", "body": "It is.", "quote": "quick_3 = 3"})(r)
		}
		return reviewer()(r)
	})
	change := files{}
	for _, name := range []string{"quick", "slow"} {
		for i := range 900 {
			change[name+"/a.py"] += fmt.Sprintf("%s_%d = %d\n", name, i, i)
		}
	}
	b, _ := w.browse(standin.Reader, "/runs/"+string(w.ask(w.pull(change), "agent:review")))
	b.until(`document.querySelector(".map .read") && document.querySelector(".map .pending")`)
	w.contains(b.Text(), "Running", "Not reached")
	b.press("j" + kb.Enter)
	b.says("quick_3 = 3")

	release()
	b.until(`!document.querySelector("main").dataset.live`)
	b.until(`document.querySelector(".file .note")`)
	w.contains(b.Text(), "Approved", "Passed", "quick_5 = 5")
	w.contains(b.value(`document.querySelectorAll(".map .read").length + " read, at " + document.activeElement.innerText`), "2 read, at quick/a.py")
}

func TestOnlyTheLatestCandidateIsApproved(t *testing.T) {
	w := start(t)
	w.commit(files{".github/everyline.yml": "coding: {approval: required}", "count.py": "twice\n"})
	first := w.code("echo once > count.py; rm README.md")
	b, _ := w.browse(standin.Maintainer, first)
	w.contains(b.Text(), "Held for approval", "Look at this first", "README.md")
	b.Click("details.file:not([open]) > summary")
	b.Follow("Restore this file")
	b.says("changes 1 file.")
	second := w.await(w.latest().ID)

	b.Open(w.url + first)
	w.contains(b.Text(), "has been superseded")
	w.lacks(b.Text(), "Approve and push")

	// This page is open while its candidate is superseded.
	b.Open(w.url + second)
	third := w.code("echo thrice > count.py")
	b.Follow("Approve and push")
	b.says("that candidate has been superseded")
	if _, opened := w.repo.Pull(2); opened {
		t.Fatal("a superseded candidate was delivered")
	}

	b.Open(w.url + first)
	b.Follow("See the latest one")
	b.Follow("Approve and push")
	b.says("The candidate was pushed")
	b.Open(w.url + third)
	w.lacks(b.Text(), "Approve and push")
	b.Follow("See its delivery")
	b.says("Pull request #2")
	if _, opened := w.repo.Pull(2); !opened {
		t.Error("no pull request was opened")
	}
}

func TestHostileNamesAndContentStayText(t *testing.T) {
	const markup = `"><img src=x onerror=window.hacked=1><script>window.hacked=1</script>`
	w := start(t)
	name := strings.ReplaceAll(markup, "/", "") + "&#?%.html"
	w.reviews(object{
		"path": name, "line": 1, "severity": "major", "title": markup, "quote": markup, "suggestion": markup + "!",
		"body": markup + " [link](javascript:window.hacked=1) ![](/static/icon.svg) <https://x.example> &#x202e;\n\n```" + markup + "\nx\n```",
	})
	page := w.review(files{name: markup + "\n", "evil\u202egnp.svg": "<svg onload=window.hacked=1>\nif admin \u202e{\u200b\n", "bad\xff\n.txt": "</td></table>odd\xff\n"})
	b, _ := w.browse(standin.Reader, page)
	b.value(`document.querySelectorAll("details").forEach(d => d.open = true)`)
	b.until(`[...document.querySelectorAll(".part")].every(p => p.dataset.loaded == "yes" || p.querySelector(".load")?.click())`)
	w.contains(b.Text(), name, markup, "[link](javascript:", `evil\u202egnp.svg`, `if admin \u202e{\u200b`, `</td></table>odd\xff`)
	w.lacks(b.Text(), "\u202e", "\u200b")
	w.contains(b.value(`[window.hacked, document.querySelectorAll("main :is(img, script, [onload], [onerror], .prose a[href^=j])").length]`), ",0")
	w.lacks(b.value("window.hacked"), "1")
}

func TestTwoCheckpointsAreComparedByKeyboard(t *testing.T) {
	w := start(t)
	_, _, tip := w.grow(2)
	b, _ := w.browse(standin.Reader, pageOf(tip)+"/tree?open=1")
	b.press("jj " + kb.Tab + kb.ArrowDown + kb.ArrowDown)
	picked := `[...document.querySelectorAll(":checked")].map(i => i.name + " at " + i.closest("li").querySelector(".what").innerText)`
	w.contains(b.value(picked), "a at root 1", "b at pushed 1")
	b.press(kb.Enter)
	browsertest.Run(b.Browser, chromedp.WaitVisible(chromedp.CSS("#compare")))
	w.contains(b.Text(), "They part at continue: root 1", "0 checkpoints", "2 checkpoints")
}
