package ledger

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"
)

// FormatVersion is the version of the records that this release writes, and
// the newest that it reads. Adding an optional field does not change it.
const FormatVersion = 1

// header is the part of a task that never changes.
type header struct {
	Version  int       `json:"v"`
	Created  time.Time `json:"created"`
	Imported time.Time `json:"imported,omitzero"`
	Spec
}

// summary repeats what a listing needs from a task's log.
type summary struct {
	Version    int       `json:"v"`
	Updated    time.Time `json:"updated"`
	Spent      Tokens    `json:"spent,omitempty"`
	Outcome    Outcome   `json:"outcome,omitempty"`
	WaitUntil  time.Time `json:"wait_until,omitzero"`
	WaitReason string    `json:"wait_reason,omitempty"`
	Branch     *Branch   `json:"branch,omitempty"`
}

func (t Task) summary() ([]byte, error) {
	return json.Marshal(summary{
		Version: FormatVersion, Updated: t.Updated, Spent: t.Spent,
		Outcome: t.Outcome, WaitUntil: t.WaitUntil, WaitReason: t.WaitReason, Branch: t.Branch,
	})
}

// notes is what others than its holder say of a task.
type notes struct {
	Version int    `json:"v"`
	Marks   []Mark `json:"marks"`
}

// entry is a stored Event. Its data is inline, in chunks, or gone.
type entry struct {
	Version int             `json:"v"`
	At      time.Time       `json:"at"`
	Type    EventType       `json:"type"`
	Key     Key             `json:"key,omitempty"`
	Data    json.RawMessage `json:"data,omitempty"`
	Chunks  []Hash          `json:"chunks,omitempty"`
	Class   Class           `json:"class,omitempty"`
	Gap     *Gap            `json:"gap,omitempty"`
}

func (e entry) event() Event {
	return Event{At: e.At, Type: e.Type, Key: e.Key, Class: e.Class, Data: e.Data, Gap: e.Gap}
}

// decodeRecord reads the version first, since a newer record may have any shape.
func decodeRecord[T header | summary | notes | entry](data []byte) (T, error) {
	var record T
	var stamp struct {
		Version int `json:"v"`
	}
	if err := json.Unmarshal(data, &stamp); err != nil {
		return record, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	switch {
	case stamp.Version > FormatVersion:
		return record, fmt.Errorf("record of format %d: %w", stamp.Version, ErrVersion)
	case stamp.Version < 1:
		return record, fmt.Errorf("%w: a record has no format version", ErrCorrupt)
	}
	if err := json.Unmarshal(data, &record); err != nil {
		return record, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return record, nil
}

func decodeTask(row Row) (Task, error) {
	h, err := decodeRecord[header](row.Header)
	if err != nil {
		return Task{}, err
	}
	s, err := decodeRecord[summary](row.Summary)
	if err != nil {
		return Task{}, err
	}
	t := Task{
		ID: row.ID, Spec: h.Spec, Predecessor: row.Predecessor, Status: row.Status, Outcome: s.Outcome,
		Created: h.Created, Updated: s.Updated, StopReason: row.StopReason, Spent: s.Spent, Branch: s.Branch, Imported: h.Imported,
	}
	if len(row.Notes) > 0 {
		n, err := decodeRecord[notes](row.Notes)
		if err != nil {
			return Task{}, err
		}
		t.Marks = n.Marks
	}
	switch {
	case !row.Queued && !row.Leased && row.Status != Done:
		t.Status = Interrupted
	case row.Status == Waiting:
		t.WaitUntil, t.WaitReason = s.WaitUntil, s.WaitReason
	}
	return t, nil
}

// joinName escapes each part, so that different parts give different names.
func joinName(parts ...string) Name {
	escaped := make([]string, len(parts))
	for i, part := range parts {
		escaped[i] = url.QueryEscape(part)
	}
	return Name(strings.Join(escaped, "/"))
}

// asStored replaces invalid UTF-8 as JSON encoding does.
func asStored[S ~string](s S) S { return S([]rune(s)) }
