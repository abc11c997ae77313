package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"math"

	"everyline/ledger"
)

// Commit implements ledger.Store.
func (s *Store) Commit(ctx context.Context, c ledger.Commit) (stopReason string, err error) {
	if c.Status == ledger.Waiting {
		defer s.wake()
	}
	err = s.write(ctx, func(tx txn) error {
		var (
			status            ledger.Status
			due, serial       int64
			stopIsNew, barred bool
		)
		err := tx.QueryRow(`SELECT status, due, serial, stop_reason, stop_is_new, barred FROM tasks WHERE id = ? AND fence = ?`,
			c.Task, c.Fence).Scan(&status, &due, &serial, &stopReason, &stopIsNew, &barred)
		switch {
		case errors.Is(err, sql.ErrNoRows):
			return ledger.ErrLeaseLost
		case err != nil:
			return err
		case c.Serial <= serial:
			return nil
		case status != ledger.Running || due <= tx.now:
			return ledger.ErrLeaseLost
		case c.Sends && barred:
			return ledger.ErrSuperseded
		}

		switch {
		case c.Status == ledger.Running:
			due = tx.now + c.Lease.Milliseconds()
		case stopIsNew || c.Wait == 0:
			due = tx.now
		default:
			due = tx.now + c.Wait.Milliseconds() + 2 // both terms were rounded down
		}
		_, err = tx.Exec(`UPDATE tasks SET status = ?1, due = ?2, serial = ?3, summary = iif(length(?4), ?4, summary) WHERE id = ?5`,
			c.Status, due, c.Serial, c.Summary, c.Task)
		if err != nil {
			return err
		}
		return tx.apply(c, due)
	})
	return stopReason, err
}

func (tx txn) apply(c ledger.Commit, leaseEnd int64) error {
	if err := tx.setLocks(c, leaseEnd); err != nil {
		return err
	}
	if err := tx.charge(c.Charges); err != nil {
		return err
	}
	for _, chunk := range c.Chunks {
		if err := tx.addChunk(c.Task, chunk); err != nil {
			return err
		}
	}
	for _, v := range c.Values {
		if err := tx.setValue(c.Task, v); err != nil {
			return err
		}
	}
	if err := tx.unindex(c.Task, c.Unindex); err != nil {
		return err
	}
	if err := tx.index(c.Task, c.Index); err != nil {
		return err
	}
	return tx.appendLog(c.Task, c.Entries)
}

func (tx txn) index(id ledger.TaskID, indexes []ledger.Name) error {
	for _, name := range indexes {
		if _, err := tx.Exec(`INSERT INTO indexes VALUES (?, ?) ON CONFLICT DO NOTHING`, name, id); err != nil {
			return err
		}
	}
	return nil
}

func (tx txn) unindex(id ledger.TaskID, indexes []ledger.Name) error {
	for _, name := range indexes {
		if _, err := tx.Exec(`DELETE FROM indexes WHERE name = ? AND task = ?`, name, id); err != nil {
			return err
		}
	}
	return nil
}

func (tx txn) setLocks(c ledger.Commit, leaseEnd int64) error {
	for _, name := range c.Unlock {
		if _, err := tx.Exec(`DELETE FROM locks WHERE name = ? AND task = ? AND fence = ?`, name, c.Task, c.Fence); err != nil {
			return err
		}
	}
	for _, name := range c.Locks {
		taken, err := changedRow(tx.Exec(`
			INSERT INTO locks VALUES (?1, ?2, ?3, ?4)
			ON CONFLICT DO UPDATE SET task = ?2, fence = ?3, expires = ?4 WHERE expires <= ?5 OR task = ?2`,
			name, c.Task, c.Fence, leaseEnd, tx.now))
		if err != nil {
			return err
		}
		if !taken {
			return ledger.ErrLocked
		}
	}
	return nil
}

func (tx txn) charge(charges []ledger.Charge) error {
	if len(charges) == 0 {
		return nil
	}
	if _, err := tx.Exec(`DELETE FROM counters WHERE expires <= ?`, tx.now); err != nil {
		return err
	}
	for _, c := range charges {
		expires := int64(math.MaxInt64)
		if !c.Cap.Expires.IsZero() {
			expires = c.Cap.Expires.UnixMilli()
		}
		if expires <= tx.now {
			continue
		}
		var total ledger.Tokens
		err := tx.QueryRow(`
			INSERT INTO counters VALUES (?1, max(?2, 0), ?3)
			ON CONFLICT DO UPDATE SET total = max(total + ?2, 0) RETURNING total`,
			c.Cap.Name, c.Tokens, expires).Scan(&total)
		if err != nil {
			return err
		}
		if c.Checked && total > c.Cap.Limit {
			return &ledger.CapError{Cap: c.Cap}
		}
	}
	return nil
}

func (tx txn) addChunk(id ledger.TaskID, c ledger.Chunk) error {
	if _, err := tx.Exec(`INSERT INTO chunk_users VALUES (?, ?) ON CONFLICT DO NOTHING`, id, c.Hash); err != nil {
		return err
	}
	added, err := changedRow(tx.Exec(`INSERT INTO chunks VALUES (?, ?) ON CONFLICT DO NOTHING`, c.Hash, c.Data))
	if err != nil || !added {
		return err
	}
	var total int64
	if err := tx.QueryRow(`UPDATE chunk_bytes SET total = total + ? RETURNING total`, len(c.Data)).Scan(&total); err != nil {
		return err
	}
	if total > c.Limit {
		return ledger.ErrFull
	}
	return nil
}

func (tx txn) setValue(id ledger.TaskID, v ledger.Value) error {
	if v.Checked {
		var stored []byte
		err := tx.QueryRow(`SELECT data FROM named_values WHERE name = ?`, v.Name).Scan(&stored)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		if !bytes.Equal(stored, v.Old) && !bytes.Equal(stored, v.Data) {
			return ledger.ErrChanged
		}
	}
	_, err := tx.Exec(`INSERT INTO named_values VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET task = ?2, data = ?3`, v.Name, id, v.Data)
	return err
}

// Swap implements ledger.Store.
func (s *Store) Swap(ctx context.Context, name ledger.Name, old, data []byte) error {
	return s.write(ctx, func(tx txn) error {
		return tx.setValue("", ledger.Value{Name: name, Data: data, Checked: true, Old: old})
	})
}

func (tx txn) appendLog(id ledger.TaskID, entries [][]byte) error {
	for _, entry := range entries {
		if _, err := tx.Exec(`INSERT INTO entries (task, entry) VALUES (?, ?)`, id, entry); err != nil {
			return err
		}
	}
	return nil
}

func changedRow(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}
