package snapshot

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// errChanging marks a name that is no longer what it was a moment ago.
var errChanging = errors.New("changed while it was measured")

type kind uint8

const (
	absent kind = iota
	regular
	link
	directory
	special
	whiteout // an overlay's mark that hides what lies below
)

// handle is an open file or folder of a workspace.
type handle struct {
	*os.File
	fd      int
	stat    unix.Stat_t
	restore func() // puts back a mode that had to be widened
}

func (h *handle) close() {
	if h.restore != nil {
		h.restore()
	}
	_ = h.Close()
}

// folder reaches its entries only by single names, never through a link, so a live process cannot lead it elsewhere.
type folder struct {
	*handle
	kinds map[string]kind
}

func openRoot(path string) (*folder, error) {
	h, err := openAt(unix.AT_FDCWD, path, path, unix.S_IFDIR)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return readFolder(h)
}

func (f *folder) open(name string, format uint32) (*handle, error) {
	h, err := openAt(f.fd, name, f.Name()+"/"+name, format)
	return h, changing(err)
}

func (f *folder) enter(name string) (*folder, error) {
	h, err := f.open(name, unix.S_IFDIR)
	if err != nil {
		return nil, err
	}
	return readFolder(h)
}

func readFolder(h *handle) (*folder, error) {
	entries, err := h.ReadDir(-1)
	if err != nil {
		h.close()
		return nil, changing(err)
	}
	f := &folder{h, make(map[string]kind, len(entries))}
	for _, entry := range entries {
		k := special
		switch entry.Type() {
		case 0:
			k = regular
		case fs.ModeSymlink:
			k = link
		case fs.ModeDir:
			k = directory
		case fs.ModeDevice | fs.ModeCharDevice:
			if stat, err := f.lstat(entry.Name()); err == nil && stat.Rdev == 0 {
				k = whiteout
			}
		default:
		}
		f.kinds[entry.Name()] = k
	}
	return f, nil
}

func (f *folder) lstat(name string) (stat unix.Stat_t, err error) {
	err = retry(func() error { return unix.Fstatat(f.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) })
	return stat, err
}

func (f *folder) readlink(name string) (string, error) {
	target, n := make([]byte, longestLink+1), 0
	err := retry(func() (err error) {
		n, err = unix.Readlinkat(f.fd, name, target)
		return err
	})
	if errors.Is(err, unix.EINVAL) {
		return "", errChanging
	}
	return string(target[:max(n, 0)]), changing(err)
}

func changing(err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return errChanging
	}
	return err
}

func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func openFD(dir int, name string, flags int) (fd int, err error) {
	err = retry(func() (err error) {
		fd, err = unix.Openat(dir, name, flags|unix.O_CLOEXEC, 0)
		return err
	})
	return fd, err
}
