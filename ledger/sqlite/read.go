package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"everyline/ledger"
)

// Rows implements ledger.Store.
func (s *Store) Rows(ctx context.Context, ids []ledger.TaskID) ([]ledger.Row, error) {
	var rows []ledger.Row
	for _, id := range ids {
		row := ledger.Row{ID: id}
		err := s.db.QueryRowContext(ctx, `
			SELECT header, summary, notes, predecessor, status, lane <> '', status = 'running' AND due > ?, stop_reason
			FROM tasks WHERE id = ?`, time.Now().UnixMilli(), id).
			Scan(&row.Header, &row.Summary, &row.Notes, &row.Predecessor, &row.Status, &row.Queued, &row.Leased, &row.StopReason)
		if errors.Is(err, sql.ErrNoRows) {
			continue
		}
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// Index implements ledger.Store.
func (s *Store) Index(ctx context.Context, index ledger.Name, before ledger.TaskID, limit int) ([]ledger.TaskID, error) {
	if before == "" {
		before = "~" // above every ID
	}
	return column[ledger.TaskID](s.db.QueryContext(ctx,
		`SELECT task FROM indexes WHERE name = ? AND task < ? ORDER BY task DESC LIMIT ?`, index, before, limit))
}

// Log implements ledger.Store.
func (s *Store) Log(ctx context.Context, id ledger.TaskID) ([][]byte, error) {
	return column[[]byte](s.db.QueryContext(ctx, `SELECT entry FROM entries WHERE task = ? ORDER BY position`, id))
}

// Value implements ledger.Store.
func (s *Store) Value(ctx context.Context, name ledger.Name) (data []byte, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT data FROM named_values WHERE name = ?`, name).Scan(&data)
	return data, orNotFound(err)
}

// Chunk implements ledger.Store.
func (s *Store) Chunk(ctx context.Context, hash ledger.Hash) (data []byte, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT data FROM chunks WHERE hash = ?`, hash).Scan(&data)
	return data, orNotFound(err)
}

// Counter implements ledger.Store.
func (s *Store) Counter(ctx context.Context, name ledger.Key) (total ledger.Tokens, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT coalesce(max(total), 0) FROM counters WHERE name = ? AND expires > ?`,
		name, time.Now().UnixMilli()).Scan(&total)
	return total, err
}

// ChunkBytes implements ledger.Store.
func (s *Store) ChunkBytes(ctx context.Context) (total int64, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT total FROM chunk_bytes`).Scan(&total)
	return total, err
}

// Catalogue implements ledger.Store.
func (s *Store) Catalogue(ctx context.Context) ([]ledger.TaskID, []ledger.Name, error) {
	tasks, err := column[ledger.TaskID](s.db.QueryContext(ctx, `SELECT id FROM tasks`))
	if err != nil {
		return nil, nil, err
	}
	indexes, err := column[ledger.Name](s.db.QueryContext(ctx, `SELECT DISTINCT name FROM indexes`))
	return tasks, indexes, err
}

// column reads a result of one column.
func column[T any](rows *sql.Rows, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var values []T
	for rows.Next() {
		var v T
		if err := rows.Scan(&v); err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, rows.Err()
}

func orNotFound(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return ledger.ErrNotFound
	}
	return err
}
