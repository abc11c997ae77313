package sandbox

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Limits hold for a sandbox as a whole. One that is passed ends every process, and the workspace can still be sealed and
// measured. A field that is not positive takes its default.
type Limits struct {
	Time      time.Duration // since Start; 2 hours
	Memory    int64         // bytes in use, whatever address space is reserved; 4 GiB
	Processes int           // processes and threads; 2,048
	Disk      int64         // bytes added to the workspace, the home folder and /tmp; 10 GiB
}

func (l Limits) withDefaults() Limits {
	return Limits{
		Time:      positiveOr(l.Time, 2*time.Hour),
		Memory:    positiveOr(l.Memory, 4<<30),
		Processes: positiveOr(l.Processes, 2048),
		Disk:      positiveOr(l.Disk, 10<<30),
	}
}

func positiveOr[N ~int | ~int64](n, fallback N) N {
	if n > 0 {
		return n
	}
	return fallback
}

// Limit names one of the Limits.
type Limit string

const (
	LimitTime      Limit = "time"
	LimitMemory    Limit = "memory"
	LimitProcesses Limit = "processes"
	LimitDisk      Limit = "disk"
)

// LimitError says that a sandbox was ended for passing a limit.
type LimitError struct {
	Limit   Limit
	Allowed string // the limit's value, for people
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the sandbox reached its limit on %s (%s)", e.Limit, e.Allowed)
}

const pollInterval = 100 * time.Millisecond

// watchProcesses enforces the limits on time, memory and processes, and notices a crash.
func (s *Sandbox) watchProcesses() {
	deadline, poll := time.After(s.limits.Time), time.Tick(pollInterval)
	for {
		select {
		case <-s.open.Done():
			return
		case <-s.inside.gone:
			s.shut(fmt.Errorf("the sandbox ended unexpectedly: %q", strings.TrimSpace(s.inside.lastWords.String())))
		case <-deadline:
			s.abort(&LimitError{LimitTime, s.limits.Time.String()})
		case <-poll:
			s.checkProcesses()
		}
	}
}

func (s *Sandbox) checkProcesses() {
	s.looking.RLock()
	defer s.looking.RUnlock()
	if s.Err() != nil {
		return
	}
	processes := s.inside.processes()
	threads, memory := 0, int64(0)
	for _, p := range processes {
		threads, memory = threads+p.threads, memory+p.memory
	}
	if threads > s.limits.Processes {
		s.abort(&LimitError{LimitProcesses, humanize.Comma(int64(s.limits.Processes))})
		return
	}
	if memory > s.limits.Memory { // counts shared pages once for each process, so look closer
		memory = 0
		for _, p := range processes {
			memory += p.ownMemory()
		}
	}
	if memory+s.disk.memoryFiles.Load() > s.limits.Memory {
		s.abort(&LimitError{LimitMemory, humanize.IBytes(uint64(s.limits.Memory))})
	}
}

// watchDisk runs apart from watchProcesses, which a long walk must not hold up.
func (s *Sandbox) watchDisk() {
	poll := time.Tick(pollInterval)
	for {
		select {
		case <-s.open.Done():
			return
		case <-poll:
			s.checkDisk(false)
		}
	}
}

func (s *Sandbox) checkDisk(afterCommand bool) {
	if s.Err() != nil || !s.disk.due(afterCommand) {
		return
	}
	usage, err := s.Disk()
	switch {
	case err != nil:
		s.abort(err)
	case usage.Used >= s.limits.Disk:
		s.abort(&LimitError{LimitDisk, humanize.IBytes(uint64(s.limits.Disk))})
	case usage.Left == 0:
		s.abort(&LimitError{LimitDisk, "the machine's disk is nearly full"})
	}
}
