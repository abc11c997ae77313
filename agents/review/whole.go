package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"everyline/agents"
	"everyline/agents/llm"
	"everyline/agents/report"
	"everyline/agents/units"
	"everyline/digest"
	"everyline/prompts"
)

// wholeTokens is the most that the whole-change pass is given unasked. It fetches the rest.
const wholeTokens = 12_000

func (p *plan) needsWhole() bool {
	return slices.ContainsFunc(p.Source.Files, func(f report.File) bool { return f.Disposition != report.Excluded })
}

func (p *plan) wholeRoom() int { return min(p.room, wholeTokens) }

func (p *plan) wholeConversation(room int) conversation {
	var paths []digest.Path
	for _, part := range p.Source.Parts {
		paths = append(paths, part.File.Path)
	}
	slices.Sort(paths)
	instructions, _ := p.Source.Instructions(paths, min(p.window.Instructions, room))
	brief := p.Brief.Text(room / 2)
	room -= llm.Estimate(brief)

	rows := digestRows(p.Source.Files)
	shown, left := fit(rows, room/2)
	var prompt strings.Builder
	fmt.Fprintf(&prompt, "%s%s## Digest\n\n%s\n%s", instructions, brief, p.Source.Digest.Totals, strings.Join(rows[:shown], ""))
	if shown < len(rows) {
		fmt.Fprintf(&prompt, "and %d more; diff_digest lists all\n", len(rows)-shown)
	}
	if outlines := outlines(p.Source.Parts); len(outlines) > 0 {
		shown, _ = fit(outlines, room/2+left)
		prompt.WriteString("\n## Changed declarations (- removed, + added, ~ changed inside)\n\n" + strings.Join(outlines[:shown], ""))
		if shown < len(outlines) {
			fmt.Fprintf(&prompt, "and those of %s more\n", digest.Count(len(outlines)-shown, "file"))
		}
	}
	return conversation{
		Label: "whole change", System: prompts.Whole + "\n" + prompts.Findings + "\n" + prompts.Ground,
		Prompt: prompt.String(), Tools: p.tools, Submit: submitFindings,
	}
}

// digestRows lists the files: those that no unit shows first, then the flagged, then the rest by churn.
func digestRows(files []report.File) []string {
	rank := func(f report.File) int {
		return slices.Index([]bool{f.Disposition == report.Summarized, f.Disposition != report.Excluded && len(f.Risks) > 0, f.Disposition != report.Excluded, true}, true)
	}
	files = slices.Clone(files)
	slices.SortStableFunc(files, func(a, b report.File) int { return cmp.Compare(rank(a), rank(b)) })
	rows := make([]string, len(files))
	for i, f := range files {
		rows[i] = fmt.Sprintf("%s: %s", f.Path, cmp.Or(f.Reason, fmt.Sprintf("%s, +%d -%d", f.Describe(), f.Additions, f.Deletions)))
		if f.Disposition == report.Excluded {
			rows[i] += "; excluded from review"
		} else if len(f.Risks) > 0 {
			rows[i] += "; flagged: " + f.Flags()
		}
		rows[i] += "\n"
	}
	return rows
}

// outlines lists each file's changed declarations. Files that lose or alter one come first: those break callers.
func outlines(parts []units.Part) []string {
	const mostPerKind = 25
	var breaking, others []string
	for _, part := range parts {
		var removed, added, inside []string
		note := func(list *[]string, text string) {
			if text = digest.Visible(units.Signature(text)); text != "" && len(*list) < mostPerKind && !slices.Contains(*list, text) {
				*list = append(*list, text)
			}
		}
		for _, hunk := range part.Hunks {
			enclosing := hunk.Section
			for _, line := range hunk.Lines {
				switch declares := units.IsDeclaration(line.Text); {
				case declares && line.Kind == digest.Context:
					enclosing = line.Text
				case declares && line.Kind == digest.Deletion:
					note(&removed, line.Text)
					enclosing = ""
				case declares:
					note(&added, line.Text)
					enclosing = ""
				case line.Kind != digest.Context && strings.TrimSpace(line.Text) != "":
					note(&inside, enclosing)
					enclosing = ""
				}
			}
		}
		outline := prefixed("- ", removed) + prefixed("+ ", added) + prefixed("~ ", inside)
		if len(removed) > 0 {
			breaking = append(breaking, "### "+part.File.Path.String()+"\n"+outline)
		} else if outline != "" {
			others = append(others, "### "+part.File.Path.String()+"\n"+outline)
		}
	}
	return append(breaking, others...)
}

func prefixed(mark string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return mark + strings.Join(lines, "\n"+mark) + "\n"
}

// readWhole holds the whole-change pass, with less in its prompt each time that it proves too much.
func (r *run) readWhole(ctx context.Context) (reading, error) {
	c := r.wholeConversation(r.wholeRoom())
	for divisions := 1; ; divisions++ {
		outcome, err := ask(ctx, r, c)
		if err == nil {
			found, err := r.anchor(ctx, outcome.Value.Findings)
			if err != nil {
				return reading{}, err
			}
			return r.verified(ctx, reading{findings: found, summary: strings.TrimSpace(outcome.Value.Summary)})
		}
		smaller := r.wholeConversation(r.wholeRoom() >> (2 * divisions))
		if !agents.TooMuch(err) || divisions == units.MostDivisions || smaller.Prompt == c.Prompt {
			failure, err := r.fail(err)
			return reading{failure: failure}, err
		}
		if err := r.divide(ctx, c, err); err != nil {
			return reading{}, err
		}
		c = smaller
	}
}
