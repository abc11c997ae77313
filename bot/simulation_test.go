//go:build linux

package bot_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"everyline/executor/sandbox/sandboxtest"
	"everyline/ledger/ledgertest"
)

var (
	schedules = flag.Int("schedules", 0, "how many fault schedules TestSimulation plays; 0 for a quick subset")
	firstSeed = flag.Int("seed", 0, "the seed of the first of those schedules")
)

const (
	// The quick subset takes every so many of the first thousand seeds.
	quickStride = 37
	// isolated is set in the process that has the disks.
	isolated = "EVERYLINE_TEST_ISOLATED"
	// atOnce is how many schedules are played at a time, each on a disk of diskSize bytes.
	atOnce   = 8
	diskSize = 256 << 20
)

func diskIn(temp string, n int) string { return filepath.Join(temp, fmt.Sprint("disk", n)) }

// freeDisks holds the disks that no schedule is using.
var freeDisks = sync.OnceValue(func() chan string {
	free := make(chan string, atOnce)
	for n := range atOnce {
		free <- diskIn(os.TempDir(), n)
	}
	return free
})

// isolate reports whether this process has small disks to fill. If not, it runs the test in one that has.
func isolate(t *testing.T) bool {
	if os.Getenv(isolated) != "" {
		return true
	}
	sandboxtest.Require(t)
	ledgertest.RedisURL(t) // a skip would go unseen in the other process
	t.Parallel()
	temp := must(os.MkdirTemp("", "")) // shorter than the test's own, as a socket's path must be
	defer os.RemoveAll(temp)
	args := []string{"--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", temp}
	for n := range atOnce {
		args = append(args, "--size", strconv.Itoa(diskSize), "--tmpfs", diskIn(temp, n))
	}
	_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	child := exec.CommandContext(t.Context(), "bwrap", append(args, must(os.Executable()), "-test.run=^"+t.Name()+"$/"+subtests,
		fmt.Sprint("-test.parallel=", atOnce), fmt.Sprint("-schedules=", *schedules), fmt.Sprint("-seed=", *firstSeed))...)
	child.Env = append(os.Environ(), isolated+"=1", "TMPDIR="+temp, "GOGC=400", "EVERYLINE_TEST_NO_SKIP=1")
	child.Stdout, child.Stderr = t.Output(), t.Output()
	if err := child.Run(); err != nil {
		t.Error(err)
	}
	return false
}

// survey plays a review, a description and a coding task without faults, and returns the openings that they offer.
func survey(t *testing.T) (all []opening) {
	surveyed := []*story{reviewStory, describeStory, codingStory}
	found := make([][]opening, len(surveyed))
	ok := t.Run("survey", func(t *testing.T) {
		for i, s := range surveyed {
			t.Run(s.name, func(t *testing.T) {
				w := newWorld(t, schedule{story: s})
				w.play()
				w.judge()
				found[i] = openings(s, slices.Sorted(slices.Values(w.trace)))
			})
		}
	})
	if !ok {
		t.FailNow()
	}
	return slices.Concat(found...)
}

var noSpace = regexp.MustCompile(`(?i)no space left|disk is full`)

// TestSimulation plays seeded schedules of faults against real servers, and holds each to the invariants.
func TestSimulation(t *testing.T) {
	if !isolate(t) {
		return
	}
	all := survey(t)
	stride, end := 1, *firstSeed+*schedules
	if *schedules == 0 {
		stride, end = quickStride, 1000
	}
	var mu sync.Mutex
	tally := map[string]int{}
	t.Run("seed", func(t *testing.T) {
		for seed := *firstSeed; seed < end; seed += stride {
			t.Run(strconv.Itoa(seed), func(t *testing.T) {
				s := scheduleOf(seed, all)
				defer func() {
					if t.Failed() {
						fmt.Printf("seed %d failed: %v\nreplay: go test ./bot -run TestSimulation -schedules 1 -seed %d\n", seed, s, seed)
					}
				}()
				w := newWorld(t, s)
				w.play()
				granted := w.judge()
				if first := s.faults[0]; first.at != "" && !slices.Contains(w.struck, first) {
					t.Errorf("the point %q was not reached", first.at)
				}
				mu.Lock()
				defer mu.Unlock()
				tally[fmt.Sprintf("outcome: %s %s", s.story.name, map[bool]string{true: "done", false: "refused"}[granted])]++
				tally[fmt.Sprint("store: Redis ", s.redis)]++
				if noSpace.MatchString(w.log.String()) {
					tally["disk: a server logged that it had no space"]++
				}
				for _, f := range w.struck {
					if tally["fault: "+string(f.mishap)]++; f.at != "" {
						tally[fmt.Sprintf("point: %s in %s", f.mishap, s.story.name)]++
					}
				}
			})
		}
	})
	printTally(tally, all)
	for _, m := range mishaps {
		if *schedules >= 1000 && tally["fault: "+string(m)] == 0 {
			t.Errorf("in no schedule did this happen: %s", m)
		}
	}
}

// printTally prints what really happened, with the points that were struck out of those that there are.
func printTally(tally map[string]int, all []opening) {
	offered := map[string]int{}
	for _, o := range all {
		offered[fmt.Sprintf("point: %s in %s", o.fault.mishap, o.story.name)]++
	}
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		fmt.Printf("%5d  %s%s\n", tally[what], what, strings.TrimSuffix(fmt.Sprint(", of ", offered[what]), ", of 0"))
	}
}
