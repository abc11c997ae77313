package web_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"everyline/agents"
	"everyline/agents/report"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
)

// finished records a task that does some work and ends.
func (w *world) finished(spec ledger.Spec, work ...func(*ledger.Run)) ledger.TaskID {
	run := must(w.engine.Ledger.Begin(w.Context(), spec))
	for _, do := range work {
		do(run)
	}
	check(run.Finish(w.Context(), task.Done))
	return run.Task().ID
}

func (w *world) spec(in ledger.World) ledger.Spec {
	return ledger.Spec{Kind: task.KindCode, Repo: "acme/shop", Subject: "acme/shop#1", Tenant: task.TenantOf(w.repo.Installation()), World: in}
}

func (w *world) steps(name string, n int) func(*ledger.Run) {
	return func(run *ledger.Run) {
		for i := range n {
			must(run.Checkpoint(w.Context(), ledger.Continue, fmt.Sprint(name, " ", i+1), func(in *ledger.Inputs) { in.Workspace = fmt.Sprint(name, i) }))
		}
	}
}

func (w *world) fork(from ledger.Ref, edge ledger.Edge, label string, change func(*ledger.Inputs)) func(*ledger.Run) {
	return func(run *ledger.Run) {
		must(run.Fork(w.Context(), ledger.Fork{Parents: []ledger.Ref{from}, Edge: edge, Label: label, Purpose: "to see", Owner: "me", Change: change}))
	}
}

// grow makes a tree: a root that pushes, an experiment, an abandoned replay, one of the command line's, and a rework.
func (w *world) grow(n int) (root, experiment, rework ledger.TaskID) {
	root = w.finished(w.spec(ledger.Live), w.steps("root", n), func(run *ledger.Run) {
		must(ledger.Perform(w.Context(), run, ledger.Effect[string]{
			Key: "push", Kind: "push", Detail: "to everyline/1", Send: func(context.Context) (string, error) { return "", nil },
		}))
	}, w.steps("pushed", 1))
	early := ledger.Ref{Task: root, Checkpoint: must(w.engine.Ledger.Outline(w.Context(), root)).Checkpoints[1].ID}
	experiment = w.finished(w.spec(ledger.Fixture), w.fork(early, ledger.Counterfactual, "a larger model", func(in *ledger.Inputs) { in.Model = "large" }), w.steps("trial", n))
	abandoned := w.finished(w.spec(ledger.Fixture), w.fork(early, ledger.Replay, "", nil), w.steps("dead end", n))
	must(w.engine.Ledger.Mark(w.Context(), abandoned, ledger.Mark{As: ledger.Abandoned}))
	local := w.spec(ledger.Fixture)
	local.Tenant = ""
	w.finished(local, w.fork(early, ledger.Replay, "on my laptop", nil), w.steps("private", 1))
	return root, experiment, w.finished(w.spec(ledger.Live), w.fork(ledger.Ref{Task: root}, ledger.Rework, "", nil), w.steps("rework", n))
}

func TestTheTreeIsASequenceUntilItIsOpened(t *testing.T) {
	w := start(t)
	root, experiment, rework := w.grow(3)
	c, page := w.as(standin.Reader), "/runs/"+string(rework)

	sequence := c.read(page + "/tree")
	w.contains(sequence, "root 1", "rework 3", "final", "another pathcounterfactual: code “a larger model” fixture", "model: none → large")
	w.lacks(sequence, "trial 1", "laptop")
	w.contains(sequence, "4 tasks · 0 tokens")

	drawn := c.get(http.StatusOK, page+"/tree?open=1")
	w.contains(drawn.text(), "trial 3", "abandoned", "3 more checkpoints", "sentpush · to everyline/1")
	w.lacks(drawn.text(), "dead end", "laptop", "private")
	w.contains(c.read(drawn.find(`href="([^"]*unfold[^"#]*)#`)), "dead end 3")
	w.contains(w.owner().read(page+"/tree?open=1"), "laptop", "private 1")
	lanes := map[string]bool{}
	for _, dot := range regexp.MustCompile(`<circle class="(\w+)" cx="(\d+)"`).FindAllStringSubmatch(drawn.body, -1) {
		lanes[dot[1]+dot[2]] = true
	}
	if len(lanes) != 3 {
		t.Errorf("the live tasks should share a lane, and each fixture have its own: %v", lanes)
	}

	w.finished(w.spec(ledger.Fixture), w.fork(ledger.Ref{Task: rework}, ledger.Replay, "just now", nil))
	w.contains(c.read(page+"/tree"), "just now")

	w.contains(c.read(fmt.Sprintf("%s/compare?a=%s&b=%s", page, root, experiment)), "They part at continue: root 1", "modelnonelarge")
	c.get(http.StatusBadRequest, page+"/compare?a="+string(root))
	c.get(http.StatusNotFound, fmt.Sprintf("%s/compare?a=%s:nothing&b=%[2]s", page, root))
}

