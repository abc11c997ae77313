package snapshot_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gittest"
	"everyline/executor/snapshot"
)

// TestMain makes the property tests repeatable and quick. Flags on the command line outrank these.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "20"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type files = gittest.Files

// failer is a test or a property.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func equal[T any](t failer, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func is(t failer, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func overlaps(t failer, err error, paths ...digest.Path) {
	t.Helper()
	overlap, ok := errors.AsType[*snapshot.OverlapError](err)
	if !ok {
		t.Fatalf("got error %v, want an overlap", err)
	}
	equal(t, "the overlap", overlap.Paths, paths)
}

func shell(t failer, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// world is a repository with its head open as a base.
type world struct {
	t        testing.TB
	repo     *gittest.Repo
	checkout *gitrepo.Checkout
	dir      string // the cache's
	cache    *snapshot.Cache
	base     *snapshot.Base
	rules    snapshot.Rules
	limits   snapshot.Limits
}

// newWorld commits the files, and whatever the scripts then do.
func newWorld(t testing.TB, start files, scripts ...string) *world {
	t.Helper()
	repo := gittest.New(t)
	repo.Write(start)
	for _, script := range scripts {
		shell(t, repo.Dir, script)
	}
	repo.Git("add", "--all", "--force")
	return worldAt(t, repo, repo.Commit(nil))
}

func worldAt(t testing.TB, repo *gittest.Repo, commit digest.ObjectID) *world {
	t.Helper()
	w := &world{t: t, repo: repo, checkout: repo.Open(), dir: filepath.Join(t.TempDir(), "cache")}
	w.cache = snapshot.NewCache(w.dir)
	w.base = w.open(commit)
	var err error
	w.rules, err = snapshot.LoadRules(t.Context(), &w.checkout.Repo, commit)
	is(t, err, nil)
	return w
}

func (w *world) open(commit digest.ObjectID) *snapshot.Base {
	w.t.Helper()
	base, err := w.cache.Open(w.t.Context(), &w.checkout.Repo, commit)
	is(w.t, err, nil)
	w.t.Cleanup(func() { _ = base.Close() })
	return base
}

// copyOf returns a copy of the base in which a script has run.
func (w *world) copyOf(script string) snapshot.Layers {
	w.t.Helper()
	dir := w.t.TempDir()
	shell(w.t, dir, fmt.Sprintf("cp -pPR '%s'/. .\n%s", w.base.Dir(), script))
	return snapshot.Layers{Upper: dir}
}

func (w *world) capture(layers snapshot.Layers) snapshot.Measurement {
	w.t.Helper()
	m, err := snapshot.Capture(w.t.Context(), w.base, layers, w.rules, w.limits)
	is(w.t, err, nil)
	return m
}

func (w *world) measure(script string) snapshot.Measurement {
	w.t.Helper()
	return w.capture(w.copyOf(script))
}

func (w *world) candidate(script string) snapshot.Candidate {
	w.t.Helper()
	return w.measure(script).Candidate
}

func listed(changes []snapshot.Change) (rows []string) {
	for _, c := range changes {
		rows = append(rows, fmt.Sprintf("%s %s", c.Kind(), c.Path))
	}
	return rows
}

func changed(t failer, c snapshot.Candidate, want ...string) {
	t.Helper()
	equal(t, "the changes", listed(c.Changes()), want)
}

func excluded(t failer, m snapshot.Measurement, want ...string) {
	t.Helper()
	var rows []string
	for _, e := range m.Excluded {
		if e.Reason.Explain() == "" {
			t.Fatalf("%s has no explanation", e.Reason)
		}
		rows = append(rows, fmt.Sprintf("%s %s %d/%d%s", e.Path, e.Reason, e.Files, e.Bytes, map[bool]string{true: "+"}[e.AtLeast]))
	}
	equal(t, "what is left out", rows, want)
}

// disk returns all that a folder holds outside .git: a file's executable bit and bytes, a link's target, and folders.
func disk(t failer, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() {
			found[name] = "folder"
			return err
		}
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			found[name] = "-> " + target
			return nil
		}
		info, err := entry.Info()
		content, unread := os.ReadFile(filepath.Join(dir, name))
		if found[name] = string(content); err == nil && info.Mode()&0o100 != 0 {
			found[name] = "x " + found[name]
		}
		return errors.Join(err, unread)
	})
	is(t, err, nil)
	return found
}
