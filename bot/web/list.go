package web

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"everyline/bot/task"
	"everyline/ledger"
)

const (
	tasksPerPage = 50
	// mostScanned is how many tasks are looked at for one page. A cursor past them would name a task of someone else's.
	mostScanned = 5000
)

type listPage struct {
	Tasks          []ledger.Task
	Filters, Rarer []field
	Narrowed, All  bool
	RarerInUse     bool
	Queued         int64
	QueuedOrMore   bool
	Older          string
	GaveUp         bool
}

// field is one filter: a choice if it has options, and otherwise text.
type field struct {
	Name, Label, Value string
	Options            []string
}

func (v visit) filter() ledger.Filter {
	get := func(name string) string { return strings.TrimSpace(v.param(name)) }
	f := ledger.Filter{
		Repo: get("repo"), Status: ledger.Status(get("status")), Outcome: ledger.Outcome(get("outcome")), World: ledger.World(get("world")),
		Goal: get("goal"), Model: get("model"), Artifact: get("artifact"), PolicyOutcome: get("policy"),
		Effect: ledger.Key(get("effect")), EffectState: ledger.State(get("effect-state")),
	}
	if !filepath.IsAbs(f.Repo) {
		f.Repo = strings.ToLower(f.Repo)
	}
	if strings.Contains(f.Repo, "#") {
		f.Repo, f.Subject = "", ledger.Subject(f.Repo)
	}
	return f
}

func (v visit) fields() (common, rarer []field) {
	statuses := []string{string(ledger.Queued), string(ledger.Running), string(ledger.Waiting), string(ledger.Interrupted)}
	outcomes := slices.DeleteFunc(slices.Sorted(maps.Keys(states)), func(name string) bool { return slices.Contains(statuses, name) })
	of := func(name, label string, options ...string) field { return field{name, label, v.param(name), options} }
	return []field{
			of("repo", "owner/name, or owner/name#12"), of("status", "Any status", append(statuses, string(ledger.Done))...),
			of("outcome", "Any outcome", outcomes...), of("world", "Any world", string(ledger.Live), string(ledger.Fixture)),
		}, []field{
			of("model", "Model"), of("goal", "Goal's hash"), of("artifact", "Candidate or tree"), of("policy", "Policy outcome"), of("effect", "Effect's key"),
			of("effect-state", "Any effect state", string(ledger.Unknown), string(ledger.Rejected), string(ledger.Confirmed)),
		}
}

// tasks lists the tasks that the visitor may read.
func (v visit) tasks() error {
	filter := v.filter()
	page := listPage{All: v.param("all") != "", Narrowed: filter != ledger.Filter{}}
	page.Filters, page.Rarer = v.fields()
	page.RarerInUse = slices.ContainsFunc(page.Rarer, func(f field) bool { return f.Value != "" })
	filter.Before, filter.Limit = ledger.TaskID(v.param("before")), 2*tasksPerPage
	for scanned := 0; len(page.Tasks) <= tasksPerPage && !page.GaveUp; {
		batch, err := v.engine.Ledger.List(v.ctx(), filter)
		if err != nil {
			return err
		}
		for _, t := range v.readable(batch) {
			if t.Outcome != task.Ignored || page.All {
				page.Tasks = append(page.Tasks, t)
			}
		}
		if len(batch) < filter.Limit {
			break
		}
		filter.Before, scanned = batch[len(batch)-1].ID, scanned+len(batch)
		page.GaveUp = scanned >= mostScanned && len(page.Tasks) <= tasksPerPage
	}
	if len(page.Tasks) > tasksPerPage {
		page.Tasks = page.Tasks[:tasksPerPage]
		page.Older = v.with("before", string(page.Tasks[tasksPerPage-1].ID))
	}
	// That a named repository has so many tasks is not for everyone to know.
	page.GaveUp = page.GaveUp && filter.Repo == "" && filter.Subject == ""
	var err error
	if page.Queued, page.QueuedOrMore, err = v.depth(); err != nil {
		return err
	}
	return show(v, frame{Title: "Tasks", Live: "list"}, "list", page)
}

// depth counts the tasks on the queue: for someone who signed in, only those that they may read.
func (v visit) depth() (n int64, orMore bool, err error) {
	if !v.signedIn() {
		work, noWork := v.engine.Ledger.Depth(v.ctx(), ledger.Work)
		control, noControl := v.engine.Ledger.Depth(v.ctx(), ledger.Control)
		return work + control, false, errors.Join(noWork, noControl)
	}
	unfinished, err := v.engine.Ledger.List(v.ctx(), ledger.Filter{Unfinished: true, World: ledger.Live, Limit: mostScanned})
	for _, t := range v.readable(unfinished) {
		if !t.Status.Ended() {
			n++
		}
	}
	return n, n > 0 && len(unfinished) == mostScanned, err
}
