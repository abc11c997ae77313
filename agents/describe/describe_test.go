package describe_test

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"everyline/agents"
	"everyline/agents/describe"
	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/agents/report"
	"everyline/digest"
	"everyline/executor/gitrepo/gittest"
)

func run(t *testing.T, window int, base, head gittest.Files, script func(llmtest.Request) llmtest.Answer) (report.Description, []llmtest.Request, error) {
	t.Helper()
	repo, rng := gittest.Change(t, base, head)
	d := agents.Digester{Repo: &repo.Open().Repo, Target: rng, Log: slog.New(slog.DiscardHandler)}
	measured, _, unmeasured := d.Measure(t.Context(), "")
	source, unloaded := agents.NewSource(t.Context(), d, measured, rng.Base)
	server := llmtest.Start(script)
	defer server.Close()
	model, err := llm.New(llm.Config{BaseURL: server.URL, Model: "m", Window: window})
	if err := errors.Join(unmeasured, unloaded, err); err != nil {
		t.Fatal(err)
	}
	description, err := describe.Run(t.Context(), agents.Runner{Model: model, Receipts: agents.NoReceipts{}}, describe.Request{Source: source, Budget: agents.Budget{Tokens: 1e6}})
	return description, server.Requests(), err
}

func draft(fields string) llmtest.Answer {
	return llmtest.Call("submit_pr_description", `{"title":"T",`+fields+`}`)
}

func step(path string, line int) string {
	return fmt.Sprintf(`{"title":"Step","explanation":"","path":%q,"line":%d,"end_line":999}`, path, line)
}

func outline(d report.Description) string {
	text := d.Summary + " tour:"
	for _, s := range d.Tour {
		text += fmt.Sprintf(" [%s]", s.Place)
	}
	for _, r := range d.Risks {
		text += " risk " + r.Text + ":"
		for _, f := range r.Files {
			text += " " + f.Path.String()
		}
	}
	for _, f := range d.Remaining {
		text += " remaining " + f.Path.String()
	}
	return fmt.Sprint(text, " tests ", d.Validation.Tests)
}

func TestTheDigestHoldsADraftToAccount(t *testing.T) {
	t.Parallel()
	head := gittest.Files{"big.go": "a\nb\nc\nd\n", "db/1.sql": "", "db/2.sql": "", "small.go": "a\n", "empty": "", "go.sum": "a\nb\nc\nd\ne\n"}
	sloppy := draft(`"summary":"Adds v1.2. All 12 tests pass. It deploys once tests pass. I ran it.","tour":[` + step("small.go", 7) + "," + step("absent.go", 1) +
		`],"risks":[],"validation":["go test passed","a_test.go"]`)
	sound := draft(`"summary":"Sound.","tour":[` + step("big.go", 2) + "," + step("./small.go", 1) +
		`],"risks":[{"path":"db/","explanation":"Locks."},{"path":"go.sum","explanation":"New."}]`)
	const mended = "Adds v1.2. It deploys once tests pass. tour: [small.go] [] [big.go] risk : go.sum db/1.sql db/2.sql remaining empty tests [a_test.go]"
	const whole = "Sound. tour: [big.go:2-4] [small.go:1] risk Locks.: db/1.sql db/2.sql risk New.: go.sum remaining empty tests []"
	for name, c := range map[string]struct {
		first, later llmtest.Answer
		requests     int
		want         string
	}{
		"sound":                {sound, sloppy, 1, whole},
		"mended by the model":  {sloppy, sound, 2, whole},
		"mended by code":       {sloppy, sloppy, 2, mended},
		"the model then fails": {sloppy, llmtest.Answer{Text: "No."}, 4, mended},
	} {
		got, requests, err := run(t, 0, gittest.Files{"a_test.go": "test\n"}, head, func(r llmtest.Request) llmtest.Answer {
			if r.Turn() == 0 {
				return c.first
			}
			return c.later
		})
		if err != nil || outline(got) != c.want || len(requests) != c.requests {
			t.Errorf("%s: %v after %d requests\n got %s\nwant %s", name, err, len(requests), outline(got), c.want)
		}
	}
}

func TestALargeChangeIsDescribedFromAllOfIt(t *testing.T) {
	t.Parallel()
	head := gittest.Files{}
	for i := range 30 {
		head[fmt.Sprintf("p%d/a.go", i)] = fmt.Sprintf("// mark%02d\n", i) + strings.Repeat("var value = compute(argument, another)\n", 150)
	}
	marks := regexp.MustCompile(`mark\d\d`)
	echo := func(r llmtest.Request) llmtest.Answer {
		seen := strings.Join(marks.FindAllString(r.Messages[0].Text, -1), " ")
		if r.Submit() == "submit_notes" {
			return llmtest.Call(r.Submit(), fmt.Sprintf(`{"notes":%q}`, seen+strings.Repeat(" and so on", 500)))
		}
		return draft(fmt.Sprintf(`"summary":%q,"tour":[],"risks":[]`, seen))
	}
	got, _, err := run(t, 8192, nil, head, echo)
	for i := range 30 {
		if err != nil || !strings.Contains(got.Summary, fmt.Sprintf("mark%02d", i)) {
			t.Fatalf("file %d did not reach the description: %q, %v", i, got.Summary, err)
		}
	}

	_, _, err = run(t, 8192, nil, head, func(r llmtest.Request) llmtest.Answer {
		if strings.Contains(r.Text(), "// mark17") {
			return llmtest.Answer{Text: "No."}
		}
		return echo(r)
	})
	if refusal, ok := errors.AsType[*digest.Refusal](err); !ok || refusal.Cause != digest.CauseModel {
		t.Errorf("with a unit unread: %v", err)
	}
}
