package review

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"everyline/agents"
	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/agents/units"
	"everyline/digest"
)

// submission is the arguments of submit_findings.
type submission struct {
	Summary  string      `json:"summary"`
	Findings []submitted `json:"findings"`
}

type submitted struct {
	Path       string          `json:"path"`
	Line       int             `json:"line"`
	Severity   policy.Severity `json:"severity"`
	Title      string          `json:"title"`
	Body       string          `json:"body"`
	Quote      string          `json:"quote"`
	Suggestion string          `json:"suggestion"`
}

// anchor checks one conversation's findings against the pinned source. The quote decides the place; a finding whose
// quote is not there is kept, unanchored.
func (r *run) anchor(ctx context.Context, findings []submitted) ([]candidate, error) {
	if r.halted.Load() != nil {
		ctx = context.WithoutCancel(ctx) // what was read is still reported
	}
	from := new(origin)
	candidates := make([]candidate, len(findings))
	for i, s := range findings {
		line := max(s.Line, 0)
		f := report.Finding{
			Place:    report.Place{Path: r.Source.Path(s.Path), Side: digest.New, Line: line, EndLine: line},
			Severity: s.Severity, Claim: report.Claim{Title: cmp.Or(strings.TrimSpace(s.Title), "Untitled finding"), Body: strings.TrimSpace(s.Body)},
			Quote: s.Quote, Suggestion: strings.TrimRight(s.Suggestion, "\r\n"), State: report.New,
		}
		found, err := r.Source.Occurrences(ctx, f.Path, s.Quote)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			q := agents.Likeliest(found, s.Line)
			f.Suggestion, f.Applies = suggestion(q, s)
			if err := r.place(ctx, &f, q); err != nil {
				return nil, err
			}
		} else if file, changed := r.Source.File(f.Path); changed {
			f.Bearings.Blob = file.New.Blob
		}
		candidates[i] = candidate{f, []*origin{from}}
	}
	return candidates, nil
}

// place anchors a finding at a quotation, and takes its bearings.
func (r *run) place(ctx context.Context, f *report.Finding, q agents.Quotation) error {
	f.Place, f.Anchored, f.Quote, f.Bearings = q.Place, true, q.Text(), bearings(q)
	file, _ := r.Source.File(f.Path)
	copies, err := r.copies(ctx, *f)
	f.Bearings.Blob, f.Bearings.Copies = file.New.Blob, len(copies)
	return err
}

// copies returns the places in a finding's file that hold its anchored lines, and nothing else on those lines.
func (r *run) copies(ctx context.Context, f report.Finding) ([]agents.Quotation, error) {
	found, err := r.Source.Occurrences(ctx, f.Path, f.Quote)
	return slices.DeleteFunc(found, func(q agents.Quotation) bool { return !q.Whole || q.Side != f.Side }), err
}

func bearings(q agents.Quotation) report.Bearings {
	var b report.Bearings
	depth := len(indentation(q.Lines[q.Line-1]))
	for i, line := range slices.Backward(q.Lines[:q.Line]) {
		if i < q.Line-1 {
			b.Before = cmp.Or(b.Before, units.Signature(line))
		}
		if b.Declaration == "" && units.IsDeclaration(line) && (i == q.Line-1 || len(indentation(line)) < max(depth, 1)) {
			b.Declaration = units.Signature(line)
		}
	}
	if at := slices.IndexFunc(q.Lines[q.EndLine:], func(line string) bool { return strings.TrimSpace(line) != "" }); at >= 0 {
		b.After = units.Signature(q.Lines[q.EndLine+at])
	}
	return b
}

func indentation(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

// suggestion returns the replacement for a quotation, and whether it can be applied as it stands: only if the model
// quoted whole lines of the head, and those hold nothing that it was shown in escapes.
func suggestion(q agents.Quotation, s submitted) (string, bool) {
	text := strings.TrimRight(s.Suggestion, "\r\n")
	if strings.TrimSpace(text) == "" || text == q.Text() {
		return "", false
	}
	// A model that trims its quote trims the suggestion too.
	if indentation(strings.TrimLeft(s.Quote, "\r\n")) == "" && indentation(text) == "" {
		margin := indentation(q.Lines[q.Line-1])
		quoted, later := strings.Split(s.Quote, "\n"), strings.Split(text, "\n")[1:]
		keptLater := len(quoted) > 1 && q.EndLine > q.Line && indentation(quoted[1]) == indentation(q.Lines[q.Line]) ||
			len(quoted) == 1 && !slices.ContainsFunc(later, func(line string) bool { return line != "" && !strings.HasPrefix(line, margin) })
		if !keptLater {
			text = strings.ReplaceAll(text, "\n", "\n"+margin)
		}
		text = margin + text
	}
	escaped := strings.Contains(q.Text(), `\x`) || strings.Contains(q.Text(), `\u`)
	return text, q.Whole && q.Side == digest.New && !escaped
}
