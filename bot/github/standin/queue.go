package standin

import (
	"fmt"
	"slices"

	"everyline/bot/github"
)

type queueEntry struct {
	github.QueueEntry
	group github.MergeGroup
}

// Enqueue adds a pull request to its base branch's merge queue, and builds the commit that merges it after those
// ahead of it. Pushing to it, retargeting it or closing it removes it and those behind it.
func (r *Repo) Enqueue(number int) (github.QueueEntry, error) {
	defer r.server.lock()()
	p, err := r.needPull(number)
	if err != nil {
		return github.QueueEntry{}, err
	}
	if p.closed || r.queueIndex(number) >= 0 {
		return github.QueueEntry{}, fmt.Errorf("#%d is closed or already queued", number)
	}
	ahead := r.queueOf(p.baseBranch)
	group := github.MergeGroup{Base: r.refs[refOf(p.baseBranch)], BaseRef: p.baseBranch}
	if len(ahead) > 0 {
		group.Base = ahead[len(ahead)-1].GroupHead
	}
	group.HeadRef = fmt.Sprintf("gh-readonly-queue/%s/pr-%d-%s", p.baseBranch, number, group.Base)
	message := fmt.Sprintf("Merge pull request #%d from %s\n\n%s", number, p.headBranch, p.title)
	if group.Head, err = r.merge(group.HeadRef, message, group.Base, p.current.head); err != nil {
		return github.QueueEntry{}, err
	}
	entry := github.QueueEntry{Number: number, PullHead: p.current.head, GroupHead: group.Head, Position: len(ahead) + 1}
	r.queue = append(r.queue, queueEntry{entry, group})
	return entry, nil
}

func (r *Repo) queueOf(branch string) []queueEntry {
	return where(r.queue, func(entry queueEntry) bool { return entry.group.BaseRef == branch })
}

func (r *Repo) queueIndex(number int) int {
	return slices.IndexFunc(r.queue, func(entry queueEntry) bool { return entry.Number == number })
}

func (r *Repo) dequeue(number int) {
	if i := r.queueIndex(number); i >= 0 {
		removed := r.queue[i]
		r.queue = where(r.queue, func(entry queueEntry) bool {
			return entry.group.BaseRef != removed.group.BaseRef || entry.Position < removed.Position
		})
	}
}
