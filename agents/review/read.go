package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"everyline/agents"
	"everyline/agents/llm"
	"everyline/agents/report"
	"everyline/agents/units"
	"everyline/digest"
	"everyline/prompts"
)

// giveUpAfter is how many conversations may fail, while fewer succeed, before the rest are not tried.
const giveUpAfter = 16

// conversation is one that ends in findings.
type conversation = agents.Conversation[submission]

var submitFindings = agents.NewSubmission[submission]("submit_findings")

// run is a plan being carried out.
type run struct {
	*plan
	runner            agents.Runner
	cancel            context.CancelCauseFunc
	halted            atomic.Pointer[digest.Refusal] // why no more requests are made
	failed, succeeded atomic.Int64
	ceiling           atomic.Int64 // the count that the server gave for a prompt that it had shortened
}

// reading is what came of reading some of the change.
type reading struct {
	units    []unitOutcome
	findings []candidate // verified, the refuted among them
	summary  string
	failure  *digest.Refusal
}

func join(readings ...reading) reading {
	var all reading
	for _, r := range readings {
		all.units, all.findings = append(all.units, r.units...), append(all.findings, r.findings...)
		all.summary, all.failure = cmp.Or(all.summary, r.summary), cmp.Or(all.failure, r.failure)
	}
	return all
}

func (p *plan) unitConversation(unit units.Unit, focus prompts.Focus) conversation {
	return p.unitFrame(unit, focus, unit.Text())
}

// unitFrame puts a diff into a unit's prompt. What is the same for most units comes first, so that providers can
// cache it, and nothing in it depends on the rest of the change.
func (p *plan) unitFrame(unit units.Unit, focus prompts.Focus, diff string) conversation {
	var prompt strings.Builder
	paths := unit.Paths()
	instructions, _ := p.Source.Instructions(paths, p.window.Instructions)
	prompt.WriteString(instructions)
	checklists := ""
	for _, risk := range unit.Risks() {
		checklists += prompts.Checklist(string(risk))
	}
	if checklists != "" {
		prompt.WriteString("## Check in the flagged files\n\n" + checklists + "\n")
	}
	prompt.WriteString("## Your part of the diff\n\n" + diff)

	label := "unit"
	if len(paths) > 0 {
		label = fmt.Sprintf("%s (%s)", paths[0], digest.Count(len(paths), "file"))
	}
	if focus.Name != "" {
		label += ", " + focus.Name
		prompt.WriteString("## Your focus\n\n" + focus.Text)
	}
	return conversation{
		Label: label, Paths: paths, Sizes: unit.Sizes(), System: prompts.Unit + "\n" + prompts.Findings + "\n" + prompts.Ground,
		Prompt: prompt.String(), Tools: p.tools, Submit: submitFindings,
	}
}

// readUnit holds all of a unit's conversations, and verifies what they found.
func (r *run) readUnit(ctx context.Context, unit units.Unit) (reading, error) {
	readings := make([]reading, len(r.focuses))
	group, inner := errgroup.WithContext(ctx)
	for i, focus := range r.focuses {
		group.Go(func() (err error) {
			readings[i], err = r.readFocus(inner, unit, focus, 0)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return reading{}, err
	}
	return r.verified(ctx, join(readings...))
}

// readFocus holds one conversation about a unit, or several about its parts if it proves too much.
func (r *run) readFocus(ctx context.Context, unit units.Unit, focus prompts.Focus, divisions int) (reading, error) {
	c := r.unitConversation(unit, focus)
	outcome, err := ask(ctx, r, c)
	if err == nil {
		found, err := r.anchor(ctx, outcome.Value.Findings)
		return reading{units: []unitOutcome{{unit: unit, reused: outcome.Reused, promptTokens: outcome.PromptTokens}}, findings: found}, err
	}
	var smaller []units.Unit
	if agents.TooMuch(err) && divisions < units.MostDivisions {
		smaller = unit.Divide()
	}
	if len(smaller) == 0 {
		failure, err := r.fail(err)
		return reading{units: []unitOutcome{{unit: unit, failure: failure}}, failure: failure}, err
	}
	if err := r.divide(ctx, c, err); err != nil {
		return reading{}, err
	}
	readings := make([]reading, len(smaller))
	group, ctx := errgroup.WithContext(ctx)
	for i, part := range smaller {
		group.Go(func() (err error) {
			readings[i], err = r.readFocus(ctx, part, focus, divisions+1)
			return err
		})
	}
	err = group.Wait()
	return join(readings...), err
}

// ask holds a conversation unless the run has been halted.
func ask[T any](ctx context.Context, r *run, c agents.Conversation[T]) (agents.Outcome[T], error) {
	if halted := r.halted.Load(); halted != nil {
		return agents.Outcome[T]{}, halted
	}
	outcome, err := agents.Converse(ctx, r.runner, c)
	switch halted := r.halted.Load(); {
	case err == nil && r.atCeiling(outcome.PromptTokens):
		err = llm.ErrShortened
	case err == nil:
		r.succeeded.Add(1)
	case errors.Is(err, llm.ErrShortened):
		r.ceiling.Store(outcome.PromptTokens)
	case halted != nil && ctx.Err() != nil:
		err = halted
	}
	return outcome, err
}

// atCeiling reports whether a prompt was counted at about the size to which the server cut another. The client can
// prove only a large loss, but a server that cuts, cuts every prompt to the same size.
func (r *run) atCeiling(promptTokens int64) bool {
	ceiling := r.ceiling.Load()
	return ceiling > 0 && 20*max(promptTokens-ceiling, ceiling-promptTokens) <= ceiling
}

// divide notes that smaller conversations replace one. A shortened one leaves no note, so that a later run finds
// the ceiling again.
func (r *run) divide(ctx context.Context, c conversation, why error) error {
	if errors.Is(why, agents.ErrDivided) || errors.Is(why, llm.ErrShortened) {
		return nil
	}
	return agents.Divide(context.WithoutCancel(ctx), r.runner, c)
}

// fail turns a conversation's error into the reason why its part is unread. It halts the run if the others would
// fare no better. An error that is not the model's is handed back.
func (r *run) fail(err error) (*digest.Refusal, error) {
	refusal, lasting := agents.Explain(err)
	if refusal == nil {
		return nil, err
	}
	failed := r.failed.Add(1)
	if hopeless := failed >= giveUpAfter && failed > r.succeeded.Load(); (lasting || hopeless) && r.halted.CompareAndSwap(nil, refusal) {
		// Requests that the budget has admitted are paid for, so their answers are worth the wait.
		if refusal.Cause != digest.CauseBudget {
			r.cancel(refusal)
		}
	}
	return refusal, nil
}

// verified merges a reading's duplicates and puts each finding that is left to the test.
func (r *run) verified(ctx context.Context, read reading) (reading, error) {
	read.findings = merge(read.findings, false)
	findings := make([]*report.Finding, len(read.findings))
	for i := range read.findings {
		findings[i] = &read.findings[i].Finding
	}
	return read, r.verifyAll(ctx, findings)
}
