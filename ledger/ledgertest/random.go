package ledgertest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"everyline/ledger"
)

// randomHistories holds a task to a model of it, through random writes,
// crashes, deferrals and repeated requests. The seeds are fixed, so every run
// tests the same histories.
func randomHistories(t *testing.T, open Open) {
	const seeds, length = 12, 40
	s := newSite(t, open)
	ps := []process{s.start(), s.start()}
	ps[1].store.repeat.Store(true)
	histories := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{
			action: rapid.SampledFrom(actions).Draw(t, "action"),
			n:      rapid.IntRange(0, 29).Draw(t, "n"),
		}
	}), length, length)

	for seed := range seeds {
		m := &model{site: s, processes: ps, holder: ps[0], run: s.run(ps[0]), cap: ledger.Key(fmt.Sprint("cap-", seed))}
		for i, step := range histories.Example(seed) {
			s.Logf("seed %d, step %d: %s %d", seed, i, step.action.name, step.n)
			step.action.do(m, step.n)
			m.check()
		}
		s.ok(m.run.Finish(s.ctx, "done"))
		h := s.history(m.holder, m.run)
		s.equal("log", h.Events, m.run.Events())
		s.equal("task", h.Task, m.run.Task())
		s.equal("checkpoints", len(h.Checkpoints), 1+m.crashes+m.checkpoints)
	}
	s.equal("unfinished", s.list(ps[0], ledger.Filter{Unfinished: true}), []ledger.TaskID(nil))
}

type step struct {
	action action
	n      int
}

type action struct {
	name string
	do   func(m *model, n int)
}

// model is a task under test and what should be true of it.
type model struct {
	*site
	processes []process
	holder    process
	run       *ledger.Run
	stale     []*ledger.Run
	cap       ledger.Key
	services  [3]outside

	written                         []string
	spent                           ledger.Tokens
	crashes, deferrals, checkpoints int
}

var actions = []action{
	{"record", func(m *model, n int) {
		note := noise(byte(n), n*n*8)
		m.ok(notes.Record(m.ctx, m.run, note))
		m.written = append(m.written, note)
	}},
	{"spend", func(m *model, n int) {
		tokens := ledger.Tokens(n)
		v, err := m.run.Reserve(m.ctx, tokens, ledger.Cap{Name: m.cap, Limit: 1000})
		if m.spent+tokens > m.run.Task().Budget {
			m.is(err, ledger.ErrBudget)
			return
		}
		m.ok(err)
		m.ok(v.Settle(m.ctx, tokens*2/3, nil))
		m.spent += tokens * 2 / 3
	}},
	{"perform", func(m *model, n int) {
		o := &m.services[n%3]
		o.sendErr = []error{errNetwork, errRejected, nil}[n/3%3]
		o.dropped = o.sendErr != nil && n%2 == 0
		existed, sends := o.exists, o.sends
		_, err := ledger.Perform(m.ctx, m.run, o.effect(ledger.Key(fmt.Sprint("effect-", n%3))))
		if existed {
			m.ok(err)
			m.equal("sends of an effect that exists", o.sends, sends)
		} else {
			m.is(err, o.sendErr)
		}
	}},
	{"crash", func(m *model, n int) {
		m.expire(m.holder, m.run)
		m.crashes++
		m.reclaim(n)
	}},
	{"defer", func(m *model, n int) {
		m.ok(m.run.Defer(m.ctx, time.Now(), "shutdown"))
		m.deferrals++
		m.reclaim(n)
	}},
	{"write as an earlier holder", func(m *model, n int) {
		if len(m.stale) > 0 {
			m.is(notes.Record(m.ctx, m.stale[n%len(m.stale)], "stale"), ledger.ErrLeaseLost)
		}
	}},
	{"checkpoint", func(m *model, n int) {
		c, err := m.run.Checkpoint(m.ctx, ledger.Continue, "", func(in *ledger.Inputs) { in.Plan = fmt.Sprint(n) })
		m.ok(err)
		m.checkpoints++
		m.equal("clock and spending", []int64{c.Clock, c.Spent}, []int64{int64(m.crashes + m.checkpoints), m.spent})
	}},
}

func (m *model) reclaim(n int) {
	m.stale = append(m.stale, m.run)
	m.holder = m.processes[n%len(m.processes)]
	m.run = m.claim(m.holder)
}

func (m *model) check() {
	m.equal("same notes", slices.Equal(m.notes(m.run.Events()), m.written), true)
	m.equal("spent and charged", []ledger.Tokens{m.run.Spent(), m.capUsed(m.holder, m.cap)}, []ledger.Tokens{m.spent, m.spent})
	m.equal("crashes and deferrals", []int{m.run.Crashes(), m.run.Deferrals()}, []int{m.crashes, m.deferrals})
}
