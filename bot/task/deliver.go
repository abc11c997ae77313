package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"everyline/agents/coding"
	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/ledger"
)

var errUnapproved = &digest.Refusal{Cause: digest.CauseSettings, Message: "the candidate is not approved"}

// delivery is a candidate on its way to a branch.
type delivery struct {
	*postingWorld
	Candidate
	project *coding.Project
	remote  gitrepo.Remote
	branch  string
	from    digest.ObjectID // where the branch must be; nowhere, for a new one
	title   string
	facts   []render.Section
}

// deliver pushes a candidate and returns the address of its pull request. The settings that count are today's.
// Given a reason to abandon it, it sends no push, but completes one that has arrived.
func (w *postingWorld) deliver(ctx context.Context, c Candidate, abandon *digest.Refusal) (string, error) {
	a := c.Assignment
	var err error
	if a.Trusted, err = w.trusted(ctx); err != nil {
		return "", err
	}
	if _, err := w.recall(ctx, a.Line, c.ID); err != nil {
		return "", err
	}
	project, err := w.project(ctx, a)
	if err != nil {
		return "", err
	}
	defer project.Base.Close()
	d := delivery{
		postingWorld: w, Candidate: c, project: project, remote: gitrepo.Remote{URL: w.Endpoints.Remote(w.github.Repo()), Token: w.github.PushToken},
		branch: c.branchName(), title: cmp.Or(render.Title(c.Description.Title), render.Title(a.Title), "Change the code"),
	}
	if a.Branch != "" {
		d.from = a.Base
	}
	commit, err := d.push(ctx, abandon)
	if err != nil {
		return "", err
	}
	description := c.Description
	description.Range.Head = commit // the same tree, so its links hold
	earlier, err := w.deliveredTo(ctx, d.branch, description)
	if err != nil {
		return "", err
	}
	var url string
	if d.facts = render.Joined(earlier.Facts, render.Attention(c.Result)); a.Pull != 0 {
		url, err = d.update(ctx, description, earlier.Failing)
	} else {
		url, err = d.open(ctx, description)
	}
	if err != nil {
		return "", err
	}
	return url, deliveries.Publish(ctx, w.run, w.branchKey(d.branch), delivered{commit, d.facts, description.Validation.Checks, c.Failing()})
}

// branchName is the same for every try at delivering a candidate.
func (c Candidate) branchName() string {
	return cmp.Or(c.Assignment.Branch, fmt.Sprintf("%s%d-%s", BranchPrefix, c.Assignment.Issue, c.Task[len(c.Task)-6:]))
}

func pushKey(c Candidate) ledger.Key { return ledger.Key("push/" + c.ID) }

// pullEffect is the opening of a branch's pull request, but for its Send.
func (w *postingWorld) pullEffect(branch string) ledger.Effect[string] {
	return ledger.Effect[string]{
		Key: ledger.Key("pull/" + branch), Shared: true, Kind: "pull request", Detail: branch,
		Find: func(ctx context.Context) (string, bool, error) {
			pull, found, err := w.github.PullFrom(ctx, branch)
			return pull.URL, found, err
		},
	}
}

// arrived returns the pull request that a delivery got a candidate into before it failed, if it did. It needs no disk.
func (w *postingWorld) arrived(ctx context.Context, c Candidate) (string, error) {
	if push, _ := w.run.Effect(pushKey(c)); push.State != ledger.Confirmed {
		return "", nil
	}
	if c.Assignment.Pull != 0 {
		pull, err := w.github.Pull(ctx, c.Assignment.Pull)
		return pull.URL, err
	}
	url, _, err := ledger.Reconcile(ctx, w.run, w.pullEffect(c.branchName()))
	return url, err
}

// delivered is what a branch of ours holds that a description written from its diff alone would not show.
type delivered struct {
	Commit  digest.ObjectID  `json:"commit"`
	Facts   []render.Section `json:"facts,omitempty"`
	Checks  []report.Check   `json:"checks,omitempty"`
	Failing bool             `json:"failing,omitempty"`
}

var deliveries = ledger.NewTopic[delivered]("coding.delivered")

func (w *postingWorld) branchKey(branch string) ledger.Key {
	return ledger.Key(w.repoScope(w.github.Repo()) + ":" + branch)
}

// deliveredTo returns what we last pushed to a branch, if anything, with the facts that still hold.
func (w *postingWorld) deliveredTo(ctx context.Context, branch string, now report.Description) (delivered, error) {
	record, _, err := deliveries.Latest(ctx, w.run, w.branchKey(branch))
	record.Facts = render.Lasting(record.Facts, now)
	return record, err
}

func (d delivered) checksAt(head digest.ObjectID) []report.Check {
	checks := slices.Clone(d.Checks)
	for i := range checks {
		checks[i].Stale = checks[i].Stale || head != d.Commit
	}
	return checks
}

