package sandbox

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// lingerTime is how long output is still awaited after a command's end, if another process holds its pipes.
	lingerTime = 100 * time.Millisecond
	// pipeCapacity is the most that Linux lets an ordinary user keep in a pipe.
	pipeCapacity = 1 << 20
)

// streams connects a command's standard files to the caller's reader and writers.
type streams struct {
	theirs, ours []*os.File // input, output, errors
	copying      sync.WaitGroup
	failed       func()

	mu  sync.Mutex
	err error
}

// openStreams starts copying. It calls failed when a reader or writer fails.
func openStreams(stdin io.Reader, stdout, stderr io.Writer, failed func()) (*streams, error) {
	s := &streams{failed: failed}
	for i := range 3 {
		ours, theirs, err := os.Pipe()
		if err == nil {
			if i == 0 {
				ours, theirs = theirs, ours
			}
			s.ours, s.theirs = append(s.ours, ours), append(s.theirs, theirs)
			err = theirs.Chown(owner()) // or the command could not open /dev/stdout
		}
		if err != nil {
			closeAll(append(s.ours, s.theirs...)...)
			return nil, err
		}
	}
	go s.feed(s.ours[0], stdin)
	s.copying.Go(func() { s.collect(stdout, s.ours[1]) })
	s.copying.Go(func() { s.collect(stderr, s.ours[2]) })
	return s, nil
}

func (s *streams) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = cmp.Or(s.err, err)
	s.failed()
}

func (s *streams) feed(pipe *os.File, from io.Reader) {
	defer pipe.Close()
	if from == nil {
		return
	}
	// A command need not read its input.
	if _, err := io.Copy(pipe, from); err != nil && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, os.ErrClosed) {
		s.fail(err)
	}
}

// collect copies a pipe until its end or its deadline. Then it goes on reading in the background, so that a process
// which still holds the pipe neither blocks nor dies of it.
func (s *streams) collect(to io.Writer, pipe *os.File) {
	buffer := make([]byte, 64<<10)
	deliver := func(data []byte) {
		if len(data) == 0 {
			return
		}
		if _, err := to.Write(data); err != nil {
			to = io.Discard
			s.fail(err)
		}
	}
	var err error
	for err == nil {
		var n int
		n, err = pipe.Read(buffer)
		deliver(buffer[:n])
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		closeAll(pipe)
		return
	}
	// A slow writer may have kept us from reading the command's last output in time. One read empties a pipe.
	_ = pipe.SetReadDeadline(time.Time{})
	if raw, err := pipe.SyscallConn(); err == nil {
		rest, n := make([]byte, pipeCapacity), 0
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), rest) })
		deliver(rest[:max(n, 0)])
	}
	go func() {
		defer pipe.Close()
		_, _ = io.Copy(io.Discard, pipe)
	}()
}

// finish is called after the command's end. It returns once all that the command wrote has been delivered.
func (s *streams) finish() error {
	closeAll(s.ours[0])
	for _, pipe := range s.ours[1:] {
		_ = pipe.SetReadDeadline(time.Now().Add(lingerTime)) // fails for a pipe that has reached its end
	}
	s.copying.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}
