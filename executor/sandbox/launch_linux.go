package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"everyline/executor"
)

// Descriptors that bubblewrap is started with.
const (
	controlFD = 3
	seccompFD = 4
)

// insideID is the user and the group that commands see themselves as.
const insideID = "1000"

// etcFiles stand in for the host's.
var etcFiles = map[string]string{
	"passwd":        "sandbox:x:1000:1000::" + Home + ":/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n",
	"group":         "sandbox:x:1000:\nnogroup:x:65534:\n",
	"hosts":         "127.0.0.1 localhost sandbox\n::1 localhost\n",
	"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}

// checkMachine finds the obstacles that show without starting anything.
func checkMachine() error {
	if _, err := exec.LookPath("bwrap"); err != nil {
		return &UnavailableError{
			Cause:  "bubblewrap is not installed where everyline runs.",
			Remedy: "Install bubblewrap 0.8 or later, for example with `apt-get install bubblewrap`.",
		}
	}
	if auditArch() == 0 {
		return &UnavailableError{
			Cause:  "The sandbox has no system call filter for " + runtime.GOARCH + " processors.",
			Remedy: "Run coding tasks on an amd64 or arm64 machine.",
		}
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer closeAll(reader, writer)
	if err := reader.Chown(owner()); err != nil {
		return &UnavailableError{
			Cause:  fmt.Sprintf("everyline runs as root, but cannot hand the sandbox to user %d.", guestID),
			Remedy: "Run everyline as an ordinary user.",
			Detail: err.Error(),
		}
	}
	return nil
}

// launch starts bubblewrap, and waits for process 1 to report.
func launch(ctx context.Context, w *Workspace, seen sight, b boot) (*instance, error) {
	if err := cmp.Or(context.Cause(ctx), checkMachine()); err != nil {
		return nil, err
	}
	cmd, err := bubblewrap(w, seen, b)
	if err != nil {
		return nil, err
	}
	filter, err := seccompFilter()
	if err != nil {
		return nil, err
	}
	defer filter.Close()
	control, theirs, err := socketPair(syscall.SOCK_SEQPACKET)
	if err != nil {
		return nil, err
	}
	said := &executor.Capped{Limit: 2 << 10}
	cmd.Env, cmd.Dir, cmd.Stderr, cmd.ExtraFiles = []string{}, "/", said, []*os.File{theirs, filter}
	cmd.SysProcAttr.Setsid = true // an interrupt from the terminal is for us, who then seal
	cmd.WaitDelay = executor.ExitGrace

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The sandbox dies with the thread that started it, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait()
		}
	}()
	err = <-started
	closeAll(theirs)
	if err != nil {
		_ = control.Close()
		return nil, diagnose(err.Error(), os.DirFS("/"))
	}

	keep := context.AfterFunc(ctx, func() { _ = control.Close() })
	files, err := receiveFiles(control)
	in := &instance{control: control, gone: make(chan struct{}), lastWords: said}
	if keep() && err == nil {
		if err = in.adopt(files, exited); err == nil {
			return in, nil
		}
	}
	closeAll(files...)
	_ = control.Close()
	_ = cmd.Process.Kill()
	<-exited
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if said.String() != "" {
		err = errors.New(said.String())
	}
	return nil, diagnose(err.Error(), os.DirFS("/"))
}

