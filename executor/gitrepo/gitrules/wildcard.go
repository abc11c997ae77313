package gitrules

import (
	"fmt"
	"regexp"
	"strings"
)

// wildcard is one of git's path patterns. It matches a path itself and never what lies below. It works on bytes,
// so both the pattern and the path are widened first.
type wildcard struct {
	expression *regexp.Regexp
	nameOnly   bool // the pattern has no slash, so it applies at any depth
	folderOnly bool
	suffix     string // a quick test that most paths fail
}

// widen turns each byte into the rune of the same number.
func widen(s string) string {
	var wide strings.Builder
	wide.Grow(len(s))
	for i := range len(s) {
		wide.WriteRune(rune(s[i]))
	}
	return wide.String()
}

// match takes the widened path below the folder of the pattern's file.
func (w wildcard) match(path string, folder bool) bool {
	if w.nameOnly {
		path = path[strings.LastIndexByte(path, '/')+1:]
	}
	return (folder || !w.folderOnly) && strings.HasSuffix(path, w.suffix) && w.expression.MatchString(path)
}

// compileWildcard reports false for a malformed pattern.
func compileWildcard(pattern string) (wildcard, bool) {
	pattern, folderOnly := strings.CutSuffix(pattern, "/")
	w := wildcard{nameOnly: !strings.Contains(pattern, "/"), folderOnly: folderOnly}
	pattern = strings.TrimPrefix(pattern, "/")
	w.suffix = widen(strings.TrimPrefix(pattern[strings.LastIndexAny(pattern, `*?]\`)+1:], "/"))
	var out strings.Builder
	for rest := pattern; rest != ""; {
		startsName := len(rest) == len(pattern) || pattern[len(pattern)-len(rest)-1] == '/'
		var part string
		switch rest[0] {
		case '*':
			part, rest = translateStars(rest, startsName)
		case '?':
			part, rest = "[^/]", rest[1:]
		case '[':
			part, rest = translateClass(rest[1:])
		default:
			if c, after, ok := cutByte(rest); ok {
				part, rest = quoteByte(c), after
			}
		}
		if part == "" {
			return w, false
		}
		out.WriteString(part)
	}
	var err error
	w.expression, err = regexp.Compile("(?s)^" + out.String() + "$")
	return w, err == nil
}

func translateStars(pattern string, startsName bool) (expression, rest string) {
	rest = strings.TrimLeft(pattern, "*")
	if startsName && len(pattern)-len(rest) > 1 {
		if rest == "" {
			return ".*", ""
		}
		if rest[0] == '/' {
			return "(?:.*/)?", rest[1:]
		}
	}
	return "[^/]*", rest
}

// translateClass reads a character class after its "[". The expression is empty if the class can match nothing.
func translateClass(pattern string) (expression, rest string) {
	negated := strings.HasPrefix(pattern, "!") || strings.HasPrefix(pattern, "^")
	if negated {
		pattern = pattern[1:]
	}
	var members [256]bool
	for first := true; first || !strings.HasPrefix(pattern, "]"); first = false {
		var ok bool
		if pattern, ok = addMembers(&members, pattern); !ok {
			return "", ""
		}
	}
	var class strings.Builder
	for c, member := range members {
		if member != negated && c != '/' {
			class.WriteString(quoteByte(byte(c)))
		}
	}
	if class.Len() == 0 {
		return "", ""
	}
	return "[" + class.String() + "]", pattern[1:]
}

// addMembers reads one item of a character class: a byte, a range, or a name such as [:digit:].
func addMembers(members *[256]bool, pattern string) (rest string, ok bool) {
	if name, rest, _ := strings.Cut(pattern, "]"); len(name) > 2 && strings.HasPrefix(name, "[:") && strings.HasSuffix(name, ":") {
		class, err := regexp.Compile("[" + name + "]]")
		for c := range members {
			members[c] = members[c] || err == nil && class.MatchString(string(rune(c)))
		}
		return rest, err == nil
	}
	low, rest, ok := cutByte(pattern)
	high := low
	if len(rest) > 1 && rest[0] == '-' && rest[1] != ']' {
		high, rest, ok = cutByte(rest[1:])
	}
	for c := int(low); c <= int(max(low, high)); c++ {
		members[c] = true
	}
	return rest, ok
}

// cutByte takes one byte, which may have a backslash before it.
func cutByte(pattern string) (c byte, rest string, ok bool) {
	if pattern = strings.TrimPrefix(pattern, `\`); pattern == "" {
		return 0, "", false
	}
	return pattern[0], pattern[1:], true
}

func quoteByte(c byte) string { return fmt.Sprintf(`\x%02x`, c) }
