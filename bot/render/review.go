package render

import (
	"fmt"
	"slices"
	"strings"

	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/bot/render/markdown"
	"everyline/digest"
)

// MostBytes is the longest text that is posted at once. It leaves room for markers under GitHub's 65,536 characters.
const MostBytes = 60_000

// The kinds of marker in what we post.
const (
	EffectMarker  markdown.Kind = "effect"  // names the effect that wrote the item
	FindingMarker markdown.Kind = "finding" // names the finding that a thread is about
)

// Page renders for one change. Without a repository there are no links.
type Page struct {
	Endpoints github.Endpoints
	Repo      github.Repo
	Range     digest.Range
	Run       string // the address of the task's page, if it has one
}

// link shows a place, linked to its lines if they are known to exist.
func (p Page) link(place report.Place, exists bool) string {
	text, commit := markdown.Code(place.String()), p.Range.Head
	if place.Side == digest.Old {
		commit = p.Range.Base
	}
	if !exists || p.Repo == (github.Repo{}) {
		return text
	}
	url := p.Endpoints.Permalink(p.Repo, commit, place.Path, place.Line)
	if place.Line > 0 && place.EndLine > place.Line {
		url += fmt.Sprintf("-L%d", place.EndLine)
	}
	return fmt.Sprintf("[%s](%s)", text, url)
}

// Review returns a review's body, and then the comments that hold what does not fit. The findings named in inline
// are left to their own comments; all others are here. The markers end it.
func (p Page) Review(r report.Review, inline []report.FindingID, markers string) []string {
	blocks := []string{"### " + Verdict(r), Coverage(r)}
	for _, note := range Notes(r) {
		blocks = append(blocks, markdown.Line(note))
	}
	blocks = append(blocks, markdown.Prose(r.Summary))

	var listed, carried, full, nits []string
	for _, f := range r.Findings {
		line := fmt.Sprintf("- **%s:** %s, %s", capital(string(f.Severity)), markdown.Line(f.Title), p.link(f.Place, f.Anchored))
		switch {
		case slices.Contains(inline, f.ID):
			listed = append(listed, line)
		case f.State == report.Open && f.Thread != "":
			carried = append(carried, fmt.Sprintf("%s ([thread](%s))", line, f.Thread))
			for _, also := range f.Also { // its thread may be older than these
				carried = append(carried, "  - "+markdown.Line(also.Title+": "+also.Body))
			}
		case f.Severity == policy.Nit:
			nits = append(nits, p.finding(f, false))
		default:
			full = append(full, p.finding(f, false))
		}
	}
	if len(listed) > 0 {
		blocks = append(blocks, "#### Commented inline", strings.Join(listed, "\n"))
	}
	if len(carried) > 0 {
		blocks = append(blocks, "#### Still open", strings.Join(carried, "\n"))
	}
	if len(full) > 0 {
		blocks = slices.Concat(blocks, []string{"#### Not attached to the diff"}, full)
	}
	blocks = append(blocks, closed(r.Closed)...)
	blocks = append(blocks, folded(digest.Count(len(nits), "nit"), nits...), refuted(r.Closed), notRead(r))
	blocks = append(blocks, fmt.Sprintf("<sub>everyline · %s · %s · %s</sub>", markdown.Code(r.Model), Cost(r.Usage), TaskLink(r.Task, p.Run)))
	return markdown.Split(join(blocks...)+markers, MostBytes)
}

// Footer says what a task other than a review took.
func Footer(u report.Usage, taskLink string) string {
	return fmt.Sprintf("<sub>everyline · %s · %s</sub>", Spent(u), taskLink)
}

// TaskLink names a task, linked to its page if it has one.
func TaskLink(id, page string) string {
	if page == "" {
		return "task " + id
	}
	return fmt.Sprintf("[task %s](%s)", id, page)
}

// Inline returns the comment for a finding's own thread. With exact, the comment covers just the anchored lines, so
// a suggestion can be applied.
func (p Page) Inline(f report.Finding, exact bool) string {
	f.Applies = f.Applies && exact
	return join(p.finding(f, true), markdown.Marker(FindingMarker, string(f.ID)))
}

