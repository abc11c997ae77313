package main

import (
	"errors"
	"fmt"

	"everyline/bot/render"
	"everyline/bot/task"
	"everyline/digest"
)

type describeCommand struct {
	Pull string `arg:"" optional:"" name:"pr" help:"A pull request: 123, owner/repo#123 or its URL. Without one, the local range is described."`
	rangeFlags
	Post  bool `help:"Put the description into the pull request's body, beside whatever people wrote."`
	Fresh bool `help:"Reuse no earlier reading."`
	JSON  bool `help:"Print JSON."`
}

func (describeCommand) Help() string {
	return examples(`everyline describe | gh pr create --title "Add totals" --body-file -`, "everyline describe 123 --post")
}

func (c describeCommand) Run(p *process) error {
	s, err := p.env.settings()
	if err != nil {
		return err
	}
	order, err := p.order(s, c.Pull, c.rangeFlags, c.Post)
	if _, usage := errors.AsType[usageError](err); usage {
		return err
	}
	var result task.Described
	if err == nil {
		engine, failure := p.terminalEngine(s)
		if failure != nil {
			return failure
		}
		if order.Fresh = c.Fresh; order.Local != nil && !c.Staged && !c.Uncommitted { // frozen work is in no commit of GitHub's
			order.Local.Remote = p.repoHere(s.endpoints)
		}
		var done func()
		engine.Progress, done = p.progress()
		result, err = engine.Describe(p.ctx, order)
		done()
	}
	if err != nil && result.Refusal == nil {
		result.Refusal = &digest.Refusal{Cause: digest.CauseFailed, Message: "the description could not start", Remedy: "The error is printed above."}
	}
	if err != nil {
		p.complain(err)
	}
	if err := c.print(p, result); err != nil {
		return err
	}
	return refusalStatus(result.Refusal)
}

// print keeps standard output to the body alone, so that it can be piped.
func (c describeCommand) print(p *process, result task.Described) error {
	if c.JSON {
		return writeJSON(p.stdout, result)
	}
	aside := terminal{p.stderr, p.colours(p.stderr)}
	if result.Description == nil {
		aside.refusal("No description:", result.Refusal)
		return nil
	}
	if _, err := fmt.Fprintln(p.stdout, result.Markdown); err != nil {
		return err
	}
	aside.line(aside.bold("Title:"), aside.paint(result.Title))
	aside.line(aside.faint(render.Spent(result.Usage) + " · task " + string(result.Task)))
	if result.URL != "" {
		aside.line("Posted:", aside.paint(result.URL))
	}
	return nil
}
