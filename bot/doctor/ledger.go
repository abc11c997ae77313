package doctor

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
)

// SQLite checks that the embedded ledger opens. It syncs every write and evicts nothing, so it has no settings to check.
func SQLite(open func(context.Context) error) []Check {
	return []Check{{Name: "ledger", Needs: "data", Run: func(ctx context.Context) Outcome {
		if err := open(ctx); err != nil {
			return Fail(err.Error(), "Keep EVERYLINE_DATA_DIR on a local disk, and run as the user who owns it.")
		}
		return Pass("SQLite in the data folder; every write is synced")
	}}}
}

// RedisSettings is what a Redis server says of itself. What it does not say is empty.
type RedisSettings struct {
	Version    string
	Cluster    bool
	Eviction   string
	MaxMemory  int64
	UsedMemory int64
	AppendOnly string
	Fsync      string
}

// Redis checks that the server takes a write, evicts nothing, and keeps what it acknowledged.
func Redis(inspect func(context.Context) (RedisSettings, error)) []Check {
	var s RedisSettings
	return []Check{
		{Name: "ledger", Run: func(ctx context.Context) Outcome {
			var err error
			s, err = inspect(ctx)
			return s.usable(err)
		}},
		{Name: "eviction", Needs: "ledger", Run: func(context.Context) Outcome { return s.eviction() }},
		{Name: "persistence", Needs: "ledger", Run: func(context.Context) Outcome { return s.persistence() }},
	}
}

func (s RedisSettings) usable(err error) Outcome {
	const remedy = "Set REDIS_URL to a running primary of Redis 6.2 or later, not in cluster mode, that allows Lua scripts and streams. Unset it to use SQLite."
	usage := fmt.Sprintf("Redis uses %s of its %s", humanize.IBytes(uint64(s.UsedMemory)), humanize.IBytes(uint64(s.MaxMemory)))
	full := s.MaxMemory > 0 && s.UsedMemory > s.MaxMemory/10*9
	switch {
	case s.Cluster:
		return Fail("Redis runs in cluster mode", remedy)
	case before(s.Version, 6, 2):
		return Fail("Redis "+s.Version+" is too old", remedy)
	case err != nil && full:
		return Fail(usage+", and refuses writes", "Raise its maxmemory.")
	case err != nil:
		return Fail(err.Error(), remedy)
	case full:
		return Warn(usage, "Raise its maxmemory: once it is full, webhooks are refused.")
	case s.Version == "":
		return Pass("Redis takes writes")
	}
	return Pass("Redis " + s.Version + " takes writes")
}

func (s RedisSettings) eviction() Outcome {
	const remedy = "Set maxmemory-policy noeviction in redis.conf, or switch eviction off with the provider."
	switch {
	case s.Eviction == "noeviction":
		return Pass("Redis evicts nothing")
	case s.Eviction == "":
		return Warn("Redis does not say whether it evicts keys", remedy)
	case s.MaxMemory == 0:
		return Warn("maxmemory-policy is "+s.Eviction+", which drops tasks once a memory limit is set", remedy)
	}
	return Fail("maxmemory-policy is "+s.Eviction+": a full server drops tasks, and runs deliveries twice", remedy)
}

func (s RedisSettings) persistence() Outcome {
	const remedy = "Set appendonly yes and appendfsync always in redis.conf. With a hosted Redis, check what its provider promises."
	switch {
	case s.AppendOnly == "0":
		return Warn("appendonly is off: a restart loses the tasks since the last snapshot", remedy)
	case s.AppendOnly == "" || s.Fsync == "":
		return Warn("Redis does not say whether it syncs every write", remedy)
	case s.Fsync != "always":
		return Warn("appendfsync is "+s.Fsync+": a power cut loses the last writes", remedy)
	}
	return Pass("Redis syncs every write")
}
