package snapshot

import (
	"strings"

	"everyline/digest"
	"everyline/executor/gitrepo"
)

const (
	longestName = 255
	longestPath = 3072 // leaves room for the folder that a tree is put in
	longestLink = 4095
)

// folded returns a name as the most lenient file system reads it. HFS+ skips some code points, NTFS drops trailing
// dots and spaces and the name of a stream, and both ignore letter case.
func folded(name string) string {
	name, _, _ = strings.Cut(name, ":")
	return strings.ToLower(strings.TrimRight(strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, name), ". "))
}

// namesGit reports whether some system takes the name for .git.
func namesGit(name string) bool {
	if !strings.ContainsAny(name, "gG") {
		return false
	}
	for part := range strings.SplitSeq(name, `\`) {
		if part = folded(part); part == ".git" || part == "git~1" {
			return true
		}
	}
	return false
}

// safeEnd reports whether a path can be checked out, given that its folder can.
func safeEnd(p digest.Path, mode digest.Mode) bool {
	_, name := gitrepo.Split(p)
	switch {
	case name == "", name == ".", name == "..", len(name) > longestName, strings.Contains(name, "\x00"), namesGit(name):
		return false
	case mode == digest.Symlink && folded(name) == ".gitmodules": // git and GitHub refuse it
		return false
	}
	return !tooDeep(p)
}

func tooDeep(p digest.Path) bool {
	return len(p) > longestPath || strings.Count(string(p), "/") >= digest.MostDepth
}

// safePath reports whether a path can be checked out.
func safePath(p digest.Path, mode digest.Mode) bool {
	if p == "" || p[0] == '/' {
		return false
	}
	for ; p != ""; mode = gitrepo.Folder {
		if !safeEnd(p, mode) {
			return false
		}
		p, _ = gitrepo.Split(p)
	}
	return true
}
