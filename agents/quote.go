package agents

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode"

	"everyline/agents/report"
	"everyline/digest"
	"everyline/executor/gitrepo"
)

// Quotation is a model's quote, found in the pinned source.
type Quotation struct {
	report.Place
	Lines   []string // the whole file
	Whole   bool     // the quote was all of its lines, not a fragment of them
	Changed bool     // the change added or removed one of its lines
}

// Text returns the lines that the quote touches.
func (q Quotation) Text() string { return strings.Join(q.Lines[q.Line-1:q.EndLine], "\n") }

// Occurrences finds a quote in a file, whatever its spacing: at the head, and then in lines that the change removed.
func (s *Source) Occurrences(ctx context.Context, p digest.Path, quote string) ([]Quotation, error) {
	sides := []digest.Side{digest.New}
	if f, changed := s.File(p); changed {
		p, sides = f.Path, append(sides, digest.Old)
	}
	part, _ := s.Part(p)
	var found []Quotation
	for _, side := range sides {
		lines, err := s.Lines(ctx, p, side)
		if err != nil {
			return nil, err
		}
		changed := changedLines(part.Hunks, side)
		for _, q := range occurrences(lines, quote) {
			next := sort.SearchInts(changed, q.Line)
			q.Path, q.Side, q.Changed = p, side, next < len(changed) && changed[next] <= q.EndLine
			if q.Changed || side == digest.New {
				found = append(found, q)
			}
		}
	}
	return found, nil
}

// Likeliest picks the occurrence that a model meant: the one at the line that it named, else one that the change
// touches, else the nearest.
func Likeliest(found []Quotation, line int) Quotation {
	rank := func(q Quotation) []int {
		distance, unchanged := max(q.Line-line, line-q.EndLine, 0), 1
		if q.Changed {
			unchanged = 0
		}
		return []int{min(distance, 1), unchanged, distance}
	}
	return slices.MinFunc(found, func(a, b Quotation) int { return slices.Compare(rank(a), rank(b)) })
}

// changedLines returns the numbers of the lines that the change added to a side or removed from it, in order.
func changedLines(patch digest.Patch, side digest.Side) []int {
	var numbers []int
	for _, hunk := range patch {
		for _, line := range hunk.Lines {
			if line.Kind != digest.Context && line.At(side) > 0 {
				numbers = append(numbers, line.At(side))
			}
		}
	}
	return numbers
}

// Holds reports whether a quote is source text at the head or the base: in one of the likely files, or anywhere.
// A scrap such as "}" or "return" is found in any file and shows nothing, so it does not count.
func (s *Source) Holds(ctx context.Context, quote string, likely ...digest.Path) (bool, error) {
	const fewestChars, mostFiles = 8, 20
	source := gutter.ReplaceAllString(quote, "")
	if bare := Squeeze(source); len(bare) < fewestChars || !strings.ContainsFunc(bare, unicode.IsLetter) {
		return false, nil
	}
	in := func(side digest.Side, paths []digest.Path) (bool, error) {
		for _, p := range paths {
			if lines, err := s.Lines(ctx, p, side); err != nil || len(occurrences(lines, quote)) > 0 {
				return err == nil, err
			}
		}
		return false, nil
	}
	sides := []digest.Side{digest.New, digest.Old}
	for _, side := range sides {
		if found, err := in(side, likely); found || err != nil {
			return found, err
		}
	}
	longest := slices.MaxFunc(strings.Split(source, "\n"), func(a, b string) int { return len(Squeeze(a)) - len(Squeeze(b)) })
	for _, side := range sides {
		query := gitrepo.Query{Pattern: prefix(strings.TrimSpace(digest.Visible(longest)), 200), Literal: true}
		matches, err := s.Repo.Tree(s.commit(side)).Search(ctx, query)
		if err != nil && !errors.Is(err, gitrepo.ErrCut) {
			return false, err
		}
		var paths []digest.Path
		for _, match := range matches {
			paths = append(paths, match.Path)
		}
		paths = slices.Compact(paths)
		if found, err := in(side, paths[:min(len(paths), mostFiles)]); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// gutter is the kind and number before a line, which models sometimes copy along with it.
var gutter = regexp.MustCompile(`(?m)^(?:[-+ ]?\d+(?: |$)|[-+])`)

// Squeeze returns a text without its white space, the form in which quotes are compared.
func Squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

// occurrences finds a quote in a file's lines, with all white space set aside. Its places lack path and side.
func occurrences(lines []string, quote string) []Quotation {
	var file strings.Builder
	starts := make([]int, len(lines)+1) // of each line in file, and then its end
	for i, line := range lines {
		file.WriteString(Squeeze(line))
		starts[i+1] = file.Len()
	}
	lineAt := func(offset int) int { return sort.SearchInts(starts, offset+1) }
	var found []Quotation
	for _, needle := range []string{Squeeze(quote), Squeeze(gutter.ReplaceAllString(quote, ""))} {
		for from := 0; needle != ""; {
			at := strings.Index(file.String()[from:], needle)
			if at < 0 {
				break
			}
			at += from
			end := at + len(needle)
			place := report.Place{Line: lineAt(at), EndLine: lineAt(end - 1)}
			from = starts[place.Line] // the next may overlap this one, as long as it starts on a later line
			found = append(found, Quotation{Place: place, Lines: lines, Whole: starts[place.Line-1] == at && starts[place.EndLine] == end})
		}
		if len(found) > 0 {
			break
		}
	}
	return found
}
