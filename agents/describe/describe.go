// Package describe writes a description of a whole change. It never calls GitHub.
//
// A change that fits one prompt is shown whole. A larger one is cut into the review's units, each unit is read into
// notes, and the notes are condensed until they fit; if any of that fails there is no description. The model submits
// a typed draft, is asked once to repair it, and code mends what is still amiss.
package describe

import (
	"context"
	"slices"
	"strings"

	"everyline/agents"
	"everyline/agents/llm"
	"everyline/agents/report"
	"everyline/agents/units"
	"everyline/digest"
	"everyline/prompts"
)

// materialTokens is the most diff, or notes on it, that the describing conversation is given.
const materialTokens = 24_000

// Request is what to describe.
type Request struct {
	Source *agents.Source
	Brief  agents.Brief
	Budget agents.Budget
	// Progress, if set, is told how many conversations have ended.
	Progress func(done, total int)
}

type run struct {
	Request
	runner agents.Runner
	window agents.Window
	tools  []agents.Tool
}

// Run describes a change. A failure of the model is a *digest.Refusal.
func Run(ctx context.Context, runner agents.Runner, request Request) (report.Description, error) {
	window := agents.NewWindow(runner.Model.Window())
	r := run{request, runner, window, agents.ReadOnly.Tools(request.Source, window)}
	draft, err := r.draft(ctx)
	if refusal, _ := agents.Explain(err); refusal != nil {
		return report.Description{}, refusal
	}
	if err != nil {
		return report.Description{}, err
	}
	description, _, err := r.Source.Account(ctx, draft)
	return description, err
}

func (r run) draft(ctx context.Context) (agents.Draft, error) {
	if len(r.Source.Files) == 0 {
		return agents.Draft{}, &digest.Refusal{Cause: digest.CauseFailed, Message: "there are no changes", Remedy: "Commit the change first, or name another base."}
	}
	room := r.window.Room(r.conversation("").Request())
	if refusal := r.window.Refuse(room); refusal != nil {
		return agents.Draft{}, refusal
	}
	room = min(room, materialTokens)
	parts, size := units.Cut(r.Source.Parts, room), 0
	for _, unit := range parts {
		size += unit.Tokens
	}
	if refusal := r.Budget.Refuse(int64(size)); refusal != nil {
		return agents.Draft{}, refusal
	}
	slices.SortStableFunc(parts, func(a, b units.Unit) int {
		return strings.Compare(string(a.Parts[0].File.Path), string(b.Parts[0].File.Path))
	})

	if size <= room {
		var diff strings.Builder
		for _, unit := range parts {
			diff.WriteString(unit.Text())
		}
		outcome, err := agents.Converse(ctx, r.runner, r.conversation("## The diff\n\n"+diff.String()))
		if !agents.TooMuch(err) {
			return outcome.Value, err
		}
	}
	notes, err := r.notes(ctx, parts, room)
	if err != nil {
		return agents.Draft{}, err
	}
	outcome, err := agents.Converse(ctx, r.runner, r.conversation("## Notes by readers of the whole diff\n\n"+notes))
	return outcome.Value, err
}

func (r run) conversation(material string) agents.Conversation[agents.Draft] {
	var walk []digest.Path
	var names []string
	for _, f := range r.Source.MustWalk() {
		walk, names = append(walk, f.Path), append(names, "- "+f.Path.String()+"\n")
	}
	instructions, _ := r.Source.Instructions(walk, r.window.Instructions)
	return agents.Conversation[agents.Draft]{
		Label: "describe", System: prompts.Describe + "\n" + prompts.Description + "\n" + prompts.Ground,
		Prompt: instructions + r.Brief.Text(r.window.Instructions) + material + "## The tour must walk\n\n" + strings.Join(names, ""),
		Tools:  r.tools, Submit: agents.SubmitDescription,
		Object: func(ctx context.Context, draft agents.Draft) (string, error) {
			_, faults, err := r.Source.Account(ctx, draft)
			return faults, err
		},
	}
}

func total(texts []string) int { return llm.Estimate(strings.Join(texts, "")) }
