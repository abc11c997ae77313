// Package coding has a model change a repository, and returns what it really changed. It never calls GitHub.
//
// The model loop runs here, and only commands enter the sandbox. The workspace is measured after each of them, and
// once more after the sandbox is sealed; that measurement, never the model's word, is the candidate. A run that fails
// is still sealed and measured. Checks count only for the tree that they ran on.
package coding

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"everyline/agents"
	"everyline/agents/policy"
	"everyline/agents/secrets"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/sandbox"
	"everyline/executor/snapshot"
)

// setupLife is how long the result of a setup is kept after its last use.
const setupLife = 7 * 24 * time.Hour

// Site is what one machine gives to every run.
type Site struct {
	// Dir holds snapshots, the results of setups, and workspaces. All of it can be made again.
	Dir     string
	View    sandbox.View
	Limits  sandbox.Limits
	Secrets secrets.Scanner
	// Offline refuses a setup whose result is not here yet, as that would use the network.
	Offline bool
	// Runs bounds how many agents work here at once.
	Runs *semaphore.Weighted
}

// Cache returns the site's bases and changed contents.
func (s Site) Cache() *snapshot.Cache { return snapshot.NewCache(filepath.Join(s.Dir, "snapshots")) }

func (s Site) setups() string     { return filepath.Join(s.Dir, "setups") }
func (s Site) workspaces() string { return filepath.Join(s.Dir, "workspaces") }

// Remove deletes the site's folder, which no run may be using.
func (s Site) Remove() error {
	s.sweep(0)
	return errors.Join(sandbox.PruneSetups(s.setups(), time.Now()), os.RemoveAll(s.Dir))
}

// Project is a base, under the rules of a trusted commit.
type Project struct {
	Site
	Base     *snapshot.Base
	Settings policy.Settings

	Pins
	rules snapshot.Rules
	setup *sandbox.Setup // once a sandbox has been needed
	git   []sandbox.Edit // lay the disposable .git
	log   *slog.Logger
}

// Pins say what a project is, besides its base.
type Pins struct {
	Scope   string // names the repository
	Trusted digest.ObjectID
	// Origin is where digests and descriptions start, if that is before the base: a pull request's merge base.
	Origin digest.ObjectID
}

// Open reads the trusted commit's rules for a base.
func (s Site) Open(ctx context.Context, base *snapshot.Base, pins Pins, log *slog.Logger) (*Project, error) {
	rules, err := policy.Load(ctx, base.Repo().Tree(pins.Trusted), nil)
	if err != nil {
		return nil, err
	}
	p := &Project{Site: s, Base: base, Settings: rules.Settings, Pins: pins, log: log}
	p.rules, err = snapshot.LoadRules(ctx, base.Repo(), pins.Trusted)
	coding := p.Settings.Coding
	p.rules.Deliver, p.rules.Evidence, p.rules.Discard = policy.AnyOf(coding.Deliver), policy.AnyOf(coding.Evidence), policy.AnyOf(coding.Discard)
	return p, err
}

// Undeliverable returns the new files of a candidate that this project's own agent could not have delivered.
func (p *Project) Undeliverable(c snapshot.Candidate) []digest.Path {
	return p.rules.Undeliverable(p.Base, c)
}

// prepare identifies the environment and runs the setup, once. What the asker can mend is a *digest.Refusal.
func (p *Project) prepare(ctx context.Context) (err error) {
	if p.setup != nil {
		return nil
	}
	if err := p.prepareGit(ctx); err != nil {
		return err
	}
	if err := sandbox.PruneSetups(p.setups(), time.Now().Add(-setupLife)); err != nil {
		p.log.Warn("old setups were not removed", "error", err)
	}
	lockfiles := map[string]string{}
	for _, entry := range p.Base.Manifest().Entries {
		if digest.IsLockfile(entry.Path) {
			lockfiles[string(entry.Path)] = string(entry.Blob)
		}
	}
	p.setup, err = sandbox.Prepare(ctx, sandbox.SetupConfig{
		Cache: p.setups(), Scope: p.Scope, Base: p.Base.Dir(), Copy: p.Settings.Coding.Workspace == policy.Copy,
		Commands: p.Settings.Coding.Setup, Lockfiles: lockfiles, Git: p.git, View: p.View, Limits: p.Limits, Offline: p.Offline,
	})
	return p.explain(err)
}

