package sandbox

import (
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// init turns the process into one of the sandbox's own if it was started as one.
func init() {
	if len(os.Args) < 3 {
		return
	}
	var err error
	switch os.Args[1] {
	case stageName:
		err = runStage(os.Args[2], os.Args[3:])
	case initName:
		err = runInit(os.Args[2])
	case layName:
		err = runLay(os.Args[2], os.Stdin)
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// spareThreads is how many threads process 1 starts in advance. Go cannot survive being refused one, as it would be while
// commands are at the limit on processes.
const spareThreads = 12

// supervisor is process 1: it starts commands and reaps every process.
type supervisor struct {
	mu      sync.Mutex
	waiting map[int]chan int // for exit codes, by process
}

// runInit serves the host until the control socket closes, as it does when the host dies.
func runInit(settings string) error {
	var b boot
	if err := json.Unmarshal([]byte(settings), &b); err != nil {
		return err
	}
	if os.Getpid() != 1 {
		return errors.New("not in a sandbox")
	}
	if err := confine(b.Limits); err != nil {
		return err
	}
	control, err := unixConn(os.NewFile(controlFD, "control"))
	if err != nil {
		return err
	}
	// Commands cannot kill process 1 with a signal that it takes and drops. Ignoring would be inherited.
	signal.Notify(make(chan os.Signal, 1))
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	s := &supervisor{waiting: map[int]chan int{}}
	go func() {
		for range ended {
			s.reap()
		}
	}()
	if err := greet(control, b.Listen); err != nil {
		return err
	}
	for {
		files, err := receiveFiles(control)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		go s.serve(files[0], files[1:])
	}
}

// confine sets what every command inherits, and closes process 1 to them.
func confine(limits Limits) error {
	runtime.GOMAXPROCS(1)
	var held, release sync.WaitGroup
	held.Add(spareThreads)
	release.Add(1)
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			held.Done()
			release.Wait()
		}()
	}
	held.Wait()
	release.Done()

	unix.Umask(0o022)
	// Where the machine runs out of memory first, the kernel is to pick from the sandbox.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	inherited, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range inherited {
		if fd, err := strconv.Atoi(entry.Name()); err == nil {
			unix.CloseOnExec(fd)
		}
	}
	// The host enforces the limits by looking. These bound what can happen between two looks.
	for resource, most := range map[int]uint64{
		unix.RLIMIT_NPROC: uint64(limits.Processes) + 4*spareThreads,
		unix.RLIMIT_FSIZE: uint64(limits.Disk),
		unix.RLIMIT_CORE:  0,
	} {
		var now unix.Rlimit
		if err := unix.Getrlimit(resource, &now); err != nil {
			return err
		}
		most = min(most, now.Max)
		if err := unix.Setrlimit(resource, &unix.Rlimit{Cur: most, Max: most}); err != nil {
			return err
		}
	}
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}

func greet(control *net.UnixConn, listen bool) error {
	pidfd, err := unix.PidfdOpen(1, 0)
	if err != nil {
		return os.NewSyscallError("pidfd_open", err)
	}
	proc, err := os.Open("/proc")
	if err != nil {
		return err
	}
	files := []*os.File{os.NewFile(uintptr(pidfd), "pidfd"), proc}
	if listen {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return err
		}
		defer listener.Close()
		file, err := listener.File()
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	defer closeAll(files...)
	return sendFiles(control, files...)
}

// serve carries out one request. Where the host has hung up, there is nobody to tell of an error.
func (s *supervisor) serve(socket *os.File, stdio []*os.File) {
	defer closeAll(stdio...)
	conn, err := unixConn(socket)
	if err != nil {
		return
	}
	defer conn.Close()
	var r request
	if gob.NewDecoder(conn).Decode(&r) != nil {
		return
	}
	replies := gob.NewEncoder(conn)
	if len(r.Argv) == 0 {
		for _, target := range r.Targets {
			_ = syscall.Kill(target, r.Signal)
		}
		_ = replies.Encode(reply{})
		return
	}
	pid, exited, err := s.start(r, stdio)
	closeAll(stdio...)
	if err != nil {
		_ = replies.Encode(reply{Failure: err.Error()})
		return
	}
	_ = replies.Encode(reply{PID: pid})
	_ = replies.Encode(reply{ExitCode: <-exited})
}

func (s *supervisor) start(r request, stdio []*os.File) (int, <-chan int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !isDir(r.Dir) {
		return 0, nil, fmt.Errorf("%s is no folder in the sandbox", r.Dir)
	}
	program, err := findProgram(r)
	if err != nil {
		return 0, nil, err
	}
	if len(stdio) == 0 {
		null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
		if err != nil {
			return 0, nil, err
		}
		defer null.Close()
		stdio = []*os.File{null, null, null}
	}
	attributes := &syscall.ProcAttr{Dir: r.Dir, Env: r.Env, Sys: &syscall.SysProcAttr{Setsid: true}}
	for _, file := range stdio {
		attributes.Files = append(attributes.Files, file.Fd())
	}
	pid, err := syscall.ForkExec(program, r.Argv, attributes)
	if err != nil {
		return 0, nil, err
	}
	s.waiting[pid] = make(chan int, 1)
	return pid, s.waiting[pid], nil
}

func findProgram(r request) (string, error) {
	if strings.Contains(r.Argv[0], "/") {
		return r.Argv[0], nil
	}
	for _, dir := range filepath.SplitList(r.Path) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(r.Dir, dir)
		}
		if program := filepath.Join(dir, r.Argv[0]); unix.Access(program, unix.X_OK) == nil && !isDir(program) {
			return program, nil
		}
	}
	return "", errors.New("no such program in the sandbox")
}

func (s *supervisor) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 && !errors.Is(err, syscall.EINTR) {
			return
		}
		if exited, ok := s.waiting[pid]; ok && !status.Stopped() {
			exited <- status.ExitStatus() // -1 after a signal
			delete(s.waiting, pid)
		}
	}
}
