package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"everyline/agents"
	"everyline/agents/coding"
	"everyline/agents/llm"
	"everyline/agents/report"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/bot/web"
	"everyline/ledger"
)

// timePages times the server's answer to each of some addresses, given with their names.
func timePages(b *testing.B, c client, size string, pages ...string) {
	for i := 0; i < len(pages); i += 2 {
		b.Run(size+"/"+pages[i], func(b *testing.B) {
			c.get(http.StatusOK, pages[i+1])
			for b.Loop() {
				c.get(http.StatusOK, pages[i+1])
			}
		})
	}
}

func BenchmarkList(b *testing.B) {
	w, made := start(b), 0
	c := w.as(standin.Reader)
	for _, n := range []int{5, 500, 5000} {
		for ; made < n; made++ {
			w.finished(w.spec(ledger.Live))
		}
		timePages(b, c, fmt.Sprint(n, " tasks"), "page", "/runs", "no match", "/runs?outcome=failed&repo=acme/shop")
	}
}

// reviewOf has a change of that many files reviewed, of which some are excluded.
func (w *world) reviewOf(n int) string {
	w.commit(files{".github/everyline.yml": fmt.Sprintf("review: {exclude: [services/part03/**]} # for %d files", n)})
	change := files{}
	for i := range n {
		change[fmt.Sprintf("services/part%02d/internal/handler_%d_%d.go", i*i%37, n, i)] = strings.Repeat(fmt.Sprintf("var rate%d = %[1]d\n", i), 1+i%9+4000/(i+20))
	}
	branch := fmt.Sprint("wide-", n)
	must(w.repo.Commit(branch, "main", change))
	return w.await(w.ask(must(w.repo.OpenPull(branch, "main", "A feature", "It is one.", standin.Author)), "agent:review"))
}

func BenchmarkReview(b *testing.B) {
	w := start(b)
	for _, n := range []int{5, 500, 5000} {
		c, page := w.as(standin.Reader), w.reviewOf(n)
		w.contains(c.read(page), "Approved")
		timePages(b, c, fmt.Sprint(n, " files"), "page", page, "activity", page+"/activity", "file", c.get(http.StatusOK, page).find(`data-part="(.*?)"`))
	}
}

func BenchmarkFile(b *testing.B) {
	w := start(b)
	change, sizes := files{"chart.png": picture(200), "bundle.zip": zipped("a", "b")}, []int{10, 150, 1500}
	for _, n := range sizes {
		for i := range n {
			change[fmt.Sprint(n, ".go")] += fmt.Sprintf("var rate%d = price(%[1]d, \"euro\") // in cents\n", i)
		}
	}
	w.commit(files{"chart.png": picture(100)})
	c, page := w.as(standin.Reader), w.review(change)+"/file?path="
	for _, n := range sizes {
		timePages(b, c, fmt.Sprint(n, " lines"), "unified", fmt.Sprint(page, n, ".go"), "split", fmt.Sprint(page, n, ".go&split=1&spaces=1"))
	}
	timePages(b, c, "binary", "archive", page+"bundle.zip", "difference", c.get(http.StatusOK, page+"chart.png").find(`src="([^"]*view=difference)"`))
}

// wideCandidate has the agent write that many files.
func (w *world) wideCandidate(n int) string {
	w.codes(fmt.Sprintf("for i in $(seq %d); do seq $i $((i+40)) > part$i.py; done", n))
	return pageOf(must(w.engine.Code(w.Context(), w.workplace(), "Write the parts.", "")).Task)
}

func BenchmarkCandidate(b *testing.B) {
	w := start(b)
	for _, n := range []int{5, 100, 1000} {
		page := w.wideCandidate(n)
		timePages(b, w.owner(), fmt.Sprint(n, " files"), "page", page, "file", fmt.Sprintf("%s/file?path=part%d.py", page, n), "patch", page+"/patch")
	}
}

