package task

import (
	"context"
	"slices"

	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/ledger"
)

// admissions marks a task whose sender had the right to ask. Later workers do not ask again, so that a task that
// has begun to act can always be wound up.
var admissions = ledger.NewTopic[github.Login]("admitted")

// admit decides whether a request counts, and acknowledges one that does.
func (w *postingWorld) admit(ctx context.Context) (bool, error) {
	request := w.request
	if request.Sender == "" && request.Origin == nil {
		return true, nil
	}
	if _, admitted, err := last(admissions, w.run.Events()); err != nil {
		return false, err
	} else if !admitted {
		if allowed, err := w.allowed(ctx); !allowed || err != nil {
			return false, err
		}
		if err := admissions.Record(ctx, w.run, request.Sender); err != nil {
			return false, err
		}
	}
	if request.Origin == nil {
		return true, nil
	}
	origin := w.origin()
	react := origin.client.React
	if origin.thread != 0 {
		react = origin.client.ReactInThread
	}
	return true, w.optional(w.write(ctx, "eyes", "reaction", request.Origin.Issue.String(),
		func(ctx context.Context) error { return react(ctx, request.Origin.Comment) }))
}

// allowed reports whether the sender has write access to the target, and the target is one that we may work on. A
// writer whose target is not gets the same answer whatever the reason, which thus tells nothing of other repositories.
func (w *postingWorld) allowed(ctx context.Context) (bool, error) {
	origin := w.request.Origin
	if origin == nil || origin.Issue.Repo.Equal(w.github.Repo()) && origin.Issue.Number == w.number {
		writer, err := w.github.CanWrite(ctx, w.request.Sender)
		if writer && err == nil && origin != nil && origin.Implicit {
			_, finding, err := w.thread(ctx)
			return finding != "", err
		}
		return writer, err
	}
	reachable, err := w.reachable(ctx)
	if reachable || err != nil {
		return reachable, err
	}
	if writer, err := w.origin().client.CanWrite(ctx, w.request.Sender); !writer || err != nil {
		return false, err
	}
	return false, w.comment(ctx, w.origin(), "help", render.Help("That is not a pull request that you have write access to, in this installation of the App."))
}

func (w *postingWorld) reachable(ctx context.Context) (bool, error) {
	var err error
	within := w.request.Origin.Issue.Repo.Equal(w.github.Repo())
	if !within && w.Job == nil {
		var installation github.InstallationID
		installation, err = w.App.Installation(ctx, w.github.Repo())
		within = installation == w.request.Installation
	}
	if err == nil && within {
		var writer bool
		if writer, err = w.github.CanWrite(ctx, w.request.Sender); writer && err == nil {
			if _, err = w.github.Pull(ctx, w.number); err == nil {
				return true, nil
			}
		}
	}
	if github.IsNotFound(err) {
		return false, nil
	}
	return false, err
}

// origin returns the place where the command was given.
func (w *postingWorld) origin() board {
	origin := w.request.Origin
	return board{w.client(w.request.Installation, origin.Issue.Repo), origin.Issue.Number, origin.Thread}
}

// reply answers where the command was given; or on its target if that was on a run page or in another repository,
// as nothing of one repository is posted in another.
func (w *postingWorld) reply(ctx context.Context, name, text string) error {
	if w.request.Origin == nil || !w.request.Origin.Issue.Repo.Equal(w.github.Repo()) {
		return w.comment(ctx, w.conversation(), name, text)
	}
	err := w.comment(ctx, w.origin(), name, text)
	if !github.Refused(err, "pending review") || w.request.Origin.Issue.Number != w.number {
		return err
	}
	// A pending review blocks replies in threads. One that is still there when no review runs was left behind.
	if err := w.hold(ctx); err != nil {
		return err
	}
	if err := w.clearDrafts(ctx, func(ownReview) bool { return true }); err != nil {
		return err
	}
	return w.comment(ctx, w.origin(), name, text)
}

// thread returns the comments of the thread that the command was given in, before the command itself, and the
// finding that the thread is about if it is one of ours.
func (w *postingWorld) thread(ctx context.Context) ([]github.ReviewComment, report.FindingID, error) {
	origin := w.request.Origin
	if origin.Thread == 0 {
		return nil, "", nil
	}
	self, err := w.github.Self(ctx)
	if err != nil {
		return nil, "", err
	}
	comments, err := w.github.ReviewComments(ctx, w.number)
	comments = slices.DeleteFunc(comments, func(c github.ReviewComment) bool {
		return c.ID != origin.Thread && (c.InReplyTo != origin.Thread || c.ID >= origin.Comment)
	})
	if len(comments) == 0 {
		return nil, "", err
	}
	return comments, findingOf(comments[0], self), err
}
