package redis

import (
	"context"

	"everyline/ledger"
)

// Remove implements ledger.Store. A script must declare its keys, so they are
// read first; those of a task that has ended do not change.
func (s *Store) Remove(ctx context.Context, id ledger.TaskID, indexes []ledger.Name) error {
	pipe := s.client.Pipeline()
	stored := pipe.HMGet(ctx, taskKey(id), "key")
	values, chunks := pipe.SMembers(ctx, valuesKey(id)), pipe.SMembers(ctx, chunksKey(id))
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	c := &call{}
	c.task(id)
	if key, ok := stored.Val()[0].(string); c.flag(ok) {
		c.key(key)
	}
	keyList(c, indexes, indexKey)
	for _, keys := range [][]string{values.Val(), chunks.Val()} {
		list(c, keys, func(key string) { c.key(key) })
	}
	return s.run(ctx, removeScript, c).Err()
}
