package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"everyline/agents"
	"everyline/agents/coding"
	"everyline/agents/secrets"
	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
	"everyline/prompts"
)

// branchCommands are the commands of runs that add a branch to a tree.
type branchCommands struct {
	Replay  runsReplayCommand  `cmd:"" help:"Run a task again from its recorded answers, with no network."`
	Branch  runsBranchCommand  `cmd:"" help:"Run a task again with one thing changed. Nothing is sent to GitHub."`
	Merge   runsMergeCommand   `cmd:"" help:"Combine several tasks' candidates on your working tree, and check them anew."`
	Promote runsPromoteCommand `cmd:"" help:"Make a live candidate on your working tree from a fixture's changes."`
}

// labelFlag lets a person name a branch.
type labelFlag struct {
	Label string `placeholder:"TEXT" help:"Your own words, shown beside the computed difference."`
}

func (p *process) hide(text string) string { return secrets.New(p.env.credentials()...).Hide(text) }

type runsReplayCommand struct {
	ID ledger.TaskID `arg:"" help:"A task that reviewed, described or coded."`
	labelFlag
	JSON bool `help:"Print the comparison as JSON."`
}

func (runsReplayCommand) Help() string {
	return "It needs the task's commits, in this machine's mirror or in the repository that you are in.\n\n" + examples("everyline runs replay ID")
}

// bookEngine returns an engine with a ledger and no model.
func (p *process) bookEngine() (*task.Engine, settings, error) {
	s, err := p.env.settings()
	if err != nil {
		return nil, s, err
	}
	engine, err := p.newEngine(s)
	if err == nil {
		engine.Ledger, err = p.openLedger(s)
	}
	return engine, s, err
}

// refusedUsage makes what kept a task from starting a mistake of usage.
func refusedUsage(err error) error {
	if refusal, ok := errors.AsType[*digest.Refusal](err); ok {
		return misuse(refusal.Error())
	}
	return unknownTask(err)
}

// try has change, unless it is nil, make a counterfactual of the replay.
func (c runsReplayCommand) try(p *process, change func(settings, *task.Experiment) error) error {
	engine, s, err := p.bookEngine()
	if err != nil {
		return err
	}
	x := task.Experiment{Label: p.hide(c.Label)}
	if checkout, err := p.openCheckout(p.dir); err == nil {
		x.Checkout = &checkout.Repo
	}
	if x.Original, err = engine.Original(p.ctx, c.ID); err == nil && change != nil {
		err = change(s, &x)
	}
	var id ledger.TaskID
	if err == nil {
		id, err = engine.Try(p.ctx, x)
	}
	if err != nil {
		return refusedUsage(err)
	}
	comparison, err := p.compare(engine.Ledger, ledger.Ref{Task: c.ID}, ledger.Ref{Task: id}, c.JSON)
	if err == nil && (comparison.B.Refusal != nil || comparison.B.Outcome == ledger.Outcome(coding.Quarantined)) {
		return exitIncomplete
	}
	return err
}

func (c runsReplayCommand) Run(p *process) error { return c.try(p, nil) }

type runsBranchCommand struct {
	runsReplayCommand
	Model          string           `xor:"change" placeholder:"NAME" help:"Another model, at OPENAI_BASE_URL."`
	Prompts        string           `xor:"change" placeholder:"FOLDER" help:"Files that replace the system prompts of the same names, such as unit.md."`
	Policy         string           `xor:"change" placeholder:"REV" help:"Another commit to take settings and instructions from."`
	WithoutTool    string           `xor:"change" placeholder:"TOOL" help:"A tool to withhold, such as search."`
	DropContext    string           `xor:"change" placeholder:"ITEM" help:"A context item to leave out, such as description or issue-1."`
	RestoreContext string           `xor:"change" placeholder:"ITEM" help:"An item to put back, which an earlier branch left out."`
	Faults         []int            `xor:"change" placeholder:"N" help:"The model requests that fail, counted from 1."`
	Budget         *ledger.Tokens   `placeholder:"TOKENS" help:"The branch's own budget. Default: EVERYLINE_BUDGET_TOKENS."`
	Purpose        string           `default:"to compare with its parent" help:"What the branch is for."`
	Owner          string           `placeholder:"NAME" help:"Whose it is. Default: USER."`
	Retention      ledger.Retention `enum:"brief,standard,keep" default:"brief" help:"How long its data is kept: ${enum}."`
}

func (runsBranchCommand) Help() string {
	return "The branch is a fixture, with a budget of its own. It is compared with its parent when it ends.\n\n" + examples(
		"everyline runs branch ID --model NAME    # would another model have caught it?",
		"everyline runs branch ID --drop-context description",
		`everyline runs branch ID --prompts ./prompts --label "shorter checklist"`)
}

