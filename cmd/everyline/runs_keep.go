package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"everyline/agents/secrets"
	"everyline/bot/runs"
	"everyline/digest"
	"everyline/ledger"
)

// This file holds the commands that keep the ledger: mark, export, import, verify and gc.

type runsMarkCommand struct {
	ID    ledger.TaskID   `arg:"" help:"The task."`
	As    ledger.Standing `arg:"" enum:"abandoned,superseded,invalid,retained" help:"One of: ${enum}."`
	Label string          `placeholder:"TEXT" help:"Your own words, shown beside the computed difference."`
	JSON  bool            `help:"Print JSON."`
}

func (c runsMarkCommand) Run(p *process) error {
	book, err := p.onlyLedger()
	if err != nil {
		return err
	}
	label := p.hide(c.Label)
	marked, err := book.Mark(p.ctx, c.ID, ledger.Mark{As: c.As, Label: label, By: p.env.get("USER")})
	if err != nil {
		return unknownTask(err)
	}
	if c.JSON {
		return writeJSON(p.stdout, marked)
	}
	t := p.terminal()
	t.line(t.paint(fmt.Sprintf("Task %s is marked %s.", marked.ID, c.As)))
	if marked.Standing() != c.As {
		t.line(t.warn(fmt.Sprintf("It stays %s.", marked.Standing())))
	}
	if n := len(marked.Marks); n > 1 && marked.Marks[n-2].As == ledger.Retained && !marked.Retained() {
		t.line(t.warn("Its data will now expire. To keep that, mark it retained again."))
	}
	return nil
}

// pathOf returns a path that was given on the command line.
func (p *process) pathOf(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.dir, name)
}

type runsExportCommand struct {
	ID      ledger.TaskID `arg:"" help:"Any task of the tree."`
	Output  string        `short:"o" required:"" placeholder:"FILE" help:"Where to write the archive."`
	Include []string      `default:"artifacts" enum:"artifacts,checkpoints,transcripts,none" help:"What to add to the lineage and the results: ${enum}."`
	JSON    bool          `help:"Print JSON."`
}

var includedClasses = map[string]ledger.Class{
	"artifacts": ledger.Artifact, "checkpoints": ledger.Expendable, "transcripts": ledger.Transcript, "none": ledger.Routine,
}

func (c runsExportCommand) Run(p *process) error {
	book, err := p.onlyLedger()
	if err != nil {
		return err
	}
	var include []ledger.Class
	for _, name := range c.Include {
		include = append(include, includedClasses[name])
	}
	// The file is private, and has its name only once it is whole.
	path := p.pathOf(c.Output)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return misuse(c.Output + " is not a regular file")
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".everyline-export-")
	if err != nil {
		return usageError{err}
	}
	defer os.Remove(file.Name())
	archive, err := runs.Export(p.ctx, book, file, c.ID, include, secrets.New(p.env.credentials()...))
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return unknownTask(err)
	}
	return p.archive(archive, "Exported", c.JSON)
}

func (p *process) archive(a ledger.Archive, verb string, asJSON bool) error {
	if asJSON {
		return writeJSON(p.stdout, a)
	}
	t := p.terminal()
	t.line(fmt.Sprintf("%s the tree of task %s: %s, %s.", verb, a.Task, digest.Count(len(a.Tasks), "task"), digest.Count(a.Checkpoints, "checkpoint")))
	if len(a.Present) > 0 {
		t.line(fmt.Sprintf("The ledger had %d of them already.", len(a.Present)))
	}
	t.titled("Gaps", append(
		rowsOf(a.Gaps, func(g ledger.GapCount) string { return gapRow(runs.Gap{Type: g.Type, Why: g.Why, Count: g.Count}) }),
		rowsOf(a.Missing, func(id ledger.TaskID) string { return fmt.Sprintf("the parent %s had been removed", id) })...))
	return nil
}

type runsImportCommand struct {
	File    string `arg:"" help:"An archive from runs export."`
	MaxSize string `default:"256MiB" help:"The most that it may unpack to."`
	JSON    bool   `help:"Print JSON."`
}

