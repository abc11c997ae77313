// Package units decides what is to be read of a change, and cuts it into units that each fit one conversation.
//
// Every file gets a disposition, and the default is to read it. The units tile what is to be read exactly: each
// line, or piece of a line, is in one unit and no other. A unit's text depends only on its own files, so that its
// receipt outlives changes elsewhere.
package units

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"everyline/agents/llm"
	"everyline/digest"
)

// Part is a file's diff, or a piece of it.
type Part struct {
	File  digest.File
	Note  string // what the reader must know about how the file is shown
	Hunks digest.Patch
	Piece bool // the rest of the file's diff is in other units
}

// Unit is what one conversation reads.
type Unit struct {
	Parts  []Part
	Tokens int // an estimate for Text
}

// Paths returns the files that the unit shows.
func (u Unit) Paths() []digest.Path {
	paths := make([]digest.Path, len(u.Parts))
	for i, part := range u.Parts {
		paths[i] = part.File.Path
	}
	return paths
}

// Sizes returns how much the unit shows of each of its Paths. A file's sizes add up to the same, however it is cut.
func (u Unit) Sizes() []int {
	sizes := make([]int, len(u.Parts))
	for i, part := range u.Parts {
		for _, hunk := range part.Hunks {
			for _, line := range hunk.Lines {
				if sizes[i] += len(line.Text); !line.Continued {
					sizes[i]++
				}
			}
		}
		sizes[i] = max(sizes[i], 1)
	}
	return sizes
}

// Risks returns the risks of the unit's files, each once.
func (u Unit) Risks() []digest.Risk {
	var risks []digest.Risk
	for _, part := range u.Parts {
		risks = append(risks, part.File.Risks...)
	}
	slices.Sort(risks)
	return slices.Compact(risks)
}

// Text returns the unit as the model is shown it. Every line of source starts with its kind and number, so none can
// pass for a heading.
func (u Unit) Text() string {
	var out []byte
	for _, part := range u.Parts {
		out = append(append(out, part.heading()...), '\n')
		for _, hunk := range part.Hunks {
			out = append(out, hunkHeading(hunk)...)
			for _, line := range hunk.Lines {
				out = appendLine(out, line)
			}
		}
		out = append(out, '\n')
	}
	return string(out)
}

// heading is the file's row of the digest. A piece leaves out the counts, which the rest of the file would change.
func (p Part) heading() string {
	facts := []string{p.File.Describe()}
	if p.Piece {
		facts = append(facts, "one part of its diff")
	} else {
		facts = append(facts, fmt.Sprintf("+%d -%d", p.Hunks.Count(digest.Addition), p.Hunks.Count(digest.Deletion)))
	}
	if len(p.File.Risks) > 0 {
		facts = append(facts, "flagged: "+p.File.Flags())
	}
	if p.Note != "" {
		facts = append(facts, p.Note)
	}
	return "### " + p.File.Path.String() + " (" + strings.Join(facts, "; ") + ")"
}

func hunkHeading(h digest.Hunk) string {
	return strings.TrimSpace("@@ "+digest.Visible(h.Section)) + "\n"
}

func appendLine(out []byte, line digest.Line) []byte {
	number := line.New
	if line.Kind == digest.Deletion {
		number = line.Old
	}
	out = strconv.AppendInt(append(out, byte(line.Kind)), int64(number), 10)
	if line.Continued {
		out = append(out, "(continued)"...)
	}
	out = append(append(append(out, ' '), digest.Visible(line.Text)...), '\n')
	if line.Unterminated {
		out = append(out, "\\ no newline at end of file\n"...)
	}
	return out
}

// lineOverhead is the tokens that a line's kind, number and end take.
const lineOverhead = 3

func lineTokens(line digest.Line) int { return lineOverhead + llm.Estimate(digest.Visible(line.Text)) }

func hunkTokens(h digest.Hunk) int {
	n := llm.Estimate(hunkHeading(h))
	for _, line := range h.Lines {
		n += lineTokens(line)
	}
	return n
}

func (p Part) tokens() int {
	n := llm.Estimate(p.heading())
	for _, hunk := range p.Hunks {
		n += hunkTokens(hunk)
	}
	return n
}
