package gitrules

import (
	"strings"

	"everyline/digest"
)

// Ignore is the .gitignore files of a tree. Its zero value ignores nothing.
type Ignore struct{ ignored files[bool] }

// Add reads the file of a folder; the top folder is empty.
func (i *Ignore) Add(folder digest.Path, text string) {
	if i.ignored == nil {
		i.ignored = files[bool]{}
	}
	for line := range lines(text) {
		pattern := strings.TrimRight(line, " ")
		if backslashes := len(pattern) - len(strings.TrimRight(pattern, `\`)); backslashes%2 == 1 && pattern != line {
			pattern += " "
		}
		if pattern != "" && pattern[0] != '#' {
			pattern, included := strings.CutPrefix(pattern, "!")
			i.ignored.add(folder, pattern, !included)
		}
	}
}

// Ignores answers for the path itself. What lies in an ignored folder is ignored too, whatever this says of it.
func (i *Ignore) Ignores(path digest.Path, folder bool) bool {
	for ignored := range i.ignored.matching(path, folder) {
		return ignored
	}
	return false
}
