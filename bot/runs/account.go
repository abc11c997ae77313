package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"everyline/agents"
	"everyline/agents/coding"
	"everyline/agents/report"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
)

// Account is a task with what its log and its lineage hold.
type Account struct {
	Node
	// Final says that this is the account of the whole tree; FinalTask names the task whose account is, if any.
	// A fixture, an imported task and one that is marked invalid are never final.
	Final     bool          `json:"final"`
	FinalTask ledger.TaskID `json:"final_task,omitempty"`
	// Path leads from the root of the tree to the task's latest checkpoint. Checkpoints are the task's own.
	Path        []Step              `json:"path"`
	Checkpoints []ledger.Checkpoint `json:"checkpoints"`
	// Effects are those of the task and of all its ancestors, and any other in the tree that is unresolved or that it
	// has inherited. The unresolved come first.
	Effects []ledger.EffectState `json:"effects"`
	// Cost is the whole tree's.
	Cost Cost `json:"cost"`

	Digests     []digest.Report     `json:"digests"`
	Receipts    []agents.Receipt    `json:"receipts"`
	Setbacks    []task.Setback      `json:"setbacks,omitempty"`
	Description *report.Description `json:"description,omitempty"`
	// Candidate is the task's last, or else that of the task that it continues.
	Candidate *task.Candidate `json:"candidate,omitempty"`
	Review    *report.Review  `json:"review,omitempty"`
	// Refusal is why the task did not do what it was asked, where no review says so.
	Refusal *digest.Refusal `json:"refusal,omitempty"`
	// Gaps say what the account lacks.
	Gaps []Gap `json:"gaps,omitempty"`

	// Events is the task's log, for reading other topics.
	Events []ledger.Event `json:"-"`
}

// Step is a checkpoint on a path.
type Step struct {
	ledger.Checkpoint
	// Others are the tasks that leave the path here, or that a merge brings in.
	Others []ledger.TaskID `json:"others,omitempty"`
}

// Gap counts a task's events of one type whose data is gone.
type Gap struct {
	Task  ledger.TaskID    `json:"task"`
	Type  ledger.EventType `json:"type"`
	Why   ledger.Absence   `json:"why"`
	Count int              `json:"count"`
}

// AccountOf assembles the account of a task.
func AccountOf(ctx context.Context, l *ledger.Ledger, id ledger.TaskID) (Account, error) {
	h, err := l.History(ctx, id)
	if err != nil {
		return Account{}, err
	}
	tasks, err := l.Tree(ctx, id)
	if err != nil {
		return Account{}, err
	}
	g := newGraph(tasks)
	tree := g.tree(id)
	latest, _ := h.Checkpoint("")
	a := Account{
		Node: g.node(h), Final: tree.Final == id, FinalTask: tree.Final, Path: g.path(latest), Checkpoints: h.Checkpoints,
		Effects: g.effectsOf(h), Cost: tree.Cost, Gaps: gapsIn(id, h.Events), Events: h.Events,
	}
	stored, badDigests := present(task.DigestReports, h.Events)
	for _, data := range stored {
		parsed, err := digest.ParseReport(data)
		if err != nil {
			parsed.Reason = err.Error()
		}
		a.Digests = append(a.Digests, parsed)
	}
	var badResults, badDescriptions, badCandidates, badReceipts, badSetbacks, badRefusals error
	a.Review, badResults = Latest(task.Results, h.Events)
	a.Description, badDescriptions = Latest(task.Descriptions, h.Events)
	a.Candidate, badCandidates = g.candidateOf(ctx, l, h)
	a.Receipts, badReceipts = present(task.Receipts, h.Events)
	a.Setbacks, badSetbacks = present(task.Setbacks, h.Events)
	a.Refusal, badRefusals = Latest(task.Refusals, h.Events)
	return a, errors.Join(badDigests, badResults, badDescriptions, badCandidates, badReceipts, badSetbacks, badRefusals)
}

// path follows first parents.
func (g graph) path(tip ledger.Checkpoint) []Step {
	var path []Step
	places := map[ledger.CheckpointID]int{}
	for c, found := tip, true; found; c, found = g.parent(c) {
		places[c.ID], path = len(path), append(path, Step{Checkpoint: c})
	}
	for _, h := range g.tasks {
		for _, c := range h.Checkpoints {
			own, onPath := places[c.ID]
			for i, parent := range c.Parents {
				if at, leaves := places[parent]; leaves && !onPath {
					path[at].Others = append(path[at].Others, c.Task)
				} else if onPath && i > 0 {
					path[own].Others = append(path[own].Others, c.Branch.Parents[i].Task)
				}
			}
		}
	}
	slices.Reverse(path)
	return path
}

