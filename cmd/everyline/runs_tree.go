package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"everyline/agents"
	"everyline/bot/runs"
	"everyline/digest"
	"everyline/ledger"
)

type runsTreeCommand struct {
	ID   ledger.TaskID `arg:"" help:"Any task of the tree."`
	All  bool          `help:"Unfold the branches that are marked abandoned, superseded or invalid."`
	JSON bool          `help:"Print JSON."`
}

func (c runsTreeCommand) Run(p *process) error {
	book, err := p.onlyLedger()
	if err != nil {
		return err
	}
	tree, err := runs.TreeOf(p.ctx, book, c.ID)
	if err != nil {
		return unknownTask(err)
	}
	if c.JSON {
		return writeJSON(p.stdout, tree)
	}
	drawing{terminal: p.terminal(), tree: tree, unfolded: c.All}.draw()
	return nil
}

// drawing prints a tree. Each row begins with the rail of effects, which runs straight past all the branches.
type drawing struct {
	terminal
	tree     runs.Tree
	unfolded bool
	children map[ledger.CheckpointID][]runs.Node
	effects  map[ledger.TaskID][]ledger.EffectState
}

const rail = "║"

var stateSigns = map[ledger.State]string{ledger.Confirmed: "◆", ledger.Unknown: "?", ledger.Rejected: "×"}

func (d drawing) draw() {
	d.children, d.effects = map[ledger.CheckpointID][]runs.Node{}, map[ledger.TaskID][]ledger.EffectState{}
	for _, node := range d.tree.Branches {
		from := d.origin(node)
		d.children[from] = append(d.children[from], node)
	}
	for _, e := range d.tree.Effects {
		d.effects[e.Task] = append(d.effects[e.Task], e)
	}
	for _, root := range d.children[""] {
		d.branch(root, "", "")
	}
	unresolved := slices.DeleteFunc(slices.Clone(d.tree.Effects), func(e ledger.EffectState) bool { return e.State != ledger.Unknown })
	d.titled("Unresolved effects", rowsOf(unresolved, func(e ledger.EffectState) string {
		return fmt.Sprintf("%s, by task %s under the key %s", effectRow(e), e.Task, e.Key)
	}))
	cost := d.tree.Cost
	d.line(fmt.Sprintf("\n%s tokens in all: %s live, %s in fixtures", humanize.Comma(cost.Total), humanize.Comma(cost.Live), humanize.Comma(cost.Fixtures)))
}

// origin returns the checkpoint under which a branch is drawn; none for a root or an orphan.
func (d drawing) origin(node runs.Node) ledger.CheckpointID {
	if node.Branch == nil {
		return ""
	}
	from := node.Branch.Parents[0]
	steps := d.tree.Steps(from.Task)
	switch {
	case len(steps) == 0:
		return ""
	case slices.ContainsFunc(steps, func(c ledger.Checkpoint) bool { return c.ID == from.Checkpoint }):
		return from.Checkpoint
	}
	return steps[0].ID // it left before its parent forked
}

// branch draws a task after head, and then its other rows after indent.
func (d drawing) branch(node runs.Node, head, indent string) {
	title := fmt.Sprintf("%s  %s of %s: %s", node.ID, node.Kind, node.Subject, labelledState(node.Task))
	facts := []string{humanize.Comma(node.Spent) + " tokens"}
	if node.Model != "" {
		facts = append(facts, node.Model)
	}
	if node.ID == d.tree.Final {
		facts = append(facts, "final")
	}
	dot := "●"
	if node.World == ledger.Fixture {
		dot = "○"
	}
	folded := node.SetAside() && !d.unfolded && node.ID != d.tree.Task
	if folded {
		facts = append(facts, "folded")
	}
	d.line(rail, head+dot, d.bold(oneLine(title)), d.faint(oneLine("("+strings.Join(facts, ", ")+")")))
	inside := indent + "│"
	row := func(text string) {
		if !folded {
			d.line(rail, inside, text)
		}
	}
	for _, text := range branchRows(node) {
		row(d.faint(text))
	}
	effects, steps := d.effects[node.ID], d.tree.Steps(node.ID)
	var next []runs.Node
	for i, c := range steps {
		effects = slices.DeleteFunc(effects, func(e ledger.EffectState) bool {
			if slices.Contains(c.Effects, e.Key) {
				d.effect(e, inside)
				return true
			}
			return false
		})
		row(d.paint(checkpointRow(c)))
		children := d.children[c.ID]
		// The line that goes on from a task's end keeps its column, so that a long one stays narrow.
		if n := len(children); i == len(steps)-1 && n > 0 && children[n-1].World == node.World {
			children, next = children[:n-1], children[n-1:]
		}
		for _, child := range children {
			d.branch(child, indent+"├─", inside+" ")
		}
	}
	for _, e := range effects {
		d.effect(e, inside)
	}
	for _, child := range next {
		d.branch(child, indent, indent)
	}
}

func (d drawing) effect(e ledger.EffectState, indent string) {
	paint := d.faint
	if e.State == ledger.Unknown {
		paint = d.warn
	}
	d.line(stateSigns[e.State], indent, paint("         "+effectRow(e)))
}

// mostShown is how many characters of an input or a reason a row has; --json has them whole.
const mostShown = 160

// oneLine keeps a text from posing as further rows.
func oneLine(text string) string {
	return agents.Clip(strings.Join(strings.Fields(text), " "), 2*mostShown)
}

func shortID(id ledger.CheckpointID) string { return string(id[:min(len(id), 8)]) }

func checkpointRow(c ledger.Checkpoint) string {
	return strings.TrimSpace(fmt.Sprintf("%s %-9s %s", shortID(c.ID), c.Edge, oneLine(c.Reason)))
}

func effectRow(e ledger.EffectState) string {
	return fmt.Sprintf("%-9s %s (%s)", e.State, oneLine(e.Kind+": "+e.Detail), digest.Count(e.Attempts, "attempt"))
}

func differenceRow(d ledger.Difference) string {
	value := func(text string) string { return agents.Clip(cmp.Or(text, "(none)"), mostShown/2) }
	return oneLine(fmt.Sprintf("%s: %s → %s", d.Name, value(d.From), value(d.To)))
}

func gapRow(g runs.Gap) string {
	return fmt.Sprintf("%s: %s %s", g.Type, digest.Count(g.Count, "record"), g.Why)
}

// branchRows puts people's words for a branch above the difference that was computed.
func branchRows(node runs.Node) []string {
	var rows []string
	if b := node.Branch; b != nil {
		rows = append(rows, fmt.Sprintf("%s of %s", b.Edge, strings.Join(rowsOf(b.Parents, func(ref ledger.Ref) string {
			return string(ref.Task) + ":" + shortID(ref.Checkpoint)
		}), " and ")))
		if b.Label != "" {
			rows = append(rows, fmt.Sprintf("labelled %q", b.Label))
		}
		if b.Purpose != "" {
			rows = append(rows, fmt.Sprintf("purpose %q, owner %q", b.Purpose, b.Owner))
		}
	}
	for _, m := range node.Marks {
		row := "marked " + string(m.As)
		if m.By != "" {
			row += " by " + m.By
		}
		if m.Label != "" {
			row += fmt.Sprintf(": %q", m.Label)
		}
		rows = append(rows, row)
	}
	return append(rowsOf(rows, oneLine), listed(rowsOf(node.Difference, differenceRow))...)
}

// listed cuts a long list short.
func listed(rows []string) []string {
	if len(rows) <= mostListed {
		return rows
	}
	return append(rows[:mostListed:mostListed], fmt.Sprintf("and %d more", len(rows)-mostListed))
}
