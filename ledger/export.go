package ledger

import (
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// An archive is JSON lines, compressed with gzip: a manifest, each task followed
// by its events, and the SHA-256 sum of all the lines before that one.
type archiveLine struct {
	Manifest *manifest `json:"everyline,omitempty"`
	Task     *Task     `json:"task,omitempty"`
	Event    *Event    `json:"event,omitempty"`
	Sum      Hash      `json:"sha256,omitempty"`
}

type manifest struct {
	Version int       `json:"v"`
	Created time.Time `json:"created"`
	Task    TaskID    `json:"task"`
	// Missing are parents that the exporting ledger did not have.
	Missing []TaskID `json:"missing,omitempty"`
}

// ErrCredential means that a checkpoint holds a credential. Its id is its hash,
// so it can neither be changed nor left out.
var ErrCredential = errors.New("a checkpoint holds a credential")

// Export configures Ledger.Export.
type Export struct {
	// Include names the classes to export beside Routine.
	Include []Class
	// Hide returns a text with its credentials replaced. It is required.
	Hide func(string) string
	// Sensitive, unless nil, returns the classes of a task's data to withhold
	// whatever they hold. Its log has the data of those that are included.
	Sensitive func(log []Event) []Class
}

// Archive describes an export.
type Archive struct {
	Task        TaskID   `json:"task"` // the one that was asked for
	Tasks       []TaskID `json:"tasks"`
	Checkpoints int      `json:"checkpoints"`
	// Gaps and Missing declare the data and the parents that it lacks.
	Gaps    []GapCount `json:"gaps"`
	Missing []TaskID   `json:"missing,omitempty"`
	// Present are the tasks that an import left as they were, as the ledger had them.
	Present []TaskID `json:"present,omitempty"`
}

// GapCount counts the events of one type that have no data.
type GapCount struct {
	Type  EventType `json:"type"`
	Why   Absence   `json:"why"`
	Count int       `json:"count"`
}

func (a *Archive) count(e Event) {
	if e.Type == EventCheckpoint {
		a.Checkpoints++
	}
	if e.Gap == nil {
		return
	}
	at := slices.IndexFunc(a.Gaps, func(g GapCount) bool { return g.Type == e.Type && g.Why == e.Gap.Why })
	if at < 0 {
		at, a.Gaps = len(a.Gaps), append(a.Gaps, GapCount{Type: e.Type, Why: e.Gap.Why})
	}
	a.Gaps[at].Count++
}

// Export writes an archive of a task's whole tree. A topic's event that holds a
// credential becomes a Withheld gap; in a task's header and in the records of
// its effects, the credential is hidden. After an error, discard what was written.
func (l *Ledger) Export(ctx context.Context, w io.Writer, id TaskID, o Export) (Archive, error) {
	a, err := l.export(ctx, w, id, o)
	if err != nil {
		return Archive{}, fmt.Errorf("export: %w", err)
	}
	return a, nil
}

func (l *Ledger) export(ctx context.Context, w io.Writer, id TaskID, o Export) (Archive, error) {
	a := Archive{Task: id, Gaps: []GapCount{}}
	if o.Hide == nil {
		return a, errors.New("it needs a way to hide credentials")
	}
	tasks, err := l.family(ctx, id)
	if err != nil {
		return a, err
	}
	if _, found := tasks[id]; !found {
		return a, fmt.Errorf("task %q: %w", id, ErrNotFound)
	}
	for _, root := range tasks.roots() {
		if _, found := tasks[root]; !found {
			a.Missing = append(a.Missing, root)
		}
	}

	packed, sum := gzip.NewWriter(w), sha256.New()
	lines := json.NewEncoder(io.MultiWriter(packed, sum))
	if err := lines.Encode(archiveLine{Manifest: &manifest{Version: FormatVersion, Created: now(), Task: id, Missing: a.Missing}}); err != nil {
		return a, err
	}
	for _, t := range tasks.sorted() {
		if err := l.exportTask(ctx, lines, t, o, &a); err != nil {
			return a, fmt.Errorf("task %s: %w", t.ID, err)
		}
	}
	if err := lines.Encode(archiveLine{Sum: Hash(hex.EncodeToString(sum.Sum(nil)))}); err != nil {
		return a, err
	}
	return a, packed.Close()
}

func (l *Ledger) exportTask(ctx context.Context, lines *json.Encoder, t Task, o Export, a *Archive) error {
	included := func(e Event) bool { return e.Class == Routine || slices.Contains(o.Include, e.Class) }
	v, err := l.readView(ctx, t.ID, included)
	if err != nil {
		return err
	}
	if t.Branch == nil && v.fork != nil {
		return errors.New("it has just forked; try again")
	}
	header, err := json.Marshal(archiveLine{Task: &t})
	if err == nil {
		header, _ = hideInJSON(header, o.Hide)
		err = lines.Encode(json.RawMessage(header))
	}
	if err != nil {
		return err
	}
	a.Tasks = append(a.Tasks, t.ID)
	var sensitive []Class
	if o.Sensitive != nil {
		sensitive = o.Sensitive(v.events)
	}
	for _, e := range v.events {
		if e.Class != Routine && slices.Contains(sensitive, e.Class) {
			e = e.without(Withheld)
		} else if !included(e) {
			e = e.without(Omitted)
		}
		hidden, changed := hideInJSON(e.Data, o.Hide)
		key := Key(o.Hide(string(e.Key)))
		switch {
		case changed && e.Type == EventCheckpoint:
			return fmt.Errorf("%w: %s", ErrCredential, e.Key)
		case changed && !e.Type.reserved():
			e = e.without(Withheld)
		default:
			e.Data = hidden
		}
		e.Key = key
		a.count(e)
		if err := lines.Encode(archiveLine{Event: &e}); err != nil {
			return err
		}
	}
	return nil
}

// without returns the event with a gap for its data. An earlier gap stays, and
// withheld data leaves no sum to test a guess against.
func (e Event) without(why Absence) Event {
	if !e.stored() {
		return e
	}
	gap := Gap{Why: why, At: now()}
	switch {
	case why == Withheld:
	case e.Gap != nil:
		gap.Sums = e.Gap.Sums
	default:
		gap.Sums = sumsOf(e.Data)
	}
	e.Data, e.Gap = nil, &gap
	return e
}
