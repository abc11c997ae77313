package ledgertest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"everyline/ledger"
)

// randomTrees holds a run tree to a model of it, through random forks, crashes,
// lease races, marks and sweeps. The seeds are fixed.
func randomTrees(t *testing.T, open Open) {
	const seeds, length = 6, 90
	seen := map[string]bool{}
	for seed := range uint64(seeds) {
		s := newSite(t, open)
		f := &forest{site: s, processes: []process{s.start(), s.start()}, random: rand.New(rand.NewPCG(seed, 0)), seen: seen}
		f.processes[1].store.repeat.Store(true)
		f.branches = []*branch{f.sprout(ledger.Live)}
		for step := range length {
			move := pick(f, moves)
			s.Logf("seed %d, step %d: %s", seed, step, move.name)
			if b := pick(f, f.branches); !move.needsHolder {
				move.do(f, b)
			} else if open := slices.DeleteFunc(slices.Clone(f.branches), func(b *branch) bool { return b.done }); len(open) > 0 {
				move.do(f, pick(f, open))
			}
			f.check()
		}
		s.verified(f.processes[0])
	}
	for _, want := range []string{
		"rework", "retry", "continue", "handoff", "revision", "merge", "promote", "replay", "counterfactual", "recovery",
		"race", "inherited receipt", "inherited doubt", "approval", "lapsed approval", "invalid parent", "crash in flight",
	} {
		if !seen[want] {
			t.Errorf("the seeds never reach: %s", want)
		}
	}
}

// forest is one tree under test, and what should be true of it.
type forest struct {
	*site
	processes []process
	random    *rand.Rand
	seen      map[string]bool
	branches  []*branch
	stale     []*ledger.Run
	services  [2]outside
	sent      [2]bool
	liveSpent ledger.Tokens
}

type branch struct {
	run          *ledger.Run
	holder       process
	live         bool
	done, barred bool
	invalid      bool
	parent       *branch // the first
	written      []string
	spent        ledger.Tokens
}

// tainted reports whether a live child would descend from an invalid branch, with only fixtures between.
func (b *branch) tainted() bool { return b.invalid || !b.live && b.parent.tainted() }

func pick[T any](f *forest, from []T) T { return from[f.random.IntN(len(from))] }

// sprout queues a task and claims it.
func (f *forest) sprout(world ledger.World) *branch {
	spec, p := f.spec(), pick(f, f.processes)
	spec.World = world
	f.submit(p, spec)
	return &branch{run: f.claim(p), holder: p, live: world == ledger.Live}
}

func (f *forest) hasHolder() bool {
	return slices.ContainsFunc(f.branches, func(b *branch) bool { return b.live && !b.done })
}

// race has two new tasks fork at once, and keeps those that do.
func (f *forest) race(world ledger.World, fork ledger.Fork, parent *branch) {
	rivals, want := []*branch{f.sprout(world), f.sprout(world)}, 2
	refusal := ledger.ErrAuthority
	switch {
	case world != ledger.Live:
	case parent.tainted() || fork.Edge == ledger.Merge && f.branches[0].invalid:
		want, refusal, f.seen["invalid parent"] = 0, ledger.ErrInvalid, true
	case f.hasHolder():
		want = 0
	default:
		want = 1
	}
	f.together(len(rivals), func(i int) error {
		_, err := rivals[i].run.Fork(f.ctx, fork)
		return unless(err, refusal)
	})
	for _, b := range rivals {
		if b.run.Task().Branch == nil {
			f.finish(b.run)
			continue
		}
		f.branches, b.parent = append(f.branches, b), parent
		want--
	}
	f.equal("forks too few", want, 0)
}

func (f *forest) forkLive(parent *branch) {
	fork := forkOf(pick(f, []ledger.Edge{ledger.Rework, ledger.Continue, ledger.Retry, ledger.Handoff, ledger.Revision, ledger.Merge}), nil, parent.run)
	switch root := f.branches[0]; {
	case !parent.live:
		fork.Edge = ledger.Promote
	case fork.Edge == ledger.Retry:
		fork.Parents[0] = f.history(parent.holder, parent.run).Unsent()
	case fork.Edge == ledger.Handoff:
		fork.Change = func(in *ledger.Inputs) { in.Model += "'" }
	case fork.Edge == ledger.Revision:
		fork.Change = func(in *ledger.Inputs) { in.Goal += "'" }
	case fork.Edge == ledger.Merge && parent == root:
		return
	case fork.Edge == ledger.Merge:
		fork = forkOf(ledger.Merge, nil, parent.run, root.run)
	}
	if fork.Edge == ledger.Continue && f.random.IntN(2) == 0 {
		fork.Change = f.edit
	}
	f.race(ledger.Live, fork, parent)
}

