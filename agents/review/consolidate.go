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
// words show that. A duplicate's text and severity move into the finding that stays, so a wrong answer loses nothing,
// and a failure merges nothing. A finding that an earlier review posted always stays.
func (r *run) consolidate(ctx context.Context, open []report.Finding) ([]report.Finding, error) {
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
		return nil, err
	}

	grouped, absorbed := map[int]bool{}, map[int]bool{}
	for _, numbers := range outcome.Value.Groups {
		var group []int
		for _, n := range numbers {
			if 0 < n && n <= shown && !grouped[n-1] {
				group, grouped[n-1] = append(group, n-1), true
			}
		}
		rank := func(i int) int {
			return slices.Index([]bool{open[i].State == report.Open, open[i].Anchored, true}, true)
		}
		slices.SortStableFunc(group, func(a, b int) int { return rank(a) - rank(b) })
		for _, i := range group[min(1, len(group)):] {
			if absorbed[i] = open[i].State == report.New; absorbed[i] {
				absorb(&open[group[0]], open[i])
			}
		}
	}
	kept := []report.Finding{}
	for i, f := range open {
		if !absorbed[i] {
			kept = append(kept, f)
		}
	}
	return kept, nil
}

func absorb(kept *report.Finding, duplicate report.Finding) {
	duplicate.Title = fmt.Sprintf("%s (%s)", duplicate.Title, duplicate.Place)
	for _, claim := range append([]report.Claim{duplicate.Claim}, duplicate.Also...) {
		if !slices.Contains(kept.Also, claim) {
			kept.Also = append(slices.Clip(kept.Also), claim)
		}
	}
	if duplicate.Severity.AtLeast(kept.Severity) {
		kept.Severity = duplicate.Severity
	}
}

// apart reports whether more than one conversation stands behind the findings. Those of one are distinct.
func apart(candidates []candidate) bool {
	return len(candidates) > 1 && !slices.ContainsFunc(candidates[0].from, func(o *origin) bool {
		return !slices.ContainsFunc(candidates, func(c candidate) bool { return !slices.Contains(c.from, o) })
	})
}
