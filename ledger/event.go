package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// EventType names a kind of event. Names that begin with "ledger." are reserved.
type EventType string

const reservedPrefix = "ledger."

// The events that the ledger records itself.
const (
	EventClaimed    EventType = reservedPrefix + "claimed"
	EventDeferred   EventType = reservedPrefix + "deferred"
	EventFinished   EventType = reservedPrefix + "finished"
	EventSpent      EventType = reservedPrefix + "spent"
	EventCheckpoint EventType = reservedPrefix + "checkpoint"
	EventIntent     EventType = reservedPrefix + "intent"
	EventAttempt    EventType = reservedPrefix + "attempt"
	EventFailure    EventType = reservedPrefix + "failure"
	EventReceipt    EventType = reservedPrefix + "receipt"
	// EventInherited holds the state that a shared effect had when the task forked.
	EventInherited EventType = reservedPrefix + "inherited"
)

// ofEffect reports whether the event is about one of the task's own effects.
func (t EventType) ofEffect() bool {
	return t == EventIntent || t == EventAttempt || t == EventFailure || t == EventReceipt
}

func (t EventType) reserved() bool { return strings.HasPrefix(string(t), reservedPrefix) }

// Event is one record of a task's log. Its Data must not be modified.
type Event struct {
	Seq   int64     `json:"seq"` // position in the log, from 1
	At    time.Time `json:"at"`
	Type  EventType `json:"type"`
	Key   Key       `json:"key,omitempty"`
	Class Class     `json:"class,omitempty"`
	// Data is nil if there is a Gap.
	Data json.RawMessage `json:"data,omitempty"`
	Gap  *Gap            `json:"gap,omitempty"`
}

// stored reports whether the ledger has the event's data.
func (e Event) stored() bool { return e.Gap == nil || e.Gap.Why == Unread }

// Topic is a type of event whose data is a T, stored as JSON.
type Topic[T any] struct {
	name  EventType
	class Class
}

// NewTopic returns the topic of that name.
func NewTopic[T any](name EventType) Topic[T] { return Topic[T]{name: name} }

// Class returns the topic with another class than Routine.
func (t Topic[T]) Class(c Class) Topic[T] {
	t.class = c
	return t
}

// Name returns the type of the topic's events.
func (t Topic[T]) Name() EventType { return t.name }

// Record appends v to the task's log.
func (t Topic[T]) Record(ctx context.Context, r *Run, v T) error {
	return t.record(ctx, r, "", v)
}

// Publish appends v to the task's log and, in the same write, makes it the
// topic's latest value under key for all tasks of the same world.
func (t Topic[T]) Publish(ctx context.Context, r *Run, key Key, v T) error {
	if key == "" {
		return fmt.Errorf("publish %s: the key is empty", t.name)
	}
	return t.record(ctx, r, key, v)
}

func (t Topic[T]) record(ctx context.Context, r *Run, key Key, v T) error {
	if t.name == "" || t.name.reserved() {
		return fmt.Errorf("record %q: not a name that a topic may write", t.name)
	}
	data, err := json.Marshal(v)
	var d draft
	if err = cmp.Or(err, t.class.check()); err == nil {
		d, err = draftOf(Event{At: now(), Type: t.name, Key: key, Class: t.class, Data: data}, r.ledger.limit(t.class))
	}
	if err == nil {
		w := write{drafts: []draft{d}}
		if key != "" {
			w.values = []Value{{Name: valueName(r.Task().World, t.name, key), Data: d.entry}}
		}
		err = r.write(ctx, w)
	}
	if err != nil {
		return fmt.Errorf("record %s: %w", t.name, err)
	}
	return nil
}

// Latest returns what any task of r's world last published under key. A value
// that has expired is not found, and an imported task publishes none.
func (t Topic[T]) Latest(ctx context.Context, r *Run, key Key) (v T, found bool, err error) {
	return t.LatestIn(ctx, r.ledger, r.Task().World, key)
}

