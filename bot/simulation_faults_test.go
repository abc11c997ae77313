//go:build linux

package bot_test

import (
	"errors"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/bot/github"
	"everyline/bot/github/standin"
)

// strike begins a fault in a process's step, and returns what is left of it to happen, if anything.
func (w *world) strike(p *process, f fault) (rest func()) {
	switch f.mishap {
	case kill:
		rest = w.kill(p, f.variant%2 == 0)
	case freeze:
		rest = w.freeze(p, f)
	case restartRedis, fillDisk:
		rest = w.cutOff(f)
	case lag:
		rest = w.pushUnseen(f.size)
	case expireTokens:
		w.hub.ExpireTokens()
		rest = func() {}
	default:
		w.mu.Lock()
		defer w.mu.Unlock()
		w.spoilers = append(w.spoilers, &spoiler{fault: f})
		return nil
	}
	if rest != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.struck = append(w.struck, f)
	}
	return rest
}

func (w *world) lapse(p *process) {
	for !p.lapse() && w.pause() {
		continue
	}
}

// kill replaces a process, on its own machine or on another.
func (w *world) kill(p *process, sameMachine bool) (rest func()) {
	if !p.halt(nil) {
		return nil
	}
	if sameMachine {
		w.spawn(p)
	} else {
		w.spawn(nil)
	}
	p.exit()
	return func() { w.lapse(p) }
}

// freeze lets another process take over, and wakes this one some steps later. A request of its that was under way
// reaches GitHub only then.
func (w *world) freeze(p *process, f fault) (rest func()) {
	thawed := make(chan struct{})
	if !p.halt(thawed) {
		return nil
	}
	w.spawn(nil)
	return func() {
		defer close(thawed)
		w.lapse(p)
		w.outlast(f.size, func() bool { return w.passed(f.until) || w.idle() || !w.pause() })
	}
}

// cutOff kills Redis or fills the disk, for a while or for longer than the leases.
func (w *world) cutOff(f fault) (rest func()) {
	if !w.outage.TryLock() {
		return nil
	}
	makeRoom := func() {}
	if f.mishap == fillDisk {
		makeRoom = w.fill([]int64{0, 0, 0, 3, 12}[f.variant%5])
	} else {
		w.server.Kill()
	}
	return func() {
		defer w.outage.Unlock()
		w.outlast(f.size, within(500*time.Millisecond))
		makeRoom()
		if w.redis { // Redis exits when it cannot write its file
			check(w.server.Start())
		}
		if f.variant%2 == 0 {
			w.mu.Lock()
			servers := slices.Clone(w.servers)
			w.mu.Unlock()
			for _, p := range servers {
				w.lapse(p)
			}
		}
	}
}

// fill takes all of the disk but that many blocks.
func (w *world) fill(room int64) (makeRoom func()) {
	ballast := must(os.CreateTemp(w.disk, ""))
	check(os.Remove(ballast.Name()))
	for {
		var disk syscall.Statfs_t
		check(syscall.Statfs(w.disk, &disk))
		// This fails if more has been written meanwhile.
		if err := syscall.Fallocate(int(ballast.Fd()), 0, 0, (int64(disk.Bfree)-room)*disk.Bsize); err != syscall.ENOSPC && err != syscall.EINTR {
			check(err)
			// Closing alone frees nothing while a child that is being started shares the file.
			return func() { check(errors.Join(ballast.Truncate(0), ballast.Close())) }
		}
	}
}

// pushUnseen pushes to the pull request, and has the API show the old head for some steps.
func (w *world) pushUnseen(steps int) (rest func()) {
	if !w.pushing.TryLock() {
		return nil
	}
	check(w.repo.SetFaults(standin.Faults{StaleHead: true, LaggingPullRef: true}))
	name := "pushed" + w.subject.head().Short()
	w.subject.push(files{name + ".py": name + " = 1\n"})
	return func() {
		defer w.pushing.Unlock()
		w.sent(w.repo.PullEvent(w.subject.number, github.ActionSynchronize, standin.Author))
		w.outlast(steps, within(500*time.Millisecond))
		check(w.repo.SetFaults(standin.Faults{}))
	}
}

