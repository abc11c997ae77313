package main

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"everyline/agents/report"
	"everyline/agents/secrets"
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
	_, err = p.compare(book, runs.ParseRef(c.A), runs.ParseRef(c.B), c.JSON)
	return err
}

// compare prints a comparison. What a model wrote in a call may be the secret that put its candidate in quarantine.
func (p *process) compare(book *ledger.Ledger, a, b ledger.Ref, asJSON bool) (runs.Comparison, error) {
	c, err := runs.Compare(p.ctx, book, a, b)
	if err != nil {
		return c, unknownTask(err)
	}
	if c.A.Suspect || c.B.Suspect {
		scanner := secrets.New(p.env.credentials()...)
		for _, calls := range [][]runs.ToolCall{c.ToolCalls.Both, c.ToolCalls.OnlyA, c.ToolCalls.OnlyB} {
			for i, call := range calls {
				calls[i].Arguments = scanner.Hide(call.Arguments)
			}
		}
	}
	if asJSON {
		return c, writeJSON(p.stdout, c)
	}
	p.terminal().comparison(c)
	return c, nil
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
	// Evidence names a task's own log, so it differs between any two.
	inputs := slices.DeleteFunc(slices.Clone(c.Inputs), func(d ledger.Difference) bool { return d.Name == "evidence" })
	if len(inputs)+len(c.Items) == 0 {
		t.line("\nTheir inputs are the same.")
	}
	t.titled("Inputs, A → B", rowsOf(inputs, differenceRow))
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
	if c.A.Summary != c.B.Summary {
		t.titled("Summaries", []string{"A  " + oneLine(c.A.Summary), "B  " + oneLine(c.B.Summary)})
	}
	for i, side := range []runs.Side{c.A, c.B} {
		if side.Refusal != nil {
			t.line()
			t.refusal(fmt.Sprintf("%c did not finish, so what it lacks shows nothing:", 'A'+i), side.Refusal)
		}
	}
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
