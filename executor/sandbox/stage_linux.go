package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	selfPath = "/proc/self/exe"
	// stageRoot is covered, in the stage's own mount namespace, by a folder that every user can pass through.
	stageRoot = "/tmp"
)

// stage is a step before bubblewrap, in a user and a mount namespace of its own. It mounts the overlays, which
// bubblewrap can only from 0.11 on. For root it also gathers all that the sandbox will see where guestID can reach it,
// and becomes that user. A copy for an ordinary user needs no stage, and so works where only bubblewrap may make
// namespaces.
type stage struct {
	needed bool
	Items  []item
}

// item is a path to show or, with Lowers, the upper folder of an overlay.
type item struct {
	Path   string
	Lowers []string
	Work   string
}

// show returns the path under which bubblewrap finds a path of the host.
func (s *stage) show(path string) string {
	if !s.needed {
		return path
	}
	return s.add(item{Path: path})
}

// volume is show for a workspace's filesDir or homeDir.
func (s *stage) volume(w *Workspace, name string) string {
	if lowers := w.lowers(name); w.state.Overlay && len(lowers) > 0 {
		return s.add(item{Path: w.path(name), Lowers: lowers, Work: w.path(scratchDir, name)})
	}
	return s.show(w.path(name))
}

func (s *stage) add(it item) string {
	s.Items = append(s.Items, it)
	return stagePath(len(s.Items) - 1)
}

func stagePath(index int) string { return filepath.Join(stageRoot, strconv.Itoa(index)) }

// command returns the command that sets the stage and then becomes argv. Without argv it only tries the mounts.
func (s *stage) command(argv []string) (*exec.Cmd, error) {
	attributes := &syscall.SysProcAttr{}
	if !s.needed {
		return &exec.Cmd{Path: argv[0], Args: argv, SysProcAttr: attributes}, nil
	}
	if len(argv) > 0 && (within(argv[0], stageRoot) || !reachable(argv[0], "/")) {
		argv[0] = s.show(argv[0])
	}
	plan, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS
	if uid, gid := os.Geteuid(), os.Getegid(); uid == 0 {
		attributes.UidMappings, attributes.GidMappings = allIDs("uid_map"), allIDs("gid_map")
		attributes.GidMappingsEnableSetgroups = true
	} else {
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		// An overlay works with the powers of the process that mounted it. These reach only our own files.
		attributes.AmbientCaps = []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_CHOWN, unix.CAP_FSETID,
		}
	}
	args := append([]string{"everyline", stageName, string(plan)}, argv...)
	return &exec.Cmd{Path: selfPath, Args: args, Env: []string{}, SysProcAttr: attributes}, nil
}

// allIDs maps every user or group of our namespace to itself.
func allIDs(file string) []syscall.SysProcIDMap {
	text, _ := os.ReadFile("/proc/self/" + file) // without it, the start fails and says so
	var ranges []syscall.SysProcIDMap
	for line := range strings.Lines(string(text)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ranges
}

// overlayDevices holds the pairs of file systems, for base and private folder, on which an overlay has been mounted.
var overlayDevices sync.Map

// canOverlay tries an overlay for a workspace that is still empty.
func canOverlay(ctx context.Context, w *Workspace) bool {
	var base, private unix.Stat_t
	if unix.Stat(w.state.Base, &base) != nil || unix.Stat(w.dir, &private) != nil {
		return false
	}
	if uid, gid := owner(); os.Geteuid() != 0 && (int(base.Uid) != uid || int(base.Gid) != gid) {
		return false // we could not copy its files up
	}
	devices := [2]uint64{base.Dev, private.Dev}
	if _, known := overlayDevices.Load(devices); known {
		return true
	}
	// Without these attributes an overlay mounts, but cannot replace a folder.
	if ctx.Err() != nil || unix.Setxattr(w.dir, "user.everyline", []byte("y"), 0) != nil || w.refresh() != nil {
		return false
	}
	trial := stage{needed: true}
	trial.add(item{Path: w.path(tempDir, "tmp"), Lowers: []string{w.state.Base}, Work: w.path(scratchDir, "trial")})
	if cmd, err := trial.command(nil); err != nil || cmd.Run() != nil {
		return false
	}
	overlayDevices.Store(devices, true)
	return true
}

// runStage is the stage's process. It runs on the main thread, whose capabilities are those that exec passes on.
func runStage(plan string, argv []string) error {
	var s stage
	if err := json.Unmarshal([]byte(plan), &s); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	unix.Umask(0o022)
	mounts := make([]func(target string) error, len(s.Items))
	for i, it := range s.Items {
		var err error
		if mounts[i], err = it.open(); err != nil {
			return err
		}
	}
	if err := unix.Mount("tmpfs", stageRoot, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0755"); err != nil {
		return fmt.Errorf("mount the stage: %w", err)
	}
	for i, mount := range mounts {
		if err := mount(stagePath(i)); err != nil {
			return fmt.Errorf("mount %s: %w", s.Items[i].Path, err)
		}
	}
	if len(argv) == 0 {
		return nil
	}
	err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
	if os.Geteuid() == 0 {
		err = cmp.Or(err, syscall.Setgroups(nil), syscall.Setgid(guestID), syscall.Setuid(guestID))
	}
	if err != nil {
		return fmt.Errorf("give up privileges: %w", err)
	}
	return fmt.Errorf("run %s: %w", argv[0], syscall.Exec(argv[0], argv, nil))
}

// open opens an item's paths, which the stage may be about to cover, and returns the function that mounts it.
func (it item) open() (func(target string) error, error) {
	paths := []string{it.Path}
	if len(it.Lowers) > 0 {
		if err := os.Mkdir(it.Work, 0o700); err != nil {
			return nil, err
		}
		paths = append(append(paths, it.Work), it.Lowers...)
	}
	for i, path := range paths {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, &os.PathError{Op: "open", Path: path, Err: err}
		}
		paths[i] = fmt.Sprintf("/proc/self/fd/%d", fd)
	}
	return func(target string) error {
		var err error
		if isDir(paths[0]) {
			err = os.Mkdir(target, 0o755)
		} else {
			err = os.WriteFile(target, nil, 0o644)
		}
		if err != nil {
			return err
		}
		if len(it.Lowers) == 0 {
			return unix.Mount(paths[0], target, "", unix.MS_BIND|unix.MS_REC, "")
		}
		// Without volatile, each seal would wait for the whole file system to be flushed.
		options := fmt.Sprintf("userxattr,metacopy=off,redirect_dir=nofollow,index=off,volatile,upperdir=%s,workdir=%s,lowerdir=%s",
			paths[0], paths[1], strings.Join(paths[2:], ":"))
		return unix.Mount("overlay", target, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options)
	}, nil
}
