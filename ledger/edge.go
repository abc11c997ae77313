package ledger

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Edge says why a checkpoint follows its parents.
type Edge string

// The edges.
const (
	Start          Edge = "start"          // the first checkpoint of a task
	Continue       Edge = "continue"       // ordinary progress, or taking over a finished task's work
	Retry          Edge = "retry"          // again, from before anything was sent; see History.Unsent
	Recovery       Edge = "recovery"       // a worker died
	Handoff        Edge = "handoff"        // another model took over
	Revision       Edge = "revision"       // the goal changed
	Rework         Edge = "rework"         // review feedback
	Replay         Edge = "replay"         // the same inputs, in a fixture
	Counterfactual Edge = "counterfactual" // one input changed, in a fixture
	Merge          Edge = "merge"          // several candidates combined
	Promote        Edge = "promote"        // a fixture's changes, taken up by a live task
)

// The reasons for which a checkpoint is refused. Nothing is then recorded.
var (
	// ErrEdge means that a checkpoint lacks what its edge requires.
	ErrEdge = errors.New("the edge's rule is not met")
	// ErrParent means that a parent is not in the ledger.
	ErrParent = errors.New("a parent is missing")
	// ErrCycle means that a task would descend from itself.
	ErrCycle = errors.New("the lineage would have a cycle")
	// ErrWorld means that the edge does not lead from the parent's world to the child's.
	ErrWorld = errors.New("the edge does not join these worlds")
	// ErrClock means that a checkpoint would come before its parent.
	ErrClock = errors.New("the clock runs backwards")
	// ErrDigest means that content does not match its hash. It is an ErrCorrupt.
	ErrDigest = fmt.Errorf("%w: a digest does not match", ErrCorrupt)
	// ErrCrossing means that an approval, checks, evidence or an effect would
	// cross an edge that forbids it.
	ErrCrossing = errors.New("that cannot be inherited")
	// ErrInvalid means that a live task would descend from one marked Invalid.
	ErrInvalid = errors.New("the parent is marked invalid")
	// ErrImported means that a live task would descend from an imported one.
	ErrImported = errors.New("imported history is never live")
	// ErrAuthority means that another live task of the tree has not ended.
	ErrAuthority = errors.New("another live task of the tree is unfinished")
	// ErrForked means that a task has forked already, or has begun its own work.
	ErrForked = errors.New("a task forks once, before its own work")
)

// passage is the worlds of a parent and its child.
type passage struct{ from, to World }

// edgeRule is what an edge requires and what it lets a child inherit.
type edgeRule struct {
	worlds []passage
	// forks says that the parents are in other tasks; several, that there are two or more.
	forks, several bool
	// approval, checks and evidence say that the child keeps the parent's.
	approval, checks, evidence bool
	// changes names an input that must differ.
	changes string
	// controlled says that exactly so many variables differ.
	controlled bool
	variables  int
	// unsent says that the parent has no effects.
	unsent bool
	// experiment says that the branch names its purpose and owner.
	experiment bool
}

var (
	sameWorld   = []passage{{Live, Live}, {Fixture, Fixture}}
	intoFixture = []passage{{Live, Fixture}, {Fixture, Fixture}}
)

// edgeRules is the one table of edges. Writes, Verify and Import all apply it.
var edgeRules = map[Edge]edgeRule{
	Continue:       {worlds: sameWorld, approval: true, checks: true, evidence: true},
	Recovery:       {worlds: sameWorld, approval: true, checks: true, evidence: true},
	Retry:          {worlds: sameWorld, approval: true, checks: true, evidence: true, unsent: true},
	Handoff:        {worlds: sameWorld, approval: true, checks: true, evidence: true, changes: "model"},
	Revision:       {worlds: sameWorld, evidence: true, changes: "goal"},
	Rework:         {worlds: sameWorld, evidence: true},
	Merge:          {worlds: append([]passage{{Live, Live}}, intoFixture...), forks: true, several: true},
	Replay:         {worlds: intoFixture, forks: true, checks: true, evidence: true, controlled: true},
	Counterfactual: {worlds: intoFixture, forks: true, checks: true, evidence: true, controlled: true, variables: 1, experiment: true},
	Promote:        {worlds: []passage{{Fixture, Live}}, forks: true},
}

