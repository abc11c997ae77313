// Package review reads a whole change and returns a report.Review. It never calls GitHub.
//
// Code puts each unit's diff into a prompt, and a file counts as read only when every unit that holds a part of it
// has a receipt. One more pass looks at the change as a whole. Each finding is checked against the pinned source and
// put to a second conversation that tries to refute it. The verdict is derived from what is left, and there is none
// if anything went unread.
package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"everyline/agents"
	"everyline/agents/llm"
	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/agents/units"
	"everyline/digest"
)

// Request is what to review, and how.
type Request struct {
	Source *agents.Source
	Effort policy.Effort // empty for the repository's setting
	// Brief goes to the whole-change pass alone: the units judge the code, and their receipts outlive an edit of it.
	Brief  agents.Brief
	Past   Past
	Budget agents.Budget
	// Progress, if set, is told how many units have been dealt with.
	Progress func(done, total int)
	// Planned, if set, is told of the plan before the first request.
	Planned func(context.Context, report.Plan) error
}

// Run reviews a change. A failure of the model gives a review without a verdict; an error is any other failure, or
// a rate limit, after which running again repeats nothing that was finished.
func Run(ctx context.Context, runner agents.Runner, request Request) (report.Review, error) {
	source := request.Source
	result := report.Review{
		Range: source.Target, Totals: source.Digest.Totals, Files: slices.Clone(source.Files),
		Findings: []report.Finding{}, FailOn: source.Policy.Settings.Review.FailOn,
	}
	p := newPlan(request, agents.NewWindow(runner.Model.Window()))
	mistakes, err := settingsMistakes(ctx, source)
	if err != nil {
		return result, err
	}
	result.Notes = slices.Concat(mistakes, p.notes())
	refusal, err := p.admit(ctx, runner)
	if refusal != nil || err != nil {
		markRead(result.Files, nil, "the review was refused before its first request")
		result.Refuse(refusal)
		return result, err
	}

	if request.Planned != nil {
		if err := request.Planned(ctx, p.outline()); err != nil {
			return result, err
		}
	}

	r := &run{plan: p, runner: runner}
	readings, err := r.readAll(ctx)
	if err != nil {
		return result, err
	}
	all := join(readings...)
	for i, outcome := range all.units {
		if r.atCeiling(outcome.promptTokens) { // it was answered before the ceiling was known
			all.units[i].failure, _ = agents.Explain(llm.ErrShortened)
			all.failure = cmp.Or(all.failure, all.units[i].failure)
		}
	}
	markRead(result.Files, all.units, "")
	result.Summary, result.Usage.Reused = all.summary, reusedShare(all.units)
	if result.Findings, result.Closed, err = r.settle(ctx, all); err != nil {
		return result, err
	}
	result.Findings, result.Members = fold(result.Findings)
	if all.failure != nil {
		result.Refuse(explainUnread(&result, cmp.Or(r.halted.Load(), all.failure)))
	} else {
		result.Verdict = report.Decide(result.Findings, result.FailOn)
	}
	return result, nil
}

// settingsMistakes tries the settings that the change would bring in. Once merged, a mistake would stop every review.
func settingsMistakes(ctx context.Context, source *agents.Source) ([]string, error) {
	if !slices.ContainsFunc(source.Files, func(f report.File) bool { return policy.IsSettings(f.Path) }) {
		return nil, nil
	}
	_, err := policy.Load(ctx, source.Repo.Tree(source.Target.Head), nil)
	if mistake, ok := errors.AsType[*policy.SettingsError](err); ok {
		return []string{"The settings in this change have a mistake, and would stop everyline once merged: " + mistake.Error() + "."}, nil
	}
	return nil, err
}

// readAll reads the units and, at the same time, the change as a whole.
func (r *run) readAll(ctx context.Context) ([]reading, error) {
	ctx, r.cancel = context.WithCancelCause(ctx)
	defer r.cancel(nil)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(agents.ParallelConversations)

	jobs := make([]func() (reading, error), 0, len(r.units)+1)
	if r.needsWhole() {
		jobs = append(jobs, func() (reading, error) { return r.readWhole(ctx) })
	}
	for _, unit := range r.units {
		jobs = append(jobs, func() (reading, error) { return r.readUnit(ctx, unit) })
	}
	var mu sync.Mutex
	done := 0
	advance := func(n int) {
		mu.Lock()
		defer mu.Unlock()
		if done += n; r.Progress != nil {
			r.Progress(done, len(jobs))
		}
	}
	advance(0)
	readings := make([]reading, len(jobs))
	for i, job := range jobs {
		group.Go(func() (err error) {
			defer advance(1)
			readings[i], err = job()
			return err
		})
	}
	return readings, group.Wait()
}

// markRead turns receipts into dispositions. A file is read only if it was in some unit and none of those failed.
func markRead(files []report.File, outcomes []unitOutcome, otherwise string) {
	of := map[digest.Path][]unitOutcome{}
	for _, outcome := range outcomes {
		for _, path := range outcome.unit.Paths() {
			of[path] = append(of[path], outcome)
		}
	}
	for i := range files {
		f := &files[i]
		if f.Disposition != report.Unread {
			continue
		}
		switch failed := slices.IndexFunc(of[f.Path], func(o unitOutcome) bool { return o.failure != nil }); {
		case len(of[f.Path]) == 0:
			f.Reason = otherwise
		case failed >= 0:
			f.Reason = of[f.Path][failed].failure.Message
		default:
			f.Disposition = report.Read
			f.Reused = !slices.ContainsFunc(of[f.Path], func(o unitOutcome) bool { return !o.reused })
		}
	}
}

// unitOutcome is whether one unit has its receipts.
type unitOutcome struct {
	unit         units.Unit
	reused       bool
	promptTokens int64
	failure      *digest.Refusal
}

func reusedShare(outcomes []unitOutcome) float64 {
	reused, total := 0, 0
	for _, outcome := range outcomes {
		total += outcome.unit.Tokens
		if outcome.reused {
			reused += outcome.unit.Tokens
		}
	}
	return float64(reused) / float64(max(total, 1))
}

func explainUnread(result *report.Review, cause *digest.Refusal) *digest.Refusal {
	refusal := *cause
	for _, f := range result.With(report.Unread) {
		refusal.Paths = append(refusal.Paths, f.Path)
	}
	if len(refusal.Paths) == 0 {
		refusal.Message = "the pass over the whole change failed: " + cause.Message
	} else {
		refusal.Message = fmt.Sprintf("%d of %s went unread: %s", len(refusal.Paths), digest.Count(len(result.Files), "file"), cause.Message)
	}
	return &refusal
}
