package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"everyline/executor/sandbox"
)

func TestDemoShowsAReviewAndARefusal(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, nil)
	s.set("REDIS_URL=redis://127.0.0.1:1", "EVERYLINE_BUDGET_TOKENS=1") // the user's settings play no part
	out := s.run(exitDone, "demo").stdout
	if sandbox.Probe(t.Context()) == nil {
		contains(t, out, "The pull request: Quote order names", "`tests/test_export.py:7-13`")
	} else {
		contains(t, out, "Coding is left out")
	}
	contains(t, out, "answers are recorded", "Read 42 of 43 files", "Inline, on shop/refunds/store.py:15", "```suggestion",
		"Review not posted: digest covered 43 of 46 files", "action_required")
	if n := len(s.model.Requests()); n > 0 {
		t.Errorf("the user's model got %d requests", n)
	}
	s.set("EVERYLINE_BUDGET_TOKENS=")
	contains(t, s.run(exitDone, "demo", "--live").stdout, "The model is yours", "Approved: no findings")
}

func TestDemoStaysUpWithItsPages(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, nil)
	ctx, stop := context.WithCancel(t.Context())
	printed, stdout := io.Pipe()
	ended := make(chan exitStatus, 1)
	go func() {
		ended <- run(&process{ctx: ctx, dir: s.Dir, env: s.env, stdout: stdout, stderr: io.Discard}, []string{"demo", "--stay"})
		_ = stdout.Close()
	}()
	var link string
	for lines := bufio.NewScanner(printed); link == "" && lines.Scan(); {
		_, link, _ = strings.Cut(lines.Text(), "Ctrl-C: ")
	}
	jar, _ := cookiejar.New(nil)
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	response, err := (&http.Client{Jar: jar}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	contains(t, string(page), `href="/runs/`, "Changes requested")
	if stop(); <-ended != exitDone {
		t.Error("it did not end cleanly")
	}
}
