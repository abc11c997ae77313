package task

import (
	"context"
	"encoding/json"
	"slices"

	"everyline/agents"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/ledger"
)

// DigestReports holds every digest report of a task. They stay raw until digest.ParseReport has validated them.
var DigestReports = ledger.NewTopic[json.RawMessage]("review.digest")

// sinceTarget returns the events that concern the present target.
func (j *job) sinceTarget() []ledger.Event {
	events := j.run.Events()
	for i, event := range slices.Backward(events) {
		if event.Type == targetEvent {
			return events[i:]
		}
	}
	return events
}

// heldReport reads the present target's reports back, and returns the one of record.
func (j *job) heldReport() (held digest.Report, found bool, err error) {
	stored, err := DigestReports.In(j.sinceTarget())
	if err != nil {
		return held, false, err
	}
	for _, data := range stored {
		next, err := digest.ParseReport(data)
		if err != nil {
			j.log.Error("a stored digest report is not valid", "error", err)
			return held, false, &digest.Refusal{Cause: digest.CauseMalformed, Message: "the digest on record is malformed", Remedy: "Ask for the review again."}
		}
		if !held.Retains(next) {
			held = next
		}
	}
	return held, len(stored) > 0, nil
}

func (j *job) digester(repo *gitrepo.Repo, t Target) agents.Digester {
	return agents.Digester{Repo: repo, Target: t.Range, Record: j.recordReport, Log: j.log}
}

func (j *job) recordReport(ctx context.Context, report digest.Report) error {
	held, _, err := j.heldReport()
	if err != nil {
		return err
	}
	if held.Retains(report) {
		j.log.InfoContext(ctx, "review_digest_retained", "canonical", held.Range.String(), "incremental", report.Range.String())
	}
	data, _ := json.Marshal(report)
	return DigestReports.Record(ctx, j.run, data)
}

// reportOfRecord returns the report that the gate must be given. One that lacks only its range is measured again,
// with no model, and replaced only if everything else agrees; otherwise it stays as it is, and the gate refuses it.
func (j *job) reportOfRecord(ctx context.Context, d agents.Digester) (digest.Report, error) {
	saved, _, err := j.heldReport()
	if err != nil || !saved.Complete || saved.Range != (digest.Range{}) {
		return saved, err
	}
	_, fresh, err := d.Measure(ctx, saved.Base)
	if err != nil || !fresh.Rebuilds(saved) {
		return saved, context.Cause(ctx)
	}
	return fresh, j.recordReport(ctx, fresh)
}
