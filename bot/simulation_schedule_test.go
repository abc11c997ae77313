//go:build linux

package bot_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// mishap is a kind of fault.
type mishap string

const (
	kill         mishap = "kill"
	freeze       mishap = "freeze"
	restartRedis mishap = "restart Redis"
	fillDisk     mishap = "fill the disk"
	failBefore   mishap = "GitHub fails before"
	failAfter    mishap = "GitHub fails after"
	limitRate    mishap = "GitHub limits the rate"
	expireTokens mishap = "GitHub expires tokens"
	lag          mishap = "GitHub lags behind a push"
	modelHangs   mishap = "the model hangs"
	modelFails   mishap = "the model fails"
	modelBabbles mishap = "the model babbles"
)

var mishaps = []mishap{kill, freeze, restartRedis, fillDisk, failBefore, failAfter, limitRate, expireTokens, lag, modelHangs, modelFails, modelBabbles}

func (m mishap) ofModel() bool { return strings.HasPrefix(string(m), "the model") }

// point is a moment in a run, such as "before POST /check-runs #1" or "after ledger target #1".
type point string

func (p point) beforeGitHubWrite() bool {
	method := strings.Fields(string(p))[1]
	return strings.HasPrefix(string(p), "before") && method != "ledger" && method != "GET" &&
		!strings.Contains(string(p), "access_tokens") && !strings.Contains(string(p), "git-upload-pack")
}

// fault is one mishap, with its moment and its size.
type fault struct {
	mishap mishap
	// It strikes at a point; without one, that many steps after the fault before it.
	at    point
	after int
	// size is how many requests it spoils, or for how many steps it lasts.
	size int
	// until, if set, is the point at which a frozen process wakes.
	until point
	// variant chooses among the mishap's forms.
	variant int
}

// endless is a size that outlasts the work.
const endless = 1000

func (f fault) String() string {
	when := string(f.at)
	if when == "" {
		when = fmt.Sprint(f.after, " steps on")
	}
	return fmt.Sprintf("%s (%s, size %d, variant %d)", f.mishap, when, f.size, f.variant)
}

// strain is the most crashes and errors that a fault can cost a task.
func (f fault) strain() int {
	switch f.mishap {
	case limitRate:
		return 0
	case failBefore, failAfter:
		return f.size
	case restartRedis, lag:
		return 2
	case modelFails, modelBabbles:
		return 1 + 2*(f.size-1)
	case fillDisk, modelHangs:
		return endless
	default:
		return 1
	}
}

// schedule is a story on a store, and the faults that strike it, in order.
type schedule struct {
	story  *story
	redis  bool
	faults []fault
}

func (s schedule) String() string {
	return fmt.Sprintf("%s on %s: %v", s.story.name, map[bool]string{true: "Redis", false: "SQLite"}[s.redis], s.faults)
}

// opening is a story with its first fault.
type opening struct {
	story *story
	fault fault
}

// openings returns a kill at each of a story's points, and a freeze before each of its writes to GitHub.
func openings(s *story, points []point) (all []opening) {
	for _, p := range points {
		all = append(all, opening{s, fault{mishap: kill, at: p}})
		if p.beforeGitHubWrite() {
			all = append(all, opening{s, fault{mishap: freeze, at: p, size: endless}})
		}
	}
	return all
}

// scheduleOf returns a seed's schedule. The first seeds take the openings in turn; all else is drawn.
func scheduleOf(seed int, all []opening) schedule {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	s := schedule{story: stories[random.IntN(len(stories))], redis: random.IntN(2) == 0}
	span := s.story.steps
	if seed < len(all) {
		s.story, s.faults = all[seed].story, []fault{all[seed].fault}
		s.faults[0].variant, span = random.IntN(60), 30
	}
	for count := 1 + random.IntN(4); len(s.faults) < count; {
		f := fault{mishap: mishaps[random.IntN(len(mishaps))], after: random.IntN(span), variant: random.IntN(60)}
		if f.mishap == restartRedis && !s.redis || f.mishap == lag && !s.story.onPull {
			continue
		}
		sizes := []int{1, 1, 2, 4, 9, 30}
		if slices.Contains([]mishap{freeze, fillDisk, lag}, f.mishap) {
			sizes = []int{2, 10, 20, 40, 80, endless}
		}
		if f.size = sizes[random.IntN(len(sizes))]; f.mishap.ofModel() {
			f.after /= 3 // the model is done with long before the story is
		}
		s.faults, span = append(s.faults, f), 40
	}
	return s
}
