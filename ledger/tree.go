package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Tree is all the tasks that forks have joined, parents before their children
// and otherwise oldest first. Each is an Outline.
type Tree []History

// Tree reads the tree of a task, or returns ErrNotFound.
func (l *Ledger) Tree(ctx context.Context, id TaskID) (Tree, error) {
	tasks, err := l.family(ctx, id)
	if err != nil {
		return nil, err
	}
	if _, found := tasks[id]; !found {
		return nil, fmt.Errorf("task %q: %w", id, ErrNotFound)
	}
	var tree Tree
	for _, t := range tasks.sorted() {
		h, err := l.Outline(ctx, t.ID)
		if errors.Is(err, ErrNotFound) && t.ID != id {
			continue // it was removed meanwhile
		}
		if err != nil {
			return nil, err
		}
		tree = append(tree, h)
	}
	return tree, nil
}

// Task returns one task of the tree.
func (t Tree) Task(id TaskID) (History, bool) {
	if i := slices.IndexFunc(t, func(h History) bool { return h.Task.ID == id }); i >= 0 {
		return t[i], true
	}
	return History{}, false
}

// Ancestors returns the tasks that one descends from, nearest first.
func (t Tree) Ancestors(id TaskID) []TaskID {
	tasks := family{}
	for _, h := range t {
		tasks[h.Task.ID] = h.Task
	}
	return tasks.ancestors(id, nil)
}

// Effects is the tree's one ledger of effects, with the unresolved ones first.
// A shared effect appears once, under the task that first intended it, with all
// its attempts and the most that any task knows of it.
func (t Tree) Effects() []EffectState {
	type identity struct {
		origin TaskID
		key    Key
	}
	all, places := []EffectState{}, map[identity]int{}
	for _, h := range t {
		for _, e := range h.Effects {
			if i := slices.IndexFunc(h.Inherited, func(in EffectState) bool { return in.Key == e.Key }); i >= 0 {
				e.Task, e.Shared = h.Inherited[i].Task, true
			}
			if at, known := places[identity{e.Task, e.Key}]; known {
				all[at] = all[at].then(e)
			} else {
				places[identity{e.Task, e.Key}], all = len(all), append(all, e)
			}
		}
	}
	// An effect outlasts the removal of the task that intended it.
	for _, h := range t {
		for _, e := range h.Inherited {
			if _, known := places[identity{e.Task, e.Key}]; !known {
				places[identity{e.Task, e.Key}], all = len(all), append(all, e)
			}
		}
	}
	rank := map[State]int{Unknown: -1}
	slices.SortStableFunc(all, func(a, b EffectState) int { return rank[a.State] - rank[b.State] })
	return all
}

// sharedEffects returns one state for each shared key. Trees that a merge has
// joined may each have had an effect under it.
func (t Tree) sharedEffects() []EffectState {
	var shared []EffectState
	for _, e := range t.Effects() {
		at := slices.IndexFunc(shared, func(s EffectState) bool { return s.Key == e.Key })
		switch {
		case e.Shared && at < 0:
			shared = append(shared, e)
		case e.Shared && e.State == Confirmed && shared[at].State != Confirmed:
			shared[at] = e
		}
	}
	return shared
}

// family is a set of tasks that is closed under parents and children.
type family map[TaskID]Task

// family returns the tasks that forks join to any of ids.
func (l *Ledger) family(ctx context.Context, ids ...TaskID) (family, error) {
	found, seen := family{}, map[TaskID]bool{}
	for len(ids) > 0 {
		ids = slices.DeleteFunc(ids, func(id TaskID) bool {
			again := seen[id]
			seen[id] = true
			return again
		})
		tasks, err := l.readTasks(ctx, ids)
		if err != nil {
			return nil, err
		}
		var next []TaskID
		for _, t := range tasks {
			found[t.ID], next = t, append(next, t.parents()...)
		}
		// The children of a task that has been removed are still siblings.
		for _, id := range ids {
			children, err := l.members(ctx, childrenIndex(id))
			if err != nil {
				return nil, err
			}
			next = append(next, children...)
		}
		ids = next
	}
	return found, nil
}

// roots returns the tasks without parents, and the parents that are gone.
func (f family) roots() []TaskID {
	var roots []TaskID
	for id, t := range f {
		if t.Branch == nil {
			roots = append(roots, id)
		}
		for _, parent := range t.parents() {
			if _, found := f[parent]; !found {
				roots = append(roots, parent)
			}
		}
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}

// ancestors returns a task's ancestors, nearest first; the task itself is among
// them only in a cycle. If through is not nil, it follows only the parents of
// the tasks that pass it.
func (f family) ancestors(id TaskID, through func(Task) bool) []TaskID {
	var found []TaskID
	seen := map[TaskID]bool{}
	for queue := []TaskID{id}; len(queue) > 0; queue = queue[1:] {
		t := f[queue[0]]
		if through != nil && !through(t) {
			continue
		}
		for _, parent := range t.parents() {
			if _, exists := f[parent]; exists && !seen[parent] {
				seen[parent], found, queue = true, append(found, parent), append(queue, parent)
			}
		}
	}
	return found
}

// sorted puts parents before their children, and otherwise the oldest first.
func (f family) sorted() []Task {
	var order []Task
	placed := map[TaskID]bool{}
	var place func(TaskID)
	place = func(id TaskID) {
		t, exists := f[id]
		if !exists || placed[id] {
			return
		}
		placed[id] = true
		for _, parent := range t.parents() {
			place(parent)
		}
		order = append(order, t)
	}
	for _, id := range slices.SortedFunc(maps.Keys(f), cmp.Compare) {
		place(id)
	}
	return order
}

func (t Task) parents() []TaskID {
	if t.Branch == nil {
		return nil
	}
	ids := make([]TaskID, len(t.Branch.Parents))
	for i, ref := range t.Branch.Parents {
		ids[i] = ref.Task
	}
	return ids
}

// isLive reports whether the task acts, or has acted, on this ledger's live world.
func (t Task) isLive() bool { return t.World == Live && t.Imported.IsZero() }

func (t Task) inherited() Tokens {
	if t.Branch == nil {
		return 0
	}
	return t.Branch.Inherited
}
