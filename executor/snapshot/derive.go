package snapshot

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"everyline/digest"
	"everyline/executor/gitrepo"
)

// ErrUnchanged marks a path at which there is nothing to revert or restore.
var ErrUnchanged = errors.New("nothing would change at that path")

// OverlapError names the paths at which a candidate meets another change. Nothing was done.
type OverlapError struct{ Paths []digest.Path }

func (e *OverlapError) Error() string { return "the changes overlap at " + listPaths(e.Paths) }

func overlap(paths []digest.Path) error {
	slices.Sort(paths)
	return &OverlapError{slices.Compact(paths)}
}

func listPaths(paths []digest.Path) string {
	const most = 10
	var names []string
	for _, p := range paths[:min(len(paths), most)] {
		names = append(names, p.String())
	}
	if len(paths) > most {
		names = append(names, fmt.Sprintf("and %d more", len(paths)-most))
	}
	return strings.Join(names, ", ")
}

// Revert returns the descendant of c in which a file, or all in a folder, is as in the base: an edit is undone, an
// addition dropped, a deletion restored. It gives an *OverlapError if another of c's changes stands in the way.
func (b *Base) Revert(c Candidate, p digest.Path) (Candidate, error) {
	if err := b.owns(c); err != nil {
		return Candidate{}, err
	}
	kept := slices.DeleteFunc(c.Changes(), func(change Change) bool { return within(change.Path, p) })
	if len(kept) == len(c.record.Changes) {
		return Candidate{}, fmt.Errorf("%s: %w", p, ErrUnchanged)
	}
	return b.candidate(kept)
}

// Adopt returns the new candidate that makes c's changes on this base. It gives an *OverlapError unless every path
// that c touches is here exactly as it was in c's own base.
func (b *Base) Adopt(c Candidate) (Candidate, error) {
	var moved []digest.Path
	for _, change := range c.record.Changes {
		if !b.file(change.Path).same(change.Old) || b.holds(change) {
			moved = append(moved, change.Path)
		}
	}
	adopted, err := b.candidate(c.record.Changes)
	if clash, ok := errors.AsType[*OverlapError](err); ok {
		moved = append(moved, clash.Paths...)
	}
	if len(moved) > 0 {
		return Candidate{}, overlap(moved)
	}
	return adopted, err
}

func (b *Base) holds(c Change) bool {
	for p := c.Path; p != ""; p, _ = gitrepo.Split(p) {
		if b.held[p] != "" {
			return true
		}
	}
	return c.New.Exists() && c.New.Mode != digest.Symlink && b.inLFS(c.Path)
}

// Conflict is a path on which candidates disagree.
type Conflict struct {
	Path       digest.Path `json:"path"`
	Candidates []ID        `json:"candidates"` // those that change it, or something under it
}

// ConflictError is a merge that was not made.
type ConflictError struct{ Conflicts []Conflict }

func (e *ConflictError) Error() string {
	paths := make([]digest.Path, len(e.Conflicts))
	for i, c := range e.Conflicts {
		paths[i] = c.Path
	}
	return "the candidates conflict at " + listPaths(paths)
}

// Merge returns the candidate that has the changes of all these, which are of this base. Lines are never merged: a
// path that two of them leave in different states gives a *ConflictError.
func (b *Base) Merge(candidates ...Candidate) (Candidate, error) {
	var changes []Change
	var disputed []digest.Path
	states := map[digest.Path]File{}
	for _, c := range candidates {
		if err := b.owns(c); err != nil {
			return Candidate{}, err
		}
		for _, change := range c.record.Changes {
			if state, seen := states[change.Path]; !seen {
				states[change.Path], changes = change.New, append(changes, change)
			} else if state != change.New {
				disputed = append(disputed, change.Path)
			}
		}
	}
	merged, err := b.candidate(changes)
	if clash, ok := errors.AsType[*OverlapError](err); ok {
		disputed = append(disputed, clash.Paths...)
	}
	if len(disputed) == 0 {
		return merged, err
	}
	slices.Sort(disputed)
	failure := &ConflictError{}
	for _, p := range slices.Compact(disputed) {
		conflict := Conflict{Path: p}
		for _, c := range candidates {
			if slices.ContainsFunc(c.record.Changes, func(change Change) bool { return within(change.Path, p) }) {
				conflict.Candidates = append(conflict.Candidates, c.ID())
			}
		}
		failure.Conflicts = append(failure.Conflicts, conflict)
	}
	return Candidate{}, failure
}
