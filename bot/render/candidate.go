package render

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"everyline/agents/coding"
	"everyline/agents/report"
	"everyline/bot/render/markdown"
	"everyline/digest"
	"everyline/executor/snapshot"
)

// Section is a titled list of facts about a candidate. Markdown, the terminal and the pages show the same ones.
type Section struct {
	Title string `json:"title"`
	Facts []Fact `json:"facts"`
}

// Fact is one line of a section. Either part may be untrusted.
type Fact struct {
	Subject string `json:"subject"` // a path or a command
	Text    string `json:"text"`
}

// Attention returns what a reviewer of a candidate must see before its lines, in order.
func Attention(r coding.Result) []Section {
	var secrets, unmentioned, notices, deletions, leftOut, environment, late []Fact
	held, unnamed := setOf(r.Held()), setOf(r.Unmentioned)
	for _, hit := range r.Hits {
		text := fmt.Sprintf("%s, hit %s", hit.Rule, hit.ID)
		if !held[hit] {
			text += ", released"
		}
		secrets = append(secrets, Fact{strings.TrimSuffix(fmt.Sprintf("%s:%d", hit.Path, hit.Line), ":0"), text})
	}
	causes := map[digest.Path]string{}
	for _, change := range r.Changes {
		if change.Cause != "" {
			causes[change.Path] = "; after: " + change.Cause
		}
		if unnamed[change.Path] && r.Failure == nil {
			unmentioned = append(unmentioned, Fact{change.Path.String(), fmt.Sprintf("%s, %s%s", change.Kind, change.Role, causes[change.Path])})
		}
		if change.Binary && change.New.Exists() && !slices.Contains(change.Notices, snapshot.LargeBinary) {
			notices = append(notices, Fact{change.Path.String(), "binary, or text with a NUL byte: no patch shows its lines"})
		}
		for _, notice := range change.Notices {
			notices = append(notices, Fact{change.Path.String(), noticeText(change.Change, notice)})
		}
	}
	renames := map[digest.Path]snapshot.Rename{}
	for _, rename := range r.Renames {
		renames[rename.From] = rename
	}
	for _, deletion := range r.Deletions {
		deletions = append(deletions, Fact{deletion.Path.String(), deletionText(deletion, renames[deletion.Path]) + causes[deletion.Path]})
	}
	for _, finding := range r.Findings {
		if finding.Delivered { // the others are among what was left out
			notices = append(notices, Fact{finding.Path.String(), fmt.Sprintf("looks generated, and no rule names it; %s, %s", digest.Count(finding.Files, "file"), size(finding.Bytes))})
		}
	}
	for _, left := range r.Excluded {
		amount := fmt.Sprintf("%s, %s", digest.Count(left.Files, "file"), size(left.Bytes))
		if left.AtLeast {
			amount += " or more"
		}
		leftOut = append(leftOut, Fact{left.Path.String(), fmt.Sprintf("%s (%s)", left.Reason.Explain(), amount)})
	}
	for _, d := range r.EnvironmentChanges {
		environment = append(environment, Fact{d.Name, fmt.Sprintf("%s: %s to %s", d.Kind, brief(d.Before), brief(d.After))})
	}
	for _, path := range r.SetupDropped {
		environment = append(environment, Fact{path, "coding.setup changed it, and that was undone"})
	}
	for _, straggler := range r.Settlement.Stragglers {
		late = append(late, Fact{straggler.Command, "was still running, and was stopped"})
	}
	for _, write := range r.Settlement.LateWrites {
		late = append(late, Fact{write.Path, map[bool]string{true: "was written after the last command", false: "was still open for writing"}[write.Landed]})
	}
	return slices.DeleteFunc([]Section{
		{"Suspected secrets", secrets}, {unmentionedTitle, unmentioned}, {noticesTitle, notices}, {deletionsTitle, deletions},
		{"Environment", environment}, {"Left out", leftOut}, {"At sealing", late},
	}, func(s Section) bool { return len(s.Facts) == 0 })
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

const (
	unmentionedTitle = "Changed, and not mentioned by the agent"
	noticesTitle     = "Needs attention"
	deletionsTitle   = "Deletions"
)

// aboutChanges reports whether the section is about delivered files, and not about the run.
func (s Section) aboutChanges() bool {
	return slices.Contains([]string{unmentionedTitle, noticesTitle, deletionsTitle}, s.Title)
}

// Lasting returns those of a pull request's earlier facts that are about files which it still changes.
func Lasting(earlier []Section, d report.Description) []Section {
	changed := map[string]bool{}
	for _, f := range d.Files {
		changed[f.Path.String()], changed[f.PathAt(digest.Old).String()] = true, true
	}
	var lasting []Section
	for _, s := range earlier {
		s.Facts = slices.DeleteFunc(slices.Clone(s.Facts), func(f Fact) bool { return !changed[f.Subject] })
		if len(s.Facts) > 0 && s.aboutChanges() {
			lasting = append(lasting, s)
		}
	}
	return lasting
}

// Joined adds later facts to earlier ones. Of two about one subject in a section, the later stands.
func Joined(earlier, later []Section) []Section {
	all := slices.Clone(earlier)
	for _, s := range later {
		at := slices.IndexFunc(all, func(e Section) bool { return e.Title == s.Title })
		if at < 0 {
			all = append(all, s)
			continue
		}
		restated := map[string]bool{}
		for _, f := range s.Facts {
			restated[f.Subject] = true
		}
		all[at].Facts = slices.Concat(s.Facts, slices.DeleteFunc(slices.Clone(all[at].Facts), func(f Fact) bool { return restated[f.Subject] }))
	}
	return all
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func brief(value string) string {
	if digest.ObjectID(value).Valid() {
		return digest.ObjectID(value).Short()
	} else if value == "" {
		return "none"
	}
	return value
}

func noticeText(c snapshot.Change, notice snapshot.Notice) string {
	switch {
	case notice == snapshot.ModeChanged:
		return fmt.Sprintf("mode %s to %s", c.Old.Mode, c.New.Mode)
	case notice == snapshot.LinkChanged && c.New.Mode == digest.Symlink:
		return "symbolic link to " + c.New.Link.String()
	case notice == snapshot.LinkChanged:
		return "no longer a symbolic link"
	case notice == snapshot.LargeBinary:
		return "binary of " + size(c.New.Size)
	}
	return "new executable"
}

var modeNames = map[digest.Mode]string{digest.Regular: "file", digest.Executable: "executable", digest.Symlink: "link"}

func deletionText(d snapshot.Deletion, rename snapshot.Rename) string {
	const mostReferences = 5
	text := fmt.Sprintf("%s, %s, %s", modeNames[d.Mode], size(d.Size), d.Blob.Short())
	if d.Guard != "" {
		text = string(d.Guard) + ": " + text
	}
	if rename.To != "" {
		text += map[bool]string{true: "; perhaps renamed to ", false: "; renamed to "}[rename.Uncertain] + rename.To.String()
	}
	var places []string
	for _, reference := range d.References[:min(len(d.References), mostReferences)] {
		places = append(places, fmt.Sprintf("%s:%d", reference.Path, reference.Line))
	}
	if len(d.References) > mostReferences || len(places) > 0 && d.Partial {
		places = append(places, "and more")
	}
	if len(places) > 0 {
		text += "; still named in " + strings.Join(places, ", ")
	}
	return text
}

// ByRole returns a candidate's changes, grouped by what the files are for.
func ByRole(r coding.Result) []Section {
	var sections []Section
	for _, role := range snapshot.Roles() {
		section := Section{Title: capital(string(role))}
		for _, change := range r.Changes {
			if text := string(change.Kind); change.Role == role {
				if change.Uncommitted {
					text += ", on top of your uncommitted work"
				}
				section.Facts = append(section.Facts, Fact{change.Path.String(), text})
			}
		}
		if len(section.Facts) > 0 {
			sections = append(sections, section)
		}
	}
	return sections
}

// Checks returns what was run, and what each result shows about the candidate.
func Checks(r coding.Result) Section {
	section := Section{Title: "Checks"}
	for _, check := range r.Checks {
		section.Facts = append(section.Facts, Fact{check.Command, CheckResult(check.Check)})
	}
	return section
}

// markdown lists a section's first facts, and counts the others.
func (s Section) markdown(level detail) string {
	var lines []string
	for _, fact := range s.Facts[:min(len(s.Facts), level.names)] {
		line := markdown.Line(level.clip(fact.Text))
		if fact.Subject != "" {
			line = markdown.Code(level.clip(fact.Subject)) + ": " + line
		}
		lines = append(lines, "- "+line)
	}
	if more := len(s.Facts) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more", more))
	}
	return section(s.Title, lines...)
}

func sections(list []Section, level detail) string {
	blocks := make([]string, len(list))
	for i, s := range list {
		blocks[i] = s.markdown(level)
	}
	return join(blocks...)
}

// Standing returns the sentence that says what a candidate is.
func Standing(r coding.Result) string {
	changes := fmt.Sprintf("Candidate %s changes %s", r.ID, digest.Count(len(r.Changes), "file"))
	switch {
	case r.Status == coding.Quarantined:
		return fmt.Sprintf("Candidate %s is quarantined: it seems to hold a secret.", r.ID)
	case r.Status == coding.Empty:
		return "Nothing was changed."
	case r.Status == coding.Incomplete && r.ID == "":
		return fmt.Sprintf("Nothing was changed: %s.", r.Failure.Message)
	case r.Status == coding.Incomplete:
		return fmt.Sprintf("%s, and is incomplete: %s.", changes, r.Failure.Message)
	case r.Failing():
		return changes + ", and fails a check."
	}
	return changes + "."
}

// Status returns a coding task's comment. The lead is our own Markdown. A patch, if given, is shown as far as it fits.
func Status(lead string, r coding.Result, patch string) string {
	blocks := []string{markdown.Line(Standing(r)), lead}
	if r.Failure != nil && r.After != "" {
		blocks = append(blocks, "Its last step: "+markdown.Code(details[1].clip(r.After)))
	}
	if r.Status == coding.Quarantined {
		return join(append(blocks, Attention(r)[0].markdown(details[0]))...)
	}
	var text string
	for _, level := range details {
		parts := slices.Concat(blocks, []string{markdown.Prose(level.clip(r.Description.Summary)), sections(append(Attention(r), Checks(r)), level)})
		for _, check := range r.Checks {
			if !check.Passed && !check.Stale && check.Required {
				parts = append(parts, folded("Output of a failed check", markdown.Excerpt(level.clip(check.Output))))
			}
		}
		if text = join(append(parts, folded("Changes by role", sections(ByRole(r), level)))...); len(text) < MostBytes/2 {
			break
		}
	}
	if patch == "" {
		return text
	}
	title, shown := "The patch", markdown.Split(markdown.Excerpt(patch), max(MostBytes-len(text), MostBytes/10))
	if len(shown) > 1 {
		title = "The patch's beginning; everyline runs show has all of it"
	}
	return join(text, folded(title, shown[0]))
}

// active is what GitHub or a CI service would act on in a title: a reference, a mention, an address or "[skip ci]".
var active = regexp.MustCompile(`(?i)#(\d)|GH-(\d)|@(\w)|https?://|[\[\]]|\*{3}|[\p{Cc}\p{Cf}]`)

// Title makes the model's words safe as a pull request's title and a commit's subject, where there is no Markdown.
func Title(written string) string {
	const most = 120
	title := []rune(strings.Join(strings.Fields(active.ReplaceAllString(written, " $1$2$3")), " "))
	return string(title[:min(len(title), most)])
}
