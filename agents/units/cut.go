package units

import (
	"cmp"
	"hash/crc32"
	"math"
	"path"
	"slices"
	"strings"

	"everyline/digest"
)

const (
	// MostTokens is the most diff in one conversation, however large the window: attention thins out long before a
	// window is full, and small units are read side by side.
	MostTokens = 6_000
	// mostLineTokens is the most for a conversation that holds one long line. Half a line is hard to judge, so a line
	// stays whole for longer than a file does.
	mostLineTokens = 4 * MostTokens
	// MostDivisions is how often a unit that proves too much is cut smaller before it counts as unread.
	MostDivisions = 3
)

// item is a whole file waiting to be packed.
type item struct {
	part   Part
	tokens int
	folder string // where it sorts: a test sorts with its source
	stem   string
	// bond is how firmly it belongs with the item before it. It depends on names alone.
	bond uint64
}

// Cut tiles the parts with units that each fit in room tokens. Only a unit of one long line has more than MostTokens.
//
// A file that is too large gets units of its own. The others are sorted, and a run that is too large is split at its
// weakest bond: between top folders first, between a source file and its test last. As bonds do not depend on sizes,
// a file that grows can split only the unit that it is in.
func Cut(parts []Part, room int) []Unit {
	limit := min(room, MostTokens)
	var units []Unit
	var items []item
	for _, part := range parts {
		if tokens := part.tokens(); tokens > limit {
			units = append(units, splitFile(part, limit, min(room, mostLineTokens))...)
		} else {
			items = append(items, item{part: part, tokens: tokens})
		}
	}
	arrange(items)
	return append(units, pack(items, limit)...)
}

// Divide cuts a unit that proved too much into smaller ones. It returns nil for one that is too small to gain by it.
func (u Unit) Divide() []Unit {
	const smallest = 200
	if u.Tokens < 2*smallest {
		return nil
	}
	if smaller := Cut(u.Parts, u.Tokens*3/5); len(smaller) > 1 {
		return smaller
	}
	return nil
}

func arrange(items []item) {
	homes, tests := map[string][]string{}, map[string]int{} // by stem: its source files' folders, and how many tests
	for i := range items {
		it := &items[i]
		stem, test := stemOf(it.part.File.Path)
		it.folder, it.stem = string(it.part.File.Path.Dir()), stem
		if test {
			tests[stem]++
		} else {
			homes[stem] = append(homes[stem], it.folder)
		}
	}
	for i := range items {
		// A common name, such as index, does not say which test is whose.
		if home := homes[items[i].stem]; len(home) == 1 && tests[items[i].stem] == 1 {
			items[i].folder = home[0]
		}
	}
	slices.SortFunc(items, func(a, b item) int {
		return cmp.Or(cmp.Compare(a.folder+"/", b.folder+"/"), cmp.Compare(a.stem, b.stem), cmp.Compare(a.part.File.Path, b.part.File.Path))
	})
	for i := 1; i < len(items); i++ {
		items[i].bond = bond(items[i-1], items[i])
	}
}

// bond ranks by the folders that two neighbours share, then by a hash of the name at which the second one departs.
func bond(a, b item) uint64 {
	from, to := append(strings.Split(a.folder, "/"), "", a.stem), append(strings.Split(b.folder, "/"), "", b.stem)
	for depth := range min(len(from), len(to)) {
		if from[depth] != to[depth] {
			return uint64(depth)<<32 | uint64(crc32.ChecksumIEEE([]byte(strings.Join(to[:depth+1], "/"))))
		}
	}
	return math.MaxUint64
}

// stemOf returns the name that a source file and its test share, and whether the file is the test.
func stemOf(p digest.Path) (stem string, test bool) {
	extension := path.Ext(p.Base())
	name := strings.TrimSuffix(p.Base(), extension)
	for _, suffix := range []string{"_test", ".test", "_spec", ".spec", "Tests", "Test"} {
		if source, ok := strings.CutSuffix(name, suffix); ok {
			return source + extension, true
		}
	}
	source, test := strings.CutPrefix(name, "test_")
	return source + extension, test
}

func pack(items []item, limit int) []Unit {
	if len(items) == 0 {
		return nil
	}
	total, weakest := items[0].tokens, 1
	for i := 1; i < len(items); i++ {
		total += items[i].tokens
		if items[i].bond < items[weakest].bond {
			weakest = i
		}
	}
	if total > limit {
		return append(pack(items[:weakest], limit), pack(items[weakest:], limit)...)
	}
	unit := Unit{Tokens: total}
	for _, it := range items {
		unit.Parts = append(unit.Parts, it.part)
	}
	return []Unit{unit}
}
