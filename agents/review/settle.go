package review

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"everyline/agents"
	"everyline/agents/report"
	"everyline/agents/units"
	"everyline/digest"
)

// Past is what earlier reviews of the same pull request found.
type Past struct {
	Head     digest.ObjectID  `json:"head"` // of the latest
	Findings []report.Finding `json:"findings"`
}

// After returns the past as it stands once a review has been posted. Findings that are over stay in it, so that a
// defect that returns gets a new name and a new thread.
func (p Past) After(r report.Review) Past {
	next := Past{Head: r.Range.Head}
	dismissed := slices.DeleteFunc(slices.Clone(p.Findings), func(f report.Finding) bool { return f.State != report.Dismissed })
	for _, f := range slices.Concat(r.Closed, dismissed, r.Members, r.Findings, p.Findings) { // the first word on each id stands
		if f.ID != "" && !slices.ContainsFunc(next.Findings, func(g report.Finding) bool { return g.ID == f.ID }) {
			next.Findings = append(next.Findings, f)
		}
	}
	return next
}

// Open returns the findings that count towards a verdict.
func (p Past) Open() []report.Finding {
	return slices.DeleteFunc(slices.Clone(p.Findings), func(f report.Finding) bool { return f.State != report.New && f.State != report.Open })
}

// Dismiss marks a finding as dismissed, with the open ones that are shown as a part of it, and returns them.
func (p Past) Dismiss(id report.FindingID, reason string) (dismissed []report.Finding) {
	for i, f := range p.Findings {
		if f.ID == id || id != "" && f.SameAs == id && (f.State == report.New || f.State == report.Open) {
			p.Findings[i].State, p.Findings[i].Reason = report.Dismissed, reason
			dismissed = append(dismissed, p.Findings[i])
		}
	}
	return dismissed
}

// settle holds what was found now against what was found before, and returns the findings that count and those
// that no longer do.
func (r *run) settle(ctx context.Context, read reading) (open, closed []report.Finding, err error) {
	var surviving, refuted []candidate
	for _, c := range read.findings {
		if c.State == report.Refuted {
			refuted = append(refuted, c)
		} else {
			surviving = append(surviving, c)
		}
	}
	var now []report.Finding
	surviving = merge(surviving, true)
	for _, c := range surviving {
		now = append(now, c.Finding)
	}
	earlier, err := r.relocateAll(ctx)
	if err != nil {
		return nil, nil, err
	}
	carried, err := r.carry(ctx, recognize(now, earlier), read.failure == nil)
	if err != nil {
		return nil, nil, err
	}
	name(now, r.Past.Findings)

	open = []report.Finding{}
	for _, f := range append(now, carried...) {
		if f.State == report.New || f.State == report.Open {
			open = append(open, f)
		} else {
			closed = append(closed, f)
		}
	}
	stillOpen := slices.ContainsFunc(carried, func(f report.Finding) bool { return f.State == report.Open })
	if read.failure == nil && len(open) > 1 && (apart(surviving) || stillOpen && len(now) > 0) {
		if err := r.consolidate(ctx, open); err != nil {
			return nil, nil, err
		}
	}
	for _, c := range merge(refuted, false) {
		closed = append(closed, c.Finding)
	}
	slices.SortStableFunc(open, report.Compare)
	slices.SortStableFunc(closed, report.Compare)
	return open, closed, nil
}

// earlierFinding is an open or dismissed finding, looked for at the new head.
type earlierFinding struct {
	report.Finding
	there bool // its code is unchanged, and Place is where it now is
}

func (r *run) relocateAll(ctx context.Context) ([]earlierFinding, error) {
	var earlier []earlierFinding
	for _, f := range r.Past.Findings {
		if f.State == report.New {
			f.State = report.Open
		}
		if f.State != report.Open && f.State != report.Dismissed {
			continue
		}
		there, err := r.relocate(ctx, &f)
		if err != nil {
			return nil, err
		}
		earlier = append(earlier, earlierFinding{f, there})
	}
	return earlier, nil
}

// relocate moves a finding to where its code now is, and reports whether that code is still there.
func (r *run) relocate(ctx context.Context, f *report.Finding) (bool, error) {
	file, changed := r.Source.File(f.Path)
	if changed {
		f.Path = file.Path
	}
	if !f.Anchored {
		return file.New.Blob == f.Bearings.Blob, nil
	}
	copies, err := r.copies(ctx, *f)
	if err == nil && len(copies) == 0 && !changed {
		copies, err = r.movedCopies(ctx, *f)
	}
	if err != nil || len(copies) == 0 {
		return false, err
	}
	misses := func(q agents.Quotation) int {
		now, then := bearings(q), f.Bearings
		return len(slices.DeleteFunc([]bool{now.Declaration == then.Declaration, now.Before == then.Before, now.After == then.After}, func(same bool) bool { return same }))
	}
	distance := func(q agents.Quotation) int { return max(q.Line-f.Line, f.Line-q.Line) }
	best := slices.MinFunc(copies, func(a, b agents.Quotation) int {
		return cmp.Or(cmp.Compare(misses(a), misses(b)), cmp.Compare(distance(a), distance(b)))
	})
	// If a copy has gone, the one that is left may be a namesake of the one that was mended.
	if len(copies) < f.Bearings.Copies && misses(best) > 0 {
		return false, nil
	}
	return true, r.place(ctx, f, best)
}

