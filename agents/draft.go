package agents

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"everyline/agents/report"
	"everyline/digest"
)

// tourFiles is how many files, from the most churn down, a tour must walk.
const tourFiles = 5

// Draft is a description as the model submits it. Account turns it into one that can be shown.
type Draft struct {
	Title      string      `json:"title"`
	Summary    string      `json:"summary"`
	Why        string      `json:"why,omitempty"`
	Tour       []draftStep `json:"tour,omitempty"`
	Decisions  []string    `json:"decisions,omitempty"`
	Risks      []draftRisk `json:"risks,omitempty"`
	Validation []string    `json:"validation,omitempty"`
}

type draftStep struct {
	Title       string `json:"title"`
	Explanation string `json:"explanation"`
	Path        string `json:"path"`
	Line        int    `json:"line"`
	EndLine     int    `json:"end_line"`
}

type draftRisk struct {
	Path        string `json:"path"`
	Explanation string `json:"explanation"`
}

// Rewritten returns a copy in which every text has been through rewrite.
func (d Draft) Rewritten(rewrite func(string) string) Draft {
	d.Tour, d.Risks, d.Decisions, d.Validation = slices.Clone(d.Tour), slices.Clone(d.Risks), slices.Clone(d.Decisions), slices.Clone(d.Validation)
	texts := []*string{&d.Title, &d.Summary, &d.Why}
	for i := range d.Tour {
		texts = append(texts, &d.Tour[i].Title, &d.Tour[i].Explanation, &d.Tour[i].Path)
	}
	for i := range d.Risks {
		texts = append(texts, &d.Risks[i].Path, &d.Risks[i].Explanation)
	}
	for _, list := range [][]string{d.Decisions, d.Validation} {
		for i := range list {
			texts = append(texts, &list[i])
		}
	}
	for _, text := range texts {
		*text = rewrite(*text)
	}
	return d
}

// SubmitDescription ends the conversation of every agent that describes a change.
var SubmitDescription = NewSubmission[Draft]("submit_pr_description")

// MustWalk returns the files that a tour has to visit.
func (s *Source) MustWalk() []digest.File {
	var files []digest.File
	for _, part := range s.Parts { // by churn
		if len(files) < tourFiles && part.File.Churn() > 0 && !slices.Contains(part.File.Risks, digest.RiskLockfile) {
			files = append(files, part.File)
		}
	}
	return files
}

// Account holds a draft against the digest and the pinned source. It adds what is missing and drops what does not
// exist, and returns those faults in words for the model; there are none if the text is empty.
func (s *Source) Account(ctx context.Context, d Draft) (report.Description, string, error) {
	a := accounting{Source: s, named: map[digest.Path]bool{}}
	out := report.Description{Range: s.Target, Totals: s.Digest.Totals, Files: s.Digest.Files, Title: strings.Join(strings.Fields(a.prose(d.Title)), " "), Summary: a.prose(d.Summary), Why: a.prose(d.Why)}
	for _, decision := range d.Decisions {
		if decision = a.prose(decision); decision != "" {
			out.Decisions = append(out.Decisions, decision)
		}
	}
	var err error
	if out.Tour, err = a.tour(ctx, d); err != nil {
		return out, "", err
	}
	out.Risks = a.risks(d)
	for _, written := range d.Validation {
		p := s.Path(written)
		lines, err := s.Lines(ctx, p, digest.New)
		if err != nil {
			return out, "", err
		}
		if lines != nil && !slices.Contains(out.Validation.Tests, p) {
			out.Validation.Tests = append(out.Validation.Tests, p)
		}
	}
	out.Remaining = slices.DeleteFunc(slices.Clone(s.Digest.Files), func(f digest.File) bool { return a.named[f.Path] })
	return out, strings.Join(a.faults, "\n"), nil
}

type accounting struct {
	*Source
	named  map[digest.Path]bool
	faults []string
}

func (a *accounting) fault(text string) { a.faults = append(a.faults, "- "+text) }

