package task

import (
	"context"
	"slices"

	"everyline/agents"
	"everyline/agents/report"
	"everyline/agents/review"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/digest"
	"everyline/ledger"
)

// postingWorld is a pull request on GitHub that gets the review and the check.
type postingWorld struct {
	*pullWorld
	holding ledger.Key
}

// hold makes this the only task that works on the pull request's findings, until its lease ends. A second request
// thus waits for the first, and then reuses its receipts and its threads.
func (w *postingWorld) hold(ctx context.Context) error {
	return w.holdKey(ctx, ledger.Key("pull/"+w.scope()))
}

// holdKey takes a lock for the rest of the lease, unless the task has it.
func (w *postingWorld) holdKey(ctx context.Context, key ledger.Key) (err error) {
	if w.holding != key {
		if _, err = w.run.Lock(ctx, key); err == nil {
			w.holding = key
		}
	}
	return err
}

func (w *postingWorld) conversation() board { return board{client: w.github, number: w.number} }

// pin starts the check before the fetch, which can take a while.
func (w *postingWorld) pin(ctx context.Context, earlier *Target) (Target, error) {
	pull, err := w.current(ctx)
	if err == nil {
		err = w.startCheck(ctx, pull)
	}
	if err != nil {
		return Target{}, err
	}
	return w.pinAt(ctx, pull, earlier)
}

func (w *postingWorld) background(ctx context.Context, t Target) (agents.Brief, review.Past, error) {
	if err := w.hold(ctx); err != nil {
		return agents.Brief{}, review.Past{}, err
	}
	return w.pullWorld.background(ctx, t)
}

func (w *postingWorld) finish(ctx context.Context, t Target, r report.Review) error {
	if r.Refusal != nil {
		if err := w.concludeCheck(ctx, r, nil); err != nil || r.Refusal.Cause == digest.CauseStopped {
			return err
		}
		return w.comment(ctx, w.conversation(), "refusal", render.Refusal(notPosted, r.Refusal))
	}

	if err := w.hold(ctx); err != nil {
		return err
	}
	past, err := w.recallPast(ctx)
	if past = past.After(r); err == nil && len(past.Findings) > 0 {
		err = w.ifRoom(pasts.Publish(ctx, w.run, ledger.Key(w.scope()), past))
	}
	if err == nil {
		err = w.concludeCheck(ctx, r, past.Open())
	}
	if err == nil {
		err = w.postOverflow(ctx, t)
	}
	if err == nil {
		err = w.dismissStale(ctx)
	}
	if err != nil {
		return err
	}
	return w.optional(w.resolveFixed(ctx, r))
}

const notPosted = "Review not posted"

func (w *postingWorld) resolveFixed(ctx context.Context, r report.Review) error {
	fixed := slices.DeleteFunc(slices.Clone(r.Closed), func(f report.Finding) bool { return f.State != report.Fixed })
	if len(fixed) == 0 {
		return nil
	}
	threads, err := w.threads(ctx)
	for _, f := range fixed {
		if thread, open := threads[f.ID]; err == nil && open && !thread.Resolved {
			err = w.resolve(ctx, f.ID, thread)
		}
	}
	return err
}

func (w *postingWorld) resolve(ctx context.Context, id report.FindingID, thread github.Thread) error {
	return w.write(ctx, ledger.Key("resolve/"+id), "resolve thread", string(thread.ID),
		func(ctx context.Context) error { return w.github.ResolveThread(ctx, thread.ID) })
}
