package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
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
	string(task.Delivered): {"Delivered", good}, string(task.Awaiting): {"Awaiting approval", wary}, string(task.Done): {"Done", good},
	string(task.Refused): {"Refused", wary}, string(task.Failed): {"Failed", bad},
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
	Told     string // the Markdown in which a refusal was posted
}

func (v visit) frame(rec *record, tab string) frame {
	t := rec.Task
	h := &heading{Task: t, Name: capital(string(t.Kind)), About: subjectOf(t), Sender: rec.request.Sender, Spent: render.Spent(rec.spent()), Gaps: rec.Gaps}
	for _, page := range []link{{rec.mainTab(), ""}, {"Activity", "/activity"}, {"Tree", "/tree"}} {
		if page.Text != "" {
			h.Tabs = append(h.Tabs, choice{link{page.Text, v.root + pageOf(t.ID) + page.URL}, page.Text == tab})
		}
	}
	if pull := rec.request.Pull; pull.Number != 0 {
		// GitHub sends an issue's address on to the pull request of that number.
		h.Links = append(h.Links, link{"Open on GitHub", fmt.Sprintf("%s/%s/issues/%d", v.engine.Endpoints.Server, pull.Repo, pull.Number)})
	}
	if rec.Review != nil && v.onGitHub(rec.Review.URL) != "" {
		h.Links = []link{{"Open on GitHub", rec.Review.URL}}
	}
	if address := v.onGitHub(rec.receipt("pull").URL); address != "" {
		h.Links = append(h.Links, link{"The pull request", address})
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
	case rec.Candidate != nil:
		if h.Headline = render.Standing(rec.Candidate.Result); !quarantined(rec.Candidate.Result) {
			h.Refusal = rec.Candidate.Failure
		}
		if t.Outcome == task.Refused {
			h.Told = v.told(rec)
		}
	case t.Status == ledger.Waiting:
		h.Headline = fmt.Sprintf("Waiting until %s UTC: %s.", t.WaitUntil.UTC().Format(time.TimeOnly), t.WaitReason)
	case t.Status == ledger.Interrupted:
		h.Headline = "Its process ended before it did."
	case t.StopReason != "":
		h.Headline = "Asked to stop: " + t.StopReason
	case t.Outcome == task.Ignored:
		h.Headline = "Nothing was done: it called for nothing, or its sender has no write access."
	case t.Outcome == task.Refused:
		h.Told = v.told(rec)
	case t.Outcome == task.Delivered:
		h.Headline = "The candidate was pushed."
	}
}

// posting is what an effect's receipt says of where it can be seen.
type posting struct {
	ID  github.CommentID `json:"id"`
	URL string           `json:"url"`
}

func postingOf(effect ledger.EffectState) (p posting) {
	if json.Unmarshal(effect.Receipt, &p.URL) != nil {
		_ = json.Unmarshal(effect.Receipt, &p) // other receipts name no place
	}
	return p
}

func (rec *record) receipt(key ledger.Key) posting {
	at := slices.IndexFunc(rec.Effects, func(e ledger.EffectState) bool { return e.Key == key && (e.Task == rec.ID || e.Shared) })
	if at < 0 {
		return posting{}
	}
	return postingOf(rec.Effects[at])
}

var marker = regexp.MustCompile(`<!--.*?-->`)

// told says why a task was refused: as it said in a comment, or else by the write that failed.
func (v visit) told(rec *record) string {
	if posted := v.postedRefusal(rec); posted != "" {
		return posted
	}
	for _, e := range rec.Effects {
		if e.Task == rec.ID && e.State == ledger.Rejected {
			return fmt.Sprintf("The %s failed: %s.", e.Kind, strings.TrimSuffix(e.Error, "."))
		}
	}
	if rec.request.Pull.Number == 0 {
		return "It was refused."
	}
	return "It was refused. Its comment on GitHub says why."
}

// postedRefusal returns the comment in which a command was refused, if it can be read.
func (v visit) postedRefusal(rec *record) string {
	client, posted := v.client(rec), rec.receipt("refusal/1")
	if rec.Kind == task.KindCode && rec.Candidate == nil {
		posted = rec.receipt("status")
	}
	if client == nil || posted.ID == 0 {
		return ""
	}
	told, _ := rec.refusal.get(func() (string, error) {
		comments, err := client.Comments(v.ctx(), rec.request.Pull.Number)
		for _, comment := range comments {
			if comment.ID == posted.ID {
				return marker.ReplaceAllString(comment.Body, ""), nil
			}
		}
		return "", err
	})
	return told
}

// client returns the App's client for a task's repository, or nil if the task or this process is not the App's.
func (v visit) client(rec *record) *github.Client {
	if v.engine.App == nil || rec.request.Installation == 0 || rec.request.Pull.Repo.Key() != rec.Repo {
		return nil
	}
	return v.engine.App.Client(rec.request.Installation, rec.request.Pull.Repo)
}

// mainTab names the page of what the task is about, if it has one yet.
func (rec *record) mainTab() string {
	switch {
	case rec.Candidate != nil && rec.Candidate.ID != "":
		return "Candidate"
	case rec.Review != nil || rec.Kind == task.KindReview:
		return "Review"
	case rec.Description != nil:
		return "Description"
	}
	return ""
}

func (v visit) overview(rec *record) error {
	switch tab := rec.mainTab(); tab {
	case "Candidate":
		return v.candidate(rec)
	case "Review":
		return v.review(rec)
	case "Description":
		return show(v, v.frame(rec, tab), "described", rec.Description)
	}
	return v.activity(rec)
}
