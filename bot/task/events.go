package task

import (
	"context"
	"errors"
	"fmt"

	"everyline/agents/policy"
	"everyline/bot/github"
	"everyline/digest"
	"everyline/ledger"
)

var errLagging = errors.New("GitHub still shows the head from before the push")

// followChange keeps the checks true after a pull request came, went or moved, and starts a review if the
// repository asks for one.
func (w *postingWorld) followChange(ctx context.Context) (ledger.Outcome, error) {
	if w.request.Before != "" {
		// Whatever follows would be done for the old head.
		if pull, err := w.current(ctx); err != nil {
			return Failed, err
		} else if pull.Head == w.request.Before {
			return Failed, errLagging
		}
	}
	before := len(w.run.Events())
	for _, head := range []digest.ObjectID{w.request.Head, w.request.Before} {
		if head == "" {
			continue
		}
		if err := w.withCheck(ctx, head, func() error { return w.settleCheck(ctx, head, nil) }); err != nil {
			return Failed, err
		}
	}
	if err := w.dismissStale(ctx); err != nil {
		return Failed, err
	}
	started, err := w.autoReview(ctx)
	if !started && len(w.run.Events()) == before {
		return Ignored, err
	}
	return Done, err
}

func (w *postingWorld) autoReview(ctx context.Context) (bool, error) {
	if !w.request.Auto {
		return false, nil
	}
	trusted, err := w.trusted(ctx)
	if err != nil {
		return false, err
	}
	// Two small requests spare a repository that wants no automatic reviews from being mirrored.
	settings, err := policy.LoadSettings(func(p digest.Path) ([]byte, bool, error) { return w.github.Content(ctx, trusted, p) })
	if err != nil || !settings.Review.Auto {
		return false, err
	}
	pull, err := w.current(ctx)
	if err != nil || pull.Head != w.request.Head || !pull.Open || pull.Draft { // a later event has the last word
		return false, err
	}
	if !settings.Review.Authors.Admits(string(pull.Author), pull.AuthorIsBot) {
		if writer, err := w.github.CanWrite(ctx, pull.Author); err != nil || !writer || pull.AuthorIsBot {
			return false, err
		}
	}
	// An earlier event may have started its review after this task began, so the new review is what counts.
	review, err := w.startReview(ctx, pull.Number)
	if err == nil {
		_, err = w.stopEarlier(ctx, review, "a newer push replaced it", KindReview)
	}
	return true, err
}

// startReview queues a review on behalf of this task, once.
func (w *postingWorld) startReview(ctx context.Context, number int) (ledger.Task, error) {
	request := Request{Installation: w.request.Installation, Pull: github.PullRef{Repo: w.github.Repo(), Number: number}, Sender: w.request.Sender}
	task, _, err := w.Submit(ctx, ledger.Key(fmt.Sprintf("task/%s/review/%d", w.id(), number)), KindReview, request)
	return task, err
}

// rerun reviews every open pull request on a commit again.
func (w *postingWorld) rerun(ctx context.Context) error {
	pulls, err := w.github.OpenPullsAt(ctx, w.request.Head)
	for _, pull := range pulls {
		if err == nil {
			_, err = w.startReview(ctx, pull.Number)
		}
	}
	return err
}
