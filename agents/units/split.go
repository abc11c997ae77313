package units

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"everyline/agents/llm"
	"everyline/digest"
)

// splitFile cuts one file's diff into units: between hunks where it can, else inside a hunk, else inside a line.
func splitFile(part Part, limit, lineLimit int) []Unit {
	piece := Part{File: part.File, Note: part.Note, Piece: true}
	heading := piece.tokens()
	room, lineRoom := max(limit-heading, limit/2), max(lineLimit-heading, lineLimit/2)

	var units []Unit
	for _, whole := range part.Hunks {
		for _, hunk := range splitHunk(whole, room, lineRoom) {
			tokens := hunkTokens(hunk)
			if len(units) == 0 || units[len(units)-1].Tokens+tokens > heading+room {
				units = append(units, Unit{Parts: []Part{piece}, Tokens: heading})
			}
			last := &units[len(units)-1]
			last.Parts[0].Hunks = append(last.Parts[0].Hunks, hunk)
			last.Tokens += tokens
		}
	}
	if len(units) == 0 { // a heading alone was too large
		return []Unit{{Parts: []Part{part}, Tokens: heading}}
	}
	return units
}

// splitHunk cuts a hunk into ones of at most room tokens, before a declaration if there is one in the later half.
// A line that fits in lineRoom stays whole.
func splitHunk(h digest.Hunk, room, lineRoom int) []digest.Hunk {
	if hunkTokens(h) <= room {
		return []digest.Hunk{h}
	}
	var lines []digest.Line
	for _, line := range h.Lines {
		if lineTokens(line) <= lineRoom*2/3 {
			lines = append(lines, line)
		} else {
			lines = appendPieces(lines, line, room*2/3)
		}
	}
	var hunks []digest.Hunk
	for section := h.Section; len(lines) > 0; {
		used, end, gap := llm.Estimate(hunkHeading(digest.Hunk{Section: section})), 0, 0
		for ; end < len(lines); end++ {
			if end > 0 && used > room/2 && strings.TrimSpace(lines[end-1].Text) == "" && atMargin(lines[end]) {
				gap = end
			}
			if used += lineTokens(lines[end]); used > room && end > 0 {
				break
			}
		}
		if end < len(lines) && gap > 0 {
			end = gap
		}
		hunks = append(hunks, digest.Hunk{Section: section, Lines: lines[:end:end]})
		for _, line := range lines[:end] {
			if !line.Continued && IsDeclaration(line.Text) {
				section = Signature(line.Text)
			}
		}
		lines = lines[end:]
	}
	return hunks
}

func atMargin(line digest.Line) bool {
	return line.Text != "" && line.Text[0] != ' ' && line.Text[0] != '\t' && !line.Continued
}

// appendPieces appends the line, in pieces of at most room tokens if it is longer.
func appendPieces(lines []digest.Line, line digest.Line, room int) []digest.Line {
	if len(line.Text) < 4*utf8.UTFMax || lineTokens(line) <= room {
		return append(lines, line)
	}
	at := middle(line.Text)
	first, second := line, line
	first.Text, first.Unterminated = line.Text[:at], false
	second.Text, second.Continued = line.Text[at:], true
	return appendPieces(appendPieces(lines, first, room), second, room)
}

// middle returns where to halve a text: between words if there is a gap nearby, and never inside a character.
func middle(text string) int {
	at := len(text) / 2
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(text[at]); back++ {
		at--
	}
	nearby := text[at : at+min(200, len(text)/4)]
	if gap := strings.IndexFunc(nearby, func(r rune) bool { return r != '_' && (unicode.IsSpace(r) || unicode.IsPunct(r)) }); gap >= 0 {
		return at + gap
	}
	return at
}
