package bot_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/digest"
)

func TestGitHubsAccountIsHeldAgainstOurs(t *testing.T) {
	for name, c := range map[string]struct {
		faults standin.Faults
		cause  digest.Cause // none if there is a verdict
		words  string
	}{
		"one file more":             {standin.Faults{PhantomFiles: 1}, digest.CauseFewerFiles, "digest covered 2 of 3 files"},
		"no count, one file more":   {standin.Faults{ZeroCounts: true, PhantomFiles: 1}, digest.CauseFewerFiles, "digest covered 2 of 3 files"},
		"neither count nor list":    {standin.Faults{ZeroCounts: true, RefuseFiles: true}, digest.CauseSizeUnknown, "neither a file count"},
		"more lines, a cut list":    {standin.Faults{ExtraLines: 5, FileCap: 1}, digest.CauseFewerLines, "does not confirm"},
		"more lines, the same base": {standin.Faults{ExtraLines: 5}, "", "confirms the merge base"},
		"too large to describe":     {standin.Faults{RefusePull: true, LaggingPullRef: true}, "", "its file list was used"},
		"a rename in two":           {standin.Faults{SplitRenames: true}, "", "as two entries"},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t)
			p := h.open("a", clean, standin.Rename("README.md", "README.txt"))
			check(h.repo.SetFaults(c.faults))
			p.say("agent:review")
			if c.cause == "" {
				p.wantReviews(1, "Approved", c.words)
				p.wantCheck(github.Success)
				return
			}
			p.wantRefusal(c.cause, c.words)
			h.equal("model requests", len(h.model.Requests()), 0)
		})
	}
}

func TestGitHubIsAskedOnceMoreBeforeARefusal(t *testing.T) {
	h := start(t)
	p := h.open("a", clean)
	h.model.during(func() {
		check(h.repo.SetFaults(standin.Faults{PhantomFiles: 1}))
		h.intercept("GET /files", first(1, standin.After(func() { check(h.repo.SetFaults(standin.Faults{})) })))
	})
	p.say("agent:review")
	p.wantReviews(1, "Approved")

	again := h.propose("a", "main", standin.Author)
	h.hub.Intercept(nil)
	h.model.during(func() { check(h.repo.SetFaults(standin.Faults{PhantomFiles: 1})) })
	again.say("agent:review")
	again.wantRefusal(digest.CauseFewerFiles, "digest covered 1 of 2 files")
}

func TestRefusals(t *testing.T) {
	answers := func(a llmtest.Answer) func(*harness) {
		return func(h *harness) { h.model.play(func(llmtest.Request) *llmtest.Answer { return &a }) }
	}
	for name, c := range map[string]struct {
		arrange func(*harness)
		cause   digest.Cause
		words   string
	}{
		"prose alone": {answers(llmtest.Answer{Text: "Looks good to me."}), digest.CauseModel, "1 of 1 file went unread"},
		"a bad key":   {answers(llmtest.Answer{Status: 401, Body: `{"error":{"message":"provider-words"}}`}), digest.CauseModel, "the model failed"},
		"settings":    {func(h *harness) { h.configure("review:\n  failOn: nit\n") }, digest.CauseSettings, "review.fail_on"},
		"daily cap":   {func(h *harness) { h.configure("review:\n  daily_tokens: 10\n") }, digest.CauseBudget, "review.daily_tokens"},
		"lasting 5xx": {func(h *harness) {
			h.intercept("POST /events", first(1000, standin.Fail(http.StatusBadGateway, "Server Error")))
		}, digest.CauseFailed, "GitHub answered 502"},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t)
			c.arrange(h)
			p := h.open("a", clean)
			p.say("agent:review")
			p.wantRefusal(c.cause, c.words)
			h.lacks(p.comments()[0], "provider-words")
		})
	}
}

func TestAChangeOverTheBudgetIsRefusedBeforeTheFirstRequest(t *testing.T) {
	h := start(t, func(e *task.Engine, _ *llm.Config) { e.Limits.Task = 10_000 })
	p := h.open("a", files{"vendor/lib.py": filler("lib", 60_000), "tax.py": "tax = 1\n"})
	p.say("agent:review")
	p.wantRefusal(digest.CauseBudget, "EVERYLINE_BUDGET_TOKENS", "```yaml", "vendor/")
	h.equal("model requests", len(h.model.Requests()), 0)
}

