package bot_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
)

func TestAReviewOfAFork(t *testing.T) {
	h := start(t, func(e *task.Engine, _ *llm.Config) { e.Prices = task.Prices{Input: 100, Output: 100} })
	change := holding(major, minor, nit)
	change[".github/everyline.yml"] = "review:\n  exclude: ['*']\n  fail_on: blocking\n"
	change[".gitattributes"] = "* -diff linguist-generated\n"
	change["logo.png"] = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x01\xff\xfe"
	must(h.repo.Commit("contributor:fix", "main", change))
	p := h.propose("contributor:fix", "main", standin.Contributor)
	p.say("agent:review")

	review := p.wantReviews(1, "Changes requested: 1 major, 1 minor, 1 nit", "Read 5 of 6 files", "GitHub counts 6 files",
		"<details><summary>1 nit</summary>", nit.Body, "`logo.png`: summarized")
	h.equal("commit and state", []any{review.Commit, review.State}, []any{p.head(), github.StateCommented})
	if !regexp.MustCompile(` [1-9][\d,]* tokens · \$\d+\.\d\d · \S+s · 0% reused`).MatchString(review.Body) {
		t.Errorf("no footer in %s", review.Body)
	}
	comment := p.thread(major)[0]
	h.equal("line", comment.Line, major.Line)
	h.contains(comment.Body, major.Title, "```suggestion\n"+major.Suggestion+"\n```")
	h.contains(p.thread(minor)[0].Body, minor.Body)
	h.equal("threads", len(h.repo.Threads(p.number)), 2)
	p.wantCheck(github.Failure, "Changes requested", review.URL)
	p.wantComments(0)
}

func TestFindingsThatGitHubCannotAnchorGoInTheBody(t *testing.T) {
	h := start(t)
	far := defect{"old.py", 1, major.Severity, "An untouched line breaks", "It is outside the hunk.", "def old():", ""}
	lost := defect{"log.py", 1, major.Severity, "Something imagined", "It quotes nothing real.", "not in the source", ""}
	must(h.repo.Commit("main", "", files{far.Path: far.Quote + "\n" + filler("old", 2000)}))
	change := holding(major, minor)
	change[far.Path] = far.Quote + "\n" + filler("old", 2000) + "end = 1\n"
	check(h.repo.SetFaults(standin.Faults{MissingPatches: []digest.Path{"log.py"}}))
	h.model.reports(major, minor, far, lost)

	p := h.open("a", change)
	p.say("agent:review")
	p.wantReviews(1, "Not attached to the diff", minor.Body, far.Body, lost.Body)
	h.equal("threads", len(h.repo.Threads(p.number)), 1)

	// GitHub refuses all comments for one anchor that it does not like.
	h.intercept("POST /reviews", first(1, standin.Fail(http.StatusUnprocessableEntity, "Line could not be resolved")))
	again := h.propose("a", "main", standin.Author)
	again.say("agent:review")
	again.wantReviews(1, major.Body, major.Suggestion, minor.Body)
	h.equal("threads", len(h.repo.Threads(again.number)), 0)
}

func TestNothingIsLostFromAReviewThatIsTooLong(t *testing.T) {
	h := start(t)
	var defects []defect
	for i := range 3 {
		d := major
		d.Path, d.Title = fmt.Sprintf("pay%d.py", i), fmt.Sprintf("Defect %d", i)
		d.Body = fmt.Sprintf("Start%d.\n\n```\n%s```\n\nEnd%d.", i, filler("proof", 1000+i*32_000), i)
		defects = append(defects, d)
	}
	h.model.reports(defects...)
	p := h.open("a", holding(defects...))
	p.say("agent:review")

	posted := p.wantReviews(1, "3 major").Body + p.thread(defects[0])[0].Body + p.thread(defects[1])[0].Body + strings.Join(p.comments(), "")
	h.contains(p.comments()[0], "Review, continued")
	for i := range defects {
		h.contains(posted, fmt.Sprintf("Start%d.", i), fmt.Sprintf("End%d.", i))
	}
	h.equal("lines", strings.Count(posted, "proof_"), strings.Count(defects[0].Body+defects[1].Body+defects[2].Body, "proof_"))
}