func (g graph) effectsOf(h ledger.History) []ledger.EffectState {
	// What an ancestor inherited from its siblings is as real as what it sent.
	lineage, inherited := map[ledger.TaskID]bool{}, map[ledger.Key]bool{}
	for _, id := range append(g.tasks.Ancestors(h.Task.ID), h.Task.ID) {
		lineage[id] = true
	}
	for _, other := range g.tasks {
		for _, e := range other.Inherited {
			inherited[e.Key] = inherited[e.Key] || lineage[other.Task.ID]
		}
	}
	return slices.DeleteFunc(g.tasks.Effects(), func(e ledger.EffectState) bool {
		return e.State != ledger.Unknown && !lineage[e.Task] && (!e.Shared || !inherited[e.Key])
	})
}

// MakerOf returns the task of that name, or else the latest that made a candidate of that name. A fixture and a live
// task may have made the same; fixture says which is wanted then.
func MakerOf(ctx context.Context, l *ledger.Ledger, name string, fixture bool) (ledger.TaskID, error) {
	t, unknown := l.Task(ctx, ledger.TaskID(name))
	if !errors.Is(unknown, ledger.ErrNotFound) || name == "" {
		return t.ID, unknown
	}
	tasks, err := l.List(ctx, ledger.Filter{Artifact: name})
	if err != nil {
		return "", err
	}
	var maker ledger.TaskID
	for _, t := range tasks {
		h, err := l.History(ctx, t.ID)
		if err != nil {
			return "", err
		}
		if c, _ := Latest(task.Candidates, h.Events); c == nil || string(c.ID) != name {
			continue
		}
		if (t.World == ledger.Fixture) == fixture {
			return t.ID, nil
		}
		maker = cmp.Or(maker, t.ID)
	}
	if maker == "" {
		return "", unknown
	}
	return maker, nil
}

func (g graph) candidateOf(ctx context.Context, l *ledger.Ledger, h ledger.History) (*task.Candidate, error) {
	// Only a candidate out of quarantine is approved or applied, though its maker's record does not say so.
	latest, _ := h.Checkpoint("")
	accepted := latest.Approval != ledger.Approval{} || h.Task.Kind == task.KindApply && h.Task.Outcome == task.Done
	for range g.tasks {
		c, err := Latest(task.Candidates, h.Events)
		if c != nil && accepted && c.Status == coding.Quarantined {
			for _, hit := range c.Held() {
				_ = c.Release(hit.ID) // one of our own credentials stays held
			}
		}
		if c != nil || err != nil || h.Task.Branch == nil || h.Task.Branch.Edge != ledger.Continue {
			return c, err
		}
		parent, found := g.tasks.Task(h.Task.Branch.Parents[0].Task)
		if !found || parent.Task.Marked(ledger.Invalid) {
			break
		}
		if h, err = l.History(ctx, parent.Task.ID); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// Patch returns the patch of the account's candidate. If that has expired, the error is a *ledger.GapError.
func (a Account) Patch(ctx context.Context, l *ledger.Ledger) ([]byte, error) {
	none := errors.New("the task has no patch")
	switch {
	case a.Candidate == nil:
		return nil, none
	case a.Candidate.Status == coding.Quarantined:
		return nil, errors.New("the candidate is quarantined, and is not shown")
	}
	for _, id := range []ledger.TaskID{a.ID, a.Candidate.Task} {
		h, err := l.History(ctx, id)
		if err != nil {
			return nil, err
		}
		contents, err := task.CandidateContents.In(lastOf(task.CandidateContents.Name(), h.Events))
		if err != nil {
			return nil, err
		}
		if len(contents) > 0 {
			return contents[0].Patch, nil
		}
	}
	return nil, none
}

// Latest returns a topic's last value among events. It is nil if there is none, or if its data is gone.
func Latest[T any](topic ledger.Topic[T], events []ledger.Event) (*T, error) {
	values, err := present(topic, lastOf(topic.Name(), events))
	if len(values) == 0 {
		return nil, err
	}
	return &values[0], err
}

// lastOf returns the last event of a type, or none.
func lastOf(typ ledger.EventType, events []ledger.Event) []ledger.Event {
	for i, e := range slices.Backward(events) {
		if e.Type == typ {
			return events[i : i+1]
		}
	}
	return nil
}

// present returns those of a topic's values that are not gaps.
func present[T any](topic ledger.Topic[T], events []ledger.Event) ([]T, error) {
	return topic.In(slices.DeleteFunc(slices.Clone(events), func(e ledger.Event) bool { return e.Gap != nil }))
}

func gapsIn(id ledger.TaskID, events []ledger.Event) []Gap {
	var gaps []Gap
	for _, e := range events {
		if e.Gap == nil {
			continue
		}
		at := slices.IndexFunc(gaps, func(g Gap) bool { return g.Type == e.Type && g.Why == e.Gap.Why })
		if at < 0 {
			at, gaps = len(gaps), append(gaps, Gap{Task: id, Type: e.Type, Why: e.Gap.Why})
		}
		gaps[at].Count++
	}
	return gaps
}
