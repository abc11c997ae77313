package markdown

import (
	"iter"
	"strings"
)

// Limits of cmark-gfm, GitHub's parser.
const (
	maxSpanTicks  = 80  // a longer run of backticks opens no code span
	maxFenceTicks = 255 // a run this long closes any fence
)

// Code returns a code span that holds text, with line ends and invisible characters written as escapes.
// It is not for a table cell, which a "|" would end.
func Code(text string) string { return span(oneLine(text)) }

func oneLine(text string) string { return strings.ReplaceAll(Terminal(text), "\n", `\n`) }

// span delimits text by the shortest run of backticks that it does not hold.
func span(text string) string {
	if text == "" {
		return "` `"
	}
	var taken [maxSpanTicks + 2]bool
	for run := range backtickRuns(text) {
		if run <= maxSpanTicks {
			taken[run] = true
		}
	}
	length := 1
	for taken[length] {
		length++
	}
	if length > maxSpanTicks {
		half := runeStart(text, len(text)/2)
		return span(text[:half]) + " " + span(text[half:])
	}
	first, last := text[0], text[len(text)-1]
	if first == '`' || last == '`' || first == ' ' && last == ' ' && strings.Trim(text, " ") != "" {
		text = " " + text + " "
	}
	ticks := strings.Repeat("`", length)
	return ticks + text + ticks
}

// spansAroundPipes reads the same inside and outside a table, which an escaped pipe within a span would not.
func spansAroundPipes(text string) string {
	parts := strings.Split(text, "|")
	for i, part := range parts {
		if part != "" {
			parts[i] = span(part)
		}
	}
	return strings.Join(parts, `\|`)
}

// Fence returns a fenced block, with no newline after it, that holds text byte for byte and ends it with a newline
// if it has none. The one exception is a run of 255 backticks, which no fence can hold at the start of a line: it
// gets four spaces before it. Info is kept if it is one word that does not make GitHub draw the block.
func Fence(info, text string) string {
	if !isLanguage(info) {
		info = ""
	}
	longest := 2
	for run := range backtickRuns(text) {
		longest = max(longest, run)
	}
	ticks := strings.Repeat("`", min(longest+1, maxFenceTicks))
	if longest >= maxFenceTicks {
		text = strings.ReplaceAll(text, ticks, "    "+ticks)
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return ticks + info + "\n" + text + ticks
}

func isLanguage(info string) bool {
	name := strings.ToLower(info)
	switch name[strings.LastIndexByte(name, '.')+1:] {
	case "math", "mermaid", "mmd", "geojson", "topojson", "stl", "stla":
		return false
	}
	return strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789+#._-") == ""
}

func isSuggestion(info string) bool { return strings.HasPrefix(strings.ToLower(info), "suggestion") }

// backtickRuns yields the length of each run of backticks.
func backtickRuns(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
			if !yield(len(run)) {
				return
			}
		}
	}
}
