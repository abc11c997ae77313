package task

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"everyline/agents"
	"everyline/agents/report"
	"everyline/agents/review"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/bot/render/markdown"
	"everyline/ledger"
)

// pasts holds each pull request's findings so far, under its scope.
var pasts = ledger.NewTopic[review.Past]("review.past")

// brief gathers what people wrote in the description, and the linked issues.
func (w *pullWorld) brief(ctx context.Context) (brief agents.Brief, err error) {
	if w.pull.Number == 0 {
		if w.pull, err = w.current(ctx); err != nil {
			return brief, err
		}
	}
	brief = agents.Brief{Title: w.pull.Title, Body: w.pull.Body}
	if body := render.ParseBody(w.pull.Body); !body.Edited() {
		brief.Body = body.Theirs()
	}
	brief.Issues, err = w.linkedIssues(ctx)
	return brief, err
}

// background adds failed CI and earlier findings to the brief. What the credentials may not read is left out.
func (w *pullWorld) background(ctx context.Context, t Target) (brief agents.Brief, past review.Past, err error) {
	var runs []github.CheckRun
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		brief, err = w.brief(ctx)
		return err
	})
	group.Go(func() (err error) {
		runs, err = w.github.Checks(ctx, t.Range.Head, "")
		return w.optional(err)
	})
	group.Go(func() (err error) {
		past, err = w.past(ctx)
		return err
	})
	err = group.Wait()
	brief.FailedChecks = failedChecks(runs)
	return brief, past, err
}

// optional logs and drops GitHub's refusal of something that the task can do without.
func (j *job) optional(err error) error {
	if rejected(err) {
		j.log.Warn("GitHub refused a request that the task can do without", "error", err)
		return nil
	}
	return err
}

var closingReference = regexp.MustCompile(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(\S*[#/]\d+)`)

// linkedIssues reads the issues that the description says it closes. Those of other repositories are not read, as
// nothing of one repository may be posted in another.
func (w *pullWorld) linkedIssues(ctx context.Context) ([]agents.Note, error) {
	const most = 3
	var notes []agents.Note
	seen := []int{w.number}
	for _, match := range closingReference.FindAllStringSubmatch(w.pull.Body, -1) {
		ref, err := w.Endpoints.ParsePull(strings.Replace(match[1], "/issues/", "/pull/", 1), w.github.Repo())
		if err != nil || !ref.Repo.Equal(w.github.Repo()) || slices.Contains(seen, ref.Number) || len(seen) > most {
			continue
		}
		seen = append(seen, ref.Number)
		issue, err := w.github.Issue(ctx, ref.Number)
		if err == nil {
			notes = append(notes, agents.Note{Title: fmt.Sprintf("#%d %s", issue.Number, issue.Title), Text: issue.Body})
		} else if w.optional(err) != nil {
			return nil, err
		}
	}
	return notes, nil
}

// failedChecks takes runs, newest first, and returns the checks whose latest run failed.
func failedChecks(runs []github.CheckRun) []agents.Note {
	const most = 10
	var notes []agents.Note
	seen := map[string]bool{checkName: true}
	for _, run := range runs {
		if !seen[run.Name] && run.Failed() {
			notes = append(notes, agents.Note{Title: run.Name, Text: strings.TrimSpace(run.Title + "\n" + run.Summary)})
		}
		seen[run.Name] = true
	}
	slices.SortFunc(notes, func(a, b agents.Note) int { return strings.Compare(a.Title, b.Title) })
	return notes[:min(len(notes), most)]
}

// past returns the earlier findings. One whose thread a writer has resolved counts as dismissed.
func (w *pullWorld) past(ctx context.Context) (review.Past, error) {
	past, err := w.recallPast(ctx)
	if err != nil || len(past.Open()) == 0 {
		return past, err
	}
	threads, err := w.threads(ctx)
	if err != nil {
		return past, w.optional(err)
	}
	for _, f := range past.Open() {
		by := threads[f.ID].ResolvedBy
		if by == "" || by.IsBot() {
			continue
		}
		writer, err := w.github.CanWrite(ctx, by)
		if w.optional(err) != nil {
			return past, err
		}
		if writer {
			past.Dismiss(f.ID, fmt.Sprintf("%s resolved its thread", by))
		}
	}
	return past, nil
}

// findingComments returns the comment that opens each finding's thread. Only our own markers are believed.
func (w *pullWorld) findingComments(ctx context.Context) (map[report.FindingID]github.ReviewComment, error) {
	comments, err := w.github.ReviewComments(ctx, w.number)
	if err != nil || len(comments) == 0 {
		return nil, err
	}
	self, err := w.github.Self(ctx)
	found := map[report.FindingID]github.ReviewComment{}
	for _, comment := range comments {
		if id := findingOf(comment, self); id != "" {
			found[id] = comment
		}
	}
	return found, err
}

func findingOf(comment github.ReviewComment, self github.Login) report.FindingID {
	if comment.InReplyTo != 0 || !comment.Author.Equal(self) {
		return ""
	}
	if ids := markdown.Markers(comment.Body, render.FindingMarker); len(ids) > 0 {
		return report.FindingID(ids[0])
	}
	return ""
}

// threads returns each finding's thread.
func (w *pullWorld) threads(ctx context.Context) (map[report.FindingID]github.Thread, error) {
	comments, err := w.findingComments(ctx)
	if err != nil || len(comments) == 0 {
		return nil, err
	}
	all, err := w.github.Threads(ctx, w.number)
	found := map[report.FindingID]github.Thread{}
	for id, comment := range comments {
		if at := slices.IndexFunc(all, func(t github.Thread) bool { return t.First == comment.ID }); at >= 0 {
			found[id] = all[at]
		}
	}
	return found, err
}
