package ledgertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"everyline/ledger"
)

// outside is a service that effects change.
type outside struct {
	receipt      string
	exists       bool
	sends, finds int
	// sendErr is what Send returns; it takes effect unless that is a rejection
	// or dropped is set.
	sendErr, findErr error
	dropped          bool
	duringSend       func()
}

type rejection struct{}

func (rejection) Error() string  { return "422" }
func (rejection) Rejected() bool { return true }

var errRejected = fmt.Errorf("post: %w", rejection{})

func (o *outside) effect(key ledger.Key) ledger.Effect[string] {
	return ledger.Effect[string]{
		Key: key, Kind: "comment", Detail: "on #1",
		Find: func(context.Context) (string, bool, error) {
			o.finds++
			return o.receipt, o.exists, o.findErr
		},
		Send: func(context.Context) (string, error) {
			o.sends++
			o.exists = o.exists || !o.dropped && !errors.Is(o.sendErr, errRejected)
			if o.duringSend != nil {
				o.duringSend()
			}
			return o.receipt, o.sendErr
		},
	}
}

func (s *site) perform(r *ledger.Run, o *outside, wantErr error, want ledger.State) {
	s.Helper()
	receipt, err := ledger.Perform(s.ctx, r, o.effect("k"))
	s.is(err, wantErr)
	if err == nil {
		s.equal("receipt", receipt, o.receipt)
	}
	state, _ := r.Effect("k")
	s.equal("state", state.State, want)
}

func (s *site) calls(o *outside, sends, finds int) {
	s.Helper()
	s.equal("sends and finds", []int{o.sends, o.finds}, []int{sends, finds})
}

var effectContracts = []contract{
	{"an effect is recorded, then sent once", func(s *site) {
		p := s.start()
		r := s.run(p)
		var whileSending ledger.History
		o := &outside{receipt: "id-1"}
		o.duringSend = func() { whileSending, _ = p.History(s.ctx, r.Task().ID) }
		s.together(8, func(int) error { _, err := ledger.Perform(s.ctx, r, o.effect("k")); return err })
		want := ledger.EffectState{Task: r.Task().ID, Key: "k", Kind: "comment", Detail: "on #1", Attempts: 1, State: ledger.Unknown}
		s.equal("while sending", whileSending.Effects, []ledger.EffectState{want})

		s.expire(p, r)
		r = s.claim(p)
		s.perform(r, o, nil, ledger.Confirmed)
		s.calls(o, 1, 0)
		want.State, want.Receipt = ledger.Confirmed, json.RawMessage(`"id-1"`)
		s.equal("effects", s.history(p, r).Effects, []ledger.EffectState{want})
	}},

	{"a rejected effect is sent again without a search", func(s *site) {
		r, o := s.run(s.start()), &outside{sendErr: errRejected}
		s.perform(r, o, errRejected, ledger.Rejected)
		state, _ := r.Effect("k")
		s.equal("error", state.Error, "post: 422")
		o.sendErr = nil
		s.perform(r, o, nil, ledger.Confirmed)
		s.calls(o, 2, 0)
	}},

	{"an unknown outcome is looked for first", func(s *site) {
		r, o := s.run(s.start()), &outside{receipt: "id-1", sendErr: errNetwork}
		s.perform(r, o, errNetwork, ledger.Unknown)
		o.findErr = context.DeadlineExceeded
		s.perform(r, o, context.DeadlineExceeded, ledger.Unknown)
		o.findErr = nil
		s.perform(r, o, nil, ledger.Confirmed)
		s.calls(o, 1, 2)
	}},

	{"a rejection does not settle an earlier unknown attempt", func(s *site) {
		r, o := s.run(s.start()), &outside{sendErr: errNetwork, dropped: true}
		s.perform(r, o, errNetwork, ledger.Unknown)
		o.sendErr = errRejected
		s.perform(r, o, errRejected, ledger.Unknown)
		o.exists = true
		s.perform(r, o, nil, ledger.Confirmed)
		s.calls(o, 2, 2)
	}},

	{"a crash while sending is reconciled by the next holder", func(s *site) {
		a, b := s.start(), s.start()
		old, o := s.run(a), &outside{receipt: "id-1"}
		o.duringSend = func() { s.expire(a, old) }
		s.perform(old, o, ledger.ErrLeaseLost, ledger.Unknown)

		r := s.claim(b)
		recovery := s.history(b, r).Checkpoints[1]
		s.equal("recovery", []any{recovery.Edge, recovery.Unresolved}, []any{ledger.Recovery, []ledger.Key{"k"}})
		receipt, found, err := ledger.Reconcile(s.ctx, r, o.effect("k"))
		s.ok(err)
		s.equal("reconciled", []any{receipt, found}, []any{"id-1", true})
		_, found, err = ledger.Reconcile(s.ctx, r, o.effect("never tried"))
		s.ok(err)
		s.equal("found", found, false)
		s.perform(r, o, nil, ledger.Confirmed)
		s.calls(o, 1, 1)
	}},

	{"a receipt is recorded though the context ends", func(s *site) {
		p := s.start()
		r := s.run(p)
		ctx, cancel := context.WithCancel(s.ctx)
		defer cancel()
		_, err := ledger.Perform(ctx, r, (&outside{duringSend: cancel}).effect("k"))
		s.ok(err)
		s.equal("state", s.history(p, r).Effects[0].State, ledger.Confirmed)
	}},

	{"nothing is sent without a lease, a key or a live world", func(s *site) {
		p, spec, o := s.start(), s.spec(), &outside{}
		spec.World = ledger.Fixture
		s.perform(s.begin(p, spec), o, ledger.ErrFixture, "")
		r := s.run(p)
		for _, key := range []ledger.Key{"", "\xff"} {
			_, err := ledger.Perform(s.ctx, r, o.effect(key))
			s.fails("a bad key", err)
		}
		s.expire(p, r)
		s.perform(r, o, ledger.ErrLeaseLost, "")
		s.calls(o, 0, 0)
	}},
}
