package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Ages say how long after a task's last write its data expires. A zero field
// has the value of DefaultAges.
type Ages struct {
	Expendable, Transcript, Artifact time.Duration
	// Brief bounds the others, in a branch of that Retention.
	Brief time.Duration
}

const day = 24 * time.Hour

// DefaultAges are the ages that a Sweep uses unless it is given others.
var DefaultAges = Ages{Expendable: 7 * day, Transcript: 30 * day, Artifact: 90 * day, Brief: 7 * day}

func (a Ages) of(c Class) time.Duration {
	switch c {
	case Expendable:
		return cmp.Or(a.Expendable, DefaultAges.Expendable)
	case Transcript:
		return cmp.Or(a.Transcript, DefaultAges.Transcript)
	default:
		return cmp.Or(a.Artifact, DefaultAges.Artifact)
	}
}

// Sweep configures Ledger.Sweep.
type Sweep struct {
	Ages Ages
	// Checkpoints expires the Expendable data of tasks that are Done, whatever its age.
	Checkpoints bool
	// DryRun only reports.
	DryRun bool
	// Needed, unless nil, returns the caller's reason to keep a task's data, or "".
	Needed func(ctx context.Context, t Task, c Class) (string, error)
}

// Swept is what a sweep did. An entry has either Events or a Reason.
type Swept struct {
	Expired []Holding `json:"expired"`
	Kept    []Holding `json:"kept"` // old enough, but needed
	// Freed is how far the size of all chunks fell.
	Freed int64 `json:"freed"`
	Room  Room  `json:"room"`
}

