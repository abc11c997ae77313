package web

import (
	"net/url"
	"slices"
	"strconv"

	"everyline/agents/report"
	"everyline/bot/web/listing"
	"everyline/bot/web/preview"
	"everyline/digest"
)

// viewOptions are the ways to show a diff, as links.
type viewOptions struct {
	Layouts []choice
	Spaces  choice
}

func (v visit) split() bool  { return v.param("split") != "" }
func (v visit) spaces() bool { return v.param("spaces") != "" }

func (v visit) viewOptions() viewOptions {
	options := viewOptions{
		[]choice{{link{"Unified", v.with("split", "") + "#files"}, !v.split()}, {link{"Split", v.with("split", "1") + "#files"}, v.split()}},
		choice{link{"Whitespace", v.with("spaces", "1") + "#files"}, v.spaces()},
	}
	if v.spaces() {
		options.Spaces.URL = v.with("spaces", "") + "#files"
	}
	return options
}

func (v visit) fileURL(rec *record, path digest.Path) string {
	address := v.root + pageOf(rec.ID) + "/file?path=" + url.QueryEscape(string(path))
	if v.r.URL.RawQuery == "" {
		return address
	}
	for _, option := range []string{"split", "spaces"} {
		if v.param(option) != "" {
			address += "&" + option + "=1"
		}
	}
	return address
}

type filePage struct {
	*source
	Alone  bool // it is a page of its own
	View   viewOptions
	Split  bool
	Hunks  []hunk
	More   int
	Next   string
	Apart  notes // those on lines that are not shown
	Keys   *keysView
	Binary *binaryView
	Revert *action
	Patch  string
}

type hunk struct {
	Section string
	Rows    []row
}

type row struct {
	listing.Row
	Notes *notes
}

// notes are what has been said about a line.
type notes struct {
	Findings []report.Finding
	Threads  []thread
}

type keysView struct {
	Changes []preview.KeyChange
	More    int
}

// file shows one changed file.
func (v visit) file(rec *record) error {
	page, err := bounded(v, v.rendering, func() (filePage, error) { return v.filePage(rec) })
	if err != nil {
		return err
	}
	f := v.frame(rec, rec.mainTab())
	f.Title, f.Live = page.Path.String()+" · "+f.Title, ""
	return show(v, f, "file", page)
}

func (v visit) filePage(rec *record) (page filePage, err error) {
	page = filePage{Alone: !v.wantsPart(), View: v.viewOptions(), Split: v.split()}
	if page.source, err = v.source(rec); err != nil {
		return page, err
	}
	if rec.Candidate != nil && !page.Evidence {
		page.Patch = v.root + pageOf(rec.ID) + "/patch"
	}
	if page.Patch != "" && v.offset() == 0 && v.mayRevert(rec) {
		page.Revert = v.action(rec, "revert", "Revert this file", page.Path)
		if page.Status == digest.Deleted {
			page.Revert.Text = "Restore this file"
		}
	}
	if page.source.Binary && v.offset() == 0 {
		page.Binary = v.binary(rec, page.source)
	}
	var patch digest.Patch
	if page.Binary == nil || page.Binary.mayHaveLines() {
		if patch, err = page.patch(); err != nil {
			return page, err
		}
	}
	hunks, more := listing.NewPainter(page.Path, v.spaces()).Page(patch, v.offset(), v.split())
	if page.More = more; more > 0 {
		page.Next = v.with("from", strconv.Itoa(v.offset()+listing.PageLines))
	}
	page.Apart = v.notesOn(rec, page.Path)
	for _, h := range hunks {
		rows := make([]row, len(h.Rows))
		for i, r := range h.Rows {
			rows[i] = row{r, page.Apart.take(r)}
		}
		page.Hunks = append(page.Hunks, hunk{h.Section, rows})
	}
	if v.offset() > 0 {
		page.Apart = notes{}
	} else {
		page.Keys = keysOf(page.source)
	}
	return page, nil
}

func (v visit) notesOn(rec *record, path digest.Path) (n notes) {
	if rec.Review != nil {
		n.Findings = slices.DeleteFunc(slices.Clone(rec.Review.Findings), func(f report.Finding) bool { return f.Path != path })
	}
	if rec.Candidate != nil {
		threads, _ := v.threads(rec) // the page's list of comments reports a failure
		n.Threads = slices.DeleteFunc(slices.Clone(threads), func(t thread) bool { return t.Path != path || t.Now == 0 })
	}
	return n
}

// take removes and returns the notes that belong under a row, if there are any.
func (n *notes) take(r listing.Row) *notes {
	var here notes
	n.Findings = slices.DeleteFunc(n.Findings, func(f report.Finding) bool {
		match := f.Anchored && r.At(f.Side) == max(f.EndLine, f.Line)
		if match {
			here.Findings = append(here.Findings, f)
		}
		return match
	})
	n.Threads = slices.DeleteFunc(n.Threads, func(t thread) bool {
		match := r.At(digest.New) == t.Now
		if match {
			here.Threads = append(here.Threads, t)
		}
		return match
	})
	if here.Findings == nil && here.Threads == nil {
		return nil
	}
	return &here
}

// keysOf compares the values of a JSON or YAML file that was modified, if both versions can be read.
func keysOf(s *source) *keysView {
	if !preview.Structured(s.Path) || s.Old.Blob == "" || s.New.Blob == "" || s.Old.Blob == s.New.Blob {
		return nil
	}
	before, noBefore := s.content(digest.Old)
	after, noAfter := s.content(digest.New)
	if noBefore != nil || noAfter != nil || max(before.Size, after.Size) > preview.MostBytes {
		return nil
	}
	changes, more, err := preview.Keys(before.Data, after.Data)
	if err != nil {
		return nil
	}
	return &keysView{changes, more}
}
