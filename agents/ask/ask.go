// Package ask answers a question about a change from its pinned source. It never calls GitHub, and it shows as a
// citation only what code has found in that source.
package ask

import (
	"context"
	"fmt"
	"strings"

	"everyline/agents"
	"everyline/agents/report"
	"everyline/digest"
	"everyline/prompts"
)

// Question is what to answer.
type Question struct {
	Title string      // of the pull request
	Path  digest.Path // of the thread, if it was asked in one
	Line  int
	// Comments is the exchange so far. The last is the one to answer.
	Comments []Comment
}

// Comment is one turn of an exchange.
type Comment struct {
	Ours bool
	Text string
}

type submission struct {
	Answer    string `json:"answer"`
	Citations []struct {
		Path  string `json:"path"`
		Line  int    `json:"line"`
		Quote string `json:"quote"`
	} `json:"citations"`
}

var submitAnswer = agents.NewSubmission[submission]("submit_answer")

// Run answers a question.
func Run(ctx context.Context, runner agents.Runner, source *agents.Source, q Question) (report.Answer, error) {
	window := agents.NewWindow(runner.Model.Window())
	outcome, err := agents.Converse(ctx, runner, agents.Conversation[submission]{
		Label: "answer", System: prompts.Ask + "\n" + prompts.Ground, Prompt: prompt(source, window, q),
		Tools: agents.ReadOnly.Tools(source, window), Submit: submitAnswer,
	})
	if err != nil {
		return report.Answer{}, err
	}
	answer := report.Answer{Text: strings.TrimSpace(outcome.Value.Answer)}
	for _, cited := range outcome.Value.Citations {
		found, err := source.Occurrences(ctx, source.Path(cited.Path), cited.Quote)
		if err != nil {
			return report.Answer{}, err
		}
		if len(found) == 0 {
			answer.Unfound++
			continue
		}
		quotation := agents.Likeliest(found, cited.Line)
		answer.Citations = append(answer.Citations, report.Citation{Place: quotation.Place, Quote: quotation.Text()})
	}
	return answer, nil
}

func prompt(source *agents.Source, window agents.Window, q Question) string {
	const mostDigestTokens = 3_000
	var out strings.Builder
	instructions, _ := source.Instructions([]digest.Path{q.Path}, window.Instructions)
	fmt.Fprintf(&out, "%s## The pull request\n\n%s\n## Digest\n\n%s\n", instructions,
		agents.Quoted(q.Title, window.Prompt/20), agents.Quoted(source.Digest.String(), min(window.Prompt/8, mostDigestTokens)))
	if q.Path != "" {
		fmt.Fprintf(&out, "The thread is on %s.\n\n", report.Place{Path: q.Path, Line: q.Line})
	}
	for i, comment := range q.Comments {
		heading, room := "A person wrote", window.Prompt/6/len(q.Comments)
		if comment.Ours {
			heading = "You wrote"
		}
		if i == len(q.Comments)-1 {
			heading, room = "The comment to answer", window.Prompt/6
		}
		fmt.Fprintf(&out, "## %s\n\n%s\n", heading, agents.Quoted(comment.Text, room))
	}
	return out.String()
}
