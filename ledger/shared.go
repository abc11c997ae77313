package ledger

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
)

// ErrChanged means that someone else saved a Shared value first.
var ErrChanged = errors.New("the value has changed since it was read")

// Shared is one reading of a value that belongs to no task and that all
// processes see. It is not safe for concurrent use.
type Shared[T any] struct {
	Value T

	store  Store
	name   Name
	stored []byte
}

// LoadShared reads the value of that name. One that was never saved is zero.
func LoadShared[T any](ctx context.Context, l *Ledger, name Key) (*Shared[T], error) {
	s := &Shared[T]{store: l.store, name: joinName("shared", string(name))}
	var err error
	if s.stored, err = l.store.Value(ctx, s.name); errors.Is(err, ErrNotFound) {
		s.stored = nil
		return s, nil
	}
	var e Event
	if err == nil {
		e, err = l.readEvent(ctx, s.stored, whole)
	}
	if err == nil {
		s.Value, err = dataOf[T](e)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s.name, err)
	}
	return s, nil
}

// Save stores Value, or returns ErrChanged if another has been saved since this
// one was loaded or saved. Of any number of rivals, one succeeds.
func (s *Shared[T]) Save(ctx context.Context) error {
	data, err := json.Marshal(s.Value)
	if err == nil {
		// The key tells a repeated write from a rival's equal one.
		data, err = json.Marshal(entry{Version: FormatVersion, At: now(), Type: reservedPrefix + "shared", Key: Key(rand.Text()), Data: data})
	}
	if err == nil {
		err = s.store.Swap(ctx, s.name, s.stored, data)
	}
	if err != nil {
		return fmt.Errorf("save %s: %w", s.name, err)
	}
	s.stored = data
	return nil
}
