package bench

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"everyline/executor/gitrepo/gittest"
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
	repeat(b, "setup", func(b *testing.B) {
		s.with("GITHUB_APP_ID=").start(b, "setup", "--url", "https://review.example.com", "--no-browser")
	})
}

// start runs a command until it has printed the address of its page.
func (u *user) start(b *testing.B, args ...string) {
	command := u.command(program(), args...)
	said := bufio.NewScanner(must(command.StdoutPipe()))
	command.Stderr = command.Stdout
	check(command.Start())
	defer func() { _, _ = command.Process.Kill(), command.Wait() }()
	for said.Scan() {
		if strings.Contains(said.Text(), "http://127.0.0.1") {
			return
		}
	}
	b.Fatalf("everyline %v printed no address", args)
}

// BenchmarkVerdict reviews against a model whose latency is modelled. With -ranges it takes those of a real repository.
func BenchmarkVerdict(b *testing.B) {
	verdict := func(b *testing.B, repo *gittest.Repo, base, head string) {
		m := startModel(b, tiny)
		m.modelled.Store(true)
		for b.Loop() {
			newUser(b, repo, m).run(b, "review", "--base", base, "--head", head)
		}
		b.ReportMetric(float64(m.prompted.Load())/float64(b.N*len(repo.Git("diff", "-M", base+"..."+head))), "prompt/diff")
	}
	if *ranges == "" {
		eachSize(b, func(b *testing.B, s size) { verdict(b, s.repository(b), "main", "change") })
		return
	}
	program()
	dir, list, _ := strings.Cut(*ranges, ",")
	for rng := range strings.SplitSeq(list, ",") {
		b.Run(rng, func(b *testing.B) {
			repo := gittest.New(b)
			repo.Dir = dir
			base, head, _ := strings.Cut(rng, "..")
			verdict(b, repo, base, head)
		})
	}
}

var ranges = flag.String("ranges", "", "a repository's absolute path and its ranges, as DIR,BASE..HEAD,...")

func BenchmarkReadingCommands(b *testing.B) {
	eachSize(b, func(b *testing.B, s size) {
		u := newUser(b, s.repository(b), startModel(b, s))
		u.time(b, "preview", "review", "--preview")
		u.time(b, "review", "review", "--fresh")
		u.Git("reset", "--quiet", "main")
		u.time(b, "review uncommitted", "review", "--fresh", "--uncommitted")
		u.Git("commit", "--quiet", "--all", "--message", "Change totals")
		u.run(b, "review")
		u.time(b, "review again", "review")
		repeat(b, "describe", func(b *testing.B) { u.with("EVERYLINE_DATA_DIR="+b.TempDir()).run(b, "describe") })

		cases := filepath.Join(b.TempDir(), "cases.jsonl")
		check(os.WriteFile(cases, fmt.Appendf(nil, `{"id":"a","base":%q,"head":%q,"golden":[]}`, u.Git("rev-parse", "main"), u.Git("rev-parse", "change")), 0o600))
		u.time(b, "eval", "eval", cases)
	})
}

// BenchmarkRunsCommands varies the size of a task. The benchmarks of ledger and bot/runs vary their number.
func BenchmarkRunsCommands(b *testing.B) {
	eachSize(b, func(b *testing.B, s size) {
		u := newUser(b, s.repository(b), startModel(b, s))
		task, other := u.result(b, "review").Task, u.result(b, "review", "--fresh").Task
		archive := filepath.Join(b.TempDir(), "run.export")
		u.run(b, "runs", "export", task, "-o", archive)
		for _, line := range []string{"list", "show ID", "tree ID", "compare ID " + other, "verify", "mark ID retained"} {
			args := strings.Fields("runs " + strings.ReplaceAll(line, "ID", task))
			u.time(b, args[1], args...)
		}
		repeat(b, "export", func(b *testing.B) { u.run(b, "runs", "export", task, "-o", filepath.Join(b.TempDir(), "run.export")) })
		repeat(b, "import", func(b *testing.B) { u.with("EVERYLINE_DATA_DIR="+b.TempDir()).run(b, "runs", "import", archive) })
		repeat(b, "gc", func(b *testing.B) {
			alone := u.with("EVERYLINE_DATA_DIR=" + b.TempDir())
			untimed(b, func() { alone.run(b, "review") })
			alone.run(b, "runs", "gc", "--older-than", "0s")
		})
		repeat(b, "web", func(b *testing.B) { u.start(b, "web", task) })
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