func TestAMovingHeadIsFollowedTwice(t *testing.T) {
	for pushes := 2; pushes <= 3; pushes++ {
		t.Run(fmt.Sprint(pushes, " pushes"), func(t *testing.T) {
			h := start(t)
			p := h.open("a", files{"v0.py": "v0 = 1\n"})
			heads := []digest.ObjectID{p.head()}
			var mu sync.Mutex
			h.model.play(func(r llmtest.Request) *llmtest.Answer {
				mu.Lock()
				defer mu.Unlock()
				if n := len(heads); n <= pushes && strings.Contains(r.Text(), fmt.Sprintf("v%d = 1", n-1)) {
					heads = append(heads, p.push(files{fmt.Sprintf("v%d.py", n): fmt.Sprintf("v%d = 1\n", n)}))
				}
				return nil
			})
			p.say("agent:review")
			mu.Lock()
			defer mu.Unlock()
			h.wantCheck(heads[0], github.Cancelled, "Superseded")
			h.wantCheck(heads[1], github.Cancelled, "Superseded")
			if pushes == 3 {
				p.wantRefusal(digest.CauseMoved, "kept moving")
				return
			}
			h.equal("commit", p.wantReviews(1, "Read 3 of 3 files").Commit, heads[2])
			p.wantCheck(github.Success)
		})
	}
}

func TestAPushJustBeforeTheReviewIsSubmitted(t *testing.T) {
	h := start(t)
	p := h.open("a", clean)
	h.intercept("POST /reviews", first(1, standin.After(func() { p.push(holding(major)) })))
	p.say("agent:review")
	h.equal("commit", p.wantReviews(1, "Changes requested").Commit, p.head())
}

// stack makes a branch "lower" with a defect, and a pull request into it that has none.
func stack(h *harness) pull {
	must(h.repo.Commit("lower", "main", holding(major)))
	must(h.repo.Commit("upper", "lower", clean))
	return h.propose("upper", "lower", standin.Author)
}

func TestARetargetingDuringTheReviewIsFollowed(t *testing.T) {
	h := start(t)
	p := stack(h)
	h.model.during(func() { check(h.repo.Retarget(p.number, "main")) })
	p.say("agent:review")
	p.wantReviews(1, "Changes requested", "Read 2 of 2 files")
	p.wantCheck(github.Failure)
}

func TestAChangedBaseResetsTheCheck(t *testing.T) {
	h := start(t)
	p := stack(h)
	// The base branch takes in more, which changes neither the range nor the verdict.
	must(h.repo.Commit("lower", "", files{"later.py": "later = 1\n"}))
	p.say("agent:review")
	p.wantReviews(1, "Read 1 of 1 file")
	p.wantCheck(github.Success)

	check(h.repo.Retarget(p.number, "main"))
	p.event(github.ActionEdited)
	p.wantCheck(github.ActionRequired, "base of pull request 1 changed")
}

func TestTwoPullRequestsOnOneHead(t *testing.T) {
	h := start(t)
	small := stack(h)
	small.say("agent:review")
	small.wantCheck(github.Success)

	whole := h.propose("upper", "main", standin.Author)
	whole.event(github.ActionOpened)
	small.wantCheck(github.ActionRequired, "Pull request 2 has no verdict yet")
	whole.say("agent:review")
	small.say("agent:review")
	small.wantReviews(2, "Approved")
	small.wantCheck(github.Failure, "Pull request 2: Changes requested")

	check(h.repo.ClosePull(whole.number))
	whole.event(github.ActionClosed)
	small.wantCheck(github.Success)
}

func TestACheckWhoseUpdateWasNotRecordedIsWrittenAgain(t *testing.T) {
	h := prepare(t, onSQLite)
	doomed := h.serve()
	small, whole := stack(h), h.propose("upper", "main", standin.Author)
	small.say("agent:review")
	small.wantCheck(github.ActionRequired)

	h.intercept("PATCH ", first(1, standin.After(doomed.kill)))
	check(h.repo.ClosePull(whole.number))
	must(h.repo.PullEvent(whole.number, github.ActionClosed, standin.Author))
	h.await("the server to die", doomed.killed)
	small.wantCheck(github.Success)

	check(h.repo.ReopenPull(whole.number))
	h.serve()
	whole.event(github.ActionReopened)
	small.wantCheck(github.ActionRequired)
}
