// Package command finds the commands in a GitHub comment.
//
// A command counts only where its author plainly gave it: at the start of a line of a top-level paragraph, as
// GitHub renders the comment. One that is quoted, listed, shown as code, hidden in HTML or left in the tail of an
// e-mail reply does not. Who may give a command is for the caller to decide.
package command

import (
	"slices"
	"strings"
	"unicode"
)

// Name is a command as it is typed, in lower case.
type Name string

const (
	Review   Name = "agent:review"
	Describe Name = "agent:describe"
	Coding   Name = "agent:coding"
	Approve  Name = "agent:approve"
	Release  Name = "agent:release"
	Ask      Name = "agent:ask"
	Waive    Name = "agent:waive"
	Stop     Name = "agent:stop"
	Help     Name = "agent:help"
	Dismiss  Name = "agent:dismiss"
	Unknown  Name = "unknown" // any other agent:word
)

// Command is one request in a comment.
type Command struct {
	Name Name
	// Argument is the rest of the line. For Coding, Ask, Waive and Dismiss it is the rest of the comment up to the next
	// command, and for Unknown the word after "agent:". It is trimmed and has LF line ends.
	Argument string
}

const (
	prefix      = "agent:"
	maxCommands = 10
)

// Parse returns the first ten distinct commands of a comment, in order.
func Parse(body string) []Command {
	if !strings.Contains(strings.ToLower(body), prefix) {
		return nil
	}
	body = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(body, "\uFEFF"))
	layout := parseLayout(body)
	body = body[:replyEnd(body, layout)]
	found := findCommands(body, layout)

	var commands []Command
	for i, f := range found {
		if f.Name == Coding || f.Name == Ask || f.Name == Waive || f.Name == Dismiss {
			end := len(body)
			if i+1 < len(found) {
				end = found[i+1].lineStart
			}
			f.Argument = strings.TrimFunc(body[f.argumentStart:end], isSpace)
		}
		if len(commands) < maxCommands && !slices.Contains(commands, f.Command) {
			commands = append(commands, f.Command)
		}
	}
	return commands
}

// located is a command with its offsets in the comment.
type located struct {
	Command
	lineStart, argumentStart int
}

func findCommands(body string, layout layout) []located {
	var found []located
	end := 0
	for line := range strings.Lines(body) {
		start := end
		end += len(line)
		text := strings.TrimLeftFunc(line, isSpace)
		indent := line[:len(line)-len(text)]
		if strings.HasPrefix(indent, "    ") || strings.Contains(indent, "\t") || !layout.prose.contain(end-len(text)) {
			continue
		}
		if command, rest, ok := parseLine(text); ok {
			found = append(found, located{command, start, end - len(rest)})
		}
	}
	return found
}

// parseLine reads a command from the start of a line, and returns what follows its name.
func parseLine(line string) (command Command, rest string, ok bool) {
	if len(line) < len(prefix) || !strings.EqualFold(line[:len(prefix)], prefix) {
		return Command{}, "", false
	}
	text := strings.TrimLeftFunc(line[len(prefix):], isSpace)
	rest = strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' })
	word := text[:len(text)-len(rest)]
	if after := strings.TrimLeft(rest, ".,:;!?"); after == "" || strings.IndexFunc(after, isSpace) == 0 {
		rest = after
	}
	switch name := Name(prefix + strings.ToLower(word)); name {
	case Review, Describe, Coding, Approve, Release, Ask, Waive, Stop, Help, Dismiss:
		return Command{name, strings.TrimFunc(rest, isSpace)}, rest, true
	default:
		// With a space after the colon, as in "Agent: hello", an unknown word is ordinary prose.
		return Command{Unknown, word}, rest, word != "" && len(prefix)+len(text) == len(line)
	}
}

func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' }
