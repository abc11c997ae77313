package digest_test

import (
	"cmp"
	"strings"
	"testing"

	"everyline/digest"
)

// agreed returns a review of three files, one renamed and one retyped, and an account of GitHub's that matches it.
func agreed() (digest.Coverage, digest.Remote) {
	d := digest.Distill("5\t2\ta\n1\t1\told => new\n1\t1\tlink\n", "M\ta\nR090\told\tnew\nT\tlink\n")
	report := canonical
	report.Totals = &d.Totals
	return digest.Coverage{Range: whole, Report: report, Files: d.Files},
		digest.Remote{Totals: d.Totals, Listed: []digest.Path{"a", "link", "new"}, ListComplete: true}
}

func TestGateHoldsOurOwnRecords(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*digest.Coverage)
		want   digest.Cause
	}{
		"no report":     {func(c *digest.Coverage) { c.Report = digest.Report{} }, digest.CauseIncomplete},
		"cut":           {func(c *digest.Coverage) { c.Report = incomplete }, digest.CauseIncomplete},
		"incremental":   {func(c *digest.Coverage) { c.Report.Range, c.Range = later, later }, digest.CauseNotCanonical},
		"no range":      {func(c *digest.Coverage) { c.Report.Range = digest.Range{} }, digest.CauseNotCanonical},
		"another range": {func(c *digest.Coverage) { c.Range = newHead }, digest.CauseNotCanonical},
		"a file lost":   {func(c *digest.Coverage) { c.Files = c.Files[1:] }, digest.CauseNotCanonical},
		"a file unread": {func(c *digest.Coverage) { c.Unread = []digest.Path{"a"} }, digest.CauseUnread},
	} {
		coverage, remote := agreed()
		c.change(&coverage)
		if _, refusal := digest.Gate(coverage, remote); refusal == nil || refusal.Cause != c.want || refusal.Remedy == "" {
			t.Errorf("%s: got %+v, want %s", name, refusal, c.want)
		}
	}
}

func TestGateHoldsGitHubsAccount(t *testing.T) {
	const partial, complete = false, true
	for name, c := range map[string]struct {
		files, additions, deletions int
		listed                      string
		complete                    bool
		mergeBase                   digest.ObjectID
		cause                       digest.Cause
		says                        string // in the refusal, or else in the notes
	}{
		"equal":                      {3, 7, 4, "a link new", complete, "", "", ""},
		"GitHub has less":            {2, 6, 3, "a new", complete, "", "", ""},
		"one file more":              {4, 7, 4, "a link new", partial, "", digest.CauseFewerFiles, "digest covered 3 of 4 files"},
		"more listed than counted":   {3, 7, 4, "a b link new", complete, "", digest.CauseFewerFiles, "3 of 4 files"},
		"another path":               {3, 7, 4, "a b new", complete, "", digest.CauseMissingPaths, "2 of 3 files"},
		"list cut, count met":        {3, 7, 4, "a", partial, "", "", "listed only 1 of its 3 files"},
		"no count":                   {0, 0, 0, "a link new", complete, "", "", "file list was used"},
		"no count, longer list":      {0, 0, 0, "a b link new", complete, "", digest.CauseFewerFiles, "3 of 4 files"},
		"no count, list cut":         {0, 0, 0, "a link new", partial, "", digest.CauseSizeUnknown, "neither"},
		"no count, empty list":       {0, 0, 0, "", complete, "", digest.CauseSizeUnknown, "neither"},
		"rename as two":              {4, 7, 4, "a link new old", complete, "", "", "two entries"},
		"type change as two":         {4, 7, 4, "a link link new", complete, "", "", "two entries"},
		"rename as two, and another": {5, 7, 4, "a b link new old", complete, "", digest.CauseFewerFiles, "4 of 5 files"},
		"rename listed as one":       {4, 7, 4, "a link new", complete, "", digest.CauseFewerFiles, "3 of 4 files"},
		"more additions":             {3, 8, 4, "a link new", complete, "", digest.CauseFewerLines, "+7 -4"},
		"more deletions":             {3, 7, 5, "a link new", complete, id("b"), digest.CauseFewerLines, "+7 -5"},
		"more lines, base confirmed": {3, 9, 9, "a link new", complete, whole.Base, "", "confirms the merge base"},
		"more lines, fewer paths":    {2, 9, 9, "a new", complete, whole.Base, digest.CauseFewerLines, "does not confirm"},
		"more lines, list cut":       {3, 9, 9, "a link new", partial, whole.Base, digest.CauseFewerLines, "does not confirm"},
	} {
		coverage, _ := agreed()
		remote := digest.Remote{
			Totals:       digest.Totals{Files: c.files, Additions: c.additions, Deletions: c.deletions},
			ListComplete: c.complete, MergeBase: c.mergeBase,
		}
		for p := range strings.FieldsSeq(c.listed) {
			remote.Listed = append(remote.Listed, digest.Path(p))
		}
		agreement, refusal := digest.Gate(coverage, remote)
		refusal = cmp.Or(refusal, &digest.Refusal{Message: strings.Join(agreement.Notes, " ")})
		if refusal.Cause != c.cause || !strings.Contains(refusal.Message, c.says) || c.says == "" && refusal.Message != "" {
			t.Errorf("%s: got %q, %q; want %q, %q", name, refusal.Cause, refusal.Message, c.cause, c.says)
		}
	}
}

func TestGateOnEmptyChangesAndOddPaths(t *testing.T) {
	gate := func(numstat string, listed ...digest.Path) *digest.Refusal {
		d, report := digest.Distill(numstat, ""), canonical
		report.Totals = &d.Totals
		remote := digest.Remote{Totals: digest.Totals{Files: len(listed)}, Listed: listed, ListComplete: true}
		_, refusal := digest.Gate(digest.Coverage{Range: whole, Report: report, Files: d.Files}, remote)
		return refusal
	}
	const notUTF8 = "1\t0\t\"\\376\"\n1\t0\t\"\\377\"\n"
	equal(t, "empty on both sides", gate(""), nil)
	equal(t, "names that GitHub cannot tell apart", gate(notUTF8, "\ufffd", "\ufffd"), nil)
	equal(t, "the paths that we lack", gate(notUTF8, "\ufffd", "b").Paths, []digest.Path{"b"})
}
