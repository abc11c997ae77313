package render

import (
	"fmt"
	"slices"
	"strings"

	"everyline/agents/report"
	"everyline/bot/render/markdown"
	"everyline/digest"
)

// detail is how much of a description is spelled out.
type detail struct {
	names int // in one list; beyond that, files are named by folder
	bytes int // of one text of the model's
	items int // of the tour, the decisions and the risks
}

var details = []detail{{40, 4_000, 100}, {15, 600, 25}, {5, 200, 8}}

// Description returns a description of at most room bytes, with less detail if that takes it. It reports false if
// even the shortest does not fit. Of a candidate's facts, those about its files follow the summary.
func (p Page) Description(d report.Description, room int, facts ...Section) (string, bool) {
	for _, level := range details {
		if text := p.description(d, level, facts); len(text) <= room {
			return text, true
		}
	}
	return "", false
}

func (p Page) description(d report.Description, level detail, facts []Section) string {
	line := func(text string) string { return markdown.Line(level.clip(text)) }
	left := d.Remaining

	var tour, decisions, risks []string
	for i, step := range d.Tour {
		if i >= level.items {
			left = append(left[:len(left):len(left)], digest.File{Path: step.Path})
			continue
		}
		heading := line(step.Title)
		if heading != "" {
			heading = "**" + heading + "**"
		}
		if step.Path != "" {
			heading += " " + p.link(step.Place, true)
		}
		tour = append(tour, strings.TrimRight(fmt.Sprintf("%d. %s  \n    %s", i+1, strings.TrimSpace(heading), line(step.Explanation)), " \n"))
	}
	for _, decision := range d.Decisions[:min(len(d.Decisions), level.items)] {
		decisions = append(decisions, "- "+line(decision))
	}
	var unexplained []digest.File
	for i, risk := range d.Risks {
		if risk.Text == "" || i >= level.items {
			unexplained = append(unexplained, risk.Files...)
		} else {
			risks = append(risks, "- "+strings.TrimPrefix(strings.Join(flagged(risk.Files, level), "; ")+": ", ": ")+line(risk.Text))
		}
	}
	for _, group := range flagged(unexplained, level) {
		risks = append(risks, "- "+group)
	}

	first := slices.DeleteFunc(slices.Clone(facts), func(s Section) bool { return !s.aboutChanges() })
	last := slices.DeleteFunc(slices.Clone(facts), Section.aboutChanges)

	return join(markdown.Prose(level.clip(d.Summary)), sections(first, level), section("Why", markdown.Prose(level.clip(d.Why))),
		section("Tour", tour...), section("Decisions", decisions...), section("Risks", risks...),
		section("Validation", validation(d.Validation, level)...), section("Remaining changes", remaining(left, level)...), sections(last, level),
		fmt.Sprintf("<sub>everyline · describes %s</sub>", d.Range.Head.Short()))
}

func (level detail) clip(text string) string {
	if len(text) <= level.bytes {
		return text
	}
	return strings.ToValidUTF8(text[:level.bytes], "") + "…"
}

func section(heading string, lines ...string) string {
	if text := strings.Join(lines, "\n"); text != "" {
		return "### " + heading + "\n\n" + text
	}
	return ""
}

// flagged names files, in one group for each set of flags.
func flagged(files []digest.File, level detail) []string {
	var order, groups []string
	paths := map[string][]digest.Path{}
	for _, f := range files {
		if paths[f.Flags()] == nil {
			order = append(order, f.Flags())
		}
		paths[f.Flags()] = append(paths[f.Flags()], f.Path)
	}
	for _, flags := range order {
		// Every flagged file is named for as long as there is any room for that.
		group := strings.Join(named(paths[flags], level.names*level.names), ", ")
		groups = append(groups, strings.TrimSuffix(group+" ("+flags+")", " ()"))
	}
	return groups
}

func validation(v report.Validation, level detail) []string {
	var lines []string
	for _, check := range v.Checks {
		lines = append(lines, fmt.Sprintf("- %s: %s", markdown.Code(level.clip(check.Command)), CheckResult(check)))
	}
	if len(lines) == 0 {
		lines = append(lines, "- everyline ran no test or build.")
	}
	if len(v.Tests) > 0 {
		lines = append(lines, "- Related tests: "+strings.Join(named(v.Tests, level.names), ", "))
	}
	return lines
}

// CheckResult says what a check shows about the files as they are.
func CheckResult(c report.Check) string {
	result := "failed"
	if c.Passed {
		result = "passed"
	}
	if c.Stale {
		result = "stale; it " + result + " before the last edit"
	}
	if c.Required {
		result += " (required)"
	}
	return result
}

func remaining(files []digest.File, level detail) []string {
	var paths []digest.Path
	for _, f := range files {
		if f.Path != "" {
			paths = append(paths, f.Path)
		}
	}
	lines := named(paths, level.names)
	for i := range lines {
		lines[i] = "- " + lines[i]
	}
	return lines
}
