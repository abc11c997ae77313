package runs_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"everyline/agents"
	"everyline/agents/coding"
	"everyline/agents/report"
	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/executor/snapshot"
	"everyline/ledger"
	"everyline/ledger/sqlite"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type book struct {
	testing.TB
	*ledger.Ledger
	ctx   context.Context
	pulls int // how many have been opened
}

func open(t testing.TB) *book { return openAt(t, filepath.Join(t.TempDir(), "ledger.db")) }

func openAt(t testing.TB, path string) *book {
	return over(t, must(sqlite.Open(t.Context(), path)))
}

func over(t testing.TB, store ledger.Store) *book {
	b := &book{TB: t, Ledger: ledger.New(store, ledger.Options{}), ctx: t.Context()}
	t.Cleanup(func() { check(b.Close()) })
	return b
}

// is compares a value with its printed form.
func (b *book) is(what string, got any, want string) {
	b.Helper()
	if text := fmt.Sprint(got); text != want {
		b.Errorf("%s: %s, want %s", what, text, want)
	}
}

func (b *book) begin(kind ledger.Kind, world ledger.World) *ledger.Run {
	return must(b.Begin(b.ctx, ledger.Spec{Kind: kind, Repo: "acme/shop", Subject: "acme/shop#7", World: world, Budget: 1000}))
}

func (b *book) fork(world ledger.World, edge ledger.Edge, parent ledger.TaskID, change func(*ledger.Inputs)) *ledger.Run {
	r := b.begin(task.KindCode, world)
	must(r.Fork(b.ctx, ledger.Fork{Edge: edge, Parents: []ledger.Ref{{Task: parent}}, Change: change, Label: "a try", Purpose: "to see", Owner: "ada"}))
	return r
}

// work spends 100 tokens on some searches, and ends the task with a finding on each of some lines.
func (b *book) work(r *ledger.Run, searches []string, lines ...int) ledger.TaskID {
	check(must(r.Reserve(b.ctx, 100)).Settle(b.ctx, 100, []byte(`{"input_tokens":100}`)))
	var turn agents.Turn
	for _, search := range searches {
		turn.Steps = append(turn.Steps, agents.Step{Tool: "search", Arguments: search})
	}
	check(task.Receipts.Record(b.ctx, r, agents.Receipt{Label: "unit", Turns: []agents.Turn{turn}}))
	review := report.Review{Task: string(r.Task().ID), Verdict: report.RequestChanges}
	for _, line := range lines {
		review.Findings = append(review.Findings, report.Finding{Place: report.Place{Path: "a.go", Line: line, EndLine: line}, Severity: "major"})
	}
	check(task.Results.Record(b.ctx, r, review))
	must(r.Checkpoint(b.ctx, ledger.Continue, "concluded", nil))
	check(r.Finish(b.ctx, task.Done))
	return r.Task().ID
}

var errTimeout = errors.New("timed out")

// openPull loses its answer, and cannot look for it either.
func (b *book) openPull(r *ledger.Run) error {
	_, err := ledger.Perform(b.ctx, r, ledger.Effect[int]{
		Key: "pull", Kind: "pull request", Detail: "acme/shop", Shared: true,
		Send: func(context.Context) (int, error) { b.pulls++; return 0, errTimeout },
		Find: func(context.Context) (int, bool, error) { return 0, false, errTimeout },
	})
	return err
}

var patch = strings.Repeat("+a line\n", 1000)

func (b *book) seal(r *ledger.Run, id snapshot.ID) {
	c := task.Candidate{Task: r.Task().ID, Result: coding.Result{ID: id, Status: coding.Ready}}
	c.Assignment.Line = "line"
	check(task.Candidates.Record(b.ctx, r, c))
	check(task.CandidateContents.Publish(b.ctx, r, ledger.Key("line/"+id), task.Contents{Patch: []byte(patch)}))
}

// story has two successors of one checkpoint, of which the second lacks a context item, and an experiment that restores it.
func (b *book) story() (root, first, second, restored ledger.TaskID) {
	r := b.begin(task.KindCode, ledger.Live)
	must(r.Checkpoint(b.ctx, ledger.Continue, "pinned", func(in *ledger.Inputs) { in.Model, in.Items["issue"], in.Items["denials"] = "m1", "i", "d" }))
	b.is("opening", b.openPull(r), "timed out")
	b.seal(r, "c1")
	root = b.work(r, []string{"early"})

	successor := func(change func(*ledger.Inputs), searches []string, lines ...int) ledger.TaskID {
		r := b.fork(ledger.Live, ledger.Handoff, root, change)
		b.is("opening again", errors.Is(b.openPull(r), errTimeout), "true")
		return b.work(r, searches, lines...)
	}
	first = successor(func(in *ledger.Inputs) { in.Model = "m2" }, []string{"both", "narrow"}, 1, 2)
	second = successor(func(in *ledger.Inputs) { in.Model, in.Items["denials"] = "m2", "" }, []string{"both", "both"}, 2, 3)
	r = b.fork(ledger.Fixture, ledger.Counterfactual, second, func(in *ledger.Inputs) { in.Items["denials"] = "d" })
	b.is("opening in a fixture", errors.Is(b.openPull(r), ledger.ErrFixture), "true")
	return root, first, second, b.work(r, []string{"both", "narrow"}, 1, 2)
}

func (b *book) compare(x, y ledger.TaskID) runs.Comparison {
	return must(runs.Compare(b.ctx, b.Ledger, runs.ParseRef(string(x)), runs.ParseRef(string(y))))
}

