package digest

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// LineKind is a diff line's first character.
type LineKind byte

// The kinds of line.
const (
	Context  LineKind = ' '
	Addition LineKind = '+'
	Deletion LineKind = '-'
)

// Line is one line of a hunk.
type Line struct {
	Text         string
	Old, New     int32 // its number on each side; 0 where it is absent
	Kind         LineKind
	Unterminated bool // the file ends here, without a line feed
	Continued    bool // a later piece of a line that was too long to show at once
}

// At returns the line's number on one side, or 0.
func (l Line) At(side Side) int {
	if side == Old {
		return int(l.Old)
	}
	return int(l.New)
}

// Hunk is a run of changed lines with their context.
type Hunk struct {
	Section string // the declaration that git found above it
	Lines   []Line
}

// Patch is the hunks of one file.
type Patch []Hunk

// ParsePatch reads the hunks of one file; anything before the first is passed over. A hunk that is shorter or
// longer than its header says is an error.
func ParsePatch(text string) (Patch, error) {
	var patch Patch
	var old, next span
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		if strings.HasPrefix(line, "@@ -") && old.left == 0 && next.left == 0 {
			ranges, section, _ := strings.Cut(line[len("@@ -"):], " @@")
			from, to, _ := strings.Cut(ranges, " +")
			if !old.parse(from) || !next.parse(to) {
				return nil, fmt.Errorf("bad hunk header %q", line)
			}
			room := min(int(max(old.left, next.left)), len(text))
			patch = append(patch, Hunk{Section: strings.TrimSpace(section), Lines: make([]Line, 0, room)})
			continue
		}
		if len(patch) == 0 {
			continue
		}
		lines := &patch[len(patch)-1].Lines
		switch kind := LineKind(cmp.Or(line, "?")[0]); {
		case kind == '\\' && len(*lines) > 0:
			(*lines)[len(*lines)-1].Unterminated = true
		case kind == Context && old.left > 0 && next.left > 0:
			*lines = append(*lines, Line{Kind: kind, Text: line[1:], Old: old.take(), New: next.take()})
		case kind == Deletion && old.left > 0:
			*lines = append(*lines, Line{Kind: kind, Text: line[1:], Old: old.take()})
		case kind == Addition && next.left > 0:
			*lines = append(*lines, Line{Kind: kind, Text: line[1:], New: next.take()})
		default:
			return nil, errors.New("a hunk does not agree with its header")
		}
	}
	if old.left > 0 || next.left > 0 {
		return nil, errors.New("a hunk is cut short")
	}
	return patch, nil
}

// span is the lines of one side that a hunk has still to show.
type span struct{ at, left int32 }

func (s *span) parse(text string) bool {
	start, length, found := strings.Cut(text, ",")
	if !found {
		length = "1"
	}
	at, badStart := strconv.ParseUint(start, 10, 30)
	left, badLength := strconv.ParseUint(length, 10, 30)
	*s = span{int32(at), int32(left)}
	return badStart == nil && badLength == nil
}

func (s *span) take() int32 {
	s.at++
	s.left--
	return s.at - 1
}

// Count returns the number of lines of one kind.
func (p Patch) Count(kind LineKind) int {
	n := 0
	for _, hunk := range p {
		for _, line := range hunk.Lines {
			if line.Kind == kind {
				n++
			}
		}
	}
	return n
}

// Anchors reports whether a comment can be attached to the lines first to last: both must lie in one hunk.
func (p Patch) Anchors(side Side, first, last int) bool {
	return 0 < first && first <= last && slices.ContainsFunc(p, func(h Hunk) bool {
		return slices.ContainsFunc(h.Lines, func(l Line) bool { return l.At(side) == first }) &&
			slices.ContainsFunc(h.Lines, func(l Line) bool { return l.At(side) == last })
	})
}

// BlobPair names a patch by the two contents that it lies between. An absent side is empty.
type BlobPair struct{ Old, New ObjectID }

// Pairs returns the patches that make up a file's change: one, or a removal and an addition if its type changed.
func (f File) Pairs() []BlobPair {
	switch {
	case f.Status == TypeChanged:
		return []BlobPair{{Old: f.Old.Blob}, {New: f.New.Blob}}
	case f.Old.Blob == f.New.Blob:
		return nil
	default:
		return []BlobPair{{f.Old.Blob, f.New.Blob}}
	}
}

// OverflowError marks wanted patches of more than MostBytes together.
type OverflowError struct{ Largest BlobPair }

func (e *OverflowError) Error() string { return "the patches are too large" }

// ReadPatches reads the output of git diff --full-index and keeps the wanted patches. They are matched by content
// ids, never by path, so no file name can be mistaken for another.
func ReadPatches(diff io.Reader, wanted map[BlobPair]bool) (map[BlobPair]Patch, error) {
	patches := make(map[BlobPair]Patch, len(wanted))
	var pair BlobPair
	var section strings.Builder
	var overflow OverflowError
	keep, kept, largest := false, 0, 0
	finish := func() (err error) {
		if keep {
			patches[pair], err = ParsePatch(section.String())
		}
		keep = false
		section.Reset()
		return err
	}
	in := bufio.NewReaderSize(diff, 64<<10)
	for atStart := true; ; {
		// Every line of a hunk begins with its kind, so content cannot pass for a header.
		chunk, err := in.ReadSlice('\n')
		if atStart && bytes.HasPrefix(chunk, []byte("diff --git ")) {
			if err := finish(); err != nil {
				return nil, err
			}
		} else if atStart && bytes.HasPrefix(chunk, []byte("index ")) {
			from, to, _ := strings.Cut(string(chunk[len("index "):]), "..")
			to, _, _ = strings.Cut(strings.TrimSpace(to), " ")
			pair = BlobPair{objectOrNone(from), objectOrNone(to)}
			keep = wanted[pair]
		}
		if keep {
			if section.Write(chunk); section.Len() > largest {
				largest, overflow.Largest = section.Len(), pair
			}
			if kept += len(chunk); kept > MostBytes {
				return nil, &overflow
			}
		}
		atStart = err == nil
		if errors.Is(err, io.EOF) {
			return patches, finish()
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
	}
}
