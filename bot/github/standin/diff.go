package standin

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"everyline/bot/github"
	"everyline/digest"
)

const largestPatch = 300 << 10

type diffKey struct {
	revision
	renames bool
}

var fileStatuses = map[byte]github.FileStatus{
	'A': github.FileAdded,
	'D': github.FileRemoved,
	'M': github.FileModified,
	'R': github.FileRenamed,
	'T': github.FileChanged,
}

// files returns what GitHub says that a revision changes, faults included, before any cap.
func (r *Repo) files(rev revision) ([]github.File, error) {
	key := diffKey{rev, !r.faults.SplitRenames}
	if _, known := r.diffs[key]; !known {
		renames := "--no-renames"
		if key.renames {
			renames = "--find-renames"
		}
		out, err := r.git("", "diff", "--raw", "--patch", "-z", renames, "-l0", "--ignore-submodules=none", string(rev.base+"..."+rev.head))
		if err != nil {
			return nil, err
		}
		r.diffs[key] = parseDiff(out)
	}
	files := slices.Clone(r.diffs[key])
	for i, file := range files {
		if len(file.Patch) > largestPatch || slices.Contains(r.faults.MissingPatches, file.Path) {
			files[i].Patch = ""
		}
	}
	for i := range r.faults.PhantomFiles {
		path := digest.Path(fmt.Sprintf("phantom/file%d.txt", i+1))
		files = append(files, github.File{Path: path, Status: github.FileAdded, Additions: 1, Patch: "@@ -0,0 +1 @@\n+phantom"})
	}
	return files, nil
}

// parseDiff reads git's raw records, and the patches that follow them in the same order.
func parseDiff(out string) []github.File {
	field := func() (text string) {
		text, out, _ = strings.Cut(out, "\x00")
		return text
	}
	var files []github.File
	for strings.HasPrefix(out, ":") {
		record := field()
		file := github.File{Status: fileStatuses[record[strings.LastIndexByte(record, ' ')+1]]}
		if file.Status == github.FileRenamed {
			file.OldPath = digest.Path(field()).Unicode()
		}
		file.Path = digest.Path(field()).Unicode()
		files = append(files, file)
	}
	patches := strings.Split(strings.TrimSuffix(out, "\n"), "\ndiff --git ")
	for i := range files {
		file, count := &files[i], 1
		if file.Status == github.FileChanged { // git writes a change of type as a removal and an addition
			count = 2
		}
		for _, patch := range patches[:count] {
			if start := strings.Index(patch, "\n@@ "); start >= 0 {
				file.Patch += patch[start:]
			}
		}
		patches = patches[count:]
		file.Additions, file.Deletions = strings.Count(file.Patch, "\n+"), strings.Count(file.Patch, "\n-")
		file.Patch = strings.TrimPrefix(file.Patch, "\n")
	}
	return files
}

// row is a line of a patch that a comment can be put on.
type row struct {
	hunk, line int
	text       string
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)\S* \+(\d+)`)

// rows returns the lines that a patch shows on one side.
func rows(patch string, side digest.Side) []row {
	skipped, group := byte('-'), 2
	if side == digest.Old {
		skipped, group = '+', 1
	}
	var result []row
	var next row
	for text := range strings.SplitSeq(patch, "\n") {
		if header := hunkHeader.FindStringSubmatch(text); header != nil {
			next.hunk++
			next.line, _ = strconv.Atoi(header[group])
		} else if text != "" && text[0] != skipped && text[0] != '\\' {
			next.text = text[1:]
			result = append(result, next)
			next.line++
		}
	}
	return result
}

func rowAt(patch string, side digest.Side, line int) (row, bool) {
	shown := rows(patch, side)
	if i := slices.IndexFunc(shown, func(r row) bool { return r.line == line }); i >= 0 {
		return shown[i], true
	}
	return row{}, false
}

// follow returns the line nearest to a row's old place that has its text, or 0 if the patch has none.
func follow(patch string, side digest.Side, old row) int {
	same := where(rows(patch, side), func(r row) bool { return r.text == old.text })
	if len(same) == 0 {
		return 0
	}
	distance := func(r row) int { return max(r.line-old.line, old.line-r.line) }
	return slices.MinFunc(same, func(a, b row) int { return cmp.Compare(distance(a), distance(b)) }).line
}

func fileAt(files []github.File, path digest.Path) (github.File, bool) {
	if i := slices.IndexFunc(files, func(f github.File) bool { return f.Path == path }); i >= 0 {
		return files[i], true
	}
	return github.File{}, false
}
