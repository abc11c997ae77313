package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// ErrIndex means that an index does not match the logs. A rebuild mends that.
var ErrIndex = errors.New("an index is wrong")

// Verified is what Verify found.
type Verified struct {
	Tasks       int `json:"tasks"`
	Checkpoints int `json:"checkpoints"`
	// Gaps counts the events whose data has expired, or was left out of an import.
	Gaps     int       `json:"gaps"`
	Problems []Problem `json:"problems"`
	// Orphans are sound in themselves. An uninstall can leave one.
	Orphans []Orphan `json:"orphans"`
	// Rebuilt counts the entries that were added to indexes or taken out.
	Rebuilt int `json:"rebuilt"`
}

// Problem is a rule that a task breaks.
type Problem struct {
	Task    TaskID `json:"task"`
	Message string `json:"message"`
	Err     error  `json:"-"`
}

// Orphan is a task with a parent that is not in the ledger.
type Orphan struct {
	Task   TaskID `json:"task"`
	Parent TaskID `json:"parent"`
}

// Verify reads every task, whether or not an index has it. It re-hashes all
// checkpoints and chunks, holds each edge to its rule, and compares every index
// with the logs. With rebuild, it makes the indexes right instead of reporting
// them. It may run while tasks do.
func (l *Ledger) Verify(ctx context.Context, rebuild bool) (Verified, error) {
	v := verifier{Ledger: l, rebuild: rebuild, found: Verified{Problems: []Problem{}, Orphans: []Orphan{}}, listed: map[TaskID][]Name{}}
	v.forks, v.recent = map[TaskID][]TaskID{}, lineage{}
	if err := v.run(ctx); err != nil {
		return v.found, fmt.Errorf("verify the ledger: %w", err)
	}
	return v.found, nil
}

type verifier struct {
	*Ledger
	rebuild bool
	found   Verified
	listed  map[TaskID][]Name   // the indexes that each task was seen in, sorted
	forks   map[TaskID][]TaskID // the parents of each task that has any
	recent  lineage             // parents that have ended, as their next child may need them too
}

// mostRecent bounds verifier.recent.
const mostRecent = 64

func (v *verifier) report(id TaskID, err error) {
	if err != nil {
		v.found.Problems = append(v.found.Problems, Problem{Task: id, Message: err.Error(), Err: err})
	}
}

func damaged(err error) bool { return errors.Is(err, ErrCorrupt) || errors.Is(err, ErrVersion) }

func (v *verifier) run(ctx context.Context) error {
	ids, indexes, err := v.store.Catalogue(ctx)
	if err != nil {
		return err
	}
	for _, index := range distinct(indexes) {
		members, err := v.members(ctx, index)
		if err != nil {
			return err
		}
		for _, id := range members {
			v.listed[id] = append(v.listed[id], index)
		}
	}
	var unfinished []TaskID
	for _, id := range distinct(slices.AppendSeq(ids, maps.Keys(v.listed))) {
		t, err := v.verifyTask(ctx, id)
		switch {
		case errors.Is(err, ErrNotFound):
			err = v.verifyAbsent(ctx, id)
		case damaged(err):
			v.report(id, err)
			err = nil
		case err == nil && t.isLive() && !t.Status.Ended() && t.Branch != nil:
			unfinished = append(unfinished, id)
		}
		if err != nil {
			return err
		}
	}
	for _, id := range cyclic(v.forks) {
		v.report(id, ErrCycle)
	}
	for _, id := range unfinished {
		if err := v.verifyAuthority(ctx, id); err != nil && !damaged(err) {
			return err
		}
	}
	return nil
}