// movedCopies looks for a finding's lines in the files that the change adds. A file that was added and then renamed
// within the pull request leaves no trace of its first name.
func (r *run) movedCopies(ctx context.Context, f report.Finding) ([]agents.Quotation, error) {
	neighbour := func(h digest.Hunk) bool {
		return slices.ContainsFunc(h.Lines, func(l digest.Line) bool {
			text := units.Signature(l.Text)
			return text != "" && (text == f.Bearings.Before || text == f.Bearings.After)
		})
	}
	for _, part := range r.Source.Parts {
		if part.File.Status != digest.Added || part.File.New.Blob != f.Bearings.Blob && !slices.ContainsFunc(part.Hunks, neighbour) {
			continue
		}
		f.Path = part.File.Path
		if copies, err := r.copies(ctx, f); err != nil || len(copies) > 0 {
			return copies, err
		}
	}
	return nil, nil
}

// recognize gives each finding that was made before its old name and standing. It returns the earlier
// findings that were not made again.
func recognize(now []report.Finding, earlier []earlierFinding) []earlierFinding {
	type pair struct {
		now, earlier int
		score        float64
	}
	var pairs []pair
	for i, f := range now {
		for j, e := range earlier {
			if f.Path != e.Path {
				continue
			}
			score := similarity(f.Claim, e.Claim)
			switch {
			case e.there && sameSpot(f, e.Finding) && (f.Line == e.Line || f.EndLine == e.EndLine || score >= alike):
				pairs = append(pairs, pair{i, j, 1 + score}) // the same code, in any words
			case score >= alike && (!e.there || !e.Anchored || !f.Anchored) && (f.Bearings.Declaration == e.Bearings.Declaration || f.Title == e.Title):
				pairs = append(pairs, pair{i, j, score}) // the same complaint about code that was edited
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(b.score, a.score) })
	taken := map[report.FindingID]bool{}
	for _, p := range pairs {
		f, e := &now[p.now], earlier[p.earlier]
		if f.ID != "" || taken[e.ID] {
			continue
		}
		taken[e.ID] = true
		f.ID, f.State, f.SameAs = e.ID, e.State, e.SameAs
		if e.State == report.Dismissed {
			f.Reason = e.Reason
		}
		if e.there && e.Severity.AtLeast(f.Severity) {
			f.Severity = e.Severity // asking again must not talk a finding down
		}
	}
	return slices.DeleteFunc(earlier, func(e earlierFinding) bool { return taken[e.ID] })
}

// carry decides what became of the findings that were not made again. Silence alone closes none: while a finding's
// code is there, it stays open until it is refuted.
func (r *run) carry(ctx context.Context, earlier []earlierFinding, allRead bool) ([]report.Finding, error) {
	carried := make([]report.Finding, len(earlier))
	var doubtful []*report.Finding
	for i, e := range earlier {
		carried[i] = e.Finding
		f := &carried[i]
		_, read := r.Source.Part(f.Path)
		switch {
		case f.State == report.Dismissed || !allRead:
		case e.there:
			doubtful = append(doubtful, f)
		case read && f.Anchored:
			f.State, f.Reason = report.Fixed, "its lines changed, and were read again without it"
		case read:
			f.State, f.Reason = report.Outdated, "its file changed, and was read again without it"
		default:
			f.State, f.Reason = report.Outdated, "its lines are no longer part of what is read"
		}
	}
	err := r.verifyAll(ctx, doubtful)
	for _, f := range doubtful {
		if f.State == report.Refuted && r.Past.Head != r.Source.Target.Head {
			f.State = report.Fixed
		}
	}
	return carried, err
}

// name gives the new findings their ids, from where they are and what they quote, never from the model's words.
func name(findings, past []report.Finding) {
	taken := map[report.FindingID]bool{}
	for _, f := range past {
		taken[f.ID] = true
	}
	for i := range findings {
		f := &findings[i]
		for n := 0; f.ID == ""; n++ {
			sum := sha256.Sum256(fmt.Appendf(nil, "%q %s %q %q %d", f.Path, f.Side, f.Bearings.Declaration, agents.Squeeze(f.Quote), n))
			if id := report.FindingID(fmt.Sprintf("%x", sum[:4])); !taken[id] {
				f.ID, taken[id] = id, true
			}
		}
	}
}
