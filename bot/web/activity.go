package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"everyline/agents"
	"everyline/agents/coding"
	"everyline/agents/llm"
	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
)

// mostSteps is how many steps one page lists.
const mostSteps = 200

type activityPage struct {
	Task  ledger.Task
	Usage llm.Usage
	// Inherited is what earlier tasks of the tree had spent of the same budget, and Used includes it.
	Inherited, Used ledger.Tokens
	Goal            []coding.Item
	Steps           []step
	Earlier         string // the address of the steps before these
	Withheld        bool
	Digests         []digest.Report
	Effects         []effect
}

// step is one line of a task's path.
type step struct {
	Seq                int64
	At                 time.Time
	Tone               tone
	Label, Text, Aside string
	Code               bool   // Text is a command or a path
	More               string // the address of its details
}

type effect struct {
	ledger.EffectState
	URL      string
	Failures []string
}

func (v visit) activity(rec *record) error {
	page := activityPage{Task: rec.Task, Usage: rec.Usage, Digests: rec.Digests, Withheld: rec.withheld}
	if rec.Branch != nil {
		page.Inherited = rec.Branch.Inherited
	}
	page.Used = rec.Spent + page.Inherited
	before, _ := strconv.ParseInt(v.param("before"), 10, 64)
	checkpoints, failures, discreet := len(rec.Checkpoints), map[ledger.Key][]string{}, v.discreet(rec.Task)
	for _, event := range slices.Backward(rec.Events) {
		var failure struct{ Error string }
		if event.Type == ledger.EventFailure && json.Unmarshal(event.Data, &failure) == nil {
			failures[event.Key] = slices.Insert(failures[event.Key], 0, discreet(failure.Error))
		}
		if event.Type == ledger.EventCheckpoint {
			checkpoints--
		}
		switch {
		case before > 0 && event.Seq >= before || page.Earlier != "":
		case len(page.Steps) == mostSteps:
			page.Earlier = fmt.Sprintf("%s%s/activity?before=%d", v.root, pageOf(rec.ID), event.Seq+1)
		case event.Type == ledger.EventCheckpoint:
			c := rec.Checkpoints[checkpoints]
			page.Steps = append(page.Steps, step{Seq: event.Seq, At: event.At, Tone: neutral, Label: string(c.Edge), Text: v.line(c.Reason)})
		default:
			if s := v.stepOf(rec, event); s.Label != "" {
				s.Seq, s.At = event.Seq, event.At
				page.Steps = append(page.Steps, s)
			}
		}
	}
	slices.Reverse(page.Steps)
	effects, err := v.readableEffects(rec.Effects)
	if err != nil {
		return err
	}
	for _, e := range effects {
		_, address := task.Posting(e)
		shown := effect{EffectState: e, URL: v.onGitHub(cmp.Or(address, e.Detail))}
		if e.Task == rec.ID {
			shown.Failures = failures[e.Key]
		}
		page.Effects = append(page.Effects, shown)
	}
	assignment, err := runs.Latest(task.Assignments, rec.Events)
	if err != nil {
		return err
	}
	if assignment != nil && !rec.withheld {
		page.Goal = assignment.Goal.Items
	}
	return show(v, v.frame(rec, activityTab), "activity", page)
}

// stepOf words an event. One that a reader has no use for gets no label.
func (v visit) stepOf(rec *record, event ledger.Event) step {
	more := fmt.Sprintf("%s%s/steps/%d", v.root, pageOf(rec.ID), event.Seq)
	if event.Gap != nil && event.Class == ledger.Transcript {
		return step{Tone: neutral, Label: "conversation", Text: "not kept (" + string(event.Gap.Why) + ")"}
	}
	if turn := valueOf(task.Turns, event); turn != nil && len(turn.Exchange) > 0 {
		if rec.withheld {
			return step{Tone: busy, Label: "turn", Text: "withheld"}
		}
		return v.turnStep(*turn, more)
	}
	if r := valueOf(task.Receipts, event); r != nil && !rec.withheld {
		s := step{Tone: busy, Label: "conversation", Text: v.line(r.Label), Aside: humanize.Comma(r.Usage.Total()) + " tokens", More: more}
		if r.Divided {
			s.Aside, s.More = "too much at once; divided", ""
		} else if r.Reused {
			s.Aside = "reused"
		}
		return s
	}
	if setback := valueOf(task.Setbacks, event); setback != nil {
		return step{Tone: bad, Label: "error", Text: v.line(v.discreet(rec.Task)(setback.Error))}
	}
	if approval := valueOf(task.Approvals, event); approval != nil {
		return step{Tone: good, Label: "approval", Text: fmt.Sprintf("%s approved candidate %s", approval.By, approval.Candidate)}
	}
	if event.Type == ledger.EventReceipt {
		if at := slices.IndexFunc(rec.Effects, func(e ledger.EffectState) bool { return e.Key == event.Key && (e.Task == rec.ID || e.Shared) }); at >= 0 {
			return step{Tone: good, Label: "sent", Text: rec.Effects[at].Kind}
		}
	}
	return step{}
}

