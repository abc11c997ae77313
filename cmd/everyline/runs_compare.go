package main

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"everyline/agents/report"
	"everyline/bot/runs"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

type runsCompareCommand struct {
	A    string `arg:"" help:"A task, or TASK:CHECKPOINT."`
	B    string `arg:"" help:"Another."`
	JSON bool   `help:"Print JSON."`
}

func (c runsCompareCommand) Run(p *process) error {
	book, err := p.onlyLedger()
	if err != nil {
		return err
	}
	comparison, err := runs.Compare(p.ctx, book, runs.ParseRef(c.A), runs.ParseRef(c.B))
	if err != nil {
		return unknownTask(err)
	}
	if c.JSON {
		return writeJSON(p.stdout, comparison)
	}
	p.terminal().comparison(comparison)
	return nil
}

func (t terminal) comparison(c runs.Comparison) {
	if c.Common == nil {
		t.line(t.warn("They have no checkpoint in common."))
	} else {
		t.line(t.bold("They part after"), t.paint(fmt.Sprintf("%s:%s", c.Common.Task, checkpointRow(*c.Common))))
	}
	for i, side := range []runs.Side{c.A, c.B} {
		rows := []string{
			oneLine(fmt.Sprintf("%s of %s: %s", side.Kind, side.Subject, labelledState(side.Task))),
			humanize.Comma(side.Since.Total()) + " tokens",
		}
		if label := side.Label(); label != "" {
			rows = append(rows, fmt.Sprintf("labelled %q", label))
		}
		t.titled(fmt.Sprintf("%c  %s:%s", 'A'+i, side.ID, shortID(side.Checkpoint)), slices.Concat(
			rows, listed(rowsOf(side.Path, checkpointRow)), rowsOf(side.Gaps, func(g runs.Gap) string { return "not compared: " + gapRow(g) })))
	}
	if len(c.Inputs)+len(c.Items) == 0 {
		t.line("\nTheir inputs are the same.")
	}
	t.titled("Inputs, A → B", rowsOf(c.Inputs, differenceRow))
	t.titled("Context items, A → B", listed(rowsOf(c.Items, differenceRow)))
	t.titled("Tool calls", splitRows(c.ToolCalls, func(call runs.ToolCall) string { return call.Tool + " " + call.Arguments }))
	t.titled("Workspace", splitRows(c.Workspace, func(change snapshot.Change) string { return fmt.Sprintf("%s %s", change.Kind(), change.Path) }))
	t.titled("Findings", splitRows(c.Findings, func(f report.Finding) string { return fmt.Sprintf("%s %s %s", f.Severity, f.Place, f.Title) }))
	effects := splitRows(c.Effects, effectRow)
	for _, e := range c.Effects.Both {
		if e.State == ledger.Unknown {
			effects = append(effects, "both    "+effectRow(e))
		}
	}
	t.titled("Effects", effects)
}

// splitRows lists what only one side has, and counts the rest.
func splitRows[T any](s runs.Split[T], row func(T) string) []string {
	only := func(side string, items []T) []string {
		return listed(rowsOf(items, func(item T) string { return "only " + side + "  " + oneLine(row(item)) }))
	}
	rows := append(only("A", s.OnlyA), only("B", s.OnlyB)...)
	if len(s.Both) > 0 {
		rows = append(rows, fmt.Sprintf("%d in common", len(s.Both)))
	}
	return rows
}
