package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"everyline/agents"
	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
)

type runsCommand struct {
	List    runsListCommand    `cmd:"" help:"List tasks, newest first."`
	Show    runsShowCommand    `cmd:"" help:"Show what a task read, decided and sent."`
	Tree    runsTreeCommand    `cmd:"" help:"Draw a task's branches, with their effects and cost."`
	Compare runsCompareCommand `cmd:"" help:"Compare two branches, from where they part."`
	branchCommands
	Mark   runsMarkCommand   `cmd:"" help:"Mark a branch as abandoned, superseded, invalid or retained."`
	Export runsExportCommand `cmd:"" help:"Write a task's tree to an archive, without credentials."`
	Import runsImportCommand `cmd:"" help:"Verify an archive, and add it to the ledger as history."`
	Verify runsVerifyCommand `cmd:"" help:"Check every digest, edge and index of the ledger."`
	GC     runsGCCommand     `cmd:"" name:"gc" help:"Expire old transcripts, checkpoints and artifacts."`
}

func (p *process) onlyLedger() (*ledger.Ledger, error) {
	s, err := p.env.settings()
	if err != nil {
		return nil, err
	}
	return p.openLedger(s)
}

// unknownTask makes a task or checkpoint that the ledger lacks a mistake of usage.
func unknownTask(err error) error {
	if errors.Is(err, ledger.ErrNotFound) {
		return usageError{fmt.Errorf("%w; see everyline runs list", err)}
	}
	return err
}

type runsListCommand struct {
	Repo        string         `placeholder:"OWNER/NAME" help:"Only this repository's tasks. A checkout is named by its path, such as a dot."`
	Status      *ledger.Status `enum:"queued,running,waiting,done,interrupted" help:"Only tasks that are one of: ${enum}."`
	Outcome     ledger.Outcome `placeholder:"WORD" help:"Only tasks that ended so, such as request_changes or refused."`
	World       *ledger.World  `enum:"live,fixture" help:"Only tasks of one world: ${enum}."`
	Goal        string         `placeholder:"REVISION" help:"Only tasks that had this goal revision, as runs show --json gives it."`
	Model       string         `placeholder:"NAME" help:"Only tasks that used this model."`
	Artifact    string         `placeholder:"ID" help:"Only tasks with this candidate, or with this commit or tree as their workspace."`
	Policy      string         `placeholder:"OUTCOME" help:"Only tasks with this policy outcome: allowed, held or blocked."`
	Effect      ledger.Key     `placeholder:"KEY" help:"Only the branches that touch this effect."`
	EffectState *ledger.State  `enum:"unknown,rejected,confirmed" help:"Only tasks with an effect in one state: ${enum}."`
	Before      ledger.TaskID  `placeholder:"ID" help:"Go on after this task, the last of an earlier page."`
	All         bool           `help:"Also the events and comments that called for nothing."`
	Limit       uint           `default:"50" help:"The most tasks to list; 0 for all."`
	JSON        bool           `help:"Print JSON."`
}

func (c runsListCommand) filter() ledger.Filter {
	return ledger.Filter{
		Repo: c.repo(), Status: orZero(c.Status), Outcome: c.Outcome, World: orZero(c.World), Goal: c.Goal, Model: c.Model,
		Artifact: c.Artifact, PolicyOutcome: c.Policy, Effect: c.Effect, EffectState: orZero(c.EffectState), Before: c.Before, Limit: 200,
	}
}

// repo folds the case of a name on GitHub, and leaves that of a checkout's path.
func (c runsListCommand) repo() string {
	if strings.HasPrefix(c.Repo, "/") {
		return c.Repo
	}
	return strings.ToLower(c.Repo)
}

func orZero[T ~string](flag *T) T {
	if flag == nil {
		return ""
	}
	return *flag
}

