//go:build linux

package bot_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"everyline/executor/sandbox/sandboxtest"
)

var (
	schedules = flag.Int("schedules", 0, "how many fault schedules TestSimulation plays; 0 for a quick subset")
	firstSeed = flag.Int("seed", 0, "the seed of the first of those schedules")
)

const (
	// The quick subset takes every so many of the first thousand seeds.
	quickStride = 37
	// isolated is set in the process that has mounts of its own.
	isolated = "EVERYLINE_TEST_ISOLATED"
)

var mountTemp = sync.OnceValue(func() error { return syscall.Mount("tmpfs", os.TempDir(), "tmpfs", 0, "") })

// isolate reports whether this process may mount file systems. If not, it runs the test in one that may, in a
// namespace of its own.
func isolate(t *testing.T) bool {
	sandboxtest.Require(t)
	if os.Getenv(isolated) != "" {
		check(mountTemp())
		return true
	}
	t.Parallel()
	temp := must(os.MkdirTemp("", "")) // shorter than the test's own, as a socket's path must be
	defer os.RemoveAll(temp)
	_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$/"+subtests, "-test.parallel=8",
		fmt.Sprint("-schedules=", *schedules), fmt.Sprint("-seed=", *firstSeed))
	child.Env = append(os.Environ(), isolated+"=1", "TMPDIR="+temp, "GOGC=400")
	child.Stdout, child.Stderr = t.Output(), t.Output()
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		child.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		child.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		child.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := child.Start(); err != nil {
		sandboxtest.Skip(t, "no mount namespace: "+err.Error())
	}
	if err := child.Wait(); err != nil {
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
