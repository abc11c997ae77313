package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"everyline/agents/policy"
	"everyline/bot/command"
	"everyline/bot/github"
	"everyline/bot/task"
	"everyline/ledger"
)

// trigger is a task that a delivery asks for.
type trigger struct {
	key     ledger.Key
	kind    ledger.Kind
	request task.Request
}

// Submit records the tasks that a delivery asks for.
func Submit(ctx context.Context, engine *task.Engine, d github.Delivery) error {
	if d.Installation == 0 && engine.Job == nil {
		return nil
	}
	for _, t := range triggers(engine.Endpoints, d) {
		if engine.Job != nil {
			t.key = "" // an event comes twice only when someone runs its job again
		}
		if _, _, err := engine.Submit(ctx, t.key, t.kind, t.request); err != nil {
			return err
		}
	}
	return nil
}

// triggers returns the tasks that a delivery asks for. It reads nothing but the delivery.
func triggers(endpoints github.Endpoints, d github.Delivery) []trigger {
	t := trigger{key: ledger.Key("delivery/" + d.GUID), request: task.Request{Installation: d.Installation, Pull: github.PullRef{Repo: d.Repo, Number: d.Number}}}
	codingLabel := strings.EqualFold(d.Label, string(command.Coding))
	switch {
	case d.Comment != nil && d.Action == github.ActionCreated && !d.SenderIsBot:
		return commentTriggers(endpoints, d, t.request)

	case d.Issue != nil && d.Action == github.ActionLabeled && codingLabel && !d.SenderIsBot:
		t.kind, t.request.Sender, t.request.Issue, t.request.Moment = task.KindCode, d.Sender, *d.Issue, d.Moment

	case d.Issue != nil && (d.Action == github.ActionClosed || d.Action == github.ActionUnlabeled && codingLabel) && !d.SenderIsBot:
		t.kind, t.request.Actor, t.request.Moment = task.KindCallOff, d.Sender, d.Moment

	case d.Review != nil && d.Action == github.ActionSubmitted && d.Review.State == github.StateChangesRequested && !d.SenderIsBot &&
		d.Pull.AuthorIsBot && strings.HasPrefix(d.Pull.Branch, task.BranchPrefix):
		t.key, t.kind = ledger.Key(fmt.Sprintf("%s/%s/%d", d.Event, d.Repo.Key(), d.Review.ID)), task.KindCode
		t.request.Sender, t.request.OnPull, t.request.Moment, t.request.Review, t.request.Text = d.Sender, true, d.Moment, d.Review.ID, d.Review.Body

	case d.Event == github.EventPullRequest:
		starts := []github.Action{github.ActionOpened, github.ActionReopened, github.ActionReadyForReview, github.ActionSynchronize}
		t.kind, t.request.Head, t.request.Before = task.KindChange, d.Pull.Head, d.Before
		t.request.Opened, t.request.Actor = d.Action == github.ActionOpened, d.Sender
		t.request.Auto = d.BaseChanged || slices.Contains(starts, d.Action)
		if !t.request.Auto && d.Action != github.ActionClosed {
			return nil
		}

	case d.Check != nil && d.Action == github.ActionRerequested && !d.SenderIsBot:
		t.kind, t.request.Sender, t.request.Head, t.request.Rerun = task.KindRerun, d.Sender, d.Check.Head, true
		if number, ok := task.CheckPull(d.Check.Name, d.Check.ExternalID); ok {
			t.kind, t.request.Pull.Number = task.KindReview, number
		}

	case d.MergeGroup != nil && d.Action == github.ActionChecksRequested:
		t.kind, t.request.Head = task.KindQueue, d.MergeGroup.Head
		t.request.Queue = &task.Queue{Base: d.MergeGroup.Base, BaseRef: d.MergeGroup.BaseRef, HeadRef: d.MergeGroup.HeadRef}

	default:
		return nil
	}
	return []trigger{t}
}

