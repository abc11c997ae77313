package snapshot

import (
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// pattern is one of git's path patterns. It matches a path itself and never what lies below, as in git. go-git's
// patterns do the latter, and do not retry after "**", so they are given only runs of a fixed number of names.
type pattern struct {
	runs       []run // with any number of folders between them
	folderOnly bool
}

type run struct {
	names   int
	pattern gitignore.Pattern
}

// inGoSyntax rewrites the character classes that git has and Go lacks.
var inGoSyntax = strings.NewReplacer(
	`\\`, `\\`, `\[`, `\[`, "[!", "[^", "[:digit:]", "0-9", "[:lower:]", "a-z", "[:upper:]", "A-Z", "[:alpha:]", "a-zA-Z",
	"[:alnum:]", "a-zA-Z0-9", "[:xdigit:]", "a-fA-F0-9", "[:space:]", " \t", "[:blank:]", " \t", "-]", `\-]`, "[-", `[\-`, `\-`, `\-`,
)

func parsePattern(text string) pattern {
	var p pattern
	if text, p.folderOnly = strings.CutSuffix(text, "/"); !strings.Contains(text, "/") {
		text = "**/" + text
	}
	names := strings.Split(inGoSyntax.Replace(strings.TrimPrefix(text, "/")), "/")
	if names[len(names)-1] == "**" {
		names = append(names, "*")
	}
	var current []string
	for _, name := range append(names, "**") {
		if name == "**" {
			p.runs = append(p.runs, run{len(current), gitignore.ParsePattern("/"+strings.Join(current, "/"), nil)})
			current = nil
			continue
		}
		for strings.Contains(name, "**") {
			name = strings.ReplaceAll(name, "**", "*")
		}
		if name == "" {
			return pattern{}
		}
		current = append(current, name)
	}
	return p
}

func (r run) starts(names []string) bool {
	return r.names == 0 || len(names) >= r.names && r.pattern.Match(names[:r.names], true) != gitignore.NoMatch
}

// match takes a path's names, from the folder of the file that holds the pattern.
func (p pattern) match(names []string, folder bool) bool {
	if len(p.runs) == 0 || p.folderOnly && !folder || !p.runs[0].starts(names) {
		return false
	}
	if names = names[p.runs[0].names:]; len(p.runs) == 1 {
		return len(names) == 0
	}
	for _, r := range p.runs[1 : len(p.runs)-1] {
		for ; !r.starts(names); names = names[1:] {
			if len(names) == 0 {
				return false
			}
		}
		names = names[r.names:]
	}
	last := p.runs[len(p.runs)-1]
	return len(names) >= last.names && last.starts(names[len(names)-last.names:])
}

// rule says yes or no for the paths that its pattern matches.
type rule struct {
	pattern pattern
	verdict bool
}

// ruleFiles are rules by the folder of their file, in the file's order.
type ruleFiles map[string][]rule

// decide works as git does: the last matching line of the deepest file stands.
func (files ruleFiles) decide(path string, folder bool) bool {
	if len(files) == 0 {
		return false
	}
	names := strings.Split(path, "/")
	for depth := len(names) - 1; depth >= 0; depth-- {
		path = path[:max(strings.LastIndexByte(path, '/'), 0)]
		for _, r := range slices.Backward(files[path]) {
			if r.pattern.match(names[depth:], folder) {
				return r.verdict
			}
		}
	}
	return false
}

// ruleLines returns the lines of an ignore or attributes file that say something.
func ruleLines(text []byte) (lines []string) {
	for line := range strings.SplitSeq(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		line = strings.TrimSuffix(line, "\r")
		if trimmed := strings.TrimRight(line, " "); strings.HasSuffix(trimmed, `\`) && trimmed != line {
			line = trimmed + " "
		} else {
			line = trimmed
		}
		if line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}
