package redis

import (
	"context"
	"errors"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"everyline/ledger"
)

// logPage is the most entries in one reply; about 2 MiB at worst.
const logPage = 500

// scanPage is how many keys one step of a scan looks at.
const scanPage = 2000

// taskHash is the part of a task's hash that makes a ledger.Row.
type taskHash struct {
	Header      []byte `redis:"header"`
	Summary     []byte `redis:"summary"`
	Notes       []byte `redis:"notes"`
	Predecessor string `redis:"predecessor"`
	Lane        string `redis:"lane"`
	Status      string `redis:"status"`
	LeaseEnd    int64  `redis:"lease_end"`
	StopReason  string `redis:"stop_reason"`
}

// Rows implements ledger.Store.
func (s *Store) Rows(ctx context.Context, ids []ledger.TaskID) ([]ledger.Row, error) {
	pipe := s.client.Pipeline()
	clock := pipe.Time(ctx)
	hashes := make([]*goredis.MapStringStringCmd, len(ids))
	for i, id := range ids {
		hashes[i] = pipe.HGetAll(ctx, taskKey(id))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	var rows []ledger.Row
	for i, hash := range hashes {
		if len(hash.Val()) == 0 {
			continue
		}
		var t taskHash
		if err := hash.Scan(&t); err != nil {
			return nil, err
		}
		status := ledger.Status(t.Status)
		rows = append(rows, ledger.Row{
			ID: ids[i], Header: t.Header, Summary: t.Summary, Notes: t.Notes, Predecessor: ledger.TaskID(t.Predecessor),
			Status: status, Queued: t.Lane != "", StopReason: t.StopReason,
			Leased: status == ledger.Running && t.LeaseEnd > clock.Val().UnixMilli(),
		})
	}
	return rows, nil
}

// Index implements ledger.Store.
func (s *Store) Index(ctx context.Context, index ledger.Name, before ledger.TaskID, limit int) ([]ledger.TaskID, error) {
	span := goredis.ZRangeArgs{Key: indexKey(index), Start: "+", Stop: "-", ByLex: true, Rev: true, Count: int64(limit)}
	if before != "" {
		span.Start = "(" + string(before)
	}
	members, err := s.client.ZRangeArgs(ctx, span).Result()
	ids := make([]ledger.TaskID, len(members))
	for i, member := range members {
		ids[i] = ledger.TaskID(member)
	}
	return ids, err
}

// Log implements ledger.Store.
func (s *Store) Log(ctx context.Context, id ledger.TaskID) ([][]byte, error) {
	var entries [][]byte
	for {
		from := int64(len(entries))
		page, err := s.client.LRange(ctx, logKey(id), from, from+logPage-1).Result()
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			entries = append(entries, []byte(entry))
		}
		if len(page) < logPage {
			return entries, nil
		}
	}
}

// Value implements ledger.Store.
func (s *Store) Value(ctx context.Context, name ledger.Name) ([]byte, error) {
	data, err := s.client.HGet(ctx, valueKey(name), "data").Bytes()
	return data, orNotFound(err)
}

// Chunk implements ledger.Store.
func (s *Store) Chunk(ctx context.Context, hash ledger.Hash) ([]byte, error) {
	data, err := s.client.Get(ctx, chunkKey(hash)).Bytes()
	return data, orNotFound(err)
}

// Counter implements ledger.Store.
func (s *Store) Counter(ctx context.Context, name ledger.Key) (ledger.Tokens, error) {
	total, err := s.client.Get(ctx, counterKey(name)).Int64()
	if errors.Is(err, goredis.Nil) {
		return 0, nil
	}
	return total, err
}

// ChunkBytes implements ledger.Store.
func (s *Store) ChunkBytes(ctx context.Context) (int64, error) {
	total, err := s.client.Get(ctx, chunkBytesKey).Int64()
	if errors.Is(err, goredis.Nil) {
		return 0, nil
	}
	return total, err
}

// Catalogue implements ledger.Store.
func (s *Store) Catalogue(ctx context.Context) (tasks []ledger.TaskID, indexes []ledger.Name, err error) {
	keys := s.client.Scan(ctx, 0, prefix+"*", scanPage).Iterator()
	for key := range keys.Vals(ctx) {
		if id, ok := strings.CutPrefix(key, taskKey("")); ok {
			tasks = append(tasks, ledger.TaskID(id))
		} else if name, ok := strings.CutPrefix(key, indexKey("")); ok {
			indexes = append(indexes, ledger.Name(name))
		}
	}
	// A scan may return a key twice.
	slices.Sort(tasks)
	slices.Sort(indexes)
	return slices.Compact(tasks), slices.Compact(indexes), keys.Err()
}

func orNotFound(err error) error {
	if errors.Is(err, goredis.Nil) {
		return ledger.ErrNotFound
	}
	return err
}