func TestWhatTheModelIsTold(t *testing.T) {
	h := start(t)
	h.configure("review:\n  exclude: [vendor/]\n  instructions:\n    - {paths: db/, text: Mind-the-schema}\n    - {paths: web/, text: Mind-the-browser}\n")
	secret := h.newRepo("acme/secret").OpenIssue("Plan", "Hidden-plan", standin.Author)
	issue := h.repo.OpenIssue("Refunds", "Refund-once", standin.Author)
	head := must(h.repo.Commit("a", "main", files{"db/up.py": "up = 1\n", "vendor/lib.py": "vendored_line = 1\n", "AGENTS.md": "x\n"}))
	body := fmt.Sprintf("Fixes #%d, fixes acme/secret#%d", issue, secret)
	p := pull{h, must(h.repo.OpenPull("a", "main", "Refund", body, standin.Author)), "a"}
	h.repo.AddCheck(github.Check{Name: "tests", Head: head, Conclusion: github.Failure, Title: "1 failed", Summary: "test_refund-broke"})
	h.repo.AddCheck(github.Check{Name: "lint", Head: head, Conclusion: github.Failure, Title: "x", Summary: "Lint-since-mended"})
	h.repo.AddCheck(github.Check{Name: "lint", Head: head, Conclusion: github.Success})
	p.say("agent:review")

	p.wantReviews(1, "Approved: no findings", "`vendor/lib.py`: excluded")
	for text, want := range map[string]bool{
		"Mind-the-schema": true, "Refund-once": true, "test_refund-broke": true,
		"Mind-the-browser": false, "Hidden-plan": false, "Lint-since-mended": false, "vendored_line": false,
	} {
		h.equal("shown "+text, h.model.shown(text) > 0, want)
	}
}

// watched tells of each request for as long as it waits for its answer.
type watched struct {
	*llm.Client
	waiting func(ctx context.Context, r llm.Request)
}

func (m watched) Complete(ctx context.Context, r llm.Request) (llm.Reply, error) {
	ctx, answered := context.WithCancel(ctx)
	defer answered()
	go m.waiting(ctx, r)
	return m.Client.Complete(ctx, r)
}

func TestAHugeReviewDoesNotHoldUpASmallOne(t *testing.T) {
	// The huge review is answered only while the small one waits, so it gets through all its units first unless
	// the two take turns.
	turns := make(chan struct{})
	h := start(t, func(e *task.Engine, c *llm.Config) {
		smallWindow(e, c)
		c.Concurrency = 1
		e.Model = watched{must(llm.New(*c)), func(ctx context.Context, r llm.Request) {
			for strings.Contains(r.Messages[0].Text, "tax.py") && ctx.Err() == nil {
				select {
				case turns <- struct{}{}:
				case <-ctx.Done():
				}
			}
		}}
	})
	huge, small := h.open("huge", bulk(40)), h.open("small", clean)
	reached := make(chan struct{}, 1)
	h.model.play(func(r llmtest.Request) *llmtest.Answer {
		if !strings.Contains(r.Text(), "tax.py") {
			select {
			case reached <- struct{}{}:
			default:
			}
			select {
			case <-turns:
			case <-t.Context().Done():
			}
		}
		return nil
	})
	huge.send("agent:review")
	h.receive("the huge review to take the model", reached)
	small.send("agent:review")
	h.await("the small review", func() bool { return h.tasks()[1].Status == ledger.Done })

	small.wantCheck(github.Success)
	huge.wantCheck(github.InProgress)
	if n := h.model.shown("bulk/"); n > 15 {
		t.Errorf("%d requests of the huge review went first", n)
	}
}
