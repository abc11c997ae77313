package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
)

// The host and process 1 share a control socket. Process 1 opens with one message that carries a pidfd of itself, its
// /proc and, if asked, a listener on its loopback. After that each message is from the host and carries a connection,
// followed for a command by its standard files. On that connection go one request and its replies, in gob.

// The names under which this binary plays a part other than its own.
const (
	stageName = "everyline-sandbox-stage"
	initName  = "everyline-sandbox-init"
	layName   = "everyline-sandbox-lay"
)

// boot is the argument of process 1.
type boot struct {
	Limits Limits
	Listen bool
}

// request starts a command or, without Argv, sends Signal to each of Targets, which are as in kill(2).
type request struct {
	Argv, Env []string
	Dir, Path string

	Signal  syscall.Signal
	Targets []int
}

// reply is sent when a request has been carried out, and again when its command has ended.
type reply struct {
	PID      int
	Failure  string
	ExitCode int
}

const maxFiles = 4

func sendFiles(conn *net.UnixConn, files ...*os.File) error {
	fds := make([]int, len(files))
	for i, file := range files {
		fds[i] = int(file.Fd()) // also makes the file block, as programs expect
	}
	_, _, err := conn.WriteMsgUnix([]byte{0}, syscall.UnixRights(fds...), nil)
	return err
}

// receiveFiles returns at least one file, or an error.
func receiveFiles(conn *net.UnixConn) ([]*os.File, error) {
	rights := make([]byte, syscall.CmsgSpace(4*maxFiles))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:n])
	if err != nil || len(messages) != 1 {
		return nil, errors.Join(errors.New("a message without files"), err)
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return nil, errors.Join(errors.New("a message without files"), err)
	}
	files := make([]*os.File, len(fds))
	for i, fd := range fds {
		files[i] = os.NewFile(uintptr(fd), "received")
	}
	return files, nil
}

// socketPair returns our end of a new connection, and the end to give away.
func socketPair(kind int) (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, kind, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(fds[1]), "socket")
	ours, err := unixConn(os.NewFile(uintptr(fds[0]), "socket"))
	if err != nil {
		closeAll(theirs)
		return nil, nil, err
	}
	return ours, theirs, nil
}

// unixConn turns a file into a connection, and closes the file.
func unixConn(file *os.File) (*net.UnixConn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	if socket, ok := conn.(*net.UnixConn); ok {
		return socket, nil
	}
	return nil, errors.Join(fmt.Errorf("%s is no Unix socket", conn.LocalAddr()), conn.Close())
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// fdPath names an open file, wherever it is mounted and whatever characters its own path holds.
func fdPath(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }
