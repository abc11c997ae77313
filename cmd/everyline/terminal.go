package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/fatih/color"

	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/agents/review"
	"everyline/bot/render"
	"everyline/bot/render/markdown"
	"everyline/digest"
)

// mostListed is how many files a list on the terminal names; --json has them all.
const mostListed = 20

// terminal prints results for people. All text passes through paint, which disarms escape sequences.
type terminal struct {
	out    io.Writer
	colour bool
}

func (p *process) terminal() terminal { return terminal{p.stdout, p.colours(p.stdout)} }

func (t terminal) paint(text string, attributes ...color.Attribute) string {
	text = markdown.Terminal(strings.ReplaceAll(text, "\r\n", "\n"))
	if !t.colour || len(attributes) == 0 {
		return text
	}
	c := color.New(attributes...)
	c.EnableColor()
	return c.Sprint(text)
}

func (t terminal) bold(text string) string  { return t.paint(text, color.Bold) }
func (t terminal) faint(text string) string { return t.paint(text, color.Faint) }
func (t terminal) warn(text string) string  { return t.paint(text, color.FgYellow, color.Bold) }

// line prints painted parts on one line.
func (t terminal) line(parts ...string) { fmt.Fprintln(t.out, strings.Join(parts, " ")) }

// indented prints a text of any number of lines, if there is any.
func (t terminal) indented(text string, attributes ...color.Attribute) {
	for line := range strings.Lines(text) {
		t.line("  " + t.paint(strings.TrimRight(line, "\r\n"), attributes...))
	}
}

var severityColours = map[policy.Severity]color.Attribute{
	policy.Blocking: color.FgRed, policy.Major: color.FgRed, policy.Minor: color.FgYellow, policy.Nit: color.FgCyan,
}

// review prints the verdict last, where it is seen without scrolling.
func (t terminal) review(r report.Review) {
	if r.Summary != "" {
		t.line(t.paint(r.Summary) + "\n")
	}
	for _, f := range r.Findings {
		t.line(t.paint(string(f.Severity), severityColours[f.Severity], color.Bold), t.paint(f.String(), color.Underline), t.bold(f.Title))
		t.indented(f.Body)
		for _, also := range f.Also {
			t.indented("Also: " + also.Title + ". " + also.Body)
		}
		if f.Suggestion != "" {
			t.indented("- "+strings.ReplaceAll(f.Quote, "\n", "\n- "), color.FgRed)
			t.indented("+ "+strings.ReplaceAll(f.Suggestion, "\n", "\n+ "), color.FgGreen)
		}
		t.indented(strings.Join(render.Doubts(f), "\n"), color.Faint)
		t.line()
	}
	for _, f := range r.Closed {
		t.line(t.faint(fmt.Sprintf("%s %s %s", f.State, f.Place, f.Title)))
	}
	t.notRead(r.Files, report.Unread, report.Summarized, report.Excluded)
	for _, note := range render.Notes(r) {
		t.line(t.warn("Note:"), t.paint(note))
	}
	switch r.Verdict {
	case report.Approve:
		t.line(t.paint(render.Verdict(r), color.FgGreen, color.Bold))
	case report.RequestChanges:
		t.line(t.paint(render.Verdict(r), color.FgRed, color.Bold))
	case report.NoVerdict:
		t.refusal("No verdict:", r.Refusal)
	}
	if r.Range.Valid() {
		t.line(render.Coverage(r))
	}
	if r.Task != "" {
		t.line(t.faint(render.Cost(r.Usage) + " · task " + r.Task))
	}
	if r.URL != "" {
		t.line("Posted:", t.paint(r.URL))
	}
}

func (t terminal) refusal(lead string, r *digest.Refusal) {
	t.line(t.warn(lead), t.paint(r.Message+"."))
	t.line(t.paint(r.Remedy))
	fmt.Fprint(t.out, t.paint(r.Settings))
	t.indented(r.Output)
}

func (t terminal) notRead(files []report.File, dispositions ...report.Disposition) {
	for _, disposition := range dispositions {
		with := (&report.Review{Files: files}).With(disposition)
		for _, f := range with[:min(len(with), mostListed)] {
			t.line(t.faint(strings.TrimSuffix(fmt.Sprintf("%s %s: %s", disposition, f.Path, f.Reason), ": ")))
		}
		if len(with) > mostListed {
			t.line(t.faint(fmt.Sprintf("and %d more %s; --json names them all", len(with)-mostListed, disposition)))
		}
	}
}

func (t terminal) plan(p report.Plan) {
	t.line(t.bold(p.Totals.String()), t.faint(p.Range.Base.Short()+".."+p.Range.Head.Short()))
	for i, unit := range p.Units[:min(len(p.Units), mostListed)] {
		what := unit.Paths[0].String()
		if len(unit.Paths) > 1 {
			what += fmt.Sprintf(" and %d more", len(unit.Paths)-1)
		}
		t.line(fmt.Sprintf("  unit %-3d %7s tokens ", i+1, humanize.Comma(int64(unit.Tokens))), t.paint(what))
	}
	if len(p.Units) > mostListed {
		t.line(fmt.Sprintf("  and %d smaller units", len(p.Units)-mostListed))
	}
	t.notRead(p.Files, report.Summarized, report.Excluded)
	for _, note := range p.Notes {
		t.line(t.warn("Note:"), t.paint(note))
	}
	toRead := len((&report.Review{Files: p.Files}).With(report.Unread))
	t.line(t.bold(fmt.Sprintf("Would read %d of %s in %s: about %s tokens of a budget of %s.", toRead, digest.Count(len(p.Files), "file"),
		digest.Count(p.Conversations, "conversation"), humanize.Comma(p.Tokens), humanize.Comma(p.Budget))))
	t.line("Tool calls and verifying findings add to that; reused readings take from it.")
	if p.Refusal != nil {
		t.refusal("It would be refused:", p.Refusal)
	} else if len(p.Bulk) > 0 {
		t.line("Some files look vendored or generated. These settings on the default branch exclude them:")
		fmt.Fprint(t.out, t.paint(review.Exclusions(p.Bulk)))
	}
}