func (c runsImportCommand) Run(p *process) error {
	limit, err := humanize.ParseBytes(c.MaxSize)
	if err != nil || limit == 0 || limit > math.MaxInt64 {
		return misuse("--max-size must be a size, such as 512MiB")
	}
	file, err := os.Open(p.pathOf(c.File))
	if err != nil {
		return usageError{err}
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return misuse(c.File + " is a folder")
	}
	book, err := p.onlyLedger()
	if err != nil {
		return err
	}
	archive, err := book.Import(p.ctx, file, int64(limit))
	switch {
	case errors.Is(err, ledger.ErrTooLarge):
		return fmt.Errorf("%w; export less with --include, or raise --max-size", err)
	case errors.Is(err, ledger.ErrFull):
		return fmt.Errorf("%w; make room with everyline runs gc, or raise EVERYLINE_LEDGER_CAP", err)
	case errors.Is(err, ledger.ErrConflict):
		return fmt.Errorf("%w; to read this one, import it with an empty EVERYLINE_DATA_DIR and no REDIS_URL", err)
	case err != nil:
		return err
	}
	return p.archive(archive, "Imported", c.JSON)
}

type runsVerifyCommand struct {
	Rebuild bool `help:"Make every index match the logs."`
	JSON    bool `help:"Print JSON."`
}

func (c runsVerifyCommand) Run(p *process) error {
	book, err := p.onlyLedger()
	if err != nil {
		return err
	}
	found, err := book.Verify(p.ctx, c.Rebuild)
	if err == nil && c.JSON {
		err = writeJSON(p.stdout, found)
	} else if err == nil {
		p.terminal().verified(found)
	}
	if err == nil && len(found.Problems) > 0 {
		return exitIncomplete
	}
	return err
}

func (t terminal) verified(v ledger.Verified) {
	t.line(fmt.Sprintf("Read %s and %s: %s, %s, %s.", digest.Count(v.Tasks, "task"), digest.Count(v.Checkpoints, "checkpoint"),
		digest.Count(len(v.Problems), "problem"), digest.Count(len(v.Orphans), "orphan"), digest.Count(v.Gaps, "declared gap")))
	if v.Rebuilt > 0 {
		t.line(fmt.Sprintf("Made %s to the indexes.", digest.Count(v.Rebuilt, "correction")))
	}
	t.titled("Problems", listed(rowsOf(v.Problems, func(p ledger.Problem) string {
		if errors.Is(p.Err, ledger.ErrIndex) {
			p.Message += "; mend it with --rebuild"
		}
		return fmt.Sprintf("%s: %s", p.Task, p.Message)
	})))
	t.titled("Orphans", listed(rowsOf(v.Orphans, func(o ledger.Orphan) string { return fmt.Sprintf("%s: its parent %s is gone", o.Task, o.Parent) })))
}

type runsGCCommand struct {
	Checkpoints bool           `help:"Also discard the workspace checkpoints of finished tasks, whatever their age."`
	OlderThan   *time.Duration `placeholder:"DURATION" help:"Use one age for every class."`
	DryRun      bool           `help:"Only say what would expire."`
	JSON        bool           `help:"Print JSON."`
}

func (c runsGCCommand) Run(p *process) error {
	sweep := ledger.Sweep{Checkpoints: c.Checkpoints, DryRun: c.DryRun}
	if c.OlderThan != nil {
		if *c.OlderThan < 0 {
			return misuse("--older-than must not be negative")
		}
		age := cmp.Or(*c.OlderThan, time.Nanosecond)
		sweep.Ages = ledger.Ages{Expendable: age, Transcript: age, Artifact: age, Brief: age}
	}
	book, err := p.onlyLedger()
	if err != nil {
		return err
	}
	swept, err := runs.Sweep(p.ctx, book, sweep)
	if err != nil {
		return err
	}
	if c.JSON {
		return writeJSON(p.stdout, swept)
	}
	t, title := p.terminal(), "Expired"
	if c.DryRun {
		title = "Would expire"
	}
	size := func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
	t.line(fmt.Sprintf("Freed %s; %s of %s is in use.", size(swept.Freed), size(swept.Room.Used), size(swept.Room.Cap)))
	t.titled(title, listed(rowsOf(swept.Expired, func(h ledger.Holding) string {
		return fmt.Sprintf("%s  %s", h.Task, digest.Count(h.Events, string(h.Class)))
	})))
	t.titled("Kept", listed(rowsOf(swept.Kept, func(h ledger.Holding) string { return fmt.Sprintf("%s  %ss: %s", h.Task, h.Class, h.Reason) })))
	return nil
}