func (f *forest) edit(in *ledger.Inputs) { in.Workspace = fmt.Sprint(f.keys.Add(1)) }

func (f *forest) perform(b *branch) {
	n := f.random.IntN(len(f.services))
	o := &f.services[n]
	o.sendErr = pick(f, []error{errNetwork, errNetwork, errRejected, nil})
	o.dropped = o.sendErr != nil && f.random.IntN(2) == 0
	existed, sends := o.exists, o.sends
	effect := o.sharedEffect(n)
	_, err := ledger.Perform(f.ctx, b.run, effect)
	switch {
	case !b.live:
		f.is(err, ledger.ErrFixture)
	case existed:
		f.ok(err)
		state, _ := b.run.Effect(effect.Key)
		f.seen["inherited receipt"] = f.seen["inherited receipt"] || state.Task != b.run.Task().ID
	case b.barred:
		f.is(err, ledger.ErrSuperseded)
	default:
		f.is(err, o.sendErr)
		f.sent[n], sends = true, sends+1
	}
	f.equal("sends", o.sends, sends)
}

// crashInFlight ends a holder's lease between an attempt and its answer.
func (f *forest) crashInFlight(b *branch) {
	n := f.random.IntN(len(f.services))
	o := &f.services[n]
	if !b.live || b.barred || o.exists {
		return
	}
	o.sendErr, o.dropped, o.duringSend = errNetwork, f.random.IntN(2) == 0, func() { f.expire(b.holder, b.run) }
	_, err := ledger.Perform(f.ctx, b.run, o.sharedEffect(n))
	f.is(err, ledger.ErrLeaseLost)
	o.duringSend, f.sent[n], f.seen["crash in flight"] = nil, true, true
	f.reclaim(b)
	f.equal("what the recovery is unsure of", slices.Contains(b.run.Current().Unresolved, effectKey(n)), true)
}

func effectKey(n int) ledger.Key { return ledger.Key(fmt.Sprint("effect-", n)) }

func (o *outside) sharedEffect(n int) ledger.Effect[string] {
	effect := o.effect(effectKey(n))
	effect.Shared = true
	return effect
}

// reclaim has every process try for a task whose lease has ended. One gets it.
func (f *forest) reclaim(b *branch) {
	f.stale = append(f.stale, b.run)
	won := make([]*ledger.Run, len(f.processes))
	claiming, stop := context.WithCancel(f.ctx)
	defer stop()
	f.together(len(won), func(i int) (err error) {
		defer stop()
		won[i], err = f.processes[i].Claim(claiming, ledger.Work)
		return unless(err, context.Canceled)
	})
	at := slices.IndexFunc(won, func(r *ledger.Run) bool { return r != nil })
	f.equal("the other claim", won[1-at], (*ledger.Run)(nil))
	b.run, b.holder, f.seen["race"] = won[at], f.processes[at], true
}

func (f *forest) end(b *branch) {
	f.finish(b.run)
	f.stale, b.done = append(f.stale, b.run), true
}

