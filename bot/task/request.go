package task

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"everyline/agents/policy"
	"everyline/bot/github"
	"everyline/digest"
	"everyline/ledger"
)

// The kinds of task.
const (
	KindReview   ledger.Kind = "review"
	KindDescribe ledger.Kind = "describe"
	KindCode     ledger.Kind = "code"
	KindApprove  ledger.Kind = "approve"
	KindRelease  ledger.Kind = "release"
	KindRevert   ledger.Kind = "revert"
	KindApply    ledger.Kind = "apply"
	KindMerge    ledger.Kind = "merge"
	KindPromote  ledger.Kind = "promote"
	KindAsk      ledger.Kind = "ask"
	KindDismiss  ledger.Kind = "dismiss"
	KindWaive    ledger.Kind = "waive"
	KindStop     ledger.Kind = "stop"
	KindHelp     ledger.Kind = "help"
	KindChange   ledger.Kind = "pull_event"  // a pull request was opened, pushed to, retargeted or closed
	KindCallOff  ledger.Kind = "call_off"    // an issue was closed, or lost its coding label
	KindRerun    ledger.Kind = "rerun"       // Re-run was pressed on all of a commit's checks
	KindQueue    ledger.Kind = "merge_group" // a merge queue wants the check
)

// The outcomes of a task, besides a review's verdict.
const (
	Done    ledger.Outcome = "done"
	Refused ledger.Outcome = "refused"
	Stopped ledger.Outcome = "stopped"
	Ignored ledger.Outcome = "ignored" // there was nothing to do, or the sender may not ask
	Failed  ledger.Outcome = "failed"  // not even a refusal could be delivered
)

// Request is what a task was asked to do. The ledger stores it.
type Request struct {
	Installation github.InstallationID `json:"installation,omitempty"`
	Pull         github.PullRef        `json:"pull,omitzero"`
	// Sender is who asked, and must have write access. It is empty when the repository's settings asked.
	Sender github.Login `json:"sender,omitempty"`
	Origin *Origin      `json:"origin,omitempty"`
	// Text is the question, the reason, or what was wrong with a command.
	Text   string        `json:"text,omitempty"`
	Effort policy.Effort `json:"effort,omitempty"`
	Fresh  bool          `json:"fresh,omitempty"`
	Rerun  bool          `json:"rerun,omitempty"` // by the button on a check
	// Variation is set in a fixture alone.
	Variation Variation `json:"variation,omitzero"`
	// Head is the commit that an event is about, and Before the one that a push replaced.
	Head   digest.ObjectID `json:"head,omitempty"`
	Before digest.ObjectID `json:"before,omitempty"`
	// Auto marks an event that review.auto answers with a review.
	Auto bool `json:"auto,omitempty"`
	// Opened marks the opening of a pull request, and Actor is who caused the event.
	Opened bool         `json:"opened,omitempty"`
	Actor  github.Login `json:"actor,omitempty"`
	// Describe is the setting that asked for a description; it is empty if a person did.
	Describe policy.When `json:"describe,omitempty"`
	Queue    *Queue      `json:"queue,omitempty"`

	// Moment is when a comment, a review or a change to an issue asked, by GitHub's clock.
	Moment time.Time `json:"moment,omitzero"`

	// For coding: whether the number is a pull request's, the issue as it stood at that moment, and the review that asked.
	OnPull bool            `json:"on_pull,omitempty"`
	Issue  github.Issue    `json:"issue,omitzero"`
	Review github.ReviewID `json:"review,omitempty"`
	// Path is what to revert in the candidate that Text names.
	Path digest.Path `json:"path,omitempty"`
}

// Origin is the comment that gave a command.
type Origin struct {
	Issue   github.PullRef   `json:"issue"` // an issue or a pull request
	Comment github.CommentID `json:"comment"`
	// Thread is the first comment of the review thread that holds it, if one does.
	Thread github.CommentID `json:"thread,omitempty"`
	// Implicit marks a reply without a command, which counts only in a thread of ours.
	Implicit bool `json:"implicit,omitempty"`
}

// Queue is where a merge group stands.
type Queue struct {
	Base    digest.ObjectID `json:"base"`
	BaseRef string          `json:"base_ref"`
	HeadRef string          `json:"head_ref"`
}

// Submit stores a task and queues it, or in a job starts it. A key that was seen before does nothing.
func (e *Engine) Submit(ctx context.Context, key ledger.Key, kind ledger.Kind, r Request) (ledger.Task, bool, error) {
	spec := e.spec(kind, r.Pull.Repo.Key(), subjectOf(r.Pull), r)
	if spec.Key = key; e.Job != nil {
		return e.submitToJob(ctx, spec)
	}
	spec.Tenant = TenantOf(r.Installation)
	return e.Ledger.Submit(ctx, spec)
}

// TenantOf names an installation in the ledger.
func TenantOf(installation github.InstallationID) ledger.Tenant {
	return ledger.Tenant(fmt.Sprint("installation/", installation))
}

func (e *Engine) spec(kind ledger.Kind, repo string, subject ledger.Subject, r Request) ledger.Spec {
	stored, _ := json.Marshal(r) // it holds nothing that could fail
	lane := ledger.Control
	if slices.Contains([]ledger.Kind{KindReview, KindDescribe, KindCode, KindApprove, KindRelease, KindRevert, KindAsk, KindDismiss}, kind) {
		lane = ledger.Work // these use the model, or wait for one that does
	}
	return ledger.Spec{Kind: kind, Lane: lane, Repo: repo, Subject: subject, World: ledger.Live, Budget: e.Limits.Task, Request: stored}
}

// subjectOf gives all spellings of a pull request's name one subject.
func subjectOf(pull github.PullRef) ledger.Subject {
	pull.Repo, _ = github.ParseRepo(pull.Repo.Key())
	return ledger.Subject(pull.String())
}
