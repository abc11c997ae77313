//go:build !linux

package snapshot

import (
	"cmp"
	"os"

	"golang.org/x/sys/unix"
)

// openAt opens a name only if it is of the format S_IFREG or S_IFDIR.
func openAt(dir int, name, label string, format uint32) (*handle, error) {
	h := &handle{}
	if err := unix.Fstatat(dir, name, &h.stat, unix.AT_SYMLINK_NOFOLLOW); err != nil || uint32(h.stat.Mode&unix.S_IFMT) != format {
		return nil, cmp.Or(err, errChanging)
	}
	var err error
	if h.fd, err = openFD(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK); err != nil {
		return nil, err
	}
	if err := unix.Fstat(h.fd, &h.stat); err != nil || uint32(h.stat.Mode&unix.S_IFMT) != format {
		_ = unix.Close(h.fd)
		return nil, cmp.Or(err, errChanging)
	}
	h.File = os.NewFile(uintptr(h.fd), label)
	return h, nil
}

// attribute finds none: only Linux has overlays.
func (h *handle) attribute(string) (string, bool, error) { return "", false, nil }

func bootID() []byte {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return []byte(id)
}
