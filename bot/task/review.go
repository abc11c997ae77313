package task

import (
	"context"
	"errors"
	"fmt"

	"everyline/agents"
	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/agents/review"
	"everyline/digest"
	"everyline/ledger"
)

// The records of a review.
var (
	// readings holds a target's review before the gate, and agreements what the gate then found.
	readings   = ledger.NewTopic[report.Review]("review.read")
	agreements = ledger.NewTopic[*digest.Agreement]("review.gated")
	// Plans holds what is to be read of each target. A receipt names the paths that it covers.
	Plans = ledger.NewTopic[report.Plan]("review.plan").Class(ledger.Artifact)
	// Results holds the task's final account.
	Results = ledger.NewTopic[report.Review]("review.result")
)

// world supplies a review's target and receives its effects.
type world interface {
	subject
	// background returns what is known of the change besides its code.
	background(ctx context.Context, t Target) (agents.Brief, review.Past, error)
	// gate holds coverage against the world's own account of the target. It fails with a *digest.Refusal.
	gate(ctx context.Context, t Target, c digest.Coverage) (*digest.Agreement, error)
	outlet
}

// outlet is where a review goes. Each method may be called again after a crash, and then repeats nothing.
type outlet interface {
	// published reports whether the target's verdict is already out, and where.
	published(ctx context.Context, t Target) (url string, out bool, err error)
	// withdraw makes sure that a verdict which is not out yet never will be, even if a request for that is under way.
	withdraw(ctx context.Context) error
	// publish sends out a verdict that has just passed the gate.
	publish(ctx context.Context, t Target, r report.Review, settings policy.Review) (url string, err error)
	// finish does what follows the final account, whether that is a verdict or a refusal.
	finish(ctx context.Context, t Target, r report.Review) error
}

// silent is the outlet of a world that posts nothing.
type silent struct{}

func (silent) published(context.Context, Target) (string, bool, error) { return "", false, nil }
func (silent) withdraw(context.Context) error                          { return nil }
func (silent) finish(context.Context, Target, report.Review) error     { return nil }
func (silent) publish(context.Context, Target, report.Review, policy.Review) (string, error) {
	return "", nil
}

// review takes a task from wherever it stands to its final account. Given a reason to abandon it, it does no more
// than deliver that. After an error it can be called again.
func (j *job) review(ctx context.Context, w world, abandon *digest.Refusal) (report.Review, error) {
	result, decided, err := last(Results, j.run.Events())
	if err == nil && !decided {
		result, err = j.decide(ctx, w, abandon)
	}
	if err != nil {
		return result, err
	}
	target, _, err := last(Targets, j.run.Events())
	if err != nil {
		return result, err
	}
	return result, w.finish(ctx, target, result)
}

// decide arrives at the final account and records it.
func (j *job) decide(ctx context.Context, w world, abandon *digest.Refusal) (report.Review, error) {
	result, out, err := j.alreadyPublished(ctx, w)
	if err != nil {
		return result, err
	}
	if !out {
		if err = abandon; abandon == nil {
			result, err = j.follow(ctx, w)
		}
	}
	if refusal := refusalOf(err); refusal != nil {
		var posted report.Review
		if posted, out, err = j.letGo(ctx, w); out {
			result = posted
		} else {
			result.Refuse(refusal)
		}
	}
	if err != nil {
		return result, err
	}
	if result.Verdict == report.NoVerdict {
		j.stamp(&result)
	}
	if err := j.ifRoom(Results.Record(ctx, j.run, result)); err != nil {
		return result, err
	}
	_, err = j.run.Checkpoint(ctx, ledger.Continue, "concluded: "+string(outcomeOf(result)), func(in *ledger.Inputs) {
		if in.PolicyOutcome = allowed; result.Refusal != nil {
			in.PolicyOutcome = blocked
		}
	})
	return result, err
}

// alreadyPublished finds out whether an earlier worker got the verdict out. That cannot be undone, so it comes
// before any stop, move or refusal. Either way it returns what has been read of the present target.
func (j *job) alreadyPublished(ctx context.Context, w world) (report.Review, bool, error) {
	events := j.sinceTarget()
	target, _, noTarget := last(Targets, events)
	result, _, noReading := last(readings, events)
	agreement, gated, noAgreement := last(agreements, events)
	result.Range = target.Range
	if err := errors.Join(noTarget, noReading, noAgreement); err != nil || !gated {
		return result, false, err
	}
	url, out, err := w.published(ctx, target)
	if out {
		result.Agreement, result.URL = agreement, url
	}
	return result, out, err
}

// letGo gives the present target up, and is then alreadyPublished: it may be too late for that.
func (j *job) letGo(ctx context.Context, w world) (report.Review, bool, error) {
	if err := w.withdraw(ctx); err != nil {
		return report.Review{}, false, err
	}
	return j.alreadyPublished(ctx, w)
}