// claimedRun is a sentence that reports a run of tests or of a build, and not one such as "It deploys once tests pass."
var claimedRun = regexp.MustCompile(`(?i)(?:^\W*?|[,;] |\band )(?:(?:all|the|of|both|existing|new|unit|integration|full|test|\d+) )*` +
	"(?:tests?|suite|checks|CI|build|`[^`]*(?:test|lint|vet|check)[^`]*`)" +
	`(?: (?:all|now|still|are|is|were|was|have|has|been|run|ran|and))* (?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?)` +
	`(?:\s*(?:[.!,;:(]|$)| (?:locally|successfully|cleanly|again|now|after|on|in|with|without)\b)|` +
	`\b(?:I|we)(?: have|'ve)? (?:tested|verified|(?:ran|run) (?:it\b|.*(?:test|suite|lint|build)))|^\W*(?:tested|verified) (?:locally|manually|with|by)\b`)

var sentence = regexp.MustCompile(`(?m).+?(?:[.!?](?: +|$)|$)`)

// prose returns the model's words without any claim of a run. Only records can speak of those.
func (a *accounting) prose(text string) string {
	return strings.TrimSpace(sentence.ReplaceAllStringFunc(text, func(s string) string {
		if !claimedRun.MatchString(s) {
			return s
		}
		a.fault(fmt.Sprintf("Leave out %q: code reports what was run.", Clip(strings.TrimSpace(s), 100)))
		return ""
	}))
}

func (a *accounting) tour(ctx context.Context, d Draft) ([]report.Step, error) {
	steps := []report.Step{}
	for _, written := range d.Tour {
		step := report.Step{Title: a.prose(written.Title), Explanation: a.prose(written.Explanation)}
		if f, changed := a.File(a.Path(written.Path)); !changed {
			a.fault(fmt.Sprintf("The tour names %q, which the change does not touch.", Clip(written.Path, 200)))
		} else if step.Place, a.named[f.Path] = wholeFile(f), true; written.Line != 0 {
			lines, err := a.Lines(ctx, f.Path, step.Side)
			if err != nil {
				return nil, err
			}
			if 0 < written.Line && written.Line <= len(lines) {
				step.Line, step.EndLine = written.Line, min(max(written.EndLine, written.Line), len(lines))
			} else {
				a.fault(fmt.Sprintf("The tour names line %d of %s, which has %s.", written.Line, f.Path, digest.Count(len(lines), "line")))
			}
		}
		if step.Title != "" || step.Explanation != "" || step.Path != "" {
			steps = append(steps, step)
		}
	}
	for _, f := range a.MustWalk() {
		if !a.named[f.Path] {
			a.fault(fmt.Sprintf("The tour must walk %s.", f.Path))
			a.named[f.Path] = true
			steps = append(steps, report.Step{Title: fmt.Sprintf("Also %s, +%d -%d", strings.ReplaceAll(string(f.Status), "_", " "), f.Additions, f.Deletions), Place: wholeFile(f)})
		}
	}
	return steps, nil
}

func wholeFile(f digest.File) report.Place {
	if f.Status == digest.Deleted {
		return report.Place{Path: f.Path, Side: digest.Old}
	}
	return report.Place{Path: f.Path, Side: digest.New}
}

func (a *accounting) risks(d Draft) []report.Risk {
	const mostAskedFor = 20
	risks, covered := []report.Risk{}, map[digest.Path]bool{}
	for _, written := range d.Risks {
		risk, p := report.Risk{Text: a.prose(written.Explanation)}, a.Path(written.Path)
		for _, f := range a.Digest.Files {
			if p != "" && (f.Path == p || f.OldPath == p || len(f.Risks) > 0 && strings.HasPrefix(string(f.Path), string(p)+"/")) {
				risk.Files, covered[f.Path], a.named[f.Path] = append(risk.Files, f), true, true
			}
		}
		if risk.Text != "" || len(risk.Files) > 0 {
			risks = append(risks, risk)
		}
	}
	var rest report.Risk
	for _, f := range a.Digest.Files {
		if len(f.Risks) > 0 && !covered[f.Path] {
			if rest.Files, a.named[f.Path] = append(rest.Files, f), true; len(rest.Files) <= mostAskedFor {
				a.fault(fmt.Sprintf("The risks must name %s (flagged: %s), or a folder above it.", f.Path, f.Flags()))
			}
		}
	}
	if len(rest.Files) > 0 {
		risks = append(risks, rest)
	}
	return risks
}
