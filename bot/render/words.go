// Package render turns values into what people read on GitHub. Whatever came from a model or a repository passes
// through package markdown, and so stays text. Nothing is dropped to fit: what is too long for one post continues in
// the next.
package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/digest"
)

// The functions of this file give plain sentences, which the terminal shows too.

// Verdict returns the verdict line of a review that has one.
func Verdict(r report.Review) string {
	line := "Approved"
	if r.Verdict == report.RequestChanges {
		line = "Changes requested"
	}
	switch {
	case len(r.Files) == 0:
		return line + ", but nothing was read: there are no changes"
	case len(r.With(report.Read)) == 0:
		line += ", but nothing was read (every file is summarized or excluded)"
	}
	var counts []string
	for _, severity := range policy.Severities() {
		n := 0
		for _, f := range r.Findings {
			if f.Severity == severity {
				n++
			}
		}
		if n > 0 && severity == policy.Nit {
			counts = append(counts, digest.Count(n, "nit"))
		} else if n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, severity))
		}
	}
	if len(counts) == 0 {
		return line + ": no findings"
	}
	return line + ": " + strings.Join(counts, ", ")
}

// Coverage returns the line that says how much was read.
func Coverage(r report.Review) string {
	line := fmt.Sprintf("Read %d of %s (+%d -%d) at %s", len(r.With(report.Read)), digest.Count(len(r.Files), "file"),
		r.Totals.Additions, r.Totals.Deletions, r.Range.Head.Short())
	for _, d := range []report.Disposition{report.Summarized, report.Excluded, report.Unread} {
		if n := len(r.With(d)); n > 0 {
			line += fmt.Sprintf(", %d %s", n, d)
		}
	}
	if r.Agreement != nil {
		line += "; GitHub counts " + digest.Count(r.Agreement.GitHub.Files, "file")
	}
	return line + "."
}

// Notes returns the special cases that a reader of the verdict must know.
func Notes(r report.Review) []string {
	var notes []string
	if r.Agreement != nil {
		notes = append(notes, r.Agreement.Notes...)
	}
	for _, f := range r.Files {
		if len(f.NewHosts) > 0 {
			notes = append(notes, fmt.Sprintf("%s downloads from hosts that it did not before: %s.", f.Path, strings.Join(f.NewHosts, ", ")))
		}
	}
	return append(notes, r.Notes...)
}

// Cost returns the line that says what a review took.
func Cost(u report.Usage) string {
	return fmt.Sprintf("%s · %d%% reused", Spent(u), int(100*u.Reused))
}

// Spent returns the tokens, the money if that is known, and the time.
func Spent(u report.Usage) string {
	parts := []string{humanize.Comma(u.Total()) + " tokens"}
	if u.Cost != nil {
		parts = append(parts, fmt.Sprintf("$%.2f", *u.Cost))
	}
	took := time.Duration(u.Seconds * float64(time.Second)).Round(100 * time.Millisecond)
	return strings.Join(append(parts, took.String()), " · ")
}

// Doubts returns what code could not establish about a finding.
func Doubts(f report.Finding) []string {
	var doubts []string
	if !f.Anchored {
		doubts = append(doubts, "Unanchored: the code that it quotes was not found there.")
	}
	switch f.Verification {
	case report.Unverified:
		doubts = append(doubts, "Unverified: "+f.Reason+".")
	case report.Disputed:
		doubts = append(doubts, strings.TrimSpace("Disputed by a second reading, without evidence from the source. "+f.Reason))
	case report.Confirmed:
	}
	return doubts
}

func capital(s string) string {
	if s == "" {
		return s
	}
	return strings.ToUpper(s[:1]) + s[1:]
}
