package digest

import "fmt"

// Coverage is what a review can show for itself.
type Coverage struct {
	Range  Range  // the range that was reviewed
	Report Report // the report of record, as read back from the ledger
	Files  []File
	Unread []Path
}

// Remote is GitHub's own account of a pull request.
type Remote struct {
	Totals       Totals // zero where GitHub gives no figure
	Listed       []Path // its file list, each file at its new path
	ListComplete bool
	MergeBase    ObjectID // empty until asked for; it matters only when lines are short
}

// Agreement is how a passing review compared with GitHub's account.
type Agreement struct {
	GitHub Totals   `json:"github"`
	Notes  []string `json:"notes,omitempty"` // special cases that readers must be told
}

const askAgain = "Ask for the review again. If the figures still differ, push a commit, which makes GitHub count anew."

// Check refuses a review whose own records fall short of its range.
func (c Coverage) Check() *Refusal {
	switch {
	case !c.Report.Complete:
		return &Refusal{
			Cause: CauseIncomplete, Message: "the digest is incomplete: " + c.Report.Reason,
			Remedy: "Split the change into smaller ones.",
		}
	case !c.Report.Canonical() || c.Report.Range != c.Range || *c.Report.Totals != Sum(c.Files):
		return &Refusal{
			Cause: CauseNotCanonical, Message: "the digest on record is not of the whole change that was reviewed",
			Remedy: "Ask for the review again.",
		}
	case len(c.Unread) > 0:
		return &Refusal{
			Cause: CauseUnread, Paths: c.Unread, Remedy: "Ask for the review again.",
			Message: fmt.Sprintf("the model did not read %d of %s", len(c.Unread), Count(len(c.Files), "file")),
		}
	}
	return nil
}

// Gate passes a review only if it covers no less than GitHub says the pull request holds. There is no tolerance.
func Gate(c Coverage, github Remote) (Agreement, *Refusal) {
	agreement := Agreement{GitHub: github.Totals}
	if refusal := c.Check(); refusal != nil {
		return agreement, refusal
	}
	ours := *c.Report.Totals
	covered, missing, unlisted := compare(c.Files, github.Listed)

	expected := max(github.Totals.Files, len(github.Listed))
	if github.Totals.Files == 0 {
		// Zero does not prove an empty pull request, so the list has to stand in for the count.
		if !github.ListComplete || len(github.Listed) == 0 && ours.Files > 0 {
			return agreement, &Refusal{
				Cause:   CauseSizeUnknown,
				Message: fmt.Sprintf("GitHub gave neither a file count nor a complete file list to hold the digest's %s against", Count(ours.Files, "file")),
				Remedy:  "Ask for the review again later, or split the pull request.",
			}
		}
		agreement.GitHub.Files = expected
		if expected > 0 {
			agreement.Notes = append(agreement.Notes, "GitHub gave no file count, so its file list was used.")
		}
	} else if !github.ListComplete {
		agreement.Notes = append(agreement.Notes, fmt.Sprintf("GitHub listed only %d of its %s; the rest were checked by count.", len(github.Listed), Count(expected, "file")))
	}

	switch {
	case covered < expected:
		return agreement, &Refusal{
			Cause: CauseFewerFiles, Paths: missing, Remedy: askAgain,
			Message: fmt.Sprintf("digest covered %d of %s that GitHub counts in this pull request", covered, Count(expected, "file")),
		}
	case len(missing) > 0:
		return agreement, &Refusal{
			Cause: CauseMissingPaths, Paths: missing, Remedy: askAgain,
			Message: fmt.Sprintf("digest covered %d of %s that GitHub lists", len(github.Listed)-len(missing), Count(len(github.Listed), "file")),
		}
	case ours.Additions < github.Totals.Additions || ours.Deletions < github.Totals.Deletions:
		figures := fmt.Sprintf("+%d -%d lines where GitHub counts +%d -%d", ours.Additions, ours.Deletions, github.Totals.Additions, github.Totals.Deletions)
		if !github.ListComplete || unlisted > 0 || github.MergeBase != c.Range.Base {
			return agreement, &Refusal{
				Cause: CauseFewerLines, Remedy: askAgain,
				Message: "digest covered " + figures + ", and GitHub does not confirm the same files and merge base",
			}
		}
		agreement.Notes = append(agreement.Notes, "git counts "+figures+"; the paths match and GitHub confirms the merge base.")
	}
	if covered > ours.Files {
		agreement.Notes = append(agreement.Notes, fmt.Sprintf("GitHub counts %s as two entries each.", Count(covered-ours.Files, "renamed or retyped file")))
	}
	return agreement, nil
}

// compare counts our files in GitHub's units, in which a rename or a change of type may be two entries. It also
// returns the listed paths that we lack, and how many of our files are not listed.
func compare(files []File, listed []Path) (covered int, missing []Path, unlisted int) {
	entries := make(map[Path]int, len(listed))
	for _, p := range listed {
		entries[p.Unicode()]++
	}
	claim := func(p Path) bool {
		p = p.Unicode()
		found := entries[p] > 0
		if found {
			entries[p]--
		}
		return found
	}
	// Each file takes its own entry first, as a rename's old path may be another file's new one.
	var halves []Path
	for _, f := range files {
		if !claim(f.Path) {
			unlisted++
		}
		if f.Status == Renamed || f.Status == TypeChanged {
			halves = append(halves, f.PathAt(Old))
		}
	}
	covered = len(files)
	for _, p := range halves {
		if claim(p) {
			covered++
		}
	}
	for _, p := range listed {
		if claim(p) {
			missing = append(missing, p)
		}
	}
	return covered, missing, unlisted
}
