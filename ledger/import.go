package ledger

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"
)

// DefaultImportLimit is the most bytes that an archive may unpack to, unless
// Import is given another limit.
const DefaultImportLimit int64 = 256 << 20

// These bound the work that an archive can cause, whatever its size.
const (
	mostImportedTasks  = 2_000
	mostImportedEvents = 500_000
	mostImportedItems  = 5_000_000 // over all checkpoints
	mostOwnRecords     = 10_000    // of one task's checkpoints, effects or inherited effects
	mostKinds          = 1_000     // of gaps in an archive, or parents of a checkpoint
)

var (
	// ErrArchive means that an archive is damaged, or its lineage breaks a rule.
	ErrArchive = errors.New("the archive is not sound")
	// ErrTooLarge means that an archive passes a limit.
	ErrTooLarge = errors.New("the archive is too large")
	// ErrConflict means that the ledger has a task of an archive, without all its checkpoints.
	ErrConflict = errors.New("the ledger has another state of the task")
)

// Import adds the tasks of an archive that unpacks to at most limit bytes; 0
// means DefaultImportLimit. The archive is held in memory, apart from the
// ledger, until its sum, its digests and all its edges have verified. It is then
// stored in one atomic write.
//
// An imported task is Done, with no outcome if it had not finished. It is never
// queued, holds no key, publishes no value and has no live child. A task that
// the ledger has already is left as it is.
func (l *Ledger) Import(ctx context.Context, r io.Reader, limit int64) (Archive, error) {
	q, err := readArchive(r, cmp.Or(limit, DefaultImportLimit))
	if err == nil {
		err = l.admit(ctx, q)
	}
	if err != nil {
		return Archive{}, fmt.Errorf("import: %w", err)
	}
	return q.Archive, nil
}

// quarantine is an archive that has been read, and is not yet in the ledger.
type quarantine struct {
	Archive
	headers       map[TaskID]Task
	logs          map[TaskID]*view
	events, items int
}

func readArchive(r io.Reader, limit int64) (*quarantine, error) {
	q := &quarantine{Archive: Archive{Gaps: []GapCount{}}, headers: map[TaskID]Task{}, logs: map[TaskID]*view{}}
	unpacked, err := gzip.NewReader(r)
	if err == nil {
		bounded := &io.LimitedReader{R: unpacked, N: min(limit, math.MaxInt64-1) + 1}
		if err = q.read(bufio.NewReader(bounded)); bounded.N <= 0 {
			return nil, fmt.Errorf("%w: it unpacks to more than %d bytes", ErrTooLarge, limit)
		}
	}
	if err != nil && !errors.Is(err, ErrTooLarge) && !errors.Is(err, ErrVersion) {
		err = fmt.Errorf("%w: %w", ErrArchive, err)
	}
	return q, err
}

