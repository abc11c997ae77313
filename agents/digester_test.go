package agents

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"everyline/digest"
	"everyline/executor/gitrepo/gittest"
)

// twoCommits returns a change of two commits, one file each, in a repository whose own HEAD is elsewhere.
func twoCommits(t *testing.T) (*pinned, digest.ObjectID) {
	r := gittest.New(t)
	r.Commit(nil)
	r.Git("tag", "CALLER-older")
	rng := digest.Range{Base: r.Commit(nil)}
	r.Git("switch", "--quiet", "--create", "change")
	first := r.Commit(files{"a": "1\n"})
	r.Git("tag", "HEADLINE")
	rng.Head = r.Commit(files{"b": "2\n"})
	r.Git("tag", "CALLER-unrelated", r.Git("commit-tree", "-m", "unrelated", "HEAD^{tree}"))
	r.Git("switch", "--quiet", "main")
	r.Commit(files{"later": "on main\n"})
	return pin(t, r, rng), first
}

func TestDiffDigestReportsItsRange(t *testing.T) {
	p, first := twoCommits(t)
	contains(t, "no base", p.call(t, "diff_digest", ""), "2 files changed, +2 -0")
	for base, from := range map[string]digest.ObjectID{
		"main": p.Target.Base, string(p.Target.Base): p.Target.Base, "HEAD~2": p.Target.Base,
		string(first): first, "HEAD^": first, "@~1": first, "HEADLINE": first,
	} {
		p.reports = nil
		text, count := p.call(t, "diff_digest", fmt.Sprintf(`{"base":%q}`, base)), 2
		if from == first {
			count = 1
		}
		equal(t, base+" is marked as a part", strings.Contains(text, "the whole change is larger"), from == first)
		equal(t, base, p.reports, []digest.Report{{
			Complete: true, Base: base, Range: digest.Range{Base: from, Head: p.Target.Head}, Target: p.Target,
			Totals: &digest.Totals{Files: count, Additions: count},
		}})
	}
}

func TestRefusalsAreLoggedWithoutTheCallersText(t *testing.T) {
	p, _ := twoCommits(t)
	for base, reason := range map[string]DigestRefusal{
		"--output=CALLER": RefusedOptionLike, "CALLER; exit": RefusedUnknown, "CALLER-older": RefusedOutside,
		"CALLER-unrelated": RefusedOutside, `CALLER\u0000`: RefusedGitFailure, "CALLER@{upstream}": RefusedGitFailure,
	} {
		p.logged.Reset()
		before := len(p.git.Ran("git"))
		contains(t, base, p.call(t, "diff_digest", `{"base":"`+base+`"}`), "Error: ")
		_, entry, _ := strings.Cut(p.logged.String(), "msg=")
		equal(t, base, entry, fmt.Sprintf("review_digest_refused reason=%s target=%s\n", reason, p.Target))
		if reason == RefusedOptionLike {
			equal(t, "commands", len(p.git.Ran("git")), before)
		}
	}
	equal(t, "reports", p.reports, nil)
}

func TestACutListingIsIncomplete(t *testing.T) {
	p, _ := twoCommits(t)
	p.git.CutAt = 110 // after the first file
	text := p.call(t, "diff_digest", `{"base":"main"}`)
	contains(t, "answer", text, "incomplete")
	equal(t, "states totals", strings.Contains(text, "changed"), false)
	if r := p.reports[0]; r.Complete || r.Totals != nil || r.Reason == "" || r.Range != p.Target {
		t.Errorf("report: %+v", r)
	}
}

func TestAReportThatCannotBeRecordedEndsTheConversation(t *testing.T) {
	p, _ := twoCommits(t)
	p.Record = func(context.Context, digest.Report) error { return io.ErrClosedPipe }
	_, err := ReadOnly.Tools(p.Source, NewWindow(8192))[0].Call(t.Context(), `{"base":"main"}`)
	equal(t, "the ledger's error", errors.Is(err, io.ErrClosedPipe), true)
}
