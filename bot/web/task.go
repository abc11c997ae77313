package web

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"everyline/agents/coding"
	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
)

// tone is a CSS class that says how something went.
type tone string

const (
	good    tone = "good"
	bad     tone = "bad"
	wary    tone = "wary"
	busy    tone = "busy"
	neutral tone = "neutral"
)

// state is a task's status or outcome, in a word or two.
type state struct {
	Word string
	Tone tone
}

var states = map[string]state{
	string(report.Approve): {"Approved", good}, string(report.RequestChanges): {"Changes requested", bad},
	string(task.Delivered): {"Delivered", good}, string(task.Awaiting): {"Held for approval", wary}, string(task.Done): {"Done", good},
	string(task.Refused): {"Refused", wary}, string(task.Failed): {"Failed", bad}, string(task.Stopped): {"Stopped", neutral}, string(task.Ignored): {"Ignored", neutral},
	string(coding.Empty): {"No change", neutral},
	string(coding.Ready): {"Ready", good}, string(coding.Incomplete): {"Incomplete", wary}, string(coding.Quarantined): {"Quarantined", bad},
	string(ledger.Queued): {"Queued", busy}, string(ledger.Running): {"Running", busy}, string(ledger.Waiting): {"Waiting", busy},
	string(ledger.Interrupted): {"Interrupted", wary},
}

func stateOf(t ledger.Task) state {
	name := cmp.Or(string(t.Outcome), string(t.Status))
	return cmp.Or(states[name], state{capital(name), neutral})
}

func capital(name string) string {
	name = strings.ReplaceAll(name, "_", " ")
	return strings.ToUpper(name[:min(1, len(name))]) + name[min(1, len(name)):]
}

// subjectOf shortens a checkout's path to its name.
func subjectOf(t ledger.Task) string {
	if filepath.IsAbs(string(t.Subject)) {
		return digest.Visible(filepath.Base(string(t.Subject)))
	}
	return digest.Visible(cmp.Or(string(t.Subject), t.Repo, string(t.Tenant)))
}

// heading is what stands over every page of a task.
type heading struct {
	ledger.Task
	Name, About string
	Sender      github.Login
	Spent       string
	Links       []link
	Tabs        []choice
	Gaps        []runs.Gap

	// Headline is the outcome, in a sentence.
	Headline string
	Refusal  *digest.Refusal
	Deed     string // what the task did with its candidate
}

func (v visit) frame(rec *record, current tab) frame {
	t := rec.Task
	h := &heading{Task: t, Name: capital(string(t.Kind)), About: subjectOf(t), Sender: rec.request.Sender, Spent: render.Spent(rec.spent()), Gaps: rec.Gaps}
	for _, page := range []link{{string(rec.mainTab()), ""}, {string(activityTab), "/activity"}, {string(treeTab), "/tree"}} {
		if page.Text != "" {
			h.Tabs = append(h.Tabs, choice{link{page.Text, v.root + pageOf(t.ID) + page.URL}, page.Text == string(current)})
		}
	}
	if pull := rec.request.Pull; pull.Number != 0 {
		// GitHub sends an issue's address on to the pull request of that number.
		h.Links = append(h.Links, link{"Open on GitHub", fmt.Sprintf("%s/%s/issues/%d", v.engine.Endpoints.Server, pull.Repo, pull.Number)})
	}
	if rec.Review != nil && v.onGitHub(rec.Review.URL) != "" {
		h.Links = []link{{"Open on GitHub", rec.Review.URL}}
	}
	if number := v.pullOf(rec); number != 0 && number != rec.request.Pull.Number {
		h.Links = append(h.Links, link{fmt.Sprint("Pull request #", number), fmt.Sprintf("%s/%s/pull/%d", v.engine.Endpoints.Server, rec.request.Pull.Repo, number)})
	}
	v.conclude(rec, h)
	f := frame{Title: h.Name + " " + h.About, Task: h}
	if !t.Status.Ended() {
		f.Live = versionOf(t)
	}
	return f
}

