package sandbox_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"everyline/executor/sandbox"
	"everyline/executor/sandbox/sandboxtest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folder makes a folder that everybody can read. A text that begins with "#!" is executable, and "-> x" is a link.
func folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o755))
	for name, text := range files {
		path, mode := filepath.Join(dir, name), fs.FileMode(0o644)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(text), mode))
		}
	}
	return dir
}

// bothForms runs a test on an overlay and on a copy.
func bothForms(t *testing.T, test func(t *testing.T, copied bool)) {
	t.Run("overlay", func(t *testing.T) { test(t, false) })
	t.Run("copy", func(t *testing.T) { test(t, true) })
}

// workspace fills in an empty base and a private folder.
func workspace(t testing.TB, c sandbox.WorkspaceConfig) *sandbox.Workspace {
	t.Helper()
	sandboxtest.Require(t)
	if c.Base == "" {
		c.Base = t.TempDir()
	}
	if c.Dir == "" {
		c.Dir = t.TempDir()
	}
	w, err := sandbox.NewWorkspace(t.Context(), c)
	must(t, err)
	t.Cleanup(func() { must(t, w.Remove()) })
	if !c.Copy && w.Layers().Lower == "" {
		sandboxtest.Skip(t, "no overlay can be mounted here")
	}
	return w
}

// start fills in an empty workspace.
func start(t testing.TB, c sandbox.Config) *sandbox.Sandbox {
	t.Helper()
	if c.Workspace == nil {
		c.Workspace = workspace(t, sandbox.WorkspaceConfig{Copy: true})
	}
	s, err := sandbox.Start(t.Context(), c)
	must(t, err)
	t.Cleanup(func() { seal(t, s) })
	return s
}

func seal(t testing.TB, s *sandbox.Sandbox) sandbox.Settlement {
	t.Helper()
	settlement, err := s.Seal(context.Background())
	must(t, err)
	return settlement
}

// sh runs a script that must succeed, and returns its trimmed output.
func sh(t testing.TB, s *sandbox.Sandbox, script string) string {
	t.Helper()
	result, err := s.Run(t.Context(), s.Shell("set -e; "+script))
	if err != nil || result.ExitCode != 0 {
		t.Fatalf("%s: status %d, %v\n%s%s", script, result.ExitCode, err, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(string(result.Stdout))
}

func prints(t testing.TB, s *sandbox.Sandbox, script, want string) {
	t.Helper()
	if got := sh(t, s, script); got != want {
		t.Errorf("%s printed\n%s\nwant\n%s", script, got, want)
	}
}

func fails(t testing.TB, s *sandbox.Sandbox, script string) {
	t.Helper()
	if result, err := s.Run(t.Context(), s.Shell(script)); err != nil || result.ExitCode == 0 || result.ExitCode == 127 {
		t.Errorf("%s: status %d, %v\n%s%s", script, result.ExitCode, err, result.Stdout, result.Stderr)
	}
}

// names lists all but the folders under dir.
func names(t testing.TB, dir string) string {
	t.Helper()
	var found []string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found = append(found, path)
		}
		return err
	}))
	return strings.Join(found, " ")
}

// onWrite is a writer that calls a function.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}
