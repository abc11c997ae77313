package redis

import (
	"context"
	"strconv"

	"everyline/ledger"
)

// Commit implements ledger.Store.
func (s *Store) Commit(ctx context.Context, commit ledger.Commit) (stopReason string, err error) {
	reply, err := s.run(ctx, commitScript, commitCall(commit)).StringSlice()
	if err != nil {
		return "", err
	}
	switch verdict, detail := reply[0], reply[1]; verdict {
	case "ok":
		return detail, nil
	case "cap":
		i, err := strconv.Atoi(detail)
		if err != nil {
			return "", err
		}
		return "", &ledger.CapError{Cap: commit.Charges[i].Cap}
	default:
		return "", refusals[verdict]
	}
}

func commitCall(commit ledger.Commit) *call {
	c := &call{}
	c.task(commit.Task)
	c.number(int64(commit.Fence))
	c.number(commit.Serial)
	c.number(commit.Lease.Milliseconds())
	c.text(string(commit.Status))
	c.number(commit.Wait.Milliseconds())
	c.bytes(commit.Summary)
	c.optionalLane(commit.Lane)
	list(c, commit.Entries, c.bytes)
	c.flag(commit.Sends)
	keyList(c, commit.Index, indexKey)
	keyList(c, commit.Unindex, indexKey)
	keyList(c, commit.Unlock, lockKey)
	keyList(c, commit.Locks, lockKey)
	list(c, commit.Values, func(v ledger.Value) {
		c.key(valueKey(v.Name))
		c.bytes(v.Data)
		if c.flag(v.Checked) {
			c.bytes(v.Old)
		}
	})
	list(c, commit.Chunks, c.chunk)
	list(c, commit.Charges, func(charge ledger.Charge) {
		c.key(counterKey(charge.Cap.Name))
		c.number(charge.Tokens)
		c.flag(charge.Checked)
		c.number(charge.Cap.Limit)
		if c.flag(!charge.Cap.Expires.IsZero()) {
			c.number(charge.Cap.Expires.UnixMilli())
		}
	})
	return c
}

// Swap implements ledger.Store.
func (s *Store) Swap(ctx context.Context, name ledger.Name, old, data []byte) error {
	c := &call{}
	c.key(valueKey(name))
	c.bytes(old)
	c.bytes(data)
	swapped, err := s.run(ctx, swapScript, c).Bool()
	if err == nil && !swapped {
		return ledger.ErrChanged
	}
	return err
}
