package digest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Status is what happened to a file.
type Status string

// The statuses.
const (
	Added       Status = "added"
	Modified    Status = "modified"
	Deleted     Status = "deleted"
	Renamed     Status = "renamed"
	TypeChanged Status = "type_changed" // between file, symbolic link and submodule
)

// Mode is a file's mode as git prints it. It is empty on a side where the file does not exist.
type Mode string

// The modes.
const (
	Regular    Mode = "100644"
	Executable Mode = "100755"
	Symlink    Mode = "120000"
	Submodule  Mode = "160000"
)

// Version is one side of a changed file. It is zero where the file does not exist or the listing does not say.
type Version struct {
	Mode Mode
	Blob ObjectID
}

// File is one entry of a change.
type File struct {
	Path      Path    `json:"path"`
	OldPath   Path    `json:"old_path,omitempty"` // for a rename
	Status    Status  `json:"status"`
	Additions int     `json:"additions"`
	Deletions int     `json:"deletions"`
	Binary    bool    `json:"binary,omitempty"` // git counted no lines, as it saw a NUL byte
	Risks     []Risk  `json:"risks"`
	Old       Version `json:"-"`
	New       Version `json:"-"`
}

// Churn returns the number of changed lines.
func (f File) Churn() int { return f.Additions + f.Deletions }

// PathAt returns the file's path on one side.
func (f File) PathAt(side Side) Path {
	if side == Old {
		return cmp.Or(f.OldPath, f.Path)
	}
	return f.Path
}

// Digest is a whole change, measured.
type Digest struct {
	Totals Totals `json:"totals"`
	Files  []File `json:"files"` // by churn, largest first
}

// Distill measures a change from git's numstat and name-status listings of one range. The name-status lines may
// carry the modes and object ids that --raw puts before them; executables, links and submodules are known only then.
//
// No line is dropped: a numstat line without a partner is a modified file, and a name-status line without one is a
// file with no counted lines.
func Distill(numstat, nameStatus string) Digest {
	files := []File{}
	waiting := map[string][]int{} // by the name that numstat gives the file
	for _, line := range filledLines(nameStatus) {
		f := parseStatus(line)
		name := numstatName(f, strings.Contains(line, "\t\""))
		waiting[name] = append(waiting[name], len(files))
		files = append(files, f)
	}
	for _, line := range filledLines(numstat) {
		counts, name := parseNumstat(line)
		if queue := waiting[name]; len(queue) > 0 {
			f := &files[queue[0]]
			f.Additions, f.Deletions, f.Binary = counts.Additions, counts.Deletions, counts.Binary
			waiting[name] = queue[1:]
		} else {
			files = append(files, counts)
		}
	}

	for i := range files {
		files[i].Risks = risks(files[i])
	}
	slices.SortStableFunc(files, func(a, b File) int {
		return cmp.Or(cmp.Compare(b.Churn(), a.Churn()), cmp.Compare(a.Path, b.Path))
	})
	return Digest{Totals: Sum(files), Files: files}
}

// Sum returns the totals of some files.
func Sum(files []File) Totals {
	totals := Totals{Files: len(files)}
	for _, f := range files {
		totals.Additions += f.Additions
		totals.Deletions += f.Deletions
	}
	return totals
}

func filledLines(listing string) []string {
	return slices.DeleteFunc(strings.Split(listing, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
}

// parseStatus reads "[:mode mode id id ]STATUS\tpath[\tpath]".
func parseStatus(line string) File {
	fields := strings.Split(line, "\t")
	f := File{Path: ParsePath(fields[len(fields)-1]), Status: Modified}
	head := strings.Fields(strings.TrimPrefix(fields[0], ":"))
	if len(fields) < 2 || len(head) == 0 {
		return f
	}
	if len(head) == 5 {
		f.Old, f.New = version(head[0], head[2]), version(head[1], head[3])
	}
	switch letter := head[len(head)-1][0]; {
	case letter == 'A':
		f.Status = Added
	case letter == 'D':
		f.Status = Deleted
	case letter == 'T':
		f.Status = TypeChanged
	case letter == 'R' && len(fields) == 3:
		f.Status, f.OldPath = Renamed, ParsePath(fields[1])
	}
	return f
}

func version(mode, id string) Version {
	if blob := objectOrNone(id); blob != "" {
		return Version{Mode(mode), blob}
	}
	return Version{}
}

// objectOrNone maps git's all-zero id, which stands for an absent file, to the empty one.
func objectOrNone(id string) ObjectID {
	if strings.Trim(id, "0") == "" {
		return ""
	}
	return ObjectID(id)
}

// parseNumstat reads "added\tdeleted\tname". It returns the file as it stands if no status is found for it, and the
// decoded name.
func parseNumstat(line string) (File, string) {
	fields := strings.SplitN(line, "\t", 3)
	name := fields[len(fields)-1]
	f := File{Path: ParsePath(name), Status: Modified}
	if len(fields) == 3 {
		f.Additions, f.Deletions, f.Binary = count(fields[0]), count(fields[1]), fields[0] == "-"
	}
	// A rename with a quoted side prints both paths whole.
	if old, err := strconv.QuotedPrefix(name); err == nil && name[0] == '"' && old != name {
		return f, string(ParsePath(old) + arrow + ParsePath(strings.TrimPrefix(name[len(old):], arrow)))
	}
	if old, quoted, ok := strings.Cut(name, arrow+`"`); ok && name[0] != '"' {
		return f, old + arrow + string(ParsePath(`"`+quoted))
	}
	return f, string(f.Path)
}

func count(field string) int {
	n, _ := strconv.ParseUint(field, 10, 31) // "-", for a binary, counts as none
	return int(n)
}

const arrow = " => "

// numstatName returns the name under which numstat lists the file. For a rename whose paths need no quotes, git
// moves the folders that they share out of braces: "src/{old => new}/main.go".
func numstatName(f File, quoted bool) string {
	from, to := string(f.OldPath), string(f.Path)
	if f.Status != Renamed {
		return to
	}
	if quoted {
		return from + arrow + to
	}
	prefix, suffix := 0, 0
	for i := 0; i < min(len(from), len(to)) && from[i] == to[i]; i++ {
		if from[i] == '/' {
			prefix = i + 1
		}
	}
	// The suffix may share the slash that ends the prefix.
	for n := 1; n <= min(len(from), len(to))-max(prefix-1, 0) && from[len(from)-n] == to[len(to)-n]; n++ {
		if from[len(from)-n] == '/' {
			suffix = n
		}
	}
	if prefix+suffix == 0 {
		return from + arrow + to
	}
	middle := func(s string) string { return s[prefix:max(prefix, len(s)-suffix)] }
	return from[:prefix] + "{" + middle(from) + arrow + middle(to) + "}" + from[len(from)-suffix:]
}
