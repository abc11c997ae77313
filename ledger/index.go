package ledger

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Every index is derived from a task's header and log, by the functions here.

// facet names the index of the tasks that have a value.
func facet[S ~string](name string, value S) Name { return joinName(name, asStored(string(value))) }

func childrenIndex(parent TaskID) Name { return facet("parent", parent) }

// holdingIndex has the tasks with data of a class that has not expired.
func holdingIndex(c Class) Name { return facet("holds", c) }

// facets collects the indexes of the values that are not empty.
type facets []Name

func (f *facets) add(name, value string) {
	if value != "" {
		*f = append(*f, facet(name, value))
	}
}

// indexes names the task's indexes of unfinished tasks, or those of all tasks.
func (s Spec) indexes(unfinished bool) []Name {
	scope := scopeOf(unfinished)
	names := append(facets{joinName(scope)}, scoped(scope, s.Subject, s.Repo, s.Tenant)...)
	if !unfinished {
		names.add("world", string(s.World))
	}
	return names
}

func scopeOf(unfinished bool) string {
	if unfinished {
		return "open"
	}
	return "all"
}

func scoped(scope string, subject Subject, repo string, tenant Tenant) facets {
	var names facets
	names.add(scope+"-subject", string(subject))
	names.add(scope+"-repo", repo)
	names.add(scope+"-tenant", string(tenant))
	return names
}

// indexes names the indexes that an event puts its task in.
func (e Event) indexes() []Name {
	var names facets
	switch e.Type {
	case EventCheckpoint:
		c, _ := dataOf[Checkpoint](e) // a view refuses one that is malformed
		names.add("goal", c.Goal)
		names.add("model", c.Model)
		names.add("model", modelName(c.Model))
		names.add("artifact", c.Workspace)
		names.add("policy", c.PolicyOutcome)
		for _, parent := range (Task{Branch: c.Branch}).parents() {
			names = append(names, childrenIndex(parent))
		}
		if c.Branch != nil && c.Branch.Retention == Brief {
			names.add("retention", string(Brief))
		}
	case EventIntent, EventInherited:
		names.add("effect", string(e.Key))
	case EventFinished:
		how, _ := dataOf[release](e)
		names.add("outcome", string(how.Outcome))
	default:
		if e.Class == Artifact && e.Key != "" {
			names.add("artifact", path.Base(string(e.Key)))
		}
		if e.Class != Routine && e.stored() {
			names = append(names, holdingIndex(e.Class))
		}
	}
	return names
}

// modelName is the last word of a model's identity that is not a setting.
func modelName(identity string) string {
	for _, word := range slices.Backward(strings.Fields(identity)) {
		if !strings.Contains(word, "=") {
			return word
		}
	}
	return ""
}

// stateIndexes names the indexes of the states that a task's effects are in.
func stateIndexes(effects []effectView) []Name {
	var names facets
	for _, e := range effects {
		names.add("state", string(e.State))
	}
	return distinct(names)
}

// indexesOf names all the indexes that a task belongs in.
func indexesOf(t Task, v view) []Name {
	names := append(t.indexes(false), stateIndexes(v.effects)...)
	if t.Status != Done {
		names = append(names, t.indexes(true)...)
	}
	for _, e := range v.events {
		names = append(names, e.indexes()...)
	}
	return distinct(names)
}

// reindex adds to a commit how its events change the task's indexes.
func (r *Run) reindex(c *Commit, batch []*write) {
	r.mu.Lock()
	after := view{effects: slices.Clone(r.view.effects)}
	r.mu.Unlock()
	before := stateIndexes(after.effects)
	for _, w := range batch {
		for _, d := range w.drafts {
			if c.Index = append(c.Index, d.event.indexes()...); d.event.Type.ofEffect() {
				_ = after.applyEffect(d.event) // the Run's own view reports a failure
			}
		}
	}
	states := stateIndexes(after.effects)
	c.Index, c.Unindex = distinct(append(c.Index, without(states, before)...)), append(c.Unindex, without(before, states)...)
}

func distinct[S ~string](names []S) []S {
	slices.Sort(names)
	return slices.Compact(names)
}

// without returns those of all that are not in sorted.
func without[S ~string](all, sorted []S) []S {
	return slices.DeleteFunc(slices.Clone(all), func(name S) bool {
		_, found := slices.BinarySearch(sorted, name)
		return found
	})
}

// members returns all the tasks of an index, newest first.
func (l *Ledger) members(ctx context.Context, index Name) ([]TaskID, error) {
	var all []TaskID
	for before := TaskID(""); ; before = all[len(all)-1] {
		ids, err := l.store.Index(ctx, index, before, longestPage)
		if err != nil {
			return nil, fmt.Errorf("read the index %s: %w", index, err)
		}
		if all = append(all, ids...); len(ids) < longestPage {
			return all, nil
		}
	}
}

// A cursor reads pages between these sizes, each pageStep times longer or
// shorter than the last.
const (
	shortestPage = 16
	longestPage  = 4096
	pageStep     = 4
)

// cursor reads one index from its newest task down. Its pages grow while it is
// read densely, and shrink when it leaps.
type cursor struct {
	store Store
	index Name
	page  []TaskID
	size  int
	hits  int // seeks that the page has answered
	ended bool
}

// seek returns the greatest ID below before, or none. An empty before is above all.
func (c *cursor) seek(ctx context.Context, before TaskID) (TaskID, error) {
	for len(c.page) > 0 && before != "" && c.page[0] >= before {
		c.page = c.page[1:]
	}
	if len(c.page) == 0 && !c.ended {
		if c.hits*shortestPage > c.size {
			c.size *= pageStep
		} else {
			c.size /= pageStep
		}
		c.size, c.hits = min(max(c.size, shortestPage), longestPage), 0
		var err error
		if c.page, err = c.store.Index(ctx, c.index, before, c.size); err != nil {
			return "", err
		}
		c.ended = len(c.page) < c.size
	}
	if len(c.page) == 0 {
		return "", nil
	}
	c.hits++
	return c.page[0], nil
}

// through is the least bound that has id below it.
func through(id TaskID) TaskID { return id + "\x01" }

// nextInAll returns the greatest ID below before that every cursor has, or none.
func nextInAll(ctx context.Context, cursors []cursor, before TaskID) (TaskID, error) {
	var candidate TaskID
	for i, agreed := 0, 0; agreed < len(cursors); i = (i + 1) % len(cursors) {
		id, err := cursors[i].seek(ctx, before)
		if err != nil || id == "" {
			return "", err
		}
		if agreed++; id != candidate {
			candidate, before, agreed = id, through(id), 1
		}
	}
	return candidate, nil
}

// inAll returns the tasks below before that are in all the indexes, newest first.
func (l *Ledger) inAll(ctx context.Context, before TaskID, indexes ...Name) ([]TaskID, error) {
	var ids []TaskID
	for cursors := l.cursors(indexes, listPage); ; before = ids[len(ids)-1] {
		id, err := nextInAll(ctx, cursors, before)
		if err != nil || id == "" {
			return ids, err
		}
		ids = append(ids, id)
	}
}

// cursors returns a cursor for each index, whose first page has that size.
func (l *Ledger) cursors(indexes []Name, size int) []cursor {
	cursors := make([]cursor, len(indexes))
	for i, index := range indexes {
		cursors[i] = cursor{store: l.store, index: index, size: size * pageStep}
	}
	return cursors
}