func (d delivery) approved() bool {
	approval, _, _ := last(Approvals, d.run.Events())
	return approval.Candidate == d.ID && approval.Tree == d.Snapshot.Target() ||
		!d.Assignment.Held && !d.project.Settings.Coding.Approval.Needed(d.Assignment.Outside)
}

// push puts a commit of exactly the candidate's tree on the branch. It never forces.
func (d delivery) push(ctx context.Context, abandon *digest.Refusal) (digest.ObjectID, error) {
	key := pushKey(d.Candidate)
	if _, begun := d.run.Effect(key); !begun {
		if !d.approved() {
			return "", errUnapproved
		}
		if tip, err := d.pushedBefore(ctx); tip != "" || err != nil {
			return tip, err
		}
	}
	commit, err := d.commit(ctx)
	if err != nil {
		return "", err
	}
	effect := ledger.Effect[digest.ObjectID]{
		Key: key, Kind: "push", Detail: fmt.Sprintf("%s to %s", commit.Short(), d.branch),
		Send: func(ctx context.Context) (digest.ObjectID, error) { return commit, d.send(ctx, commit) },
		Find: func(ctx context.Context) (digest.ObjectID, bool, error) {
			tip, err := d.remote.Tip(ctx, d.branch)
			if err == nil && tip != commit && tip != "" && tip != d.from {
				tip, err = d.github.MergeBase(ctx, commit, tip) // someone may have pushed on top of it
			}
			return commit, tip == commit, d.optional(err)
		},
	}
	if pushed, out, err := ledger.Reconcile(ctx, d.run, effect); out || err != nil {
		return pushed, err
	}
	if d.Assignment.Pull != 0 {
		if pull, err := d.github.Pull(ctx, d.Assignment.Pull); err != nil || !pull.Open {
			return "", cmp.Or(err, usage("its pull request has been closed", "Reopen that, or ask again on the issue."))
		}
	}
	switch err := cmp.Or(d.overtaken(ctx), d.run.Confirm(ctx)); {
	case err != nil:
		return "", err
	case abandon != nil:
		return "", abandon
	case d.run.StopReason() != "":
		return "", errStopped
	}
	return perform(ctx, d.job, effect)
}

// pushedBefore returns the tip of a new branch that another task pushed for this candidate, and could open no pull
// request from.
func (d delivery) pushedBefore(ctx context.Context) (digest.ObjectID, error) {
	if d.from != "" || d.Task == d.id() {
		return "", nil
	}
	tip, err := d.remote.Tip(ctx, d.branch)
	if tip == "" || err != nil {
		return "", err
	}
	if _, err := d.mirror(ctx, d.github, tip); err != nil {
		return "", err
	}
	ours, err := d.project.Base.Write(d.Snapshot, gitrepo.Authorship{})
	if err != nil {
		return "", err
	}
	difference, err := d.project.Base.Repo().Digest(ctx, digest.Range{Base: ours.Head, Head: tip})
	if err == nil && len(difference.Files) > 0 {
		err = usage("the branch "+d.branch+" holds something else now", "Open a pull request from it yourself, or delete it.")
	}
	return tip, err
}

// commit makes the commit: here from the candidate's bytes, or on GitHub if it is to be signed.
func (d delivery) commit(ctx context.Context) (digest.ObjectID, error) {
	self, err := d.github.Self(ctx)
	if err != nil {
		return "", err
	}
	message := fmt.Sprintf("%s\n\nAsked for by %s in #%d.\nCandidate: %s\n", d.title, d.Assignment.Asker, d.Assignment.Issue, d.ID)
	if d.project.Settings.Coding.Signed {
		return perform(ctx, d.job, ledger.Effect[digest.ObjectID]{
			Key: ledger.Key("commit/" + d.ID), Kind: "signed commit", Detail: d.title,
			Send: func(ctx context.Context) (digest.ObjectID, error) { return d.signed(ctx, message) },
		})
	}
	rng, err := d.project.Base.Write(d.Snapshot, gitrepo.Authorship{Name: string(self), Email: string(self) + "@users.noreply.github.com", Time: d.Sealed, Message: message})
	return rng.Head, err
}

func (d delivery) signed(ctx context.Context, message string) (digest.ObjectID, error) {
	var edits []github.TreeEdit
	for _, change := range d.Snapshot.Changes() {
		_, content, err := d.project.Base.Contents(change)
		if edits = append(edits, github.TreeEdit{Path: change.Path, Mode: change.New.Mode, Content: content}); err != nil {
			return "", unsent{err}
		}
	}
	tree, err := d.github.CreateTree(ctx, d.Snapshot.Base(), edits)
	if err == nil && tree != d.Snapshot.Target() {
		return "", unsent{usage("the tree that GitHub made is not the candidate's", "Turn coding.signed off for this change.")}
	}
	var commit digest.ObjectID
	if err == nil {
		commit, err = d.github.CreateCommit(ctx, tree, d.Snapshot.Commit(), message)
	}
	return commit, pushError(err)
}

