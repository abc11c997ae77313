package gitrules

import (
	"slices"

	"everyline/digest"
)

// Attribute is an attribute's name.
type Attribute string

// State is what a path has of an attribute. It is zero if the attribute is unset or unspecified.
type State struct {
	Set   bool   // by its bare name, which also expands a macro
	Value string // after "="
}

// Attributes is what the .gitattributes files of a tree say about some attributes.
type Attributes struct {
	wanted []Attribute
	rules  files[[]assignment]
	macros map[Attribute][]assignment
	count  int
}

// NewAttributes returns rules that will keep only the lines which can bear on the wanted attributes.
func NewAttributes(wanted ...Attribute) *Attributes {
	return &Attributes{wanted: wanted, rules: files[[]assignment]{}, macros: map[Attribute][]assignment{}}
}

// MostRules is how many lines that bear on the wanted attributes are taken. Each is tried on every path below it.
const MostRules = 20_000

// Add reads the file of a folder, and reports false if that passes MostRules. The top folder is empty, and must come
// first, as only it may define macros.
func (a *Attributes) Add(folder digest.Path, text string) bool {
	for line := range parseAttributes(text) {
		if line.macro != "" && folder == "" {
			a.macros[line.macro] = line.assignments
		}
	}
	for line := range parseAttributes(text) {
		if line.macro != "" || !slices.ContainsFunc(line.assignments, a.matters) {
			continue
		}
		if a.count++; a.count > MostRules {
			return false
		}
		a.rules.add(folder, line.pattern, line.assignments)
	}
	return true
}

func (a *Attributes) matters(to assignment) bool {
	return slices.Contains(a.wanted, to.name) || a.macros[to.name] != nil
}

// Of returns the state of one of the wanted attributes for a file.
func (a *Attributes) Of(path digest.Path, name Attribute) State {
	states := map[Attribute]State{}
	for assignments := range a.rules.matching(path, false) {
		a.assign(states, assignments)
		if state, decided := states[name]; decided {
			return state
		}
	}
	return State{}
}

// assign works backwards, as git does: the first word that it meets on an attribute stands.
func (a *Attributes) assign(states map[Attribute]State, assignments []assignment) {
	for _, to := range slices.Backward(assignments) {
		if _, decided := states[to.name]; decided {
			continue
		}
		if states[to.name] = to.state; to.state.Set {
			a.assign(states, a.macros[to.name])
		}
	}
}