// BenchmarkComments times the first look at a candidate's review comments, each on a file that has changed since.
func BenchmarkComments(b *testing.B) {
	for _, n := range []int{10, 100} {
		w := start(b)
		page := w.code(fmt.Sprintf("for i in $(seq %d); do seq $i $((i+40)) > part$i.py; done", n))
		w.code("sed -i '1i first' part*.py")
		w.hub.SetWebhook("")
		for i := range n {
			must(w.repo.RequestChanges(2, standin.Maintainer, "", fmt.Sprintf("part%d.py", i+1), 5, "Why?"))
		}
		c := w.as(standin.Reader)
		b.Run(fmt.Sprint(n, " threads"), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				c.base = w.serve(must(web.Hosted(w.engine, w.signIn)))
				b.StartTimer()
				w.contains(c.read(page+"/comments"), "part1.py:4 was line 5")
			}
		})
	}
}

func BenchmarkActivity(b *testing.B) {
	w := start(b)
	c := w.as(standin.Reader)
	for _, n := range []int{5, 50, 500} {
		page := pageOf(w.finished(w.spec(ledger.Live), func(run *ledger.Run) {
			for i := range n {
				check(task.Turns.Record(b.Context(), run, coding.Turn{Number: i + 1, Exchange: agents.Exchange{
					{Calls: []llm.Call{{Name: "bash", Arguments: fmt.Sprintf(`{"command":"go test ./part%d/..."}`, i)}}},
					{Text: strings.Repeat(fmt.Sprintf("ok  shop/part%d 0.1s\n", i), 200)},
				}}))
			}
		}))
		timePages(b, c, fmt.Sprint(n, " turns"), "page", page+"/activity", "step", c.get(http.StatusOK, page+"/activity").find(`data-part="(.*?)"`))
	}
}

func BenchmarkDescription(b *testing.B) {
	w := start(b)
	for _, n := range []int{5, 50} {
		description := report.Description{Title: "Count once", Summary: strings.Repeat("It mends `count.py`. ", n)}
		for i := range n {
			description.Decisions = append(description.Decisions, fmt.Sprintf("Part %d keeps its `name`.", i))
		}
		page := pageOf(w.finished(w.spec(ledger.Live), func(run *ledger.Run) { check(task.Descriptions.Record(b.Context(), run, description)) }))
		timePages(b, w.as(standin.Reader), fmt.Sprint(n, " items"), "page", page)
	}
}

func BenchmarkTree(b *testing.B) {
	w := start(b)
	c := w.as(standin.Reader)
	for _, n := range []int{10, 50, 500} {
		_, experiment, tip := w.grow(n / 4)
		page := pageOf(tip)
		timePages(b, c, fmt.Sprint(n, " checkpoints"),
			"sequence", page+"/tree", "drawing", page+"/tree?open=1", "compare", fmt.Sprintf("%s/compare?a=%s&b=%s", page, tip, experiment))
	}
	for _, n := range []int{25, 250} {
		root := w.finished(w.spec(ledger.Live), w.steps("root", 1))
		for range n {
			w.finished(w.spec(ledger.Fixture), w.fork(ledger.Ref{Task: root}, ledger.Replay, "", nil), w.steps("again", 1))
		}
		timePages(b, c, fmt.Sprint(n, " branches"), "drawing", pageOf(root)+"/tree?open=1")
	}
}

// BenchmarkUntilUsable times a page in Chromium, from the request to a server with nothing cached until it is loaded
// and a frame has been drawn after that.
func BenchmarkUntilUsable(b *testing.B) {
	w := start(b)
	_, _, tip := w.grow(165)
	tab, _ := w.browse(standin.Reader, "/runs")
	for name, page := range map[string]string{
		"review of 5000 files": w.reviewOf(5000), "tree of 500 checkpoints": pageOf(tip) + "/tree?open=1", "candidate of 1000 files": w.wideCandidate(1000),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				link := w.loopback().Link("")
				base, _, _ := strings.Cut(link, "/enter")
				tab.Open(link)
				b.StartTimer()
				tab.Open(base + page)
				tab.until(`window.drawn || !requestAnimationFrame(() => setTimeout(() => window.drawn = true))`)
			}
		})
	}
}
