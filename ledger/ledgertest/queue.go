package ledgertest

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"everyline/ledger"
)

var queueContracts = []contract{
	{"a task reads back as submitted", func(s *site) {
		p := s.start()
		s.ok(p.Ping(s.ctx))
		spec := s.spec()
		spec.Request = json.RawMessage(`{"pull":12}`)
		task := s.submit(p, spec)
		s.equal("spec", task.Spec, spec)
		s.equal("status", task.Status, ledger.Queued)
		h, err := s.start().History(s.ctx, task.ID)
		s.ok(err)
		s.equal("task", h.Task, task)
		s.equal("edges", edges(h), []ledger.Edge{ledger.Start})

		_, err = p.Task(s.ctx, "unknown")
		s.is(err, ledger.ErrNotFound)
		_, err = p.History(s.ctx, "unknown")
		s.is(err, ledger.ErrNotFound)
		s.is(p.Stop(s.ctx, "unknown", "why"), ledger.ErrNotFound)
	}},

	{"a bad spec stores nothing", func(s *site) {
		p := s.start()
		for name, spoil := range map[string]func(*ledger.Spec){
			"no key":          func(spec *ledger.Spec) { spec.Key = "" },
			"no kind":         func(spec *ledger.Spec) { spec.Kind = "" },
			"unknown lane":    func(spec *ledger.Spec) { spec.Lane = "fast" },
			"unknown world":   func(spec *ledger.Spec) { spec.World = "mars" },
			"negative budget": func(spec *ledger.Spec) { spec.Budget = -1 },
			"not JSON":        func(spec *ledger.Spec) { spec.Request = []byte("{") },
			"too large":       func(spec *ledger.Spec) { spec.Request = []byte(strings.Repeat("1", ledger.MaxRequest+1)) },
		} {
			spec := s.spec()
			spoil(&spec)
			_, _, err := p.Submit(s.ctx, spec)
			s.fails(name, err)
		}
		s.equal("tasks", s.list(p, ledger.Filter{}), []ledger.TaskID(nil))
	}},

	{"one key makes one task", func(s *site) {
		ps, spec := []process{s.start(), s.start(), s.start()}, s.spec()
		ids := make([]ledger.TaskID, 24)
		var creations atomic.Int64
		s.together(len(ids), func(i int) error {
			task, created, err := ps[i%len(ps)].Submit(s.ctx, spec)
			if ids[i] = task.ID; created {
				creations.Add(1)
			}
			return err
		})
		s.equal("creations", creations.Load(), int64(1))
		s.equal("tasks", slices.Compact(ids), s.list(ps[0], ledger.Filter{}))

		s.ok(s.claim(ps[0]).Finish(s.ctx, "approved"))
		task, created, err := ps[1].Submit(s.ctx, spec)
		s.ok(err)
		s.equal("a repeat", []any{created, task.Status, task.Outcome}, []any{false, ledger.Done, ledger.Outcome("approved")})
		_, err = ps[1].Begin(s.ctx, spec)
		s.is(err, ledger.ErrDuplicate)
		s.nothingToClaim(ps[2])
	}},

	{"a predecessor has the same subject, kind and world", func(s *site) {
		p := s.start()
		first := s.submit(p, s.spec())
		for _, vary := range []func(*ledger.Spec){
			func(spec *ledger.Spec) { spec.Subject = "o/r#2" },
			func(spec *ledger.Spec) { spec.Subject = "" },
			func(spec *ledger.Spec) { spec.Subject = "" },
			func(spec *ledger.Spec) { spec.Kind = "stop" },
			func(spec *ledger.Spec) { spec.World = ledger.Fixture },
		} {
			spec := s.spec()
			vary(&spec)
			s.equal("predecessor", s.submit(p, spec).Predecessor, ledger.TaskID(""))
		}
		r := s.begin(p, s.spec())
		s.equal("predecessor", r.Task().Predecessor, first.ID)
		s.equal("stored", s.history(p, r).Task, r.Task())
	}},

	{"lanes are separate and keep their order", func(s *site) {
		p := s.start()
		first, second, spec := s.submit(p, s.spec()), s.submit(p, s.spec()), s.spec()
		spec.Lane = ledger.Control
		stop := s.submit(p, spec)
		r, err := p.Claim(s.ctx, ledger.Control)
		s.ok(err)
		s.equal("claims", []ledger.TaskID{r.Task().ID, s.claim(p).Task().ID, s.claim(p).Task().ID},
			[]ledger.TaskID{stop.ID, first.ID, second.ID})
		s.nothingToClaim(p)
	}},

	{"each task goes to one worker", func(s *site) {
		const each = 8
		ps := []process{s.start(), s.start(), s.start()}
		claimed := make([][]ledger.TaskID, len(ps))
		s.together(2*len(ps), func(i int) error {
			for range each {
				if i >= len(ps) {
					if _, _, err := ps[i-len(ps)].Submit(s.ctx, s.spec()); err != nil {
						return err
					}
					continue
				}
				r, err := ps[i].Claim(s.ctx, ledger.Work)
				if err != nil {
					return err
				}
				claimed[i] = append(claimed[i], r.Task().ID)
			}
			return nil
		})
		all := slices.Concat(claimed...)
		slices.Sort(all)
		slices.Reverse(all)
		s.equal("claimed", all, s.list(ps[0], ledger.Filter{}))
	}},

	{"a blocked claim ends with its context or its ledger", func(s *site) {
		p := s.start()
		_, err := p.Claim(s.cancelled(), ledger.Work)
		s.is(err, context.Canceled)
		s.nothingToClaim(p)
		_, err = s.claimDuring(p, p.Close)
		s.is(err, ledger.ErrClosed)
	}},

	{"a blocked claim sees another process's task, release and stop", func(s *site) {
		a, b := s.start(), s.start()
		r, err := s.claimDuring(a, func() error { _, _, err := b.Submit(s.ctx, s.spec()); return err })
		s.ok(err)
		next, err := s.claimDuring(b, func() error { return r.Defer(s.ctx, time.Now(), "shutdown") })
		s.ok(err)
		s.ok(next.Defer(s.ctx, time.Now().Add(time.Hour), "quota"))
		last, err := s.claimDuring(a, func() error { return b.Stop(s.ctx, r.Task().ID, "asked") })
		s.ok(err)
		s.equal("stop", []any{isClosed(last.Stopped()), last.StopReason()}, []any{true, "asked"})
	}},

	{"a begun task is never claimed", func(s *site) {
		p := s.start()
		dead, deferred := s.begin(p, ledger.Spec{Kind: "review"}), s.begin(p, ledger.Spec{Kind: "review"})
		s.equal("status", s.history(p, dead).Task.Status, ledger.Running)
		s.expire(p, dead)
		s.ok(deferred.Defer(s.ctx, time.Now(), "shutdown"))
		s.ok(p.Stop(s.ctx, deferred.Task().ID, "asked"))
		s.nothingToClaim(p)
		s.equal("status", s.history(p, dead).Task.Status, ledger.Interrupted)
		s.equal("stored", s.history(p, deferred).Task.Status, ledger.Interrupted)
		s.is(dead.Finish(s.ctx, "done"), ledger.ErrLeaseLost)
	}},

	{"lists are filtered, newest first", func(s *site) {
		p := s.start()
		add := func(repo string, subject ledger.Subject) *ledger.Run {
			return s.begin(p, ledger.Spec{Kind: "review", Repo: repo, Subject: subject})
		}
		runs := []*ledger.Run{add("a", "1"), add("a", "2"), add("b", "1"), add("a", "1"), add("b", "1"), add("\xff", "")}
		s.ok(runs[3].Finish(s.ctx, "done"))
		for _, c := range []struct {
			filter ledger.Filter
			want   []int
		}{
			{ledger.Filter{}, []int{5, 4, 3, 2, 1, 0}},
			{ledger.Filter{Limit: 2}, []int{5, 4}},
			{ledger.Filter{Limit: 2, Before: runs[4].Task().ID}, []int{3, 2}},
			{ledger.Filter{Unfinished: true}, []int{5, 4, 2, 1, 0}},
			{ledger.Filter{Repo: "a"}, []int{3, 1, 0}},
			{ledger.Filter{Repo: "a", Unfinished: true}, []int{1, 0}},
			{ledger.Filter{Subject: "1", Unfinished: true}, []int{4, 2, 0}},
			{ledger.Filter{Subject: "1", Repo: "a", Limit: 2}, []int{3, 0}},
			{ledger.Filter{Repo: "\xff"}, []int{5}},
			{ledger.Filter{Repo: "c"}, nil},
		} {
			var want []ledger.TaskID
			for _, i := range c.want {
				want = append(want, runs[i].Task().ID)
			}
			s.equal("list", s.list(p, c.filter), want)
		}
	}},
}

func (s *site) list(p process, f ledger.Filter) []ledger.TaskID {
	s.Helper()
	tasks, err := p.List(s.ctx, f)
	s.ok(err)
	var ids []ledger.TaskID
	for _, t := range tasks {
		ids = append(ids, t.ID)
	}
	return ids
}

// claimDuring calls act once a claim has most likely begun to wait.
func (s *site) claimDuring(p process, act func() error) (*ledger.Run, error) {
	acted := make(chan error, 1)
	time.AfterFunc(30*time.Millisecond, func() { acted <- act() })
	r, err := p.Claim(s.ctx, ledger.Work)
	return r, errors.Join(err, <-acted)
}

func edges(h ledger.History) []ledger.Edge {
	var all []ledger.Edge
	for _, c := range h.Checkpoints {
		all = append(all, c.Edge)
	}
	return all
}
