package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"everyline/agents/llm"
	"everyline/agents/report"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

// Comparison sets two branches side by side, from where they part.
type Comparison struct {
	// Common is the nearest checkpoint that both descend from. Tasks of different trees have none.
	Common *ledger.Checkpoint `json:"common"`
	A      Side               `json:"a"`
	B      Side               `json:"b"`
	// Inputs and Items, which are the context's, differ From A To B.
	Inputs []ledger.Difference `json:"inputs"`
	Items  []ledger.Difference `json:"items"`
	// ToolCalls are those made since Common.
	ToolCalls Split[ToolCall] `json:"tool_calls"`
	// Workspace has the changes of the two candidates. A path that they leave different is on both sides.
	Workspace Split[snapshot.Change] `json:"workspace"`
	// Findings are the same if they have one id, or lie on the same lines.
	Findings Split[report.Finding]     `json:"findings"`
	Effects  Split[ledger.EffectState] `json:"effects"`
}

// Side is one of two branches.
type Side struct {
	Node
	Checkpoint ledger.CheckpointID `json:"checkpoint"`
	// Path is its checkpoints since the common one, and Changed how its inputs differ from that one's.
	Path    []ledger.Checkpoint `json:"path"`
	Changed []ledger.Difference `json:"changed"`
	// Since is what it has used since then. An experiment does its parent's work again, so against one, a task that
	// has not gone on from the common checkpoint counts all its own work.
	Since llm.Usage `json:"since"`
	// Summary is how its model summed up the review, the description or the candidate.
	Summary string `json:"summary,omitempty"`
	// Refusal is why it did not finish its work, if it did not.
	Refusal *digest.Refusal `json:"refusal,omitempty"`
	// Suspect says that its candidate seems to hold a secret.
	Suspect bool `json:"suspect,omitempty"`
	// Gaps say what could not be compared.
	Gaps []Gap `json:"gaps,omitempty"`

	calls    []ToolCall
	changes  []snapshot.Change
	findings []report.Finding
	effects  []ledger.EffectState
}

// Split is two lists, by what they share.
type Split[T any] struct {
	Both  []T `json:"both"`
	OnlyA []T `json:"only_a"`
	OnlyB []T `json:"only_b"`
}

// ToolCall is what a model asked of a tool.
type ToolCall struct {
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
}

// ParseRef reads "TASK", or "TASK:CHECKPOINT".
func ParseRef(text string) ledger.Ref {
	id, checkpoint, _ := strings.Cut(text, ":")
	return ledger.Ref{Task: ledger.TaskID(id), Checkpoint: ledger.CheckpointID(checkpoint)}
}

// Compare compares two tasks, or two of their checkpoints. The start of a checkpoint's id is enough to name it.
func Compare(ctx context.Context, l *ledger.Ledger, a, b ledger.Ref) (Comparison, error) {
	tasks, err := l.Tree(ctx, a.Task)
	if _, joined := tasks.Task(b.Task); !joined && err == nil {
		var others ledger.Tree
		others, err = l.Tree(ctx, b.Task)
		tasks = append(tasks, others...)
	}
	if err != nil {
		return Comparison{}, err
	}
	g := newGraph(tasks)
	tipA, errA := g.resolve(a)
	tipB, errB := g.resolve(b)
	if err := errors.Join(errA, errB); err != nil {
		return Comparison{}, err
	}
	c := Comparison{Inputs: []ledger.Difference{}, Items: []ledger.Difference{}}
	ofA, ofB := g.ancestry(tipA.ID), g.ancestry(tipB.ID)
	var base ledger.Inputs
	for _, point := range g.ordered(ofA, nil) {
		if ofB[point.ID] && (c.Common == nil || point.Clock > c.Common.Clock) {
			c.Common, base = &point, point.Inputs
		}
	}
	c.A = Side{Checkpoint: tipA.ID, Path: g.ordered(ofA, ofB), Changed: tipA.Diff(base)}
	c.B = Side{Checkpoint: tipB.ID, Path: g.ordered(ofB, ofA), Changed: tipB.Diff(base)}
	if err := errors.Join(g.fill(ctx, l, &c.A, a, c.B.Path), g.fill(ctx, l, &c.B, b, c.A.Path)); err != nil {
		return c, err
	}
	for _, d := range tipB.Diff(tipA.Inputs) {
		if name, isItem := strings.CutPrefix(d.Name, ledger.ItemPrefix); isItem {
			c.Items = append(c.Items, ledger.Difference{Name: name, From: d.From, To: d.To})
		} else {
			c.Inputs = append(c.Inputs, d)
		}
	}
	c.ToolCalls = split(c.A.calls, c.B.calls, func(call ToolCall) ToolCall { return call }, nil)
	c.Workspace = split(c.A.changes, c.B.changes, func(x snapshot.Change) digest.Path { return x.Path }, func(x, y snapshot.Change) bool { return x.New == y.New })
	c.Findings = split(c.A.findings, c.B.findings, func(report.Finding) bool { return true },
		func(x, y report.Finding) bool { return x.ID != "" && x.ID == y.ID || x.Overlaps(y.Place) })
	c.Effects = split(c.A.effects, c.B.effects, func(e ledger.EffectState) [2]string { return [2]string{string(e.Task), string(e.Key)} }, nil)
	return c, nil
}

func (g graph) resolve(ref ledger.Ref) (ledger.Checkpoint, error) {
	h, _ := g.tasks.Task(ref.Task)
	if c, found := h.Checkpoint(ref.Checkpoint); found {
		return c, nil
	}
	matches := slices.DeleteFunc(slices.Clone(h.Checkpoints), func(c ledger.Checkpoint) bool {
		return !strings.HasPrefix(string(c.ID), string(ref.Checkpoint))
	})
	if len(matches) != 1 {
		return ledger.Checkpoint{}, fmt.Errorf("one checkpoint of task %s that begins with %q: %w", ref.Task, ref.Checkpoint, ledger.ErrNotFound)
	}
	return matches[0], nil
}

