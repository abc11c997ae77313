package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"everyline/executor/sandbox/sandboxtest"
)

func repeat(b *testing.B, name string, step func(*testing.B)) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			step(b)
		}
	})
}

func (u *user) time(b *testing.B, name string, args ...string) {
	repeat(b, name, func(b *testing.B) { u.run(b, args...) })
}

// untimed runs a step of a benchmark's loop off the clock.
func untimed(b *testing.B, step func()) {
	b.StopTimer()
	step()
	b.StartTimer()
}

func eachSize(b *testing.B, run func(*testing.B, size)) {
	program()
	for _, s := range sizes {
		b.Run(s.name, func(b *testing.B) { run(b, s) })
	}
}

// BenchmarkDigest runs digest and git's own two listings in turn. The goal is at most 1.5 times git, plus 50 ms.
func BenchmarkDigest(b *testing.B) {
	program()
	for _, s := range append(slices.Clone(sizes), size{"huge", 10_000, 5_000}) {
		b.Run(s.name, func(b *testing.B) {
			u := newUser(b, s.repository(b), startModel(b, s))
			var git time.Duration
			for b.Loop() {
				u.run(b, "digest")
				untimed(b, func() {
					began := time.Now()
					u.Git("diff", "--numstat", "-M", "main...change")
					u.Git("diff", "--name-status", "-M", "main...change")
					git += time.Since(began)
				})
			}
			b.ReportMetric(git.Seconds()*1000/float64(b.N), "git-ms")
			b.ReportMetric(b.Elapsed().Seconds()/(1.5*git.Seconds()+0.05*float64(b.N)), "of-goal")
		})
	}
}

// BenchmarkFixedCommands times those that have no input to grow.
func BenchmarkFixedCommands(b *testing.B) {
	program()
	s := newSite(b, tiny)
	s.serve(b)
	s.time(b, "version", "version")
	s.time(b, "completion", "complete", "--", "runs", "li")
	s.time(b, "doctor", "doctor", "--skip", "webhook,model,context")
	s.time(b, "demo", "demo")
}

func BenchmarkReadingCommands(b *testing.B) {
	eachSize(b, func(b *testing.B, s size) {
		u := newUser(b, s.repository(b), startModel(b, s))
		u.time(b, "preview", "review", "--preview")
		u.time(b, "review", "review", "--fresh")
		u.time(b, "review uncommitted", "review", "--fresh", "--uncommitted")
		u.run(b, "review")
		u.time(b, "review again", "review")
		repeat(b, "describe", func(b *testing.B) { u.with("EVERYLINE_DATA_DIR="+b.TempDir()).run(b, "describe") })

		cases := filepath.Join(b.TempDir(), "cases.jsonl")
		check(os.WriteFile(cases, fmt.Appendf(nil, `{"id":"a","base":%q,"head":%q,"golden":[]}`, u.Git("rev-parse", "main"), u.Git("rev-parse", "change")), 0o600))
		u.time(b, "eval", "eval", cases)
	})
}

func BenchmarkRunsCommands(b *testing.B) {
	eachSize(b, func(b *testing.B, s size) {
		u := newUser(b, s.repository(b), startModel(b, s))
		task, other := u.result(b, "review").Task, u.result(b, "review", "--fresh").Task
		archive := filepath.Join(b.TempDir(), "run.export")
		u.run(b, "runs", "export", task, "-o", archive)
		for _, line := range []string{"list", "show ID", "tree ID", "compare ID " + other, "verify", "gc", "mark ID retained"} {
			args := strings.Fields("runs " + strings.ReplaceAll(line, "ID", task))
			u.time(b, args[1], args...)
		}
		repeat(b, "export", func(b *testing.B) { u.run(b, "runs", "export", task, "-o", filepath.Join(b.TempDir(), "run.export")) })
		repeat(b, "import", func(b *testing.B) { u.with("EVERYLINE_DATA_DIR="+b.TempDir()).run(b, "runs", "import", archive) })
		u.time(b, "replay", "runs", "replay", task)
		u.time(b, "branch", "runs", "branch", task, "--model", "other")
	})
}

func BenchmarkCodingCommands(b *testing.B) {
	sandboxtest.Require(b)
	eachSize(b, func(b *testing.B, s size) {
		u := newUser(b, s.repository(b), startModel(b, s))
		repeat(b, "first code", func(b *testing.B) { u.with("EVERYLINE_DATA_DIR="+b.TempDir()).run(b, "code", "Mark the files") })
		first := u.result(b, "code", "Mark the files")
		u.time(b, "code", "code", "Mark the files")
		repeat(b, "apply", func(b *testing.B) {
			var made result
			untimed(b, func() { made = u.result(b, "code", "Mark the files") })
			u.run(b, "apply", made.Candidate)
			untimed(b, func() { u.Git("checkout", "--quiet", ".") })
		})
		u.time(b, "replay", "runs", "replay", first.Task)
		var compared struct{ B result }
		check(json.Unmarshal(u.run(b, "runs", "replay", first.Task, "--json"), &compared))
		u.time(b, "promote", "runs", "promote", compared.B.Task)
		u.time(b, "merge", "runs", "merge", first.Task, compared.B.Task)
	})
}
