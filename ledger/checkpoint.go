package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// CheckpointID is the first 128 bits of the SHA-256 of a checkpoint's stored
// form, in hexadecimal.
type CheckpointID string

// Edge says why a checkpoint follows its parents.
type Edge string

// The edges.
const (
	Start          Edge = "start"    // the root of a task
	Continue       Edge = "continue" // ordinary progress
	Retry          Edge = "retry"    // again, from before anything was sent
	Recovery       Edge = "recovery" // a worker died
	Handoff        Edge = "handoff"  // another model took over
	Revision       Edge = "revision" // the goal changed
	Rework         Edge = "rework"   // review feedback
	Replay         Edge = "replay"
	Counterfactual Edge = "counterfactual"
	Merge          Edge = "merge"
)

// edgeWorlds lists the worlds in which each edge may extend a task.
var edgeWorlds = map[Edge][]World{
	Continue:       {Live, Fixture},
	Retry:          {Live, Fixture},
	Recovery:       {Live, Fixture},
	Handoff:        {Live, Fixture},
	Revision:       {Live, Fixture},
	Rework:         {Live, Fixture},
	Merge:          {Live, Fixture},
	Replay:         {Fixture},
	Counterfactual: {Fixture},
}

// Inputs refers to what a task is working from, by object id, hash or name.
type Inputs struct {
	Goal         string   `json:"goal,omitempty"`
	Context      string   `json:"context,omitempty"`
	Workspace    string   `json:"workspace,omitempty"`
	Plan         string   `json:"plan,omitempty"`
	Evidence     string   `json:"evidence,omitempty"`
	Policy       string   `json:"policy,omitempty"`
	Model        string   `json:"model,omitempty"`
	Checks       string   `json:"checks,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
}

// changedFrom gives the JSON names of the inputs that differ.
func (in Inputs) changedFrom(old Inputs) []string {
	changed := []string{}
	note := func(name string, differs bool) {
		if differs {
			changed = append(changed, name)
		}
	}
	note("goal", in.Goal != old.Goal)
	note("context", in.Context != old.Context)
	note("workspace", in.Workspace != old.Workspace)
	note("plan", in.Plan != old.Plan)
	note("evidence", in.Evidence != old.Evidence)
	note("policy", in.Policy != old.Policy)
	note("model", in.Model != old.Model)
	note("checks", in.Checks != old.Checks)
	note("capabilities", !slices.Equal(in.Capabilities, old.Capabilities))
	return changed
}

// Checkpoint is an immutable statement of where a task stood.
type Checkpoint struct {
	ID      CheckpointID   `json:"id,omitempty"`
	Task    TaskID         `json:"task"`
	Parents []CheckpointID `json:"parents"`
	Edge    Edge           `json:"edge"`
	World   World          `json:"world"`
	Reason  string         `json:"reason,omitempty"`
	// Clock is one more than the parent's, and 0 at the start.
	Clock  int64     `json:"clock"`
	At     time.Time `json:"at"`
	Inputs `json:"inputs"`
	// Changed names the inputs that differ from the parent's.
	Changed []string `json:"changed"`
	Budget  Tokens   `json:"budget"`
	Spent   Tokens   `json:"spent"`
	// Effects are all the task's effects so far; Unresolved, those whose
	// outcome is unknown.
	Effects    []Key `json:"effects"`
	Unresolved []Key `json:"unresolved,omitempty"`
}

// Checkpoint records a child of the task's current checkpoint. If change is not
// nil, it edits a copy of the parent's inputs.
func (r *Run) Checkpoint(ctx context.Context, edge Edge, reason string, change func(*Inputs)) (Checkpoint, error) {
	if world := r.Task().World; !slices.Contains(edgeWorlds[edge], world) {
		return Checkpoint{}, fmt.Errorf("checkpoint: the edge %q cannot extend a %s task", edge, world)
	}
	r.checkpointing.Lock()
	defer r.checkpointing.Unlock()

	r.mu.Lock()
	parent := r.view.checkpoints[len(r.view.checkpoints)-1]
	c := Checkpoint{
		Task: r.task.ID, Parents: []CheckpointID{parent.ID}, Edge: edge, World: r.task.World, Reason: reason,
		Clock: parent.Clock + 1, At: now(), Inputs: parent.Inputs, Budget: r.task.Budget, Spent: r.view.spent,
	}
	c.Effects, c.Unresolved = r.view.effectKeys()
	r.mu.Unlock()

	c.Capabilities = slices.Clone(c.Capabilities)
	if change != nil {
		change(&c.Inputs)
	}
	c.Changed = c.changedFrom(parent.Inputs)
	c, d, err := r.ledger.seal(c)
	if err == nil {
		err = r.write(ctx, write{drafts: []draft{d}})
	}
	if err != nil {
		return Checkpoint{}, fmt.Errorf("checkpoint: %w", err)
	}
	return c, nil
}

func startCheckpoint(t Task) Checkpoint {
	return Checkpoint{
		Task: t.ID, Edge: Start, World: t.World, At: t.Created, Budget: t.Budget,
		Parents: []CheckpointID{}, Changed: []string{}, Effects: []Key{},
	}
}

// seal gives c its ID. The event holds the ID as its key and the rest as its data.
func (l *Ledger) seal(c Checkpoint) (Checkpoint, draft, error) {
	data, err := json.Marshal(c)
	if err != nil {
		return c, draft{}, err
	}
	c.ID = checkpointID(data)
	d, err := newDraft(l, EventCheckpoint, Key(c.ID), json.RawMessage(data))
	return c, d, err
}

func checkpointID(data []byte) CheckpointID { return CheckpointID(hashOf(data)[:32]) }

func (v *view) applyCheckpoint(e Event) error {
	c, err := dataOf[Checkpoint](e)
	if err != nil {
		return err
	}
	if c.ID = checkpointID(e.Data); Key(c.ID) != e.Key {
		return fmt.Errorf("checkpoint %s does not match its id", e.Key)
	}
	v.checkpoints = append(v.checkpoints, c)
	return nil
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
