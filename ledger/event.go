package ledger

import (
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
)

func (t EventType) reserved() bool { return strings.HasPrefix(string(t), reservedPrefix) }

// Event is one record of a task's log. Its Data must not be modified.
type Event struct {
	Seq  int64           `json:"seq"` // position in the log, from 1
	At   time.Time       `json:"at"`
	Type EventType       `json:"type"`
	Key  Key             `json:"key,omitempty"`
	Data json.RawMessage `json:"data"`
}

// Topic is a type of event whose data is a T, stored as JSON.
type Topic[T any] struct {
	name EventType
}

// NewTopic returns the topic of that name.
func NewTopic[T any](name EventType) Topic[T] { return Topic[T]{name: name} }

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
	d, err := newDraft(r.ledger, t.name, key, v)
	if err == nil {
		w := write{drafts: []draft{d}}
		if key != "" {
			w.values = []Value{{Name: t.valueName(r, key), Data: d.entry}}
		}
		err = r.write(ctx, w)
	}
	if err != nil {
		return fmt.Errorf("record %s: %w", t.name, err)
	}
	return nil
}

// Latest returns what any task of r's world last published under key.
func (t Topic[T]) Latest(ctx context.Context, r *Run, key Key) (v T, found bool, err error) {
	stored, err := r.ledger.store.Value(ctx, t.valueName(r, key))
	if errors.Is(err, ErrNotFound) {
		return v, false, nil
	}
	var e Event
	if err == nil {
		e, err = r.ledger.readEvent(ctx, stored)
	}
	if err == nil {
		v, err = dataOf[T](e)
	}
	if err != nil {
		return v, false, fmt.Errorf("read the latest %s under %q: %w", t.name, key, err)
	}
	return v, true, nil
}

func (t Topic[T]) valueName(r *Run, key Key) Name {
	return joinName("topic", string(r.Task().World), string(t.name), string(key))
}

// In returns the values of this topic among events, in order.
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

func newDraft[T any](l *Ledger, typ EventType, key Key, v T) (draft, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return draft{}, err
	}
	d := draft{event: Event{At: now(), Type: typ, Key: asStored(key), Data: data}}
	stored := entry{Version: FormatVersion, At: d.event.At, Type: typ, Key: key, Data: data}
	if len(data) > maxInline {
		limit := l.blobCap
		if typ.reserved() {
			// A full store must still take the receipt of an effect that happened.
			limit = math.MaxInt64
		}
		if d.chunks, err = cutChunks(data, limit); err != nil {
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
	d, err := newDraft(r.ledger, typ, key, v)
	if err != nil {
		return err
	}
	w.drafts = append(w.drafts, d)
	return r.write(ctx, w)
}

func (l *Ledger) readEvent(ctx context.Context, stored []byte) (Event, error) {
	e, err := decodeRecord[entry](stored)
	if err == nil && len(e.Chunks) > 0 {
		e.Data, err = l.joinChunks(ctx, e.Chunks)
	}
	return Event{At: e.At, Type: e.Type, Key: e.Key, Data: e.Data}, err
}

// parallelReads overlaps the round trips for the chunks of a log.
const parallelReads = 8

func (l *Ledger) readLog(ctx context.Context, id TaskID) ([]Event, error) {
	entries, err := l.store.Log(ctx, id)
	if err != nil {
		return nil, err
	}
	events := make([]Event, len(entries))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, stored := range entries {
		group.Go(func() (err error) {
			if events[i], err = l.readEvent(ctx, stored); err != nil {
				return fmt.Errorf("event %d: %w", i+1, err)
			}
			return nil
		})
	}
	return events, group.Wait()
}