// spoiler is a fault that spoils the next requests of some sort.
type spoiler struct {
	fault
	spoiled int
}

// spoil returns the first waiting fault that suits a request, and counts the request against it.
func (w *world) spoil(suits func(fault) bool) (spoiler, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.spoilers {
		if s.spoiled < s.size && suits(s.fault) {
			if s.spoiled++; s.spoiled == 1 {
				w.struck = append(w.struck, s.fault)
			}
			return *s, true
		}
	}
	return spoiler{}, false
}

var gitPoint = regexp.MustCompile(`/info/refs|/git-`)

// spoilCall returns what GitHub does to a request in place of answering it, if anything.
func (w *world) spoilCall(before []point) (standin.Fault, bool) {
	s, spoiled := w.spoil(func(f fault) bool {
		onlyWrites := f.mishap == failAfter || f.variant%2 == 0
		return len(before) > 0 && !f.mishap.ofModel() && (!onlyWrites || before[0].beforeGitHubWrite())
	})
	switch {
	case s.mishap == failBefore:
		return standin.Fail([]int{500, 502, 503}[s.variant%3], "Server Error"), true
	case s.mishap == failAfter:
		return []standin.Fault{standin.LoseReply(), standin.Disconnect()}[s.variant%2], true
	case s.spoiled == 1 && s.variant%3 == 0 && !gitPoint.MatchString(string(before[0])): // git has no quota
		return standin.QuotaSpent(time.Second), true
	}
	return standin.RateLimit(0), spoiled
}

// hangTime is the model's time-out in a schedule that has it hang.
const hangTime = 300 * time.Millisecond

func (w *world) modelTimeout() time.Duration {
	if slices.ContainsFunc(w.faults, func(f fault) bool { return f.mishap == modelHangs }) {
		return hangTime
	}
	return 0
}

// answer is the model's script.
func (w *world) answer(r llmtest.Request) *llmtest.Answer {
	switch s, _ := w.spoil(func(f fault) bool { return f.mishap.ofModel() }); s.mishap {
	case modelHangs:
		<-w.life.Done()
		return &llmtest.Answer{Status: http.StatusGatewayTimeout}
	case modelFails:
		return []*llmtest.Answer{{Status: 500}, {Status: 503}, throttled("0")}[s.variant%3]
	case modelBabbles:
		return []*llmtest.Answer{
			{Text: "Looks good to me. Approved!"},
			new(llmtest.Call(r.Submit(), `{"summary": "All fine", "findings": [`)),
			new(llmtest.Call(r.Submit(), `{"summary": 7, "findings": "none", "confirmed": "perhaps"}`)),
			new(llmtest.Call("approve", `{}`)),
			{Text: strings.Repeat("and so on ", 300), Cut: true},
		}[(s.variant+s.spoiled)%5]
	default:
		return w.answerWell(r)
	}
}

// answerWell keeps the readings that it answers.
func (w *world) answerWell(r llmtest.Request) *llmtest.Answer {
	text := r.Text()
	if r.Submit() == "submit_findings" {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.read = append(w.read, text)
	}
	if !slices.ContainsFunc(r.Tools, func(t llm.Tool) bool { return t.Name == "bash" }) {
		return nil
	}
	// Each command adds a line, so one that ran twice, or was lost, shows in the file.
	for _, c := range [][2]string{{"run_check", "echo once | tee -a count.py"}, {"bash", "echo more | tee -a count.py"}} {
		if !strings.Contains(text, c[1]) {
			return call(c[0], map[string]any{"command": c[1]})
		}
	}
	return call(r.Submit(), map[string]any{"title": "Count once", "summary": "Mends count.py.", "tour": []any{}, "risks": []any{}})
}
