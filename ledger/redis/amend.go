package redis

import (
	"context"

	"everyline/ledger"
)

// Amend implements ledger.Store.
func (s *Store) Amend(ctx context.Context, a ledger.Amendment) error {
	c := &call{}
	c.task(a.Task)
	c.bytes(a.OldNotes)
	c.bytes(a.Notes)
	c.flag(a.Bar)
	list(c, a.Entries, func(e ledger.Replacement) {
		c.number(int64(e.Index))
		c.bytes(e.Entry)
	})
	keyList(c, a.Unset, valueKey)
	keyList(c, a.Release, chunkKey)
	keyList(c, a.Unindex, indexKey)
	keyList(c, a.Index, indexKey)
	return verdictOf(s.run(ctx, amendScript, c).Text())
}

// Restore implements ledger.Store.
func (s *Store) Restore(ctx context.Context, tasks []ledger.Restored) error {
	c := &call{}
	c.key(chunkUsersKey, chunkBytesKey)
	list(c, tasks, func(t ledger.Restored) {
		c.key(taskKey(t.ID), logKey(t.ID), chunksKey(t.ID))
		c.text(string(t.ID))
		c.text(string(t.Predecessor))
		c.bytes(t.Header)
		c.bytes(t.Summary)
		c.bytes(t.Notes)
		list(c, t.Entries, c.bytes)
		keyList(c, t.Indexes, indexKey)
		list(c, t.Chunks, c.chunk)
	})
	return verdictOf(s.run(ctx, restoreScript, c).Text())
}

// refusals are the errors for the words with which a script turns a write down.
var refusals = map[string]error{
	"lost": ledger.ErrLeaseLost, "locked": ledger.ErrLocked, "full": ledger.ErrFull,
	"changed": ledger.ErrChanged, "barred": ledger.ErrSuperseded, "unknown": ledger.ErrNotFound,
}

func verdictOf(verdict string, err error) error {
	if err != nil {
		return err
	}
	return refusals[verdict]
}
