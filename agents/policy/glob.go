package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"everyline/digest"
)

// Glob is a pattern as in a .gitignore file at the root, with {a,b} alternatives and without negation.
type Glob string

const maxAlternatives = 256

// Literal returns the glob that matches exactly this file, or this folder and all that it holds.
func Literal(path digest.Path) Glob {
	if path == root {
		return "/**"
	}
	glob := []byte{'/'}
	for i := range len(path) {
		if strings.IndexByte("\\*?[]{},\n", path[i]) >= 0 || path[i] == ' ' && i == len(path)-1 {
			glob = append(glob, '\\')
		}
		glob = append(glob, path[i])
	}
	return Glob(glob)
}

func (g Glob) String() string { return string(g) }

// Match reports whether the glob matches the file or a folder above it.
func (g Glob) Match(path digest.Path) bool {
	return slices.ContainsFunc(g.alternatives(), func(pattern string) bool { return matchPattern(pattern, string(path)) })
}

func matchPattern(pattern, path string) bool {
	pattern, folderOnly := strings.CutSuffix(pattern, "/")
	anchored := strings.Contains(pattern, "/")
	pattern = strings.TrimPrefix(strings.TrimPrefix(pattern, "./"), "/")
	if strings.Contains(pattern, "**") {
		pattern = plainStars(pattern)
	}
	if strings.HasSuffix(pattern, "/**") {
		pattern = strings.TrimSuffix(pattern, "*") // doublestar would let "a/**" match a file named a
	}
	start := 0
	for name := range strings.SplitSeq(path, "/") {
		end := start + len(name)
		if anchored {
			name = path[:end]
		}
		if (end < len(path) || !folderOnly) && doublestar.MatchUnvalidated(pattern, name) {
			return true
		}
		start = end + 1
	}
	return false
}

// plainStars writes each run of stars as doublestar needs it: two if it is a whole name, and otherwise one.
func plainStars(pattern string) string {
	plain := make([]byte, 0, len(pattern))
	for rest := pattern; rest != ""; {
		size := len(rest) - len(strings.TrimLeft(rest, "*"))
		startsName := len(plain) == 0 || plain[len(plain)-1] == '/'
		switch {
		case size > 1 && startsName && (size == len(rest) || rest[size] == '/'):
			plain = append(plain, "**"...)
		case size > 0:
			plain = append(plain, '*')
		case rest[0] == '\\' && len(rest) > 1:
			plain, size = append(plain, rest[:2]...), 2
		default:
			plain, size = append(plain, rest[0]), 1
		}
		rest = rest[size:]
	}
	return string(plain)
}

// alternatives expands braces, so that each alternative is anchored or not by its own slashes. It stops once there
// are more than maxAlternatives.
func (g Glob) alternatives() []string {
	patterns := []string{string(g)}
	for i := 0; i < len(patterns) && len(patterns) <= maxAlternatives; {
		if expanded := expandBraces(patterns[i]); expanded != nil {
			patterns = slices.Replace(patterns, i, i+1, expanded...)
		} else {
			i++
		}
	}
	return patterns
}

// expandBraces expands the first group of alternatives; nil if there is none.
func expandBraces(pattern string) []string {
	var cuts []int
	depth, inClass := 0, false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '{':
			if depth++; depth == 1 {
				cuts = append(cuts, i)
			}
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			cuts = append(cuts, i)
			expanded := make([]string, len(cuts)-1)
			for n := range expanded {
				expanded[n] = pattern[:cuts[0]] + pattern[cuts[n]+1:cuts[n+1]] + pattern[i+1:]
			}
			return expanded
		}
	}
	return nil
}

// validate refuses a glob that cannot match what its author meant. The error reads on from the glob's text.
func (g Glob) validate() error {
	if strings.HasPrefix(string(g), "!") {
		return errors.New("is negated, which is not supported; use a narrower glob")
	}
	if !doublestar.ValidatePattern(string(g)) {
		return errors.New("is not a valid glob; close each [ and {, or put a backslash before it")
	}
	patterns := g.alternatives()
	if len(patterns) > maxAlternatives {
		return fmt.Errorf("has more than %d alternatives", maxAlternatives)
	}
	for _, pattern := range patterns {
		if err := validatePattern(pattern); err != nil {
			return err
		}
	}
	return nil
}

func validatePattern(pattern string) error {
	plain := []byte(pattern) // with each escaped character blanked out
	for i := 0; i < len(plain)-1; i++ {
		if plain[i] == '\\' {
			if next := rune(plain[i+1]); unicode.IsLetter(next) || unicode.IsDigit(next) {
				return errors.New("has a backslash between folders; use /")
			}
			plain[i+1] = '_'
		}
	}
	text := string(plain)
	inner := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSuffix(text, "/"), "./"), "/")
	switch {
	case strings.Contains(text, "\n") || strings.Contains(text, ", "):
		return errors.New("looks like several globs; write each as its own list item")
	case strings.Trim(text, " ") != text:
		return errors.New("has a space at the start or end of a pattern")
	case strings.Contains(text, "[[:"):
		return errors.New("has a named character class; use a range such as [0-9]")
	case slices.ContainsFunc(strings.Split(inner, "/"), func(name string) bool { return name == "" || name == "." || name == ".." }):
		return errors.New("can match no file; write a path from the repository's root, or ** for all files")
	}
	return nil
}
