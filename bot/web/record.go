package web

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"everyline/agents/coding"
	"everyline/bot/github"
	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
)

// A page asks for its files one by one, so a task's log is kept for a moment.
const (
	recordLife      = time.Minute
	mostRecordBytes = 128 << 20
)

// record is one version of a task, read from its log. It is shared between requests, and never changed.
type record struct {
	runs.Account
	request task.Request
	// withheld says that the task made or started from a quarantined candidate, whose contents its turns would give away.
	withheld bool
	bytes    int
	read     time.Time

	measured memo[digest.Digest]
	contents memo[*contents]
	threads  memo[[]thread]
}

func versionOf(t ledger.Task) string {
	return fmt.Sprintf("%s-%d-%d-%t", t.Status, t.Updated.UnixNano(), len(t.Marks), t.StopReason != "")
}

func newRecord(a runs.Account) *record {
	rec := &record{Account: a, read: time.Now(), withheld: a.Outcome == ledger.Outcome(coding.Quarantined) || a.Candidate != nil && quarantined(a.Candidate.Result)}
	_ = json.Unmarshal(a.Request, &rec.request) // the server's own tasks have requests of other kinds
	if rec.request.Pull.Repo.Key() != a.Repo {
		rec.request.Pull = github.PullRef{} // access is checked for a.Repo alone, and an archive can say anything
	}
	for _, event := range a.Events {
		rec.bytes += len(event.Data)
		if c := valueOf(task.Candidates, event); c != nil && quarantined(c.Result) {
			rec.withheld = true
		}
	}
	return rec
}

func quarantined(r coding.Result) bool { return r.Status == coding.Quarantined || len(r.Held()) > 0 }

// valueOf returns an event's value if it is of the topic and can be read, and otherwise nil.
func valueOf[T any](topic ledger.Topic[T], event ledger.Event) *T {
	value, _ := runs.Latest(topic, []ledger.Event{event})
	return value
}

// memo is a value that is worked out when it is first needed. A failure is not kept.
type memo[T any] struct {
	mu    sync.Mutex
	value *T
}

func (m *memo[T]) get(work func() (T, error)) (T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.value == nil {
		value, err := work()
		if err != nil {
			return value, err
		}
		m.value = &value
	}
	return *m.value, nil
}

type recordCache struct {
	mu   sync.Mutex
	held []*record // oldest first
}

// record returns the record of a task that the visitor may read, as it was last read if the task has not moved on.
func (v visit) record(id ledger.TaskID) (*record, error) {
	t, err := v.task(id)
	if err != nil {
		return nil, err
	}
	if rec := v.records.find(t); rec != nil {
		return rec, nil
	}
	return v.records.read(v.ctx(), v.engine, t)
}

func (c *recordCache) read(ctx context.Context, engine *task.Engine, t ledger.Task) (*record, error) {
	account, err := runs.AccountOf(ctx, engine.Ledger, t.ID)
	if err != nil {
		return nil, err
	}
	rec := newRecord(account)
	if assignment, _ := runs.Latest(task.Assignments, rec.Events); assignment != nil && !rec.withheld {
		seed, err := engine.Seed(ctx, *assignment)
		if err != nil {
			return nil, err
		}
		rec.withheld = quarantined(seed.Result)
	}
	c.add(rec)
	return rec, nil
}

func (c *recordCache) find(t ledger.Task) *record {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, rec := range c.held {
		if rec.ID == t.ID && versionOf(rec.Task) == versionOf(t) {
			return rec
		}
	}
	return nil
}

func (c *recordCache) add(rec *record) {
	id, read := rec.ID, rec.read // the timer must not keep the record alive
	time.AfterFunc(recordLife, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.held = slices.DeleteFunc(c.held, func(old *record) bool { return old.ID == id && old.read.Equal(read) })
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = slices.DeleteFunc(c.held, func(old *record) bool { return old.ID == id })
	total := rec.bytes
	for i, old := range slices.Backward(c.held) {
		if total += old.bytes; total > mostRecordBytes {
			c.held = slices.Delete(c.held, 0, i+1)
			break
		}
	}
	c.held = append(c.held, rec)
}
