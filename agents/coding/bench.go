package coding

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"everyline/agents/policy"
	"everyline/digest"
	"everyline/executor/sandbox"
	"everyline/executor/snapshot"
)

// bench is a workspace with its sandbox. Its folder is locked for as long as it is in use.
type bench struct {
	*Project
	dir       string
	lock      *flock.Flock
	workspace *sandbox.Workspace
	box       *sandbox.Sandbox
}

// open starts a sandbox on the base with a candidate's changes. The caller must close it.
func (p *Project) open(ctx context.Context, seed snapshot.Candidate) (_ *bench, err error) {
	if err := p.prepare(ctx); err != nil {
		return nil, err
	}
	b := &bench{Project: p}
	if err := b.claim(); err != nil {
		return nil, err
	}
	if err := b.start(ctx, seed); err != nil {
		b.close(ctx)
		return nil, p.explain(err)
	}
	return b, nil
}

// claim makes the bench's folder.
func (b *bench) claim() (err error) {
	if err := os.MkdirAll(b.workspaces(), 0o700); err != nil {
		return err
	}
	b.sweep(time.Minute) // a newer folder may not be locked yet
	if b.dir, err = os.MkdirTemp(b.workspaces(), ""); err != nil {
		return err
	}
	b.lock = flock.New(filepath.Join(b.dir, "lock"))
	return b.lock.Lock()
}

// sweep removes the benches of at least some age that dead processes left.
func (s Site) sweep(age time.Duration) {
	entries, _ := os.ReadDir(s.workspaces())
	for _, entry := range entries {
		dir := filepath.Join(s.workspaces(), entry.Name())
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < age {
			continue
		}
		left := bench{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
		if locked, _ := left.lock.TryLock(); locked {
			left.workspace, _ = sandbox.OpenWorkspace(filepath.Join(dir, "files"))
			_ = left.remove() // the next sweep tries again
		}
	}
}

func (b *bench) start(ctx context.Context, seed snapshot.Candidate) (err error) {
	settings := b.Settings.Coding
	b.workspace, err = sandbox.NewWorkspace(ctx, sandbox.WorkspaceConfig{
		Base: b.Base.Dir(), Dir: filepath.Join(b.dir, "files"), Copy: settings.Workspace == policy.Copy, Setup: b.setup,
	})
	if err != nil {
		return err
	}
	edits, err := b.edits(seed.Changes(), digest.New)
	if err != nil {
		return err
	}
	// The files are laid before any service starts.
	if err := b.workspace.Lay(ctx, append(edits, b.git...)); err != nil {
		return err
	}
	b.box, err = sandbox.Start(ctx, sandbox.Config{Workspace: b.workspace, View: b.View, Limits: b.Limits, Services: settings.Services})
	return err
}

func (b *bench) close(ctx context.Context) {
	if b.box != nil {
		_, _ = b.box.Seal(ctx) // whoever needed its answer has asked
	}
	if err := b.remove(); err != nil {
		b.log.Warn("a workspace was not removed", "error", err)
	}
}

func (b *bench) remove() (err error) {
	if b.workspace != nil {
		err = b.workspace.Remove()
	}
	return errors.Join(err, os.RemoveAll(b.dir), b.lock.Close())
}

func (b *bench) measure(ctx context.Context) (snapshot.Measurement, error) {
	layers := b.workspace.Layers()
	installed, err := b.workspace.SetupPaths()
	if err != nil {
		return snapshot.Measurement{}, err
	}
	return snapshot.Capture(ctx, b.Base, snapshot.Layers{Lower: layers.Lower, Upper: layers.Upper, Setup: installed}, b.rules, snapshot.Limits{})
}

// ran is what came of a shell command.
type ran struct {
	output   string // both streams, without the middle if it is long
	exitCode int
	timedOut bool
}

func (r ran) passed() bool { return r.exitCode == 0 && !r.timedOut }

var errTimedOut = errors.New("timed out")

// shell runs a script, and keeps about size bytes of its output. An error means that no command can run any more.
func (b *bench) shell(ctx context.Context, script string, timeout time.Duration, size int) (ran, error) {
	limited, cancel := context.WithTimeoutCause(ctx, timeout, errTimedOut)
	defer cancel()
	output, command := &ends{half: size / 2}, b.box.Shell("exec 2>&1\n"+script)
	command.Stdout = output
	result, err := b.box.Run(limited, command)
	r := ran{output.String() + digest.Visible(string(result.Stderr)), result.ExitCode, err != nil && errors.Is(context.Cause(limited), errTimedOut)}
	if r.timedOut {
		err = b.box.Err()
	}
	return r, b.explain(err)
}

// ends keeps the beginning and the end of what is written to it.
type ends struct {
	half       int
	head, tail []byte
	dropped    int
}

func (e *ends) Write(p []byte) (int, error) {
	first := min(len(p), e.half-len(e.head))
	e.head, e.tail = append(e.head, p[:first]...), append(e.tail, p[first:]...)
	if excess := len(e.tail) - e.half; excess > 0 {
		e.tail, e.dropped = e.tail[excess:], e.dropped+excess
	}
	return len(p), nil
}

func (e *ends) String() string {
	gap := ""
	if e.dropped > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out]\n", e.dropped)
	}
	return strings.TrimRight(digest.Visible(string(e.head)+gap+string(e.tail)), "\n")
}
