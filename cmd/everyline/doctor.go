package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fatih/color"

	"everyline/agents/llm"
	"everyline/bot/doctor"
	"everyline/bot/github"
	"everyline/executor"
	"everyline/executor/sandbox"
	"everyline/ledger/redis"
)

type doctorCommand struct {
	Skip []doctor.Name `placeholder:"CHECK" help:"Leave out these checks, and those that need them."`
	JSON bool          `help:"Print JSON."`
}

type doctorJSON struct {
	OK     bool            `json:"ok"`
	Checks []doctor.Result `json:"checks"`
}

// checks lists what the doctor tries, in order.
func (p *process) checks(s settings, dataDir string) []doctor.Check {
	return slices.Concat(
		[]doctor.Check{doctor.Git(executor.Local{}, p.env), doctor.Data(dataDir, string(p.envFile))},
		doctor.App(s.endpoints, p.env.get("EVERYLINE_PUBLIC_URL"), func() (*github.App, []byte, error) { return p.env.app(s.endpoints) }),
		p.ledgerChecks(s),
		doctor.Model(func() (*llm.Client, error) { return p.newModel(s.model) }),
		[]doctor.Check{doctor.Sandbox(sandbox.Probe)},
	)
}

func (p *process) ledgerChecks(s settings) []doctor.Check {
	url := p.env.get("REDIS_URL")
	if url == "" {
		return doctor.SQLite(func(ctx context.Context) error {
			opened, err := p.openLedger(s)
			if err != nil {
				return err
			}
			return opened.Ping(ctx)
		})
	}
	return doctor.Redis(func(ctx context.Context) (doctor.RedisSettings, error) {
		store, err := redis.Open(ctx, url)
		if err != nil {
			return doctor.RedisSettings{}, err
		}
		defer store.Close()
		found, err := store.Inspect(ctx)
		return doctor.RedisSettings(found), err
	})
}

func (c doctorCommand) Run(p *process) error {
	s, err := p.env.settings()
	if err != nil {
		return err
	}
	dir, err := p.env.dataDir()
	if err != nil {
		return err
	}
	checks := p.checks(s, dir)
	var names []string
	for _, check := range checks {
		names = append(names, string(check.Name))
	}
	for _, name := range c.Skip {
		if !slices.Contains(names, string(name)) {
			return misuse(fmt.Sprintf("there is no check %q to skip; here they are %s", name, strings.Join(names, ", ")))
		}
	}

	report := doctorJSON{OK: true}
	for result := range doctor.Run(p.ctx, checks, c.Skip) {
		report.OK, report.Checks = report.OK && result.Status != doctor.Failed, append(report.Checks, result)
		if !c.JSON {
			p.terminal().checked(result)
		}
	}
	report.OK = report.OK && p.ctx.Err() == nil
	if c.JSON {
		err = writeJSON(p.stdout, report)
	}
	if err == nil && !report.OK {
		return exitIncomplete
	}
	return err
}

var statusColours = map[doctor.Status]color.Attribute{
	doctor.OK: color.FgGreen, doctor.Warning: color.FgYellow, doctor.Failed: color.FgRed, doctor.Skipped: color.Faint,
}

func (t terminal) checked(r doctor.Result) {
	const statusWidth, nameWidth = 8, 14
	t.line(t.paint(fmt.Sprintf("%-*s", statusWidth, r.Status), statusColours[r.Status]), t.bold(fmt.Sprintf("%-*s", nameWidth, r.Check)), t.paint(r.Detail))
	for line := range strings.Lines(r.Remedy) {
		t.line(strings.Repeat(" ", statusWidth+1+nameWidth), t.paint(strings.TrimSpace(line)))
	}
}