func (q *quarantine) read(lines *bufio.Reader) error {
	sum := sha256.New()
	for number := 1; ; number++ {
		text, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		var line archiveLine
		if err == nil {
			err = json.Unmarshal(text, &line)
		}
		if err == nil && line.Sum != "" {
			if string(line.Sum) != hex.EncodeToString(sum.Sum(nil)) {
				return ErrDigest
			}
			if _, err := lines.ReadByte(); !errors.Is(err, io.EOF) {
				return cmp.Or(err, errors.New("it goes on after its sum"))
			}
			return nil
		}
		if sum.Write(text); err == nil {
			err = q.add(line, number == 1)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
}

func (q *quarantine) add(line archiveLine, first bool) error {
	switch m := line.Manifest; {
	case first != (m != nil) || first && m.Version < 1:
		return errors.New("the manifest must come first, and only there")
	case first && m.Version > FormatVersion:
		return ErrVersion
	case first && (len(m.Missing) > mostImportedTasks || slices.ContainsFunc(m.Missing, func(id TaskID) bool { return !id.Valid() })):
		return errors.New("the list of missing parents is malformed")
	case first:
		q.Task, q.Missing = m.Task, distinct(m.Missing)
		return nil
	case line.Task != nil:
		return q.addTask(*line.Task)
	case line.Event != nil && len(q.Tasks) > 0:
		return q.addEvent(*line.Event)
	}
	return errors.New("it is neither a task nor one of its events")
}

func (q *quarantine) addTask(t Task) (err error) {
	if !t.ID.Valid() || q.logs[t.ID] != nil {
		return errors.New("the task's id is malformed or repeated")
	}
	// Listings and sweeps go by ids, so such a task would stay on top and never expire.
	if t.ID > firstIDAfter(time.Now().Add(day)) {
		return fmt.Errorf("%w: the task's id is of the future", ErrClock)
	}
	if len(q.Tasks) == mostImportedTasks {
		return fmt.Errorf("%w: it has over %d tasks", ErrTooLarge, mostImportedTasks)
	}
	t.Spec, err = t.complete()
	for _, m := range t.Marks {
		err = cmp.Or(err, m.check())
	}
	q.headers[t.ID] = Task{
		ID: t.ID, Spec: t.Spec, Predecessor: t.Predecessor, Status: Done, Created: t.Created, Updated: t.Updated, Marks: t.Marks, Imported: now(),
	}
	q.logs[t.ID], q.Tasks = &view{}, append(q.Tasks, t.ID)
	return err
}

func (q *quarantine) addEvent(e Event) (err error) {
	v := q.logs[q.Tasks[len(q.Tasks)-1]]
	switch {
	case e.Type == "" || e.Seq != int64(len(v.events))+1 || len(v.events) == 0 && e.Type != EventCheckpoint:
		return errors.New("the event is out of place")
	case e.Type.reserved() && (e.Gap != nil || e.Class != Routine):
		return errors.New("one of the ledger's own events has a gap or a class")
	case e.Gap != nil && (e.Data != nil || !slices.Contains([]Absence{Expired, Omitted, Withheld}, e.Gap.Why)):
		return errors.New("the event's gap is malformed")
	case e.Gap == nil:
		// What is verified is the form that will be stored.
		e.Data, err = json.Marshal(e.Data)
	}
	if err = cmp.Or(err, e.Class.check()); err == nil {
		err = v.apply(e)
	}
	q.count(e)
	if q.events++; e.Type == EventCheckpoint {
		q.items += len(v.current().Items)
	}
	if q.events > mostImportedEvents || q.items > mostImportedItems || max(len(q.Gaps), len(v.current().Parents)) > mostKinds ||
		max(len(v.checkpoints), len(v.effects), len(v.inherited)) > mostOwnRecords {
		return fmt.Errorf("%w: it has too many events", ErrTooLarge)
	}
	return err
}

// lineage returns the archive's tasks, with their summaries taken from their logs.
func (q *quarantine) lineage() (lineage, error) {
	all := lineage{}
	for id, v := range q.logs {
		if len(v.checkpoints) == 0 {
			return nil, fmt.Errorf("%w: task %s has no checkpoint", ErrArchive, id)
		}
		all[id] = v.history(v.summarize(q.headers[id]))
	}
	if q.logs[q.Task] == nil {
		return nil, fmt.Errorf("%w: it lacks its own task", ErrArchive)
	}
	return all, nil
}

func (q *quarantine) check(all lineage) error {
	parents := map[TaskID][]TaskID{}
	for id, h := range all {
		parents[id] = h.Task.parents()
	}
	if ids := cyclic(parents); len(ids) > 0 {
		return fmt.Errorf("%w: task %s: %w", ErrArchive, ids[0], ErrCycle)
	}
	for _, id := range q.Tasks {
		missing, err := all.check(id)
		if undeclared := without(missing, q.Missing); err == nil && len(undeclared) > 0 {
			err = fmt.Errorf("%w: %q", ErrParent, undeclared)
		}
		if err != nil {
			return fmt.Errorf("%w: task %s: %w", ErrArchive, id, err)
		}
	}
	return nil
}

func (l *Ledger) admit(ctx context.Context, q *quarantine) error {
	all, err := q.lineage()
	for i := 0; err == nil && i < len(q.Tasks); i++ {
		err = l.addAncestors(ctx, all, q.Tasks[i])
	}
	if err == nil {
		err = q.check(all)
	}
	if err != nil {
		return err
	}
	var fresh []Restored
	for _, id := range q.Tasks {
		local, err := l.Outline(ctx, id)
		switch _, known := local.Checkpoint(q.logs[id].current().ID); {
		case known:
			q.Present = append(q.Present, id)
			continue
		case err == nil:
			return fmt.Errorf("%w: %s", ErrConflict, id)
		case !errors.Is(err, ErrNotFound):
			return err
		}
		restored, err := l.restored(all[id].Task, *q.logs[id])
		if err != nil {
			return err
		}
		fresh = append(fresh, restored)
	}
	return l.store.Restore(ctx, fresh)
}

// addAncestors adds those ancestors of a task that the ledger has, and all lacks.
func (l *Ledger) addAncestors(ctx context.Context, all lineage, id TaskID) error {
	for _, parent := range all[id].Task.parents() {
		if _, known := all[parent]; known {
			continue
		}
		h, err := l.Outline(ctx, parent)
		if err == nil {
			all[parent] = h
			err = l.addAncestors(ctx, all, parent)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return nil
}

func (l *Ledger) restored(t Task, v view) (Restored, error) {
	r := Restored{ID: t.ID, Predecessor: t.Predecessor, Indexes: indexesOf(t, v)}
	var errHeader, errSummary, errNotes error
	r.Header, errHeader = json.Marshal(header{Version: FormatVersion, Created: t.Created, Imported: t.Imported, Spec: t.Spec})
	r.Summary, errSummary = t.summary()
	r.Notes, errNotes = json.Marshal(notes{Version: FormatVersion, Marks: t.Marks})
	for _, e := range v.events {
		// History never takes the room that is kept for the final states of runs.
		d, err := draftOf(e, l.limit(Expendable))
		if err != nil {
			return r, err
		}
		r.Entries, r.Chunks = append(r.Entries, d.entry), append(r.Chunks, d.chunks...)
	}
	return r, errors.Join(errHeader, errSummary, errNotes)
}
