package task

import (
	"context"
	"fmt"
	"slices"
	"time"

	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/bot/render/markdown"
	"everyline/digest"
	"everyline/ledger"
)

// standing is what one pull request, at one head, has earned for the check.
type standing struct {
	Pull      int             `json:"pull"`
	Head      digest.ObjectID `json:"head"`
	BaseRef   string          `json:"base_ref"`
	Base      digest.ObjectID `json:"base"`
	MergeBase digest.ObjectID `json:"merge_base,omitempty"`

	Conclusion github.Conclusion `json:"conclusion,omitempty"` // none while a review is running
	Title      string            `json:"title"`
	Summary    string            `json:"summary"`
	Waived     bool              `json:"waived,omitempty"`
	URL        string            `json:"url,omitempty"`  // of the review
	Asked      time.Time         `json:"asked,omitzero"` // when the task that it comes from was created

	FailOn  policy.Severity `json:"fail_on,omitempty"`
	Files   int             `json:"files,omitempty"`   // in the digest
	Covered int             `json:"covered,omitempty"` // read, summarized or excluded
}

// standings holds each standing under its pull request and head.
var standings = ledger.NewTopic[standing]("check.standing")

func (w *postingWorld) standingKey(number int, head digest.ObjectID) ledger.Key {
	return ledger.Key(fmt.Sprintf("%s@%s", w.scopeOf(number), head))
}

// outranks reports whether s stays when next arrives. A task that was overtaken takes nothing away from a later
// one by starting, stopping or failing, and no verdict takes away a later waiver.
func (s standing) outranks(next standing) bool {
	verdict := next.Conclusion == github.Success || next.Conclusion == github.Failure
	return s.Asked.After(next.Asked) && s.Conclusion != github.InProgress && (s.Waived || !verdict)
}

// stand records a standing and brings the check in line with it.
func (w *postingWorld) stand(ctx context.Context, s standing) error {
	return w.withCheck(ctx, s.Head, func() error {
		s.Asked = w.run.Task().Created
		key := w.standingKey(s.Pull, s.Head)
		present, _, err := w.recallStanding(ctx, s.Pull, s.Head)
		if err != nil {
			return err
		}
		if present.outranks(s) {
			s, err = present, standings.Record(ctx, w.run, s)
		} else {
			err = standings.Publish(ctx, w.run, key, s)
		}
		if err != nil {
			return err
		}
		return w.settleCheck(ctx, s.Head, &s)
	})
}

const (
	readingTitle   = "Reading the change"
	dismissedTitle = "Approved: the findings that requested changes were dismissed"
)

func (w *postingWorld) readingSummary() string {
	return fmt.Sprintf("Task %s is reviewing this commit.", w.id())
}

// startCheck shows that the pull request's head is being read, and lets go of an earlier head.
func (w *postingWorld) startCheck(ctx context.Context, pull github.Pull) error {
	earlier, started, err := last(standings, w.run.Events())
	if err == nil && started && earlier.Head != pull.Head {
		earlier.Conclusion, earlier.Title = github.Cancelled, "Superseded by a push"
		earlier.Summary = fmt.Sprintf("The head moved to %s, which is reviewed instead.", pull.Head.Short())
		err = w.stand(ctx, earlier)
	}
	if err != nil {
		return err
	}
	return w.stand(ctx, standing{
		Pull: pull.Number, Head: pull.Head, BaseRef: pull.BaseRef, Base: pull.Base,
		Title: readingTitle, Summary: w.readingSummary(),
	})
}

// showProgress changes the words of a check that is still running.
func (w *postingWorld) showProgress(ctx context.Context, title, summary string) error {
	s, started, err := last(standings, w.run.Events())
	if err != nil || !started || s.Conclusion != github.InProgress {
		return err
	}
	s.Title, s.Summary = title, summary
	return w.withCheck(ctx, s.Head, func() error { return w.settleCheck(ctx, s.Head, &s) })
}

