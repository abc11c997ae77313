package report

import (
	"cmp"
	"fmt"

	"everyline/agents/policy"
	"everyline/digest"
)

// FindingID names a finding for as long as its pull request lives, through rewording and moved lines.
type FindingID string

// Verification is how the attempt to refute a finding ended.
type Verification string

// The ends of a verification.
const (
	Confirmed  Verification = "confirmed"
	Disputed   Verification = "disputed"   // the refutation quoted nothing that the source holds, so the finding stays
	Unverified Verification = "unverified" // the check could not be completed, so the finding stays
)

// State is where a finding stands.
type State string

// The states. Only New and Open count towards the verdict.
const (
	New       State = "new"
	Open      State = "open"      // raised by an earlier review, and still there
	Refuted   State = "refuted"   // dropped on a quotation that code found in the source
	Fixed     State = "fixed"     // its code changed and was read again without it, or the source now refutes it
	Outdated  State = "outdated"  // what it was about is no longer part of what is read
	Dismissed State = "dismissed" // by someone with write access
)

// Place is a run of lines in one version of a file.
type Place struct {
	Path    digest.Path `json:"path"`
	Side    digest.Side `json:"side"`
	Line    int         `json:"line"`
	EndLine int         `json:"end_line"`
}

func (p Place) String() string {
	switch {
	case p.Line < 1:
		return p.Path.String()
	case p.EndLine > p.Line:
		return fmt.Sprintf("%s:%d-%d", p.Path, p.Line, p.EndLine)
	default:
		return fmt.Sprintf("%s:%d", p.Path, p.Line)
	}
}

// Overlaps reports whether two places share a line.
func (p Place) Overlaps(q Place) bool {
	return p.Path == q.Path && p.Side == q.Side && p.Line <= q.EndLine && q.Line <= p.EndLine
}

// Claim is what the model says is wrong.
type Claim struct {
	Title string `json:"title"`
	Body  string `json:"body"`
}

// Bearings are what finds a finding's code again at another head, when line numbers no longer do.
type Bearings struct {
	Blob        digest.ObjectID `json:"blob,omitempty"`        // the changed file's content
	Declaration string          `json:"declaration,omitempty"` // the one that encloses the quote
	Before      string          `json:"before,omitempty"`      // the nearest lines that are not blank
	After       string          `json:"after,omitempty"`
	Copies      int             `json:"copies,omitempty"` // how often the file holds the quote
}

// Finding is one defect.
type Finding struct {
	ID FindingID `json:"id"`
	Place
	// Anchored says that the quote was found in the pinned source, and that Place is where. If not, Place is only
	// the model's word.
	Anchored bool            `json:"anchored"`
	Severity policy.Severity `json:"severity"`
	Claim
	// SameAs names the finding that this one is shown as a part of.
	SameAs FindingID `json:"same_as,omitempty"`
	Also   []Claim   `json:"also,omitempty"` // what other readings said of the same lines or the same defect
	Quote  string    `json:"quote"`          // the anchored lines, whole; or what the model quoted
	// Suggestion is code to put in the place of the quote. With Applies it replaces exactly the anchored lines.
	Suggestion   string       `json:"suggestion,omitempty"`
	Applies      bool         `json:"suggestion_applies,omitempty"`
	Bearings     Bearings     `json:"bearings,omitzero"`
	Verification Verification `json:"verification"`
	State        State        `json:"state"`
	Reason       string       `json:"reason,omitempty"` // for the verification or the state
	Thread       string       `json:"thread,omitempty"` // the address of its comment, once it has one
}

// Compare orders findings as they are shown: most severe first, then by place.
func Compare(a, b Finding) int {
	if a.Severity == b.Severity {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line))
	}
	if a.Severity.AtLeast(b.Severity) {
		return -1
	}
	return 1
}
