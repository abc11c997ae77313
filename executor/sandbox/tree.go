package sandbox

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"everyline/digest"
)

// guestID is the user and the group that commands have on the host when we are root. Debian and systemd give it to nobody.
const guestID = 65533

// owner returns the user and group, on the host, of commands and of the files that they can write.
func owner() (uid, gid int) {
	if os.Geteuid() == 0 {
		return guestID, guestID
	}
	return os.Geteuid(), os.Getegid()
}

// entry is something found by walk. It is valid during the visit only.
type entry struct {
	parent     int // the open folder that holds it
	name, path string
	stat       unix.Stat_t
}

func (e entry) isDir() bool  { return e.stat.Mode&unix.S_IFMT == unix.S_IFDIR }
func (e entry) isFile() bool { return e.stat.Mode&unix.S_IFMT == unix.S_IFREG }
func (e entry) isLink() bool { return e.stat.Mode&unix.S_IFMT == unix.S_IFLNK }

// allow adds permissions to a file or a folder. No sandbox may be running on it, or it could have become a link.
func (e entry) allow(file, folder uint32) error {
	mode, wanted := uint32(e.stat.Mode)&0o7777, file //nolint:unconvert // Mode is narrower on some systems
	if e.isDir() {
		wanted = folder
	}
	if mode&wanted == wanted || !e.isDir() && !e.isFile() {
		return nil
	}
	return unix.Fchmodat(e.parent, e.name, mode|wanted, 0)
}

// reveal is a visit that lets the owner read a file or folder. It enters none that lies deeper than any measurement looks.
func (e entry) reveal() (enter bool, err error) {
	return strings.Count(e.path, "/") < digest.MostDepth, e.allow(0o400, 0o500)
}

// walk visits root, as ".", and all under it, entering the folders for which visit returns true. It follows no link and
// opens nothing but folders, even while a sandbox rearranges them, and paths may be of any length. It goes on after an
// error and returns the first; what vanishes on the way is none.
func walk(root string, visit func(entry) (enter bool, err error)) error {
	return walkFrom(entry{parent: unix.AT_FDCWD, name: root, path: "."}, 0, visit)
}

// maxDepth bounds the folders that one walk holds open.
const maxDepth = 4096

func walkFrom(e entry, depth int, visit func(entry) (bool, error)) error {
	failure := func(err error) error {
		if err == nil || depth > 0 && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return &fs.PathError{Op: "walk", Path: e.path, Err: err}
	}
	if err := unix.Fstatat(e.parent, e.name, &e.stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return failure(err)
	}
	if enter, err := visit(e); err != nil || !enter || !e.isDir() {
		return failure(err)
	}
	if depth == maxDepth {
		return failure(unix.ENAMETOOLONG)
	}
	fd, err := unix.Openat(e.parent, e.name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return failure(err)
	}
	folder := os.NewFile(uintptr(fd), e.name)
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	err = failure(err)
	for _, name := range names {
		err = cmp.Or(err, walkFrom(entry{parent: fd, name: name, path: path.Join(e.path, name)}, depth+1, visit))
	}
	return err
}

// removeTree removes a folder whatever the modes in it.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	err := walk(dir, func(e entry) (bool, error) { return true, e.allow(0, 0o700) })
	if removeErr := os.RemoveAll(dir); removeErr != nil {
		return errors.Join(removeErr, err)
	}
	return nil
}

// makeDir makes a folder that commands can write.
func makeDir(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return cmp.Or(os.Chmod(dir, 0o755), give(dir))
}

// give hands one path to the owner of commands.
func give(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Lchown(path, guestID, guestID)
}

// giveTree hands a shared folder to the owner of commands, since an overlay keeps each file's owner. The root goes last,
// so that it marks the work as done.
func giveTree(dir string) error {
	var root unix.Stat_t
	if err := unix.Stat(dir, &root); err != nil || os.Geteuid() != 0 || root.Uid == guestID {
		return err
	}
	err := walk(dir, func(e entry) (bool, error) {
		if e.path == "." {
			return true, nil
		}
		return true, unix.Fchownat(e.parent, e.name, guestID, guestID, unix.AT_SYMLINK_NOFOLLOW)
	})
	if err != nil {
		return err
	}
	return give(dir)
}

// copyTree copies folders, files and links into a folder that exists. What is there already wins, as in an overlay.
func copyTree(from, to string, cancelled func() error) error {
	return walk(from, func(e entry) (bool, error) {
		if err := cancelled(); err != nil {
			return false, err
		}
		source, target := filepath.Join(from, e.path), filepath.Join(to, e.path)
		mode := fs.FileMode(e.stat.Mode & 0o777)
		var err error
		switch {
		case e.isDir():
			err = os.Mkdir(target, mode|0o700)
		case e.isFile():
			err = copyFile(source, target, mode)
		case e.isLink():
			if source, err = os.Readlink(source); err == nil {
				err = os.Symlink(source, target)
			}
		default:
			return false, nil
		}
		if errors.Is(err, fs.ErrExist) {
			there, err := os.Lstat(target)
			return err == nil && there.IsDir(), err
		}
		if err == nil && e.isFile() { // build tools compare times
			err = unix.UtimesNano(target, []unix.Timespec{e.stat.Atim, e.stat.Mtim})
		}
		if err != nil {
			return false, err
		}
		return true, give(target)
	})
}

func copyFile(from, to string, mode fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return createFile(to, mode, source)
}

// createFile writes a new file with exactly the given mode. It fails if anything, even a link, has that name.
func createFile(name string, mode fs.FileMode, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode), file.Close())
}

// searchable reports whether guestID can pass through a folder.
func searchable(dir string) bool {
	var stat unix.Stat_t
	return unix.Stat(dir, &stat) != nil || stat.Uid == guestID || stat.Gid == guestID || stat.Mode&0o001 != 0
}
