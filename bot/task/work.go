package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"everyline/agents"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/digest"
	"everyline/ledger"
)

const (
	// mostCrashes is how many workers may die on a task before it is given up. After parkingCrashes it is not even
	// wound up, as that may be what kills them, and each try to tell the asker follows a longer pause.
	mostCrashes    = 5
	parkingCrashes = 7
	// mostSetbacks is how many errors a task may meet before it is refused; mostDeliveries, before even the
	// refusal is given up.
	mostSetbacks   = 6
	mostDeliveries = 40
	// mostLags replaces mostSetbacks while GitHub lags behind a push, which has been known to last over an hour.
	mostLags = 15
	// longestPause is in back-offs: half an hour.
	longestPause = 1800
	// longestWait is how long after its start a task still waits for a rate limit.
	longestWait = 24 * time.Hour
)

// Setbacks holds the errors after which a task was put back to be tried again.
var Setbacks = ledger.NewTopic[Setback]("setback")

// Setback is an error that a task met.
type Setback struct {
	Error string `json:"error"`
	// Abandon, once set, is why the task does no more than say that it failed.
	Abandon *digest.Refusal `json:"abandon,omitempty"`
	// Crashes is how many workers had died on the task.
	Crashes int `json:"crashes,omitempty"`
}

// Work runs a claimed task until it is finished or handed back to the queue. When ctx ends, the task gets a
// checkpoint and is released for another worker. If the outcome is Refused, Work returns the cause.
func (e *Engine) Work(ctx context.Context, run *ledger.Run) digest.Cause {
	leased, release := until(ctx, run.Lost(), ledger.ErrLeaseLost)
	defer release()
	j, err := e.newJob(leased, run)
	if err != nil {
		j.log.Error("the task cannot be read", "error", err)
		err = run.Finish(ctx, Failed)
	} else if next, failure := j.postingWorld().advance(leased); next.outcome != "" {
		err = run.Finish(ctx, next.outcome)
	} else {
		if ctx.Err() != nil {
			_, err = run.Checkpoint(context.WithoutCancel(ctx), ledger.Continue, shutDown, nil)
		}
		err = errors.Join(failure, err, run.Defer(ctx, next.until, next.reason))
	}
	if err != nil {
		j.log.Warn("the task was left to another worker", "error", err)
	}
	j.runRepair(ctx)
	return j.refused
}

const shutDown = "its worker shut down"

func (j *job) postingWorld() *postingWorld {
	return &postingWorld{pullWorld: j.pullWorld(j.client(j.request.Installation, j.request.Pull.Repo), j.request.Pull.Number)}
}

// step is what follows an attempt: the task's end, or else a wait.
type step struct {
	outcome ledger.Outcome
	until   time.Time
	reason  string
}

// advance makes one attempt, and decides what follows from its end. Its error is a failure to record that.
func (w *postingWorld) advance(ctx context.Context) (step, error) {
	j := w.job
	earlier, _ := Setbacks.In(j.run.Events())
	var latest Setback
	if len(earlier) > 0 {
		latest = earlier[len(earlier)-1]
	}
	abandon, crashes := latest.Abandon, j.run.Crashes()
	if crashes >= mostCrashes {
		abandon = j.giveUp(nil)
		abandon.Message = fmt.Sprintf("%d workers died on it", crashes)
	}
	if crashes > max(parkingCrashes, latest.Crashes) {
		return j.setBack(ctx, len(earlier), Setback{Error: abandon.Message, Abandon: abandon}, j.pause(crashes))
	}

	outcome, err := w.attempt(ctx, abandon)
	at, whose, limited := j.rateLimit(err)
	switch {
	case err == nil:
		if outcome != Ignored {
			j.log.Info("task finished", "outcome", outcome, "tokens", j.run.Spent())
		}
		return step{outcome: outcome}, nil
	case ctx.Err() != nil:
		return step{until: time.Now(), reason: shutDown}, nil //nolint:nilerr // the next worker goes on
	case limited && time.Since(j.run.Task().Created) < longestWait:
		at = time.Now().Add(max(time.Until(at), j.Backoff))
		j.log.Info("waiting for "+whose, "until", at)
		// This fails if it is GitHub that makes us wait; the ledger shows the wait either way.
		clock := at.UTC().Format("15:04:05 MST")
		_ = w.showProgress(ctx, "Waiting for "+whose, fmt.Sprintf("The review goes on at %s. What has been read is kept.", clock))
		w.showWait(ctx, fmt.Sprintf("Waiting for %s until %s.", whose, clock))
		return step{until: at, reason: whose}, nil
	}

	j.log.Warn("the task met an error", "error", err, "try", len(earlier)+1)
	final := rejected(err) && !github.Refused(err, "pending review") || limited || errors.Is(err, errPanic)
	if abandon != nil && final {
		return step{outcome: Failed}, nil
	}
	pause, most := j.pause(len(earlier)), mostSetbacks
	if errors.Is(err, errLagging) {
		most = mostLags
	}
	if abandon == nil && (final || len(earlier)+1 >= most) {
		abandon, pause = j.giveUp(err), 0
	}
	return j.setBack(ctx, len(earlier), Setback{Error: err.Error(), Abandon: abandon}, pause)
}

