package gitrules

import (
	"iter"
	"strconv"
	"strings"
)

// attributeLine gives assignments either to the paths that match pattern or to a macro.
type attributeLine struct {
	pattern     string
	macro       Attribute
	assignments []assignment
}

type assignment struct {
	name  Attribute
	state State
}

// maxAttributeLine is the length from which git ignores a line.
const maxAttributeLine = 2048

// parseAttributes yields the lines of a .gitattributes file that git would not skip.
func parseAttributes(text string) iter.Seq[attributeLine] {
	return func(yield func(attributeLine) bool) {
		for raw := range lines(text) {
			if line, ok := parseAttributeLine(raw); ok && !yield(line) {
				return
			}
		}
	}
}

func parseAttributeLine(raw string) (line attributeLine, ok bool) {
	text := strings.TrimLeftFunc(raw, isBlank)
	if text == "" || text[0] == '#' || len(raw) >= maxAttributeLine {
		return line, false
	}
	line.pattern, text = cutPattern(text)
	if name, macro := strings.CutPrefix(line.pattern, "[attr]"); macro && name != "" {
		if line.macro = Attribute(name); !line.macro.valid() {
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
	if word[0] == '-' || word[0] == '!' {
		return assignment{name: Attribute(name[1:])}
	}
	return assignment{Attribute(name), State{Set: !valued, Value: text}}
}

func (a Attribute) valid() bool {
	const allowed = "-._0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return a != "" && a[0] != '-' && strings.Trim(string(a), allowed) == ""
}

func isBlank(r rune) bool { return r == ' ' || r == '\t' || r == '\r' }