func (v visit) turnStep(turn coding.Turn, more string) step {
	said := turn.Exchange[0]
	s := step{Tone: busy, Label: "said", Aside: fmt.Sprintf("%.1fs", turn.Seconds), More: more}
	if len(said.Calls) == 0 {
		s.Text = v.line(said.Text)
		return s
	}
	s.Label, s.Text, s.Code = v.line(said.Calls[0].Name), v.line(gist(said.Calls[0].Arguments)), true
	if strings.HasPrefix(s.Label, "submit_") {
		s.Label, s.Code = "submit", false
	}
	if len(said.Calls) > 1 {
		s.Aside = digest.Count(len(said.Calls)-1, "more call") + " · " + s.Aside
	}
	if slices.ContainsFunc(turn.Checks, func(c coding.Check) bool { return !c.Passed }) {
		s.Tone, s.Aside = bad, "failed · "+s.Aside
	}
	return s
}

// gist returns the argument that says most about a call.
func gist(text string) string {
	arguments := argumentsOf(text)
	return cmp.Or(arguments["command"], arguments["pattern"], arguments["path"], arguments["title"])
}

// argumentsOf decodes a call's arguments, since JSON's escapes would keep a secret from being recognized.
func argumentsOf(text string) map[string]string {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &members) != nil {
		return map[string]string{"arguments": text}
	}
	arguments := map[string]string{}
	for name, raw := range members {
		var value string
		if json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
		arguments[name] = value
	}
	return arguments
}

// utterance is one part of an exchange with the model.
type utterance struct {
	Name, Text string
	Prose      bool
}

func called(tool, arguments string) []utterance {
	var parts []utterance
	decoded := argumentsOf(arguments)
	for _, name := range slices.Sorted(maps.Keys(decoded)) {
		parts = append(parts, utterance{Name: tool + " · " + name, Text: decoded[name]})
	}
	return parts
}

func exchanged(exchange agents.Exchange) []utterance {
	var parts []utterance
	for i, message := range exchange {
		if i > 0 {
			parts = append(parts, utterance{Name: "result", Text: message.Text})
			continue
		}
		parts = append(parts, utterance{Text: message.Text, Prose: true})
		for _, call := range message.Calls {
			parts = append(parts, called(call.Name, call.Arguments)...)
		}
	}
	return parts
}

func conversed(r agents.Receipt) []utterance {
	var paths []string
	for _, path := range r.Paths {
		paths = append(paths, path.String())
	}
	parts := []utterance{{Name: "read", Text: strings.Join(paths, "\n")}}
	for _, turn := range r.Turns {
		parts = append(parts, utterance{Text: turn.Text, Prose: true})
		for _, s := range turn.Steps {
			if !strings.HasPrefix(s.Tool, "submit_") {
				parts = append(parts, called(s.Tool, s.Arguments)...)
			}
		}
	}
	return append(parts, called("submitted", string(r.Submission))...)
}

var errQuarantined = &problem{Status: http.StatusForbidden, Title: "Quarantined", Text: "The candidate seems to hold a secret, and is not shown."}

// step shows what was said in one turn or conversation.
func (v visit) step(rec *record) error {
	seq, err := strconv.Atoi(v.r.PathValue("seq"))
	if err != nil || seq < 1 || seq > len(rec.Events) {
		return errNotFound
	}
	if rec.withheld {
		return errQuarantined
	}
	if rec.Events[seq-1].Gap != nil {
		return errNotKept
	}
	var parts []utterance
	if turn := valueOf(task.Turns, rec.Events[seq-1]); turn != nil {
		parts = exchanged(turn.Exchange)
	} else if receipt := valueOf(task.Receipts, rec.Events[seq-1]); receipt != nil {
		parts = conversed(*receipt)
	} else {
		return errNotFound
	}
	return show(v, v.frame(rec, activityTab), "step", slices.DeleteFunc(parts, func(u utterance) bool { return u.Text == "" || u.Text == "[]" }))
}
