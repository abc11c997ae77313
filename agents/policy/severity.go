package policy

import "slices"

// Severity says how much a finding matters.
type Severity string

const (
	Blocking Severity = "blocking"
	Major    Severity = "major"
	Minor    Severity = "minor"
	Nit      Severity = "nit"
)

// Severities lists them all, most severe first.
func Severities() []Severity { return []Severity{Blocking, Major, Minor, Nit} }

// Valid reports whether s is one of Severities.
func (s Severity) Valid() bool { return slices.Contains(Severities(), s) }

// AtLeast reports whether s is as severe as threshold, or more. It is false if either is not valid.
func (s Severity) AtLeast(threshold Severity) bool {
	return s.Valid() && slices.Index(Severities(), s) <= slices.Index(Severities(), threshold)
}
