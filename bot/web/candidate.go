package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"everyline/agents/coding"
	"everyline/bot/render"
	"everyline/bot/runs"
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
	Attention, Apart []section
	Roles            []role
	Later            *ledger.Task // one that may have superseded it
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

func sectionOf(s render.Section) section {
	shown := section{Title: s.Title, More: max(len(s.Facts)-mostFacts, 0)}
	for _, f := range s.Facts[:len(s.Facts)-shown.More] {
		text, cause, _ := strings.Cut(f.Text, "; after: ")
		shown.Facts = append(shown.Facts, fact{f.Subject, text, cause})
	}
	return shown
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

// apart are the sections that are not about the change itself.
var apart = []string{"Environment", "Left out"}

func (v visit) candidate(rec *record) error {
	c := rec.Candidate
	page := candidatePage{Candidate: c, Quarantined: quarantined(c.Result), View: v.viewOptions(), Patch: v.root + pageOf(rec.ID) + "/patch"}
	sections := render.Attention(c.Result)
	if page.Quarantined {
		sections = sections[:min(len(sections), 1)]
	} else {
		sections, page.Roles = slices.Concat(doubts(c.Result), sections), v.roles(rec)
	}
	for _, s := range sections {
		if slices.Contains(apart, s.Title) {
			page.Apart = append(page.Apart, sectionOf(s))
		} else {
			page.Attention = append(page.Attention, sectionOf(s))
		}
	}
	if v.pullOf(rec) != 0 && v.client(rec) != nil {
		page.Comments = v.root + pageOf(rec.ID) + "/comments"
	}
	var err error
	if page.Later, err = v.successor(rec.Task); err != nil {
		return err
	}
	switch {
	case c.Status != coding.Ready || page.Quarantined || !rec.undelivered():
	case rec.inCheckout():
		page.Command, page.Where = "everyline apply "+string(c.ID), "To take it, run this in "+digest.Visible(rec.Repo)
	case v.Login != "":
		page.Approve = v.action(rec, "approve", "Approve and push", "")
	default:
		page.Command, page.Where = "agent:approve "+string(c.ID), "To push it, comment on GitHub"
	}
	return show(v, v.frame(rec, "Candidate"), "candidate", page)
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

func (v visit) roles(rec *record) []role {
	c, files := rec.Candidate, map[string]*changedFile{}
	for _, change := range c.Changes {
		files[change.Path.String()] = &changedFile{Change: change, URL: v.fileURL(rec, change.Path)}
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

// successor returns the latest later task that made or delivered a candidate for the same issue.
func (v visit) successor(t ledger.Task) (*ledger.Task, error) {
	if t.Tenant == "" {
		return nil, nil // in a checkout, any candidate can be applied
	}
	later, err := v.engine.Ledger.List(v.ctx(), ledger.Filter{Subject: t.Subject, Tenant: t.Tenant, After: t.ID, Limit: 200})
	sealed := []ledger.Outcome{task.Delivered, task.Awaiting, ledger.Outcome(coding.Incomplete), ledger.Outcome(coding.Quarantined)}
	for _, next := range later {
		if slices.Contains(sealed, next.Outcome) && next.World == t.World {
			return &next, nil
		}
	}
	return nil, err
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

// contents returns what a candidate holds. The task that releases one has it from the task that made it.
func (v visit) contents(rec *record) (task.Contents, error) {
	c, err := rec.shownCandidate()
	if err != nil {
		return task.Contents{}, err
	}
	return rec.contents.get(func() (task.Contents, error) {
		events := rec.Events
		if c.Task != rec.ID {
			if maker, err := v.engine.Ledger.History(v.ctx(), c.Task); err == nil && maker.Task.Repo == rec.Repo {
				events = slices.Concat(maker.Events, events)
			}
		}
		// A task can hold the contents of another candidate, which may be a quarantined one.
		own := slices.DeleteFunc(slices.Clone(events), func(e ledger.Event) bool { return !strings.HasSuffix(string(e.Key), "/"+string(c.ID)) })
		contents, err := runs.Latest(task.CandidateContents, own)
		if contents == nil {
			return task.Contents{}, cmp.Or[error](err, &problem{Status: http.StatusGone, Title: "Not kept", Text: "The ledger no longer has this candidate's contents."})
		}
		return *contents, nil
	})
}

func (v visit) patch(rec *record) error {
	contents, err := v.contents(rec)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	v.w.Header().Set("Content-Disposition", `inline; filename="`+string(rec.Candidate.ID)+`.patch"`)
	v.w.Header().Set("Content-Security-Policy", contentPolicy+"; sandbox")
	_, _ = v.w.Write(contents.Patch)
	return nil
}
