package task

import (
	"context"
	"errors"
	"sync"

	"everyline/agents"
	"everyline/agents/policy"
	"everyline/ledger"
)

// Receipts holds a task's conversations. Each is published under its key, for later tasks of the same world.
var Receipts = ledger.NewTopic[agents.Receipt]("receipt").Class(ledger.Transcript)

// receipts serves a task its own receipts and, unless it asked for a fresh reading, those of earlier tasks.
type receipts struct {
	job *job
	own sync.Map // agents.Hash to agents.Receipt
}

// runner returns what holds the task's conversations, and what they may still spend.
func (j *job) runner(ctx context.Context, scope string, settings policy.Review) (agents.Runner, agents.Budget, error) {
	if settings.DailyTokens > 0 && j.forgetful() {
		return agents.Runner{}, agents.Budget{}, needsLedger("review.daily_tokens")
	}
	store, model := &receipts{job: j}, meter{j.Model, j, settings}
	saved, unreadable := Receipts.In(j.run.Events())
	for _, receipt := range saved {
		store.own.Store(receipt.Key, receipt)
	}
	budget, err := model.left(ctx)
	return agents.Runner{Model: model, Receipts: store, Scope: scope}, budget, errors.Join(unreadable, err)
}

func (s *receipts) Load(ctx context.Context, key agents.Hash) (agents.Receipt, bool, error) {
	if replay, ok := s.job.Model.(*recording); ok {
		receipt, found := replay.receipts[key]
		receipt.Reused = true
		return receipt, found, nil
	}
	if receipt, ok := s.own.Load(key); ok || s.job.request.Fresh {
		own, _ := receipt.(agents.Receipt)
		return own, ok, nil
	}
	receipt, found, err := Receipts.Latest(ctx, s.job.run, ledger.Key(key))
	receipt.Reused = true
	return receipt, found, err
}

func (s *receipts) Save(ctx context.Context, receipt agents.Receipt) error {
	if _, recorded := s.own.Swap(receipt.Key, receipt); recorded && receipt.Reused {
		return nil
	}
	return Receipts.Publish(ctx, s.job.run, ledger.Key(receipt.Key), receipt)
}
