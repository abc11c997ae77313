package preview

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"everyline/executor"
	"everyline/executor/sandbox"
)

// MostPages is how many of a PDF's pages are drawn.
const MostPages = 6

const (
	pdfName      = "document.pdf"
	mostHeadings = 200
	notInstalled = 127 // a shell's status
)

// ErrNoPoppler means that the programs which read PDFs are not installed.
var ErrNoPoppler = errors.New("poppler-utils is not installed")

// Poppler reads PDFs with poppler's programs, each time in a sandbox of its own.
type Poppler struct {
	Dir  string // where its workspaces are made
	View sandbox.View
}

// Document is what a PDF says of itself.
type Document struct {
	Pages   int
	Outline []Heading
}

// Heading is one entry of an outline.
type Heading struct {
	Title, Page string
	Depth       int // from 1
}

var pageCount = regexp.MustCompile(`(?m)^Pages: +(\d+)$`)

// Describe returns a PDF's page count and outline.
func (p Poppler) Describe(ctx context.Context, pdf []byte) (Document, error) {
	out, err := p.run(ctx, pdf, "pdfinfo "+pdfName+" && printf '\\0' && pdftohtml -q -xml -stdout -i -l 1 "+pdfName)
	if err != nil {
		return Document{}, err
	}
	info, outline, _ := bytes.Cut(out, []byte{0})
	// The document's own title comes earlier, and can imitate the line.
	counts := pageCount.FindAllSubmatch(info, -1)
	if counts == nil {
		return Document{}, ErrUnfit
	}
	pages, err := strconv.Atoi(string(counts[len(counts)-1][1]))
	return Document{pages, headings(outline)}, err
}

func headings(text []byte) []Heading {
	var found []Heading
	decoder := xml.NewDecoder(bytes.NewReader(text[max(bytes.Index(text, []byte("<outline>")), 0):]))
	for depth := 0; len(found) < mostHeadings; {
		token, err := decoder.Token()
		if err != nil {
			break
		}
		var item struct {
			Title string `xml:",chardata"`
			Page  string `xml:"page,attr"`
		}
		if end, ok := token.(xml.EndElement); ok && end.Name.Local == "outline" {
			depth--
		} else if start, ok := token.(xml.StartElement); ok && start.Name.Local == "outline" {
			depth++
		} else if ok && start.Name.Local == "item" && decoder.DecodeElement(&item, &start) == nil {
			found = append(found, Heading{clip(item.Title), clip(item.Page), max(depth, 1)})
		}
	}
	return found
}

// Page draws one of a PDF's first pages, counted from 1, as a PNG.
func (p Poppler) Page(ctx context.Context, pdf []byte, page int) ([]byte, error) {
	if page < 1 || page > MostPages {
		return nil, ErrUnfit
	}
	out, err := p.run(ctx, pdf, fmt.Sprintf("pdftoppm -png -singlefile -scale-to 900 -f %d -l %[1]d %s", page, pdfName))
	if err != nil {
		return nil, err
	}
	return Picture(out)
}

func (p Poppler) run(ctx context.Context, pdf []byte, script string) ([]byte, error) {
	if err := os.MkdirAll(p.Dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(p.Dir, "preview-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	base := filepath.Join(dir, "base")
	if err := errors.Join(os.Mkdir(base, 0o755), os.WriteFile(filepath.Join(base, pdfName), pdf, 0o644)); err != nil {
		return nil, err
	}
	workspace, err := sandbox.NewWorkspace(ctx, sandbox.WorkspaceConfig{Base: base, Dir: filepath.Join(dir, "work"), Copy: true})
	if err != nil {
		return nil, err
	}
	defer func() { _ = workspace.Remove() }()
	box, err := sandbox.Start(ctx, sandbox.Config{
		Workspace: workspace, View: p.View, Limits: sandbox.Limits{Time: time.Minute, Memory: 512 << 20, Processes: 64, Disk: 64 << 20},
	})
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = box.Seal(ctx) }()
	command := box.Shell(script)
	command.Limit = MostBytes
	result, err := box.Run(ctx, command)
	return result.Stdout, outcome(result, err)
}

func outcome(result executor.Result, err error) error {
	_, limited := errors.AsType[*sandbox.LimitError](err)
	switch {
	case err != nil && !limited:
		return err
	case result.ExitCode == notInstalled:
		return ErrNoPoppler
	case limited || result.Truncated || result.ExitCode != 0:
		return ErrUnfit
	}
	return nil
}
