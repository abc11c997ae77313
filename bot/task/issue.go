package task

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"everyline/agents/coding"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/bot/render/markdown"
	"everyline/digest"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

// The outcomes of coding on GitHub, besides a candidate's status.
const (
	Delivered ledger.Outcome = "delivered"
	Awaiting  ledger.Outcome = "awaiting_approval"
)

// Approval is a person's word on one candidate.
type Approval struct {
	Candidate snapshot.ID     `json:"candidate"`
	Tree      digest.ObjectID `json:"tree"`
	By        github.Login    `json:"by"`
}

// Approvals holds the approval that a task acts on. It is never published: no other task can use it.
var Approvals = ledger.NewTopic[Approval]("coding.approval")

// project opens an assignment's base. The caller must close that.
func (w *postingWorld) project(ctx context.Context, a Assignment) (*coding.Project, error) {
	repo, err := w.mirror(ctx, w.github, a.Base, a.Trusted)
	if err != nil {
		return nil, err
	}
	return w.projectIn(ctx, repo, a)
}

// codeIssue takes a request for code as far as a pull request, and keeps its status comment current.
func (w *postingWorld) codeIssue(ctx context.Context, abandon *digest.Refusal) (ledger.Outcome, error) {
	status, err := w.commentPart(ctx, w.conversation(), "status", fmt.Sprintf("Working on this, as %s. `agent:stop` stops it.", w.taskLink(w.id())))
	if err != nil {
		return Failed, err
	}
	outcome, err := Refused, error(abandon)
	if !w.parked() {
		outcome, err = w.codeAndOffer(ctx, status, abandon)
	}
	refusal := cmp.Or(refusalOf(err), abandon)
	if err == nil || refusal == nil {
		return outcome, err
	}
	c, _, unreadable := last(Candidates, w.run.Events())
	if url, err := w.arrived(ctx, c); err != nil || unreadable != nil {
		return Failed, cmp.Or(err, unreadable)
	} else if url != "" {
		return w.tell(ctx, c, status, url, nil)
	}
	return w.refuse(ctx, refusal), w.showStatus(ctx, status, render.Refusal("No change was made", refusal)+"\n\n"+render.Footer(w.usage(), w.taskLink(w.id())))
}

func (w *postingWorld) codeAndOffer(ctx context.Context, status posted, abandon *digest.Refusal) (ledger.Outcome, error) {
	var a Assignment
	err := w.stoppable(ctx, func(ctx context.Context) error {
		if err := w.missedCallOff(ctx); err != nil {
			return err
		}
		issue, pull, err := w.workOn(ctx)
		if err == nil {
			a, err = w.assign(ctx, func() (Assignment, error) { return w.assignment(ctx, issue, pull) })
		}
		return err
	})
	if err != nil {
		return Failed, err
	}
	c, sealed, err := last(Candidates, w.run.Events())
	if err == nil && !sealed {
		c, err = w.codeOn(ctx, a, abandon)
	}
	if err != nil {
		return Failed, err
	}
	return w.offer(ctx, c, status, abandon)
}

func (w *postingWorld) codeOn(ctx context.Context, a Assignment, abandon *digest.Refusal) (Candidate, error) {
	project, err := w.project(ctx, a)
	if err != nil {
		return Candidate{}, err
	}
	defer project.Base.Close()
	if w.forgetful() && project.Settings.Coding.Approval.Needed(a.Outside) {
		return Candidate{}, needsLedger("waiting for approval (coding.approval)")
	}
	if w.run.Deferrals() > 0 && abandon == nil {
		w.showWait(ctx, "Working on this again.")
	}
	return w.code(ctx, project, a, abandon)
}

// showWait says in a coding task's status comment what it is waiting for. Nothing depends on it.
func (w *postingWorld) showWait(ctx context.Context, text string) {
	if status, found, _ := ledger.Reconcile(ctx, w.run, ledger.Effect[posted]{Key: "status"}); found {
		_ = w.showStatus(ctx, status, fmt.Sprintf("%s This is %s; `agent:stop` stops it.", text, w.taskLink(w.id())))
	}
}

