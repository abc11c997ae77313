package task

import (
	"context"
	"fmt"
	"strings"

	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/bot/render/markdown"
	"everyline/digest"
	"everyline/ledger"
)

func usage(message, remedy string) error {
	return &digest.Refusal{Cause: digest.CauseFailed, Message: message, Remedy: remedy}
}

// dismiss takes a finding out of the pull request's verdicts, and passes the check if it was all that stood in the way.
func (w *postingWorld) dismiss(ctx context.Context) error {
	_, id, err := w.thread(ctx)
	if err != nil {
		return err
	}
	reason := w.request.Text
	if words := strings.Fields(reason); id == "" && len(words) > 0 {
		id, reason = report.FindingID(strings.ToLower(strings.Trim(words[0], "`:,"))), strings.TrimSpace(strings.TrimPrefix(reason, words[0]))
	}
	if err := w.hold(ctx); err != nil {
		return err
	}
	past, err := w.recallPast(ctx)
	if err != nil {
		return err
	}
	dismissed := past.Dismiss(id, strings.TrimSuffix(fmt.Sprintf("by %s: %s", w.request.Sender, reason), ": "))
	if len(dismissed) == 0 {
		return usage("this pull request has no such finding", "Reply `agent:dismiss` in the finding's thread, or give the id that the review shows.")
	}
	if err := pasts.Publish(ctx, w.run, ledger.Key(w.scope()), past); err != nil {
		return err
	}

	s, found, err := w.recallStanding(ctx, w.number, past.Head)
	// An earlier worker may have recorded the standing, and not shown it.
	begun := s.Asked.Equal(w.run.Task().Created)
	if err == nil && found && (begun || s.Conclusion == github.Failure && report.Decide(past.Open(), s.FailOn) == report.Approve) {
		s.Conclusion, s.Title = github.Success, dismissedTitle
		err = w.stand(ctx, s)
	}
	if err == nil {
		err = w.dismissStale(ctx)
	}
	if err != nil {
		return err
	}
	text := fmt.Sprintf("Finding %s is dismissed for this pull request.", markdown.Code(string(id)))
	if err := w.reply(ctx, "dismissed", text+w.remember(findingMemos(past.Head, dismissed...)...)); err != nil {
		return err
	}
	threads, err := w.threads(ctx)
	if thread, open := threads[id]; err == nil && open && !thread.Resolved {
		err = w.resolve(ctx, id, thread)
	}
	return w.optional(err)
}

// waivers holds the pull request as it was when a waiver was first taken up, so that a later try cannot waive a
// later push.
var waivers = ledger.NewTopic[standing]("check.waiver")

// waive passes the check for the present head, without a verdict.
func (w *postingWorld) waive(ctx context.Context) error {
	s, begun, err := last(waivers, w.run.Events())
	if err == nil && !begun {
		s, err = w.beginWaiver(ctx)
	}
	if err != nil {
		return err
	}
	// No verdict is wanted any more.
	if _, err := w.stopEarlier(ctx, w.run.Task(), "the check was waived", KindReview); err != nil {
		return err
	}
	if err := w.hold(ctx); err != nil {
		return err
	}
	if err := w.stand(ctx, s); err != nil {
		return err
	}
	if err := w.dismissStale(ctx); err != nil {
		return err
	}
	return w.reply(ctx, "waiver", s.Summary)
}

func (w *postingWorld) beginWaiver(ctx context.Context) (standing, error) {
	switch maintainer, err := w.github.CanMaintain(ctx, w.request.Sender); {
	case err != nil:
		return standing{}, err
	case !maintainer:
		return standing{}, usage("only a maintainer can waive the check", "Ask someone with the maintain or admin role.")
	case w.request.Text == "":
		return standing{}, usage("a waiver needs a reason", "Write `agent:waive` and the reason.")
	}
	pull, err := w.current(ctx)
	if err != nil {
		return standing{}, err
	}
	s, err := w.standingOf(ctx, pull)
	if err != nil {
		return s, err
	}
	files := max(pull.ChangedFiles, s.Files)
	if files == 0 {
		listed, _, err := w.github.Files(ctx, w.number)
		if files = len(listed); err != nil {
			return s, err
		}
	}
	s.BaseRef, s.Base, s.Conclusion, s.Waived = pull.BaseRef, pull.Base, github.Success, true
	s.Title, s.Summary = render.Waiver(w.request.Sender, w.request.Text, pull.Head, files-s.Covered)
	return s, waivers.Record(ctx, w.run, s)
}
