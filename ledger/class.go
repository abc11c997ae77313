package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Class says how long a topic's data is kept, how much room it may take, and
// whether an export has it.
type Class string

// The classes.
const (
	// Routine data lasts as long as its task: results, assignments, the record
	// of a candidate, and whatever a later task looks up.
	Routine Class = ""
	// Artifact is for large results, such as coding.contents and review plans.
	// They expire, and may use all the room. One that is published is indexed
	// by the last element of its key.
	Artifact Class = "artifact"
	// Expendable is for checkpoints of a workspace, such as coding.saved. They
	// expire first, and stop short of the blob cap.
	Expendable Class = "checkpoint"
	// Transcript is for what a model was shown and said, such as coding.turn and
	// receipts. They expire, stop short of the blob cap, and are left out of an
	// export unless it asks for them.
	Transcript Class = "transcript"
)

// expiring lists the classes other than Routine.
var expiring = []Class{Expendable, Transcript, Artifact}

func (c Class) check() error {
	if c != Routine && !slices.Contains(expiring, c) {
		return fmt.Errorf("unknown class %q", c)
	}
	return nil
}

// Retention says how long a branch's data is kept, if it is not Routine.
type Retention string

// The retentions.
const (
	Standard Retention = "standard" // as long as its class says
	Brief    Retention = "brief"    // no longer than Ages.Brief
	Keep     Retention = "keep"     // until the task is set aside or removed
)

func (r Retention) check() error {
	if r != Standard && r != Brief && r != Keep {
		return fmt.Errorf("%w: unknown retention %q", ErrEdge, r)
	}
	return nil
}

// Absence is why an event has no data.
type Absence string

// The absences.
const (
	Expired  Absence = "expired"
	Omitted  Absence = "omitted"  // its class was left out of an export
	Withheld Absence = "withheld" // it held a credential, and was left out of an export
	Unread   Absence = "unread"   // it is stored, but an Outline does not load it
)

// Gap is the tombstone of an event's data.
type Gap struct {
	Why Absence   `json:"why"`
	At  time.Time `json:"at,omitzero"`
	// Sums are the SHA-256 sums of the data's pieces.
	Sums []Hash `json:"sums,omitempty"`
}

// ErrGap is what every *GapError is.
var ErrGap = errors.New("the data is not in the ledger")

// GapError means that an event's data is needed, and only its Gap is there.
type GapError struct {
	Type EventType
	Gap  Gap
}

func (e *GapError) Error() string {
	return fmt.Sprintf("%s: %v (%s)", e.Type, ErrGap, e.Gap.Why)
}

func (e *GapError) Unwrap() error { return ErrGap }

// Room is the state of the storage for large values, in compressed bytes.
type Room struct {
	Cap  int64 `json:"cap"`
	Used int64 `json:"used"`
	// Left is what Routine and Artifact data may still take.
	Left int64 `json:"left"`
	// Expendable is what Expendable and Transcript data may still take.
	Expendable int64 `json:"expendable"`
}

// Room says how much is left under Options.BlobCap.
func (l *Ledger) Room(ctx context.Context) (Room, error) {
	used, err := l.store.ChunkBytes(ctx)
	if err != nil {
		return Room{}, fmt.Errorf("measure the ledger: %w", err)
	}
	return Room{Cap: l.blobCap, Used: used, Left: max(l.blobCap-used, 0), Expendable: max(l.limit(Expendable)-used, 0)}, nil
}

// limit is the size of all chunks up to which a class may add to them. The last
// quarter of the cap is kept for the final states of runs.
func (l *Ledger) limit(c Class) int64 {
	if c == Expendable || c == Transcript {
		return l.blobCap - l.blobCap/4
	}
	return l.blobCap
}
