package sandbox_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"everyline/executor"
	"everyline/executor/sandbox"
	"everyline/executor/sandbox/sandboxtest"
)

// BenchmarkFurtherWorkspace sets a further workspace against `git worktree add`, on 18,000 files and 300 MB. It reports
// the workspace alone, and with a sandbox started on it and a first command run.
func BenchmarkFurtherWorkspace(b *testing.B) {
	sandboxtest.Require(b)
	base, repository := b.TempDir(), b.TempDir()
	for i := range 18_000 {
		path := filepath.Join(base, fmt.Sprintf("%d/%d/%d.txt", i/600, i/20%30, i))
		var text []byte
		for len(text) < 16_650 { // compresses about as source does
			word := rand.Text()
			text = fmt.Appendf(text, "\tif err := check(ctx, %q); err != nil {\n\t\treturn err\n\t}\n", word[:12])
		}
		must(b, os.MkdirAll(filepath.Dir(path), 0o755))
		must(b, os.WriteFile(path, text, 0o644))
	}
	git := func(args ...string) {
		cmd := exec.Command("git", append([]string{"-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0"}, args...)...)
		cmd.Dir, cmd.Env = repository, []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("git %s: %v\n%s", args, err, out)
		}
	}
	git("init")
	git("--work-tree", base, "add", "-A")
	git("commit", "-qm", "Base")
	git("repack", "-adq", "--window=0")
	workspace(b, sandbox.WorkspaceConfig{Base: base}) // the first

	var worktree, made, ready time.Duration
	for b.Loop() {
		tree, private := b.TempDir(), b.TempDir()
		began := time.Now()
		git("worktree", "add", "--detach", tree)
		worktree += time.Since(began)
		git("worktree", "remove", "--force", tree)

		began = time.Now()
		w := workspace(b, sandbox.WorkspaceConfig{Base: base, Dir: private})
		made += time.Since(began)
		s := start(b, sandbox.Config{Workspace: w})
		r, err := s.Run(b.Context(), executor.Command{Argv: []string{"test", "-s", "29/29/17999.txt"}})
		ready += time.Since(began)
		if err != nil || r.ExitCode != 0 {
			b.Fatalf("%+v, %v", r, err)
		}
		seal(b, s)
	}
	b.ReportMetric(0, "ns/op")
	for unit, total := range map[string]time.Duration{"worktree-ms": worktree, "workspace-ms": made, "running-ms": ready} {
		b.ReportMetric(total.Seconds()*1000/float64(b.N), unit)
	}
	b.ReportMetric(float64(worktree)/float64(made), "workspace-x-faster")
	b.ReportMetric(float64(worktree)/float64(ready), "running-x-faster")
}
