// Package sqlite stores a ledger in one SQLite file, which the processes of one
// machine may share. A write is on disk before it returns (WAL, synchronous
// FULL), and what is deleted is overwritten. The schema's version is the file's
// user_version, and times are Unix milliseconds.
//
// The tables:
//
//	tasks         one row a task: key, header, summary, notes, status, lease and stop
//	              request. "due" is when it may next be claimed, so the index
//	              "queue" over the unfinished rows is the queue.
//	entries       every task's log, in order of position
//	indexes       the tasks in each named index
//	named_values  published and shared values, and the last task of each line,
//	              with the task that set each; a shared value has none
//	chunks        compressed pieces of large values, by hash
//	chunk_users   the tasks that have written each chunk
//	chunk_bytes   one row: the size of all chunks
//	counters      the shared caps' totals; expired rows go at the next charge
//	locks         each lock's holder; a row past its expiry is free
package sqlite

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"everyline/ledger"
)

const (
	schemaVersion = 1
	// busyTimeout is how long a write waits for another process's.
	busyTimeout = 10 * time.Second
	readers     = 4
)

//go:embed schema.sql
var schema string

// Store is a ledger.Store in a SQLite file.
type Store struct {
	db *sql.DB
	*writer

	mu      sync.Mutex
	changed chan struct{} // closed and replaced when this Store changes a queue
}

var _ ledger.Store = (*Store)(nil)

// Open opens the file at path. It creates the file and its folder if need be,
// for the owner alone.
func Open(ctx context.Context, path string) (*Store, error) {
	s, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("open the ledger %s: %w", path, err)
	}
	return s, nil
}

func open(ctx context.Context, path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := createPrivate(path); err != nil {
		return nil, err
	}
	settings := url.Values{
		"_pragma": {fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()), "synchronous(FULL)", "fullfsync(ON)", "secure_delete(ON)"},
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: settings.Encode()}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(readers + 1)
	db.SetMaxIdleConns(readers + 1)
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s := &Store{db: db, writer: startWriter(conn), changed: make(chan struct{})}
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// creating keeps a goroutine from using a new file while another still has it
// open: closing any descriptor drops all of the process's locks on a file.
var creating sync.Mutex

// createPrivate makes the file before SQLite can, since SQLite gives its side
// files the same mode.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	creating.Lock()
	defer creating.Unlock()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

// prepare gives a new file its journal mode and schema.
func (s *Store) prepare(ctx context.Context) error {
	if ready, err := hasSchema(s.conn.QueryRowContext(ctx, `PRAGMA user_version`)); ready || err != nil {
		return err
	}
	if err := s.useWAL(ctx); err != nil {
		return err
	}
	return s.write(ctx, func(tx txn) error {
		if ready, err := hasSchema(tx.QueryRow(`PRAGMA user_version`)); ready || err != nil {
			return err
		}
		_, err := tx.Exec(fmt.Sprintf("%s PRAGMA user_version = %d", schema, schemaVersion))
		return err
	})
}

func hasSchema(userVersion *sql.Row) (bool, error) {
	var version int
	if err := userVersion.Scan(&version); err != nil {
		return false, err
	}
	if version > schemaVersion {
		return false, fmt.Errorf("schema %d: %w", version, ledger.ErrVersion)
	}
	return version == schemaVersion, nil
}

// useWAL retries by itself, because SQLite does not apply the busy timeout when
// two connections change the journal mode at once.
func (s *Store) useWAL(ctx context.Context) error {
	for deadline := time.Now().Add(busyTimeout); ; time.Sleep(5 * time.Millisecond) {
		_, err := s.conn.ExecContext(ctx, `PRAGMA journal_mode = WAL`)
		var e *sqlite.Error
		if !errors.As(err, &e) || e.Code()&0xff != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}

// Ping implements ledger.Store.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.ChunkBytes(ctx)
	return err
}

// Close implements ledger.Store.
func (s *Store) Close() error {
	s.stop()
	return s.db.Close()
}
