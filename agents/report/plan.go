package report

import (
	"everyline/agents/policy"
	"everyline/digest"
)

// Plan is what a review would do, worked out without a model.
type Plan struct {
	Range  digest.Range  `json:"range"`
	Totals digest.Totals `json:"totals"`
	Files  []File        `json:"files"`
	Units  []PlannedUnit `json:"units"`
	Effort policy.Effort `json:"effort"`
	// Conversations and Tokens are for one reading of everything; tool calls and verification add to them.
	Conversations int             `json:"conversations"`
	Tokens        int64           `json:"estimated_tokens"`
	Budget        int64           `json:"budget_tokens"`
	Bulk          []Bulk          `json:"suggested_exclusions,omitempty"`
	Notes         []string        `json:"notes,omitempty"`
	Refusal       *digest.Refusal `json:"refusal,omitempty"` // what the review would answer
}

// PlannedUnit is one conversation's share of the diff.
type PlannedUnit struct {
	Paths  []digest.Path `json:"paths"`
	Sizes  []int         `json:"sizes"` // of what it holds of each path
	Tokens int           `json:"tokens"`
}

// Bulk is a group of files that look vendored or generated, and that no rule excludes.
type Bulk struct {
	Glob  policy.Glob `json:"glob"`
	Kind  BulkKind    `json:"kind"`
	Files int         `json:"files"`
	Share float64     `json:"share"` // of the diff to be read, from 0 to 1
}

// BulkKind is why files are probably not worth reading.
type BulkKind string

// The kinds of bulk.
const (
	Vendored  BulkKind = "vendored"
	Generated BulkKind = "generated"
)
