package digest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// Report is what one digest established, in the form that the ledger keeps.
type Report struct {
	Complete bool    `json:"complete"`
	Base     string  `json:"base"`             // the revision that was asked for
	Range    Range   `json:"range,omitzero"`   // what was measured
	Target   Range   `json:"target,omitzero"`  // the whole change under review at the time
	Totals   *Totals `json:"totals,omitempty"` // when complete
	Reason   string  `json:"reason,omitempty"` // when not
}

// Canonical reports whether the report measured its whole target. One that measured only the later commits is
// incremental.
func (r Report) Canonical() bool { return r.Range.Valid() && r.Range == r.Target }

// ErrMalformedReport marks a stored report that cannot be trusted.
var ErrMalformedReport = errors.New("malformed digest report")

// ParseReport validates a stored report. A report that lacks only its range is accepted, but is not canonical
// until it has been rebuilt.
func ParseReport(data []byte) (Report, error) {
	// The pointers tell an absent field from a zero one.
	var stored struct {
		Report
		Complete *bool  `json:"complete"`
		Range    *Range `json:"range"`
		Totals   *struct {
			Files     *uint32 `json:"files"`
			Additions *uint32 `json:"additions"`
			Deletions *uint32 `json:"deletions"`
		} `json:"totals"`
	}
	malformed := func(why string) (Report, error) { return Report{}, fmt.Errorf("%w: %s", ErrMalformedReport, why) }
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&stored); err != nil {
		return malformed(err.Error())
	}
	r, t := stored.Report, stored.Totals
	switch {
	case !json.Valid(data):
		return malformed("something follows it")
	case stored.Complete == nil || r.Base == "":
		return malformed("it does not say what was asked or whether that was completed")
	case !r.Target.Valid() || stored.Range != nil && (!stored.Range.Valid() || stored.Range.Head != r.Target.Head):
		return malformed("its range is not one of its target")
	case !*stored.Complete && (t != nil || r.Reason == ""):
		return malformed("an incomplete report has a reason and no totals")
	case *stored.Complete && (t == nil || t.Files == nil || t.Additions == nil || t.Deletions == nil || r.Reason != ""):
		return malformed("a complete report has every total and no reason")
	}
	r.Complete = *stored.Complete
	if stored.Range != nil {
		r.Range = *stored.Range
	}
	if r.Complete {
		r.Totals = &Totals{int(*t.Files), int(*t.Additions), int(*t.Deletions)}
	}
	return r, nil
}

// Retains reports whether r stays the report of record when next arrives. Complete, canonical coverage is never
// given up for less of the same target; a new head or base voids it.
func (r Report) Retains(next Report) bool {
	return r.Complete && r.Canonical() && r.Target == next.Target && (!next.Complete || !next.Canonical())
}

// Rebuilds reports whether r, freshly measured, may stand for a saved report that lacks only its range.
func (r Report) Rebuilds(saved Report) bool {
	return r.Complete && r.Canonical() && saved.Complete && saved.Range == Range{} &&
		r.Target == saved.Target && r.Base == saved.Base && *r.Totals == *saved.Totals
}
