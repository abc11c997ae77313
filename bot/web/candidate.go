package web

import (
	"errors"
	"fmt"
	"slices"

	"everyline/agents/coding"
	"everyline/agents/secrets"
	"everyline/bot/render"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

const (
	openFiles = 12  // diffs that are unfolded at first
	mostFacts = 100 // of one section
)

type candidatePage struct {
	*task.Candidate
	Quarantined      bool
	Gone             bool // the ledger no longer has its contents
	Attention, Apart []section
	Roles            []role
	Kept             []changedFile // its evidence
	Fate             task.Fate
	Later            ledger.TaskID // the task that delivered or superseded it, if the visitor may read that
	Approve          *action
	Command, Where   string // what to type in the button's place
	Patch, Comments  string
	View             viewOptions
}

type section struct {
	Title string
	Facts []fact
	More  int
}

// fact has the command that caused it apart, as that can be long.
type fact struct{ Subject, Text, Cause string }

// sectionsOf bounds some sections, and gives a path's first fact the cause of its change.
func sectionsOf(sections []render.Section, causes map[string]string) []section {
	var all []section
	for _, s := range sections {
		shown := section{Title: s.Title, More: max(len(s.Facts)-mostFacts, 0)}
		for _, f := range s.Facts[:len(s.Facts)-shown.More] {
			shown.Facts = append(shown.Facts, fact{f.Subject, f.Text, causes[f.Subject]})
			delete(causes, f.Subject)
		}
		all = append(all, shown)
	}
	return all
}

// factsOf returns what needs attention in a candidate, and what is no part of its change.
func factsOf(r coding.Result) (attention, apart []section) {
	if quarantined(r) {
		return sectionsOf(render.Attention(coding.Result{Hits: r.Hits, Released: r.Released}), nil), nil
	}
	around := coding.Result{Excluded: r.Excluded, EnvironmentChanges: r.EnvironmentChanges, SetupDropped: r.SetupDropped}
	r.Excluded, r.EnvironmentChanges, r.SetupDropped, r.Changes = nil, nil, nil, slices.Clone(r.Changes)
	causes := map[string]string{}
	for i, change := range r.Changes {
		causes[change.Path.String()], r.Changes[i].Cause = change.Cause, ""
	}
	return slices.Concat(sectionsOf(doubts(r), nil), sectionsOf(render.Attention(r), causes)), sectionsOf(render.Attention(around), nil)
}

type role struct {
	Title string
	Files []changedFile
}

type changedFile struct {
	coding.Change
	Text, Rename, URL string
	Unmentioned, Open bool
}

func (v visit) candidate(rec *record) error {
	c := rec.Candidate
	page := candidatePage{Candidate: c, Quarantined: quarantined(c.Result), View: v.viewOptions(), Patch: v.root + pageOf(rec.ID) + "/patch"}
	page.Attention, page.Apart = factsOf(c.Result)
	if err := v.fate(rec, &page); err != nil {
		return err
	}
	if !page.Quarantined {
		_, err := v.contentsEvent(rec)
		if page.Gone = errors.Is(err, errNotKept); err != nil && !page.Gone {
			return err
		}
		page.Roles = v.roles(rec, page.Gone)
		for _, kept := range c.Evidence {
			if kept.New.Exists() && !page.Gone {
				page.Kept = append(page.Kept, changedFile{Change: coding.Change{Item: snapshot.Item{Change: kept}}, URL: v.fileURL(rec, kept.Path)})
			}
		}
	}
	if v.pullOf(rec) != 0 && v.client(rec) != nil && !page.Gone {
		page.Comments = v.root + pageOf(rec.ID) + "/comments"
	}
	switch {
	case page.Quarantined && rec.undelivered() && page.Fate == task.Fate{}:
		page.Command, page.Where = releasing(rec)
	case c.Status != coding.Ready || page.Quarantined || page.Gone:
	case rec.World == ledger.Fixture && rec.Imported.IsZero():
		page.Command, page.Where = "everyline runs promote "+string(rec.ID), "A fixture sends nothing. To make it live, run this in a checkout"
	case !rec.undelivered() || page.Fate != task.Fate{}:
	case rec.inCheckout():
		page.Command, page.Where = "everyline apply "+string(c.ID), "To take it, run this in "+digest.Visible(rec.Repo)
	case v.signedIn():
		page.Approve = v.action(rec, "approve", "Approve and push", "")
	default:
		page.Command, page.Where = "agent:approve "+string(c.ID), "To push it, comment on GitHub"
	}
	return show(v, v.frame(rec, candidateTab), "candidate", page)
}

// releasing returns the command that lets a candidate out of quarantine, if any can, and where to give it.
func releasing(rec *record) (command, where string) {
	c := rec.Candidate
	if slices.ContainsFunc(c.Held(), func(hit secrets.Hit) bool { return hit.Own }) {
		return "", ""
	}
	if rec.inCheckout() {
		return fmt.Sprintf("everyline apply %s --release HIT", c.ID), "If a hit is no secret, put its id in this, and run it in " + digest.Visible(rec.Repo)
	}
	return fmt.Sprintf("agent:release %s HIT", c.ID), "If a hit is no secret, put its id in this, and comment it on GitHub"
}

// fate finds out whether a candidate that its task left undecided has been delivered or superseded since, and where.
func (v visit) fate(rec *record, page *candidatePage) (err error) {
	if !rec.undelivered() {
		return nil
	}
	if page.Fate, err = v.engine.Fate(v.ctx(), *rec.Candidate); err != nil {
		return err
	}
	if page.Fate.Superseded {
		if later, err := v.task(page.Fate.Successor); err == nil {
			page.Later = later.ID
		}
	} else if page.Fate.Delivered {
		tree, err := v.readableTree(rec.ID)
		for _, branch := range tree.Branches {
			if branch.Outcome == task.Delivered {
				page.Later = max(page.Later, branch.ID)
			}
		}
		return err
	}
	return nil
}

// doubts returns where a run failed, and the checks that do not vouch for the candidate.
func doubts(r coding.Result) []render.Section {
	failure, checks := render.Section{Title: "The run did not reach its end"}, render.Checks(r)
	if r.Failure != nil && r.After != "" {
		failure.Facts = []render.Fact{{Subject: r.After, Text: "was its last step"}}
	}
	unproven := render.Section{Title: "Failed and stale checks"}
	for i, check := range r.Checks {
		if check.Stale || !check.Passed {
			unproven.Facts = append(unproven.Facts, checks.Facts[i])
		}
	}
	return slices.DeleteFunc([]render.Section{failure, unproven}, func(s render.Section) bool { return len(s.Facts) == 0 })
}

func (v visit) roles(rec *record, gone bool) []role {
	c, files := rec.Candidate, map[string]*changedFile{}
	for _, change := range c.Changes {
		f := &changedFile{Change: change}
		if files[change.Path.String()] = f; !gone {
			f.URL = v.fileURL(rec, change.Path)
		}
	}
	mark := func(path digest.Path, edit func(*changedFile)) {
		if f := files[path.String()]; f != nil {
			edit(f)
		}
	}
	for _, path := range c.Unmentioned {
		mark(path, func(f *changedFile) { f.Unmentioned = c.Failure == nil })
	}
	for _, rename := range c.Renames {
		mark(rename.From, func(f *changedFile) { f.Rename = renamed(rename) + " to " + rename.To.String() })
		mark(rename.To, func(f *changedFile) { f.Rename = renamed(rename) + " from " + rename.From.String() })
	}
	var roles []role
	opened := 0
	for _, s := range render.ByRole(c.Result) {
		r := role{Title: s.Title}
		for _, fact := range s.Facts {
			f := *files[fact.Subject]
			if f.Text = fact.Text; opened < openFiles && f.Role != snapshot.Generated && f.Kind != digest.Deleted {
				f.Open, opened = true, opened+1
			}
			r.Files = append(r.Files, f)
		}
		roles = append(roles, r)
	}
	return roles
}

func renamed(r snapshot.Rename) string {
	if r.Uncertain {
		return "perhaps renamed"
	}
	return "renamed"
}

// shownCandidate returns the task's candidate, if its contents may be shown.
func (rec *record) shownCandidate() (*task.Candidate, error) {
	switch c := rec.Candidate; {
	case c == nil || c.ID == "":
		return nil, errNotFound
	case quarantined(c.Result):
		return nil, errQuarantined
	}
	return rec.Candidate, nil
}

func (v visit) patch(rec *record) error {
	contents, err := v.contents(rec)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	v.w.Header().Set("Content-Disposition", `inline; filename="`+string(rec.Candidate.ID)+`.patch"`)
	v.w.Header().Set("Content-Security-Policy", contentPolicy+"; sandbox")
	_, _ = v.w.Write(contents.patch)
	return nil
}
