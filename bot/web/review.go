package web

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/bot/render"
	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/bot/web/listing"
	"everyline/digest"
	"everyline/ledger"
	"everyline/prompts"
)

// filesPerPage is how many of a review's files are listed at once. The map always has them all.
const filesPerPage = 100

// shade is how a file appears on the map: its disposition, or one of two finer ones.
type shade string

const (
	reused  shade = "reused"
	pending shade = "pending"
)

var shades = []shade{shade(report.Read), reused, shade(report.Summarized), shade(report.Excluded), shade(report.Unread), pending}

type reviewFile struct {
	report.File
	Shade    shade
	Findings int
	URL      string
}

type finding struct {
	report.Finding
	Code, Suggested []listing.Cell
	URL             string
}

type legendEntry struct {
	choice
	Shade shade
	Files int
}

type reviewPage struct {
	report.Review
	Ended          bool
	Notes          []string
	Gate           state
	Uncompared     string
	Legend         []legendEntry
	Map            coverageMap
	Open, Folded   []finding
	Listed         []reviewFile
	Matching       int
	Query, Show    string
	Previous, Next string
	View           viewOptions
}

// reviewSoFar returns the task's review or, until it has one, the plan with what has been read of it.
func (rec *record) reviewSoFar() (report.Review, error) {
	if rec.Review != nil {
		return *rec.Review, nil
	}
	events := rec.Events
	var review report.Review
	for i, event := range slices.Backward(events) {
		if target := valueOf(task.Targets, event); target != nil {
			events, review.Range = events[i:], target.Range
			break
		}
	}
	plan, err := runs.Latest(task.Plans, events)
	if plan == nil {
		return review, err
	}
	review.Totals, review.Files = plan.Totals, plan.Files
	markRead(*plan, events)
	return review, nil
}

// markRead marks a plan's files as read once receipts cover all of them, in whatever pieces.
func markRead(plan report.Plan, events []ledger.Event) {
	readings := 1
	if plan.Effort == policy.Thorough {
		readings += len(prompts.Focuses())
	}
	owed, fresh := map[digest.Path]int{}, map[digest.Path]bool{}
	for _, unit := range plan.Units {
		for path, size := range sized(unit.Paths, unit.Sizes) {
			owed[path] += readings * size
		}
	}
	for _, event := range events {
		receipt := valueOf(task.Receipts, event)
		if receipt == nil {
			continue
		}
		for path, size := range sized(receipt.Paths, receipt.Sizes) {
			owed[path] -= size
			fresh[path] = fresh[path] || !receipt.Reused
		}
	}
	for i, f := range plan.Files {
		if left, planned := owed[f.Path]; planned && left <= 0 {
			plan.Files[i].Disposition, plan.Files[i].Reused = report.Read, !fresh[f.Path]
		} else if planned {
			plan.Files[i].Disposition = report.Unread
		}
	}
}

// sized pairs paths with their sizes, of which an imported record may have too few.
func sized(paths []digest.Path, sizes []int) map[digest.Path]int {
	pairs := map[digest.Path]int{}
	for i := range min(len(paths), len(sizes)) {
		pairs[paths[i]] += sizes[i]
	}
	return pairs
}