// commentTriggers keys each task by its comment, not by the delivery, so that a comment counts once however it arrives.
func commentTriggers(endpoints github.Endpoints, d github.Delivery, base task.Request) []trigger {
	origin := task.Origin{Issue: base.Pull, Comment: d.Comment.ID}
	if d.Event == github.EventReviewComment {
		origin.Thread = cmp.Or(d.Comment.InReplyTo, d.Comment.ID)
	}
	commands := command.Parse(d.Comment.Body)
	if len(commands) == 0 && d.Comment.InReplyTo != 0 {
		origin.Implicit, commands = true, []command.Command{{Name: command.Ask, Argument: strings.TrimSpace(d.Comment.Body)}}
	}
	base.Sender, base.Origin = d.Sender, &origin

	var found []trigger
	for i, c := range commands {
		t := trigger{key: ledger.Key(fmt.Sprintf("%s/%s/%d/%d", d.Event, d.Repo.Key(), d.Comment.ID, i)), request: base}
		if err := t.interpret(endpoints, c, d.OnPull); err != nil {
			t.kind, t.request = task.KindHelp, base
			t.request.Text = fmt.Sprintf("Not understood: %s.", err)
		}
		if t.kind == task.KindCode && !d.OnPull {
			t.request.Issue = *d.Issue
		}
		t.request.OnPull, t.request.Moment = d.OnPull, d.Moment
		found = append(found, t)
	}
	return found
}

var commandKinds = map[command.Name]ledger.Kind{
	command.Review: task.KindReview, command.Describe: task.KindDescribe, command.Stop: task.KindStop, command.Help: task.KindHelp,
	command.Ask: task.KindAsk, command.Waive: task.KindWaive, command.Dismiss: task.KindDismiss,
	command.Coding: task.KindCode, command.Approve: task.KindApprove, command.Release: task.KindRelease,
}

// interpret fills a trigger in from a command. A commenter chooses only among fixed options.
func (t *trigger) interpret(endpoints github.Endpoints, c command.Command, onPull bool) error {
	t.kind = commandKinds[c.Name]
	named := false
	switch t.kind {
	case "":
		return fmt.Errorf("there is no command `agent:%s`", c.Argument)
	case task.KindHelp:
		return nil
	case task.KindCode, task.KindApprove, task.KindRelease:
		text, fresh := strings.CutPrefix(c.Argument, "--fresh")
		t.request.Text, t.request.Fresh = strings.TrimSpace(text), fresh
		return nil
	case task.KindReview, task.KindDescribe, task.KindStop:
		var err error
		if named, err = readOptions(endpoints, c.Argument, &t.request); err != nil {
			return err
		}
	default:
		t.request.Text = c.Argument
	}
	if !onPull && !named && t.kind != task.KindStop {
		return fmt.Errorf("this is an issue, and `%s` needs a pull request", c.Name)
	}
	return nil
}

// readOptions reads "[PR] [--effort E] [--fresh]" and reports whether a pull request was named. Other words are
// passed over, as in "agent:review please", unless they leave in doubt which pull request is meant.
func readOptions(endpoints github.Endpoints, argument string, r *task.Request) (named bool, err error) {
	words, prose := strings.Fields(strings.ReplaceAll(argument, "--effort=", "--effort ")), false
	for i := 0; i < len(words); i++ {
		pull, err := endpoints.ParsePull(strings.TrimRight(words[i], ".,"), r.Pull.Repo)
		switch word := strings.ToLower(words[i]); {
		case word == "--fresh":
			r.Fresh = true
		case word == "--effort" && i+1 < len(words):
			i++
			if r.Effort = policy.Effort(strings.ToLower(words[i])); r.Effort != policy.Standard && r.Effort != policy.Thorough {
				return false, errors.New("the effort is standard or thorough")
			}
		case strings.HasPrefix(word, "--"):
			return false, errors.New("the options are `--effort standard`, `--effort thorough` and `--fresh`")
		case err == nil && (named || prose):
			return false, errors.New("name one pull request, right after the command")
		case err == nil:
			r.Pull, named = pull, true
		case !named && !prose && strings.ContainsAny(word, "#/0123456789"):
			return false, err
		case word != "pr" && word != "please":
			prose = true
		}
	}
	return named, nil
}