// prepareGit makes a .git that borrows the repository's objects from read-only mounts.
func (p *Project) prepareGit(ctx context.Context) error {
	git, err := p.Base.Git(ctx)
	if err != nil || p.git != nil {
		return err
	}
	const alternates = ".git/objects/info/alternates"
	git.Files[alternates], p.View.Mounts = nil, slices.Clone(p.View.Mounts)
	for _, folder := range git.Objects {
		mount := sandbox.Mount{Source: folder, Target: folder}
		if strings.HasPrefix(folder, sandbox.Root+"/") { // that path is taken
			mount.Target = "/sandbox/host" + folder
		}
		p.View.Mounts, git.Files[alternates] = append(p.View.Mounts, mount), append(git.Files[alternates], mount.Target+"\n"...)
	}
	for path, content := range git.Files {
		p.git = append(p.git, sandbox.Edit{Op: sandbox.OpWrite, Path: path, Open: sandbox.Content(content)})
	}
	return nil
}

// explain turns a failure of the sandbox into a refusal.
func (p *Project) explain(err error) error {
	if errors.Is(err, sandbox.ErrOffline) {
		return &digest.Refusal{Cause: digest.CauseSandbox, Message: sandbox.ErrOffline.Error(), Remedy: "Replay it where the task ran."}
	}
	if unavailable, ok := errors.AsType[*sandbox.UnavailableError](err); ok {
		p.log.Error("the sandbox cannot start", "detail", unavailable.Detail)
		return &digest.Refusal{Cause: digest.CauseSandbox, Message: "the sandbox cannot start", Remedy: unavailable.Cause + " " + unavailable.Remedy}
	}
	if failed, ok := errors.AsType[*sandbox.SetupError](err); ok {
		return &digest.Refusal{
			Cause: digest.CauseSandbox, Message: p.Secrets.Hide(failed.Error()),
			Remedy: "Mend coding.setup on the default branch. It can reach public addresses only.", Output: p.Secrets.Hide(failed.Output),
		}
	}
	if limit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		return &digest.Refusal{Cause: digest.CauseLimit, Message: limit.Error(), Remedy: "Narrow the task, or raise " + limitVariables[limit.Limit] + "."}
	}
	return err
}

var limitVariables = map[sandbox.Limit]string{
	sandbox.LimitTime: "EVERYLINE_SANDBOX_TIME", sandbox.LimitMemory: "EVERYLINE_SANDBOX_MEMORY",
	sandbox.LimitProcesses: "EVERYLINE_SANDBOX_PROCESSES", sandbox.LimitDisk: "EVERYLINE_SANDBOX_DISK",
}

// Source returns a candidate as a change that can be digested, read and searched.
func (p *Project) Source(ctx context.Context, c snapshot.Candidate) (*agents.Source, error) {
	rng, err := p.Base.Write(c, gitrepo.Authorship{})
	if err != nil {
		return nil, err
	}
	rng.Base = cmp.Or(p.Origin, rng.Base)
	return p.sourceOf(ctx, rng)
}

func (p *Project) sourceOf(ctx context.Context, rng digest.Range) (*agents.Source, error) {
	d := agents.Digester{Repo: p.Base.Repo(), Target: rng, Log: p.log, Record: func(context.Context, digest.Report) error { return nil }}
	measured, err := d.Repo.Digest(ctx, rng)
	if err != nil {
		return nil, err
	}
	return agents.NewSource(ctx, d, measured, p.Trusted)
}

// edits returns what gives the changed paths the state of one side. Removals go first, as a folder may give way to a file.
func (p *Project) edits(changes []snapshot.Change, side digest.Side) ([]sandbox.Edit, error) {
	var removals, writes []sandbox.Edit
	for _, change := range changes {
		before, content, err := p.Base.Contents(change)
		if err != nil {
			return nil, err
		}
		file, path := change.New, string(change.Path)
		if side == digest.Old {
			file, content = change.Old, before
		}
		switch {
		case !file.Exists():
			removals = append(removals, sandbox.Edit{Op: sandbox.OpDelete, Path: path})
		case file.Mode == digest.Symlink:
			writes = append(writes, sandbox.Edit{Op: sandbox.OpLink, Path: path, Target: string(content)})
		default:
			writes = append(writes, sandbox.Edit{Op: sandbox.OpWrite, Path: path, Executable: file.Mode == digest.Executable, Open: sandbox.Content(content)})
		}
	}
	return slices.Concat(removals, writes), nil
}
