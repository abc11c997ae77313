package bot

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"everyline/bot/task"
	"everyline/ledger"
	"everyline/ledger/ledgertest"
	"everyline/ledger/redis"
)

// measuredStore counts how often the room is measured, which a sweep does at its start and its end.
type measuredStore struct {
	ledger.Store
	measures *atomic.Int64
}

func (s measuredStore) ChunkBytes(ctx context.Context) (int64, error) {
	s.measures.Add(1)
	return s.Store.ChunkBytes(ctx)
}

func TestOneServerSweepsInAPeriod(t *testing.T) {
	t.Parallel()
	url := ledgertest.RedisURL(t)
	var measures atomic.Int64
	var servers errgroup.Group
	for range 4 {
		servers.Go(func() error {
			store, err := redis.Open(t.Context(), url)
			if err != nil {
				return err
			}
			book := ledger.New(measuredStore{store, &measures}, ledger.Options{})
			s := &Server{Engine: &task.Engine{Ledger: book, Log: slog.New(slog.DiscardHandler)}}
			return errors.Join(s.sweepIfDue(t.Context()), s.sweepIfDue(t.Context()), book.Close())
		})
	}
	if err := servers.Wait(); err != nil || measures.Load() != 2 {
		t.Errorf("%d sweeps, and the error %v", measures.Load()/2, err)
	}
}
