package snapshot

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// openAt opens a name only if it is of the format S_IFREG or S_IFDIR. It holds the inode first without opening it, so
// what was checked is what is opened. A mode that shuts out the owner is widened until the handle is closed.
func openAt(dir int, name, label string, format uint32) (*handle, error) {
	inode, err := openFD(dir, name, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return nil, err
	}
	defer unix.Close(inode)
	h := &handle{}
	if err := unix.Fstat(inode, &h.stat); err != nil {
		return nil, err
	}
	if h.stat.Mode&unix.S_IFMT != format {
		return nil, errChanging
	}
	path, mode := "/proc/self/fd/"+strconv.Itoa(inode), h.stat.Mode&^unix.S_IFMT
	wide := mode | unix.S_IRUSR
	if format == unix.S_IFDIR {
		wide |= unix.S_IXUSR
	}
	widened := wide != mode && unix.Chmod(path, wide) == nil
	if h.fd, err = openFD(unix.AT_FDCWD, path, unix.O_RDONLY); err != nil {
		if widened {
			_ = unix.Chmod(path, mode)
		}
		return nil, err
	}
	if h.File = os.NewFile(uintptr(h.fd), label); widened {
		h.restore = func() {
			// A mode that a live process has set since then stands.
			if now := (unix.Stat_t{}); unix.Fstat(h.fd, &now) == nil && now.Mode&^unix.S_IFMT == wide {
				_ = unix.Fchmod(h.fd, mode)
			}
		}
	}
	return h, nil
}

// attribute returns an extended attribute, and whether it is set.
func (h *handle) attribute(name string) (string, bool, error) {
	size, err := unix.Fgetxattr(h.fd, name, nil)
	if errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP) {
		return "", false, nil
	}
	if err != nil {
		return "", false, err
	}
	value := make([]byte, size)
	if size, err = unix.Fgetxattr(h.fd, name, value); err != nil || size > len(value) {
		return "", false, errChanging
	}
	return string(value[:size]), true, nil
}

func bootID() []byte {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return id
}
