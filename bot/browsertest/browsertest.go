// Package browsertest drives a real headless Chromium from a test. It can reach only loopback addresses.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// patience ends a wait for something that a page will never show.
const patience = 2 * time.Minute

var programs = []string{
	"chromium", "chromium-browser", "google-chrome",
	"/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
}

// Browser is one tab. Each method fails the test if it cannot do its job.
type Browser struct {
	t   testing.TB
	ctx context.Context
}

// Start starts a browser with an empty profile, and stops it when the test ends. If none is installed it skips the
// test, or fails it when EVERYLINE_TEST_NO_SKIP is set.
func Start(t testing.TB) *Browser {
	t.Helper()
	found := slices.IndexFunc(programs, func(program string) bool {
		_, err := exec.LookPath(program)
		return err == nil
	})
	if found < 0 {
		const missing = "chromium is not installed; `make test` installs it"
		if os.Getenv("EVERYLINE_TEST_NO_SKIP") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(programs[found]), chromedp.StartTimeout(patience), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // it does not start as root otherwise
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("start %s: %v", programs[found], err)
	}
	return &Browser{t, ctx}
}

// Run runs any action of chromedp's in the tab.
func Run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatalf("in the browser: %v", err)
	}
	return result
}

// Open loads a page, and returns its HTTP status.
func (b *Browser) Open(url string) int {
	b.t.Helper()
	return b.load(chromedp.Navigate(url))
}

// Reload loads the page again, and returns its HTTP status.
func (b *Browser) Reload() int {
	b.t.Helper()
	return b.load(chromedp.Reload())
}

// Follow clicks the link or button with that text, and returns the HTTP status of the page that it leads to.
func (b *Browser) Follow(text string) int {
	b.t.Helper()
	return b.load(click("a, button", text))
}

// Click clicks the first visible element that a CSS selector matches.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	Run(b, click(selector, ""))
}

// click waits for the element, and activates it wherever it is: the mouse would miss one that moves as the page fills in.
func click(selector, text string) chromedp.Action[chromedp.Void] {
	return chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`new Promise(function look(done, _, text = %q) {
		const found = [...document.querySelectorAll(%q)].find(e => e.checkVisibility() && (!text || e.textContent.trim().replace(/\s+/g, " ") === text));
		found ? (found.scrollIntoView(), found.click(), done()) : setTimeout(look, 20, done);
	})`, text, selector), chromedp.EvalAwaitPromise)
}

func (b *Browser) load(step chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, step)
	if err != nil {
		b.t.Fatalf("load a page: %v", err)
	}
	return int(response.Status)
}

// Text returns what the page says.
func (b *Browser) Text() string {
	b.t.Helper()
	return Run(b, chromedp.Evaluate[string]("document.body.innerText"))
}
