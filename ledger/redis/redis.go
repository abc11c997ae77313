// Package redis stores a ledger in Redis 6.2 or later, for any number of
// machines. Each write is one Lua script that declares all its keys and reads
// Redis's clock. It is as durable as the server's persistence, and the server
// must not evict keys.
//
// Every key begins with "everyline:". They last until their task is removed,
// unless noted.
//
//	task:ID       hash: header, summary, notes, key, status, lease and stop request
//	log:ID        list: the task's entries
//	values:ID     set: the keys of the values that the task has set
//	chunks:ID     set: the keys of the chunks that the task has written
//	key:KEY       string: the task that has this key; for ledger.KeyRetention
//	queue:LANE    stream with the consumer group "workers": one entry a task,
//	              deleted when the task is done
//	due:LANE      sorted set: the group's pending tasks, by the time at which
//	              their lease or wait ends; a task leaves when it is done
//	wake:LANE     stream of one entry, replaced when a task is added or becomes
//	              due sooner; idle workers block on it instead of polling
//	index:NAME    sorted set: task IDs in lexical order
//	value:NAME    hash: a published or shared value, or the last task of a line,
//	              and the task that set it; a shared value has none, and stays
//	chunk:HASH    string: a compressed piece of a large value
//	chunk-users   hash: for each chunk's key, how many tasks have written it
//	chunk-bytes   string: the size of all chunks
//	counter:NAME  string: a shared cap's total; until the cap expires
//	lock:NAME     string: the holding task; until unlocked or its lease ends
package redis

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
	"golang.org/x/sync/singleflight"

	"everyline/ledger"
)

// Store is a ledger.Store in Redis.
type Store struct {
	client  *goredis.Client
	watches singleflight.Group
}

var _ ledger.Store = (*Store)(nil)

// go-redis has one logger for the process, on stderr. What it would say also
// comes back as errors.
var silence = sync.OnceFunc(logging.Disable)

// errURL quotes nothing, because in a malformed URL any part may be the password.
var errURL = errors.New("the Redis URL is not valid: write redis://[user:password@]host[:port][/db], " +
	"or rediss:// for TLS, and percent-encode the password")

// Open connects to the server at a redis://, rediss:// or unix:// URL, and
// checks that it answers. No error contains the URL's password.
func Open(ctx context.Context, address string) (*Store, error) {
	options, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	silence()
	options.ContextTimeoutEnabled = true
	options.DialerRetries = 1 // commands are retried as a whole
	options.DisableIdentity = true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	s := &Store{client: goredis.NewClient(options)}
	if err := s.Ping(ctx); err != nil {
		_ = s.Close()
		// A server that lacks a command quotes its arguments.
		if options.Password != "" && strings.Contains(err.Error(), options.Password) {
			err = errors.New(strings.ReplaceAll(err.Error(), options.Password, "***"))
		}
		return nil, fmt.Errorf("connect to Redis at %s: %w", options.Addr, err)
	}
	return s, nil
}

func parseURL(address string) (*goredis.Options, error) {
	// A late "@" means that a bare "/", "?" or "#" in the password cut it short,
	// and that its start would be taken for the host.
	u, err := url.Parse(address)
	if err != nil || u.Opaque != "" || u.Scheme != "unix" && strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errURL
	}
	options, err := goredis.ParseURL(address)
	if err != nil {
		return nil, errURL
	}
	return options, nil
}

// Ping implements ledger.Store.
func (s *Store) Ping(ctx context.Context) error { return s.client.Ping(ctx).Err() }

// Close implements ledger.Store.
func (s *Store) Close() error {
	if err := s.client.Close(); !errors.Is(err, goredis.ErrClosed) {
		return err
	}
	return nil
}

const (
	prefix        = "everyline:"
	chunkBytesKey = prefix + "chunk-bytes"
	chunkUsersKey = prefix + "chunk-users"
)

func taskKey(id ledger.TaskID) string   { return prefix + "task:" + string(id) }
func logKey(id ledger.TaskID) string    { return prefix + "log:" + string(id) }
func valuesKey(id ledger.TaskID) string { return prefix + "values:" + string(id) }
func chunksKey(id ledger.TaskID) string { return prefix + "chunks:" + string(id) }
func keyKey(key ledger.Key) string      { return prefix + "key:" + string(key) }
func queueKey(lane ledger.Lane) string  { return prefix + "queue:" + string(lane) }
func dueKey(lane ledger.Lane) string    { return prefix + "due:" + string(lane) }
func wakeKey(lane ledger.Lane) string   { return prefix + "wake:" + string(lane) }
func indexKey(name ledger.Name) string  { return prefix + "index:" + string(name) }
func valueKey(name ledger.Name) string  { return prefix + "value:" + string(name) }
func chunkKey(hash ledger.Hash) string  { return prefix + "chunk:" + string(hash) }
func counterKey(name ledger.Key) string { return prefix + "counter:" + string(name) }
func lockKey(name ledger.Key) string    { return prefix + "lock:" + string(name) }
