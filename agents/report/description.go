package report

import "everyline/digest"

// Description is what a change does, held to account by its digest: every changed file is in Tour, Risks or Remaining.
type Description struct {
	Range     digest.Range  `json:"range"`
	Totals    digest.Totals `json:"totals"`
	Files     []digest.File `json:"files"`
	Title     string        `json:"title"`
	Summary   string        `json:"summary"`
	Why       string        `json:"why,omitempty"`
	Tour      []Step        `json:"tour"`
	Decisions []string      `json:"decisions,omitempty"`
	Risks     []Risk        `json:"risks"`
	// Validation comes from records alone, never from the model's words.
	Validation Validation    `json:"validation"`
	Remaining  []digest.File `json:"remaining"`
}

// Step is one stop of the tour. Its place has no path if the model's does not exist, and no lines if those do not.
type Step struct {
	Title       string `json:"title"`
	Explanation string `json:"explanation,omitempty"`
	Place
}

// Risk is something to look at twice, with the changed files that it is about.
type Risk struct {
	Text  string        `json:"text,omitempty"` // none if only the digest flags the files
	Files []digest.File `json:"files,omitempty"`
}

// Validation is what shows that a change works.
type Validation struct {
	Tests  []digest.Path `json:"tests,omitempty"`  // files that are said to exercise it, and that exist
	Checks []Check       `json:"checks,omitempty"` // all that was run
}

// Check is a command that was run.
type Check struct {
	Command string `json:"command"`
	Passed  bool   `json:"passed"`
	Stale   bool   `json:"stale"` // the files changed after it ran
	// Required says that coding.checks names it. The agent chose the others.
	Required bool `json:"required,omitempty"`
}
