package ledgertest

import (
	"bytes"
	"context"
	"time"

	"everyline/ledger"
)

var (
	saves       = ledger.NewTopic[string]("save").Class(ledger.Expendable)
	transcripts = ledger.NewTopic[string]("transcript").Class(ledger.Transcript)
	artifacts   = ledger.NewTopic[string]("artifact").Class(ledger.Artifact)

	// everything makes all data old enough.
	everything = ledger.Sweep{Ages: ledger.Ages{Expendable: 1, Transcript: 1, Artifact: 1}}
)

func (s *site) sweep(p process, how ledger.Sweep) (expired, kept int) {
	s.Helper()
	swept, err := p.Sweep(s.ctx, how)
	s.ok(err)
	return len(swept.Expired), len(swept.Kept)
}

func (s *site) room(p process) ledger.Room {
	s.Helper()
	room, err := p.Room(s.ctx)
	s.ok(err)
	return room
}

var retentionContracts = []contract{
	{"expendable data leaves room for a final state", func(s *site) {
		p := s.startWith(ledger.Options{Lease: longLease, BlobCap: 200_000})
		r := s.run(p)
		var err error
		for seed := byte(0); err == nil; seed++ {
			err = saves.Record(s.ctx, r, noise(seed, 10_000))
		}
		s.is(err, ledger.ErrFull)
		s.is(transcripts.Record(s.ctx, r, noise(200, 20_000)), ledger.ErrFull)
		room := s.room(p)
		s.equal("room", []bool{room.Expendable < 10_000, room.Left >= 50_000}, []bool{true, true})
		s.ok(artifacts.Record(s.ctx, r, noise(201, 45_000)))
	}},

	{"expired data leaves a gap, and frees only what nothing else uses", func(s *site) {
		p := s.start()
		r, large, common := s.run(p), noise(1, 2_500_000), noise(2, 9000)
		s.ok(notes.Record(s.ctx, r, common))
		routine := s.room(p).Used
		s.ok(artifacts.Record(s.ctx, r, common))
		s.ok(artifacts.Publish(s.ctx, r, "line/c1", large))
		s.ok(transcripts.Publish(s.ctx, r, "small", "said"))
		s.finish(r)
		expired, _ := s.sweep(p, ledger.Sweep{})
		s.equal("expired while young", expired, 0)
		dry := everything
		dry.DryRun = true
		for i, how := range []ledger.Sweep{dry, everything, everything} {
			expired, _ = s.sweep(p, how)
			s.equal("expired", expired, []int{2, 2, 0}[i])
		}
		events := s.history(p, r).Events
		s.equal("what stays", []any{s.notes(events), s.room(p).Used}, []any{[]string{common}, routine})
		for key, topic := range map[ledger.Key]ledger.Topic[string]{"line/c1": artifacts, "small": transcripts} {
			_, err := topic.In(events)
			s.is(err, ledger.ErrGap)
			_, found, err := topic.LatestIn(s.ctx, p.Ledger, ledger.Live, key)
			s.ok(err)
			s.equal("found", found, false)
		}
		s.equal("by artifact", s.list(p, ledger.Filter{Artifact: "c1"}), []ledger.TaskID{r.Task().ID})
		s.equal("gaps", s.verified(p).Gaps, 3)
		s.ok(p.Remove(s.ctx, r.Task().ID))
		s.equal("after removal", []any{s.room(p).Used, s.verified(p).Tasks}, []any{int64(0), 0})
	}},

	{"a sweep keeps what is needed", func(s *site) {
		p := s.start()
		keeps := func(why string, how ledger.Sweep) {
			s.Helper()
			expired, kept := s.sweep(p, how)
			s.equal(why, []int{expired, kept}, []int{0, 1})
		}
		root, o := s.run(p), &outside{sendErr: errNetwork}
		s.ok(saves.Record(s.ctx, root, "state"))
		keeps("running", everything)
		_, err := ledger.Perform(s.ctx, root, shared(o))
		s.is(err, errNetwork)
		s.finish(root)
		keeps("unresolved", everything)

		child := s.begin(p, ledger.Spec{Kind: "approve"})
		_, err = child.Fork(s.ctx, forkOf(ledger.Continue, nil, root))
		s.ok(err)
		_, _, err = ledger.Reconcile(s.ctx, child, shared(o))
		s.ok(err)
		keeps("a live child", everything)
		s.finish(child)
		next := s.run(p)
		keeps("a task on its subject", everything)
		s.finish(next)
		keeps("the caller's word", ledger.Sweep{Checkpoints: true, Needed: func(context.Context, ledger.Task, ledger.Class) (string, error) {
			return "mine", nil
		}})
		s.mark(p, root, ledger.Retained)
		keeps("retained", everything)
		s.mark(p, root, ledger.Abandoned)
		expired, _ := s.sweep(p, ledger.Sweep{Checkpoints: true})
		s.equal("expired", expired, 1)
	}},

	{"an experiment's data goes first, unless it is to be kept", func(s *site) {
		p := s.start()
		root := s.beginIn(p, ledger.Live)
		s.ok(artifacts.Record(s.ctx, root, "root"))
		var brief *ledger.Run
		f := forkOf(ledger.Replay, nil, s.finish(root))
		for _, f.Retention = range []ledger.Retention{ledger.Keep, ledger.Standard, ""} {
			brief = s.fork(p, ledger.Fixture, f)
			s.ok(artifacts.Record(s.ctx, brief, "experiment"))
			s.finish(brief)
		}
		swept, err := p.Sweep(s.ctx, ledger.Sweep{Ages: ledger.Ages{Brief: time.Nanosecond}})
		s.ok(err)
		s.equal("expired", swept.Expired, []ledger.Holding{{Task: brief.Task().ID, Class: ledger.Artifact, Events: 1}})
	}},

	{"verify finds damage, and rebuilds every index", func(s *site) {
		p := s.start()
		root := s.approved(p, ledger.Live)
		child := s.fork(p, ledger.Live, forkOf(ledger.Rework, nil, root))
		s.ok(saves.Record(s.ctx, child, noise(1, 9000)))
		gone := s.approved(p, ledger.Live)
		s.ok(p.store.Remove(s.ctx, gone.Task().ID, nil))
		_, indexes, err := p.store.Catalogue(s.ctx)
		s.ok(err)
		for _, r := range []*ledger.Run{root, child} {
			s.ok(p.store.Amend(s.ctx, ledger.Amendment{Task: r.Task().ID, Unindex: indexes, Index: []ledger.Name{"model/never"}}))
		}
		problems := func(want error, n int) {
			s.Helper()
			v, err := p.Verify(s.ctx, false)
			s.ok(err)
			s.equal("problems", len(v.Problems), n)
			s.is(v.Problems[0].Err, want)
		}
		problems(ledger.ErrIndex, 3)
		_, err = p.Verify(s.ctx, true)
		s.ok(err)
		s.verified(p)
		tree, err := p.Tree(s.ctx, root.Task().ID)
		s.ok(err)
		s.equal("rebuilt", []int{len(tree), len(s.list(p, ledger.Filter{})), len(s.list(p, ledger.Filter{Model: "never"}))}, []int{2, 2, 0})

		p.store.editChunk = func(ledger.Hash) ledger.Hash { return "missing" }
		problems(ledger.ErrCorrupt, 1)
		p.store.editChunk = nil
		p.store.editEntry = func(e []byte) []byte { return bytes.Replace(e, []byte(`"checks":"c"`), []byte(`"checks":"d"`), 1) }
		problems(ledger.ErrDigest, 2)
		_, err = s.beginIn(p, ledger.Fixture).Fork(s.ctx, forkOf(ledger.Replay, nil, root))
		s.is(err, ledger.ErrDigest)
	}},
}
