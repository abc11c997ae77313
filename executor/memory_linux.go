package executor

import "golang.org/x/sys/unix"

// limitMemory makes a process's allocations fail past some bytes. It fails only for one that has ended, or that has
// a lower limit already.
func limitMemory(pid int, bytes uint64) {
	_ = unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: bytes, Max: bytes}, nil)
}
