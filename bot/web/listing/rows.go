package listing

import (
	"html/template"
	"strings"

	"everyline/digest"
)

// PageLines is how many lines of a patch are shown at once.
const PageLines = 1500

// Cell is one line. It is zero opposite a line that has no partner.
type Cell struct {
	Kind         string // "add", "del" or "same"
	Old, New     int32
	Code         template.HTML
	Unterminated bool
}

// Row is a line or, in a split listing, one of each side.
type Row struct{ Left, Right Cell }

// At returns the row's line number on one side, or 0.
func (r Row) At(side digest.Side) int {
	if side == digest.Old {
		return int(r.Left.Old)
	}
	return int(max(r.Left.New, r.Right.New))
}

// Hunk is a run of rows under the declaration that holds it.
type Hunk struct {
	Section string
	Rows    []Row
}

var kinds = map[digest.LineKind]string{digest.Addition: "add", digest.Deletion: "del", digest.Context: "same"}

// Page returns up to PageLines of a patch, after the first from, and how many lines follow them.
func (p Painter) Page(patch digest.Patch, from int, split bool) (hunks []Hunk, more int) {
	room := PageLines
	for _, hunk := range patch {
		skipped := min(from, len(hunk.Lines))
		lines := hunk.Lines[skipped:min(skipped+room, len(hunk.Lines))]
		from, room, more = from-skipped, room-len(lines), more+len(hunk.Lines)-skipped-len(lines)
		if len(lines) > 0 {
			hunks = append(hunks, Hunk{digest.Visible(hunk.Section), arrange(p.cells(lines), split)})
		}
	}
	return hunks, more
}

// cells colours each side by itself, as neither is valid source with the other's lines in it.
func (p Painter) cells(lines []digest.Line) []Cell {
	cells := make([]Cell, len(lines))
	for _, other := range []digest.LineKind{digest.Addition, digest.Deletion} {
		var texts []string
		var places []int
		for i, line := range lines {
			if line.Kind != other {
				texts, places = append(texts, line.Text), append(places, i)
			}
		}
		for i, code := range p.Paint(texts) {
			line := lines[places[i]]
			cells[places[i]] = Cell{kinds[line.Kind], line.Old, line.New, code, line.Unterminated}
		}
	}
	return cells
}

// arrange gives each cell a row or, if split, puts additions opposite the deletions before them.
func arrange(cells []Cell, split bool) []Row {
	var rows []Row
	unpaired := 0 // the first row that may still take an addition
	for _, cell := range cells {
		switch {
		case !split || cell.Kind == "del":
			rows = append(rows, Row{Left: cell})
		case cell.Kind == "same":
			rows = append(rows, Row{cell, cell})
			unpaired = len(rows)
		case unpaired < len(rows):
			rows[unpaired].Right = cell
			unpaired++
		default:
			rows = append(rows, Row{Right: cell})
			unpaired = len(rows)
		}
	}
	return rows
}

// Excerpt returns the first lines of some source, numbered from first; with 0 they have no numbers.
func Excerpt(path digest.Path, first int, source string) []Cell {
	const most = 40
	if source == "" {
		return nil
	}
	lines := strings.Split(strings.TrimSuffix(source, "\n"), "\n")
	var cells []Cell
	for i, code := range NewPainter(path, false).Paint(lines[:min(len(lines), most)]) {
		if cells = append(cells, Cell{Kind: "same", Code: code}); first > 0 {
			cells[i].New = int32(first + i)
		}
	}
	if len(lines) > most {
		cells = append(cells, Cell{Kind: "same", Code: template.HTML(`<span class="cut">and ` + digest.Count(len(lines)-most, "more line") + `</span>`)})
	}
	return cells
}

// Whole returns the patch that adds or deletes all of a content.
func Whole(kind digest.LineKind, content []byte) digest.Patch {
	var lines []digest.Line
	for text := range strings.Lines(string(content)) {
		text, ends := strings.CutSuffix(text, "\n")
		line := digest.Line{Kind: kind, Text: text, Unterminated: !ends, New: int32(len(lines) + 1)}
		if kind == digest.Deletion {
			line.Old, line.New = line.New, 0
		}
		lines = append(lines, line)
	}
	return digest.Patch{{Lines: lines}}
}

// Follow returns where a line is after a patch, or 0 if the patch changes or removes it. The patch needs context lines.
func Follow(patch digest.Patch, line int) int {
	shift := 0
	for _, hunk := range patch {
		for _, l := range hunk.Lines {
			switch {
			case int(l.Old) == line:
				return int(l.New)
			case int(l.Old) > line:
				return line + shift
			case l.Kind == digest.Addition:
				shift++
			case l.Kind == digest.Deletion:
				shift--
			}
		}
	}
	return line + shift
}
