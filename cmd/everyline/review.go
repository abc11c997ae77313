package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"

	"everyline/agents/policy"
	"everyline/agents/report"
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
	order, err := p.order(s, c.Pull, c.rangeFlags, c.Post)
	order.Effort, order.Fresh = c.Effort, c.Fresh
	if _, usage := errors.AsType[usageError](err); usage {
		return err
	}
	if c.Preview {
		return c.preview(p, s, order, err)
	}

	// The file is opened first, so that a bad path costs no review.
	sarif, failure := c.openSARIF(p)
	if failure != nil {
		return failure
	}
	result := report.Review{Files: []report.File{}, Findings: []report.Finding{}}
	if err == nil {
		engine, failure := p.terminalEngine(s)
		if failure != nil {
			return failure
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
	case result.Refusal != nil:
		return refusalStatus(result.Refusal)
	case err != nil:
		return exitIncomplete
	case result.Verdict == report.RequestChanges:
		return exitChanges
	}
	return nil
}

func (c reviewCommand) preview(p *process, s settings, order task.Order, err error) error {
	engine, failure := p.newEngine(s)
	if failure != nil {
		return failure
	}
	var plan report.Plan
	if err == nil {
		plan, err = engine.Preview(p.ctx, order, s.model.Window)
	}
	if _, mistake := errors.AsType[*policy.SettingsError](err); mistake {
		return usageError{err}
	}
	if refusal, refused := errors.AsType[*digest.Refusal](err); refused {
		plan.Refusal = refusal
	} else if err != nil {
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
