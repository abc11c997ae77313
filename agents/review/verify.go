package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"everyline/agents"
	"everyline/agents/llm"
	"everyline/agents/report"
	"everyline/agents/units"
	"everyline/digest"
	"everyline/prompts"
)

const (
	parallelVerifications = 32
	// excerptLines is how many lines on each side of a finding its verifier is shown unasked.
	excerptLines = 40
)

// verification is the arguments of submit_verification.
type verification struct {
	Confirmed bool   `json:"confirmed"`
	Reason    string `json:"reason"`
	Quote     string `json:"quote"`
	Path      string `json:"path"`
}

var submitVerification = agents.NewSubmission[verification]("submit_verification")

func (r *run) verifyAll(ctx context.Context, findings []*report.Finding) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelVerifications)
	for _, f := range findings {
		group.Go(func() error {
			err := r.verify(ctx, f)
			if halted := r.halted.Load(); err != nil && halted != nil {
				f.Verification, f.Reason, err = report.Unverified, halted.Message, nil
			}
			return err
		})
	}
	return group.Wait()
}

// verify has a second conversation try to refute a finding. Only a quotation that is in the source can drop it.
func (r *run) verify(ctx context.Context, f *report.Finding) error {
	c, err := r.verifyConversation(ctx, *f)
	if err != nil {
		return err
	}
	outcome, err := ask(ctx, r, c)
	if err != nil {
		failure, _ := agents.Explain(err)
		if failure == nil {
			return err
		}
		f.Verification, f.Reason = report.Unverified, failure.Message
		return nil
	}
	answer := outcome.Value
	f.Verification, f.Reason = report.Confirmed, ""
	if answer.Confirmed {
		return nil
	}
	f.Verification, f.Reason = report.Disputed, strings.TrimSpace(answer.Reason)
	switch held, err := r.Source.Holds(ctx, answer.Quote, r.Source.Path(answer.Path), f.Path); {
	case err != nil && ctx.Err() != nil:
		return err
	case err != nil:
		f.Verification, f.Reason = report.Unverified, "the refutation's quote could not be looked up"
	case held:
		f.State = report.Refuted
	}
	return nil
}

func (r *run) verifyConversation(ctx context.Context, f report.Finding) (agents.Conversation[verification], error) {
	room := min(r.room, units.MostTokens)
	excerpt, err := r.excerpt(ctx, f, room/2)
	instructions, _ := r.Source.Instructions([]digest.Path{f.Path}, r.window.Instructions)
	where := "at " + f.String()
	switch {
	case !f.Anchored:
		where = "said to be " + where + "; its quote is not in that file"
	case f.Side == digest.Old:
		where += ", in lines that the change removes"
	}
	prompt := fmt.Sprintf("%s## The code\n\n%s\n## The finding (%s)\n\n%s\nIt quotes:\n%s",
		instructions, excerpt, where, agents.Quoted(f.Title+"\n\n"+f.Body, room/4), agents.Quoted(f.Quote, room/4))
	if f.State == report.Open {
		// The digest also voids the receipt of a verification that knew nothing of the later edits.
		prompt += "\n" + prompts.Carried + agents.Quoted(r.Source.Digest.String(), room/4)
	}
	return agents.Conversation[verification]{
		Label: "verify " + f.String(), System: prompts.Verify + "\n" + prompts.Ground, Prompt: prompt, Tools: r.tools, Submit: submitVerification,
	}, err
}

// excerpt returns the diff around a finding, or the source if the change does not touch that place.
func (r *run) excerpt(ctx context.Context, f report.Finding, room int) (string, error) {
	part, _ := r.Source.Part(f.Path)
	var show func(reach int) string
	for _, hunk := range part.Hunks {
		if at := slices.IndexFunc(hunk.Lines, func(l digest.Line) bool { return f.Line > 0 && l.At(f.Side) == f.Line }); at >= 0 {
			show = func(reach int) string {
				near := digest.Hunk{Section: hunk.Section, Lines: hunk.Lines[max(at-reach, 0):min(at+reach+1, len(hunk.Lines))]}
				return units.Unit{Parts: []units.Part{{File: part.File, Note: part.Note, Hunks: digest.Patch{near}, Piece: true}}}.Text()
			}
		}
	}
	if show == nil {
		lines, err := r.Source.Lines(ctx, f.Path, f.Side)
		if err != nil || lines == nil {
			return "There is no such file.\n", err
		}
		show = func(reach int) string {
			return "### " + f.Path.String() + " (source, not diff)\n" + agents.Numbered(lines, f.Line-reach, f.Line+reach)
		}
	}
	for reach := excerptLines; reach > 0; reach /= 2 {
		if text := show(reach); llm.Estimate(text) <= room {
			return text, nil
		}
	}
	return "Its lines are too long to show here.\n", nil
}
