package policy

import (
	"slices"
	"strings"

	"everyline/digest"
)

// Instruction is one piece of the repository's guidance for a reviewer.
type Instruction struct {
	Source string // the file's path, or "review.instructions"
	Scope  string // the folders or globs that it governs, separated by ", "; "." is the whole repository
	Text   string
}

// Instructions returns what governs any of the paths: AGENTS.md and CLAUDE.md of the root and of each folder above
// a path, outermost first and each followed by what it imports, then the matching review.instructions. The order
// of paths does not matter. A text that occurs several times is returned once, with all its scopes.
func (p *Policy) Instructions(paths []digest.Path) []Instruction {
	var list instructionList
	for _, folder := range p.ruled.above(paths) {
		seen := map[digest.Path]bool{}
		for _, name := range []digest.Path{agentsFile, claudeFile} {
			p.guides.walk(join(folder, name), seen, func(file digest.Path, text string) {
				list.add(file.String(), folder.String(), text)
			})
		}
	}
	for _, instruction := range p.Settings.Review.Instructions {
		if scope, ok := instruction.governs(paths); ok {
			list.add("review.instructions", scope, instruction.Text)
		}
	}
	return list
}

func (i PathInstruction) governs(paths []digest.Path) (scope string, ok bool) {
	if len(i.Paths) == 0 {
		return root.String(), true
	}
	globs := make([]string, len(i.Paths))
	for n, glob := range i.Paths {
		globs[n] = glob.String()
		ok = ok || slices.ContainsFunc(paths, glob.Match)
	}
	return strings.Join(globs, ", "), ok
}

type instructionList []Instruction

func (l *instructionList) add(source, scope, text string) {
	if text == "" {
		return
	}
	at := slices.IndexFunc(*l, func(i Instruction) bool { return i.Text == text })
	if at < 0 {
		*l = append(*l, Instruction{source, scope, text})
		return
	}
	known := &(*l)[at]
	covers := func(outer string) bool { return outer == root.String() || strings.HasPrefix(scope+"/", outer+"/") }
	if !slices.ContainsFunc(strings.Split(known.Scope, ", "), covers) {
		known.Scope += ", " + scope
	}
}
