package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fatih/color"

	"everyline/agents/coding"
	"everyline/bot/render"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

// checkoutFlags are those of the commands that start from the working tree.
type checkoutFlags struct {
	Base string `placeholder:"REV" help:"Where settings and instructions come from. Default: origin/HEAD, origin/main, main, master or HEAD."`
	JSON bool   `help:"Print JSON."`
}

type codeCommand struct {
	Task string `arg:"" help:"What to do, in words."`
	From string `placeholder:"ID" help:"Go on from a candidate, or from what a task had saved."`
	checkoutFlags
}

func (codeCommand) Help() string {
	return "The agent works on a copy of your working tree, in a sandbox. Your files change only with everyline apply.\n\n" + examples(
		`everyline code "Count each parcel once, and test it"`, `everyline code "Also update the docs" --from CANDIDATE`)
}

func (c codeCommand) Run(p *process) error {
	if strings.TrimSpace(c.Task) == "" {
		return misuse("say what to do")
	}
	return c.run(p, true, func(engine *task.Engine, at task.Workplace) (task.Coded, error) {
		engine.Activity = p.activity()
		return engine.Code(p.ctx, at, c.Task, c.From)
	})
}

type applyCommand struct {
	Candidate  snapshot.ID `arg:"" help:"As printed by everyline code."`
	Incomplete bool        `help:"Take a candidate whose run did not reach its end."`
	Release    []string    `placeholder:"HIT" help:"Declare a suspected secret to be none."`
	checkoutFlags
}

func (applyCommand) Help() string {
	return "All or nothing: if a file that the candidate touches has changed since, nothing is written.\n\n" + examples("everyline apply CANDIDATE")
}

func (c applyCommand) Run(p *process) error {
	return c.run(p, false, func(engine *task.Engine, at task.Workplace) (task.Coded, error) {
		return engine.Apply(p.ctx, at, c.Candidate, task.Waivers{Incomplete: c.Incomplete, Released: c.Release})
	})
}

func (f checkoutFlags) run(p *process, needsModel bool, do func(*task.Engine, task.Workplace) (task.Coded, error)) error {
	s, err := p.env.settings()
	if err != nil {
		return err
	}
	at, err := p.workplace(f.Base)
	if err != nil {
		return err
	}
	var engine *task.Engine
	if needsModel {
		engine, err = p.terminalEngine(s)
	} else if engine, err = p.newEngine(s); err == nil {
		engine.Ledger, err = p.openLedger(s)
	}
	if err != nil {
		return err
	}
	result, err := do(engine, at)
	if err != nil {
		p.complain(err)
		result.Refusal = &digest.Refusal{Cause: digest.CauseFailed, Message: "it could not be completed", Remedy: "The error is printed above."}
	}
	if result.Status == "" {
		result.Status = coding.Incomplete
	}
	if !f.JSON {
		p.terminal().coded(result)
	} else if err := writeJSON(p.stdout, result); err != nil {
		return err
	}
	if result.Refusal == nil && !result.Applied && (result.Status == coding.Incomplete || result.Status == coding.Quarantined) {
		return exitIncomplete
	}
	return refusalStatus(result.Refusal)
}

func (p *process) workplace(base string) (at task.Workplace, err error) {
	if at.Checkout, err = p.openCheckout(p.dir); err != nil {
		return at, err
	}
	pinned, err := at.Checkout.Pin(p.ctx, base, "HEAD")
	if errors.Is(err, gitrepo.ErrNoDefaultBase) {
		pinned, err = at.Checkout.Pin(p.ctx, "HEAD", "HEAD")
	}
	if errors.Is(err, gitrepo.ErrUnknownRevision) || errors.Is(err, gitrepo.ErrOptionLike) {
		err = usageError{fmt.Errorf("%w; the repository needs a commit, and --base must name one", err)}
	}
	at.Name, at.Head, at.Trusted = nameOf(at.Checkout), pinned.Range.Head, pinned.Base
	return at, err
}

// activity returns what shows the agent's steps on a terminal.
func (p *process) activity() func(string) {
	if !isTerminal(p.stderr) {
		return nil
	}
	aside := terminal{p.stderr, p.colours(p.stderr)}
	return func(step string) { aside.line(aside.faint(step)) }
}

func (t terminal) coded(c task.Coded) {
	switch {
	case c.Applied:
		t.section(render.Checks(c.Result))
		t.line(t.paint(fmt.Sprintf("Applied candidate %s: %s.", c.ID, digest.Count(len(c.Changes), "file")), color.FgGreen, color.Bold))
		return
	case c.Refusal != nil:
		t.refusal("Not done:", c.Refusal)
		for _, path := range c.Refusal.Paths {
			t.indented(path.String())
		}
		return
	}
	t.candidate(c.Candidate)
	switch {
	case c.World == ledger.Fixture:
		t.line("It is a fixture's. Make it live: everyline runs promote " + string(c.Task))
	case c.Status == coding.Ready:
		t.line(fmt.Sprintf("See it: everyline runs show %s --patch\nTake it: everyline apply %s", c.Task, c.ID))
	case c.ID != "":
		t.line(fmt.Sprintf(`Go on from it: everyline code "INSTRUCTIONS" --from %s`, c.ID))
	}
}

func (t terminal) candidate(c task.Candidate) {
	sections := render.Attention(c.Result)
	if c.Status == coding.Quarantined {
		sections = sections[:1]
	} else {
		if c.Description.Summary != "" {
			t.line(t.bold(c.Description.Title) + "\n" + t.paint(c.Description.Summary) + "\n")
		}
		sections = append(append(sections, render.ByRole(c.Result)...), render.Checks(c.Result))
	}
	for _, section := range sections {
		t.section(section)
	}
	colour := color.FgYellow
	if c.Status == coding.Ready && !c.Failing() {
		colour = color.FgGreen
	}
	t.line(t.paint(render.Standing(c.Result), colour, color.Bold))
	if c.Failure != nil {
		t.line(t.paint(c.Failure.Remedy))
		t.indented(c.Failure.Output)
	}
	t.line(t.faint(render.Spent(c.Usage) + " · task " + string(c.Task)))
}

func (t terminal) section(s render.Section) {
	if len(s.Facts) == 0 {
		return
	}
	t.line(t.bold(s.Title))
	for _, fact := range s.Facts[:min(len(s.Facts), mostListed)] {
		t.line("  "+t.paint(strings.Join(strings.Fields(fact.Subject), " ")), t.faint(strings.Join(strings.Fields(fact.Text), " ")))
	}
	if more := len(s.Facts) - mostListed; more > 0 {
		t.line(t.faint(fmt.Sprintf("  and %d more; --json has them all", more)))
	}
	t.line()
}