func TestTheListFiltersAndPages(t *testing.T) {
	w := start(t)
	root, experiment, _ := w.grow(1)
	for range 50 {
		w.finished(ledger.Spec{Kind: task.KindHelp, Repo: "acme/docs"})
	}
	c := w.owner()
	for query, want := range map[string]ledger.TaskID{"model=large": experiment, "effect=push&effect-state=confirmed&repo=ACME/shop%231": root} {
		if text := c.read("/runs?" + query); !strings.Contains(text, string(want)) || strings.Count(text, "acme/shop#1") != 1 {
			t.Errorf("%s lists %s", query, text)
		}
	}
	w.contains(c.read("/runs?status=running"), "No task matches.")
	first := c.get(http.StatusOK, "/runs")
	if rows := strings.Count(first.body+c.get(http.StatusOK, first.find(`href="([^"]*)">Older`)).body, "data-stop"); rows != 55 {
		t.Errorf("two pages list %d tasks", rows)
	}
}

// wideReview records a review of that many files, in every disposition.
func (w *world) wideReview(n int) string {
	review := report.Review{Verdict: report.Approve}
	for i := range n {
		file := report.File{Disposition: report.Read, Reused: i%7 == 1 || i%7 == 4, File: digest.File{
			Path: digest.Path(fmt.Sprintf("services/part%02d/internal/handler_%d.go", i*i%37, i)), Status: digest.Modified, Additions: 1 + 4000/(i+20), Deletions: i % 9,
		}}
		if other := []report.Disposition{report.Summarized, report.Excluded, report.Unread}; i%23 < len(other) {
			file.Disposition, file.Reused, file.Reason = other[i%23], false, "for the test"
		}
		review.Files = append(review.Files, file)
		review.Totals = digest.Totals{Files: i + 1, Additions: review.Totals.Additions + file.Additions, Deletions: review.Totals.Deletions + file.Deletions}
	}
	return "/runs/" + string(w.finished(w.spec(ledger.Live), func(run *ledger.Run) { check(task.Results.Record(w.Context(), run, review)) }))
}

func TestALargeReviewMapsEveryFileAndListsAPage(t *testing.T) {
	w := start(t)
	c, page := w.owner(), w.wideReview(460)
	body := c.get(http.StatusOK, page).body
	if tiles, rows := strings.Count(body, `tabindex="-1"><rect`), strings.Count(body, `class="file"`); tiles != 460 || rows != 100 {
		t.Errorf("%d tiles and %d rows", tiles, rows)
	}
	w.contains(c.read(page+"?show=unread"), "Files 20 of 460", "Unread 20", "unread: for the test")
	w.contains(c.read(page+"?q=HANDLER_45&from=99999"), "Files 11 of 460")
	w.contains(c.get(http.StatusGone, page+"/file?path=services/part00/internal/handler_0.go").text(), "The source is not available")
}

func TestTheGateIsCreditedOnlyWithItsOwnRefusals(t *testing.T) {
	w := start(t)
	c := w.owner()
	for cause, want := range map[digest.Cause]string{digest.CauseStopped: "GateNot reached", digest.CauseFewerFiles: "GateRefused: fewer files"} {
		review := report.Review{Refusal: &digest.Refusal{Cause: cause}, Files: []report.File{{File: digest.File{Path: "a"}, Disposition: report.Unread}}}
		w.contains(c.read(pageOf(w.finished(w.spec(ledger.Live), func(run *ledger.Run) { check(task.Results.Record(t.Context(), run, review)) }))), want)
	}
}

func TestADividedFileIsReadOnlyWithItsLastPart(t *testing.T) {
	w := start(t)
	spec := w.spec(ledger.Live)
	spec.Kind = task.KindReview
	c, run, paths := w.owner(), must(w.engine.Ledger.Begin(t.Context(), spec)), []digest.Path{"a"}
	check(task.Plans.Record(t.Context(), run, report.Plan{
		Files: []report.File{{File: digest.File{Path: "a"}, Disposition: report.Unread}}, Units: []report.PlannedUnit{{Paths: paths, Sizes: []int{10}}},
	}))
	for _, want := range []string{"a: pending", "a: read"} {
		check(task.Receipts.Record(t.Context(), run, agents.Receipt{Paths: paths, Sizes: []int{5}}))
		w.contains(c.read(pageOf(run.Task().ID)), want)
	}
}
