package github

import (
	"time"

	"everyline/digest"
)

// Event is the kind of a webhook.
type Event string

// The events whose payloads are decoded. Of any other, a Delivery has only the fields up to SenderIsBot.
const (
	EventIssueComment  Event = "issue_comment"
	EventIssues        Event = "issues"
	EventPullRequest   Event = "pull_request"
	EventReview        Event = "pull_request_review"
	EventReviewComment Event = "pull_request_review_comment"
	EventReviewThread  Event = "pull_request_review_thread"
	EventCheckRun      Event = "check_run"
	EventCheckSuite    Event = "check_suite"
	EventMergeGroup    Event = "merge_group"
)

// The events that can tell of a Departure.
const (
	EventInstallation      Event = "installation"
	EventInstallationRepos Event = "installation_repositories"
	EventRepository        Event = "repository"
)

// Action says what happened to an event's subject.
type Action string

// The actions that matter to us.
const (
	ActionCreated         Action = "created"
	ActionEdited          Action = "edited"
	ActionDeleted         Action = "deleted"
	ActionRemoved         Action = "removed"
	ActionLabeled         Action = "labeled"
	ActionUnlabeled       Action = "unlabeled"
	ActionSubmitted       Action = "submitted"
	ActionOpened          Action = "opened"
	ActionReopened        Action = "reopened"
	ActionClosed          Action = "closed"
	ActionSynchronize     Action = "synchronize"
	ActionReadyForReview  Action = "ready_for_review"
	ActionResolved        Action = "resolved"
	ActionRerequested     Action = "rerequested"
	ActionChecksRequested Action = "checks_requested"
)

// Delivery is a webhook. Each pointer is set for exactly the events that its comment names.
type Delivery struct {
	GUID         string // a redelivery keeps it
	Event        Event
	Action       Action
	Installation InstallationID
	Repo         Repo // zero for events about no repository
	Sender       Login
	SenderIsBot  bool

	Number      int               // of the issue or pull request
	OnPull      bool              // Number is a pull request's
	Issue       *Issue            // issues, issue_comment
	Label       string            // that was added or removed
	Moment      time.Time         // when the issue was last changed, or the comment or review written; zero if not given
	Review      *Review           // pull_request_review
	Comment     *DeliveredComment // issue_comment, pull_request_review_comment
	Pull        *Pull             // pull_request; also the review events, where it has no counts
	BaseChanged bool              // the pull request was edited to another base branch
	Before      digest.ObjectID   // the head before a synchronize
	Check       *DeliveredCheck   // check_run, check_suite
	MergeGroup  *MergeGroup       // merge_group
	Departure   *Departure        // an App's installation or repository deleted, installation_repositories removed
}

// DeliveredComment is the comment that a webhook is about.
type DeliveredComment struct {
	ID        CommentID
	InReplyTo CommentID // the first comment of the review thread, for a reply
	Body      string
}

// DeliveredCheck is the check run that a webhook is about. Of a check suite, only Head is known.
type DeliveredCheck struct {
	Name, ExternalID string
	Head             digest.ObjectID
}

// MergeGroup is a commit that a merge queue wants checked.
type MergeGroup struct {
	Head, Base       digest.ObjectID
	HeadRef, BaseRef string // branch names, without "refs/heads/"
}
