package digest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"everyline/digest"
)

func id(digit string) digest.ObjectID { return digest.ObjectID(strings.Repeat(digit, 40)) }

var (
	whole   = digest.Range{Base: id("a"), Head: id("c")}
	later   = digest.Range{Base: id("b"), Head: id("c")}
	newHead = digest.Range{Base: id("a"), Head: id("d")}

	canonical   = reportOf(whole, whole)
	incremental = reportOf(later, whole)
	rangeless   = reportOf(digest.Range{}, whole)
	incomplete  = digest.Report{Base: "main", Range: whole, Target: whole, Reason: "cut"}
)

func reportOf(measured, target digest.Range) digest.Report {
	return digest.Report{Complete: true, Base: "main", Range: measured, Target: target, Totals: &digest.Totals{Files: 3, Additions: 2}}
}

func TestReportsAreReadBack(t *testing.T) {
	for i, want := range []digest.Report{canonical, incremental, rangeless, incomplete} {
		data, _ := json.Marshal(want)
		got, err := digest.ParseReport(data)
		equal(t, "error", err, nil)
		equal(t, fmt.Sprint("report ", i), got, want)
	}
}

func TestMalformedReportsAreRefused(t *testing.T) {
	data, _ := json.Marshal(canonical)
	good := string(data)
	edit := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	for name, stored := range map[string]string{
		"empty":                   "",
		"null":                    "null",
		"cut":                     good[:len(good)-1],
		"followed":                good + "{}",
		"unknown field":           edit(`{`, `{"extra":1,`),
		"no completeness":         edit(`"complete":true,`, ""),
		"no base":                 edit(`"main"`, `""`),
		"short id":                edit(string(id("a")), "aaaaaaa"),
		"another head":            edit(string(id("c")), string(id("d"))),
		"no target":               `{"complete":false,"base":"main","reason":"cut"}`,
		"missing total":           edit(`,"deletions":0`, ""),
		"negative total":          edit(`"files":3`, `"files":-3`),
		"fractional total":        edit(`"files":3`, `"files":3.5`),
		"complete with a reason":  edit(`{`, `{"reason":"cut",`),
		"incomplete with a total": edit(`"complete":true`, `"complete":false,"reason":"cut"`),
	} {
		if _, err := digest.ParseReport([]byte(stored)); !errors.Is(err, digest.ErrMalformedReport) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRetains(t *testing.T) {
	for name, c := range map[string]struct {
		held, next digest.Report
		want       bool
	}{
		"over an incremental one":  {canonical, incremental, true},
		"over an incomplete one":   {canonical, incomplete, true},
		"not over a canonical one": {canonical, canonical, false},
		"not after a new head":     {canonical, reportOf(digest.Range{Base: id("b"), Head: id("d")}, newHead), false},
		"not after a new base":     {canonical, reportOf(whole, later), false},
		"not if incremental":       {incremental, canonical, false},
		"not if incomplete":        {incomplete, incremental, false},
		"not if there is none":     {digest.Report{}, incremental, false},
	} {
		equal(t, name, c.held.Retains(c.next), c.want)
	}
}

func TestRebuilds(t *testing.T) {
	equal(t, "all agrees", canonical.Rebuilds(rangeless), true)
	equal(t, "the saved one has a range", canonical.Rebuilds(incremental), false)
	for name, change := range map[string]func(*digest.Report){
		"files":       func(r *digest.Report) { r.Totals.Files++ },
		"additions":   func(r *digest.Report) { r.Totals.Additions++ },
		"deletions":   func(r *digest.Report) { r.Totals.Deletions++ },
		"base name":   func(r *digest.Report) { r.Base = "other" },
		"head":        func(r *digest.Report) { r.Range, r.Target = newHead, newHead },
		"base":        func(r *digest.Report) { r.Range, r.Target = later, later },
		"incremental": func(r *digest.Report) { r.Range = later },
		"cut":         func(r *digest.Report) { *r = incomplete },
	} {
		fresh := reportOf(whole, whole)
		change(&fresh)
		equal(t, name, fresh.Rebuilds(rangeless), false)
	}
}
