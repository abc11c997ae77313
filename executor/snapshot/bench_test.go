package snapshot_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"everyline/executor/gitrepo"
	"everyline/executor/gitrepo/gittest"
	"everyline/executor/sandbox/sandboxtest"
)

// generated commits files of 17 KB on average, 20 to a folder.
func generated(b *testing.B, count int) *gittest.Repo {
	b.Helper()
	repo, random := gittest.New(b), rand.New(rand.NewPCG(1, 2))
	repo.Git("config", "core.compression", "1")
	repo.Git("config", "gc.auto", "0")
	for i := range count {
		var text []byte
		for size := random.IntN(34_000); len(text) < size; {
			text = fmt.Appendf(text, "\tresult = append(result, compute(input, options, %d)) // one more line\n", random.IntN(1e6))
		}
		repo.Write(files{generatedPath(i): string(text)})
	}
	return repo
}

func generatedPath(i int) string { return fmt.Sprintf("p%d/q%d/f%d.go", i/600, i/20%30, i%20) }

func timed(total *time.Duration, step func()) {
	start := time.Now()
	step()
	*total += time.Since(start)
}

// BenchmarkSevenEdits compares a capture with git add -A && git write-tree. Each round edits seven files anew, in a
// live sandbox and in a checkout with a fresh index. The smaller tree shows what does not grow with the tree.
func BenchmarkSevenEdits(b *testing.B) {
	sandboxtest.Require(b)
	for _, count := range []int{1800, 18_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			repo := generated(b, count)
			w := worldAt(b, repo, repo.Commit(nil))
			var neighbour, known, git, capture, write, copied time.Duration
			next := repo.Commit(files{"README": "a neighbour"})
			timed(&neighbour, func() { w.base = w.open(next) })
			timed(&known, func() { w.base = w.open(next) })
			box, layers := w.start(b, false)
			repo.Git("update-index", "--really-refresh")
			for round := 0; b.Loop(); round++ {
				var script string
				for i := range 7 {
					script += fmt.Sprintf("echo %d >> %s\n", round, generatedPath(i*count/7))
				}
				w.run(b, box, script)
				shell(b, repo.Dir, script)
				var want string
				timed(&git, func() { repo.Git("add", "-A"); want = repo.Git("write-tree") })
				start := time.Now()
				c := w.capture(layers).Candidate
				capture += time.Since(start)
				timed(&write, func() {
					_, err := w.base.Write(c, gitrepo.Authorship{})
					is(b, err, nil)
				})
				equal(b, "the tree", string(c.Target()), want)
			}
			layers.Lower, layers.Upper = "", repo.Dir
			timed(&copied, func() { w.capture(layers) })
			rounds := time.Duration(b.N)
			for name, d := range map[string]time.Duration{
				"git": git / rounds, "capture": capture / rounds, "write": write / rounds,
				"capture-copy": copied, "open-neighbour": neighbour, "open-known": known,
			} {
				b.ReportMetric(d.Seconds()*1000, name+"-ms")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(git)/float64(capture), "times-faster")
		})
	}
}