// adopt takes over the files that process 1 opens with.
func (in *instance) adopt(files []*os.File, bubblewrapExited <-chan struct{}) (err error) {
	if len(files) < 2 {
		return errors.New("process 1 sent too few files")
	}
	if len(files) > 2 {
		defer files[2].Close()
		if in.listener, err = net.FileListener(files[2]); err != nil {
			return err
		}
	}
	var closing sync.Mutex
	pidfd := files[0]
	in.proc = files[1]
	// When process 1 dies, the kernel kills every other process of its namespace and lets no new one in.
	in.kill = func() {
		closing.Lock()
		defer closing.Unlock()
		_ = unix.PidfdSendSignal(int(pidfd.Fd()), unix.SIGKILL, nil, 0) // fails once it is gone
	}
	go func() {
		// bubblewrap's exit proves nothing. The pidfd becomes ready only when the kernel has reaped all the others.
		ready := []unix.PollFd{{Fd: int32(pidfd.Fd()), Events: unix.POLLIN}}
		<-bubblewrapExited
		for ready[0].Revents == 0 {
			_, _ = unix.Poll(ready, -1)
		}
		closing.Lock()
		defer closing.Unlock()
		closeAll(pidfd)
		close(in.gone)
	}()
	return nil
}

// bubblewrap returns the command that builds the sandbox.
func bubblewrap(w *Workspace, seen sight, b boot) (*exec.Cmd, error) {
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, err
	}
	helper, err := helperFile(w)
	if err != nil {
		return nil, err
	}
	st := stage{needed: w.state.Overlay || os.Geteuid() == 0}
	args := []string{
		program, "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
		"--disable-userns", "--uid", insideID, "--gid", insideID, "--hostname", "sandbox", "--cap-drop", "ALL",
		"--die-with-parent", "--new-session", "--as-pid-1", "--seccomp", strconv.Itoa(seccompFD),
		"--proc", "/proc", "--dev", "/dev",
		"--bind", st.show(w.path(tempDir, "tmp")), "/tmp",
		"--bind", st.show(w.path(tempDir, "shm")), "/dev/shm",
		"--bind", st.volume(w, filesDir), Root,
		"--bind", st.volume(w, homeDir), Home,
		"--ro-bind", st.show(helper), helperPath,
	}
	for name, text := range etcFiles {
		if err := createFile(w.path(scratchDir, name), 0o644, strings.NewReader(text)); err != nil {
			return nil, err
		}
		args = append(args, "--ro-bind", st.show(w.path(scratchDir, name)), "/etc/"+name)
	}
	empty := w.path(scratchDir, "empty")
	if err := createFile(empty, 0o444, strings.NewReader("")); err != nil {
		return nil, err
	}
	for _, link := range seen.links {
		args = append(args, "--symlink", link.Source, link.Target)
	}
	for _, bind := range seen.binds {
		args = append(args, "--ro-bind", st.show(bind.Source), bind.Target)
	}
	inMemory := []string{"/dev", "/"} // no limit counts these, so they end up read-only
	for _, m := range seen.masks {
		if m.isDir {
			args, inMemory = append(args, "--tmpfs", m.target), append(inMemory, m.target)
		} else {
			args = append(args, "--ro-bind", st.show(empty), m.target)
		}
	}
	for _, m := range seen.mounts {
		args = append(args, "--ro-bind", st.show(m.Source), m.Target)
	}
	for _, target := range inMemory {
		args = append(args, "--remount-ro", target)
	}
	settings, err := json.Marshal(b)
	if err != nil {
		return nil, err
	}
	return st.command(append(args, "--chdir", "/", "--", helperPath, initName, string(settings)))
}

// helperFile returns a path of the running binary that the sandbox's user can run. That takes a copy if the binary has
// been replaced since it started, or is for root alone.
func helperFile(w *Workspace) (string, error) {
	running, err := os.Stat(selfPath)
	if err != nil {
		return "", err
	}
	if path, err := os.Executable(); err == nil {
		if named, err := os.Stat(path); err == nil && os.SameFile(running, named) && (os.Geteuid() != 0 || named.Mode()&0o005 == 0o005) {
			return path, nil
		}
	}
	// A child forked meanwhile would hold the copy open for writing, and so keep it from running.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := w.path(scratchDir, "everyline")
	return path, copyFile(selfPath, path, 0o555)
}

// flush writes the file system that holds dir to its disk.
func flush(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return unix.Syncfs(int(folder.Fd()))
}
