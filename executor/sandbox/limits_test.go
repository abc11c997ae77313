package sandbox_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"everyline/executor/sandbox"
)

func TestALimitEndsTheSandboxAndKeepsItsWork(t *testing.T) {
	const hold = `(printf -v text '%8000000s'; sleep 3600; :) & `
	disk := sandbox.Limits{Disk: 4 << 20}
	for name, c := range map[string]struct {
		limits sandbox.Limits
		script string
		want   sandbox.Limit
	}{
		"memory of several": {sandbox.Limits{Memory: 40 << 20}, strings.Repeat(hold, 6) + "wait", sandbox.LimitMemory},
		"processes":         {sandbox.Limits{Processes: 10}, "for i in {1..100}; do sleep 3600 & done; wait", sandbox.LimitProcesses},
		"one file":          {disk, "head -c 8M /dev/zero >big; sleep 3600", sandbox.LimitDisk},
		"all folders":       {disk, "for dir in . ~ /tmp /dev/shm; do head -c 1100K /dev/zero >$dir/part; done; sleep 3600", sandbox.LimitDisk},
		"empty files":       {disk, "touch {1..1100}; sleep 3600", sandbox.LimitDisk},
		"deleted files":     {disk, "exec 3>a 4>b; rm a b; head -c 3M /dev/zero >&3; head -c 3M /dev/zero >&4; sleep 3600", sandbox.LimitDisk},
	} {
		t.Run(name, func(t *testing.T) {
			w := workspace(t, sandbox.WorkspaceConfig{})
			s := start(t, sandbox.Config{Workspace: w, Limits: c.limits})
			sh(t, s, "echo work >kept")
			for _, script := range []string{c.script, "true"} {
				_, err := s.Run(t.Context(), s.Shell(script))
				if hit, ok := errors.AsType[*sandbox.LimitError](err); !ok || hit.Limit != c.want {
					t.Errorf("%s: %v", script, err)
				}
			}
			if got := seal(t, s).Exceeded; got != c.want || !strings.Contains(names(t, w.Layers().Upper), "kept") {
				t.Errorf("exceeded %q, with the files %s", got, names(t, w.Layers().Upper))
			}
		})
	}
}

func TestTheLimitOnTime(t *testing.T) {
	s := start(t, sandbox.Config{Limits: sandbox.Limits{Time: 50 * time.Millisecond}})
	_, err := s.Run(t.Context(), s.Shell("sleep 3600"))
	if hit, ok := errors.AsType[*sandbox.LimitError](err); !ok || hit.Limit != sandbox.LimitTime || seal(t, s).Exceeded != hit.Limit {
		t.Error(err)
	}
}

func TestPagesThatForksShareCountOnce(t *testing.T) {
	s := start(t, sandbox.Config{Limits: sandbox.Limits{Memory: 64 << 20}})
	sh(t, s, `printf -v text '%8000000s'; mkfifo never; for i in {1..12}; do read <never & done`)
	prints(t, s, "echo within", "within")
}

func TestAClosedFolderHidesNothingFromTheLimitOnDisk(t *testing.T) {
	s := start(t, sandbox.Config{Limits: sandbox.Limits{Disk: 4 << 20}})
	_, err := s.Run(t.Context(), s.Shell("mkdir -m 300 closed; for i in {1..200}; do head -c 1M /dev/zero >closed/$i; sleep 0.05; done"))
	if hit, ok := errors.AsType[*sandbox.LimitError](err); !ok || hit.Limit != sandbox.LimitDisk {
		t.Error(err)
	}
}

func TestDiskCountsWhatCommandsAdd(t *testing.T) {
	bothForms(t, func(t *testing.T, copied bool) {
		const limit, slack = 4 << 20, 100 << 10
		base := folder(t, map[string]string{"large": strings.Repeat("x", 2*limit)})
		s := start(t, sandbox.Config{Workspace: workspace(t, sandbox.WorkspaceConfig{Base: base, Copy: copied}), Limits: sandbox.Limits{Disk: limit}})
		for _, step := range []struct {
			script string
			used   int64
		}{{"true", 0}, {"head -c 1M large >new; ln new same; ln -s /usr link", 1 << 20}, {"rm new same", 0}} {
			sh(t, s, step.script)
			if usage, err := s.Disk(); err != nil || usage.Used < step.used || usage.Used > step.used+slack || usage.Left != limit-usage.Used {
				t.Errorf("after %s: %+v, %v", step.script, usage, err)
			}
		}
	})
}