func (d delivery) send(ctx context.Context, commit digest.ObjectID) error {
	if !d.project.Settings.Coding.Signed {
		return pushError(d.project.Base.Repo().Push(ctx, d.remote, d.branch, d.from, commit))
	}
	switch tip, err := d.remote.Tip(ctx, d.branch); {
	case err != nil || tip == commit:
		return err
	case tip != d.from:
		return pushError(&gitrepo.MovedError{Branch: d.branch, Tip: tip})
	}
	return pushError(d.github.AdvanceBranch(ctx, d.branch, commit, d.from == ""))
}

// pushError words the failures that trying again would not mend.
func pushError(err error) error {
	refusal := &digest.Refusal{
		Cause: digest.CauseFailed, Message: "GitHub refused the push",
		Remedy: "A change to a workflow needs the App to have the Workflows permission, and a ruleset may need an exception for it, or coding.signed.",
	}
	if refused, ok := errors.AsType[*gitrepo.RefusedError](err); ok {
		refusal.Output = refused.Words
	} else if failure, ok := errors.AsType[*github.Error](err); ok && failure.Rejected() {
		refusal.Output = failure.Message
	} else if moved, ok := errors.AsType[*gitrepo.MovedError](err); ok && moved.Tip == "" {
		refusal.Message, refusal.Remedy = "the branch is gone", "Restore it, or ask again on the issue."
	} else if ok {
		refusal = &digest.Refusal{Cause: digest.CauseMoved, Message: "the branch kept moving", Remedy: "Ask again once the pushes have stopped."}
	} else {
		return err
	}
	return unsent{refusal}
}

func (d delivery) open(ctx context.Context, description report.Description) (string, error) {
	a := d.Assignment
	body := render.Body{Before: fmt.Sprintf("Closes #%d. Asked for by @%s.", a.Issue, a.Asker)}
	text, _ := d.page(description.Range).Description(description, body.Room(), d.facts...)
	proposal := github.Proposal{Branch: d.branch, Base: a.Into, Title: d.title, Draft: d.Failing(), Body: body.With(render.Block(d.hide(text), description.Range))}
	effect := d.pullEffect(d.branch)
	effect.Send = func(ctx context.Context) (string, error) {
		pull, err := d.github.OpenPull(ctx, proposal)
		if github.Refused(err, "already exists") {
			if url, found, err := effect.Find(ctx); found || err != nil {
				return url, err
			}
		}
		if failure, ok := errors.AsType[*github.Error](err); ok && failure.Rejected() {
			err = unsent{&digest.Refusal{
				Cause: digest.CauseFailed, Message: "GitHub refused to open the pull request", Remedy: "The change is on the branch " + d.branch + ".", Output: failure.Message,
			}}
		}
		return pull.URL, err
	}
	return perform(ctx, d.job, effect)
}

// update brings our pull request's description and draft state in line with the push.
func (d delivery) update(ctx context.Context, description report.Description, wasFailing bool) (string, error) {
	w := &postingWorld{pullWorld: d.job.pullWorld(d.github, d.Assignment.Pull)}
	unlock, err := w.run.Lock(ctx, w.bodyKey())
	if err != nil {
		return "", err
	}
	defer unlock()
	wanted := func(_ context.Context, pull github.Pull) error {
		if body := render.ParseBody(pull.Body); body.Edited() || body.Block == "" {
			return errUnwanted
		}
		return nil
	}
	if err := w.writeDescription(ctx, description, wanted, d.facts...); !errors.Is(err, errUnwanted) && !errors.Is(err, errBodyFull) && err != nil {
		return "", err
	}
	pull, err := w.current(ctx)
	// A draft that a person made stays one: only a failure of ours is undone.
	if failing := d.Failing(); err == nil && failing != pull.Draft && (failing || wasFailing) {
		err = w.optional(w.write(ctx, ledger.Key("draft/"+d.ID), "draft state", fmt.Sprint(failing), func(ctx context.Context) error { return w.github.SetDraft(ctx, w.number, failing) }))
	}
	return pull.URL, err
}

// followBranch makes the candidate's changes on top of what people have pushed meanwhile. That is another candidate,
// which is checked again and is not approved.
func (w *postingWorld) followBranch(ctx context.Context, c Candidate) (Candidate, error) {
	a := c.Assignment
	if err := w.atTip(ctx, &a); err != nil {
		return c, err
	}
	project, err := w.project(ctx, a)
	if err != nil {
		return c, err
	}
	defer project.Base.Close()
	moved, err := project.Base.Adopt(c.Snapshot)
	if err != nil {
		return c, conflict(err)
	}
	if _, err := w.run.Checkpoint(ctx, ledger.Revision, "the branch moved", func(in *ledger.Inputs) { in.Goal, in.Workspace = fingerprint(a), string(a.Base) }); err != nil {
		return c, err
	}
	return w.derive(ctx, project, moved, a, c)
}
