package eval

import (
	"context"
	"encoding/json"
	"fmt"

	"golang.org/x/sync/errgroup"

	"everyline/agents"
	"everyline/agents/report"
	"everyline/prompts"
)

// Slack is how many lines may lie between a finding and a reference comment that are at one location.
const Slack = 3

// Tally counts one-to-one matches.
type Tally struct{ Findings, References, Matched int }

// Precision is the share of findings that match a reference comment.
func (t Tally) Precision() float64 { return float64(t.Matched) / float64(max(t.Findings, 1)) }

// Recall is the share of reference comments that a finding matches.
func (t Tally) Recall() float64 { return float64(t.Matched) / float64(max(t.References, 1)) }

// F1 is the harmonic mean of precision and recall.
func (t Tally) F1() float64 { return 2 * float64(t.Matched) / float64(max(t.Findings+t.References, 1)) }

func (t Tally) plus(u Tally) Tally {
	return Tally{t.Findings + u.Findings, t.References + u.References, t.Matched + u.Matched}
}

// MarshalJSON adds the ratios to the counts.
func (t Tally) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Findings   int     `json:"findings"`
		References int     `json:"references"`
		Matched    int     `json:"matched"`
		Precision  float64 `json:"precision"`
		Recall     float64 `json:"recall"`
		F1         float64 `json:"f1"`
	}{t.Findings, t.References, t.Matched, t.Precision(), t.Recall(), t.F1()})
}

// Score is how one case went, or all of them together.
type Score struct {
	ID       string         `json:"id,omitempty"`
	Location Tally          `json:"by_location"`
	Judged   Tally          `json:"by_judge"`
	Tokens   int64          `json:"tokens"` // of the review, without the judge's
	Seconds  float64        `json:"seconds"`
	Refusals int            `json:"refusals"`
	Matches  []Match        `json:"matches,omitempty"`
	Review   *report.Review `json:"review,omitempty"`
}

// Match is a pair that the judge accepted, by position in the review's findings and in the case's golden list.
type Match struct {
	Finding   int `json:"finding"`
	Reference int `json:"reference"`
}

// Total adds scores up. Each comment weighs the same, whatever its case.
func Total(scores []Score) Score {
	var total Score
	for _, s := range scores {
		total.Location, total.Judged = total.Location.plus(s.Location), total.Judged.plus(s.Judged)
		total.Tokens, total.Seconds, total.Refusals = total.Tokens+s.Tokens, total.Seconds+s.Seconds, total.Refusals+s.Refusals
	}
	return total
}

type judgement struct {
	Match bool `json:"match"`
}

var submitMatch = agents.NewSubmission[judgement]("submit_match")

// Rate scores a case's review. A review without a verdict would have posted nothing, so it has found nothing. If the
// judge fails, so does Rate: a guess either way would be a wrong figure.
func Rate(ctx context.Context, judge agents.Model, c Case, review report.Review) (Score, error) {
	score := Score{ID: c.ID, Tokens: review.Usage.Total(), Seconds: review.Usage.Seconds, Review: &review}
	findings := review.Findings
	if review.Refusal != nil {
		findings, score.Refusals = nil, 1
	}
	var near []Match
	for i, f := range findings {
		for j, r := range c.Golden {
			if f.Path == r.Path && f.Line-Slack <= max(r.Line, r.EndLine) && r.Line <= f.EndLine+Slack {
				near = append(near, Match{i, j})
			}
		}
	}
	agreed := make([]bool, len(near))
	group, ctx := errgroup.WithContext(ctx)
	for n, pair := range near {
		group.Go(func() error {
			outcome, err := agents.Converse(ctx, agents.Runner{Model: judge, Receipts: agents.NoReceipts{}}, judging(judge, findings[pair.Finding], c.Golden[pair.Reference]))
			agreed[n] = outcome.Value.Match
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return score, fmt.Errorf("judge %s: %w", c.ID, err)
	}
	var same []Match
	for n, pair := range near {
		if agreed[n] {
			same = append(same, pair)
		}
	}
	score.Matches = oneToOne(same, len(findings), len(c.Golden))
	score.Location = Tally{len(findings), len(c.Golden), len(oneToOne(near, len(findings), len(c.Golden)))}
	score.Judged = Tally{len(findings), len(c.Golden), len(score.Matches)}
	return score, nil
}

func judging(judge agents.Model, f report.Finding, r Reference) agents.Conversation[judgement] {
	room, text := judge.Window()/4, f.Title+"\n\n"+f.Body
	for _, also := range f.Also {
		text += "\n\n" + also.Title + "\n\n" + also.Body
	}
	return agents.Conversation[judgement]{
		System: prompts.Judge, Submit: submitMatch,
		Prompt: fmt.Sprintf("## Reference comment, at %s\n\n%s\n## Finding, at %s\n\n%s",
			report.Place{Path: r.Path, Line: r.Line, EndLine: r.EndLine}, agents.Quoted(r.Text, room), f.Place, agents.Quoted(text, room)),
	}
}

// oneToOne returns a largest set of the pairs in which nothing appears twice, by augmenting paths.
func oneToOne(pairs []Match, findings, references int) []Match {
	holder := map[int]int{} // reference to finding
	var place func(finding int, tried map[int]bool) bool
	place = func(finding int, tried map[int]bool) bool {
		for _, pair := range pairs {
			if pair.Finding != finding || tried[pair.Reference] {
				continue
			}
			tried[pair.Reference] = true
			if rival, taken := holder[pair.Reference]; !taken || place(rival, tried) {
				holder[pair.Reference] = finding
				return true
			}
		}
		return false
	}
	for finding := range findings {
		place(finding, map[int]bool{})
	}
	var chosen []Match
	for reference := range references {
		if finding, taken := holder[reference]; taken {
			chosen = append(chosen, Match{finding, reference})
		}
	}
	return chosen
}
