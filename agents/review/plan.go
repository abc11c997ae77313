package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"everyline/agents"
	"everyline/agents/llm"
	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/agents/units"
	"everyline/digest"
	"everyline/prompts"
)

// answerTokens is what the estimate allows for each answer.
const answerTokens = 500

// plan is a request, cut to fit a window.
type plan struct {
	Request
	window  agents.Window
	tools   []agents.Tool
	focuses []prompts.Focus // the first is the general reading
	room    int             // tokens for a prompt's own material
	units   []units.Unit
}

func newPlan(request Request, window agents.Window) *plan {
	request.Effort = cmp.Or(request.Effort, request.Source.Policy.Settings.Review.Effort)
	p := &plan{Request: request, window: window, tools: agents.ReadOnly.Tools(request.Source, window), focuses: []prompts.Focus{{}}}
	if request.Effort == policy.Thorough {
		p.focuses = append(p.focuses, prompts.Focuses()...)
	}
	p.room = window.Room(p.unitConversation(units.Unit{}, prompts.Focus{}).Request())
	p.units = units.Cut(request.Source.Parts, max(p.room, agents.FewestRoom))
	// The longest go first, so that the last to finish are short.
	slices.SortStableFunc(p.units, func(a, b units.Unit) int { return cmp.Compare(b.Tokens, a.Tokens) })
	return p
}

// Preview returns what Run would do with a model of that window, and asks nobody.
func Preview(request Request, window agents.Window) report.Plan {
	p := newPlan(request, window)
	preview := p.outline()
	preview.Bulk, preview.Notes = units.FindBulk(p.Source.Parts), p.notes()
	for _, tokens := range p.conversations {
		preview.Conversations++
		preview.Tokens += tokens
	}
	preview.Refusal = p.refusal(preview.Tokens)
	return preview
}

// outline returns the files and the units, without any estimate of cost.
func (p *plan) outline() report.Plan {
	outline := report.Plan{
		Range: p.Source.Target, Totals: p.Source.Digest.Totals, Files: p.Source.Files, Effort: p.Effort, Budget: p.Budget.Tokens, Units: []report.PlannedUnit{},
	}
	for _, unit := range p.units {
		outline.Units = append(outline.Units, report.PlannedUnit{Paths: unit.Paths(), Sizes: unit.Sizes(), Tokens: unit.Tokens})
	}
	return outline
}

// conversations yields a way to make each planned conversation, with an estimate of its cost.
func (p *plan) conversations(yield func(func() conversation, int64) bool) {
	if p.needsWhole() {
		whole := p.wholeConversation(p.wholeRoom())
		if !yield(func() conversation { return whole }, int64(whole.Request().Estimate()+answerTokens)) {
			return
		}
	}
	for _, unit := range p.units {
		for _, focus := range p.focuses {
			frame := p.unitFrame(unit, focus, "").Request().Estimate()
			if !yield(func() conversation { return p.unitConversation(unit, focus) }, int64(frame+unit.Tokens+answerTokens)) {
				return
			}
		}
	}
}

// admit refuses, before any request, a change that cannot be read to its end.
func (p *plan) admit(ctx context.Context, runner agents.Runner) (*digest.Refusal, error) {
	var tokens int64
	for _, cost := range p.conversations {
		tokens += cost
	}
	if tokens > p.Budget.Tokens {
		for build, cost := range p.conversations {
			answered, err := agents.Answered(ctx, runner, build())
			if err != nil {
				return nil, err
			}
			if answered {
				tokens -= cost
			}
		}
	}
	return p.refusal(tokens), nil
}

func (p *plan) refusal(tokens int64) *digest.Refusal {
	if refusal := p.window.Refuse(p.room); refusal != nil {
		return refusal
	}
	refusal := p.Budget.Refuse(tokens)
	if refusal == nil {
		return nil
	}
	if bulk := units.FindBulk(p.Source.Parts); len(bulk) > 0 {
		share := 0.0
		for _, group := range bulk {
			share += group.Share
		}
		refusal.Remedy += fmt.Sprintf(" Files that look vendored or generated are %.0f%% of it; these settings on the default branch exclude them.", 100*share)
		refusal.Settings = Exclusions(bulk)
	}
	return refusal
}

// Exclusions returns the settings that exclude the largest groups of bulk, ready to paste.
func Exclusions(bulk []report.Bulk) string {
	const most = 30
	var out strings.Builder
	out.WriteString("# .github/everyline.yml\nreview:\n  exclude:\n")
	for _, group := range bulk[:min(len(bulk), most)] {
		fmt.Fprintf(&out, "    - %s # %s, %s, %.1f%% of the diff\n", strconv.Quote(string(group.Glob)), group.Kind, digest.Count(group.Files, "file"), 100*group.Share)
	}
	return out.String()
}

func (p *plan) notes() []string {
	var cut []string
	for _, unit := range p.units {
		_, sources := p.Source.Instructions(unit.Paths(), p.window.Instructions)
		cut = append(cut, sources...)
	}
	if slices.Sort(cut); len(cut) == 0 {
		return nil
	}
	return []string{"Instructions were shortened to fit the model's window: " + strings.Join(slices.Compact(cut), ", ") + "."}
}

// fit returns how many of the texts, from the first, fit in room tokens, and the room that is left.
func fit(texts []string, room int) (n, left int) {
	for ; n < len(texts); n++ {
		size := llm.Estimate(texts[n])
		if size > room {
			break
		}
		room -= size
	}
	return n, room
}
