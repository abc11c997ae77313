package sandbox

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// absentCalls fail as if the kernel lacked them. Key rings are the user's, and no namespace hides them. The rest are
// wide doors into the kernel that builds and tests do without; io_uring would also get around this filter.
var absentCalls = []uint32{
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
}

// socketFamilies are those that a network namespace confines. AF_VSOCK, for one, reaches a virtual machine's host.
var socketFamilies = []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}

// auditArch is zero for a processor that the filter is not written for.
func auditArch() uint32 {
	return map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
}

// seccompFilter returns a pipe that holds the filter for bubblewrap's --seccomp.
func seccompFilter() (*os.File, error) {
	// Offsets in struct seccomp_data, and the first number of the x32 calls.
	const number, arch, firstArgument, x32 = 0, 4, 16, 0x40000000
	var program []unix.SockFilter
	load := func(offset uint32) {
		program = append(program, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset})
	}
	answer := func(action uint32) {
		program = append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action})
	}
	when := func(test uint16, value, action uint32) {
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: 1})
		answer(action)
	}
	unless := func(value, action uint32) {
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: 1})
		answer(action)
	}
	fail := func(errno unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(errno) }

	load(arch)
	unless(auditArch(), unix.SECCOMP_RET_KILL_PROCESS)
	load(number)
	when(unix.BPF_JGE, x32, fail(unix.ENOSYS))
	for _, call := range absentCalls {
		when(unix.BPF_JEQ, call, fail(unix.ENOSYS))
	}
	// It could fill a disk between two looks. Programs fall back to writing.
	when(unix.BPF_JEQ, unix.SYS_FALLOCATE, fail(unix.EOPNOTSUPP))
	unless(unix.SYS_SOCKET, unix.SECCOMP_RET_ALLOW)
	load(firstArgument)
	for _, family := range socketFamilies {
		when(unix.BPF_JEQ, family, unix.SECCOMP_RET_ALLOW)
	}
	answer(fail(unix.EAFNOSUPPORT))

	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(binary.Write(writer, binary.NativeEndian, program), writer.Close()); err != nil {
		closeAll(reader)
		return nil, err
	}
	return reader, nil
}
