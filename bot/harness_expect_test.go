package bot_test

import (
	"fmt"
	"slices"
	"strings"

	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/digest"
)

// equal compares values as they print.
func (h *harness) equal(what string, got, want any) {
	h.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		h.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (h *harness) contains(text string, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			h.Fatalf("%q is not in:\n%.3000s", part, text)
		}
	}
}

func (h *harness) lacks(text string, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			h.Fatalf("%q is in:\n%.3000s", part, text)
		}
	}
}

// wantCheck holds the run of our check that GitHub heeds on a commit to a conclusion and to words. No other run may
// be left open, nor show a success that this one does not.
func (h *harness) wantCheck(head digest.ObjectID, conclusion github.Conclusion, words ...string) github.CheckRun {
	h.Helper()
	runs := slices.DeleteFunc(h.repo.Checks(head), func(run github.CheckRun) bool { return !run.Ours || run.Name != "everyline/review" })
	if len(runs) == 0 {
		h.Fatalf("%s has no check", head.Short())
	}
	newest := runs[len(runs)-1]
	for _, run := range runs {
		if newest.Conclusion != conclusion || run.Conclusion != conclusion && (run.Conclusion == github.InProgress || run.Conclusion == github.Success) {
			h.Fatalf("want the check to be %q; its runs are %+v", conclusion, runs)
		}
	}
	h.contains(newest.Title+"\n"+newest.Summary, words...)
	return newest
}

func (p pull) wantCheck(conclusion github.Conclusion, words ...string) github.CheckRun {
	p.h.Helper()
	return p.h.wantCheck(p.head(), conclusion, words...)
}

// wantReviews requires that many reviews, none of them pending, and returns the last, which must hold the words.
func (p pull) wantReviews(n int, words ...string) github.Review {
	p.h.Helper()
	reviews := p.h.repo.Reviews(p.number)
	if len(reviews) != n || slices.ContainsFunc(reviews, func(r github.Review) bool { return r.Pending }) {
		p.h.Fatalf("want %d submitted reviews, got %.2000s; comments: %q", n, fmt.Sprintf("%+v", reviews), p.comments())
	}
	if n == 0 {
		return github.Review{}
	}
	p.h.contains(reviews[n-1].Body, words...)
	return reviews[n-1]
}

// comments returns what the App wrote in the conversation.
func (p pull) comments() []string {
	var bodies []string
	for _, c := range p.h.repo.Comments(p.number) {
		if c.Author == standin.Bot {
			bodies = append(bodies, c.Body)
		}
	}
	return bodies
}

// wantComments requires that many comments of the App's, the last of which must hold the words.
func (p pull) wantComments(n int, words ...string) {
	p.h.Helper()
	bodies := p.comments()
	if len(bodies) != n {
		p.h.Fatalf("want %d comments, got %q", n, bodies)
	}
	if n > 0 {
		p.h.contains(bodies[n-1], words...)
	}
}

// thread returns the comments of the one review thread about a defect.
func (p pull) thread(d defect) []standin.ReviewComment {
	p.h.Helper()
	all := p.h.repo.ReviewComments(p.number)
	tops := slices.DeleteFunc(slices.Clone(all), func(c standin.ReviewComment) bool { return c.InReplyTo != 0 || string(c.Path) != d.Path })
	p.h.equal("threads on "+d.Path, len(tops), 1)
	return slices.DeleteFunc(all, func(c standin.ReviewComment) bool { return c.ID != tops[0].ID && c.InReplyTo != tops[0].ID })
}

// result returns the final account of the latest review.
func (h *harness) result() report.Review {
	h.Helper()
	results := must(task.Results.In(h.history(task.KindReview).Events))
	h.equal("final accounts", len(results), 1)
	return results[0]
}

// wantRefusal requires that the only review asked for was refused: no review, one comment, and a check that blocks.
func (p pull) wantRefusal(cause digest.Cause, words ...string) {
	p.h.Helper()
	p.wantReviews(0)
	p.wantComments(1, append(words, "Review not posted: ")...)
	result := p.h.result()
	p.h.equal("cause", result.Refusal.Cause, cause)
	p.h.equal("verdict", result.Verdict, report.NoVerdict)
	p.h.wantCheck(result.Range.Head, github.ActionRequired, words...)
	for _, f := range result.With(report.Unread) {
		if f.Reason == "" {
			p.h.Fatalf("%s is unread for no reason", f.Path)
		}
	}
}
