package sqlite

import (
	"context"

	"everyline/ledger"
)

// onlyItsChunks selects the chunks that no task but ?1 has written.
const onlyItsChunks = `hash IN (
	SELECT hash FROM chunk_users AS its
	WHERE task = ?1 AND NOT EXISTS (SELECT 1 FROM chunk_users WHERE hash = its.hash AND task <> ?1))`

var removalSteps = []string{
	`UPDATE chunk_bytes SET total = total - (SELECT coalesce(sum(length(data)), 0) FROM chunks WHERE ` + onlyItsChunks + `)`,
	`DELETE FROM chunks WHERE ` + onlyItsChunks,
	`DELETE FROM chunk_users WHERE task = ?1`,
	`DELETE FROM named_values WHERE task = ?1`,
	`DELETE FROM locks WHERE task = ?1`,
	`DELETE FROM entries WHERE task = ?1`,
	`DELETE FROM tasks WHERE id = ?1`,
}

// Remove implements ledger.Store.
func (s *Store) Remove(ctx context.Context, id ledger.TaskID, indexes []ledger.Name) error {
	return s.erase(ctx, func(tx txn) error {
		for _, step := range removalSteps {
			if _, err := tx.Exec(step, id); err != nil {
				return err
			}
		}
		return tx.unindex(id, indexes)
	})
}