// ordered returns the checkpoints of a set that are not in another, parents first.
func (g graph) ordered(in, notIn map[ledger.CheckpointID]bool) []ledger.Checkpoint {
	points := []ledger.Checkpoint{}
	for _, h := range g.tasks {
		for _, c := range h.Checkpoints {
			if in[c.ID] && !notIn[c.ID] {
				points = append(points, c)
			}
		}
	}
	return points
}

// fill reads what a side did along its path, and how it ended.
func (g graph) fill(ctx context.Context, l *ledger.Ledger, s *Side, ref ledger.Ref, other []ledger.Checkpoint) error {
	h, err := l.History(ctx, ref.Task)
	if err != nil {
		return err
	}
	s.Node, s.effects = g.node(h), g.effectsOf(h)
	if at := slices.IndexFunc(h.Events, func(e ledger.Event) bool { return isCheckpoint(e, s.Checkpoint) }); ref.Checkpoint != "" {
		h.Events = h.Events[:at+1]
	}
	s.Gaps = gapsIn(ref.Task, h.Events)

	var events []ledger.Event
	points, tasks := map[ledger.CheckpointID]bool{}, map[ledger.TaskID]bool{}
	for _, c := range s.Path {
		points[c.ID], tasks[c.Task] = true, true
	}
	for _, id := range slices.Backward(g.tasks.Ancestors(ref.Task)) {
		if tasks[id] {
			ancestor, err := l.History(ctx, id)
			if err != nil {
				return err
			}
			led, _ := leadingTo(points, ancestor.Events)
			events, s.Gaps = append(events, led...), append(s.Gaps, gapsIn(id, led)...)
		}
	}
	led, rest := leadingTo(points, h.Events)
	if events = slices.Concat(events, led, rest); len(s.Path) == 0 && slices.ContainsFunc(other, isExperiment) {
		events = h.Events
	}
	s.Since = task.UsageOf(events)

	var badCalls error
	s.calls, badCalls = toolCalls(events)
	review, badReview := Latest(task.Results, h.Events)
	if review != nil {
		s.findings, s.Summary = review.Findings, review.Summary
	}
	description, badDescription := Latest(task.Descriptions, h.Events)
	if description != nil {
		s.Summary = description.Summary
	}
	candidate, badCandidate := g.candidateOf(ctx, l, h)
	if candidate != nil {
		s.changes, s.Suspect = candidate.Snapshot.Changes(), len(candidate.Held()) > 0
		if !s.Suspect {
			s.Summary = candidate.Description.Summary
		}
	}
	var badRefusal error
	switch s.Refusal, badRefusal = Latest(task.Refusals, h.Events); {
	case s.Refusal != nil:
	case review != nil:
		s.Refusal = review.Refusal
	case candidate != nil:
		s.Refusal = candidate.Failure
	}
	return errors.Join(badCalls, badReview, badDescription, badCandidate, badRefusal)
}

func isExperiment(c ledger.Checkpoint) bool {
	return c.Edge == ledger.Replay || c.Edge == ledger.Counterfactual
}

func isCheckpoint(e ledger.Event, id ledger.CheckpointID) bool {
	return e.Type == ledger.EventCheckpoint && e.Key == ledger.Key(id)
}

// leadingTo returns the events of one log that led up to the checkpoints of a path, and those after its last checkpoint.
func leadingTo(path map[ledger.CheckpointID]bool, events []ledger.Event) (led, rest []ledger.Event) {
	from := 0
	for i, e := range events {
		if e.Type != ledger.EventCheckpoint {
			continue
		}
		if path[ledger.CheckpointID(e.Key)] {
			led = append(led, events[from:i]...)
		}
		from = i + 1
	}
	return led, events[from:]
}

func toolCalls(events []ledger.Event) ([]ToolCall, error) {
	receipts, badReceipts := present(task.Receipts, events)
	turns, badTurns := present(task.Turns, events)
	var calls []ToolCall
	for _, receipt := range receipts {
		for _, turn := range receipt.Turns {
			for _, step := range turn.Steps {
				calls = append(calls, ToolCall{step.Tool, step.Arguments})
			}
		}
	}
	for _, turn := range turns {
		for _, message := range turn.Exchange {
			for _, call := range message.Calls {
				calls = append(calls, ToolCall{call.Name, call.Arguments})
			}
		}
	}
	return calls, errors.Join(badReceipts, badTurns)
}

// split pairs each of a with at most one of b: the first that has its key and, unless same is nil, passes that.
func split[T any, K comparable](a, b []T, key func(T) K, same func(a, b T) bool) Split[T] {
	s := Split[T]{Both: []T{}, OnlyA: []T{}, OnlyB: []T{}}
	free, paired := map[K][]int{}, make([]bool, len(b))
	for i, y := range b {
		free[key(y)] = append(free[key(y)], i)
	}
	for _, x := range a {
		places := free[key(x)]
		at := slices.IndexFunc(places, func(i int) bool { return same == nil || same(x, b[i]) })
		if at < 0 {
			s.OnlyA = append(s.OnlyA, x)
			continue
		}
		s.Both, paired[places[at]] = append(s.Both, x), true
		copy(places[1:], places[:at])
		free[key(x)] = places[1:]
	}
	for i, y := range b {
		if !paired[i] {
			s.OnlyB = append(s.OnlyB, y)
		}
	}
	return s
}
