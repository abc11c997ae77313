package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"everyline/agents/policy"
	"everyline/bot/eval"
	"everyline/bot/github"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/executor/gitrepo"
)

type evalCommand struct {
	Cases  string        `arg:"" type:"existingfile" help:"A JSON Lines file of labelled cases."`
	Repos  string        `type:"existingdir" placeholder:"DIR" help:"Use the clones at DIR/owner/name; others are fetched from GitHub."`
	Judge  string        `placeholder:"MODEL" help:"The model that compares findings with labels. Default: EVERYLINE_MODEL."`
	Effort policy.Effort `enum:"standard,thorough" default:"standard" help:"standard or thorough."`
	Jobs   uint          `default:"4" help:"How many cases to review at once."`
	JSON   bool          `help:"Print JSON, with every review and match."`
}

type evalJSON struct {
	Model  string        `json:"model"`
	Judge  string        `json:"judge"`
	Effort policy.Effort `json:"effort"`
	Total  eval.Score    `json:"total"`
	Cases  []eval.Score  `json:"cases"`
}

func (c evalCommand) Run(p *process) error {
	file, err := os.Open(c.Cases)
	if err != nil {
		return usageError{err}
	}
	defer file.Close()
	cases, err := eval.ReadCases(file)
	if err != nil {
		return usageError{fmt.Errorf("%s: %w", c.Cases, err)}
	}
	s, err := p.env.settings()
	if err != nil {
		return err
	}
	engine, err := p.terminalEngine(s)
	if err != nil {
		return err
	}
	s.model.Model, s.model.Patience = cmp.Or(c.Judge, s.model.Model), terminalPatience
	judge, err := p.newModel(s.model)
	if err != nil {
		return err
	}
	// Every case is pinned first, so that a missing commit costs no review.
	targets := make([]*task.Local, len(cases))
	for i, labelled := range cases {
		if targets[i], err = c.target(p, engine, s.token, labelled); err != nil {
			return fmt.Errorf("%s: %w", labelled.ID, err)
		}
		targets[i].Name, targets[i].Brief.Title = "eval "+labelled.ID, labelled.Title
	}

	scores := make([]eval.Score, len(cases))
	group, ctx := errgroup.WithContext(p.ctx)
	group.SetLimit(int(max(c.Jobs, 1)))
	for i, labelled := range cases {
		group.Go(func() error {
			result, err := engine.Review(ctx, task.Order{Local: targets[i], Effort: c.Effort, Fresh: true})
			if err = cmp.Or(err, ctx.Err()); err == nil {
				scores[i], err = eval.Rate(ctx, judge, labelled, result)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return c.print(p, evalJSON{engine.Model.Model(), judge.Model(), c.Effort, eval.Total(scores), scores})
}

// target finds a case's commits: in the current repository, in a clone under --repos, or on GitHub.
func (c evalCommand) target(p *process, engine *task.Engine, token string, labelled eval.Case) (*task.Local, error) {
	flags := rangeFlags{Base: labelled.Base, Head: labelled.Head}
	if labelled.Repo == "" {
		return flags.pin(p, p.dir)
	}
	name, err := github.ParseRepo(labelled.Repo)
	if err != nil {
		return nil, usageError{err}
	}
	if clone := filepath.Join(c.Repos, name.String()); c.Repos != "" {
		if _, err := os.Stat(clone); err == nil {
			return flags.pin(p, clone)
		}
	}
	base, head := digest.ObjectID(labelled.Base), digest.ObjectID(labelled.Head)
	if !base.Valid() || !head.Valid() {
		return nil, misuse("a case that is fetched from GitHub needs full commit ids")
	}
	repo, err := engine.Mirror(p.ctx, github.NewTokenClient(engine.Endpoints, token, name), base, head)
	if err != nil {
		return nil, err
	}
	rng, err := repo.Range(p.ctx, base, head)
	return &task.Local{Repo: repo, Pinned: gitrepo.Pinned{BaseName: labelled.Base, Base: base, Range: rng}}, err
}

func (c evalCommand) print(p *process, results evalJSON) error {
	var incomplete error
	if results.Total.Refusals > 0 {
		incomplete = fmt.Errorf("%s ended without a verdict, and counted as finding nothing", digest.Count(results.Total.Refusals, "review"))
	}
	if c.JSON {
		return errors.Join(writeJSON(p.stdout, results), incomplete)
	}
	out, table := p.terminal(), tabwriter.NewWriter(p.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CASE\tLABELS\tFINDINGS\tNEAR\tMATCHED\tTOKENS\tSECONDS\t")
	results.Total.ID = "all"
	for _, s := range append(results.Cases, results.Total) {
		note := ""
		if s.Review != nil && s.Review.Refusal != nil {
			note = "no verdict: " + s.Review.Refusal.Message
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%s\t%.1f\t%s\n", out.paint(s.ID), s.Judged.References, s.Judged.Findings,
			s.Location.Matched, s.Judged.Matched, humanize.Comma(s.Tokens), s.Seconds, out.paint(note))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	ratios := func(t eval.Tally) string {
		return fmt.Sprintf("precision %.2f  recall %.2f  F1 %.2f", t.Precision(), t.Recall(), t.F1())
	}
	out.line("\nBy location: ", ratios(results.Total.Location))
	out.line(out.bold("By the judge:"), out.bold(ratios(results.Total.Judged)))
	out.line(out.faint(fmt.Sprintf("%s; model %s, judge %s, effort %s", digest.Count(len(results.Cases), "case"), results.Model, results.Judge, results.Effort)))
	return incomplete
}