func (c runsListCommand) Run(p *process) error {
	book, err := p.onlyLedger()
	if err != nil {
		return err
	}
	if c.Before != "" && !c.Before.Valid() {
		return misuse("--before takes the whole id of a task")
	}
	if first, _, _ := strings.Cut(c.Repo, "/"); first == "." || first == ".." {
		checkout, err := p.openCheckout(p.pathOf(c.Repo))
		if err != nil {
			return err
		}
		c.Repo = nameOf(checkout)
	}
	tasks := []ledger.Task{}
	for filter := c.filter(); c.Limit == 0 || len(tasks) < int(c.Limit); {
		page, err := book.List(p.ctx, filter)
		if err != nil {
			return err
		}
		for _, t := range page {
			if filter.Before = t.ID; (c.All || c.Outcome != "" || t.Outcome != task.Ignored) && (c.Limit == 0 || len(tasks) < int(c.Limit)) {
				tasks = append(tasks, t)
			}
		}
		if len(page) < filter.Limit {
			break
		}
	}
	if c.JSON {
		return writeJSON(p.stdout, tasks)
	}
	if len(tasks) == 0 {
		message := "No task matches."
		if c.filter() == (runsListCommand{}).filter() {
			message = "No tasks yet."
		}
		fmt.Fprintln(p.stderr, message)
		return nil
	}
	paint := p.terminal().paint
	table := tabwriter.NewWriter(p.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TASK\tKIND\tSUBJECT\tSTATE\tTOKENS\tSTARTED")
	for _, t := range tasks {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", t.ID, paint(string(t.Kind)), paint(string(t.Subject)), paint(labelledState(t)), humanize.Comma(t.Spent), humanize.Time(t.Created))
	}
	return table.Flush()
}

func stateOf(t ledger.Task) string {
	if t.Status == ledger.Waiting {
		return fmt.Sprintf("waiting until %s (%s)", t.WaitUntil.Local().Format(time.TimeOnly), t.WaitReason)
	}
	if !t.Imported.IsZero() && t.Outcome == "" {
		return "unfinished"
	}
	return cmp.Or(string(t.Outcome), string(t.Status))
}

// labelledState never lets a fixture, an import or a marked branch pass for live work.
func labelledState(t ledger.Task) string {
	var labels []string
	if t.World == ledger.Fixture {
		labels = append(labels, "fixture")
	}
	if !t.Imported.IsZero() {
		labels = append(labels, "imported")
	}
	if t.SetAside() {
		labels = append(labels, string(t.Standing()))
	}
	if t.Retained() {
		labels = append(labels, string(ledger.Retained))
	}
	if len(labels) == 0 {
		return stateOf(t)
	}
	return fmt.Sprintf("%s [%s]", stateOf(t), strings.Join(labels, ", "))
}

type runsShowCommand struct {
	ID    string `arg:"" help:"The task, or its candidate."`
	Patch bool   `help:"Print only its candidate's patch."`
	JSON  bool   `help:"Print JSON."`
}

func (c runsShowCommand) Run(p *process) error {
	book, err := p.onlyLedger()
	if err != nil {
		return err
	}
	id, err := runs.MakerOf(p.ctx, book, c.ID, false)
	if err != nil {
		return unknownTask(err)
	}
	account, err := runs.AccountOf(p.ctx, book, id)
	switch {
	case err != nil:
		return unknownTask(err)
	case c.Patch:
		return p.patch(book, account)
	case c.JSON:
		return writeJSON(p.stdout, account)
	}
	p.terminal().account(account)
	return nil
}

// patch prints a candidate's patch: as it is into a file or a pipe, and disarmed on a terminal.
func (p *process) patch(book *ledger.Ledger, a runs.Account) error {
	patch, err := a.Patch(p.ctx, book)
	if err != nil {
		return err
	}
	if isTerminal(p.stdout) {
		patch = []byte(p.terminal().paint(string(patch)))
	}
	_, err = p.stdout.Write(patch)
	return err
}

func (t terminal) titled(title string, rows []string) {
	if len(rows) > 0 {
		t.line("\n" + t.bold(title))
		t.indented(strings.Join(rows, "\n"))
	}
}

func (t terminal) account(a runs.Account) {
	t.line(t.bold(fmt.Sprintf("%s of %s: %s", a.Kind, a.Subject, labelledState(a.Task))), t.faint(a.Created.Local().Format(time.DateTime)))
	if a.Predecessor != "" {
		t.line("Follows", t.paint(string(a.Predecessor)))
	}
	if a.Marked(ledger.Invalid) {
		t.line(t.warn("This branch is marked invalid: its results are not final."))
	}
	if a.FinalTask != "" && !a.Final {
		t.line("The final account is that of task", string(a.FinalTask))
	}
	t.titled("Branch", branchRows(a.Node))
	t.titled("Path", pathRows(a.Path))
	t.titled("Digests", rowsOf(a.Digests, digestRow))
	t.titled("Conversations", rowsOf(a.Receipts, receiptRow))
	t.titled("Effects", rowsOf(a.Effects, func(e ledger.EffectState) string {
		if e.Task != a.ID {
			return effectRow(e) + ", by task " + string(e.Task)
		}
		return effectRow(e)
	}))
	t.titled("Errors", rowsOf(a.Setbacks, func(s task.Setback) string { return s.Error }))
	t.titled("Gaps", rowsOf(a.Gaps, gapRow))
	if a.Description != nil {
		t.line("\n" + t.bold(a.Description.Title) + "\n" + t.paint(a.Description.Summary))
	}
	if a.Candidate != nil {
		t.line()
		t.candidate(*a.Candidate)
	}
	if a.Review != nil && (a.Review.Verdict != "" || a.Review.Refusal != nil) {
		t.line()
		t.review(*a.Review)
	}
	if a.Refusal != nil {
		t.line()
		t.refusal("Not done:", a.Refusal)
		t.indented(strings.Join(listed(rowsOf(a.Refusal.Paths, digest.Path.String)), "\n"))
	}
}

func pathRows(path []runs.Step) []string {
	var rows []string
	for i, step := range path {
		if path[0].Task != path[len(path)-1].Task && (i == 0 || path[i-1].Task != step.Task) {
			rows = append(rows, fmt.Sprintf("task %s (%s)", step.Task, step.World))
		}
		rows = append(rows, step.At.Local().Format(time.TimeOnly)+"  "+checkpointRow(step.Checkpoint))
		for _, other := range step.Others {
			rows = append(rows, "          ↳ another path: task "+string(other))
		}
	}
	return rows
}

func digestRow(r digest.Report) string {
	kind := "incremental"
	if !r.Complete {
		return "incomplete: " + r.Reason
	} else if r.Canonical() {
		kind = "canonical"
	}
	return fmt.Sprintf("%s..%s  %s, %s", r.Range.Base.Short(), r.Range.Head.Short(), r.Totals, kind)
}

func receiptRow(r agents.Receipt) string {
	cost := fmt.Sprintf("%s, %s tokens", digest.Count(len(r.Turns), "turn"), humanize.Comma(r.Usage.Total()))
	if r.Divided {
		cost = "too much at once; divided"
	} else if r.Reused {
		cost = "reused"
	}
	return r.Label + ": " + cost
}

func rowsOf[T any](items []T, row func(T) string) []string {
	rows := make([]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return rows
}