func (b *book) account(id ledger.TaskID) runs.Account {
	return must(runs.AccountOf(b.ctx, b.Ledger, id))
}

func sizes[T any](s runs.Split[T]) []int { return []int{len(s.Both), len(s.OnlyA), len(s.OnlyB)} }

func TestCompareFindsTheMissingContextItem(t *testing.T) {
	t.Parallel()
	b := open(t)
	root, first, second, restored := b.story()
	c := b.compare(first, second)
	b.is("common", []any{c.Common.Task == root, c.Common.Reason}, "[true concluded]")
	b.is("inputs and items", []any{c.Inputs, c.Items}, "[[] [{denials d }]]")
	b.is("tool calls", c.ToolCalls, "{[{search both}] [{search narrow}] [{search both}]}")
	b.is("findings and effects", []any{sizes(c.Findings), sizes(c.Effects)}, "[[1 1 1] [1 0 0]]")
	b.is("tokens", []int64{c.A.Since.Total(), c.B.Since.Total()}, "[100 100]")

	c = b.compare(first, restored)
	b.is("restored", []any{c.Inputs, c.Items, sizes(c.Findings), c.B.Since.Total()}, "[[] [] [2 0 0] 200]")
	c = b.compare(second, restored)
	b.is("against its parent", []any{c.Common.Task == second, c.Items, sizes(c.ToolCalls)}, "[true [{denials  d}] [1 1 1]]")
	b.is("pull requests", b.pulls, "1")

	pinned := b.account(root).Checkpoints[1].ID
	c = b.compare(root+":"+ledger.TaskID(pinned[:8]), root)
	b.is("within a task", []any{c.Common.ID == pinned, c.ToolCalls}, "[true {[] [] [{search early}]}]")
	b.is("separate trees", b.compare(root, b.work(b.begin(task.KindReview, ledger.Live), nil)).Common, "<nil>")
	_, err := runs.Compare(b.ctx, b.Ledger, ledger.Ref{Task: root, Checkpoint: "zz"}, ledger.Ref{Task: root})
	b.is("an unknown checkpoint", errors.Is(err, ledger.ErrNotFound), "true")
}

func TestTheAccountComesFromLineage(t *testing.T) {
	t.Parallel()
	b := open(t)
	root, first, second, restored := b.story()
	tree := must(runs.TreeOf(b.ctx, b.Ledger, first))
	b.is("tree", []any{len(tree.Branches), len(tree.Effects), tree.Cost, tree.Final == second}, "[4 1 {300 100 400} true]")
	for id, final := range map[ledger.TaskID]bool{root: false, first: false, second: true, restored: false} {
		a := b.account(id)
		b.is("account", []any{a.Final == final, a.Effects[0].State, a.Effects[0].Task == root}, "[true unknown true]")
	}
	var path []string
	for _, step := range b.account(second).Path {
		path = append(path, fmt.Sprint(step.Edge, len(step.Others)))
	}
	b.is("path", path, "[start0 continue0 continue1 handoff0 continue1]")

	must(b.Mark(b.ctx, second, ledger.Mark{As: ledger.Invalid, Label: "forgot"}))
	a := b.account(second)
	b.is("invalid", []any{a.Final, a.FinalTask == first, a.Label(), a.Difference}, "[false true forgot [{model m1 m2} {item:denials d }]]")

	r := b.fork(ledger.Live, ledger.Continue, root, nil)
	must(ledger.Perform(b.ctx, r, ledger.Effect[int]{Key: "comment", Send: func(context.Context) (int, error) { return 1, nil }}))
	a = b.account(r.Task().ID)
	b.is("continued", []any{a.FinalTask, a.Candidate.ID, a.Effects[0].Key, a.Effects[1].Key, string(must(a.Patch(b.ctx, b.Ledger))) == patch}, "[ c1 pull comment true]")
}

func TestAnUndeliveredCandidateOutlastsASweep(t *testing.T) {
	t.Parallel()
	type line struct {
		Latest    string `json:"latest"`
		Delivered bool   `json:"delivered"`
	}
	lines, all := ledger.NewTopic[line]("coding.line"), ledger.Sweep{Ages: ledger.Ages{Transcript: time.Nanosecond, Artifact: time.Nanosecond}}
	for _, onIssue := range []bool{true, false} {
		b := open(t)
		r := b.begin(task.KindCode, ledger.Live)
		if b.seal(r, "c1"); onIssue {
			check(lines.Publish(b.ctx, r, "line", line{Latest: "c1"}))
		}
		id := b.work(r, nil)
		swept := must(runs.Sweep(b.ctx, b.Ledger, all))
		b.is("kept", []any{len(swept.Expired), swept.Kept[0].Reason}, "[1 candidate c1 is not delivered]")
		b.is("patch", string(must(b.account(id).Patch(b.ctx, b.Ledger))) == patch, "true")

		if r = b.begin(task.KindApply, ledger.Live); onIssue {
			check(lines.Publish(b.ctx, r, "line", line{"c1", true}))
		}
		check(r.Finish(b.ctx, task.Done))
		must(runs.Sweep(b.ctx, b.Ledger, all))
		a := b.account(id)
		_, err := a.Patch(b.ctx, b.Ledger)
		b.is("after delivery", []any{errors.Is(err, ledger.ErrGap), len(a.Gaps), len(a.Receipts), a.Candidate.ID}, "[true 2 0 c1]")
	}
}