var moves = []struct {
	name        string
	needsHolder bool
	do          func(*forest, *branch)
}{
	{"fork live", false, (*forest).forkLive},
	{"finish the holder, and fork live", false, func(f *forest, parent *branch) {
		for _, b := range f.branches {
			if b.live && !b.done {
				f.perform(b)
				f.end(b)
			}
		}
		f.forkLive(parent)
	}},
	{"experiment", false, func(f *forest, parent *branch) {
		f.race(ledger.Fixture, pick(f, []ledger.Fork{forkOf(ledger.Replay, nil, parent.run), forkOf(ledger.Counterfactual, f.edit, parent.run)}), parent)
	}},
	{"finish", true, (*forest).end},
	{"perform", true, (*forest).perform},
	{"record", true, func(f *forest, b *branch) {
		b.written = append(b.written, fmt.Sprint(f.keys.Add(1)))
		f.ok(errors.Join(notes.Record(f.ctx, b.run, b.written[len(b.written)-1]), saves.Record(f.ctx, b.run, noise(0, 6000))))
	}},
	{"spend", true, func(f *forest, b *branch) {
		n := f.random.Int64N(60)
		if n > f.left(b) {
			_, err := b.run.Reserve(f.ctx, n)
			f.is(err, ledger.ErrBudget)
			return
		}
		f.spend(b.run, n)
		if b.spent += n; b.live {
			f.liveSpent += n
		}
	}},
	{"edit", true, func(f *forest, b *branch) { f.checkpoint(b.run, f.edit) }},
	{"approve", true, func(f *forest, b *branch) {
		f.checkpoint(b.run, func(in *ledger.Inputs) { in.Approval = ledger.Approval{By: "ada", Workspace: in.Workspace} })
	}},
	{"crash", true, func(f *forest, b *branch) {
		f.expire(b.holder, b.run)
		f.reclaim(b)
	}},
	{"crash in flight", true, (*forest).crashInFlight},
	{"approve other bytes", true, func(f *forest, b *branch) {
		_, err := b.run.Checkpoint(f.ctx, ledger.Continue, "", func(in *ledger.Inputs) { in.Approval = ledger.Approval{By: "eve", Workspace: "other"} })
		f.is(err, ledger.ErrCrossing)
	}},
	{"defer", true, func(f *forest, b *branch) {
		f.ok(b.run.Defer(f.ctx, time.Now(), "shutdown"))
		f.reclaim(b)
	}},
	{"set aside", false, func(f *forest, b *branch) {
		as := pick(f, []ledger.Standing{ledger.Superseded, ledger.Abandoned, ledger.Invalid})
		f.mark(pick(f, f.processes), b.run, as)
		b.barred, b.invalid = true, b.invalid || as == ledger.Invalid
	}},
	{"act as an earlier holder", false, func(f *forest, _ *branch) {
		if len(f.stale) > 0 {
			r, o := pick(f, f.stale), &outside{}
			f.is(notes.Record(f.ctx, r, "stale"), ledger.ErrLeaseLost)
			_, err := ledger.Perform(f.ctx, r, o.effect("stale"))
			f.equal("refused, and sends", []any{err != nil, o.sends}, []any{true, 0})
		}
	}},
	{"sweep", false, func(f *forest, _ *branch) {
		expired, _ := f.sweep(pick(f, f.processes), everything)
		f.equal("expired under a live task", expired > 0 && f.hasHolder(), false)
	}},
}

func (f *forest) left(b *branch) ledger.Tokens {
	if b.live {
		return b.run.Task().Budget - f.liveSpent
	}
	return b.run.Task().Budget - b.spent
}

// check holds the tree to its six properties.
func (f *forest) check() {
	tree, err := pick(f, f.processes).Tree(f.ctx, pick(f, f.branches).run.Task().ID)
	f.ok(err)
	f.equal("tasks", len(tree), len(f.branches))
	holders, approved := 0, map[ledger.CheckpointID]bool{}
	for _, b := range f.branches {
		h, _ := tree.Task(b.run.Task().ID)
		f.equal("what was written to the branch", f.notes(h.Events), b.written)
		f.equal("a fixture has effects", !b.live && len(h.Effects)+len(h.Inherited) > 0, false)
		if !b.done {
			f.equal("budget left", b.run.Left(), f.left(b))
		}
		if b.live && !h.Task.Status.Ended() {
			holders++
			f.checkKnowledge(b)
		}
		for _, c := range h.Checkpoints {
			f.checkApproval(c, approved)
		}
	}
	f.equal("several live holders", holders > 1, false)
	for n, o := range f.services {
		states := slices.DeleteFunc(tree.Effects(), func(e ledger.EffectState) bool { return e.Key != effectKey(n) })
		f.equal("the effect is on the tree's ledger, once", len(states) == 1, f.sent[n])
		if f.sent[n] {
			f.equal("attempts, and whether it is denied", []any{states[0].Attempts, o.exists && states[0].State == ledger.Rejected}, []any{o.sends, false})
		}
	}
}

// checkKnowledge requires the live holder to know of all that any branch has sent.
func (f *forest) checkKnowledge(b *branch) {
	for n, o := range f.services {
		state, known := b.run.Effect(effectKey(n))
		f.equal("what the holder knows of an effect", []any{known, state.Attempts}, []any{f.sent[n], o.sends})
		if state.State == ledger.Unknown && state.Task != b.run.Task().ID {
			f.seen["inherited doubt"] = true
		}
	}
}

// checkApproval takes checkpoints parents first, and notes in approved which have an approval.
func (f *forest) checkApproval(c ledger.Checkpoint, approved map[ledger.CheckpointID]bool) {
	f.seen[string(c.Edge)] = true
	if approved[c.ID] = c.Approval.By != ""; !approved[c.ID] {
		f.seen["lapsed approval"] = f.seen["lapsed approval"] || len(c.Parents) > 0 && approved[c.Parents[0]]
		return
	}
	f.seen["approval"] = true
	f.equal("approved bytes", c.Approval.Workspace, c.Workspace)
	carries := []ledger.Edge{ledger.Continue, ledger.Recovery, ledger.Retry, ledger.Handoff}
	f.equal("an approval may cross "+string(c.Edge), slices.Contains(carries, c.Edge), true)
}
