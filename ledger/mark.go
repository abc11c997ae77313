package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Standing is what a person says of a branch.
type Standing string

// The standings. A task with any but Retained sends no more effects.
const (
	Abandoned  Standing = "abandoned"
	Superseded Standing = "superseded"
	// Invalid is for good: the task is never final, nor a live task's parent.
	Invalid Standing = "invalid"
	// Retained keeps all the task's data from expiring, until a later mark.
	Retained Standing = "retained"
)

// Mark is a standing, with a person's own words for it.
type Mark struct {
	As    Standing  `json:"as"`
	Label string    `json:"label,omitempty"`
	By    string    `json:"by,omitempty"`
	At    time.Time `json:"at"` // set by Ledger.Mark
}

// maxMarkText bounds a mark's Label and By together, in bytes.
const maxMarkText = 1000

// ErrSuperseded means that an effect was not sent, because its task is marked
// as abandoned, superseded or invalid. It is a rejection, as Effect.Send defines one.
var ErrSuperseded error = supersededError{}

type supersededError struct{}

func (supersededError) Error() string  { return "the task has lost its authority to send" }
func (supersededError) Rejected() bool { return true }

// Marked reports whether the task has ever been given that standing.
func (t Task) Marked(as Standing) bool {
	return slices.ContainsFunc(t.Marks, func(m Mark) bool { return m.As == as })
}

// Standing returns Invalid if the task was ever marked so. Otherwise it is the
// latest mark that set the task aside, or else Retained, or none.
func (t Task) Standing() (standing Standing) {
	for _, m := range t.Marks {
		if standing == "" || standing != Invalid && m.As != Retained {
			standing = m.As
		}
	}
	return standing
}

// SetAside reports whether the task is marked abandoned, superseded or invalid.
// That is for good.
func (t Task) SetAside() bool { return t.Standing() != "" && t.Standing() != Retained }

// Retained reports whether the task's latest mark keeps its data from expiring.
func (t Task) Retained() bool { return len(t.Marks) > 0 && t.Marks[len(t.Marks)-1].As == Retained }

func (m Mark) check() error {
	if !slices.Contains([]Standing{Abandoned, Superseded, Invalid, Retained}, m.As) {
		return fmt.Errorf("unknown standing %q", m.As)
	}
	if n := len(m.Label) + len(m.By); n > maxMarkText {
		return fmt.Errorf("the label has %d bytes; the limit is %d", n, maxMarkText)
	}
	return nil
}

// Mark adds a mark to a task, and returns the task. A mark other than Retained
// also stops a task that has not ended, and no later attempt at an effect is
// recorded or sent: Perform returns ErrSuperseded.
func (l *Ledger) Mark(ctx context.Context, id TaskID, m Mark) (Task, error) {
	m.At = now()
	err := m.check()
	if err == nil {
		err = l.addMark(ctx, id, m)
	}
	if err == nil && m.As != Retained {
		err = l.Stop(ctx, id, "marked "+string(m.As))
	}
	if err != nil {
		return Task{}, fmt.Errorf("mark task %q: %w", id, err)
	}
	return l.Task(ctx, id)
}

func (l *Ledger) addMark(ctx context.Context, id TaskID, m Mark) error {
	for {
		rows, err := l.store.Rows(ctx, []TaskID{id})
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			return ErrNotFound
		}
		t, err := decodeTask(rows[0])
		if err != nil {
			return err
		}
		a := Amendment{Task: id, OldNotes: rows[0].Notes, Bar: m.As != Retained}
		if a.Notes, err = json.Marshal(notes{Version: FormatVersion, Marks: append(t.Marks, m)}); err != nil {
			return err
		}
		if err := l.store.Amend(ctx, a); !errors.Is(err, ErrChanged) {
			return err
		}
	}
}
