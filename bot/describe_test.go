package bot_test

import (
	"fmt"
	"strings"
	"testing"

	"everyline/agents/llm/llmtest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/render"
	"everyline/bot/task"
	"everyline/ledger"
)

const begin, end = "<!-- everyline:begin -->", "<!-- everyline:end -->"

func (p pull) body() string        { return p.h.repo.Issue(p.number).Body }
func (p pull) setBody(text string) { p.h.repo.SetBody(p.number, text) }

// described reports whether the body holds a description of the present head.
func (p pull) described() bool { return strings.Contains(p.body(), "describes "+p.head().Short()) }

func (p pull) pushed(name string) {
	p.push(files{name: "x = 1\n"})
	p.event(github.ActionSynchronize)
}

func TestWhoIsDescribedUnasked(t *testing.T) {
	const template = "## Why\n\n<!-- Say why. -->\n"
	for name, c := range map[string]struct {
		when, body string
		author     github.Login
		want       bool
	}{
		"empty":             {"empty", " \r\n", standin.Author, true},
		"template":          {"empty", strings.ReplaceAll(template, "\n", "\r\n"), standin.Author, true},
		"template, filled":  {"empty", template + "Because.", standin.Author, false},
		"markers":           {"empty", "Mine.\n\n" + begin + "\n" + end + "\n\nMine too.", standin.Author, true},
		"markers in a code": {"empty", "```\n" + begin + "\n" + end + "\n```", standin.Author, false},
		"outsider":          {"always", begin + "\n" + end, standin.Contributor, false},
		"always":            {"always", "Mine.", standin.Author, true},
		"never":             {"never", "", standin.Author, false},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t)
			must(h.repo.Commit("main", "", files{".github/everyline.yml": "describe: {when: " + c.when + "}", "docs/PULL_REQUEST_TEMPLATE.md": "\ufeff" + template}))
			must(h.repo.Commit("tax", "main", clean))
			p := h.propose("tax", "main", c.author)
			p.setBody(c.body)
			h.after(h.repo.PullEvent(p.number, github.ActionOpened, c.author))
			h.equal("described", p.described(), c.want)
			h.equal("asked the model", len(h.model.Requests()) > 0, c.want)
			h.equal("their text", render.ParseBody(p.body()).Theirs(), render.ParseBody(c.body).Theirs())
			p.wantComments(0)
		})
	}
}

func TestADescriptionFollowsPushesUntilItIsEdited(t *testing.T) {
	h := start(t)
	p := h.open("tax", clean)
	p.event(github.ActionOpened)
	h.contains(p.body(), "It adds tax.", fmt.Sprintf("/blob/%s/tax.py#L1", p.head()), "everyline ran no test")
	requests := len(h.model.Requests())
	p.event(github.ActionEdited)
	p.event(github.ActionReadyForReview)
	h.equal("requests after our own edit", len(h.model.Requests()), requests)

	// Saving any part of a body on GitHub changes all its line ends.
	p.setBody("Above.  \r\n" + strings.ReplaceAll(p.body(), "\n", "\r\n") + "\r\nBelow.")
	p.pushed("a.py")
	body := render.ParseBody(p.body())
	h.equal("refreshed", []any{p.described(), body.Before, body.After}, []any{true, "Above.  \r\n", "\r\nBelow."})
	h.equal("prompts with our own block", h.model.shown("everyline ran no test"), 0)

	edited := strings.Replace(p.body(), "It adds tax.", "It adds tax, as Finance wished.", 1)
	p.setBody(edited)
	p.pushed("b.py")
	h.equal("the edited body", p.body(), edited)
	p.say("AGENT:DESCRIBE \r")
	h.equal("described", p.described(), true)
	p.wantComments(1, "as Finance wished")

	p.setBody("")
	p.pushed("c.py")
	h.equal("the emptied body", p.body(), "")
	h.equal("title", h.repo.Issue(p.number).Title, "Change tax")
}

func TestWordsWrittenMeanwhileAreKept(t *testing.T) {
	h := start(t)
	p := h.open("tax", clean)
	h.model.during(func() { p.setBody("I wrote it myself.") })
	p.event(github.ActionOpened)
	h.equal("body", p.body(), "I wrote it myself.")

	h.model.during(func() {
		p.setBody("```\nan open fence")
		p.push(files{"late.py": "x = 1\n"})
	})
	h.intercept("PATCH /pulls/1", first(1, standin.LoseReply()))
	p.say("agent:describe --fresh")
	body := render.ParseBody(p.body())
	h.equal("body", []any{p.described(), body.Theirs()}, []any{true, "```\nan open fence"})
	h.equal("writes", strings.Count(strings.Join(h.hub.Calls(), "\n"), "PATCH /repos/acme/shop/pulls/1"), 1)
}

func TestADescriptionFitsOrIsRefused(t *testing.T) {
	h := start(t)
	h.model.play(func(r llmtest.Request) *llmtest.Answer {
		return call(r.Submit(), map[string]any{"title": "", "summary": strings.Repeat("Fixes #7, @octocat. ", 5000), "tour": []any{}, "risks": []any{}})
	})
	p := h.open("tax", clean)
	p.setBody(strings.Repeat("é", 63_000))
	p.say("agent:describe")
	h.equal("described", p.described(), true)
	h.lacks(p.body(), " #7", " @octocat")

	p.setBody(strings.Repeat("é", 65_400))
	p.say("agent:describe")
	p.wantComments(1, "Description not written", "no room")
}

func TestFailuresNobodyWaitsForAreToldOnce(t *testing.T) {
	h := start(t)
	h.configure("describe:\n  wen: never\n")
	p := h.open("tax", clean)
	p.event(github.ActionOpened)
	p.pushed("a.py")
	p.wantComments(1, "everyline.yml:2", "describe.when")

	h.configure("# nothing\n")
	h.model.play(func(llmtest.Request) *llmtest.Answer { return &llmtest.Answer{Text: "It adds tax."} })
	p.event(github.ActionOpened)
	p.wantComments(2, "Description not written")
	h.equal("outcome", []any{p.body(), h.history(task.KindDescribe).Task.Outcome}, []any{"", task.Refused})
}

func TestAMistakeInNewSettingsIsToldBeforeTheMerge(t *testing.T) {
	h := start(t)
	p := h.open("settings", files{".github/everyline.yml": "review:\n  exlude: [vendor]\n"})
	p.say("agent:review")
	p.wantReviews(1, "everyline.yml:2", "review.exclude")
}

func TestAPushJustBeforeTheFirstDescriptionIsWritten(t *testing.T) {
	h := start(t)
	p := h.open("a", clean)
	reached, release := h.stall("PATCH /pulls/1")
	p.send("agent:describe")
	h.receive("the write", reached)
	p.push(files{"more.py": "more = 1\n"})
	must(h.repo.PullEvent(p.number, github.ActionSynchronize, standin.Author))
	h.await("the push's event", func() bool { return h.tasks()[1].Status == ledger.Done })
	release()
	h.settle()
	h.contains(p.body(), "describes "+p.head().Short())
}
