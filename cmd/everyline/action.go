package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"everyline/agents/report"
	"everyline/bot"
	"everyline/bot/github"
	"everyline/bot/task"
	"everyline/ledger"
)

type actionCommand struct{}

func (actionCommand) Help() string {
	return examples("GITHUB_EVENT_NAME=issue_comment GITHUB_EVENT_PATH=event.json everyline action")
}

func (actionCommand) Run(p *process) error {
	s, err := p.env.settings()
	if err != nil {
		return err
	}
	delivery, err := p.jobEvent()
	forgetful := p.env.get("REDIS_URL") == ""
	switch {
	case err != nil:
		return err
	case s.token == "":
		return misuse("the job's token is missing; set GITHUB_TOKEN")
	case forgetful && s.limits.Daily > 0:
		return misuse("EVERYLINE_DAILY_TOKENS needs a ledger that outlives the job; set REDIS_URL, or remove the cap")
	}
	engine, err := p.terminalEngine(s)
	if err != nil {
		return err
	}
	engine.Job = &task.Job{GitHub: github.NewTokenClient(s.endpoints, s.token, delivery.Repo), Forgetful: forgetful}
	outcomes, err := engine.RunJob(p.ctx, func() error { return bot.Submit(p.ctx, engine, delivery) })
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(outcomes, func(o ledger.Outcome) bool { return o == task.Refused || o == task.Failed || o == task.Stopped }):
		return fmt.Errorf("not completed; the log above or a comment on %s#%d says why", delivery.Repo, delivery.Number)
	case slices.Contains(outcomes, ledger.Outcome(report.RequestChanges)):
		return exitChanges
	case !slices.ContainsFunc(outcomes, func(o ledger.Outcome) bool { return o != task.Ignored }):
		p.log.Info("the event calls for nothing", "event", delivery.Event, "action", delivery.Action)
	}
	return nil
}

func (p *process) jobEvent() (github.Delivery, error) {
	// pull_request_target is pull_request with the base repository's token.
	name, path := strings.TrimSuffix(p.env.get("GITHUB_EVENT_NAME"), "_target"), p.env.get("GITHUB_EVENT_PATH")
	if name == "" || path == "" {
		return github.Delivery{}, misuse("this command runs in GitHub Actions, which sets GITHUB_EVENT_NAME and GITHUB_EVENT_PATH")
	}
	payload, err := os.ReadFile(path)
	var delivery github.Delivery
	if err == nil {
		delivery, err = github.ParseEvent(github.Event(name), payload)
	}
	if err != nil {
		return delivery, usageError{fmt.Errorf("GITHUB_EVENT_PATH: %w", err)}
	}
	return delivery, nil
}
