package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/schollz/progressbar/v3"

	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/bot/task"
	"everyline/digest"
)

type reviewCommand struct {
	Pull string `arg:"" optional:"" name:"pr" help:"A pull request: 123, owner/repo#123 or its URL. Without one, the local range is reviewed."`
	rangeFlags
	Post    bool          `xor:"post" help:"Post the review, and set the commit's status."`
	Preview bool          `xor:"post,sarif" help:"Show the plan and its token estimate, without a model."`
	Fresh   bool          `help:"Reuse no earlier reading."`
	Effort  policy.Effort `enum:",standard,thorough" default:"" placeholder:"EFFORT" help:"standard or thorough. Default: review.effort."`
	JSON    bool          `help:"Print JSON."`
	SARIF   string        `xor:"sarif" name:"sarif" placeholder:"FILE" help:"Also write the findings as SARIF; with -, print only that."`
}

func (c reviewCommand) Run(p *process) error {
	s, err := p.env.settings()
	if err != nil {
		return err
	}
	if c.JSON && c.SARIF == "-" {
		return misuse("--json and --sarif - both print to standard output; give --sarif a file")
	}
	engine, err := p.newEngine(s)
	if err != nil {
		return err
	}
	order, err := c.order(p, s)
	if _, usage := errors.AsType[usageError](err); usage {
		return err
	}
	if c.Preview {
		return c.preview(p, engine, order, s.model.Window, err)
	}

	// The file is opened first, so that a bad path costs no review.
	sarif, failure := c.openSARIF(p)
	if failure != nil {
		return failure
	}
	result := report.Review{Files: []report.File{}, Findings: []report.Finding{}}
	if err == nil {
		s.model.Patience = terminalPatience
		if err := p.equip(engine, s); err != nil {
			return err
		}
		var done func()
		engine.Progress, done = p.progress()
		result, err = engine.Review(p.ctx, order)
		done()
	}
	if err != nil {
		p.complain(err)
		if result.Task == "" {
			result.Refuse(&digest.Refusal{Cause: digest.CauseFailed, Message: "the review could not start", Remedy: "The error is printed above."})
		}
	}
	if failure := c.print(p, result, sarif); failure != nil {
		return failure
	}
	switch {
	case result.Refusal != nil && result.Refusal.Cause == digest.CauseSettings:
		return exitUsage
	case result.Refusal != nil || err != nil:
		return exitIncomplete
	case result.Verdict == report.RequestChanges:
		return exitChanges
	}
	return nil
}

// order works out what is to be reviewed.
func (c reviewCommand) order(p *process, s settings) (order task.Order, err error) {
	order = task.Order{Post: c.Post, Effort: c.Effort, Fresh: c.Fresh}
	switch {
	case c.Pull == "" && c.Post:
		return order, misuse("--post needs a pull request: everyline review 123 --post")
	case c.Pull == "":
		order.Local, err = c.pin(p, p.dir)
		return order, err
	case c.rangeFlags != rangeFlags{}:
		return order, misuse("a pull request has its own range; leave out --base, --head, --staged and --uncommitted")
	case c.Post && s.token == "":
		return order, misuse("--post needs a token; set GITHUB_TOKEN or GH_TOKEN")
	}
	pull, err := s.endpoints.ParsePull(c.Pull, github.Repo{})
	if errors.Is(err, github.ErrNoRepo) {
		pull, err = s.endpoints.ParsePull(c.Pull, p.repoHere(s.endpoints))
	}
	if errors.Is(err, github.ErrOtherHost) {
		err = fmt.Errorf("%w, which is %s; set GITHUB_SERVER_URL for another", err, s.endpoints.Server)
	}
	if err != nil {
		return order, usageError{err}
	}
	order.GitHub, order.Number = github.NewTokenClient(s.endpoints, s.token, pull.Repo), pull.Number
	return order, nil
}

// repoHere returns the repository that a bare number is in, if the checkout has a remote on this GitHub. A fork's
// pull requests are in its upstream.
func (p *process) repoHere(endpoints github.Endpoints) github.Repo {
	var remotes map[string]string
	if checkout, err := p.openCheckout(p.dir); err == nil {
		remotes, _ = checkout.Remotes(p.ctx) // without any, the caller asks for the repository's name
	}
	for _, name := range append([]string{"upstream", "origin"}, slices.Sorted(maps.Keys(remotes))...) {
		if repo, ok := endpoints.RepoOfRemote(remotes[name]); ok {
			return repo
		}
	}
	return github.Repo{}
}

func (c reviewCommand) preview(p *process, engine *task.Engine, order task.Order, window int, err error) error {
	var plan report.Plan
	if err == nil {
		plan, err = engine.Preview(p.ctx, order, window)
	}
	if _, mistake := errors.AsType[*policy.SettingsError](err); mistake {
		return usageError{err}
	}
	if err != nil {
		plan.Refusal = &digest.Refusal{Cause: digest.CauseFailed, Message: err.Error()}
	}
	if c.JSON {
		return errors.Join(err, writeJSON(p.stdout, plan))
	}
	if err == nil {
		p.terminal().plan(plan)
	}
	return err
}

func (c reviewCommand) openSARIF(p *process) (io.Writer, error) {
	switch c.SARIF {
	case "":
		return nil, nil
	case "-":
		return p.stdout, nil
	}
	file, err := os.Create(c.SARIF)
	if err != nil {
		return nil, usageError{fmt.Errorf("--sarif: %w", err)}
	}
	p.closers = append(p.closers, file)
	return file, nil
}

func (c reviewCommand) print(p *process, result report.Review, sarif io.Writer) (err error) {
	if sarif != nil {
		err = writeJSON(sarif, render.NewSARIF(result))
	}
	if c.JSON {
		return errors.Join(err, writeJSON(p.stdout, result))
	}
	if c.SARIF != "-" {
		p.terminal().review(result)
	}
	return err
}

// progress returns what shows a bar on a terminal, and what clears it.
func (p *process) progress() (show func(done, total int), finish func()) {
	if !isTerminal(p.stderr) {
		return nil, func() {}
	}
	bar := progressbar.NewOptions(1, progressbar.OptionSetWriter(p.stderr), progressbar.OptionSetDescription("Reading"),
		progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(false), progressbar.OptionClearOnFinish())
	return func(done, total int) {
		bar.ChangeMax(max(total, 1))
		_ = bar.Set(done)
	}, func() { _ = bar.Clear() }
}