func (c runsBranchCommand) Run(p *process) error {
	if c.Budget != nil && *c.Budget < 1 || slices.ContainsFunc(c.Faults, func(n int) bool { return n < 1 }) {
		return misuse("--budget and --faults take whole numbers above 0")
	}
	if c.Budget != nil {
		p.env = append(slices.Clip(p.env), fmt.Sprint("EVERYLINE_BUDGET_TOKENS=", *c.Budget))
	}
	return c.try(p, func(s settings, x *task.Experiment) (err error) {
		x.Purpose, x.Owner, x.Retention = p.hide(c.Purpose), p.hide(cmp.Or(c.Owner, p.env.get("USER"), "the operator")), c.Retention
		if err := c.vary(p, x); err != nil {
			return err
		}
		s.model.Model, s.model.Patience = cmp.Or(c.Model, x.Context.Model.Name), terminalPatience
		if c.Model == "" {
			s.model.Window = x.Context.Model.Window
		}
		x.Model, err = p.newModel(s.model)
		return err
	})
}

func (c runsBranchCommand) vary(p *process, x *task.Experiment) (err error) {
	v := &x.Variation
	switch {
	case c.Prompts != "":
		v.Prompts, err = readPrompts(os.DirFS(p.pathOf(c.Prompts)))
	case c.Policy != "" && x.Checkout == nil:
		err = errors.New("--policy names a commit of the repository that you are in, and you are in none")
	case c.Policy != "":
		x.Policy, err = x.Checkout.Resolve(p.ctx, c.Policy)
	case c.WithoutTool != "" && (prompts.Tool(c.WithoutTool) == nil || strings.HasPrefix(c.WithoutTool, "submit_")):
		err = fmt.Errorf("%s is no tool that an agent can do without", c.WithoutTool)
	case c.WithoutTool != "" && x.Task.Kind != task.KindCode && !slices.ContainsFunc(agents.ReadOnly.Over(nil, agents.Window{}), func(t agents.Tool) bool { return t.Name() == c.WithoutTool }):
		err = fmt.Errorf("only coding has the tool %s", c.WithoutTool)
	case c.WithoutTool != "":
		v.Withheld = slices.Compact(slices.Sorted(slices.Values(append(v.Withheld, c.WithoutTool))))
	case c.DropContext != "":
		v.Dropped = append(v.Dropped, c.DropContext)
	case c.RestoreContext != "" && !slices.Contains(v.Dropped, c.RestoreContext):
		err = fmt.Errorf("no earlier branch left %s out of that task", c.RestoreContext)
	case c.RestoreContext != "":
		v.Dropped = slices.DeleteFunc(v.Dropped, func(name string) bool { return name == c.RestoreContext })
	case c.Faults != nil:
		v.Faults = c.Faults
	}
	if err != nil {
		return usageError{err}
	}
	return nil
}

func readPrompts(folder fs.FS) (map[string]string, error) {
	ours, texts := prompts.System(), map[string]string{}
	for _, name := range ours {
		data, err := fs.ReadFile(folder, name)
		if err == nil {
			data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
		}
		if err == nil {
			texts[name] = strings.ReplaceAll(string(data), "\r\n", "\n")
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("--prompts: %w", err)
		}
	}
	if len(texts) == 0 {
		return nil, errors.New("--prompts: the folder has none of " + strings.Join(ours, ", "))
	}
	return texts, nil
}

// combineFlags are those of the commands that make a candidate from others.
type combineFlags struct {
	labelFlag
	checkoutFlags
	Post bool `help:"Have the server make it for the tasks' issue instead, where it waits for approval."`
}

// combine takes the names of tasks or of their candidates.
func (f combineFlags) combine(p *process, kind ledger.Kind, names ...string) error {
	engine, _, err := p.bookEngine()
	if err != nil {
		return err
	}
	ids := make([]ledger.TaskID, len(names))
	for i, name := range names {
		if ids[i], err = runs.MakerOf(p.ctx, engine.Ledger, name, kind == task.KindPromote); err != nil {
			return unknownTask(err)
		}
		if slices.Contains(ids[:i], ids[i]) {
			return misuse("name two or more different tasks")
		}
	}
	if !f.Post {
		return f.run(p, false, func(engine *task.Engine, at task.Workplace) (task.Coded, error) {
			return engine.Combine(p.ctx, at, kind, ids, p.hide(f.Label))
		})
	}
	if f.Base != "" {
		return misuse("with --post, settings come from the default branch; leave --base out")
	}
	queued, err := engine.Propose(p.ctx, kind, ids, p.hide(f.Label))
	if err != nil {
		return refusedUsage(err)
	}
	if f.JSON {
		return writeJSON(p.stdout, queued)
	}
	t := p.terminal()
	t.line(t.paint(fmt.Sprintf("Queued task %s. The server checks the candidate, and asks for approval on %s.", queued.ID, queued.Subject)))
	return nil
}

type runsMergeCommand struct {
	IDs []string `arg:"" name:"id" help:"Two or more candidates, or the tasks that made them."`
	combineFlags
}

func (runsMergeCommand) Help() string { return examples("everyline runs merge ID OTHER") }

func (c runsMergeCommand) Run(p *process) error {
	if len(c.IDs) < 2 {
		return misuse("name two or more different tasks")
	}
	return c.combine(p, task.KindMerge, c.IDs...)
}

type runsPromoteCommand struct {
	ID string `arg:"" help:"A fixture's candidate, or the task that made it."`
	combineFlags
}

func (runsPromoteCommand) Help() string {
	return examples("everyline runs promote ID", "everyline runs promote ID --post")
}

func (c runsPromoteCommand) Run(p *process) error { return c.combine(p, task.KindPromote, c.ID) }
