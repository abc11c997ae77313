package sandbox

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// diskReserve is the space that a sandbox must leave free, whatever its limit.
	diskReserve = 64 << 20
	// entrySize is the least that a file counts for, so that empty ones cannot use up the inodes.
	entrySize = 4096
)

// DiskUsage is a sandbox's use of the disk, in bytes.
type DiskUsage struct {
	Used int64 // in the workspace, the home folder and /tmp, beyond the base and setup
	Left int64 // before the limit is reached or the disk is nearly full
}

// Disk measures the use of the disk now. It also works after Seal.
func (s *Sandbox) Disk() (DiskUsage, error) {
	var onDisk, inMemory int64
	s.looking.RLock()
	if s.Err() == nil {
		onDisk, inMemory = namelessFiles(s.inside.processes())
	}
	s.looking.RUnlock()
	s.disk.memoryFiles.Store(inMemory)
	usage, err := s.disk.measure(onDisk)
	if err != nil {
		return DiskUsage{}, fmt.Errorf("measure the sandbox's disk: %w", err)
	}
	return usage, nil
}

// gauge measures a folder by walking it, as seldom as is safe.
type gauge struct {
	dir          string
	given, limit int64
	memoryFiles  atomic.Int64 // found on the way, for the limit on memory

	mu         sync.Mutex
	at         time.Time
	took       time.Duration
	left, free int64 // at the last walk
	// The use and the free space at the last walk that could enter every folder.
	knownUsed, knownFree int64
}

// due reports whether to walk now: when the disk has lost enough space for the limit to be near, and otherwise for a
// twentieth of the time.
func (g *gauge) due(afterCommand bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	free, err := freeSpace(g.dir)
	return err != nil || g.free-free >= g.left || time.Since(g.at) > max(20*g.took, 5*pollInterval) ||
		afterCommand && g.took < 10*time.Millisecond
}

func (g *gauge) measure(nameless int64) (DiskUsage, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	start := time.Now()
	free, err := freeSpace(g.dir)
	if err != nil {
		return DiskUsage{}, err
	}
	size, complete := treeSize(g.dir)
	used := max(size-g.given, 0) + nameless
	if complete || g.at.IsZero() {
		g.knownUsed, g.knownFree = used, free
	} else { // a folder that we cannot enter may hold all that the disk has lost
		g.knownFree = max(g.knownFree, free)
		used = max(used, g.knownUsed+g.knownFree-free)
	}
	g.at, g.took = time.Now(), time.Since(start)
	g.left, g.free = max(min(g.limit-used, free-diskReserve), 0), free
	return DiskUsage{Used: used, Left: g.left}, nil
}

func freeSpace(dir string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return int64(stat.Bavail * uint64(stat.Bsize)), err
}

// treeSize returns the space taken in a workspace's private folder, and whether that is all of it.
func treeSize(dir string) (size int64, complete bool) {
	linked := map[uint64]bool{}
	err := walk(dir, func(e entry) (bool, error) {
		if e.path == scratchDir {
			return false, nil
		}
		if !e.isDir() && e.stat.Nlink > 1 {
			if linked[e.stat.Ino] {
				return false, nil
			}
			linked[e.stat.Ino] = true
		}
		size += max(e.stat.Blocks*512, entrySize)
		return true, nil
	})
	return size, err == nil
}