// spent is what the task has taken so far.
func (rec *record) spent() report.Usage {
	end := time.Now()
	if rec.Status.Ended() {
		end = rec.Updated
	}
	usage := report.Usage{Usage: rec.Usage, Seconds: end.Sub(rec.Created).Seconds()}
	if rec.Review != nil {
		usage.Cost = rec.Review.Usage.Cost
	} else if rec.Candidate != nil && rec.Candidate.Task == rec.ID {
		usage.Cost = rec.Candidate.Usage.Cost
	}
	return usage
}

func (v visit) conclude(rec *record, h *heading) {
	switch t := rec.Task; {
	case rec.Review != nil && rec.Review.Refusal != nil:
		h.Headline, h.Refusal = "No verdict: "+rec.Review.Refusal.Message, rec.Review.Refusal
	case rec.Review != nil:
		h.Headline = render.Verdict(*rec.Review)
	case rec.Refusal != nil && t.Status.Ended():
		if h.Headline = "Not done: " + v.discreet(t)(rec.Refusal.Message); !rec.withheld {
			h.Refusal = rec.Refusal
		}
	case rec.Candidate != nil:
		if h.Headline, h.Deed = render.Standing(rec.Candidate.Result), rec.deed(); !rec.withheld {
			h.Refusal = rec.Candidate.Failure
		}
	case t.Status == ledger.Waiting:
		h.Headline = fmt.Sprintf("Waiting until %s UTC: %s.", t.WaitUntil.UTC().Format(time.TimeOnly), t.WaitReason)
	case t.Status == ledger.Interrupted:
		h.Headline = "Its process ended before it did."
	case t.StopReason != "":
		h.Headline = "Asked to stop: " + t.StopReason
	case t.Outcome == task.Ignored:
		h.Headline = "Nothing was done: it called for nothing, or its sender has no write access."
	case t.Outcome == task.Failed:
		h.Headline = "It failed, and could not say so. Its activity and the log have the errors."
	}
}

// deed says what the task did with its candidate.
func (rec *record) deed() string {
	switch approval, _ := runs.Latest(task.Approvals, rec.Events); {
	case rec.Outcome == task.Delivered && approval != nil:
		return fmt.Sprintf("The candidate was pushed, as %s approved it.", approval.By)
	case rec.Outcome == task.Delivered:
		return "The candidate was pushed."
	case rec.Outcome == task.Done && rec.Kind == task.KindApply:
		return "The candidate was applied."
	}
	return ""
}

// pullOf returns the pull request that a task's candidate is for or went into, or 0. Like all that the pages learn
// from effects, it is told from what a receipt says, and never from a key.
func (v visit) pullOf(rec *record) int {
	if rec.Candidate == nil || rec.request.Pull.Number == 0 {
		return 0
	}
	for _, e := range rec.Effects {
		comment, address := task.Posting(e)
		if pull, err := v.engine.Endpoints.ParsePull(address, github.Repo{}); err == nil && comment == 0 && pull.Repo.Key() == rec.Repo {
			return pull.Number
		}
	}
	return rec.Candidate.Assignment.Pull
}

// client returns the App's client for a task's repository, or nil if the task or this process is not the App's.
func (v visit) client(rec *record) *github.Client {
	installation := task.InstallationOf(rec.Tenant)
	if v.engine.App == nil || installation == 0 || rec.request.Pull.Number == 0 {
		return nil
	}
	return v.engine.App.Client(installation, rec.request.Pull.Repo)
}

// tab names a page of a task.
type tab string

const (
	candidateTab   tab = "Candidate"
	reviewTab      tab = "Review"
	descriptionTab tab = "Description"
	activityTab    tab = "Activity"
	treeTab        tab = "Tree"
)

// mainTab names the page of what the task is about, if it has one yet.
func (rec *record) mainTab() tab {
	switch {
	case rec.Candidate != nil && rec.Candidate.ID != "":
		return candidateTab
	case rec.Review != nil || rec.Kind == task.KindReview:
		return reviewTab
	case rec.Description != nil:
		return descriptionTab
	}
	return ""
}

func (v visit) overview(rec *record) error {
	switch rec.mainTab() {
	case candidateTab:
		return v.candidate(rec)
	case reviewTab:
		return v.review(rec)
	case descriptionTab:
		return show(v, v.frame(rec, descriptionTab), "described", rec.Description)
	default:
		return v.activity(rec)
	}
}
