package ledgertest

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"everyline/ledger"
)

func (s *site) beginIn(p process, world ledger.World) *ledger.Run {
	s.Helper()
	spec := s.spec()
	spec.World = world
	return s.begin(p, spec)
}

// forkOf has all that any edge asks for, but for changes.
func forkOf(edge ledger.Edge, change func(*ledger.Inputs), parents ...*ledger.Run) ledger.Fork {
	f := ledger.Fork{Edge: edge, Change: change, Purpose: "to see", Owner: "ada"}
	for _, parent := range parents {
		f.Parents = append(f.Parents, ledger.Ref{Task: parent.Task().ID})
	}
	return f
}

func (s *site) fork(p process, world ledger.World, f ledger.Fork) *ledger.Run {
	s.Helper()
	r := s.beginIn(p, world)
	_, err := r.Fork(s.ctx, f)
	s.ok(err)
	return r
}

// refuse checks that a fork fails, and leaves nothing behind.
func (s *site) refuse(p process, world ledger.World, f ledger.Fork, want error) {
	s.Helper()
	r := s.beginIn(p, world)
	_, err := r.Fork(s.ctx, f)
	s.is(err, want)
	tree, err := p.Tree(s.ctx, r.Task().ID)
	s.ok(err)
	s.equal("tasks and events after a refusal", []int{len(tree), len(tree[0].Events)}, []int{1, 1})
	s.finish(r)
}

func (s *site) finish(r *ledger.Run) *ledger.Run {
	s.Helper()
	s.ok(r.Finish(s.ctx, "done"))
	return r
}

func (s *site) checkpoint(r *ledger.Run, change func(*ledger.Inputs)) ledger.Checkpoint {
	s.Helper()
	c, err := r.Checkpoint(s.ctx, ledger.Continue, "", change)
	s.ok(err)
	return c
}

func (s *site) spend(r *ledger.Run, n ledger.Tokens) {
	s.Helper()
	s.ok(s.reserve(r, n).Settle(s.ctx, n, nil))
}

func (s *site) mark(p process, r *ledger.Run, as ledger.Standing) {
	s.Helper()
	_, err := p.Mark(s.ctx, r.Task().ID, ledger.Mark{As: as, Label: "why"})
	s.ok(err)
}

func (s *site) verified(p process) ledger.Verified {
	s.Helper()
	v, err := p.Verify(s.ctx, false)
	s.ok(err)
	s.equal("problems", v.Problems, []ledger.Problem{})
	return v
}

var approval = ledger.Approval{By: "ada", Workspace: "w"}

// approved returns a finished task with checks, evidence, two items and an approval.
func (s *site) approved(p process, world ledger.World) *ledger.Run {
	s.Helper()
	r := s.beginIn(p, world)
	s.checkpoint(r, func(in *ledger.Inputs) {
		in.Goal, in.Model, in.Workspace, in.Checks, in.Evidence, in.Approval = "g", "m", "w", "c", "e", approval
		in.Items["issue"], in.Items["denials"] = "1", "2"
	})
	return s.finish(r)
}

func shared(o *outside) ledger.Effect[string] {
	e := o.effect("pull")
	e.Shared = true
	return e
}

func otherModel(in *ledger.Inputs) { in.Model = "other" }

