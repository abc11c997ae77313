package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"everyline/agents"
	"everyline/agents/report"
	"everyline/prompts"
)

// duplicates is the arguments of submit_duplicates.
type duplicates struct {
	Groups [][]int `json:"groups"`
}

var submitDuplicates = agents.NewSubmission[duplicates]("submit_duplicates")

// consolidate asks which open findings are one defect seen from different places, as neither their lines nor their
// words show that, and links the duplicates. A failure links nothing. A finding that an earlier review showed on its
// own, or as a part of another that is still open, stays so.
func (r *run) consolidate(ctx context.Context, open []report.Finding) error {
	// The order leaves out whatever a second review of the same head would change, so that the receipt holds.
	slices.SortStableFunc(open, func(a, b report.Finding) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Title, b.Title))
	})
	const tokensEach = 200
	rows := make([]string, len(open))
	for i, f := range open {
		rows[i] = fmt.Sprintf("## %d, at %s\n\n%s\n", i+1, f.Place, agents.Quoted(f.Title+"\n\n"+f.Body, tokensEach))
	}
	shown, _ := fit(rows, r.room)
	outcome, err := ask(ctx, r, agents.Conversation[duplicates]{
		Label: "find duplicates", System: prompts.Duplicates, Prompt: strings.Join(rows[:shown], ""), Submit: submitDuplicates,
	})
	if failure, _ := agents.Explain(err); err != nil && failure == nil {
		return err
	}

	grouped := map[int]bool{}
	for _, numbers := range outcome.Value.Groups {
		var group []*report.Finding
		for _, n := range numbers {
			if 0 < n && n <= shown && !grouped[n-1] {
				group, grouped[n-1] = append(group, &open[n-1]), true
			}
		}
		rank := func(f *report.Finding) int {
			return slices.Index([]bool{f.State == report.Open, f.Anchored, true}, true)
		}
		slices.SortStableFunc(group, func(a, b *report.Finding) int { return rank(a) - rank(b) })
		for _, f := range group[min(1, len(group)):] {
			if f.State == report.New {
				f.SameAs = cmp.Or(group[0].SameAs, group[0].ID)
			}
		}
	}
	return nil
}

// fold shows linked findings as one, with every text and the highest severity, so that a wrong link loses nothing.
// It also returns those that it joined, as they were: each is fixed or carried for itself.
func fold(open []report.Finding) (shown, members []report.Finding) {
	alone := func(f report.Finding) bool {
		return f.SameAs == "" || !slices.ContainsFunc(open, func(g report.Finding) bool { return g.ID == f.SameAs && g.SameAs == "" })
	}
	shown = []report.Finding{}
	for _, f := range open {
		if !alone(f) {
			continue
		}
		joined, before := f, len(members)
		joined.SameAs = ""
		for _, duplicate := range open {
			if duplicate.SameAs != f.ID || alone(duplicate) {
				continue
			}
			members = append(members, duplicate)
			duplicate.Title = fmt.Sprintf("%s (%s)", duplicate.Title, duplicate.Place)
			if joined.Also = slices.Concat(joined.Also, []report.Claim{duplicate.Claim}, duplicate.Also); duplicate.Severity.AtLeast(joined.Severity) {
				joined.Severity = duplicate.Severity
			}
		}
		if shown = append(shown, joined); len(members) > before {
			members = append(members, f)
		}
	}
	slices.SortStableFunc(shown, report.Compare)
	return shown, members
}

// apart reports whether more than one conversation stands behind the findings. Those of one are distinct.
func apart(candidates []candidate) bool {
	return len(candidates) > 1 && !slices.ContainsFunc(candidates[0].from, func(o *origin) bool {
		return !slices.ContainsFunc(candidates, func(c candidate) bool { return !slices.Contains(c.from, o) })
	})
}
