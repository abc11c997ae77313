// Package prompts holds everything that models are told, as embedded files. The text is part of each receipt's key,
// so an edit here makes the next review read anew.
package prompts

import (
	"embed"
	"io/fs"
	"slices"
	"strings"
)

// System prompts, one for each kind of conversation.
var (
	//go:embed unit.md
	Unit string
	//go:embed whole.md
	Whole string
	//go:embed verify.md
	Verify string
	//go:embed duplicates.md
	Duplicates string
	//go:embed describe.md
	Describe string
	//go:embed notes.md
	Notes string
	//go:embed code.md
	Code string
	//go:embed ask.md
	Ask string
	//go:embed judge.md
	Judge string
)

// Findings says what a finding is and how to write it. It follows Unit and Whole.
//
//go:embed findings.md
var Findings string

// Description says how to write a description. It follows the prompt of each agent that submits one.
//
//go:embed description.md
var Description string

// Carried follows a finding of an earlier review, when it is verified again.
//
//go:embed carried.md
var Carried string

// Ground is the rules that every conversation about a change ends its system prompt with.
//
//go:embed ground.md
var Ground string

//go:embed *.md tools risks focus
var files embed.FS

// All returns every text, by its file's name.
func All() map[string]string {
	texts := map[string]string{}
	top, _ := fs.Glob(files, "*.md")
	nested, _ := fs.Glob(files, "*/*")
	for _, name := range slices.Concat(top, nested) {
		text, _ := files.ReadFile(name)
		texts[name] = string(text)
	}
	return texts
}

// System returns the names of the files that system prompts are made of.
func System() []string {
	names, _ := fs.Glob(files, "*.md")
	return slices.DeleteFunc(names, func(name string) bool { return name == "carried.md" })
}

// Tool returns a tool's JSON Schema, whose description is the tool's own; nil if there is no such tool.
func Tool(name string) []byte {
	schema, _ := files.ReadFile("tools/" + name + ".json")
	return schema
}

// Checklist returns what to check in a file that has a risk; nothing for a risk that needs no special reading.
func Checklist(risk string) string {
	text, _ := files.ReadFile("risks/" + risk + ".md")
	return string(text)
}

// Focus is the brief of one of a thorough review's extra passes.
type Focus struct{ Name, Text string }

// Focuses returns the extra passes, in a fixed order.
func Focuses() []Focus {
	entries, _ := fs.ReadDir(files, "focus")
	focuses := make([]Focus, len(entries))
	for i, entry := range entries {
		text, _ := files.ReadFile("focus/" + entry.Name())
		focuses[i] = Focus{strings.TrimSuffix(entry.Name(), ".md"), string(text)}
	}
	return focuses
}
