package ledger

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"sync/atomic"
	"time"
)

// TaskID names a task. It is URL-safe, holds 65 random bits, and sorts by
// creation time.
type TaskID string

var taskIDForm = regexp.MustCompile(`^[0-9a-z]{24}$`)

// Valid reports whether the id has the form of one.
func (id TaskID) Valid() bool { return taskIDForm.MatchString(string(id)) }

// Kind is the caller's name for a type of task, such as "review".
type Kind string

// Subject is what a task is about, such as "owner/repo#12".
type Subject string

// Tenant is whom a task is run for, such as one installation of an App.
type Tenant string

// Key is a stable name that the caller chooses.
type Key string

// Outcome is the caller's word for how a task ended.
type Outcome string

// Tokens counts model tokens.
type Tokens = int64

// World says whether a task's effects are real.
type World string

// The worlds.
const (
	Live    World = "live"
	Fixture World = "fixture"
)

// Lane is a queue. There are two, so that a stop never waits behind reviews.
type Lane string

// The lanes.
const (
	Work    Lane = "work"
	Control Lane = "control"
)

// Status is where a task stands.
type Status string

// The statuses.
const (
	Queued      Status = "queued"
	Running     Status = "running"
	Waiting     Status = "waiting" // deferred
	Done        Status = "done"
	Interrupted Status = "interrupted" // made by Begin, and left unfinished by its holder
)

// MaxRequest is the most bytes that Spec.Request may have.
const MaxRequest = 1 << 20

// Spec describes a task to create.
type Spec struct {
	// Key identifies the trigger, such as a webhook delivery.
	Key     Key     `json:"key,omitempty"`
	Kind    Kind    `json:"kind"`
	Lane    Lane    `json:"lane"` // default Work
	Tenant  Tenant  `json:"tenant,omitempty"`
	Repo    string  `json:"repo,omitempty"`
	Subject Subject `json:"subject,omitempty"`
	World   World   `json:"world"` // default Live
	// Budget is all that the task may spend; with 0 it can spend nothing.
	Budget  Tokens          `json:"budget"`
	Request json.RawMessage `json:"request,omitempty"`
}

// Task is a task and its present state.
type Task struct {
	ID TaskID `json:"task"`
	Spec
	// Predecessor is the previous task of the same Subject, Kind and World.
	// It may have been removed.
	Predecessor TaskID    `json:"predecessor,omitempty"`
	Status      Status    `json:"status"`
	Outcome     Outcome   `json:"outcome,omitempty"`
	Created     time.Time `json:"created"`
	Updated     time.Time `json:"updated"`
	WaitUntil   time.Time `json:"wait_until,omitzero"`
	WaitReason  string    `json:"wait_reason,omitempty"`
	StopReason  string    `json:"stop_reason,omitempty"`
	Spent       Tokens    `json:"spent"` // by this task alone
	// Branch is set once the task has forked.
	Branch *Branch `json:"branch,omitempty"`
	Marks  []Mark  `json:"marks,omitempty"`
	// Imported is when the task came from an archive. Whatever its World, it is
	// then only history.
	Imported time.Time `json:"imported,omitzero"`
}

// complete fills in the defaults and checks the result.
func (s Spec) complete() (Spec, error) {
	if s.Lane == "" {
		s.Lane = Work
	}
	if s.World == "" {
		s.World = Live
	}
	switch {
	case s.Kind == "":
		return s, errors.New("a task needs a kind")
	case s.World != Live && s.World != Fixture:
		return s, fmt.Errorf("unknown world %q", s.World)
	case s.Budget < 0:
		return s, fmt.Errorf("the budget %d is negative", s.Budget)
	case len(s.Request) > MaxRequest:
		return s, fmt.Errorf("the request has %d bytes; the limit is %d", len(s.Request), MaxRequest)
	}
	return s, s.Lane.check()
}

func (l Lane) check() error {
	if l != Work && l != Control {
		return fmt.Errorf("unknown lane %q", l)
	}
	return nil
}

// lastMicro keeps the IDs of one process in order when its clock stands still
// or steps back.
var lastMicro atomic.Int64

// A TaskID is 11 digits of microseconds and 13 random ones, in base 32.
const (
	idDigits   = "0123456789abcdefghjkmnpqrstvwxyz"
	timeDigits = 11
)

func newTaskID(at time.Time) TaskID {
	var micro int64
	for {
		last := lastMicro.Load()
		micro = max(at.UnixMicro(), last+1)
		if lastMicro.CompareAndSwap(last, micro) {
			break
		}
	}
	var random [13]byte
	_, _ = rand.Read(random[:]) // never fails
	for i, b := range random {
		random[i] = idDigits[b%32]
	}
	return timePrefix(micro) + TaskID(random[:])
}

func timePrefix(micro int64) TaskID {
	var prefix [timeDigits]byte
	for i := range timeDigits {
		prefix[timeDigits-1-i] = idDigits[micro>>(5*i)&31]
	}
	return TaskID(prefix[:])
}

// firstIDAfter is above the IDs of the tasks that were created until at.
func firstIDAfter(at time.Time) TaskID { return timePrefix(max(at.UnixMicro(), 0) + 1) }

// now is the time as it reads back from a stored record.
func now() time.Time { return time.Now().UTC() }
