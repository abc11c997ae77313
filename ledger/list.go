package ledger

import (
	"context"
	"fmt"
)

// Filter selects tasks. The zero value selects all.
type Filter struct {
	Subject Subject
	Repo    string
	Tenant  Tenant
	// Unfinished leaves out tasks that are Done.
	Unfinished bool
	Status     Status
	Outcome    Outcome
	World      World
	// Goal, Model and PolicyOutcome select the tasks that had that input at any checkpoint.
	// A model such as "host chat m1 reasoning=high" is also found as "m1".
	Goal, Model, PolicyOutcome string
	// Artifact is a workspace at any checkpoint, or the last element of the key
	// of a published Artifact.
	Artifact string
	// Effect selects the tasks that intended or inherited an effect with that key.
	Effect Key
	// EffectState selects the tasks whose own log leaves an effect in that state.
	EffectState State
	// Before continues a listing after its last task.
	Before TaskID
	// After ends a listing before that task.
	After TaskID
	// Limit is the most tasks to return; 0 means no limit.
	Limit int
}

// listPage is the most tasks read from the store at once.
const listPage = 200

// Task returns one task, or ErrNotFound.
func (l *Ledger) Task(ctx context.Context, id TaskID) (Task, error) {
	tasks, err := l.readTasks(ctx, []TaskID{id})
	if err != nil {
		return Task{}, err
	}
	if len(tasks) == 0 {
		return Task{}, fmt.Errorf("task %q: %w", id, ErrNotFound)
	}
	return tasks[0], nil
}

// List returns the tasks that f selects, newest first.
func (l *Ledger) List(ctx context.Context, f Filter) ([]Task, error) {
	size := listPage
	if f.Limit > 0 {
		size = min(size, f.Limit)
	}
	cursors := l.cursors(f.indexes(), size)
	found := []Task{}
	for before := f.Before; ; {
		var ids []TaskID
		for len(ids) < size {
			id, err := nextInAll(ctx, cursors, before)
			if err != nil {
				return nil, fmt.Errorf("list tasks: %w", err)
			}
			if id <= f.After {
				break
			}
			ids, before = append(ids, id), id
		}
		tasks, err := l.readTasks(ctx, ids)
		if err != nil {
			return nil, err
		}
		for _, t := range tasks {
			if !f.admits(t) {
				continue
			}
			if found = append(found, t); len(found) == f.Limit {
				return found, nil
			}
		}
		if len(ids) < size {
			return found, nil
		}
	}
}

func (l *Ledger) readTasks(ctx context.Context, ids []TaskID) ([]Task, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	rows, err := l.store.Rows(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read tasks: %w", err)
	}
	tasks := make([]Task, len(rows))
	for i, row := range rows {
		if tasks[i], err = decodeTask(row); err != nil {
			return nil, fmt.Errorf("read task %s: %w", row.ID, err)
		}
	}
	return tasks, nil
}

// indexes names indexes whose intersection holds all the tasks that f selects.
func (f Filter) indexes() []Name {
	unfinished := f.Unfinished || f.Status != "" && f.Status != Done
	names := scoped(scopeOf(unfinished), f.Subject, f.Repo, f.Tenant)
	if unfinished && len(names) == 0 {
		names = facets{joinName(scopeOf(true))}
	}
	names.add("outcome", string(f.Outcome))
	names.add("goal", f.Goal)
	names.add("model", f.Model)
	names.add("artifact", f.Artifact)
	names.add("policy", f.PolicyOutcome)
	names.add("effect", string(f.Effect))
	names.add("state", string(f.EffectState))
	names.add("world", string(f.World))
	if len(names) == 0 {
		return []Name{joinName(scopeOf(false))}
	}
	return names
}

// admits applies the conditions that no index holds exactly.
func (f Filter) admits(t Task) bool {
	return (!f.Unfinished || t.Status != Done) && (f.Status == "" || t.Status == f.Status)
}
