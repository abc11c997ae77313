package agents

import (
	"fmt"
	"strings"

	"everyline/agents/llm"
	"everyline/digest"
)

// Instructions returns the section of a prompt that holds the maintainers' instructions for some files, within
// room tokens. Those that had to be shortened are named in cut, and the model is told where to read the rest.
func (s *Source) Instructions(paths []digest.Path, room int) (section string, cut []string) {
	instructions := s.Policy.Instructions(paths)
	if len(instructions) == 0 {
		return "", nil
	}
	// Each gets an equal share of what the short ones leave.
	room = max(room, 0)
	sizes, share := make([]int, len(instructions)), room/len(instructions)
	long, left := 0, room
	for i, instruction := range instructions {
		if sizes[i] = llm.Estimate(instruction.Text); sizes[i] > share {
			long++
		} else {
			left -= sizes[i]
		}
	}
	var out strings.Builder
	out.WriteString("## Repository instructions\n\n")
	for i, instruction := range instructions {
		text := strings.TrimSpace(instruction.Text)
		if sizes[i] > share && sizes[i] > left/long {
			text = prefix(text, len(text)*(left/long)/sizes[i]) + "\n[shortened; review_read with version trusted has the rest]"
			cut = append(cut, instruction.Source)
		}
		fmt.Fprintf(&out, "From %s, for %s:\n%s\n\n", instruction.Source, instruction.Scope, text)
	}
	return out.String(), cut
}

// Quoted returns text from outside as a block that cannot pass for a part of the prompt, within room tokens.
func Quoted(text string, room int) string {
	text = strings.TrimSpace(digest.Visible(text))
	if size := llm.Estimate(text); size > max(room, 0) {
		text = Clip(text, len(text)*room/size)
	}
	return "> " + strings.ReplaceAll(strings.ReplaceAll(text, "\r", ""), "\n", "\n> ") + "\n"
}
