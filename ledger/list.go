package ledger

import (
	"context"
	"fmt"
	"slices"
)

// Filter selects tasks. The zero value selects all.
type Filter struct {
	Subject Subject
	Repo    string
	Tenant  Tenant
	// Unfinished leaves out tasks that are Done.
	Unfinished bool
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
	found := []Task{}
	for before := f.Before; ; {
		ids, err := l.store.Index(ctx, f.index(), before, size)
		if err != nil {
			return nil, fmt.Errorf("list tasks: %w", err)
		}
		ids = slices.DeleteFunc(ids, func(id TaskID) bool { return id <= f.After })
		tasks, err := l.readTasks(ctx, ids)
		if err != nil {
			return nil, err
		}
		for _, t := range tasks {
			if f.Repo != "" && t.Repo != asStored(f.Repo) || f.Tenant != "" && t.Tenant != asStored(f.Tenant) || f.Unfinished && t.Status == Done {
				continue
			}
			if found = append(found, t); len(found) == f.Limit {
				return found, nil
			}
		}
		if len(ids) < size {
			return found, nil
		}
		before = ids[size-1]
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

// index names the narrowest index that holds all the tasks that f selects.
func (f Filter) index() Name {
	scope := "all"
	if f.Unfinished {
		scope = "open"
	}
	switch {
	case f.Subject != "":
		return joinName(scope, "subject", string(asStored(f.Subject)))
	case f.Repo != "":
		return joinName(scope, "repo", asStored(f.Repo))
	case f.Tenant != "":
		return joinName(scope, "tenant", string(asStored(f.Tenant)))
	default:
		return joinName(scope)
	}
}

// indexes names the task's indexes of unfinished tasks, or those of all tasks.
func (s Spec) indexes(unfinished bool) []Name {
	names := []Name{Filter{Unfinished: unfinished}.index()}
	if s.Subject != "" {
		names = append(names, Filter{Unfinished: unfinished, Subject: s.Subject}.index())
	}
	if s.Repo != "" {
		names = append(names, Filter{Unfinished: unfinished, Repo: s.Repo}.index())
	}
	if s.Tenant != "" {
		names = append(names, Filter{Unfinished: unfinished, Tenant: s.Tenant}.index())
	}
	return names
}