// follow reviews the target, and then its successors for as long as it may.
func (j *job) follow(ctx context.Context, w world) (result report.Review, err error) {
	err = j.stoppable(ctx, func(work context.Context) error {
		target, err := j.target(work, w)
		for err == nil {
			if result, err = j.reviewTarget(ctx, work, w, target); !moved(err) || target.Revision >= maxRevisions {
				break
			}
			if posted, out, err := j.letGo(ctx, w); out || err != nil {
				result = posted
				return err
			}
			target, err = j.pin(work, w, &target)
		}
		return err
	})
	return result, err
}

// reviewTarget reads one target, gates it and publishes it. All but the publishing runs under work, which a stop ends.
func (j *job) reviewTarget(ctx, work context.Context, w world, t Target) (report.Review, error) {
	result, read, err := last(readings, j.sinceTarget())
	result.Range = t.Range
	if err != nil {
		return result, err
	}
	repo, err := w.open(work, t)
	if err != nil {
		return result, err
	}
	digester := j.digester(repo, t)
	var rules *policy.Policy
	if read {
		rules, err = policy.Load(work, repo.Tree(t.Trusted), nil)
	} else {
		result, rules, err = j.read(work, w, t, digester)
	}
	if err != nil {
		return result, err
	}
	if result.Refusal != nil {
		return result, result.Refusal
	}

	record, err := j.reportOfRecord(work, digester)
	if err != nil {
		return result, err
	}
	if result.Agreement, err = w.gate(work, t, result.Coverage(record)); err != nil {
		return result, err
	}
	// This write also brings news of a stop that was asked of another process.
	if err := agreements.Record(work, j.run, result.Agreement); err != nil {
		return result, err
	}
	if j.run.StopReason() != "" {
		return result, errStopped
	}
	result.URL, err = w.publish(ctx, t, result, rules.Settings.Review)
	return result, err
}

// read measures the target and has the agent read it.
func (j *job) read(ctx context.Context, w world, t Target, d agents.Digester) (report.Review, *policy.Policy, error) {
	result := report.Review{Range: t.Range}
	source, err := j.source(ctx, t, d)
	if err != nil {
		return result, nil, err
	}
	result.Totals, result.Files = source.Digest.Totals, source.Files

	// What the gate would refuse whatever the model found is refused before the model is paid.
	record, err := j.reportOfRecord(ctx, d)
	var agreement *digest.Agreement
	if err == nil {
		agreement, err = w.gate(ctx, t, digest.Coverage{Range: t.Range, Report: record, Files: source.Digest.Files})
	}
	if err != nil {
		result.Agreement = agreement
		return result, nil, err
	}

	request := review.Request{Source: source, Effort: j.request.Effort, Progress: j.Progress}
	request.Planned = func(ctx context.Context, plan report.Plan) error {
		if _, recorded, err := last(Plans, j.sinceTarget()); recorded || err != nil {
			return err
		}
		return Plans.Record(ctx, j.run, plan)
	}
	c := Context{Scope: w.scope()}
	if c.Brief, c.Past, err = w.background(ctx, t); err != nil {
		return result, nil, err
	}
	err = j.converse(ctx, c, source.Policy.Settings.Review, func(runner agents.Runner, budget agents.Budget, shown Context) (_ *digest.Refusal, err error) {
		request.Brief, request.Past, request.Budget = shown.Brief, shown.Past, budget
		result, err = review.Run(ctx, runner, request)
		return result.Refusal, err
	})
	if err != nil {
		return result, nil, err
	}
	j.stamp(&result)
	if err := readings.Record(ctx, j.run, result); err != nil {
		return result, nil, err
	}
	return result, source.Policy, j.checkpointEvidence(ctx, fmt.Sprintf("read %d of %s", len(result.With(report.Read)), digest.Count(len(result.Files), "file")))
}

// stamp fills in what the task knows and the agent does not.
func (j *job) stamp(r *report.Review) {
	usage := j.usage()
	usage.Reused = r.Usage.Reused
	r.Task, r.Model, r.Usage = string(j.id()), j.Model.Model(), usage
	r.Files, r.Findings = append([]report.File{}, r.Files...), append([]report.Finding{}, r.Findings...)
	for i, f := range r.Files {
		if r.Refusal != nil && f.Disposition == report.Unread && f.Reason == "" {
			r.Files[i].Reason = r.Refusal.Message
		}
	}
}

func outcomeOf(r report.Review) ledger.Outcome {
	if r.Refusal == nil {
		return ledger.Outcome(r.Verdict)
	}
	return refusedOutcome(r.Refusal)
}