var treeContracts = []contract{
	{"each edge inherits what the table says", func(s *site) {
		p := s.start()
		for _, c := range []struct {
			edge     ledger.Edge
			from, to ledger.World
			change   func(*ledger.Inputs)
			changed  []string
		}{
			{ledger.Continue, ledger.Live, ledger.Live, nil, []string{}},
			{ledger.Continue, ledger.Live, ledger.Live, func(in *ledger.Inputs) { in.Workspace = "x" }, []string{"workspace", "approval"}},
			{ledger.Retry, ledger.Live, ledger.Live, nil, []string{}},
			{ledger.Handoff, ledger.Live, ledger.Live, otherModel, []string{"model"}},
			{ledger.Revision, ledger.Live, ledger.Live, func(in *ledger.Inputs) { in.Goal = "x" }, []string{"goal", "checks", "approval"}},
			{ledger.Rework, ledger.Live, ledger.Live, nil, []string{"checks", "approval"}},
			{ledger.Replay, ledger.Live, ledger.Fixture, nil, []string{"approval"}},
			{ledger.Promote, ledger.Fixture, ledger.Live, nil, []string{"evidence", "checks", "approval"}},
			{ledger.Counterfactual, ledger.Live, ledger.Fixture, func(in *ledger.Inputs) {
				in.Context, in.Items["denials"] = "smaller", ""
			}, []string{"context", "approval", "item:denials"}},
		} {
			parent := s.approved(p, c.from)
			child := s.finish(s.fork(p, c.to, forkOf(c.edge, c.change, parent)))
			fork := child.Current()
			s.equal(string(c.edge), []any{fork.Changed, fork.Parents, fork.Clock}, []any{c.changed, []ledger.CheckpointID{parent.Current().ID}, int64(2)})
			h := s.history(p, child)
			s.equal("stored", []any{h.Checkpoints[1], h.Task}, []any{fork, child.Task()})
		}
		s.verified(p)
	}},

	{"a fork that breaks a rule is refused whole", func(s *site) {
		p := s.start()
		live, other, fixture := s.approved(p, ledger.Live), s.approved(p, ledger.Live), s.approved(p, ledger.Fixture)
		anonymous, unknown := forkOf(ledger.Counterfactual, otherModel, live), forkOf(ledger.Rework, nil, live)
		anonymous.Owner, unknown.Parents[0].Checkpoint = "", "0123"
		for want, forks := range map[error][]ledger.Fork{
			ledger.ErrParent: {unknown, {Edge: ledger.Rework}, {Edge: ledger.Rework, Parents: []ledger.Ref{{Task: "gone"}}}},
			ledger.ErrWorld: {
				forkOf(ledger.Replay, nil, live), forkOf(ledger.Rework, nil, fixture),
				forkOf(ledger.Promote, nil, live), forkOf(ledger.Merge, nil, live, fixture),
			},
			ledger.ErrEdge: {
				forkOf(ledger.Start, nil, live), forkOf(ledger.Handoff, nil, live), forkOf(ledger.Revision, nil, live),
				forkOf(ledger.Rework, nil, live, other), forkOf(ledger.Merge, nil, live), forkOf(ledger.Merge, nil, live, live),
			},
			ledger.ErrCrossing: {
				forkOf(ledger.Rework, func(in *ledger.Inputs) { in.Approval = approval }, live),
				forkOf(ledger.Merge, func(in *ledger.Inputs) { in.Checks = "c" }, live, other),
				forkOf(ledger.Promote, func(in *ledger.Inputs) { in.Evidence = "e" }, fixture),
				forkOf(ledger.Continue, func(in *ledger.Inputs) { in.Approval.Workspace = "other" }, live),
			},
		} {
			for _, f := range forks {
				s.refuse(p, ledger.Live, f, want)
			}
		}
		for _, f := range []ledger.Fork{
			anonymous, forkOf(ledger.Replay, otherModel, live), forkOf(ledger.Counterfactual, nil, live),
			forkOf(ledger.Counterfactual, func(in *ledger.Inputs) { in.Items["issue"], in.Items["denials"] = "3", "4" }, live),
		} {
			s.refuse(p, ledger.Fixture, f, ledger.ErrEdge)
		}
	}},

	{"a task forks once, before its work, and a crash does not matter", func(s *site) {
		p := s.start()
		a, b := s.approved(p, ledger.Live), s.approved(p, ledger.Live)
		late := s.beginIn(p, ledger.Live)
		s.spend(late, 1)
		_, err := late.Fork(s.ctx, forkOf(ledger.Rework, nil, a))
		s.is(err, ledger.ErrForked)

		r := s.run(p)
		s.perform(r, &outside{}, nil, ledger.Confirmed)
		first, err := r.Fork(s.ctx, forkOf(ledger.Rework, nil, a))
		s.ok(err)
		_, err = r.Fork(s.ctx, forkOf(ledger.Rework, nil, b))
		s.is(err, ledger.ErrForked)
		s.expire(p, r)
		r = s.claim(p)
		again, err := r.Fork(s.ctx, forkOf(ledger.Rework, nil, b))
		s.ok(err)
		s.equal("repeated", again, first)
		s.equal("edges", edges(s.history(p, r)), []ledger.Edge{ledger.Start, ledger.Rework, ledger.Recovery})
		s.verified(p)
	}},

	{"of tasks that fork from each other, one is refused", func(s *site) {
		ps := []process{s.start(), s.start()}
		for range 10 {
			rs := []*ledger.Run{s.beginIn(ps[0], ledger.Fixture), s.beginIn(ps[1], ledger.Fixture)}
			var cycles atomic.Int64
			s.together(2, func(i int) error {
				_, err := rs[i].Fork(s.ctx, forkOf(ledger.Replay, nil, rs[1-i]))
				if errors.Is(err, ledger.ErrCycle) {
					cycles.Add(1)
				}
				return unless(err, ledger.ErrCycle)
			})
			s.equal("refused", cycles.Load(), int64(1))
		}
	}},

	{"one live child holds authority, in trees that a merge has joined too", func(s *site) {
		ps := []process{s.start(), s.start()}
		ps[1].store.repeat.Store(true)
		roots := []*ledger.Run{s.approved(ps[0], ledger.Live), s.approved(ps[0], ledger.Live)}
		merge := s.fork(ps[0], ledger.Live, forkOf(ledger.Merge, nil, roots...))
		s.refuse(ps[1], ledger.Live, forkOf(ledger.Rework, nil, roots[1]), ledger.ErrAuthority)
		s.fork(ps[1], ledger.Fixture, forkOf(ledger.Replay, nil, merge))
		s.finish(merge)
		for range 5 {
			var rivals []*ledger.Run
			for i := range 6 {
				rivals = append(rivals, s.beginIn(ps[i%2], ledger.Live))
			}
			s.together(len(rivals), func(i int) error {
				_, err := rivals[i].Fork(s.ctx, forkOf(ledger.Rework, nil, roots[i/3]))
				return unless(err, ledger.ErrAuthority)
			})
			holders := slices.DeleteFunc(rivals, func(r *ledger.Run) bool { return r.Task().Branch == nil })
			s.equal("holders", len(holders), 1)
			s.finish(holders[0])
		}
		s.verified(ps[0])
	}},

	{"live branches share a budget, and fixtures have their own", func(s *site) {
		p := s.start()
		root := s.beginIn(p, ledger.Live)
		s.spend(root, 30)
		first := s.fork(p, ledger.Live, forkOf(ledger.Rework, nil, s.finish(root)))
		s.spend(first, 20)
		s.finish(first)
		fixture := s.fork(p, ledger.Fixture, forkOf(ledger.Replay, nil, first))
		s.spend(fixture, 100)
		promoted := s.fork(p, ledger.Live, forkOf(ledger.Promote, nil, fixture))
		s.equal("left", promoted.Left(), ledger.Tokens(50))
		_, err := promoted.Reserve(s.ctx, 51)
		s.is(err, ledger.ErrBudget)
		s.finish(promoted)
		s.ok(p.Remove(s.ctx, root.Task().ID))
		s.equal("left without the root", s.fork(p, ledger.Live, forkOf(ledger.Rework, nil, first)).Left(), ledger.Tokens(50))
		s.equal("orphans", s.verified(p).Orphans, []ledger.Orphan{{Task: first.Task().ID, Parent: root.Task().ID}})
	}},

	{"a shared effect is reconciled by a later branch, and sent once", func(s *site) {
		p := s.start()
		root, o := s.beginIn(p, ledger.Live), &outside{receipt: "#7", sendErr: errNetwork}
		_, err := ledger.Perform(s.ctx, root, shared(o))
		s.is(err, errNetwork)
		s.perform(root, &outside{}, nil, ledger.Confirmed)
		s.checkpoint(root, nil)
		s.refuse(p, ledger.Live, forkOf(ledger.Retry, nil, s.finish(root)), ledger.ErrCrossing)

		for range 2 {
			r := s.fork(p, ledger.Live, ledger.Fork{Edge: ledger.Retry, Parents: []ledger.Ref{s.history(p, root).Unsent()}})
			_, known := r.Effect("k")
			s.equal("an effect that is not shared", known, false)
			receipt, err := ledger.Perform(s.ctx, r, shared(o))
			s.ok(err)
			s.calls(o, 1, 1)
			inherited, err := r.InheritedEffects(s.ctx)
			s.ok(err)
			s.equal("inherited", []any{receipt, len(inherited), inherited[0].Task, inherited[0].State}, []any{"#7", 2, root.Task().ID, ledger.Confirmed})
			s.finish(r)
		}
		s.equal("branches that touch it", len(s.list(p, ledger.Filter{Effect: "pull"})), 3)
		_, err = ledger.Perform(s.ctx, s.fork(p, ledger.Fixture, forkOf(ledger.Replay, nil, root)), shared(o))
		s.is(err, ledger.ErrFixture)
		s.verified(p)
	}},

	{"a superseded holder cannot send, and an invalid task has no live child", func(s *site) {
		p, operator := s.start(), s.start()
		r, o := s.run(p), &outside{}
		s.mark(operator, r, ledger.Retained)
		s.perform(r, o, nil, ledger.Confirmed)
		s.mark(operator, r, ledger.Superseded)
		_, err := ledger.Perform(s.ctx, r, shared(&outside{duringSend: func() { s.Error("it was sent") }}))
		s.is(err, ledger.ErrSuperseded)
		s.ok(r.Confirm(s.ctx))
		s.equal("stop", r.StopReason(), "marked superseded")

		replay := s.fork(p, ledger.Fixture, forkOf(ledger.Replay, nil, s.finish(r)))
		s.together(6, func(i int) error {
			_, err := operator.Mark(s.ctx, r.Task().ID, ledger.Mark{As: []ledger.Standing{ledger.Invalid, ledger.Retained}[i%2]})
			return err
		})
		marked := s.history(p, r).Task
		s.equal("marks", []any{len(marked.Marks), marked.Standing()}, []any{8, ledger.Invalid})
		s.refuse(p, ledger.Live, forkOf(ledger.Rework, nil, r), ledger.ErrInvalid)
		s.refuse(p, ledger.Live, forkOf(ledger.Promote, nil, replay), ledger.ErrInvalid)
		_, err = p.Mark(s.ctx, "gone", ledger.Mark{As: ledger.Invalid})
		s.is(err, ledger.ErrNotFound)
	}},

	{"a checkpoint stores only the items that changed", func(s *site) {
		p := s.start()
		r := s.beginIn(p, ledger.Live)
		s.checkpoint(r, func(in *ledger.Inputs) {
			for i := range 2000 {
				in.Items[fmt.Sprint("file-", i)] = noise(byte(i), 64)
			}
		})
		c := s.checkpoint(r, func(in *ledger.Inputs) { in.Items["file-7"], in.Items["file-8"] = "new", "" })
		h := s.history(p, r)
		s.equal("read back", []any{h.Checkpoints[2], len(c.Items), len(h.Checkpoints[1].Items)}, []any{c, 1999, 2000})
		s.equal("under a kilobyte", len(h.Events[2].Data) < 1000, true)
	}},

	{"filters combine", func(s *site) {
		p := s.start()
		var want []ledger.TaskID
		for i := range 120 {
			r := s.beginIn(p, ledger.Live)
			s.checkpoint(r, func(in *ledger.Inputs) {
				in.Model, in.Goal, in.PolicyOutcome = fmt.Sprintf("host chat %d reasoning=high", i%2), fmt.Sprint(i%3), fmt.Sprint(i%5)
			})
			if s.finish(r); i%30 == 0 {
				want = slices.Insert(want, 0, r.Task().ID)
			}
		}
		f := ledger.Filter{Repo: "o/r", World: ledger.Live, Status: ledger.Done, Outcome: "done", Model: "0", Goal: "0", PolicyOutcome: "0"}
		s.equal("all", s.list(p, f), want)
		f.Before, f.Limit = want[0], 2
		s.equal("a page", s.list(p, f), want[1:3])

		r, o := s.beginIn(p, ledger.Live), &outside{sendErr: errNetwork}
		s.perform(r, o, errNetwork, ledger.Unknown)
		only := []ledger.TaskID{r.Task().ID}
		s.equal("unknown", s.list(p, ledger.Filter{EffectState: ledger.Unknown, Status: ledger.Running}), only)
		s.perform(r, o, nil, ledger.Confirmed)
		s.equal("unknown once settled", len(s.list(p, ledger.Filter{EffectState: ledger.Unknown})), 0)
		s.equal("confirmed", s.list(p, ledger.Filter{EffectState: ledger.Confirmed}), only)
	}},
}