func (v *verifier) verifyTask(ctx context.Context, id TaskID) (Task, error) {
	t, err := v.Task(ctx, id)
	if err != nil {
		return t, err
	}
	v.found.Tasks++
	log, err := v.readView(ctx, id, whole)
	if err != nil {
		return t, err
	}
	v.found.Checkpoints += len(log.checkpoints)
	for _, e := range log.events {
		if e.Gap != nil {
			v.found.Gaps++
		}
	}
	if t.Status.Ended() {
		v.report(id, log.checkSummary(t))
	}
	all := lineage{id: log.history(log.summarize(t))}
	if err := v.addParents(ctx, all, id); err != nil {
		return t, err
	}
	missing, err := all.check(id)
	v.report(id, err)
	for _, parent := range missing {
		v.found.Orphans = append(v.found.Orphans, Orphan{Task: id, Parent: parent})
	}
	return t, v.verifyIndexes(ctx, t, log)
}

// addParents adds those parents of a task that the ledger has.
func (v *verifier) addParents(ctx context.Context, all lineage, id TaskID) error {
	for _, parent := range all[id].Task.parents() {
		v.forks[id] = append(v.forks[id], parent)
		h, known := v.recent[parent]
		if !known {
			var err error
			if h, err = v.Outline(ctx, parent); errors.Is(err, ErrNotFound) {
				continue
			} else if err != nil {
				return err
			}
		}
		if len(v.recent) == mostRecent {
			clear(v.recent)
		}
		if all[parent] = h; h.Task.Status.Ended() {
			v.recent[parent] = h
		}
	}
	return nil
}

// probe returns those of some indexes that have a task now, or those that lack it.
func (v *verifier) probe(ctx context.Context, id TaskID, indexes []Name, having bool) ([]Name, error) {
	var found []Name
	for _, index := range indexes {
		ids, err := v.store.Index(ctx, index, through(id), 1)
		if err != nil {
			return nil, err
		}
		if slices.Contains(ids, id) == having {
			found = append(found, index)
		}
	}
	return found, nil
}

// verifyIndexes looks again at what seems wrong, since the task may have gone
// on after the indexes were read. One that still goes on is passed over.
func (v *verifier) verifyIndexes(ctx context.Context, t Task, log view) error {
	want := indexesOf(t, log)
	lacking, errLacking := v.probe(ctx, t.ID, without(want, v.listed[t.ID]), false)
	extra, errExtra := v.probe(ctx, t.ID, without(v.listed[t.ID], want), true)
	if err := errors.Join(errLacking, errExtra); err != nil || len(lacking)+len(extra) == 0 {
		return err
	}
	again, err := v.Outline(ctx, t.ID)
	if err != nil || again.Task.Status != t.Status || len(again.Events) != len(log.events) {
		return err
	}
	if !v.rebuild {
		v.report(t.ID, fmt.Errorf("%w: the task is missing from %q, and wrongly in %q", ErrIndex, lacking, extra))
		return nil
	}
	v.found.Rebuilt += len(lacking) + len(extra)
	return v.store.Amend(ctx, Amendment{Task: t.ID, Index: lacking, Unindex: extra})
}

// verifyAbsent looks for a task that does not exist in the indexes.
func (v *verifier) verifyAbsent(ctx context.Context, id TaskID) error {
	extra, err := v.probe(ctx, id, v.listed[id], true)
	if err != nil || len(extra) == 0 {
		return err
	}
	if !v.rebuild {
		v.report(id, fmt.Errorf("%w: the task does not exist, and is in %q", ErrIndex, extra))
		return nil
	}
	v.found.Rebuilt += len(extra)
	return v.store.Remove(ctx, id, extra)
}

func (v *verifier) verifyAuthority(ctx context.Context, id TaskID) error {
	tasks, err := v.family(ctx, id)
	if err != nil {
		return err
	}
	var holders []TaskID
	for _, t := range tasks.sorted() {
		if t.isLive() && !t.Status.Ended() {
			holders = append(holders, t.ID)
		}
	}
	if len(holders) < 2 {
		return nil
	}
	// One may have ended, and another begun, between two of those reads.
	again, err := v.readTasks(ctx, holders)
	if len(slices.DeleteFunc(again, func(t Task) bool { return t.Status.Ended() })) > 1 {
		v.report(id, fmt.Errorf("%w: %q", ErrAuthority, holders))
	}
	return err
}
