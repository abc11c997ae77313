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
	"everyline/agents/coding"
	"everyline/agents/report"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
)

type runsCommand struct {
	List runsListCommand `cmd:"" help:"List tasks, newest first."`
	Show runsShowCommand `cmd:"" help:"Show what a task read, decided and sent."`
	branchCommands
}

func (p *process) onlyLedger() (*ledger.Ledger, error) {
	s, err := p.env.settings()
	if err != nil {
		return nil, err
	}
	return p.openLedger(s)
}

type runsListCommand struct {
	Repo  string `placeholder:"OWNER/NAME" help:"Only this repository's tasks."`
	All   bool   `help:"Also the events and comments that called for nothing."`
	Limit uint   `default:"50" help:"The most tasks to list; 0 for all."`
	JSON  bool   `help:"Print JSON."`
}

func (c runsListCommand) Run(p *process) error {
	book, err := p.onlyLedger()
	if err != nil {
		return err
	}
	tasks := []ledger.Task{}
	for filter := (ledger.Filter{Repo: strings.ToLower(c.Repo), Limit: 200}); c.Limit == 0 || len(tasks) < int(c.Limit); {
		page, err := book.List(p.ctx, filter)
		if err != nil {
			return err
		}
		for _, t := range page {
			if filter.Before = t.ID; (c.All || t.Outcome != task.Ignored) && (c.Limit == 0 || len(tasks) < int(c.Limit)) {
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
		fmt.Fprintln(p.stderr, "No tasks yet.")
		return nil
	}
	table := tabwriter.NewWriter(p.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TASK\tKIND\tSUBJECT\tSTATE\tTOKENS\tSTARTED")
	for _, t := range tasks {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", t.ID, t.Kind, p.terminal().paint(string(t.Subject)), stateOf(t), humanize.Comma(t.Spent), humanize.Time(t.Created))
	}
	return table.Flush()
}

func stateOf(t ledger.Task) string {
	if t.Status == ledger.Waiting {
		return fmt.Sprintf("waiting until %s (%s)", t.WaitUntil.Local().Format(time.TimeOnly), t.WaitReason)
	}
	return cmp.Or(string(t.Outcome), string(t.Status))
}

type runsShowCommand struct {
	ID    ledger.TaskID `arg:"" help:"The task."`
	Patch bool          `help:"Print only its candidate's patch."`
	JSON  bool          `help:"Print JSON."`
}

// taskAccount is a task with what its log holds.
type taskAccount struct {
	ledger.Task
	Checkpoints []ledger.Checkpoint  `json:"checkpoints"`
	Digests     []digest.Report      `json:"digests"`
	Receipts    []agents.Receipt     `json:"receipts"`
	Effects     []ledger.EffectState `json:"effects"`
	Setbacks    []task.Setback       `json:"setbacks,omitempty"`
	Description *report.Description  `json:"description,omitempty"`
	Candidate   *task.Candidate      `json:"candidate,omitempty"`
	Review      *report.Review       `json:"review,omitempty"`
}

func accountOf(h ledger.History) (taskAccount, error) {
	account := taskAccount{Task: h.Task, Checkpoints: h.Checkpoints, Effects: h.Effects}
	stored, badDigests := task.DigestReports.In(h.Events)
	for _, data := range stored {
		parsed, err := digest.ParseReport(data)
		if err != nil {
			parsed.Reason = err.Error()
		}
		account.Digests = append(account.Digests, parsed)
	}
	var badResults, badDescriptions, badCandidates, badReceipts, badSetbacks error
	account.Review, badResults = latest(task.Results, h.Events)
	account.Description, badDescriptions = latest(task.Descriptions, h.Events)
	account.Candidate, badCandidates = latest(task.Candidates, h.Events)
	account.Receipts, badReceipts = task.Receipts.In(h.Events)
	account.Setbacks, badSetbacks = task.Setbacks.In(h.Events)
	return account, errors.Join(badDigests, badResults, badDescriptions, badCandidates, badReceipts, badSetbacks)
}

func latest[T any](topic ledger.Topic[T], events []ledger.Event) (*T, error) {
	values, err := topic.In(events)
	if len(values) == 0 {
		return nil, err
	}
	return &values[len(values)-1], err
}

// patch prints a candidate's patch: as it is into a file or a pipe, and disarmed on a terminal.
func (p *process) patch(c *task.Candidate, events []ledger.Event) error {
	contents, err := latest(task.CandidateContents, events)
	switch {
	case err != nil:
		return err
	case c == nil || contents == nil:
		return errors.New("the task has no patch")
	case c.Status == coding.Quarantined:
		return errors.New("the candidate is quarantined, and is not shown")
	case isTerminal(p.stdout):
		contents.Patch = []byte(p.terminal().paint(string(contents.Patch)))
	}
	_, err = p.stdout.Write(contents.Patch)
	return err
}

func (c runsShowCommand) Run(p *process) error {
	book, err := p.onlyLedger()
	if err != nil {
		return err
	}
	history, err := book.History(p.ctx, c.ID)
	if errors.Is(err, ledger.ErrNotFound) {
		return misuse(fmt.Sprintf("there is no task %q; see everyline runs list", c.ID))
	}
	if err != nil {
		return err
	}
	account, err := accountOf(history)
	if err != nil {
		return err
	}
	if c.Patch {
		return p.patch(account.Candidate, history.Events)
	}
	if c.JSON {
		return writeJSON(p.stdout, account)
	}
	p.terminal().account(account)
	return nil
}

func (t terminal) account(a taskAccount) {
	t.line(t.bold(fmt.Sprintf("%s of %s: %s", a.Kind, a.Subject, stateOf(a.Task))), t.faint(a.Created.Local().Format(time.DateTime)))
	if a.Predecessor != "" {
		t.line("Follows", string(a.Predecessor))
	}
	section := func(title string, rows []string) {
		if len(rows) > 0 {
			t.line("\n" + t.bold(title))
			t.indented(strings.Join(rows, "\n"))
		}
	}
	section("Path", rowsOf(a.Checkpoints, func(c ledger.Checkpoint) string {
		return fmt.Sprintf("%s  %-9s %s", c.At.Local().Format(time.TimeOnly), c.Edge, c.Reason)
	}))
	section("Digests", rowsOf(a.Digests, func(r digest.Report) string {
		kind := "incremental"
		if !r.Complete {
			return "incomplete: " + r.Reason
		} else if r.Canonical() {
			kind = "canonical"
		}
		return fmt.Sprintf("%s..%s  %s, %s", r.Range.Base.Short(), r.Range.Head.Short(), r.Totals, kind)
	}))
	section("Conversations", rowsOf(a.Receipts, func(r agents.Receipt) string {
		cost := fmt.Sprintf("%s, %s tokens", digest.Count(len(r.Turns), "turn"), humanize.Comma(r.Usage.Total()))
		if r.Divided {
			cost = "too much at once; divided"
		} else if r.Reused {
			cost = "reused"
		}
		return r.Label + ": " + cost
	}))
	section("Effects", rowsOf(a.Effects, func(e ledger.EffectState) string {
		return fmt.Sprintf("%-9s %s: %s (%s)", e.State, e.Kind, e.Detail, digest.Count(e.Attempts, "attempt"))
	}))
	section("Errors", rowsOf(a.Setbacks, func(s task.Setback) string { return s.Error }))
	if a.Description != nil {
		t.line("\n" + t.bold(a.Description.Title) + "\n" + t.paint(a.Description.Summary))
	}
	if a.Candidate != nil {
		t.line()
		t.candidate(*a.Candidate)
	}
	if a.Review != nil {
		t.line()
		t.review(*a.Review)
	}
}

func rowsOf[T any](items []T, row func(T) string) []string {
	rows := make([]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return rows
}
