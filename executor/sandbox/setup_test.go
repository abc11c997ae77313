package sandbox_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"everyline/executor/sandbox"
	"everyline/executor/sandbox/sandboxtest"
)

// setupConfig asks few tools for their versions, since some take long to answer.
func setupConfig(t *testing.T, commands ...string) sandbox.SetupConfig {
	t.Helper()
	sandboxtest.Require(t)
	sandbox.AskOnly(t, "os", "go")
	return sandbox.SetupConfig{Cache: t.TempDir(), Scope: "acme/app", Base: t.TempDir(), Commands: commands}
}

func prepare(t *testing.T, c sandbox.SetupConfig) *sandbox.Setup {
	t.Helper()
	setup, err := sandbox.Prepare(t.Context(), c)
	must(t, err)
	return setup
}

func TestSetupsResultIsSharedAndIsNotTheAgentsChange(t *testing.T) {
	bothForms(t, func(t *testing.T, copied bool) {
		c := setupConfig(t, "mkdir -p modules/a ~/cache; echo one >modules/a/index; echo two >modules/b; ln -s a modules/link; echo cached >~/cache/x",
			"chmod 555 ~/cache; echo setup >>lock; rm gone; touch old/same; echo setup | tee src/generated >later; mkfifo pipe; test -s .git/HEAD")
		c.Git = []sandbox.Edit{{Op: sandbox.OpWrite, Path: ".git/HEAD", Open: sandbox.Content([]byte("ref"))}}
		c.Copy, c.Base = copied, folder(t, map[string]string{"lock": "base\n", "gone": "", "old/same": "", "src/main": ""})
		setup := prepare(t, c)
		if setup.Cached || !slices.Equal(setup.Dropped, []string{"gone", "lock"}) || setup.Environment.Network != sandbox.NetworkSetup {
			t.Errorf("%+v", setup)
		}

		later := folder(t, map[string]string{"lock": "base\n", "gone": "", "src/main": "", "later": "base\n"})
		bothForms(t, func(t *testing.T, copied bool) {
			w := workspace(t, sandbox.WorkspaceConfig{Base: later, Copy: copied, Setup: setup})
			s := start(t, sandbox.Config{Workspace: w})
			prints(t, s, "ls -A | xargs; cat lock later modules/link/index modules/b src/generated ~/cache/x | xargs; env | grep -i proxy || true",
				"gone later lock modules src\nbase base one two setup cached")
			sh(t, s, "cp -p modules/b /tmp/b; echo TWO >modules/b; touch -r /tmp/b modules/b; echo agent | tee new >~/cache/x")
			seal(t, s)
			untouched, err := w.SetupPaths()
			must(t, err)
			slices.Sort(untouched)
			if got := strings.Join(untouched, " "); copied && got != "modules/a/index modules/link src/generated" || !copied && got != "" {
				t.Errorf("setup's paths: %s", got)
			}
			if got := names(t, w.Layers().Upper); !copied && got != "modules/b new" {
				t.Errorf("the upper folder holds %s", got)
			}
		})
	})
}

func TestSetupRunsOnceForAnEnvironmentAndScope(t *testing.T) {
	c := setupConfig(t, "touch made")
	c.Lockfiles = map[string]string{"go.sum": "1"}
	var both sync.WaitGroup
	var results [2]*sandbox.Setup
	var errs [2]error
	for i := range results {
		both.Go(func() { results[i], errs[i] = sandbox.Prepare(t.Context(), c) })
	}
	both.Wait()
	must(t, errors.Join(errs[:]...))
	if results[0].Cached == results[1].Cached || results[0].Environment.ID() != results[1].Environment.ID() {
		t.Errorf("at once: %+v and %+v", results[0], results[1])
	}
	tool := folder(t, map[string]string{"bin/go": "#!/bin/sh\necho go one; echo more"})
	for name, step := range map[string]struct {
		change func(*sandbox.SetupConfig)
		cached bool
	}{
		"base":      {func(c *sandbox.SetupConfig) { c.Base = t.TempDir() }, true},
		"scope":     {func(c *sandbox.SetupConfig) { c.Scope = "acme/other" }, false},
		"lockfile":  {func(c *sandbox.SetupConfig) { c.Lockfiles = map[string]string{"go.sum": "2"} }, false},
		"commands":  {func(c *sandbox.SetupConfig) { c.Commands = []string{"touch other"} }, false},
		"toolchain": {func(c *sandbox.SetupConfig) { c.View.Toolchains = []string{tool} }, false},
	} {
		changed := c
		step.change(&changed)
		if setup := prepare(t, changed); setup.Cached != step.cached || (setup.Environment.Tools["go"] == "go one") != (name == "toolchain") {
			t.Errorf("with another %s: %+v", name, setup)
		}
	}
	must(t, sandbox.PruneSetups(c.Cache, time.Now().Add(-time.Hour)))
	if !prepare(t, c).Cached {
		t.Error("a result in use was pruned")
	}
	must(t, sandbox.PruneSetups(c.Cache, time.Now().Add(time.Hour)))
	if prepare(t, c).Cached {
		t.Error("an old result was kept")
	}
}

func TestAFailedSetupIsExplainedAndNotCached(t *testing.T) {
	c := setupConfig(t, "touch half", "seq 100000; echo no such package >&2; exit 7", "touch never")
	for range 2 {
		_, err := sandbox.Prepare(t.Context(), c)
		failure, ok := errors.AsType[*sandbox.SetupError](err)
		if !ok || failure.ExitCode != 7 || failure.Command != c.Commands[1] || len(failure.Output) > 10_000 ||
			!strings.HasSuffix(failure.Output, "100000\nno such package\n") {
			t.Fatal(err)
		}
	}
	if left := names(t, c.Cache); strings.Contains(left, "/") {
		t.Errorf("the cache holds %s", left)
	}
}

func TestWithoutCommandsThereIsOnlyAnIdentity(t *testing.T) {
	setup := prepare(t, setupConfig(t))
	if e := setup.Environment; e.Network != sandbox.NetworkNone || e.Tools["os"] == "" || e.Tools["arch"] == "" {
		t.Errorf("%+v", e)
	}
	prints(t, start(t, sandbox.Config{Workspace: workspace(t, sandbox.WorkspaceConfig{Setup: setup})}), "ls -A", "")
}

func TestEnvironmentsDiffer(t *testing.T) {
	before := sandbox.Environment{
		Lockfiles: map[string]string{"go.sum": "1", "old.lock": "1"}, Tools: map[string]string{"go": "1.25", "cc": "12"}, Network: sandbox.NetworkNone,
	}
	after := sandbox.Environment{
		Lockfiles: map[string]string{"go.sum": "2"}, Tools: map[string]string{"go": "1.26", "cc": "12"}, Setup: []string{"make"}, Network: sandbox.NetworkSetup,
	}
	want := []sandbox.Difference{
		{Kind: sandbox.PartLockfile, Name: "go.sum", Before: "1", After: "2"},
		{Kind: sandbox.PartLockfile, Name: "old.lock", Before: "1"},
		{Kind: sandbox.PartTool, Name: "go", Before: "1.25", After: "1.26"},
		{Kind: sandbox.PartSetup, Name: "1", After: "make"},
		{Kind: sandbox.PartNetwork, Before: "none", After: "setup-only"},
	}
	if got := before.Diff(after); !slices.Equal(got, want) || before.ID() == after.ID() || len(after.Diff(after)) > 0 {
		t.Errorf("%+v", got)
	}
}
