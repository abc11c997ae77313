package coding

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"everyline/agents"
	"everyline/agents/llm"
	"everyline/agents/policy"
	"everyline/digest"
	"everyline/prompts"
)

// Goal is what a run is for, as it stood when the run was asked for.
type Goal struct {
	// Items are in the order in which they were written. The last ones are the most binding.
	Items []Item `json:"items"`
}

// Item is one text of a goal, or one thing that the agent must know.
type Item struct {
	Name string `json:"name"` // our own words: "The issue"
	Text string `json:"text"`
	// Outside marks the words of someone who may not ask for code.
	Outside bool `json:"outside,omitempty"`
}

// prompt returns the opening message. A goal is never shortened: one that does not fit is refused.
func (r *run) prompt(ctx context.Context) (string, error) {
	var goal strings.Builder
	for _, item := range r.Goal.Items {
		if item.Outside {
			item.Name += " (an outsider's)"
		}
		fmt.Fprintf(&goal, "## %s\n\n%s\n", item.Name, agents.Quoted(item.Text, r.window.Total))
	}
	if llm.Estimate(goal.String()+prompts.Code) > r.window.Prompt/3 {
		return "", &digest.Refusal{
			Cause: digest.CauseWindow, Message: "the goal leaves the model too little room to work",
			Remedy: "Ask in a shorter issue, or use a model with a larger EVERYLINE_MODEL_CONTEXT.",
		}
	}

	// Which folders the work will touch is not known yet, so all of their instructions are given.
	var top []string
	paths := []digest.Path{"README"}
	for _, entry := range r.Base.Manifest().Entries {
		if name := entry.Path.Base(); name == "AGENTS.md" || name == "CLAUDE.md" {
			paths = append(paths, entry.Path)
		}
		top = append(top, digest.Path(strings.SplitAfterN(string(entry.Path), "/", 2)[0]).String())
	}
	rules, err := policy.Load(ctx, r.Base.Repo().Tree(r.Trusted), paths)
	if err != nil {
		return "", err
	}
	instructions, _ := (&agents.Source{Policy: rules}).Instructions(paths, r.window.Instructions)

	var out strings.Builder
	fmt.Fprintf(&out, "%s## The workspace\n\n%s\n", instructions, agents.Quoted(strings.Join(slices.Compact(top), " "), r.window.Instructions/8))
	if checks := r.Settings.Coding.Checks; len(checks) > 0 {
		fmt.Fprintf(&out, "## The repository's checks\n\n```\n%s\n```\n\n", strings.Join(checks, "\n```\n```\n"))
	}
	if r.Parent != nil || r.Origin != "" {
		out.WriteString("The workspace holds earlier work on this goal; diff_digest shows it. Your description must cover all of it.\n\n")
	}
	if len(r.Earlier) > 0 {
		out.WriteString("The sandbox has been restarted once: your edits are there, but background processes and ignored files are gone.\n\n")
	}
	return out.String() + goal.String(), nil
}
