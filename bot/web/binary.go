package web

import (
	"errors"
	"fmt"
	"image"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"

	"everyline/bot/web/preview"
	"everyline/digest"
	"everyline/executor/sandbox"
)

// binaryView is what can be said of a change that has no lines.
type binaryView struct {
	Sides      []binarySide
	Difference string // the address of a picture
	Renderer   string
}

type binarySide struct {
	preview.Content
	Name     string
	Blob     digest.ObjectID
	Pixels   image.Point
	Picture  string
	Archive  *preview.Archive
	Document *preview.Document
	Pages    []string
	Lack     string // why there is no more
}

// mayHaveLines reports whether the file could be text that git takes for binary.
func (b *binaryView) mayHaveLines() bool {
	return slices.ContainsFunc(b.Sides, func(s binarySide) bool {
		return s.Data != nil && s.Picture == "" && s.Archive == nil && s.Document == nil
	})
}

const difference = "difference"

var sideNames = map[digest.Side]string{digest.Old: "Before", digest.New: "After"}

// derivation names what a picture is made from, and by which renderer. An address with any other finds nothing.
func derivation(s *source) string {
	return fmt.Sprintf("%s-%s-%s", preview.Version, s.Old.Blob, s.New.Blob)
}

func (v visit) pictureURL(rec *record, s *source, view string, page int) string {
	query := url.Values{"path": {string(s.Path)}, "of": {derivation(s)}, "view": {view}, "page": {strconv.Itoa(page)}}
	return v.root + pageOf(rec.ID) + "/picture?" + query.Encode()
}

func (v visit) poppler() preview.Poppler {
	return preview.Poppler{Dir: filepath.Join(v.engine.Site.Dir, "previews"), View: sandbox.View{Hide: v.engine.Site.View.Hide}}
}

func (v visit) binary(rec *record, s *source) *binaryView {
	view, pictures := &binaryView{Renderer: preview.Version}, 0
	for _, side := range []digest.Side{digest.Old, digest.New} {
		if s.version(side).Blob == "" {
			continue
		}
		shown := v.binarySide(rec, s, side)
		if view.Sides = append(view.Sides, shown); shown.Picture != "" {
			pictures++
		}
	}
	if pictures == 2 {
		view.Difference = v.pictureURL(rec, s, difference, 0)
	}
	return view
}

func (v visit) binarySide(rec *record, s *source, side digest.Side) binarySide {
	shown := binarySide{Name: sideNames[side], Blob: s.version(side).Blob}
	var err error
	if shown.Content, err = s.content(side); err != nil {
		shown.Lack = "This version cannot be read from here."
		return shown
	}
	var drawable bool
	shown.Pixels, drawable = preview.Dimensions(shown.Data)
	switch shown.Archive = preview.List(shown.Content); {
	case drawable:
		shown.Picture = v.pictureURL(rec, s, string(side), 0)
	case shown.IsPDF():
		document, err := v.poppler().Describe(v.ctx(), shown.Data)
		if err != nil {
			shown.Lack = v.whyNoDocument(err)
			break
		}
		shown.Document = &document
		for page := range min(document.Pages, preview.MostPages) {
			shown.Pages = append(shown.Pages, v.pictureURL(rec, s, string(side), page+1))
		}
	case shown.Size > preview.MostBytes || shown.Pixels != image.Point{}:
		shown.Lack = "It is too large to preview."
	}
	return shown
}

func (v visit) whyNoDocument(err error) string {
	switch unavailable, noSandbox := errors.AsType[*sandbox.UnavailableError](err); {
	case noSandbox:
		return "PDFs are opened only in the sandbox. " + unavailable.Cause
	case errors.Is(err, preview.ErrNoPoppler):
		return "To see its outline and pages, install poppler-utils where everyline runs."
	case !errors.Is(err, preview.ErrUnfit) && v.ctx().Err() == nil:
		v.engine.Log.Warn("a PDF could not be previewed", "error", err)
	}
	return "It could not be read as a PDF."
}

// picture answers with a PNG that we drew.
func (v visit) picture(rec *record) error {
	drawn, err := bounded(v, v.drawing, func() ([]byte, error) { return v.draw(rec) })
	if errors.Is(err, preview.ErrUnfit) {
		return &problem{Status: http.StatusUnprocessableEntity, Title: "No preview", Text: "The file is damaged, or too large to draw."}
	}
	if err == nil {
		v.w.Header().Set("Content-Type", "image/png")
		_, _ = v.w.Write(drawn)
	}
	return err
}

func (v visit) draw(rec *record) ([]byte, error) {
	s, err := v.source(rec)
	if err != nil {
		return nil, err
	}
	read := func(side digest.Side) (preview.Content, error) {
		if v.param("of") != derivation(s) || sideNames[side] == "" || s.version(side).Blob == "" {
			return preview.Content{}, errNotFound
		}
		return s.content(side)
	}
	if v.param("view") == difference {
		before, noBefore := read(digest.Old)
		after, noAfter := read(digest.New)
		if err := errors.Join(noBefore, noAfter); err != nil {
			return nil, err
		}
		return preview.Difference(before.Data, after.Data)
	}
	content, err := read(digest.Side(v.param("view")))
	if err != nil {
		return nil, err
	}
	if page, _ := strconv.Atoi(v.param("page")); content.IsPDF() {
		return v.poppler().Page(v.ctx(), content.Data, page)
	}
	return preview.Picture(content.Data)
}
