package ledger

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// lineage is some whole tasks, to be held to the rules that a write applies.
type lineage map[TaskID]History

// check returns what is wrong with one of the tasks, and those of its parents
// that are not among them. It does not look for cycles.
func (all lineage) check(id TaskID) (missing []TaskID, err error) {
	h := all[id]
	errs := []error{checkOwn(h)}
	forks := 0
	for i, c := range h.Checkpoints[1:] {
		previous := h.Checkpoints[i]
		var err error
		switch {
		case c.Clock <= previous.Clock || c.At.Before(previous.At):
			err = fmt.Errorf("%w: it is earlier than the one before it", ErrClock)
		case c.Branch != nil:
			forks++
			missing, err = all.checkFork(h.Task, c)
		case !slices.Equal(c.Parents, []CheckpointID{previous.ID}):
			err = fmt.Errorf("%w: it does not follow the one before it", ErrParent)
		default:
			err = checkEdge(c, []Checkpoint{previous})
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("checkpoint %s: %w", c.ID, err))
		}
	}
	if forks > 1 {
		errs = append(errs, ErrForked)
	}
	return missing, errors.Join(errs...)
}

// checkOwn holds a task's log to its header.
func checkOwn(h History) error {
	t, start := h.Task, h.Checkpoints[0]
	if start.Edge != Start || len(start.Parents) > 0 || start.Branch != nil || len(start.Diff(Inputs{})) > 0 {
		return fmt.Errorf("%w: the first checkpoint is not a start", ErrEdge)
	}
	if t.World == Fixture && len(h.Effects)+len(h.Inherited) > 0 {
		return fmt.Errorf("%w: a fixture has effects", ErrCrossing)
	}
	var spent Tokens
	for _, c := range h.Checkpoints {
		switch {
		case c.Task != t.ID:
			return fmt.Errorf("%w: checkpoint %s is of task %s", ErrCorrupt, c.ID, c.Task)
		case c.World != t.World:
			return fmt.Errorf("%w: checkpoint %s is %s, and its task %s", ErrWorld, c.ID, c.World, t.World)
		case c.Budget != t.Budget || c.Spent < spent:
			return fmt.Errorf("%w: checkpoint %s resets the budget", ErrCorrupt, c.ID)
		case len(c.Effects) > len(h.Effects) ||
			!slices.EqualFunc(c.Effects, h.Effects[:len(c.Effects)], func(k Key, e EffectState) bool { return k == e.Key }):
			return fmt.Errorf("%w: checkpoint %s names effects that the log lacks", ErrCorrupt, c.ID)
		}
		spent = c.Spent
	}
	return nil
}

func (all lineage) checkFork(t Task, c Checkpoint) (missing []TaskID, err error) {
	if c.Branch.Edge != c.Edge || !slices.EqualFunc(c.Parents, c.Branch.Parents, func(id CheckpointID, ref Ref) bool {
		return id != "" && id == ref.Checkpoint
	}) {
		return nil, fmt.Errorf("%w: its branch and its parents disagree", ErrParent)
	}
	var parents []Checkpoint
	for _, ref := range c.Branch.Parents {
		h, exists := all[ref.Task]
		parent, found := h.Checkpoint(ref.Checkpoint)
		switch {
		case !exists:
			missing = append(missing, ref.Task)
		case !found:
			return nil, fmt.Errorf("%w: task %s has no checkpoint %s", ErrParent, ref.Task, ref.Checkpoint)
		case t.isLive() && !h.Task.Imported.IsZero():
			return nil, fmt.Errorf("%w: task %s", ErrImported, ref.Task)
		case t.World == Live && h.Task.World == Live && c.Branch.Inherited < h.Task.inherited()+parent.Spent:
			return nil, fmt.Errorf("%w: it resets the budget of task %s", ErrCorrupt, ref.Task)
		}
		parents = append(parents, parent)
	}
	if len(missing) > 0 {
		return missing, nil
	}
	return nil, errors.Join(checkEdge(c, parents), c.Branch.Retention.check())
}

// cyclic returns the tasks that lead into a cycle, given the parents of each.
func cyclic(parents map[TaskID][]TaskID) []TaskID {
	open, children := map[TaskID]int{}, map[TaskID][]TaskID{}
	var sound []TaskID
	for id, theirs := range parents {
		for _, parent := range theirs {
			if _, known := parents[parent]; known {
				open[id]++
				children[parent] = append(children[parent], id)
			}
		}
		if open[id] == 0 {
			sound = append(sound, id)
		}
	}
	for ; len(sound) > 0; sound = sound[1:] {
		for _, child := range children[sound[0]] {
			if open[child]--; open[child] == 0 {
				delete(open, child)
				sound = append(sound, child)
			}
		}
	}
	return slices.Sorted(maps.Keys(open))
}

// summarize returns a task with the parts of its summary that follow from its log.
func (v *view) summarize(t Task) Task {
	t.Spent, t.Branch, t.Outcome = v.spent, nil, ""
	if v.fork != nil {
		t.Branch = v.fork.Branch
	}
	for _, e := range v.events {
		if e.Type == EventFinished {
			how, _ := dataOf[release](e) // one that is malformed has no outcome
			t.Outcome = how.Outcome
		}
	}
	return t
}

func (v *view) checkSummary(t Task) error {
	if !reflect.DeepEqual(t, v.summarize(t)) {
		return fmt.Errorf("%w: the summary does not match the log", ErrCorrupt)
	}
	return nil
}
