package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// ErrInUse means that a mirror is held, in this process or another.
var ErrInUse = errors.New("the mirror is in use")

const lockPoll = 10 * time.Millisecond

// useFile is locked shared by the mirror's users, and alone by whoever prunes it. Its time is the mirror's last use.
func (m *Mirror) useFile() string { return m.dir + ".use" }

func (m *Mirror) lastUse() time.Time { return modified(m.useFile()) }

// Hold keeps the mirror from being pruned or removed until release is called or the process ends.
func (m *Mirror) Hold(ctx context.Context) (release func(), err error) {
	release, err = m.lockUse(func(lock *flock.Flock) (bool, error) { return lock.TryRLockContext(ctx, lockPoll) })
	if err != nil {
		return nil, fmt.Errorf("open the mirror: %w", err)
	}
	if err := touch(m.useFile()); err != nil {
		release()
		return nil, fmt.Errorf("open the mirror: %w", err)
	}
	return release, nil
}

// seize shuts all users out of the mirror, or returns ErrInUse.
func (m *Mirror) seize() (release func(), err error) { return m.lockUse((*flock.Flock).TryLock) }

// lockUse starts again if a removal took the file or its folder away, as a lock on a deleted file keeps nobody out.
func (m *Mirror) lockUse(take func(*flock.Flock) (bool, error)) (release func(), err error) {
	for {
		if err := os.MkdirAll(filepath.Dir(m.dir), 0o700); err != nil {
			return nil, err
		}
		lock := flock.New(m.useFile())
		taken, err := take(lock)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, err
		case !taken:
			return nil, ErrInUse
		}
		locked, lockedErr := lock.Stat()
		present, presentErr := os.Stat(m.useFile())
		if err = errors.Join(lockedErr, presentErr); err == nil && os.SameFile(locked, present) {
			return func() { _ = lock.Close() }, nil
		}
		if _ = lock.Close(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
}

// touch sets a file's time to now, and creates it if need be.
func touch(path string) error {
	err := os.Chtimes(path, time.Time{}, time.Now())
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

// modified returns the zero time for a file that cannot be found.
func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
