package review

import (
	"slices"
	"strings"
	"unicode"

	"everyline/agents"
	"everyline/agents/report"
)

// alike is the similarity from which two texts about the same lines are taken to say the same thing.
const alike = 0.4

// origin stands for one conversation; only its address matters.
type origin struct{ _ byte }

// candidate is a finding with the conversations that reported it.
type candidate struct {
	report.Finding
	from []*origin
}

// merge joins the findings that several conversations made of one defect, keeping the most severe. Two findings of
// one conversation are two defects unless they are the same to the letter. With fold, findings on the same line that
// are worded differently are joined too, and both texts are kept.
func merge(candidates []candidate, fold bool) []candidate {
	candidates = slices.Clone(candidates)
	slices.SortStableFunc(candidates, func(a, b candidate) int { return report.Compare(a.Finding, b.Finding) })
	var kept []candidate
	for _, c := range candidates {
		best, bestScore := -1, -1.0
		for i, k := range kept {
			if !sameSpot(k.Finding, c.Finding) {
				continue
			}
			score := similarity(k.Claim, c.Claim)
			apart := !slices.ContainsFunc(c.from, func(o *origin) bool { return slices.Contains(k.from, o) })
			if score > bestScore && (k.Claim == c.Claim || apart && (score >= alike || fold && k.Anchored && k.Line == c.Line)) {
				best, bestScore = i, score
			}
		}
		if best < 0 {
			kept = append(kept, c)
			continue
		}
		k := &kept[best]
		k.from = slices.Concat(k.from, c.from)
		if bestScore < alike {
			k.Also = append(k.Also, c.Claim)
		}
	}
	return kept
}

func sameSpot(a, b report.Finding) bool {
	if a.Anchored != b.Anchored {
		return false
	}
	return a.Overlaps(b.Place) || !a.Anchored && a.Path == b.Path && a.Quote != "" && agents.Squeeze(a.Quote) == agents.Squeeze(b.Quote)
}

// similarity is the share, from 0 to 1, of the shorter text's words that the other has too.
func similarity(a, b report.Claim) float64 {
	if a == b {
		return 1
	}
	x, y := words(a), words(b)
	shared := 0
	for word := range x {
		if y[word] {
			shared++
		}
	}
	return float64(shared) / float64(max(min(len(x), len(y)), 1))
}

// words returns the beginnings of a claim's longer words, so that "closes" and "closed" count as one.
func words(c report.Claim) map[string]bool {
	const shortest, stem = 4, 5
	found := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(c.Title+" "+c.Body), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(word) >= shortest {
			found[word[:min(len(word), stem)]] = true
		}
	}
	return found
}