// concludeCheck ends the check that the task started. Open are the findings that still count; some of a review's
// may have been dismissed while it waited to be posted.
func (w *postingWorld) concludeCheck(ctx context.Context, r report.Review, open []report.Finding) error {
	s, started, err := last(standings, w.run.Events())
	if err != nil || !started {
		return err
	}
	if r.Range.Head == s.Head {
		s.MergeBase, s.FailOn, s.Files, s.Covered = r.Range.Base, r.FailOn, len(r.Files), len(r.Files)-len(r.With(report.Unread))
	}
	switch {
	case r.Refusal == nil:
		s.Conclusion, s.Title, s.URL = conclusionOf(r.Verdict), render.Verdict(r), r.URL
		if r.Verdict == report.RequestChanges && report.Decide(open, r.FailOn) == report.Approve {
			s.Conclusion, s.Title = github.Success, dismissedTitle
		}
		s.Summary = fmt.Sprintf("%s\n\n[The review](%s) · %s", render.Coverage(r), r.URL, render.Cost(r.Usage))
	case r.Refusal.Cause == digest.CauseStopped:
		s.Conclusion, s.Title = github.Cancelled, "Stopped"
		s.Summary = render.Refusal(notPosted, &digest.Refusal{Message: "stopped: " + w.run.StopReason(), Remedy: r.Refusal.Remedy})
	default:
		s.Conclusion, s.Title, s.Summary = github.ActionRequired, notPosted, render.Refusal(notPosted, r.Refusal)
	}
	const mostSummary = 8_000 // the comment has the rest
	s.Summary = markdown.Split(s.Summary, mostSummary)[0]
	return w.stand(ctx, s)
}

func conclusionOf(verdict report.Verdict) github.Conclusion {
	if verdict == report.Approve {
		return github.Success
	}
	return github.Failure
}

// standingOf returns what a pull request has earned for the range that it has now.
func (w *postingWorld) standingOf(ctx context.Context, pull github.Pull) (standing, error) {
	s, found, err := w.recallStanding(ctx, pull.Number, pull.Head)
	if err != nil {
		return s, err
	}
	concluded := found && s.Conclusion != github.InProgress
	if concluded {
		if current, err := w.sameBase(ctx, s, pull); current || err != nil {
			return s, err
		}
	}
	s = standing{
		Pull: pull.Number, Head: pull.Head, Conclusion: github.ActionRequired, Title: fmt.Sprintf("Pull request %d has no verdict yet", pull.Number),
		Summary: fmt.Sprintf("A check belongs to a commit, and every open pull request on this one must be approved for its own range. Comment `agent:review` on pull request %d.", pull.Number),
	}
	if concluded {
		s.Title = fmt.Sprintf("The base of pull request %d changed since its review", pull.Number)
	}
	return s, nil
}

// sameBase reports whether a pull request still has the base branch and the merge base of a standing.
func (w *postingWorld) sameBase(ctx context.Context, s standing, pull github.Pull) (bool, error) {
	if s.BaseRef != pull.BaseRef || s.Base == pull.Base {
		return s.BaseRef == pull.BaseRef, nil
	}
	mergeBase, err := w.github.MergeBase(ctx, pull.Base, pull.Head)
	return err == nil && mergeBase == s.MergeBase, w.optional(err)
}

// weakest returns the standing that speaks for several pull requests: one that does not pass if there is any, and a
// waiver before an approval. It reports false if there are none.
func (w *postingWorld) weakest(ctx context.Context, pulls []github.Pull, own *standing) (standing, bool, error) {
	var all []standing
	var memos []memo
	if own != nil {
		all, memos = append(all, *own), append(memos, memo{Standing: own})
	}
	for _, pull := range pulls {
		s, err := w.standingOf(ctx, pull)
		if err != nil {
			return s, false, err
		}
		if s.BaseRef != "" && (own == nil || own.Pull != s.Pull) {
			memos = append(memos, memo{Standing: new(s)})
		}
		if len(pulls) > 1 && s.BaseRef != "" {
			s.Title = fmt.Sprintf("Pull request %d: %s", s.Pull, s.Title)
		}
		all = append(all, s)
	}
	if len(all) == 0 {
		return standing{}, false, nil
	}
	rank := func(s standing) int {
		return slices.Index([]bool{s.Conclusion == github.Failure, s.Conclusion != github.Success, s.Waived, true}, true)
	}
	s := slices.MinFunc(all, func(a, b standing) int { return rank(a) - rank(b) })
	s.Summary += w.remember(memos...)
	return s, true, nil
}
