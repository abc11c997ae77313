// Package report holds the values that agents return. A review is computed once, as a Review; the GitHub review,
// the check run, the terminal and JSON are renderings of it. The ledger stores these values as JSON.
package report

import (
	"encoding/json"
	"slices"

	"everyline/agents/llm"
	"everyline/agents/policy"
	"everyline/digest"
)

// Disposition is what became of a file in a review.
type Disposition string

// The dispositions.
const (
	Read       Disposition = "read"       // every changed line was in a conversation that has a receipt
	Summarized Disposition = "summarized" // there are no lines worth reading; code describes the change
	Excluded   Disposition = "excluded"   // by a rule of the trusted commit
	Unread     Disposition = "unread"     // should have been read, and was not
)

// File is a changed file with its disposition.
type File struct {
	digest.File
	Disposition Disposition `json:"disposition"`
	Reason      string      `json:"reason,omitempty"` // for all but Read
	Reused      bool        `json:"reused,omitempty"` // read by an earlier review, whose receipts still hold
	// NewHosts are the download hosts that a summarized lockfile did not name before.
	NewHosts []string `json:"new_hosts,omitempty"`
}

// Verdict is a review's decision. Code derives it; the model has no say.
type Verdict string

// The verdicts.
const (
	NoVerdict      Verdict = ""
	Approve        Verdict = "approve"
	RequestChanges Verdict = "request_changes"
)

// MarshalJSON writes NoVerdict as null.
func (v Verdict) MarshalJSON() ([]byte, error) {
	if v == NoVerdict {
		return []byte("null"), nil
	}
	return json.Marshal(string(v))
}

// Usage is what a review cost.
type Usage struct {
	llm.Usage
	Seconds float64 `json:"seconds"`
	// Reused is the share of the diff, from 0 to 1, that earlier receipts covered.
	Reused float64 `json:"reused"`
	// Cost is in US dollars; it is absent unless prices are set.
	Cost *float64 `json:"cost_usd,omitempty"`
}

// Review is the outcome of reviewing one range. It has a verdict or a refusal, never both.
type Review struct {
	Task    string          `json:"task"`
	Verdict Verdict         `json:"verdict"`
	Refusal *digest.Refusal `json:"refusal,omitempty"`
	Range   digest.Range    `json:"range"`
	Totals  digest.Totals   `json:"totals"`
	// Agreement is how the totals compared with GitHub's; it is absent for a local range.
	Agreement *digest.Agreement `json:"agreement,omitempty"`
	Summary   string            `json:"summary"`
	Files     []File            `json:"files"`
	// Findings count towards the verdict, most severe first. Closed ones no longer do.
	Findings []Finding `json:"findings"`
	Closed   []Finding `json:"closed,omitempty"`
	// Members are the findings that were merged into those of Findings, as each was made.
	Members []Finding       `json:"members,omitempty"`
	FailOn  policy.Severity `json:"fail_on,omitempty"`
	Notes   []string        `json:"notes,omitempty"`
	Model   string          `json:"model,omitempty"`
	Usage   Usage           `json:"usage"`
	URL     string          `json:"url,omitempty"` // of what was posted
}

// Decide returns the verdict that open findings call for.
func Decide(findings []Finding, failOn policy.Severity) Verdict {
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity.AtLeast(failOn) }) {
		return RequestChanges
	}
	return Approve
}

// Refuse takes the verdict away.
func (r *Review) Refuse(refusal *digest.Refusal) { r.Verdict, r.Refusal = NoVerdict, refusal }

// With returns the files that have one disposition.
func (r *Review) With(d Disposition) []File {
	return slices.DeleteFunc(slices.Clone(r.Files), func(f File) bool { return f.Disposition != d })
}

// Coverage returns what the gate examines, given the digest report of record.
func (r *Review) Coverage(record digest.Report) digest.Coverage {
	c := digest.Coverage{Range: r.Range, Report: record}
	for _, f := range r.Files {
		c.Files = append(c.Files, f.File)
		if f.Disposition != Read && f.Disposition != Summarized && f.Disposition != Excluded {
			c.Unread = append(c.Unread, f.Path)
		}
	}
	return c
}
