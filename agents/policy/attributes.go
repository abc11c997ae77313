package policy

import (
	"slices"
	"strings"

	"everyline/digest"
)

const attributesFile digest.Path = ".gitattributes"

type attribute string

const (
	generated attribute = "linguist-generated"
	vendored  attribute = "linguist-vendored"
)

// attributes resolves the two attributes that exclude a file. go-git's matcher is no use for that: it can let an
// earlier line win, and it gives up on a file at its first malformed line.
type attributes struct {
	rules  map[digest.Path][]rule // by folder, in file order
	macros map[attribute][]assignment
}

type rule struct {
	pattern     wildcard
	assignments []assignment
}

// loadAttributes takes the folders with the root first, because only the root may define macros.
func loadAttributes(folders []digest.Path, files texts) attributes {
	a := attributes{rules: map[digest.Path][]rule{}, macros: map[attribute][]assignment{}}
	for _, folder := range folders {
		lines := parseAttributes(files[join(folder, attributesFile)])
		for _, line := range lines {
			if line.macro != "" && folder == root {
				a.macros[line.macro] = line.assignments
			}
		}
		for _, line := range lines {
			if line.macro != "" || !slices.ContainsFunc(line.assignments, a.matters) {
				continue
			}
			if pattern, ok := compileWildcard(line.pattern); ok {
				a.rules[folder] = append(a.rules[folder], rule{pattern, line.assignments})
			}
		}
	}
	return a
}

func (a attributes) matters(to assignment) bool {
	return to.name == generated || to.name == vendored || a.macros[to.name] != nil
}

// excludes works as git does: from the deepest file's last line backwards, the first word on an attribute stands.
func (a attributes) excludes(path digest.Path) (attribute, bool) {
	if len(a.rules) == 0 {
		return "", false
	}
	states := map[attribute]state{}
	for end := len(path); end >= 0; {
		end = strings.LastIndexByte(string(path[:end]), '/')
		folder := root
		if end >= 0 {
			folder = path[:end]
		}
		relative := widen(string(path[end+1:]))
		for _, rule := range slices.Backward(a.rules[folder]) {
			if rule.pattern.match(relative) {
				a.assign(states, rule.assignments)
			}
		}
	}
	for _, name := range []attribute{generated, vendored} {
		if states[name] == set || states[name] == valueTrue {
			return name, true
		}
	}
	return "", false
}

func (a attributes) assign(states map[attribute]state, assignments []assignment) {
	for _, to := range slices.Backward(assignments) {
		if _, decided := states[to.name]; decided {
			continue
		}
		states[to.name] = to.state
		if to.state == set {
			a.assign(states, a.macros[to.name])
		}
	}
}
