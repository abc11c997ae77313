package ledger

import (
	"context"
	"errors"
	"time"
)

// Store is the storage behind a Ledger. It treats headers, summaries, entries,
// values and chunks as opaque bytes, and times leases by its own clock.
//
// Each write is atomic and durable. Repeating one, as a client does when a
// reply is lost, has no further effect and succeeds.
type Store interface {
	// Create stores a task, unless its key is taken. The result's ID is that
	// of the task that has the key.
	Create(ctx context.Context, t NewTask) (Created, error)
	// Next blocks until a task of the lane is due, and names it. A task is due
	// when it is new, its wait is over, or its lease has expired.
	Next(ctx context.Context, lane Lane) (TaskID, error)
	// Acquire leases a task that is due and returns its next fence, or 0 if
	// it is not due.
	Acquire(ctx context.Context, a Acquisition) (Fence, error)
	// Commit applies c and extends the lease, and returns the task's stop
	// reason, if any. It changes nothing when it returns ErrLeaseLost,
	// ErrLocked, ErrFull, ErrChanged, ErrSuperseded or a *CapError.
	Commit(ctx context.Context, c Commit) (stopReason string, err error)
	// Stop stores the first stop reason of an unfinished task, and makes the
	// task due if it is waiting or its present holder goes on to defer it.
	// It returns ErrNotFound for an unknown task.
	Stop(ctx context.Context, id TaskID, reason string) error
	// Remove deletes a task that has ended, takes it out of the indexes, and
	// frees its key. A value goes with the last task that set it, and a chunk
	// with the last of the tasks that committed it.
	Remove(ctx context.Context, id TaskID, indexes []Name) error
	// Swap sets a value that belongs to no task, or returns ErrChanged if it is
	// not old. An empty old stands for no value.
	Swap(ctx context.Context, name Name, old, data []byte) error
	// Amend changes a task without its lease. It changes nothing when it
	// returns ErrNotFound or ErrChanged.
	Amend(ctx context.Context, a Amendment) error
	// Restore stores those of the tasks that it does not have, as Done and with
	// no key. It changes nothing when it returns ErrFull.
	Restore(ctx context.Context, tasks []Restored) error

	// Rows returns those of the tasks that exist, in the order given.
	Rows(ctx context.Context, ids []TaskID) ([]Row, error)
	// Index returns an index's greatest IDs, descending. If before is not
	// empty, they are all less than it.
	Index(ctx context.Context, index Name, before TaskID, limit int) ([]TaskID, error)
	// Depth counts a lane's unfinished tasks.
	Depth(ctx context.Context, lane Lane) (int64, error)
	// Log returns a task's entries in order.
	Log(ctx context.Context, id TaskID) ([][]byte, error)
	// Value returns a named value, or ErrNotFound.
	Value(ctx context.Context, name Name) ([]byte, error)
	// Chunk returns a chunk's data, or ErrNotFound.
	Chunk(ctx context.Context, hash Hash) ([]byte, error)
	// Counter returns a counter's total; 0 if it is unknown or has expired.
	Counter(ctx context.Context, name Key) (Tokens, error)
	// ChunkBytes returns the size of all chunks.
	ChunkBytes(ctx context.Context) (int64, error)
	// Catalogue names every task and every index, in no order, without relying
	// on any index. It takes time in proportion to the store's size.
	Catalogue(ctx context.Context) ([]TaskID, []Name, error)

	Ping(ctx context.Context) error
	Close() error
}

// KeyRetention is the least time for which a Store remembers the key of a task
// that is not removed.
const KeyRetention = 14 * 24 * time.Hour

// ErrLocked is a Store's answer to a Commit that names another holder's lock.
var ErrLocked = errors.New("the lock is held")

// Fence is a fencing token: the number of leases that a task has had.
type Fence int64

// Name names an index or a value in a Store.
type Name string

// Hash is a SHA-256 sum in hexadecimal.
type Hash string

// NewTask is the argument of Store.Create.
type NewTask struct {
	ID  TaskID
	Key Key // empty for a task without one
	// Lane is the queue to join. If it is empty the task is never queued, and
	// is created Running under fence 1, for the length of Lease.
	Lane  Lane
	Lease time.Duration
	// Line, unless empty, names a value that holds the ID of the task's
	// predecessor and is replaced by its own.
	Line    Name
	Indexes []Name
	Header  []byte // never changes
	Summary []byte // replaced by commits
	Entry   []byte // the first of the log
}

// Created is the result of Store.Create.
type Created struct {
	ID          TaskID
	Predecessor TaskID // set only if ID is the new task's
}

// Acquisition is the argument of Store.Acquire.
type Acquisition struct {
	Task  TaskID
	Lane  Lane
	Lease time.Duration
	Nonce string // tells a repeated request from a rival's
}

// Commit is one fenced write. It is refused with ErrLeaseLost unless the task
// is Running under Fence and that lease has not expired.
type Commit struct {
	Task  TaskID
	Lane  Lane // empty for a task that is not queued
	Fence Fence
	// Serial rises with each commit under one fence, from 1. A commit whose
	// serial is not above the last one applied is a repeat.
	Serial int64
	Lease  time.Duration

	Entries [][]byte
	Summary []byte // empty keeps the stored one
	Values  []Value
	Chunks  []Chunk
	Charges []Charge
	Index   []Name // indexes that the task joins
	Unindex []Name // indexes that the task leaves
	// Sends refuses the commit with ErrSuperseded if the task is barred.
	Sends bool

	Locks  []Key // taken or kept, until the lease's new end
	Unlock []Key // given up, before Locks are taken

	// Status is Running to keep the lease, Waiting to give the task back until
	// Wait has passed, or Done to take it off its queue.
	Status Status
	Wait   time.Duration
}

// Value is the latest data under a name.
type Value struct {
	Name Name
	Data []byte
	// Checked refuses the commit with ErrChanged unless the value is Old. An
	// empty Old stands for no value.
	Checked bool
	Old     []byte
}

// Amendment is the argument of Store.Amend.
type Amendment struct {
	Task TaskID
	// Notes, unless empty, replaces the task's notes, which must be OldNotes.
	// With Bar, the task is barred from then on.
	OldNotes, Notes []byte
	Bar             bool

	Entries []Replacement
	Unset   []Name // values to delete, if the task was the last to set them
	Release []Hash // chunks that the task no longer uses
	Index   []Name
	Unindex []Name
}

// Replacement is a new entry for a place in a log.
type Replacement struct {
	Index int // from 0
	Entry []byte
}

// Restored is a whole task from another store.
type Restored struct {
	ID, Predecessor        TaskID
	Header, Summary, Notes []byte
	Entries                [][]byte
	Chunks                 []Chunk
	Indexes                []Name
}

// Chunk is a piece of a large value. One that is already stored only gains a user.
type Chunk struct {
	Hash Hash
	Data []byte
	// Limit refuses the commit with ErrFull if storing this chunk would take
	// the size of all chunks above it.
	Limit int64
}

// Charge adds to the counter of a Cap. A counter never falls below 0, and ends
// at the Expires of the charge that created it. A charge whose Expires has
// passed is skipped.
type Charge struct {
	Cap    Cap
	Tokens Tokens
	// Checked refuses the commit with a *CapError if the total would pass
	// Cap.Limit.
	Checked bool
}

// Row is a stored task.
type Row struct {
	ID          TaskID
	Header      []byte
	Summary     []byte
	Notes       []byte // empty until an Amendment sets them
	Predecessor TaskID
	Status      Status // never Interrupted
	Queued      bool   // it was created with a lane
	Leased      bool   // it is Running and the lease has not expired
	StopReason  string
}
