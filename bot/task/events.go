package task

import (
	"context"
	"errors"
	"fmt"

	"everyline/agents/policy"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/digest"
	"everyline/ledger"
)

var errLagging = errors.New("GitHub does not show yet what its webhook told of")

// followChange keeps the checks true after a pull request came, went or moved, and starts what the repository
// asks for.
func (w *postingWorld) followChange(ctx context.Context) (ledger.Outcome, error) {
	if w.request.Before != "" || w.request.Opened {
		// GitHub reads from replicas. Whatever follows would be done for the old head, or not at all.
		if pull, err := w.github.Pull(ctx, w.number); github.IsNotFound(err) || err == nil && pull.Head == w.request.Before {
			return Failed, errLagging
		} else if err != nil {
			return Failed, err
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
	started, err := w.startUnasked(ctx)
	if !started && len(w.run.Events()) == before {
		return Ignored, err
	}
	return Done, err
}

// startUnasked starts what the repository's settings ask for after an event, and reports whether there was any.
func (w *postingWorld) startUnasked(ctx context.Context) (started bool, err error) {
	if !w.request.Auto {
		return false, nil
	}
	pull, err := w.current(ctx)
	if err != nil || !pull.Open {
		return false, err
	}
	settings, mistake := w.settings(ctx)
	if mistake != nil && refusalOf(mistake) == nil {
		return false, mistake
	}
	review := settings.Review.Auto && pull.Head == w.request.Head && !pull.Draft // else a later event has the last word
	// The App's own pushes bring their description with them.
	describe := mistake == nil && !w.request.Actor.IsBot() && settings.Describe.When != policy.DescribeNever && (w.request.Opened || render.ParseBody(pull.Body).Block != "")
	if !review && !describe && mistake == nil {
		return false, nil
	}
	writer, err := w.isWriter(ctx, pull.Author)
	if err != nil {
		return false, err
	}
	if started = review && (writer || settings.Review.Authors.Admits(string(pull.Author), pull.AuthorIsBot)); started {
		// An earlier event may have started its review after this task began, so the new review is what counts.
		task, err := w.startReview(ctx, pull.Number)
		if err == nil {
			_, err = w.stopEarlier(ctx, task, "a newer push replaced it", KindReview)
		}
		if err != nil {
			return true, err
		}
	}
	if !writer && !w.request.Actor.Equal(pull.Author) {
		writer, err = w.isWriter(ctx, w.request.Actor)
	}
	if err != nil || !writer {
		return started, err
	}
	if describe {
		_, err = w.start(ctx, KindDescribe, pull.Number, Request{Describe: settings.Describe.When, Opened: w.request.Opened})
	}
	return started || describe, errors.Join(mistake, err)
}

func (w *pullWorld) isWriter(ctx context.Context, login github.Login) (bool, error) {
	if login == "" || login.IsBot() {
		return false, nil
	}
	return w.github.CanWrite(ctx, login)
}

// settings reads the trusted commit's settings in a few small requests, with no mirror.
func (w *pullWorld) settings(ctx context.Context) (policy.Settings, error) {
	trusted, err := w.trusted(ctx)
	if err != nil {
		return policy.Settings{}, err
	}
	return policy.LoadSettings(func(p digest.Path) ([]byte, bool, error) { return w.github.Content(ctx, trusted, p) })
}

func (w *postingWorld) startReview(ctx context.Context, number int) (ledger.Task, error) {
	return w.start(ctx, KindReview, number, Request{Sender: w.request.Sender, Rerun: w.request.Rerun})
}

// start submits a task on behalf of this one, once.
func (w *postingWorld) start(ctx context.Context, kind ledger.Kind, number int, r Request) (ledger.Task, error) {
	r.Installation, r.Pull = w.request.Installation, github.PullRef{Repo: w.github.Repo(), Number: number}
	task, _, err := w.Submit(ctx, ledger.Key(fmt.Sprintf("task/%s/%s/%d", w.id(), kind, number)), kind, r)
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