// showStatus rewrites a status comment, or posts another if someone has deleted it.
func (w *postingWorld) showStatus(ctx context.Context, status posted, text string) error {
	text = w.hide(text)
	key, place := ledger.Key(fmt.Sprintf("status/%d", len(w.run.Events()))), ledger.Key(fmt.Sprintf("comment/%s/%d", w.host(), status.ID))
	err := w.write(ctx, key, "edit comment", status.URL, func(ctx context.Context) error {
		return overwrite(ctx, w.job, place, w.mark(text, "status"), func(ctx context.Context, body string, _ *string) error {
			return w.github.EditComment(ctx, status.ID, body)
		})
	})
	if github.IsNotFound(err) {
		return w.comment(ctx, w.conversation(), "status/"+render.Fingerprint(text), text)
	}
	return err
}

// offer delivers a candidate if nothing stands in the way, and says where it stands.
func (w *postingWorld) offer(ctx context.Context, c Candidate, status posted, abandon *digest.Refusal) (ledger.Outcome, error) {
	var url string
	var err error
	for moves := 0; ; moves++ {
		if c.ID != "" || c.Assignment.Held {
			err = lines.Publish(ctx, w.run, ledger.Key(c.Assignment.Line), line{Latest: c.ID, Comment: status})
		}
		if err != nil || c.Status != coding.Ready {
			break
		}
		if url, err = w.deliver(ctx, c, abandon); !moved(err) || c.Assignment.Branch == "" || moves == maxRevisions {
			break
		}
		if c, err = w.followBranch(ctx, c); err != nil {
			break
		}
	}
	refusal := cmp.Or(refusalOf(err), abandon)
	switch {
	case err == nil:
		return w.tell(ctx, c, status, url, nil)
	case refusal == nil:
		return Failed, err
	}
	if url, err = w.arrived(ctx, c); err != nil {
		return Failed, err
	}
	return w.tell(ctx, c, status, url, refusal)
}

// tell says in the status comment where a candidate stands: in the pull request at url, or else why not.
func (w *postingWorld) tell(ctx context.Context, c Candidate, status posted, url string, refusal *digest.Refusal) (_ ledger.Outcome, err error) {
	outcome, lead := ledger.Outcome(c.Status), ""
	again := fmt.Sprintf("`agent:coding` with further instructions goes on from candidate %s; `agent:coding --fresh` starts over.", c.ID)
	retry := fmt.Sprintf("It is kept: `agent:approve %s` tries again.", c.ID)
	release := fmt.Sprintf("If a hit is no secret, comment `agent:release %s` and the hit's id.", c.ID)
	if w.forgetful() {
		again, retry, release = "A job without REDIS_URL keeps no candidate; `agent:coding` starts over.", "", ""
	}
	switch {
	case url != "":
		outcome, lead = Delivered, fmt.Sprintf("It is in [the pull request](%s).", url)
		if err := lines.Publish(ctx, w.run, ledger.Key(c.Assignment.Line), line{c.ID, true, status}); err != nil {
			return Failed, err
		}
	case refusal == errUnapproved:
		outcome, lead = Awaiting, fmt.Sprintf("Nothing is pushed until someone with write access comments `agent:approve %s`. %s", c.ID, again)
	case refusal != nil:
		outcome, lead = w.refuse(ctx, refusal), render.Refusal("It was not delivered", refusal)+"\n\n"+cmp.Or(retry, again)
	case c.Status == coding.Quarantined:
		lead = fmt.Sprintf("It is neither pushed nor shown. %s %s", release, again)
	case c.Status == coding.Incomplete && c.ID != "":
		lead = fmt.Sprintf("Nothing was pushed. %s %s", markdown.Line(c.Failure.Remedy), again)
	case c.Status == coding.Incomplete:
		lead = markdown.Line(c.Failure.Remedy)
	}
	var contents Contents
	if url == "" && c.ID != "" {
		if contents, _, err = CandidateContents.Latest(ctx, w.run, candidateKey(c.Assignment.Line, c.ID)); err != nil {
			return Failed, err
		}
	}
	return outcome, w.showStatus(ctx, status, render.Status(lead, c.Result, string(contents.Patch))+"\n\n"+render.Footer(c.Usage, w.taskLink(c.Task)))
}