func (p Page) finding(f report.Finding, inline bool) string {
	heading := fmt.Sprintf("**%s:** %s", capital(string(f.Severity)), markdown.Line(f.Title))
	dismiss := "Reply to ask about this, or `agent:dismiss`."
	if !inline {
		heading += ", " + p.link(f.Place, f.Anchored)
		dismiss = fmt.Sprintf("To dismiss: `agent:dismiss %s`", f.ID)
		if f.State == report.Open {
			heading += " (still open)"
		}
	}
	blocks := []string{heading, markdown.Prose(f.Body)}
	for _, also := range f.Also {
		blocks = append(blocks, "**Also:** "+markdown.Line(also.Title), markdown.Prose(also.Body))
	}
	if !f.Anchored && strings.TrimSpace(f.Quote) != "" {
		blocks = append(blocks, markdown.Excerpt(f.Quote))
	}
	if suggestion, safe := markdown.Suggestion(f.Suggestion); f.Suggestion != "" && inline && f.Applies && safe {
		blocks = append(blocks, suggestion)
	} else if f.Suggestion != "" {
		blocks = append(blocks, "Suggested:", markdown.Excerpt(f.Suggestion))
	}
	for _, doubt := range Doubts(f) {
		blocks = append(blocks, markdown.Line(doubt))
	}
	return join(append(blocks, "<sub>"+dismiss+"</sub>")...)
}

func closedLines(findings []report.Finding, state report.State) []string {
	var lines []string
	for _, f := range findings {
		if f.State == state {
			line := fmt.Sprintf("- %s, %s", markdown.Line(f.Title), markdown.Code(f.String()))
			if f.Reason != "" {
				line += ": " + markdown.Line(f.Reason)
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func closed(findings []report.Finding) []string {
	var blocks []string
	for _, state := range []report.State{report.Fixed, report.Outdated, report.Dismissed} {
		if lines := closedLines(findings, state); len(lines) > 0 {
			blocks = append(blocks, "#### "+capital(string(state)), strings.Join(lines, "\n"))
		}
	}
	return blocks
}

// refuted only counts: a claim that was shown to be wrong is not worth a reader's time.
func refuted(findings []report.Finding) string {
	if n := len(closedLines(findings, report.Refuted)); n > 0 {
		return fmt.Sprintf("A second reading refuted %s from the source.", digest.Count(n, "further finding"))
	}
	return ""
}

// notRead names each file that was not read, and why. Where one reason covers a great many, they are named by folder.
func notRead(r report.Review) string {
	const mostNamed = 100
	var reasons []string
	paths := map[string][]digest.Path{}
	for _, f := range slices.Concat(r.With(report.Summarized), r.With(report.Excluded)) {
		reason := fmt.Sprintf("%s (%s)", f.Disposition, f.Reason)
		if paths[reason] == nil {
			reasons = append(reasons, reason)
		}
		paths[reason] = append(paths[reason], f.Path)
	}
	var lines []string
	for _, reason := range reasons {
		for _, name := range named(paths[reason], mostNamed) {
			lines = append(lines, fmt.Sprintf("- %s: %s", name, markdown.Line(reason)))
		}
	}
	return folded(digest.Count(len(r.Files)-len(r.With(report.Read)), "file")+" not read, and why", strings.Join(lines, "\n"))
}

// named returns at most limit names that cover the paths, going up to folders as far as that takes.
func named(paths []digest.Path, limit int) []string {
	for depth := 16; ; depth-- {
		var names []digest.Path
		counts := map[digest.Path]int{}
		for _, p := range paths {
			if parts := strings.Split(string(p), "/"); len(paths) > limit && len(parts) > depth {
				p = digest.Path(strings.Join(parts[:depth], "/") + "/**")
			}
			if counts[p]++; counts[p] == 1 {
				names = append(names, p)
			}
		}
		if len(names) > limit && depth > 1 {
			continue
		}
		slices.Sort(names)
		shown := make([]string, len(names))
		for i, name := range names {
			if shown[i] = markdown.Code(name.String()); counts[name] > 1 {
				shown[i] += ", " + digest.Count(counts[name], "file")
			}
		}
		return shown
	}
}

// folded hides blocks behind a title, which must be our own words.
func folded(title string, blocks ...string) string {
	if inside := join(blocks...); inside != "" {
		return join("<details><summary>"+title+"</summary>", inside, "</details>")
	}
	return ""
}

func join(blocks ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(blocks), func(b string) bool { return b == "" }), "\n\n")
}
