package redis

import (
	"context"
	"fmt"
	"strconv"
)

// Settings is what a server says of itself. What it does not say, as some hosted ones do not, is empty.
type Settings struct {
	Version    string
	Cluster    bool
	Eviction   string // maxmemory-policy
	MaxMemory  int64  // in bytes; 0 for no limit
	UsedMemory int64
	AppendOnly string // "1" or "0"
	Fsync      string // appendfsync
}

// trialScript uses what the store's writes use, and leaves nothing behind.
const trialScript = `redis.call('TIME') redis.call('XADD', KEYS[1], '*', 'trial', '') return redis.call('DEL', KEYS[1])`

// Inspect returns the server's settings, and fails if it does not take a write.
func (s *Store) Inspect(ctx context.Context) (Settings, error) {
	info, fsync := s.client.InfoMap(ctx), s.client.ConfigGet(ctx, "appendfsync")
	settings := Settings{
		Version: info.Item("Server", "redis_version"), Cluster: info.Item("Cluster", "cluster_enabled") == "1",
		Eviction: info.Item("Memory", "maxmemory_policy"), AppendOnly: info.Item("Persistence", "aof_enabled"), Fsync: fsync.Val()["appendfsync"],
	}
	settings.MaxMemory, _ = strconv.ParseInt(info.Item("Memory", "maxmemory"), 10, 64)
	settings.UsedMemory, _ = strconv.ParseInt(info.Item("Memory", "used_memory"), 10, 64)
	if err := s.client.Eval(ctx, trialScript, []string{prefix + "trial"}).Err(); err != nil {
		return settings, fmt.Errorf("write to Redis: %w", err)
	}
	return settings, nil
}