func (v visit) review(rec *record) error {
	review, err := rec.reviewSoFar()
	if err != nil {
		return err
	}
	page := reviewPage{
		Review: review, Ended: rec.Status.Ended(), Notes: render.Notes(review), Gate: gateOf(rec.Review), Uncompared: whyUncompared(rec),
		Query: v.param("q"), Show: v.param("show"), View: v.viewOptions(),
		Open: v.findings(rec, review.Files, review.Findings), Folded: v.findings(rec, review.Files, review.Closed),
	}
	flagged, counts := map[digest.Path]int{}, map[shade]int{}
	for _, f := range review.Findings {
		flagged[f.Path]++
	}
	files := make([]reviewFile, len(review.Files))
	for i, f := range review.Files {
		files[i] = reviewFile{f, shade(f.Disposition), flagged[f.Path], v.fileURL(rec, f.Path)}
		if f.Disposition == report.Read && f.Reused {
			files[i].Shade = reused
		} else if f.Disposition == report.Unread && rec.Review == nil && !rec.Status.Ended() {
			files[i].Shade = pending
		}
		if review.Refusal != nil && f.Reason == review.Refusal.Message {
			files[i].Reason = "" // the headline says it once
		}
		counts[files[i].Shade]++
	}
	for _, s := range shades {
		entry := legendEntry{choice{link{capital(string(s)), v.with("show", string(s), "from", "") + "#files"}, page.Show == string(s)}, s, counts[s]}
		if entry.Current {
			entry.URL = v.with("show", "", "from", "") + "#files"
		}
		if entry.Files > 0 || entry.Current || s == shade(report.Unread) && counts[pending] == 0 {
			page.Legend = append(page.Legend, entry)
		}
	}
	page.Map = drawMap(files)
	v.list(&page, files)
	return show(v, v.frame(rec, reviewTab), "review", page)
}

// list picks the files that were asked for, those with findings first.
func (v visit) list(page *reviewPage, files []reviewFile) {
	files = slices.DeleteFunc(files, func(f reviewFile) bool {
		return page.Show != "" && string(f.Shade) != page.Show || !strings.Contains(strings.ToLower(f.Path.String()), strings.ToLower(page.Query))
	})
	slices.SortStableFunc(files, func(a, b reviewFile) int { return cmp.Compare(b.Findings, a.Findings) })
	from := min(v.offset(), len(files))
	to := min(from+filesPerPage, len(files))
	page.Listed, page.Matching = files[from:to], len(files)
	if from > 0 {
		page.Previous = v.with("from", strconv.Itoa(max(from-filesPerPage, 0))) + "#files"
	}
	if to < len(files) {
		page.Next = v.with("from", strconv.Itoa(to)) + "#files"
	}
}

func (v visit) offset() int {
	from, _ := strconv.ParseUint(v.param("from"), 10, 30)
	return int(from)
}

// gateCauses are the refusals that the gate makes. Any other ends a review before it has a say.
var gateCauses = []digest.Cause{
	digest.CauseIncomplete, digest.CauseNotCanonical, digest.CauseMalformed, digest.CauseFewerFiles, digest.CauseMissingPaths,
	digest.CauseFewerLines, digest.CauseSizeUnknown, digest.CauseUnread, digest.CauseMoved,
}

// gateOf says what the gate made of the review. A verdict exists only behind it.
func gateOf(r *report.Review) state {
	switch {
	case r != nil && r.Refusal == nil:
		return state{"Passed", good}
	case r != nil && slices.Contains(gateCauses, r.Refusal.Cause):
		return state{"Refused: " + strings.ReplaceAll(string(r.Refusal.Cause), "_", " "), wary}
	case r != nil && r.Agreement != nil:
		return state{"Passed, but nothing was posted", wary}
	}
	return state{"Not reached", neutral}
}

// whyUncompared says why a review has no totals of GitHub's.
func whyUncompared(rec *record) string {
	switch {
	case rec.World == ledger.Fixture:
		return "Not asked in a fixture"
	case rec.request.Pull.Number == 0:
		return "A local range"
	case !rec.Status.Ended():
		return "Not compared yet"
	}
	return "Not recorded"
}

func (v visit) findings(rec *record, files []report.File, found []report.Finding) []finding {
	shown := make([]finding, len(found))
	hide, changed := v.engine.Site.Secrets.Hide, map[digest.Path]bool{}
	for _, f := range files {
		changed[f.Path] = true
	}
	for i, f := range found {
		first := 0
		if f.Anchored {
			first = f.Line
		}
		shown[i] = finding{Finding: f, Code: listing.Excerpt(f.Path, first, hide(f.Quote)), Suggested: listing.Excerpt(f.Path, 0, hide(f.Suggestion))}
		if changed[f.Path] {
			shown[i].URL = fmt.Sprintf("%s#note-%s", v.fileURL(rec, f.Path), url.PathEscape(string(f.ID)))
		}
	}
	return shown
}