// Holding is a task's data of one class.
type Holding struct {
	Task   TaskID `json:"task"`
	Class  Class  `json:"class"`
	Events int    `json:"events,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Sweep replaces data that has outlived its class with gaps. It keeps all that
// belongs to a retained task, to a tree or a subject with an unfinished task, or
// to a live task of a tree with an unresolved effect.
//
// It looks only at tasks that are old enough and still hold such data. Each
// task and class goes in one atomic write, and sweeps may overlap. A task that
// is damaged is kept, with the error as the reason.
func (l *Ledger) Sweep(ctx context.Context, s Sweep) (Swept, error) {
	before, err := l.Room(ctx)
	done := Swept{Expired: []Holding{}, Kept: []Holding{}}
	trees := map[TaskID]*treeNeeds{}
	for _, class := range expiring {
		var due []Task
		if err == nil {
			due, err = l.due(ctx, s, class)
		}
		for i := 0; err == nil && i < len(due); i++ {
			err = l.sweep(ctx, s, due[i], class, trees, &done)
		}
	}
	if err == nil {
		done.Room, err = l.Room(ctx)
	}
	if err != nil {
		return done, fmt.Errorf("sweep the ledger: %w", err)
	}
	done.Freed = max(before.Used-done.Room.Used, 0)
	return done, nil
}

// due returns the tasks whose data of a class is old enough.
func (l *Ledger) due(ctx context.Context, s Sweep, class Class) ([]Task, error) {
	age, brief, discard := s.Ages.of(class), cmp.Or(s.Ages.Brief, DefaultAges.Brief), s.Checkpoints && class == Expendable
	bound := firstIDAfter(time.Now().Add(-age))
	if discard {
		bound = ""
	}
	old, err := l.inAll(ctx, bound, holdingIndex(class))
	if err != nil {
		return nil, err
	}
	experiments, err := l.inAll(ctx, firstIDAfter(time.Now().Add(-brief)), facet("retention", Brief), holdingIndex(class))
	if err != nil {
		return nil, err
	}
	var due []Task
	for page := range slices.Chunk(distinct(append(old, experiments...)), listPage) {
		tasks, err := l.readTasks(ctx, page)
		if err != nil {
			return nil, err
		}
		for _, t := range tasks {
			idle := min(time.Since(t.Updated), time.Since(t.Imported))
			if idle >= age || t.retention() == Brief && idle >= brief || discard && t.Status == Done {
				due = append(due, t)
			}
		}
	}
	return due, nil
}

func (t Task) retention() Retention {
	switch {
	case t.Retained():
		return Keep
	case t.Branch == nil, t.Branch.Retention == Keep && t.SetAside():
		return Standard
	}
	return t.Branch.Retention
}

func (l *Ledger) sweep(ctx context.Context, s Sweep, t Task, class Class, trees map[TaskID]*treeNeeds, done *Swept) error {
	h := Holding{Task: t.ID, Class: class}
	var err error
	if h.Reason, err = l.needed(ctx, t, trees); h.Reason == "" && err == nil && s.Needed != nil {
		h.Reason, err = s.Needed(ctx, t, class)
	}
	if h.Reason == "" && err == nil {
		h.Events, err = l.expire(ctx, t, class, s.DryRun)
	}
	switch {
	case damaged(err):
		h.Reason = err.Error()
	case err != nil && !errors.Is(err, ErrNotFound): // otherwise it was removed meanwhile
		return err
	}
	if h.Reason != "" {
		done.Kept = append(done.Kept, h)
	} else if h.Events > 0 {
		done.Expired = append(done.Expired, h)
	}
	return nil
}

// treeNeeds is why a tree's data is kept: all of it, or that of its live tasks.
type treeNeeds struct{ all, live string }

// needed returns the ledger's own reason to keep a task's data, or "". It reads
// a tree once, and notes what that needs in trees, under each of its tasks.
func (l *Ledger) needed(ctx context.Context, t Task, trees map[TaskID]*treeNeeds) (string, error) {
	if t.retention() == Keep {
		return "it is retained", nil
	}
	needs := trees[t.ID]
	if needs == nil {
		tree, err := l.Tree(ctx, t.ID)
		if err != nil {
			return "", err
		}
		needs = &treeNeeds{}
		for _, h := range tree {
			trees[h.Task.ID], needs.all = needs, cmp.Or(needs.all, unfinished(h.Task))
		}
		if effects := slices.DeleteFunc(tree, func(h History) bool { return !h.Task.isLive() }).Effects(); len(effects) > 0 && effects[0].State == Unknown {
			needs.live = fmt.Sprintf("the effect %q is unresolved", effects[0].Key)
		}
	}
	reason := needs.all
	// A task on the same subject may be about to fork from this one.
	if reason == "" && t.Subject != "" {
		others, err := l.List(ctx, Filter{Subject: t.Subject, Unfinished: true})
		if err != nil {
			return "", err
		}
		for _, other := range others {
			reason = cmp.Or(reason, unfinished(other))
		}
	}
	if t.isLive() {
		reason = cmp.Or(reason, needs.live)
	}
	return reason, nil
}

func unfinished(t Task) string {
	if t.Status.Ended() {
		return ""
	}
	return fmt.Sprintf("task %s is unfinished", t.ID)
}

// expire puts a gap in the place of each of a task's events of a class, and counts them.
func (l *Ledger) expire(ctx context.Context, t Task, class Class, dryRun bool) (int, error) {
	entries, err := l.store.Log(ctx, t.ID)
	if err != nil {
		return 0, err
	}
	a := Amendment{Task: t.ID, Unindex: []Name{holdingIndex(class)}}
	var stillUsed []Hash
	for i, stored := range entries {
		e, err := decodeRecord[entry](stored)
		if err != nil {
			return 0, err
		}
		if e.Class != class || e.Gap != nil {
			stillUsed = append(stillUsed, e.Chunks...)
			continue
		}
		if a.Release = append(a.Release, e.Chunks...); e.Key != "" {
			a.Unset = append(a.Unset, valueName(t.World, e.Type, e.Key))
		}
		gap := &Gap{Why: Expired, At: now(), Sums: e.Chunks}
		if len(e.Chunks) == 0 {
			gap.Sums = sumsOf(e.Data)
		}
		e.Data, e.Chunks, e.Gap = nil, nil, gap
		if stored, err = json.Marshal(e); err != nil {
			return 0, err
		}
		a.Entries = append(a.Entries, Replacement{Index: i, Entry: stored})
	}
	if a.Release = without(distinct(a.Release), distinct(stillUsed)); !dryRun {
		err = l.store.Amend(ctx, a)
	}
	return len(a.Entries), err
}
