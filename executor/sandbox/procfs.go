package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// process is one process of a sandbox, as the sandbox's own /proc shows it. It may end at any moment, so what cannot be
// read of it is taken as absent.
type process struct {
	dir                   string
	pid, session, threads int
	memory                int64
	state                 byte // as in ps(1)
}

// processes lists all but process 1, in the order of their numbers.
func (in *instance) processes() []process {
	proc := fdPath(in.proc)
	entries, _ := os.ReadDir(proc)
	var found []process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == 1 {
			continue
		}
		p := process{dir: filepath.Join(proc, entry.Name()), pid: pid}
		status := readFields(p.dir + "/status")
		if status["State"] == "" {
			continue
		}
		p.state, p.session, p.threads = status["State"][0], int(status.sum("NSsid")), int(status.sum("Threads"))
		if p.state == 'Z' && p.threads > 1 { // the first thread has ended, and only the others show the memory
			if tasks, _ := filepath.Glob(p.dir + "/task/*"); len(tasks) > 1 {
				tasks = slices.DeleteFunc(tasks, func(task string) bool { return filepath.Base(task) == entry.Name() })
				p.dir, p.state = tasks[0], 'S'
				status = readFields(p.dir + "/status")
			}
		}
		p.memory = status.sum("RssAnon", "RssShmem", "VmSwap") << 10
		found = append(found, p)
	}
	slices.SortFunc(found, func(a, b process) int { return a.pid - b.pid })
	return found
}

// ownMemory divides each shared page among the processes that share it.
func (p process) ownMemory() int64 {
	rollup := readFields(p.dir + "/smaps_rollup")
	if rollup["Pss_Anon"] == "" {
		return readFields(p.dir+"/status").sum("RssAnon", "RssShmem", "VmSwap") << 10
	}
	return rollup.sum("Pss_Anon", "Pss_Shmem", "SwapPss") << 10
}

// command returns the beginning of the command line.
func (p process) command() string {
	file, err := os.Open(p.dir + "/cmdline")
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := io.ReadAll(io.LimitReader(file, 200))
	return strings.ToValidUTF8(strings.TrimSpace(strings.ReplaceAll(string(line), "\x00", " ")), "?")
}

// openFile is a regular file that a process holds open.
type openFile struct {
	path    string // inside the sandbox
	writing bool
	stat    unix.Stat_t
}

func (p process) openFiles() []openFile {
	entries, _ := os.ReadDir(p.dir + "/fd")
	var files []openFile
	for _, entry := range entries {
		link := filepath.Join(p.dir, "fd", entry.Name())
		var file openFile
		if unix.Stat(link, &file.stat) != nil || file.stat.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		if info, err := os.Lstat(link); err == nil { // the link's mode is that of the descriptor
			file.path, _ = os.Readlink(link)
			file.writing = info.Mode()&0o200 != 0
			files = append(files, file)
		}
	}
	return files
}

// namelessFiles sizes the open files that no walk finds: deleted ones, and those that exist only in memory.
func namelessFiles(processes []process) (onDisk, inMemory int64) {
	seen := map[[2]uint64]bool{}
	for _, p := range processes {
		var memoryFiles int64
		for _, file := range p.openFiles() {
			id := [2]uint64{uint64(file.stat.Dev), file.stat.Ino} //nolint:unconvert // Dev is narrower on some systems
			if file.stat.Nlink > 0 || seen[id] {
				continue
			}
			seen[id] = true
			if strings.HasPrefix(file.path, "/memfd:") {
				memoryFiles += file.stat.Blocks * 512
			} else {
				onDisk += file.stat.Blocks * 512
			}
		}
		if memoryFiles > 0 { // what the process has mapped is counted as its memory already
			inMemory += max(memoryFiles-readFields(p.dir+"/status").sum("RssShmem")<<10, 0)
		}
	}
	return onDisk, inMemory
}

// fields holds the first word of each "name: value" line of a file.
type fields map[string]string

func readFields(path string) fields {
	text, _ := os.ReadFile(path)
	found := fields{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		for word := range strings.FieldsSeq(value) {
			found[name] = word
			break
		}
	}
	return found
}

func (f fields) sum(names ...string) (total int64) {
	for _, name := range names {
		n, _ := strconv.ParseInt(f[name], 10, 64)
		total += n
	}
	return total
}
