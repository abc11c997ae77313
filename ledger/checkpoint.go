package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// CheckpointID is the first 128 bits of the SHA-256 of a checkpoint's stored
// form, in hexadecimal.
type CheckpointID string

// Checkpoint is an immutable statement of where a task stood. Its slices and
// maps must not be modified.
type Checkpoint struct {
	ID      CheckpointID   `json:"id,omitempty"`
	Task    TaskID         `json:"task"`
	Parents []CheckpointID `json:"parents"`
	Edge    Edge           `json:"edge"`
	World   World          `json:"world"`
	Reason  string         `json:"reason,omitempty"`
	// Branch is set if the parents are in other tasks.
	Branch *Branch `json:"branch,omitempty"`
	// Clock is above that of every parent, and 0 at the start.
	Clock  int64     `json:"clock"`
	At     time.Time `json:"at"`
	Inputs `json:"inputs"`
	// Changed names the inputs that differ from the first parent's, as Diff does.
	Changed []string `json:"changed"`
	Budget  Tokens   `json:"budget"`
	Spent   Tokens   `json:"spent"` // by this task
	// Effects are all the task's own effects so far; Unresolved, those whose
	// outcome is unknown.
	Effects    []Key `json:"effects"`
	Unresolved []Key `json:"unresolved,omitempty"`
}

// storedCheckpoint is the data of EventCheckpoint. In place of its items it has
// those that differ from the checkpoint before it in the log.
type storedCheckpoint struct {
	Checkpoint
	ItemPatch map[string]string `json:"item_patch,omitempty"`
}

// Checkpoint records a child of the task's current checkpoint. If change is not
// nil, it edits a copy of the inputs that the edge lets the child inherit. A
// Revision that leaves the goal as it is, as when a worker repeats one after a
// crash, is recorded as Continue.
func (r *Run) Checkpoint(ctx context.Context, edge Edge, reason string, change func(*Inputs)) (Checkpoint, error) {
	r.checkpointing.Lock()
	defer r.checkpointing.Unlock()

	c, parent := r.nextCheckpoint(edge, reason)
	c.Parents, c.Inputs = []CheckpointID{parent.ID}, edgeRules[edge].inherit(parent.Inputs).edited(change)
	if c.Changed = c.changedFrom(parent.Inputs); edge == Revision && c.Goal == parent.Goal {
		c.Edge = Continue
	}
	if err := checkEdge(c, []Checkpoint{parent}); err != nil {
		return Checkpoint{}, fmt.Errorf("checkpoint: %w", err)
	}
	c, d, err := seal(c, parent)
	if err == nil {
		err = r.write(ctx, write{drafts: []draft{d}})
	}
	if err != nil {
		return Checkpoint{}, fmt.Errorf("checkpoint: %w", err)
	}
	return c, nil
}

// Current returns the task's latest checkpoint.
func (r *Run) Current() Checkpoint {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.view.current()
}

// nextCheckpoint returns a checkpoint without parents or inputs, and the current one.
func (r *Run) nextCheckpoint(edge Edge, reason string) (c, current Checkpoint) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c = Checkpoint{
		Task: r.task.ID, Edge: edge, World: r.task.World, Reason: reason, At: now(), Budget: r.task.Budget, Spent: r.view.spent,
	}
	c.Effects, c.Unresolved = r.view.effectKeys()
	current = r.view.current()
	c.follow(current)
	return c, current
}

// follow puts c after an earlier checkpoint, whatever this machine's clock says.
func (c *Checkpoint) follow(earlier Checkpoint) {
	c.Clock = max(c.Clock, earlier.Clock+1)
	if c.At.Before(earlier.At) {
		c.At = earlier.At
	}
}

func startCheckpoint(t Task) Checkpoint {
	return Checkpoint{
		Task: t.ID, Edge: Start, World: t.World, At: t.Created, Budget: t.Budget,
		Parents: []CheckpointID{}, Changed: []string{}, Effects: []Key{},
	}
}

// seal gives c its ID. The event holds the ID as its key and the rest as its data.
func seal(c, previous Checkpoint) (Checkpoint, draft, error) {
	stored := storedCheckpoint{Checkpoint: c, ItemPatch: itemPatch(previous.Items, c.Items)}
	stored.Items = nil
	data, err := json.Marshal(stored)
	if err != nil {
		return c, draft{}, err
	}
	c.ID = checkpointID(data)
	d, err := newDraft(EventCheckpoint, Key(c.ID), json.RawMessage(data))
	return c, d, err
}

func checkpointID(data []byte) CheckpointID { return CheckpointID(hashOf(data)[:32]) }

func (v *view) applyCheckpoint(e Event) error {
	stored, err := dataOf[storedCheckpoint](e)
	if err != nil {
		return err
	}
	c := stored.Checkpoint
	if c.ID = checkpointID(e.Data); Key(c.ID) != e.Key {
		return fmt.Errorf("%w: checkpoint %s", ErrDigest, e.Key)
	}
	c.Items = patchedItems(v.current().Items, stored.ItemPatch)
	v.checkpoints = append(v.checkpoints, c)
	if c.Branch != nil {
		v.fork, v.forkedUnder = &c, v.claimed
	}
	return nil
}

// current returns the zero Checkpoint before the start.
func (v *view) current() Checkpoint {
	if len(v.checkpoints) == 0 {
		return Checkpoint{}
	}
	return v.checkpoints[len(v.checkpoints)-1]
}

func (v *view) effectKeys() (all, unresolved []Key) {
	all = []Key{}
	for _, e := range v.effects {
		all = append(all, e.Key)
		if e.State == Unknown {
			unresolved = append(unresolved, e.Key)
		}
	}
	return all, unresolved
}

func (v *view) recoveryReason() string {
	const reason = "the previous worker's lease expired"
	if _, unresolved := v.effectKeys(); len(unresolved) > 0 {
		return fmt.Sprintf("%s; unresolved effects: %q", reason, unresolved)
	}
	return reason
}