// setBack records a setback that follows some earlier ones, and has the task tried again after a pause.
func (j *job) setBack(ctx context.Context, earlier int, s Setback, pause time.Duration) (step, error) {
	if earlier >= mostDeliveries {
		return step{outcome: Failed}, nil
	}
	const mostError = 1_000 // so that a full ledger has room for it
	s.Error, s.Crashes = agents.Clip(s.Error, mostError), j.run.Crashes()
	if err := Setbacks.Record(ctx, j.run, s); err != nil {
		return step{until: time.Now().Add(longestPause * j.Backoff), reason: "the ledger failed"}, err
	}
	return step{until: time.Now().Add(pause), reason: "another try after an error"}, nil
}

// parked reports whether the task is to do nothing but tell its asker that it was given up.
func (j *job) parked() bool { return j.run.Crashes() >= parkingCrashes }

var codingKinds = map[ledger.Kind]func(*postingWorld, context.Context, *digest.Refusal) (ledger.Outcome, error){
	KindCode: (*postingWorld).codeIssue, KindApprove: (*postingWorld).approve, KindRelease: (*postingWorld).release, KindRevert: (*postingWorld).revert,
	KindMerge: (*postingWorld).propose, KindPromote: (*postingWorld).propose,
}

// leads begin the comments that say what was not done.
var leads = map[ledger.Kind]string{KindDescribe: "Description not written", KindChange: "everyline cannot read its settings"}

var errPanic = errors.New("panic")

// attempt admits a task and carries it out; or, given a reason to abandon it, says so where it was asked for.
func (w *postingWorld) attempt(ctx context.Context, abandon *digest.Refusal) (outcome ledger.Outcome, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %v\n%s", errPanic, value, debug.Stack())
		}
	}()
	if admitted, err := w.admit(ctx); !admitted || err != nil {
		return Ignored, err
	}
	kind := w.run.Task().Kind
	if kind == KindReview {
		if abandon == nil && w.run.Deferrals() > 0 {
			_ = w.showProgress(ctx, readingTitle, w.readingSummary()) // the check may still say that it waits
		}
		result, err := w.review(ctx, w, abandon)
		if result.Refusal != nil {
			w.refused = result.Refusal.Cause
		}
		return outcomeOf(result), err
	}
	// Coding is wound up even when it is abandoned: there may be work to keep, or a push to complete.
	if code := codingKinds[kind]; code != nil && (kind == KindCode || !w.parked()) {
		outcome, err = code(w, ctx, abandon)
	} else {
		outcome, err = w.carryOut(ctx, kind, abandon)
	}
	// An error in telling how things stand is no reason to tell something else, unless it is there to stay.
	if abandon != nil && refusalOf(err) == nil && (kind == KindCode || kind == KindDescribe) && !rejected(err) {
		return outcome, err
	}
	if abandon = cmp.Or(refusalOf(err), abandon); abandon == nil || err == nil {
		return outcome, err
	}
	if w.refuse(ctx, abandon) == Stopped {
		return Stopped, nil
	}
	if w.request.Origin == nil && (kind == KindDescribe || abandon.Cause == digest.CauseSettings) {
		return Refused, w.notice(ctx, render.Refusal(leads[kind], abandon))
	}
	if w.request.Origin == nil && codingKinds[kind] == nil {
		w.log.Warn("the event was not dealt with", "reason", abandon.Message)
		return Refused, nil
	}
	return Refused, w.reply(ctx, "refusal", render.Refusal(cmp.Or(leads[kind], "Not done"), abandon))
}

func (w *postingWorld) carryOut(ctx context.Context, kind ledger.Kind, abandon *digest.Refusal) (ledger.Outcome, error) {
	// A refusal on record stands, as it may have been posted.
	if refusal, refused, _ := last(Refusals, w.run.Events()); refused {
		return Refused, &refusal
	}
	if abandon != nil {
		if written, err := w.descriptionWritten(ctx); written || err != nil {
			return Done, err
		}
		return Refused, abandon
	}
	switch kind {
	case KindDescribe:
		_, outcome, err := w.describePull(ctx)
		return outcome, err
	case KindAsk:
		return Done, w.ask(ctx)
	case KindDismiss:
		return Done, w.dismiss(ctx)
	case KindWaive:
		return Done, w.waive(ctx)
	case KindStop:
		return Done, w.stop(ctx)
	case KindCallOff:
		return w.callOff(ctx)
	case KindHelp:
		return Done, w.reply(ctx, "help", render.Help(w.request.Text))
	case KindChange:
		return w.followChange(ctx)
	case KindRerun:
		return Done, w.rerun(ctx)
	case KindQueue:
		return Done, w.checkQueue(ctx)
	}
	return Failed, &digest.Refusal{Cause: digest.CauseFailed, Message: "this version does not know the task's kind", Remedy: "Upgrade every server."}
}