// named returns the candidate that a command names, and the rest of its words. Only an issue's latest can be named.
func (w *postingWorld) named(ctx context.Context) (Candidate, line, []string, error) {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(w.request.Text, "`", " ")))
	if len(words) == 0 {
		return Candidate{}, line{}, nil, usage("no candidate was named", "Copy its id from the status comment.")
	}
	issue, _, err := w.workOn(ctx)
	if err != nil {
		return Candidate{}, line{}, nil, err
	}
	state, _, err := lines.Latest(ctx, w.run, ledger.Key(w.scopeOf(issue)))
	if err != nil {
		return Candidate{}, state, nil, err
	}
	// An earlier worker of this task may have got further: to a descendant, or to the delivery.
	c, begun, err := last(Candidates, w.run.Events())
	if begun || err != nil {
		return c, state, words[1:], err
	}
	c, err = w.recall(ctx, w.scopeOf(issue), snapshot.ID(strings.TrimRight(words[0], ".,")))
	switch _, approved, _ := last(Approvals, w.run.Events()); {
	case err != nil:
	case c.ID != state.Latest:
		err = usage("that candidate has been superseded", "Look at the latest one, and name that.")
	case state.Delivered && !approved:
		err = usage("that candidate has been delivered", "Go on in its pull request.")
	default:
		err = w.takeUp(ctx, c)
	}
	return c, state, words[1:], err
}

func (w *postingWorld) approve(ctx context.Context, abandon *digest.Refusal) (ledger.Outcome, error) {
	c, state, _, err := w.named(ctx)
	if err != nil {
		return Failed, err
	}
	if _, recorded, _ := last(Approvals, w.run.Events()); !recorded {
		if c.Status != coding.Ready {
			return Failed, usage(fmt.Sprintf("that candidate is %s", c.Status), "Its status comment says what can be done.")
		}
		if _, err := w.run.Checkpoint(ctx, ledger.Continue, "approved by "+string(w.request.Sender), func(in *ledger.Inputs) {
			in.Approval, in.PolicyOutcome = ledger.Approval{By: string(w.request.Sender), Workspace: string(c.Snapshot.Target())}, allowed
		}); err != nil {
			return Failed, err
		}
		if err := Approvals.Record(ctx, w.run, Approval{c.ID, c.Snapshot.Target(), w.request.Sender}); err != nil {
			return Failed, err
		}
	}
	return w.offerAndTell(ctx, c, state, abandon)
}

func (w *postingWorld) release(ctx context.Context, abandon *digest.Refusal) (ledger.Outcome, error) {
	c, state, hits, err := w.named(ctx)
	if _, recorded, _ := last(Candidates, w.run.Events()); err == nil && !recorded {
		if len(hits) == 0 {
			return Failed, usage("no hit was named", "Write the candidate's id, and then the id of each hit that is no secret.")
		}
		if err = c.Release(hits...); err == nil {
			err = Candidates.Publish(ctx, w.run, candidateKey(c.Assignment.Line, c.ID), c)
		}
	}
	if err != nil {
		return Failed, err
	}
	return w.offerAndTell(ctx, c, state, abandon)
}

// revert makes the descendant of a waiting candidate in which one path is as the base has it. It waits for approval too.
func (w *postingWorld) revert(ctx context.Context, abandon *digest.Refusal) (ledger.Outcome, error) {
	c, state, _, err := w.named(ctx)
	if _, recorded, _ := last(Candidates, w.run.Events()); err == nil && !recorded {
		var project *coding.Project
		if project, err = w.project(ctx, c.Assignment); err == nil {
			defer project.Base.Close()
			c.Assignment.Held = true
			c, err = w.reverted(ctx, project, c, w.request.Path)
		}
	}
	if err != nil {
		return Failed, err
	}
	return w.offer(ctx, c, state.Comment, abandon)
}

// offerAndTell is offer for a later command, whose sender is not told of edits to the status comment.
func (w *postingWorld) offerAndTell(ctx context.Context, c Candidate, state line, abandon *digest.Refusal) (ledger.Outcome, error) {
	outcome, err := w.offer(ctx, c, state.Comment, abandon)
	if err == nil && outcome != Delivered {
		err = w.reply(ctx, "pointer", fmt.Sprintf("Nothing was pushed yet; [the status comment](%s) says why.", state.Comment.URL))
	}
	return outcome, err
}
