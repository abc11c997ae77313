package github

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"everyline/digest"
)

// envelope is the part of a payload that all events share.
type envelope struct {
	Action       Action
	Installation struct{ ID InstallationID }
	Repository   struct {
		FullName Repo `json:"full_name"`
	}
	Sender Account
}

// payload declares only the fields that we use, so that a surprise in any other cannot lose a delivery.
type payload struct {
	envelope
	Issue   *wireIssue
	Comment *struct {
		ID        CommentID
		InReplyTo CommentID `json:"in_reply_to_id"`
		Body      string
		Updated   time.Time `json:"updated_at"`
	}
	Label  struct{ Name string }
	Review *struct {
		ID          ReviewID
		Body, State string
		Submitted   time.Time `json:"submitted_at"`
	}
	Pull    *wirePull `json:"pull_request"`
	Changes struct{ Base *struct{} }
	Before  digest.ObjectID

	CheckRun   *checkPayload `json:"check_run"`
	CheckSuite *checkPayload `json:"check_suite"`
	MergeGroup *struct {
		Head    digest.ObjectID `json:"head_sha"`
		Base    digest.ObjectID `json:"base_sha"`
		HeadRef string          `json:"head_ref"`
		BaseRef string          `json:"base_ref"`
	} `json:"merge_group"`
}

type checkPayload struct {
	Name       string
	ExternalID string          `json:"external_id"`
	Head       digest.ObjectID `json:"head_sha"`
}

// subjects says how each known event's subject gets into a Delivery.
var subjects = map[Event][]func(*payload, *Delivery) error{
	EventIssues:        {(*payload).issue},
	EventIssueComment:  {(*payload).issue, (*payload).comment},
	EventPullRequest:   {(*payload).pull},
	EventReview:        {(*payload).pull, (*payload).review},
	EventReviewThread:  {(*payload).pull},
	EventReviewComment: {(*payload).pull, (*payload).comment},
	EventCheckRun:      {func(p *payload, d *Delivery) error { return p.CheckRun.check(d) }},
	EventCheckSuite:    {func(p *payload, d *Delivery) error { return p.CheckSuite.check(d) }},
	EventMergeGroup:    {(*payload).mergeGroup},
}

// ParseEvent decodes a payload that is already trusted, such as the event file of an Actions job. The result has
// no GUID. Every error is an [ErrPayload].
func ParseEvent(event Event, body []byte) (Delivery, error) {
	var p payload
	var err error
	if subjects[event] == nil {
		// An unknown event may use the shared names for values of other types.
		err = json.Unmarshal(body, &p.envelope)
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
			err = nil
		}
	} else if err = json.Unmarshal(body, &p); err == nil && p.Repository.FullName == (Repo{}) {
		err = errors.New("no repository")
	}
	delivery := Delivery{
		Event:        event,
		Action:       p.Action,
		Installation: p.Installation.ID,
		Repo:         p.Repository.FullName,
		Sender:       p.Sender.Login,
		SenderIsBot:  p.Sender.isBot(),
	}
	for _, fill := range subjects[event] {
		if err == nil {
			err = fill(&p, &delivery)
		}
	}
	if err == nil {
		delivery.Departure, err = parseDeparture(delivery, body)
	}
	if err != nil {
		return Delivery{}, fmt.Errorf("%w: %s: %w", ErrPayload, event, err)
	}
	return delivery, nil
}

func (p *payload) issue(d *Delivery) error {
	if p.Issue == nil || p.Issue.Number <= 0 {
		return errors.New("no issue")
	}
	d.Number, d.OnPull = p.Issue.Number, p.Issue.PullRequest != nil
	d.Issue = new(p.Issue.issue())
	d.Label, d.Moment = p.Label.Name, p.Issue.Updated
	return nil
}

func (p *payload) review(d *Delivery) error {
	if p.Review == nil {
		return errors.New("no review")
	}
	d.Review, d.Moment = &Review{ID: p.Review.ID, Body: p.Review.Body, State: ReviewState(strings.ToUpper(p.Review.State))}, p.Review.Submitted
	return nil
}

func (p *payload) comment(d *Delivery) error {
	if p.Comment == nil {
		return errors.New("no comment")
	}
	d.Comment, d.Moment = &DeliveredComment{p.Comment.ID, p.Comment.InReplyTo, p.Comment.Body}, p.Comment.Updated
	return nil
}

func (p *payload) pull(d *Delivery) error {
	if p.Pull == nil || p.Pull.Number <= 0 {
		return errors.New("no pull request")
	}
	d.Number, d.OnPull = p.Pull.Number, true
	d.BaseChanged, d.Before = p.Action == ActionEdited && p.Changes.Base != nil, p.Before
	d.Pull = new(p.Pull.pull())
	if d.Before != "" {
		return checkIDs(d.Pull.Head, d.Pull.Base, d.Before)
	}
	return checkIDs(d.Pull.Head, d.Pull.Base)
}

func (c *checkPayload) check(d *Delivery) error {
	if c == nil {
		return errors.New("no check")
	}
	d.Check = (*DeliveredCheck)(c)
	return checkIDs(c.Head)
}

func (p *payload) mergeGroup(d *Delivery) error {
	group := p.MergeGroup
	if group == nil {
		return errors.New("no merge group")
	}
	d.MergeGroup = &MergeGroup{
		Head:    group.Head,
		Base:    group.Base,
		HeadRef: strings.TrimPrefix(group.HeadRef, "refs/heads/"),
		BaseRef: strings.TrimPrefix(group.BaseRef, "refs/heads/"),
	}
	return checkIDs(group.Head, group.Base)
}
