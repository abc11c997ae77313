// Package gitrules reads .gitattributes and .gitignore files, and answers for a path as git does. It is pure, and no
// pattern takes more than linear time. go-git's matchers are no use here: they can let an earlier line win, match
// what lies below a path, do not retry after "**", and give up on a file at its first malformed line.
package gitrules

import (
	"iter"
	"slices"
	"strings"

	"everyline/digest"
)

// rule is what a line says of the paths that its pattern matches.
type rule[T any] struct {
	pattern wildcard
	says    T
}

// files holds rules by the folder of their file, in the file's order. The top folder is empty.
type files[T any] map[digest.Path][]rule[T]

// matching yields what is said of a path in the order of precedence: from the deepest file's last line backwards.
func (f files[T]) matching(path digest.Path, folder bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for end := len(path); end >= 0 && len(f) > 0; {
			end = strings.LastIndexByte(string(path[:end]), '/')
			rules := f[path[:max(end, 0)]]
			if len(rules) == 0 {
				continue
			}
			relative := widen(string(path[end+1:]))
			for _, r := range slices.Backward(rules) {
				if r.pattern.match(relative, folder) && !yield(r.says) {
					return
				}
			}
		}
	}
}

// add takes a rule, unless its pattern is malformed: in git that matches nothing.
func (f files[T]) add(folder digest.Path, pattern string, says T) {
	if compiled, ok := compileWildcard(pattern); ok {
		f[folder] = append(f[folder], rule[T]{compiled, says})
	}
}

// lines yields a file's lines without their ends.
func lines(text string) iter.Seq[string] {
	return strings.SplitSeq(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff")+"\n", "\r\n", "\n"), "\n")
}
