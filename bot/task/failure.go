package task

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"syscall"
	"time"

	"everyline/agents/llm"
	"everyline/agents/policy"
	"everyline/bot/github"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/ledger"
)

// refusalOf returns the refusal that an error amounts to, if trying again could not help and the asker can.
func refusalOf(err error) *digest.Refusal {
	if refusal, ok := errors.AsType[*digest.Refusal](err); ok {
		return refusal
	}
	if mistake, ok := errors.AsType[*policy.SettingsError](err); ok {
		return &digest.Refusal{Cause: digest.CauseSettings, Message: mistake.Error(), Remedy: "Mend the settings on the default branch."}
	}
	if errors.Is(err, gitrepo.ErrNoMergeBase) {
		return &digest.Refusal{Cause: digest.CauseFailed, Message: "the head and the base share no history", Remedy: "Rebase the branch onto its base."}
	}
	return nil
}

// refuse puts a refusal on record, and returns the outcome that it stands for.
func (j *job) refuse(ctx context.Context, r *digest.Refusal) ledger.Outcome {
	j.refused = r.Cause
	j.noteRefusal(ctx, r)
	return refusedOutcome(r)
}

// ifRoom drops the error of a record that a full ledger has no room for, so that the asker still gets an answer.
func (j *job) ifRoom(err error) error {
	if errors.Is(err, ledger.ErrFull) {
		j.log.Warn("a record was left out", "error", err)
		return nil
	}
	return err
}

func refusedOutcome(r *digest.Refusal) ledger.Outcome {
	if r.Cause == digest.CauseStopped {
		return Stopped
	}
	return Refused
}

// gitThrottled matches how git and go-git word a 429. Neither tells for how long it holds.
var gitThrottled = regexp.MustCompile(`(returned error|status code): 429\b`)

// rateLimit returns when, and for whom, an error says to wait.
func (e *Engine) rateLimit(err error) (until time.Time, whose string, limited bool) {
	if limit, ok := errors.AsType[*llm.RateLimitError](err); ok {
		return time.Now().Add(limit.Wait), "the model's rate limit", true
	}
	if limit, ok := errors.AsType[*github.RateLimitError](err); ok {
		return limit.Until, "GitHub's rate limit", true
	}
	if err != nil && gitThrottled.MatchString(err.Error()) {
		return time.Now().Add(60 * e.Backoff), "GitHub's rate limit", true
	}
	return time.Time{}, "", false
}

// rejected reports whether GitHub has said no for good.
func rejected(err error) bool {
	failure, ok := errors.AsType[*github.Error](err)
	return ok && failure.Rejected()
}

// giveUp words an error that outlasted its retries. Its own text may name hosts and paths, and stays in the log.
func (j *job) giveUp(err error) *digest.Refusal {
	refusal := &digest.Refusal{
		Cause: digest.CauseFailed, Message: "an internal error kept it from finishing",
		Remedy: fmt.Sprintf("Ask again. If this lasts, the server's log has the details under task %s.", j.id()),
	}
	_, whose, limited := j.rateLimit(err)
	fromGitHub, isGitHub := errors.AsType[*github.Error](err)
	fromGit, isGit := errors.AsType[*gitrepo.Error](err)
	switch {
	case limited:
		refusal.Message = whose + " did not lift"
	case isGitHub:
		refusal.Message = fmt.Sprintf("GitHub answered %d (%s)", fromGitHub.Status, fromGitHub.Message)
	case isGit:
		refusal.Message = "git " + fromGit.Command + " failed"
	case errors.Is(err, syscall.ENOSPC):
		refusal.Message = "the server's disk is full"
	case errors.Is(err, ledger.ErrFull):
		refusal.Message, refusal.Remedy = "the ledger is full", "Raise EVERYLINE_LEDGER_CAP on the server."
	}
	return refusal
}