// inherit returns what a child starts from.
func (rule edgeRule) inherit(in Inputs) Inputs {
	if !rule.approval {
		in.Approval = Approval{}
	}
	if !rule.checks {
		in.Checks = ""
	}
	if !rule.evidence {
		in.Evidence = ""
	}
	return in
}

// checkEdge holds a checkpoint to its edge's rule, given its parents.
func checkEdge(c Checkpoint, parents []Checkpoint) error {
	rule, known := edgeRules[c.Edge]
	switch {
	case !known:
		return fmt.Errorf("%w: %q cannot follow a checkpoint", ErrEdge, c.Edge)
	case len(parents) == 0:
		return fmt.Errorf("%w: %s names none", ErrParent, c.Edge)
	case rule.several != (len(parents) > 1):
		return fmt.Errorf("%w: a merge has several parents, and any other edge has one", ErrEdge)
	}
	for i, parent := range parents {
		if slices.ContainsFunc(parents[:i], func(p Checkpoint) bool { return p.ID == parent.ID }) {
			return fmt.Errorf("%w: %s is a parent twice", ErrEdge, parent.ID)
		}
		if err := rule.checkParent(c, parent); err != nil {
			return err
		}
	}
	switch {
	case rule.forks && c.Branch == nil:
		return fmt.Errorf("%w: %s begins a task of its own", ErrEdge, c.Edge)
	case rule.experiment && (c.Branch.Purpose == "" || c.Branch.Owner == ""):
		return fmt.Errorf("%w: an experiment needs a purpose and an owner", ErrEdge)
	case c.Approval != Approval{} && !rule.approval:
		return fmt.Errorf("%w: an approval, over %s", ErrCrossing, c.Edge)
	case c.Approval != Approval{} && c.Approval.Workspace != c.Workspace:
		return fmt.Errorf("%w: the approval is of other bytes", ErrCrossing)
	}
	return rule.checkChanges(c, parents[0])
}

func (rule edgeRule) checkParent(c, parent Checkpoint) error {
	switch {
	case !slices.Contains(rule.worlds, passage{parent.World, c.World}):
		return fmt.Errorf("%w: %s from %s to %s", ErrWorld, c.Edge, parent.World, c.World)
	case c.Clock <= parent.Clock || c.At.Before(parent.At):
		return fmt.Errorf("%w: the parent %s is later", ErrClock, parent.ID)
	case rule.unsent && len(parent.Effects) > 0:
		return fmt.Errorf("%w: the effects %q, over %s", ErrCrossing, parent.Effects, c.Edge)
	case !rule.checks && c.Checks != "" && c.Checks == parent.Checks:
		return fmt.Errorf("%w: checks, over %s", ErrCrossing, c.Edge)
	case !rule.evidence && c.Evidence != "" && c.Evidence == parent.Evidence:
		return fmt.Errorf("%w: evidence, over %s", ErrCrossing, c.Edge)
	}
	return nil
}

func (rule edgeRule) checkChanges(c, parent Checkpoint) error {
	if !slices.Equal(c.Changed, c.changedFrom(parent.Inputs)) {
		return fmt.Errorf("%w: the recorded difference is not the computed one", ErrEdge)
	}
	if rule.changes != "" && !slices.Contains(c.Changed, rule.changes) {
		return fmt.Errorf("%w: a %s changes the %s", ErrEdge, c.Edge, rule.changes)
	}
	variables := c.changedFrom(rule.inherit(parent.Inputs))
	// The context as a whole changes with any of its items.
	if slices.ContainsFunc(variables, func(name string) bool { return strings.HasPrefix(name, ItemPrefix) }) {
		variables = slices.DeleteFunc(variables, func(name string) bool { return name == "context" })
	}
	if rule.controlled && len(variables) != rule.variables {
		return fmt.Errorf("%w: a %s changes exactly %d of its inputs, not %q", ErrEdge, c.Edge, rule.variables, variables)
	}
	return nil
}
