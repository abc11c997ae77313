package task

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"everyline/bot/clock"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/digest"
	"everyline/executor/gitrepo"
)

// pullWorld is a pull request on GitHub, read but not written to.
type pullWorld struct {
	*job
	silent
	github *github.Client
	number int

	// What the last gate saw.
	pull   github.Pull
	listed []github.File
}

func (j *job) pullWorld(client *github.Client, number int) *pullWorld {
	return &pullWorld{job: j, github: client, number: number}
}

func (w *pullWorld) scope() string { return w.scopeOf(w.number) }

func (w *pullWorld) scopeOf(number int) string {
	return fmt.Sprintf("%s#%d", w.repoScope(w.github.Repo()), number)
}

func (w *pullWorld) page(rng digest.Range) render.Page {
	return render.Page{Endpoints: w.Endpoints, Repo: w.github.Repo(), Range: rng, Run: w.pageOf(w.id())}
}

func (w *pullWorld) pin(ctx context.Context, earlier *Target) (Target, error) {
	pull, err := w.current(ctx)
	if err != nil {
		return Target{}, err
	}
	return w.pinAt(ctx, pull, earlier)
}

func (w *pullWorld) current(ctx context.Context) (github.Pull, error) {
	pull, err := w.github.Pull(ctx, w.number)
	if github.IsNotFound(err) {
		return pull, &digest.Refusal{
			Cause: digest.CauseFailed, Message: fmt.Sprintf("%s has no pull request %d that these credentials can read", w.github.Repo(), w.number),
			Remedy: "Check the number, and the token's access to the repository.",
		}
	}
	return pull, err
}

// pinAt pins the head, the base commit that GitHub diffs against, and their merge base. The live tip of the base
// branch would give another range once that branch has taken in some of the pull request's commits.
func (w *pullWorld) pinAt(ctx context.Context, pull github.Pull, earlier *Target) (t Target, err error) {
	t = Target{Range: digest.Range{Head: pull.Head}, Base: pull.Base, BaseName: pull.BaseRef}
	if earlier != nil {
		t.Trusted = earlier.Trusted
	} else if t.Trusted, err = w.trusted(ctx); err != nil {
		return t, err
	}
	repo, err := w.open(ctx, t)
	if err != nil {
		return t, err
	}
	t.Range, err = repo.Range(ctx, t.Base, pull.Head)
	return t, err
}

// trusted returns the default branch's tip.
func (w *pullWorld) trusted(ctx context.Context) (digest.ObjectID, error) {
	repository, err := w.github.Repository(ctx)
	if err != nil {
		return "", err
	}
	return w.github.BranchTip(ctx, repository.DefaultBranch)
}

func (w *pullWorld) open(ctx context.Context, t Target) (*gitrepo.Repo, error) {
	return w.mirror(ctx, w.github, t.Range.Head, t.Base, t.Trusted)
}

// gate asks GitHub for its account of the pull request, and once more if that does not agree with ours.
func (w *pullWorld) gate(ctx context.Context, t Target, c digest.Coverage) (*digest.Agreement, error) {
	if refusal := c.Check(); refusal != nil {
		return nil, refusal
	}
	for again := false; ; again = true {
		remote, err := w.account(ctx, t)
		if err != nil {
			return nil, err
		}
		agreement, refusal := digest.Gate(c, remote)
		if refusal != nil && refusal.Cause == digest.CauseFewerLines {
			if remote.MergeBase, err = w.github.MergeBase(ctx, t.Base, t.Range.Head); err != nil && !rejected(err) {
				return nil, err
			}
			agreement, refusal = digest.Gate(c, remote)
		}
		if refusal == nil {
			return &agreement, nil
		}
		if again {
			return &agreement, refusal
		}
		if err := clock.Sleep(ctx, w.Backoff); err != nil {
			return nil, err
		}
	}
}

// account returns GitHub's figures for the target, or a refusal if the pull request is no longer that.
func (w *pullWorld) account(ctx context.Context, t Target) (digest.Remote, error) {
	var remote digest.Remote
	group, inner := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		w.listed, remote.ListComplete, err = w.github.Files(inner, w.number)
		return err
	})
	group.Go(func() error { return w.unmoved(inner, t) })
	if err := group.Wait(); err != nil {
		return remote, err
	}
	remote.Totals = digest.Totals{Files: w.pull.ChangedFiles, Additions: w.pull.Additions, Deletions: w.pull.Deletions}
	remote.ListComplete = remote.ListComplete && len(w.listed) >= w.pull.ChangedFiles
	for _, f := range w.listed {
		remote.Listed = append(remote.Listed, f.Path)
	}
	return remote, nil
}

// unmoved reads the pull request again, and refuses if its head, base branch or range is not the target's.
func (w *pullWorld) unmoved(ctx context.Context, t Target) (err error) {
	if w.pull, err = w.current(ctx); err != nil {
		return err
	}
	moved := w.pull.Head != t.Range.Head || w.pull.BaseRef != t.BaseName
	if !moved && w.pull.Base != t.Base {
		now, err := w.pinAt(ctx, w.pull, &t)
		if err != nil {
			return err
		}
		moved = now.Range != t.Range
	}
	if moved {
		return &digest.Refusal{
			Cause: digest.CauseMoved, Message: "the pull request's head or base kept moving while it was read",
			Remedy: "Ask again once the pushes have stopped.",
		}
	}
	return nil
}
