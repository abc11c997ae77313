package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"everyline/executor"
)

const (
	// maxRecords bounds each list of a Settlement.
	maxRecords = 100
	// emptyTime bounds the wait for killed processes, which only a hung kernel or disk makes long.
	emptyTime = 2 * time.Minute
)

// Settlement records how a sandbox ended. Its text comes from the sandbox, and is as untrusted as any output.
type Settlement struct {
	// Stragglers were still running and belonged to no service. At most 100 are listed.
	Stragglers []Straggler `json:"stragglers,omitempty"`
	// LateWrites are sorted by path. At most 100 are listed.
	LateWrites []LateWrite `json:"late_writes,omitempty"`
	// Exceeded is the limit that had ended the sandbox, if one had.
	Exceeded Limit `json:"exceeded,omitempty"`
}

// Straggler is a process that sealing killed.
type Straggler struct {
	PID     int    `json:"pid"` // inside the sandbox
	Command string `json:"command"`
}

// LateWrite is a file of the workspace that was being written in the background when the sandbox was sealed.
type LateWrite struct {
	Path string `json:"path"` // from the workspace's root
	// Refused names the straggler that held the file open for writing, and was stopped before it could write more.
	Refused string `json:"refused,omitempty"`
	// Landed says that the file changed after the last command had ended. The workspace holds that change.
	Landed bool `json:"landed,omitempty"`
}

// Seal ends the sandbox. It freezes every process, so that nothing more is written; records and kills those that belong
// to no service; gives the services a moment to stop; and returns when the kernel reports the process namespace empty.
// Then nothing can change the workspace, and the caller can read all of it, whatever modes were left behind.
//
// A ctx that has ended only costs the services their moment. Seal works after a limit or a crash too, and repeats its
// answer when it is called again. After an error the workspace must not be measured.
func (s *Sandbox) Seal(ctx context.Context) (Settlement, error) {
	s.sealing.Do(func() {
		if s.settlement, s.sealErr = s.seal(ctx); s.sealErr != nil {
			s.sealErr = fmt.Errorf("seal the sandbox: %w", s.sealErr)
		}
	})
	return s.settlement, s.sealErr
}

func (s *Sandbox) seal(ctx context.Context) (Settlement, error) {
	var settlement Settlement
	idleSince, late := s.idleSince.Load(), map[string]LateWrite{}
	s.shut(ErrSealed)
	if exceeded, ok := errors.AsType[*LimitError](s.Err()); ok {
		settlement.Exceeded = exceeded.Limit
	} else if errors.Is(s.Err(), ErrSealed) {
		settlement.Stragglers = s.killStragglers(late)
		s.stopServices(ctx)
	}
	s.inside.kill()
	select {
	case <-s.inside.gone:
	case <-time.After(emptyTime):
		return settlement, errors.New("its processes were killed, but have not ended")
	}
	s.watchers.Wait()
	_ = s.inside.control.Close()
	s.looking.Lock()
	closeAll(s.inside.proc)
	s.looking.Unlock()
	defer s.workspace.busy.Store(false)

	err := walk(s.workspace.Layers().Upper, func(e entry) (bool, error) {
		if !e.isDir() && e.stat.Ctim.Nano() > idleSince && len(late) < maxRecords {
			late[e.path] = LateWrite{Path: e.path, Refused: late[e.path].Refused, Landed: true}
		}
		return e.reveal()
	})
	for _, write := range late {
		settlement.LateWrites = append(settlement.LateWrites, write)
	}
	slices.SortFunc(settlement.LateWrites, func(a, b LateWrite) int { return strings.Compare(a.Path, b.Path) })
	return settlement, err
}

// killStragglers leaves the services frozen, and adds the files that stragglers were writing to late.
func (s *Sandbox) killStragglers(late map[string]LateWrite) []Straggler {
	s.signal(syscall.SIGSTOP, -1)
	var stragglers []Straggler
	var pids []int
	for _, p := range s.inside.processes() {
		if p.state == 'Z' || slices.ContainsFunc(s.services, func(service *job) bool { return service.pid == p.session }) {
			continue
		}
		if pids = append(pids, p.pid); len(stragglers) == maxRecords {
			continue
		}
		command := p.command()
		stragglers = append(stragglers, Straggler{PID: p.pid, Command: command})
		for _, file := range p.openFiles() {
			path, inWorkspace := strings.CutPrefix(file.path, Root+"/")
			if inWorkspace && file.writing && file.stat.Nlink > 0 && len(late) < maxRecords {
				late[path] = LateWrite{Path: path, Refused: command}
			}
		}
	}
	s.signal(syscall.SIGKILL, pids...)
	return stragglers
}

func (s *Sandbox) stopServices(ctx context.Context) {
	if len(s.services) == 0 {
		return
	}
	s.signal(syscall.SIGTERM, -1)
	s.signal(syscall.SIGCONT, -1)
	ctx, cancel := context.WithTimeout(ctx, executor.ExitGrace)
	defer cancel()
	for ctx.Err() == nil && len(s.inside.processes()) > 0 {
		time.Sleep(10 * time.Millisecond)
	}
}
