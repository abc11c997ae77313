package redis

import (
	"context"
	_ "embed"

	goredis "github.com/redis/go-redis/v9"

	"everyline/ledger"
)

var (
	//go:embed lua/prelude.lua
	prelude string
	//go:embed lua/create.lua
	createSource string
	//go:embed lua/next.lua
	nextSource string
	//go:embed lua/acquire.lua
	acquireSource string
	//go:embed lua/stop.lua
	stopSource string
	//go:embed lua/commit.lua
	commitSource string
	//go:embed lua/remove.lua
	removeSource string
	//go:embed lua/swap.lua
	swapSource string
	//go:embed lua/amend.lua
	amendSource string
	//go:embed lua/restore.lua
	restoreSource string

	createScript  = goredis.NewScript(prelude + createSource)
	nextScript    = goredis.NewScript(prelude + nextSource)
	acquireScript = goredis.NewScript(prelude + acquireSource)
	stopScript    = goredis.NewScript(prelude + stopSource)
	commitScript  = goredis.NewScript(prelude + commitSource)
	removeScript  = goredis.NewScript(prelude + removeSource)
	swapScript    = goredis.NewScript(prelude + swapSource)
	amendScript   = goredis.NewScript(prelude + amendSource)
	restoreScript = goredis.NewScript(prelude + restoreSource)
)

// call collects a script's KEYS and ARGV. Its methods mirror the readers in
// prelude.lua.
type call struct {
	keys []string
	args []any // as go-redis takes them
}

func (c *call) key(keys ...string) { c.keys = append(c.keys, keys...) }
func (c *call) text(s string)      { c.args = append(c.args, s) }
func (c *call) bytes(b []byte)     { c.args = append(c.args, b) }
func (c *call) number(n int64)     { c.args = append(c.args, n) }

// flag returns set, so that an optional part can follow under an if.
func (c *call) flag(set bool) bool {
	c.args = append(c.args, set)
	return set
}

// task adds the keys of a task and of the chunks' accounts, then its ID.
func (c *call) task(id ledger.TaskID) {
	c.key(taskKey(id), logKey(id), valuesKey(id), chunksKey(id), chunkUsersKey, chunkBytesKey)
	c.text(string(id))
}

func (c *call) chunk(chunk ledger.Chunk) {
	c.key(chunkKey(chunk.Hash))
	c.bytes(chunk.Data)
	c.number(chunk.Limit)
}

func (c *call) lane(lane ledger.Lane) { c.key(queueKey(lane), dueKey(lane), wakeKey(lane)) }

func (c *call) optionalLane(lane ledger.Lane) {
	if c.flag(lane != "") {
		c.lane(lane)
	}
}

func list[T any](c *call, items []T, add func(T)) {
	c.number(int64(len(items)))
	for _, item := range items {
		add(item)
	}
}

func keyList[T any](c *call, items []T, key func(T) string) {
	list(c, items, func(item T) { c.key(key(item)) })
}

func (s *Store) run(ctx context.Context, script *goredis.Script, c *call) *goredis.Cmd {
	return script.Run(ctx, s.client, c.keys, c.args...)
}
