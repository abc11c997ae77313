// Package runs reads run trees: the account of a task, its tree, and the comparison of two branches. It returns
// values, which the terminal and the run pages render. Their text comes from repositories and models, and is not
// trusted. An unknown task is ledger.ErrNotFound.
//
// It also says which of the ledger's data the tasks still need.
package runs

import (
	"context"
	"slices"
	"time"

	"everyline/agents/llm"
	"everyline/bot/task"
	"everyline/ledger"
)

// Tree is all the tasks that forks have joined to one.
type Tree struct {
	// Task is the one that was asked for.
	Task ledger.TaskID `json:"task"`
	// Final is the task whose account is the tree's, if there is one: the latest live task that is not marked
	// invalid, abandoned or superseded, once it is done. A branch that was refused before it did anything does not count.
	Final ledger.TaskID `json:"final,omitempty"`
	// Branches and Checkpoints have parents before their children.
	Branches    []Node              `json:"branches"`
	Checkpoints []ledger.Checkpoint `json:"checkpoints"`
	// Effects do not branch. Each appears once, the unresolved first.
	Effects []ledger.EffectState `json:"effects"`
	Cost    Cost                 `json:"cost"`

	steps map[ledger.TaskID][]ledger.Checkpoint
}

// Node is one task of a tree. Its Spent and Usage are its own.
type Node struct {
	ledger.Task
	// Difference is how its first inputs differ from its parent's. It is computed, and belongs beside any Label.
	Difference []ledger.Difference `json:"difference,omitempty"`
	Model      string              `json:"model,omitempty"`
	Usage      llm.Usage           `json:"usage"`
}

// Label returns a person's name for the branch: that of its latest mark with one, or else that of its fork.
func (b Node) Label() string {
	for _, m := range slices.Backward(b.Marks) {
		if m.Label != "" {
			return m.Label
		}
	}
	if b.Branch != nil {
		return b.Branch.Label
	}
	return ""
}

// Cost is the tokens of a tree, with shared work counted once.
type Cost struct {
	Live     ledger.Tokens `json:"live"`
	Fixtures ledger.Tokens `json:"fixtures"`
	Total    ledger.Tokens `json:"total"`
}

// TreeOf reads the tree of a task.
func TreeOf(ctx context.Context, l *ledger.Ledger, id ledger.TaskID) (Tree, error) {
	tasks, err := l.Tree(ctx, id)
	if err != nil {
		return Tree{}, err
	}
	return newGraph(tasks).tree(id), nil
}

// Node returns one task of the tree.
func (t Tree) Node(id ledger.TaskID) (Node, bool) {
	if i := slices.IndexFunc(t.Branches, func(b Node) bool { return b.ID == id }); i >= 0 {
		return t.Branches[i], true
	}
	return Node{}, false
}

// Steps returns a task's checkpoints from where it forked. Those before that belong to no path.
func (t Tree) Steps(id ledger.TaskID) []ledger.Checkpoint { return slices.Clip(t.steps[id]) }

// graph is the checkpoints of some tasks, by id.
type graph struct {
	tasks  ledger.Tree
	points map[ledger.CheckpointID]ledger.Checkpoint
}

func newGraph(tasks ledger.Tree) graph {
	g := graph{tasks, map[ledger.CheckpointID]ledger.Checkpoint{}}
	for _, h := range tasks {
		for _, c := range h.Checkpoints {
			g.points[c.ID] = c
		}
	}
	return g
}

func (g graph) tree(id ledger.TaskID) Tree {
	t := Tree{Task: id, Final: g.final(), Effects: g.tasks.Effects(), steps: map[ledger.TaskID][]ledger.Checkpoint{}}
	for _, h := range g.tasks {
		t.steps[h.Task.ID] = h.Checkpoints[max(slices.IndexFunc(h.Checkpoints, func(c ledger.Checkpoint) bool { return c.Branch != nil }), 0):]
		t.Branches, t.Checkpoints = append(t.Branches, g.node(h)), append(t.Checkpoints, h.Checkpoints...)
		if t.Cost.Total += h.Task.Spent; h.Task.World == ledger.Live {
			t.Cost.Live += h.Task.Spent
		}
	}
	t.Cost.Fixtures = t.Cost.Total - t.Cost.Live
	return t
}

func (g graph) node(h ledger.History) Node {
	latest, _ := h.Checkpoint("")
	b := Node{Task: h.Task, Model: latest.Model, Usage: task.UsageOf(h.Events)}
	for _, c := range h.Checkpoints {
		if parent, found := g.parent(c); found && c.Branch != nil {
			b.Difference = c.Diff(parent.Inputs)
		}
	}
	return b
}

// parent returns a checkpoint's first parent, unless it has none or that has been removed.
func (g graph) parent(c ledger.Checkpoint) (ledger.Checkpoint, bool) {
	if len(c.Parents) == 0 {
		return ledger.Checkpoint{}, false
	}
	parent, found := g.points[c.Parents[0]]
	return parent, found
}

// ancestry returns a checkpoint and all that it descends from.
func (g graph) ancestry(id ledger.CheckpointID) map[ledger.CheckpointID]bool {
	found := map[ledger.CheckpointID]bool{}
	for queue := []ledger.CheckpointID{id}; len(queue) > 0; queue = queue[1:] {
		if c, exists := g.points[queue[0]]; exists && !found[c.ID] {
			found[c.ID], queue = true, append(queue, c.Parents...)
		}
	}
	return found
}

func (g graph) final() ledger.TaskID {
	var latest ledger.Task
	var since time.Time
	for _, h := range g.tasks {
		t, joined := h.Task, h.Task.Created
		if at := slices.IndexFunc(h.Checkpoints, func(c ledger.Checkpoint) bool { return c.Branch != nil }); at >= 0 {
			joined = h.Checkpoints[at].At
		}
		if t.World == ledger.Live && t.Imported.IsZero() && !t.SetAside() && !fruitless(h) && !joined.Before(since) {
			latest, since = t, joined
		}
	}
	if latest.Status != ledger.Done {
		return ""
	}
	return latest.ID
}

// fruitless reports whether a branch was turned down before it took the work anywhere.
func fruitless(h ledger.History) bool {
	t := h.Task
	return t.Branch != nil && t.Spent == 0 && slices.Contains([]ledger.Outcome{task.Refused, task.Stopped, task.Failed}, t.Outcome) &&
		(len(h.Effects) == 0 || t.Kind == task.KindMerge || t.Kind == task.KindPromote)
}
