package task

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"everyline/bot/github"
	"everyline/digest"
)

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
		s = standing{
			Conclusion: github.ActionRequired, Title: "The merge group's pull requests are not known",
			Summary: "Check that the App may read merge queues, and queue them again.",
		}
	}
	s.Head = w.request.Head
	return w.showCheck(ctx, nil, s, true)
}

var queueBranch = regexp.MustCompile(`/pr-(\d+)-[0-9a-f]+$`)

// queuedPulls returns the pull requests that a merge group would merge, at the heads that it merges: the one that
// its branch is named for, those ahead of it in the queue, and any others that its commits bring in. It returns none
// if they cannot all be known.
func (w *postingWorld) queuedPulls(ctx context.Context) ([]github.Pull, error) {
	heads := map[int]digest.ObjectID{}
	named := 0
	if match := queueBranch.FindStringSubmatch(w.request.Queue.HeadRef); match != nil {
		named, _ = strconv.Atoi(match[1])
		heads[named] = ""
	}
	entries, err := w.github.QueuedPulls(ctx, w.request.Queue.BaseRef)
	if w.optional(err) != nil {
		return nil, err
	}
	end := slices.IndexFunc(entries, func(e github.QueueEntry) bool {
		return e.GroupHead == w.request.Head || e.GroupHead == "" && e.Number == named
	})
	for _, entry := range entries[:end+1] {
		heads[entry.Number] = entry.PullHead
	}
	if end < 0 {
		if all, err := w.mergedHeads(ctx, heads); !all || err != nil {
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

// mergedHeads adds the pull requests whose heads a merge group's commits merge, for when the queue cannot be read,
// and reports whether those are all. The group's own base is the group ahead of it, so the base branch ends the search.
func (w *postingWorld) mergedHeads(ctx context.Context, heads map[int]digest.ObjectID) (all bool, err error) {
	const longestQueue = 100
	tip, err := w.github.BranchTip(ctx, w.request.Queue.BaseRef)
	if err != nil {
		return false, err
	}
	at := w.request.Head
	for n := 0; at != tip && n < longestQueue; n++ {
		commit, err := w.github.Commit(ctx, at)
		if err != nil || len(commit.Parents) != 2 {
			return w.request.Queue.Base == tip, err // a squash or a rebase names nobody
		}
		pulls, err := w.github.OpenPullsAt(ctx, commit.Parents[1])
		if err != nil {
			return false, err
		}
		for _, pull := range pulls {
			heads[pull.Number] = pull.Head
		}
		at = commit.Parents[0]
	}
	return at == tip, nil
}
