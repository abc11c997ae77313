package render

import (
	"fmt"
	"strings"

	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/bot/render/markdown"
	"everyline/digest"
)

// Refusal returns the comment that stands in for what was not done. The lead is ours: "Review not posted".
func Refusal(lead string, r *digest.Refusal) string {
	const mostPaths = 100
	blocks := []string{lead + ": " + markdown.Line(r.Message) + ".", markdown.Line(r.Remedy)}
	if r.Settings != "" {
		blocks = append(blocks, markdown.Fence("yaml", r.Settings))
	}
	if r.Output != "" {
		blocks = append(blocks, markdown.Excerpt(r.Output))
	}
	if len(r.Paths) > 0 {
		blocks = append(blocks, folded(digest.Count(len(r.Paths), "file")+" not covered", "- "+strings.Join(named(r.Paths, mostPaths), "\n- ")))
	}
	return join(blocks...)
}

// Answer returns the reply to a question.
func (p Page) Answer(a report.Answer) string {
	blocks := []string{markdown.Prose(a.Text)}
	for _, c := range a.Citations {
		blocks = append(blocks, p.link(c.Place, true), markdown.Excerpt(c.Quote))
	}
	if a.Unfound > 0 {
		blocks = append(blocks, fmt.Sprintf("Take this with care: %s that it rests on could not be found in the source.", digest.Count(a.Unfound, "quotation")))
	}
	return join(append(blocks, "<sub>everyline · answered at "+p.Range.Head.Short()+"</sub>")...)
}

// Waiver returns the title and the text of a waiver. Neither reads as a verdict.
func Waiver(by github.Login, reason string, head digest.ObjectID, unread int) (title, text string) {
	title = fmt.Sprintf("waived, %s unread", digest.Count(unread, "file"))
	return "Check " + title, join(
		fmt.Sprintf("Check %s, by %s for %s only. This is not a verdict.", title, markdown.Code(string(by)), head.Short()),
		"Reason: "+markdown.Line(reason))
}

// Help returns the list of commands, after what was wrong with the last one, if anything.
func Help(problem string) string {
	return join(markdown.Line(problem), `| Comment | Effect |
|---|---|
| `+"`agent:review`"+` | Review this pull request. Add `+"`--effort thorough`"+` for more passes, or `+"`--fresh`"+` to reuse nothing. |
| `+"`agent:review 123`"+` | Review another: `+"`123`, `#123`, `owner/repo#123`"+` or its address |
| `+"`agent:describe`"+` | Write or refresh the description, beside whatever people wrote |
| `+"`agent:ask QUESTION`"+` | Answer from the source. A reply in one of my threads does the same. |
| `+"`agent:dismiss`"+` | In one of my threads, dismiss its finding for this pull request. Elsewhere, add the finding's id. |
| `+"`agent:waive REASON`"+` | Pass the check for this head without a verdict (maintainers only) |
| `+"`agent:coding INSTRUCTIONS`"+` | On an issue, write the change and open a pull request. On that pull request, revise it. |
| `+"`agent:approve CANDIDATE`"+` | Push a candidate that is waiting |
| `+"`agent:release CANDIDATE HIT`"+` | Declare a suspected secret to be none |
| `+"`agent:stop`"+` | Stop the work on this issue or pull request |
| `+"`agent:help`"+` | Show this list |`,
		"A command counts at the start of a line, from someone with write access.")
}
