package task

import (
	"context"
	"errors"
	"sync"
	"time"

	"everyline/bot/clock"
	"everyline/bot/github"
	"everyline/digest"
	"everyline/ledger"
)

// longestJobWait is the longest that a job pauses before a task is tried again. A runner's minutes are paid for.
const longestJobWait = 20 * time.Minute

// Job makes an Engine work as one job of GitHub Actions. Its tasks are never queued, as no other process would have
// their token; each runs here from the moment that it is submitted.
type Job struct {
	GitHub *github.Client // with the job's token
	// Forgetful says that the ledger ends with the job.
	Forgetful bool

	running  sync.WaitGroup
	mu       sync.Mutex
	outcomes []ledger.Outcome
	ctx      context.Context
}

// RunJob calls start, which submits tasks, and returns the outcomes of those and of all that they submit in turn.
// When ctx ends they are stopped.
func (e *Engine) RunJob(ctx context.Context, start func() error) ([]ledger.Outcome, error) {
	e.Job.ctx = ctx
	err := start()
	e.Job.running.Wait()
	return e.Job.outcomes, err
}

func (e *Engine) submitToJob(ctx context.Context, spec ledger.Spec) (ledger.Task, bool, error) {
	run, err := e.Ledger.Begin(ctx, spec)
	if errors.Is(err, ledger.ErrDuplicate) {
		return ledger.Task{}, false, nil
	}
	if err != nil {
		return ledger.Task{}, false, err
	}
	e.Job.running.Go(func() {
		outcome := e.workHere(run)
		e.Job.mu.Lock()
		defer e.Job.mu.Unlock()
		e.Job.outcomes = append(e.Job.outcomes, outcome)
	})
	return run.Task(), true, nil
}

// workHere is Work, but waits where that would hand the task back.
func (e *Engine) workHere(run *ledger.Run) ledger.Outcome {
	leased, release := e.lease(e.Job.ctx, run)
	defer release()
	j, err := e.newJob(leased, run)
	var next step
	for w := j.postingWorld(); err == nil; {
		if next, err = w.advance(leased); err != nil || next.outcome != "" {
			break
		}
		// A stop cuts one wait short, for the attempt that winds the task up.
		stopped := run.StopReason() != ""
		if wait := time.Until(next.until); wait > longestJobWait || clock.Sleep(e.Job.ctx, wait) != nil && stopped {
			err = errors.New("the job cannot wait for " + next.reason)
		}
	}
	if err != nil {
		j.log.Error("the task was given up", "error", err)
		next.outcome = Failed
	}
	if err := run.Finish(leased, next.outcome); err != nil {
		j.log.Warn("the task's end was not recorded", "error", err)
	}
	return next.outcome
}

// forgetful reports whether what the ledger is told is gone when this process ends.
func (e *Engine) forgetful() bool { return e.Job != nil && e.Job.Forgetful }

func needsLedger(setting string) *digest.Refusal {
	return &digest.Refusal{
		Cause: digest.CauseSettings, Message: setting + " needs a ledger that outlives the job", Remedy: "Give the Action a REDIS_URL, or remove that setting.",
	}
}

// client returns what acts in a repository: the App, or the job's token.
func (e *Engine) client(installation github.InstallationID, repo github.Repo) *github.Client {
	switch {
	case e.Job == nil:
		return e.App.Client(installation, repo)
	case repo.Equal(e.Job.GitHub.Repo()):
		return e.Job.GitHub
	}
	return github.NewTokenClient(e.Endpoints, "", repo) // never used: see reachable
}
