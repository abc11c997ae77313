package policy

import (
	"strconv"
	"strings"
)

// attributeLine gives assignments either to the paths that match pattern or to a macro.
type attributeLine struct {
	pattern     string
	macro       attribute
	assignments []assignment
}

type assignment struct {
	name  attribute
	state state
}

type state int

const (
	off       state = iota // "-name", "!name", or any value but true
	set                    // "name", the only state that expands a macro
	valueTrue              // "name=true"
)

// maxAttributeLine is the length from which git ignores a line.
const maxAttributeLine = 2048

// parseAttributes returns the lines of a .gitattributes file that git would not skip.
func parseAttributes(text string) []attributeLine {
	var lines []attributeLine
	for raw := range strings.SplitSeq(text, "\n") {
		if line, ok := parseAttributeLine(raw); ok {
			lines = append(lines, line)
		}
	}
	return lines
}

func parseAttributeLine(raw string) (line attributeLine, ok bool) {
	text := strings.TrimLeftFunc(raw, isBlank)
	if text == "" || text[0] == '#' || len(raw) >= maxAttributeLine {
		return line, false
	}
	line.pattern, text = cutPattern(text)
	if name, macro := strings.CutPrefix(line.pattern, "[attr]"); macro && name != "" {
		if line.macro = attribute(name); !line.macro.valid() {
			return line, false
		}
	}
	for word := range strings.FieldsFuncSeq(text, isBlank) {
		to := parseAssignment(word)
		if !to.name.valid() {
			return line, false
		}
		line.assignments = append(line.assignments, to)
	}
	return line, !strings.HasPrefix(line.pattern, "!")
}

// cutPattern takes the pattern, which may be in C quotes, off the front of a line.
func cutPattern(text string) (pattern, rest string) {
	if quoted, err := strconv.QuotedPrefix(text); err == nil && text[0] == '"' {
		if pattern, err := strconv.Unquote(quoted); err == nil {
			return pattern, text[len(quoted):]
		}
	}
	if end := strings.IndexFunc(text, isBlank); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

func parseAssignment(word string) assignment {
	name, text, valued := strings.Cut(word, "=")
	switch {
	case word[0] == '-' || word[0] == '!':
		return assignment{attribute(name[1:]), off}
	case !valued:
		return assignment{attribute(name), set}
	case text == "true":
		return assignment{attribute(name), valueTrue}
	}
	return assignment{attribute(name), off}
}

func (a attribute) valid() bool {
	const allowed = "-._0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return a != "" && a[0] != '-' && strings.Trim(string(a), allowed) == ""
}

func isBlank(r rune) bool { return r == ' ' || r == '\t' }
