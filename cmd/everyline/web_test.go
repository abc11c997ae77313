package main

import (
	"bufio"
	"context"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"strings"
	"testing"

	"everyline/agents/llm/llmtest"
	"everyline/executor/sandbox/sandboxtest"
)

// browse starts everyline web, follows its link, and returns what asks it for a page. It ends with the test.
func (s *shell) browse(args ...string) (first string, ask func(method, path string) string) {
	ctx, stop := context.WithCancel(s.t.Context())
	printed, stdout := io.Pipe()
	ended := make(chan exitStatus)
	go func() {
		status := run(&process{ctx: ctx, dir: s.t.TempDir(), env: s.env, stdout: stdout, stderr: s.t.Output()}, append([]string{"web"}, args...))
		_ = stdout.Close()
		ended <- status
	}()
	s.t.Cleanup(func() {
		if stop(); <-ended != exitDone {
			s.t.Error("everyline web did not end cleanly")
		}
	})
	link, _ := bufio.NewReader(printed).ReadString('\n')
	base, entrance, _ := strings.Cut(strings.TrimSpace(link), "/enter")
	contains(s.t, base, "http://127.0.0.1:")
	jar, _ := cookiejar.New(nil)
	ask = func(method, path string) string {
		request, _ := http.NewRequestWithContext(ctx, method, base+path, nil)
		response, err := (&http.Client{Jar: jar}).Do(request)
		if err != nil {
			s.t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
	return ask(http.MethodGet, "/enter"+entrance), ask
}

func TestWebShowsALocalReviewWithItsSource(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, buggy)
	id := at(t, s.run(exitChanges, "review", "--json").stdout, "task")
	contains(t, s.run(exitUsage, "web", "nothing").stderr, "there is no task")
	page, ask := s.browse(id)
	contains(t, page, "Changes requested: 1 blocking", `Divides by \x1b[2Jzero`)
	contains(t, ask(http.MethodGet, "/runs/"+id+"/file?path=bug.go"), `<span class="k">var</span>`)
}

func TestWebRevertsAFileWithoutAModel(t *testing.T) {
	t.Parallel()
	sandboxtest.Require(t)
	s := newShell(t, files{"a.txt": "a\n"}, files{"b.txt": "b\n"})
	coder := llmtest.Start(func(r llmtest.Request) llmtest.Answer {
		if r.Turn() == 0 {
			return llmtest.Call("bash", `{"command":"echo more >> a.txt; rm b.txt"}`)
		}
		return reviewer(r)
	})
	defer coder.Close()
	s.set("OPENAI_BASE_URL=" + coder.URL)
	id := at(t, s.run(exitDone, "code", "Do it", "--json").stdout, "task")
	s.set("EVERYLINE_MODEL=")

	_, ask := s.browse()
	restore := regexp.MustCompile(`action="([^"]*)"><button>Restore`).FindStringSubmatch(ask(http.MethodGet, "/runs/"+id+"/file?path=b.txt"))
	command := regexp.MustCompile(`everyline (apply \w+)`).FindStringSubmatch(ask(http.MethodPost, html.UnescapeString(restore[1])))
	contains(t, s.run(exitDone, strings.Fields(command[1])...).stdout, "1 file")
}

func TestServeSaysWhenItsPagesAreClosed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.useApp()
	s.set("EVERYLINE_LISTEN=127.0.0.1:0", "EVERYLINE_PUBLIC_URL=review.example")
	contains(t, s.run(exitUsage, "serve").stderr, "EVERYLINE_PUBLIC_URL must be")
	s.set("EVERYLINE_PUBLIC_URL=https://review.example", "GITHUB_APP_CLIENT_ID=")
	_, end := s.begin("serve")
	contains(t, end(true, exitDone), "the run pages are closed")
}
