package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"everyline/agents/llm"
	"everyline/bot/task"
	"everyline/executor"
	"everyline/executor/gitrepo"
	"everyline/ledger"
	"everyline/ledger/redis"
	"everyline/ledger/sqlite"
)

// terminalPatience is how long a request waits out the model's rate limit when there is no queue to go back to.
const terminalPatience = 5 * time.Minute

// newEngine returns an engine that can preview. For more, give it a model and a ledger with equip.
func (p *process) newEngine(s settings) (*task.Engine, error) {
	dir, err := p.env.dataDir()
	if err != nil {
		return nil, err
	}
	site, err := p.site(dir)
	return &task.Engine{
		Site: site, PublicURL: p.env.get("EVERYLINE_PUBLIC_URL"),
		Exec: executor.Local{}, Environ: p.env, MirrorDir: filepath.Join(dir, "mirrors"), Endpoints: s.endpoints,
		Limits: s.limits, Prices: s.prices, Log: p.log, Backoff: time.Second,
	}, err
}

// terminalEngine returns an engine for a process that runs its tasks itself.
func (p *process) terminalEngine(s settings) (*task.Engine, error) {
	engine, err := p.newEngine(s)
	if s.model.Patience = terminalPatience; err == nil {
		err = p.equip(engine, s)
	}
	if err == nil && p.env.get("REDIS_URL") == "" {
		engine.PublicURL = "" // no server has this ledger
	}
	return engine, err
}

func (p *process) equip(engine *task.Engine, s settings) (err error) {
	engine.Model, err = p.newModel(s.model)
	if s.model.Model = p.env.get("EVERYLINE_FALLBACK_MODEL"); s.model.Model != "" && err == nil {
		engine.Fallback, err = p.newModel(s.model)
	}
	if err == nil {
		engine.Ledger, err = p.openLedger(s)
	}
	return err
}

func (p *process) newModel(config llm.Config) (*llm.Client, error) {
	config.Log = p.log
	model, err := llm.New(config)
	if err != nil {
		return nil, usageError{err}
	}
	return model, nil
}

// openLedger is the one place that picks a store.
func (p *process) openLedger(s settings) (*ledger.Ledger, error) {
	var store ledger.Store
	dir, err := p.env.dataDir()
	if url := p.env.get("REDIS_URL"); url != "" {
		if store, err = redis.Open(p.ctx, url); err != nil {
			return nil, usageError{fmt.Errorf("%w; check REDIS_URL", err)}
		}
	} else if err != nil {
		return nil, err
	} else if store, err = sqlite.Open(p.ctx, filepath.Join(dir, "ledger.db")); err != nil {
		return nil, usageError{fmt.Errorf("%w; check EVERYLINE_DATA_DIR", err)}
	}
	s.ledger.Log = p.log
	opened := ledger.New(store, s.ledger)
	p.closers = append(p.closers, opened)
	return opened, nil
}

func (p *process) openCheckout(dir string) (*gitrepo.Checkout, error) {
	checkout, err := gitrepo.OpenCheckout(p.ctx, executor.Local{}, dir, p.env)
	if errors.Is(err, gitrepo.ErrNotRepository) {
		return nil, usageError{err}
	}
	if err == nil {
		p.closers = append(p.closers, checkout)
	}
	return checkout, err
}

// rangeFlags name a change in the current repository.
type rangeFlags struct {
	Base        string `placeholder:"REV" help:"What the change is to be merged into. Default: origin/HEAD, origin/main, main or master."`
	Head        string `placeholder:"REV" xor:"head" help:"The change's last commit. Default: HEAD."`
	Staged      bool   `xor:"head" help:"End at the index, not at HEAD."`
	Uncommitted bool   `xor:"head" help:"End at the working tree, with new files that are not ignored."`
}

// pin fixes the change to commits.
func (f rangeFlags) pin(p *process, dir string) (*task.Local, error) {
	if err := errors.Join(gitrepo.CheckRevision(f.Base), gitrepo.CheckRevision(f.Head)); err != nil {
		return nil, usageError{err}
	}
	checkout, err := p.openCheckout(dir)
	if err != nil {
		return nil, err
	}
	pinned, err := checkout.Pin(p.ctx, f.Base, cmp.Or(f.Head, "HEAD"))
	switch {
	case errors.Is(err, gitrepo.ErrNoDefaultBase):
		return nil, usageError{fmt.Errorf("%w; name the base with --base", err)}
	case errors.Is(err, gitrepo.ErrUnknownRevision):
		return nil, usageError{err}
	case err == nil && f.Staged:
		pinned.Range.Head, err = checkout.Freeze(p.ctx, gitrepo.Staged, pinned.Range.Head)
	case err == nil && f.Uncommitted:
		pinned.Range.Head, err = checkout.Freeze(p.ctx, gitrepo.Uncommitted, pinned.Range.Head)
	}
	return &task.Local{Repo: &checkout.Repo, Name: nameOf(checkout), Pinned: pinned}, err
}

func nameOf(checkout *gitrepo.Checkout) string { return strings.TrimSuffix(checkout.GitDir, "/.git") }
