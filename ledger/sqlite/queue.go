package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"everyline/ledger"
)

// pollInterval is how often Next looks for what other processes have queued.
const pollInterval = 500 * time.Millisecond

// Create implements ledger.Store.
func (s *Store) Create(ctx context.Context, t ledger.NewTask) (ledger.Created, error) {
	created := ledger.Created{ID: t.ID}
	key := sql.NullString{String: string(t.Key), Valid: t.Key != ""}
	err := s.write(ctx, func(tx txn) error {
		err := tx.QueryRow(`SELECT id, predecessor FROM tasks WHERE key = ? OR id = ?`, key, t.ID).
			Scan(&created.ID, &created.Predecessor)
		if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		if created.Predecessor, err = tx.succeed(t.Line, t.ID); err != nil {
			return err
		}
		status, due, fence := ledger.Queued, tx.now, 0
		if t.Lane == "" {
			status, due, fence = ledger.Running, tx.now+t.Lease.Milliseconds(), 1
		}
		_, err = tx.Exec(`
			INSERT INTO tasks (id, key, lane, predecessor, status, due, fence, summary, header)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			t.ID, key, t.Lane, created.Predecessor, status, due, fence, t.Summary, t.Header)
		if err != nil {
			return err
		}
		if err := tx.index(t.ID, t.Indexes); err != nil {
			return err
		}
		return tx.appendLog(t.ID, [][]byte{t.Entry})
	})
	s.wake()
	return created, err
}

// succeed makes id the last task of a line, and returns the one before it.
func (tx txn) succeed(line ledger.Name, id ledger.TaskID) (previous ledger.TaskID, err error) {
	if line == "" {
		return "", nil
	}
	err = tx.QueryRow(`SELECT data FROM named_values WHERE name = ?`, line).Scan(&previous)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return "", err
	}
	return previous, tx.setValue(id, ledger.Value{Name: line, Data: []byte(id)})
}

// Next implements ledger.Store.
func (s *Store) Next(ctx context.Context, lane ledger.Lane) (ledger.TaskID, error) {
	for {
		s.mu.Lock()
		changed := s.changed
		s.mu.Unlock()

		var id ledger.TaskID
		var due int64
		err := s.db.QueryRowContext(ctx,
			`SELECT id, due FROM tasks WHERE lane = ? AND status <> 'done' ORDER BY due, id LIMIT 1`, lane).Scan(&id, &due)
		wait := pollInterval
		if err == nil {
			wait = min(wait, time.Until(time.UnixMilli(due)))
		} else if !errors.Is(err, sql.ErrNoRows) {
			return "", err
		}
		if wait <= 0 {
			return id, nil
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// wake makes this Store's calls of Next look again.
func (s *Store) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.changed = make(chan struct{})
}

// Acquire implements ledger.Store.
func (s *Store) Acquire(ctx context.Context, a ledger.Acquisition) (ledger.Fence, error) {
	var fence ledger.Fence
	err := s.write(ctx, func(tx txn) error {
		_, err := tx.Exec(`
			UPDATE tasks SET status = 'running', due = ?, fence = fence + 1, serial = 0, nonce = ?, stop_is_new = 0
			WHERE id = ? AND lane = ? AND status <> 'done' AND due <= ? AND nonce <> ?`,
			tx.now+a.Lease.Milliseconds(), a.Nonce, a.Task, a.Lane, tx.now, a.Nonce)
		if err != nil {
			return err
		}
		return tx.QueryRow(`SELECT coalesce(max(fence), 0) FROM tasks WHERE id = ? AND nonce = ?`, a.Task, a.Nonce).Scan(&fence)
	})
	return fence, err
}

// Stop implements ledger.Store.
func (s *Store) Stop(ctx context.Context, id ledger.TaskID, reason string) error {
	defer s.wake()
	return s.write(ctx, func(tx txn) error {
		if err := tx.QueryRow(`SELECT id FROM tasks WHERE id = ?`, id).Scan(&id); err != nil {
			return orNotFound(err)
		}
		_, err := tx.Exec(`
			UPDATE tasks SET stop_reason = ?, stop_is_new = 1, due = iif(status = 'waiting', min(due, ?), due)
			WHERE id = ? AND status <> 'done' AND stop_reason = ''`, reason, tx.now, id)
		return err
	})
}

// Depth implements ledger.Store.
func (s *Store) Depth(ctx context.Context, lane ledger.Lane) (depth int64, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT count(*) FROM tasks WHERE lane = ? AND status <> 'done'`, lane).Scan(&depth)
	return depth, err
}
