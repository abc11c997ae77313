package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"everyline/agents"
	"everyline/agents/llm"
	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/digest"
	"everyline/ledger"
)

// answerReserve is what is set aside for an answer whose length is not yet known.
const answerReserve = 500

// Prices are US dollars for a million tokens. With none set, no cost is shown.
type Prices struct{ Input, Cached, Output float64 }

func (p Prices) of(u llm.Usage) *float64 {
	if p == (Prices{}) {
		return nil
	}
	return new((float64(u.Input-u.Cached)*p.Input + float64(u.Cached)*cmp.Or(p.Cached, p.Input) + float64(u.Output)*p.Output) / 1e6)
}

// taskBudget describes the task's own limit, with that many tokens left.
func taskBudget(left ledger.Tokens) agents.Budget {
	return agents.Budget{Tokens: left, Name: "the task's budget", Remedy: "Raise EVERYLINE_BUDGET_TOKENS, or split the change."}
}

// dailyCap is a limit that all workers share, with its description.
type dailyCap struct {
	ledger.Cap
	budget agents.Budget
}

// meter is the model as one task uses it: every request is reserved against the limits first, and recorded after.
type meter struct {
	Model
	job      *job
	settings policy.Review
}

// caps returns the limits of the present day, in UTC.
func (m meter) caps() []dailyCap {
	day := time.Now().UTC().Truncate(24 * time.Hour)
	var caps []dailyCap
	add := func(limit ledger.Tokens, scope, name, setting string) {
		if limit > 0 {
			counter := ledger.Cap{Name: ledger.Key("day/" + day.Format(time.DateOnly) + "/" + scope), Limit: limit, Expires: day.Add(48 * time.Hour)}
			caps = append(caps, dailyCap{counter, agents.Budget{Name: name, Remedy: "Ask again after midnight UTC, or raise " + setting + "."}})
		}
	}
	if _, free := m.Model.(*recording); free {
		return nil
	}
	add(m.job.Limits.Daily, "", "the daily cap", "EVERYLINE_DAILY_TOKENS")
	add(m.settings.DailyTokens, m.job.run.Task().Repo, "the repository's daily cap", "review.daily_tokens")
	return caps
}

// left returns the tightest limit.
func (m meter) left(ctx context.Context) (agents.Budget, error) {
	tightest := taskBudget(m.job.run.Left())
	for _, c := range m.caps() {
		used, err := m.job.Ledger.CapUsed(ctx, c.Name)
		if err != nil {
			return tightest, err
		}
		if c.budget.Tokens = c.Limit - used; c.budget.Tokens < tightest.Tokens {
			tightest = c.budget
		}
	}
	return tightest, nil
}

func (m meter) Complete(ctx context.Context, request llm.Request) (llm.Reply, error) {
	caps, spent := m.caps(), taskBudget(0)
	counters := make([]ledger.Cap, len(caps))
	for i, c := range caps {
		counters[i] = c.Cap
	}
	reservation, err := m.job.run.Reserve(ctx, ledger.Tokens(request.Estimate()+answerReserve), counters...)
	full, capped := errors.AsType[*ledger.CapError](err)
	for _, c := range caps {
		if capped && c.Name == full.Cap.Name {
			spent = c.budget
		}
	}
	if capped || errors.Is(err, ledger.ErrBudget) {
		return llm.Reply{}, &digest.Refusal{Cause: digest.CauseBudget, Message: spent.Name + " is used up", Remedy: spent.Remedy}
	}
	if err != nil {
		return llm.Reply{}, err
	}

	request.Owner = string(m.job.id())
	reply, err := m.Model.Complete(ctx, request)
	if err != nil && ctx.Err() == nil {
		m.job.warnOnce(err)
	}
	detail, _ := json.Marshal(reply.Usage)
	return reply, cmp.Or(reservation.Settle(ctx, reply.Usage.Total(), detail), err)
}

// warnOnce logs the provider's own words, which are never posted, without repeating them for every unit.
func (j *job) warnOnce(err error) {
	if _, seen := j.warned.LoadOrStore(err.Error(), true); !seen {
		j.log.Warn("a model request failed", "error", err)
	}
}

func (j *job) usage() report.Usage {
	total := UsageOf(j.run.Events())
	return report.Usage{Usage: total, Seconds: time.Since(j.run.Task().Created).Seconds(), Cost: j.Prices.of(total)}
}

// UsageOf adds up what a task has spent, over all its workers.
func UsageOf(events []ledger.Event) llm.Usage {
	var total llm.Usage
	for _, event := range events {
		var spend struct{ Detail llm.Usage }
		if event.Type == ledger.EventSpent && json.Unmarshal(event.Data, &spend) == nil {
			total = total.Add(spend.Detail)
		}
	}
	return total
}
