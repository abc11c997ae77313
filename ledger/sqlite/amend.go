package sqlite

import (
	"bytes"
	"context"

	"everyline/ledger"
)

// Amend implements ledger.Store.
func (s *Store) Amend(ctx context.Context, a ledger.Amendment) error {
	write := s.write
	if len(a.Entries) > 0 {
		write = s.erase
	}
	return write(ctx, func(tx txn) error {
		if err := tx.annotate(a); err != nil {
			return err
		}
		if err := tx.replaceEntries(a.Task, a.Entries); err != nil {
			return err
		}
		for _, name := range a.Unset {
			if _, err := tx.Exec(`DELETE FROM named_values WHERE name = ? AND task = ?`, name, a.Task); err != nil {
				return err
			}
		}
		for _, hash := range a.Release {
			for _, step := range releaseSteps {
				if _, err := tx.Exec(step, a.Task, hash); err != nil {
					return err
				}
			}
		}
		if err := tx.unindex(a.Task, a.Unindex); err != nil {
			return err
		}
		return tx.index(a.Task, a.Index)
	})
}

// unused selects the chunk ?2 if no task but ?1 has written it.
const unused = `hash = ?2 AND NOT EXISTS (SELECT 1 FROM chunk_users WHERE hash = ?2 AND task <> ?1)`

var releaseSteps = []string{
	`UPDATE chunk_bytes SET total = total - (SELECT coalesce(sum(length(data)), 0) FROM chunks WHERE ` + unused + `)`,
	`DELETE FROM chunks WHERE ` + unused,
	`DELETE FROM chunk_users WHERE task = ?1 AND hash = ?2`,
}

func (tx txn) annotate(a ledger.Amendment) error {
	var stored []byte
	if err := tx.QueryRow(`SELECT notes FROM tasks WHERE id = ?`, a.Task).Scan(&stored); err != nil || len(a.Notes) == 0 {
		return orNotFound(err)
	}
	if !bytes.Equal(stored, a.OldNotes) && !bytes.Equal(stored, a.Notes) {
		return ledger.ErrChanged
	}
	_, err := tx.Exec(`UPDATE tasks SET notes = ?, barred = barred OR ? WHERE id = ?`, a.Notes, a.Bar, a.Task)
	return err
}

func (tx txn) replaceEntries(id ledger.TaskID, entries []ledger.Replacement) error {
	if len(entries) == 0 {
		return nil
	}
	positions, err := column[int64](tx.Query(`SELECT position FROM entries WHERE task = ? ORDER BY position`, id))
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.Index >= len(positions) {
			return ledger.ErrNotFound
		}
		if _, err := tx.Exec(`UPDATE entries SET entry = ? WHERE position = ?`, e.Entry, positions[e.Index]); err != nil {
			return err
		}
	}
	return nil
}

// Restore implements ledger.Store.
func (s *Store) Restore(ctx context.Context, tasks []ledger.Restored) error {
	return s.write(ctx, func(tx txn) error {
		for _, t := range tasks {
			if err := tx.restore(t); err != nil {
				return err
			}
		}
		return nil
	})
}

func (tx txn) restore(t ledger.Restored) error {
	added, err := changedRow(tx.Exec(`
		INSERT INTO tasks (id, lane, predecessor, status, due, fence, summary, header, notes)
		VALUES (?, '', ?, 'done', 0, 0, ?, ?, ?) ON CONFLICT DO NOTHING`, t.ID, t.Predecessor, t.Summary, t.Header, t.Notes))
	if err != nil || !added {
		return err
	}
	return tx.apply(ledger.Commit{Task: t.ID, Entries: t.Entries, Chunks: t.Chunks, Index: t.Indexes}, 0)
}
