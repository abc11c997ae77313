package snapshot

import (
	"cmp"
	"slices"

	"everyline/digest"
)

// Reason is why something is not in a candidate.
type Reason string

// The reasons. The set is closed: JSON carries these words.
const (
	Ignored          Reason = "ignored"
	Discarded        Reason = "discarded"
	Evidence         Reason = "evidence"
	EvidenceTooLarge Reason = "evidence_too_large"
	ToolOutput       Reason = "tool_output"
	GitFolder        Reason = "git_folder"
	Submodule        Reason = "submodule"
	NestedRepository Reason = "nested_repository"
	LFS              Reason = "lfs"
	UnsafeName       Reason = "unsafe_name"
	SpecialFile      Reason = "special_file"
	Blocked          Reason = "blocked"
	TooLarge         Reason = "too_large"
	TooDeep          Reason = "too_deep"
	OverLimit        Reason = "over_limit"
	Unreadable       Reason = "unreadable"
	Changing         Reason = "changing"
)

// Explain says the reason in words that complete "Left out: ".
func (r Reason) Explain() string {
	return map[Reason]string{
		Ignored:          "the repository's ignore rules name it",
		Discarded:        "the settings discard it",
		Evidence:         "the settings keep it as evidence only",
		EvidenceTooLarge: "it is evidence, but beyond the limits for that",
		ToolOutput:       "it is a tool's cache or download, which no ignore rule names",
		GitFolder:        "git's own folders are never delivered",
		Submodule:        "it is a submodule",
		NestedRepository: "it is a repository inside this one",
		LFS:              "it is stored in Git LFS",
		UnsafeName:       "its name cannot be checked out safely",
		SpecialFile:      "it is a pipe, socket or device",
		Blocked:          "it would replace a path that has to stay",
		TooLarge:         "it is larger than the limit for one file",
		TooDeep:          "its path is too deep or too long",
		OverLimit:        "the change was already at its size limit",
		Unreadable:       "it could not be read",
		Changing:         "it changed while it was measured",
	}[r]
}

// Exclusion is a file, or the files of a folder, that differ from the base and are not in the candidate.
type Exclusion struct {
	Path    digest.Path `json:"path"` // "." gathers those that were too many to name
	Reason  Reason      `json:"reason"`
	Files   int         `json:"files"`
	Bytes   int64       `json:"bytes"`
	AtLeast bool        `json:"at_least,omitempty"` // counting stopped at Limits.Counted
}

// Finding is a write to a new folder that looks generated, and that no rule names.
type Finding struct {
	Path  digest.Path `json:"path"`
	Files int         `json:"files"`
	Bytes int64       `json:"bytes"`
	// Delivered says that its files are in the candidate, as the folder could be source. Otherwise it is ToolOutput.
	Delivered bool `json:"delivered"`
}

// namedExclusions is how many exclusions of one reason are listed by path.
const namedExclusions = 100

// tally counts what is left out.
type tally struct {
	classes  map[class]*Exclusion
	named    map[Reason]int
	findings map[digest.Path]*Finding
}

func (t *tally) of(c class) *Exclusion {
	if t.classes[c] == nil && t.named[c.reason] >= namedExclusions {
		c.path = "."
	}
	if t.classes[c] == nil {
		t.classes[c] = &Exclusion{Path: c.path, Reason: c.reason}
		t.named[c.reason]++
	}
	return t.classes[c]
}

func (t *tally) exclude(c class, size int64) {
	e := t.of(c)
	e.Files, e.Bytes = e.Files+1, e.Bytes+size
}

// note counts a file of a scope that may be an undeclared folder.
func (t *tally) note(s scope, size int64) {
	if s.undeclared == "" {
		return
	}
	if t.findings[s.undeclared] == nil {
		t.findings[s.undeclared] = &Finding{Path: s.undeclared, Delivered: !s.discards()}
	}
	f := t.findings[s.undeclared]
	f.Files, f.Bytes = f.Files+1, f.Bytes+size
}

func (t *tally) sorted() (excluded []Exclusion, findings []Finding) {
	for _, e := range t.classes {
		excluded = append(excluded, *e)
	}
	for _, f := range t.findings {
		findings = append(findings, *f)
	}
	slices.SortFunc(excluded, func(a, b Exclusion) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Reason, b.Reason)) })
	slices.SortFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Path, b.Path) })
	return excluded, findings
}
