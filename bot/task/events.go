package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"everyline/agents/policy"
	"everyline/bot/github"
	"everyline/digest"
	"everyline/ledger"
)

var errLagging = errors.New("GitHub still shows the head from before the push")

// followChange keeps the checks true after a pull request came, went or moved, and starts a review if the
// repository asks for one.
func (w *postingWorld) followChange(ctx context.Context) (ledger.Outcome, error) {
	before := len(w.run.Events())
	for _, head := range []digest.ObjectID{w.request.Head, w.request.Before} {
		if head == "" {
			continue
		}
		if err := w.settleCheck(ctx, head, nil); err != nil {
			return Failed, err
		}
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
	switch {
	case err != nil:
		return false, err
	case pull.Head == w.request.Before:
		return false, errLagging
	case pull.Head != w.request.Head || !pull.Open || pull.Draft: // a later event has the last word
		return false, nil
	}
	if !settings.Review.Authors.Admits(string(pull.Author), pull.AuthorIsBot) {
		if writer, err := w.github.CanWrite(ctx, pull.Author); err != nil || !writer || pull.AuthorIsBot {
			return false, err
		}
	}
	if _, err := w.stopEarlier(ctx, "a newer push replaced it", KindReview); err != nil {
		return false, err
	}
	return true, w.startReview(ctx, pull.Number)
}

// startReview queues a review on behalf of this task, once.
func (w *postingWorld) startReview(ctx context.Context, number int) error {
	request := Request{Installation: w.request.Installation, Pull: github.PullRef{Repo: w.github.Repo(), Number: number}, Sender: w.request.Sender}
	_, _, err := w.Submit(ctx, ledger.Key(fmt.Sprintf("task/%s/review/%d", w.id(), number)), KindReview, request)
	return err
}

// rerun reviews every open pull request on a commit again.
func (w *postingWorld) rerun(ctx context.Context) error {
	pulls, err := w.github.OpenPullsAt(ctx, w.request.Head)
	for _, pull := range pulls {
		if err == nil {
			err = w.startReview(ctx, pull.Number)
		}
	}
	return err
}

// checkQueue reports the check on a merge group from the recorded verdicts of its pull requests. No model is asked.
func (w *postingWorld) checkQueue(ctx context.Context) error {
	pulls, err := w.queuedPulls(ctx)
	if err != nil {
		return err
	}
	s, found, err := w.weakest(ctx, pulls, nil)
	if err != nil {
		return err
	}
	if !found {
		s = standing{Conclusion: github.ActionRequired, Title: "The merge group's pull requests are not known", Summary: "Queue them again."}
	}
	s.Head = w.request.Head
	return w.showCheck(ctx, nil, s, true)
}

var queueBranch = regexp.MustCompile(`/pr-(\d+)-[0-9a-f]+$`)

// queuedPulls returns the pull requests that a merge group would merge, at the heads that it merges: the one that
// its branch is named for, those ahead of it in the queue, and any others that its commits bring in.
func (w *postingWorld) queuedPulls(ctx context.Context) ([]github.Pull, error) {
	heads := map[int]digest.ObjectID{}
	if match := queueBranch.FindStringSubmatch(w.request.Queue.HeadRef); match != nil {
		number, _ := strconv.Atoi(match[1])
		heads[number] = ""
	}
	entries, err := w.github.QueuedPulls(ctx, w.request.Queue.BaseRef)
	if w.optional(err) != nil {
		return nil, err
	}
	end := slices.IndexFunc(entries, func(e github.QueueEntry) bool { return e.GroupHead == w.request.Head })
	for _, entry := range entries[:end+1] {
		heads[entry.Number] = entry.PullHead
	}
	if end < 0 {
		if err := w.mergedHeads(ctx, heads); err != nil {
			return nil, err
		}
	}
	var pulls []github.Pull
	for _, number := range slices.Sorted(maps.Keys(heads)) {
		pull, err := w.github.Pull(ctx, number)
		if err != nil {
			return nil, err
		}
		pull.Head = cmp.Or(heads[number], pull.Head)
		pulls = append(pulls, pull)
	}
	return pulls, nil
}

// mergedHeads adds the pull requests whose heads a merge group's commits merge, for when the queue cannot be read.
func (w *postingWorld) mergedHeads(ctx context.Context, heads map[int]digest.ObjectID) error {
	const longestQueue = 100
	for at, n := w.request.Head, 0; at != w.request.Queue.Base && n < longestQueue; n++ {
		commit, err := w.github.Commit(ctx, at)
		if err != nil || len(commit.Parents) != 2 {
			return err
		}
		pulls, err := w.github.OpenPullsAt(ctx, commit.Parents[1])
		if err != nil {
			return err
		}
		for _, pull := range pulls {
			heads[pull.Number] = pull.Head
		}
		at = commit.Parents[0]
	}
	return nil
}
