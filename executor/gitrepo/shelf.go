package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"everyline/executor"
)

const (
	// MirrorLife is how long a mirror that nobody uses is kept, however much room there is.
	MirrorLife = 30 * 24 * time.Hour
	// pinLife is how long before a mirror's last use a pin must have been asked for, to be kept. Pins are dropped
	// only once one is twice that old, so that a mirror is not repacked every day.
	pinLife = 7 * 24 * time.Hour
)

// Shelf is a folder of mirrors, which any number of processes may share. A mirror's name has three parts:
// "host/owner/repository".
type Shelf struct {
	Exec    executor.Executor
	Dir     string // an absolute path
	Environ []string
}

// Mirror returns the mirror of that name.
func (s Shelf) Mirror(name string) *Mirror {
	return NewMirror(s.Exec, filepath.Join(s.Dir, name+".git"), s.Environ)
}

// mirrorPart matches a mirror's folder and all that lies beside it.
var mirrorPart = regexp.MustCompile(`^(.+)\.git(?:\.use|\.lock|\.new|\.gone)?$`)

// Names returns the mirrors of which anything is on disk, sorted.
func (s Shelf) Names() []string {
	paths, _ := fs.Glob(os.DirFS(s.Dir), "*/*/*") // only a bad pattern fails
	var names []string
	for _, path := range paths {
		if match := mirrorPart.FindStringSubmatch(path); match != nil {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Pruned is what a pruning did.
type Pruned struct {
	Removed []string // the mirrors' names
	Bytes   int64    // of those that are left
}

// Prune drops old pins, and removes mirrors, least recently used first, until the rest fit in limit bytes and none
// has been idle for MirrorLife. It leaves alone those that are held, and goes on past an error.
func (s Shelf) Prune(ctx context.Context, limit int64) (Pruned, error) {
	type shelved struct {
		name  string
		used  time.Time
		bytes int64
	}
	var (
		all    []shelved
		result Pruned
		errs   []error
	)
	note := func(name string, err error) {
		if err != nil && !errors.Is(err, ErrInUse) {
			errs = append(errs, fmt.Errorf("prune the mirror %s: %w", name, err))
		}
	}
	for _, name := range s.Names() {
		if err := ctx.Err(); err != nil {
			return result, err
		}
		m := s.Mirror(name)
		note(name, m.dropOldPins(ctx))
		one := shelved{name, m.lastUse(), sizeOf(m.dir) + sizeOf(m.dir+".gone")}
		all, result.Bytes = append(all, one), result.Bytes+one.bytes
	}
	slices.SortFunc(all, func(a, b shelved) int { return a.used.Compare(b.used) })
	for _, one := range all {
		if result.Bytes <= limit && time.Since(one.used) < MirrorLife {
			break
		}
		err := s.Mirror(one.name).Remove()
		if note(one.name, err); err == nil {
			result.Removed, result.Bytes = append(result.Removed, one.name), result.Bytes-one.bytes
		}
	}
	return result, errors.Join(errs...)
}

// sizeOf adds up the files under dir. It passes over those that vanish meanwhile.
func sizeOf(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}

// Remove deletes the mirror, or returns ErrInUse. The next Pin would create it again.
func (m *Mirror) Remove() error {
	release, err := m.seize()
	if err != nil {
		return err
	}
	defer release()
	// The rename means that a crash cannot leave pins without their objects.
	gone := m.dir + ".gone"
	if err := os.RemoveAll(gone); err != nil {
		return err
	}
	if err := os.Rename(m.dir, gone); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, path := range []string{gone, m.dir + ".new", m.dir + ".lock", m.useFile()} {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	_ = os.Remove(filepath.Dir(m.dir)) // the owner's folder, if it is now empty
	return nil
}

// pinsBefore returns the commits that were last asked for before a time.
func (m *Mirror) pinsBefore(t time.Time) (commits []string) {
	entries, _ := os.ReadDir(filepath.Join(m.dir, stamps)) // without the folder there are no pins
	for _, entry := range entries {
		if modified(filepath.Join(m.dir, stamps, entry.Name())).Before(t) {
			commits = append(commits, entry.Name())
		}
	}
	return commits
}

// dropOldPins deletes old pins, and the objects that only they reach.
func (m *Mirror) dropOldPins(ctx context.Context) error {
	if len(m.pinsBefore(m.lastUse().Add(-2*pinLife))) == 0 {
		return nil
	}
	release, err := m.seize()
	if err != nil {
		return err
	}
	defer release()
	old := m.pinsBefore(m.lastUse().Add(-pinLife))
	// Nobody else is in the mirror, so any lock file is a killed git's.
	_ = os.Remove(filepath.Join(m.dir, "packed-refs.lock"))
	var deletions strings.Builder
	for _, commit := range old {
		_ = os.Remove(filepath.Join(m.dir, pins+commit+".lock"))
		deletions.WriteString("delete " + pins + commit + "\n")
	}
	if _, err := m.own.run(ctx, executor.Command{Stdin: strings.NewReader(deletions.String())}, "update-ref", "--stdin"); err != nil {
		return err
	}
	if _, err := m.own.text(ctx, "gc", "--quiet", "--force", "--prune=now"); err != nil {
		return err
	}
	for _, commit := range old {
		err = errors.Join(err, os.Remove(filepath.Join(m.dir, stamps, commit)))
	}
	return err
}
