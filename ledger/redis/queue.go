package redis

import (
	"context"
	"errors"
	"strconv"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"everyline/ledger"
)

// blockTime is the length of one blocking read. It is below the minute after
// which many proxies drop a silent connection.
const blockTime = 45 * time.Second

// Create implements ledger.Store.
func (s *Store) Create(ctx context.Context, t ledger.NewTask) (ledger.Created, error) {
	c := &call{}
	c.key(taskKey(t.ID), logKey(t.ID), valuesKey(t.ID))
	c.text(string(t.ID))
	c.bytes(t.Header)
	c.bytes(t.Summary)
	c.bytes(t.Entry)
	c.number(t.Lease.Milliseconds())
	c.number(ledger.KeyRetention.Milliseconds())
	if c.flag(t.Key != "") {
		c.key(keyKey(t.Key))
	}
	if c.flag(t.Line != "") {
		c.key(valueKey(t.Line))
	}
	c.optionalLane(t.Lane)
	c.text(string(t.Lane))
	keyList(c, t.Indexes, indexKey)
	reply, err := s.run(ctx, createScript, c).StringSlice()
	if err != nil {
		return ledger.Created{}, err
	}
	return ledger.Created{ID: ledger.TaskID(reply[0]), Predecessor: ledger.TaskID(reply[1])}, nil
}

// Next implements ledger.Store.
func (s *Store) Next(ctx context.Context, lane ledger.Lane) (ledger.TaskID, error) {
	c := &call{}
	c.lane(lane)
	for {
		reply, err := s.run(ctx, nextScript, c).StringSlice()
		if err != nil {
			return "", err
		}
		id, lastWake := reply[0], reply[2]
		if id != "" {
			return ledger.TaskID(id), nil
		}
		wait, err := strconv.ParseInt(reply[1], 10, 64)
		if err != nil {
			return "", err
		}
		var due <-chan time.Time
		if wait >= 0 {
			due = time.After(time.Duration(wait) * time.Millisecond)
		}
		if err := s.await(ctx, lane, lastWake, due); err != nil {
			return "", err
		}
	}
}

// await returns when the lane has a wake-up after lastWake, or due fires.
// A blocking read cannot be cancelled, so it is left running, and later calls
// join it instead of taking another connection.
func (s *Store) await(ctx context.Context, lane ledger.Lane, lastWake string, due <-chan time.Time) error {
	for {
		watch := s.watches.DoChan(string(lane)+" "+lastWake, func() (any, error) {
			args := &goredis.XReadArgs{Streams: []string{wakeKey(lane), lastWake}, Count: 1, Block: blockTime}
			return nil, s.client.XRead(context.Background(), args).Err()
		})
		select {
		case result := <-watch:
			if !errors.Is(result.Err, goredis.Nil) {
				return result.Err
			}
		case <-due:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Acquire implements ledger.Store.
func (s *Store) Acquire(ctx context.Context, a ledger.Acquisition) (ledger.Fence, error) {
	c := &call{}
	c.key(taskKey(a.Task))
	c.lane(a.Lane)
	c.text(string(a.Task))
	c.number(a.Lease.Milliseconds())
	c.text(a.Nonce)
	fence, err := s.run(ctx, acquireScript, c).Int64()
	return ledger.Fence(fence), err
}

// Stop implements ledger.Store.
func (s *Store) Stop(ctx context.Context, id ledger.TaskID, reason string) error {
	lane, err := s.client.HGet(ctx, taskKey(id), "lane").Result()
	if err != nil {
		return orNotFound(err)
	}
	c := &call{}
	c.key(taskKey(id))
	c.text(string(id))
	c.text(reason)
	c.optionalLane(ledger.Lane(lane))
	return s.run(ctx, stopScript, c).Err()
}

// Depth implements ledger.Store.
func (s *Store) Depth(ctx context.Context, lane ledger.Lane) (int64, error) {
	return s.client.XLen(ctx, queueKey(lane)).Result()
}