// LatestIn is Latest for a reader that holds no task.
func (t Topic[T]) LatestIn(ctx context.Context, l *Ledger, world World, key Key) (v T, found bool, err error) {
	stored, err := l.store.Value(ctx, valueName(world, t.name, key))
	if errors.Is(err, ErrNotFound) {
		return v, false, nil
	}
	var e Event
	if err == nil {
		e, err = l.readEvent(ctx, stored, whole)
	}
	if errors.Is(err, errNoChunk) && e.Class != Routine {
		return v, false, nil // it expired between the two reads
	}
	if err == nil {
		v, err = dataOf[T](e)
	}
	if err != nil {
		return v, false, fmt.Errorf("read the latest %s under %q: %w", t.name, key, err)
	}
	return v, true, nil
}

func valueName(world World, typ EventType, key Key) Name {
	return joinName("topic", string(world), string(typ), string(key))
}

// In returns the values of this topic among events, in order. If any has a
// Gap, it returns none and a *GapError.
func (t Topic[T]) In(events []Event) ([]T, error) {
	var values []T
	for _, e := range events {
		if e.Type != t.name {
			continue
		}
		v, err := dataOf[T](e)
		if err != nil {
			return nil, fmt.Errorf("event %d: %w", e.Seq, err)
		}
		values = append(values, v)
	}
	return values, nil
}

func dataOf[T any](e Event) (T, error) {
	var v T
	if e.Gap != nil {
		return v, &GapError{Type: e.Type, Gap: *e.Gap}
	}
	if err := json.Unmarshal(e.Data, &v); err != nil {
		return v, fmt.Errorf("decode %s: %w", e.Type, err)
	}
	return v, nil
}

// draft is an event with its stored form, ready to be written.
type draft struct {
	event  Event
	entry  []byte
	chunks []Chunk
}

// newDraft prepares one of the ledger's own events. These pass the blob cap,
// since a full store must still take the receipt of an effect that happened.
func newDraft[T any](typ EventType, key Key, v T) (draft, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return draft{}, err
	}
	return draftOf(Event{At: now(), Type: typ, Key: key, Data: data}, math.MaxInt64)
}

// draftOf prepares an event whose chunks may take the size of all up to limit.
func draftOf(e Event, limit int64) (d draft, err error) {
	e.Key = asStored(e.Key)
	d.event = e
	stored := entry{Version: FormatVersion, At: e.At, Type: e.Type, Key: e.Key, Class: e.Class, Data: e.Data, Gap: e.Gap}
	if len(e.Data) > maxInline {
		if d.chunks, err = cutChunks(e.Data, limit); err != nil {
			return draft{}, err
		}
		stored.Data = nil
		for _, c := range d.chunks {
			stored.Chunks = append(stored.Chunks, c.Hash)
		}
	}
	d.entry, err = json.Marshal(stored)
	return d, err
}

// recordOwn appends one of the ledger's own events, along with the rest of w.
func recordOwn[T any](ctx context.Context, r *Run, typ EventType, key Key, v T, w write) error {
	d, err := newDraft(typ, key, v)
	if err != nil {
		return err
	}
	w.drafts = append(w.drafts, d)
	return r.write(ctx, w)
}

// depth says whether a read loads an event's data from its chunks.
type depth func(Event) bool

func whole(Event) bool { return true }

func ownOnly(e Event) bool { return e.Type.reserved() }

func (l *Ledger) readEvent(ctx context.Context, stored []byte, load depth) (Event, error) {
	record, err := decodeRecord[entry](stored)
	e := record.event()
	switch {
	case err != nil || len(record.Chunks) == 0:
	case load(e):
		e.Data, err = l.joinChunks(ctx, record.Chunks)
	default:
		e.Gap = &Gap{Why: Unread, Sums: record.Chunks}
	}
	return e, err
}

// parallelReads overlaps the round trips for the chunks of a log.
const parallelReads = 8

func (l *Ledger) readLog(ctx context.Context, id TaskID, load depth) ([]Event, error) {
	entries, err := l.store.Log(ctx, id)
	if err != nil {
		return nil, err
	}
	events := make([]Event, len(entries))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, stored := range entries {
		group.Go(func() (err error) {
			if events[i], err = l.readEvent(ctx, stored, load); err != nil {
				return fmt.Errorf("event %d: %w", i+1, err)
			}
			return nil
		})
	}
	return events, group.Wait()
}
