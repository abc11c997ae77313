package policy

import (
	"slices"
	"strings"
)

// Settings is the repository's settings file. The JSON names are the file's keys.
type Settings struct {
	Review   Review   `json:"review"`
	Describe Describe `json:"describe"`
	Coding   Coding   `json:"coding"`
}

// Describe holds the settings under the key describe.
type Describe struct {
	When When `json:"when" jsonschema:"Which pull requests are described unasked"`
}

// When says which pull requests are described unasked.
type When string

const (
	DescribeEmpty  When = "empty" // those with no description of their own
	DescribeAlways When = "always"
	DescribeNever  When = "never"
)

var (
	efforts = []Effort{Standard, Thorough}
	whens   = []When{DescribeEmpty, DescribeAlways, DescribeNever}
)

// Review holds the settings under the key review.
type Review struct {
	Exclude      []Glob            `json:"exclude,omitempty" jsonschema:"Globs of files that are not read"`
	FailOn       Severity          `json:"fail_on" jsonschema:"The least severe finding that requests changes"`
	Effort       Effort            `json:"effort" jsonschema:"thorough adds focused passes"`
	Auto         bool              `json:"auto" jsonschema:"Review on open, on ready and on push"`
	Authors      Authors           `json:"authors"`
	Approve      bool              `json:"approve" jsonschema:"Post an approval or a request for changes, not a comment"`
	Instructions []PathInstruction `json:"instructions,omitempty" jsonschema:"Guidance for the reviewer, by path"`
	DailyTokens  int64             `json:"daily_tokens" jsonschema:"Most tokens in a day; 0 is no cap"`
}

// Defaults returns the settings of a repository without a settings file.
func Defaults() Settings {
	return Settings{
		Review: Review{FailOn: Major, Effort: Standard}, Describe: Describe{When: DescribeEmpty},
		Coding: Coding{Approval: ApproveOutside, Workspace: Overlay, Turns: 200, Minutes: 60},
	}
}

// Effort says how many passes a review makes.
type Effort string

const (
	Standard Effort = "standard"
	Thorough Effort = "thorough"
)

// PathInstruction is guidance for the files that match any of Paths, or for all files if Paths is empty.
type PathInstruction struct {
	Paths []Glob `json:"paths,omitempty"`
	Text  string `json:"text"`
}

// Authors names those without write access whose pull requests are reviewed automatically.
type Authors struct {
	Bots    []string `json:"bots,omitempty" jsonschema:"Bots that are reviewed automatically too"`
	Outside bool     `json:"outside" jsonschema:"Review people without write access automatically too"`
}

// Admits reports whether an author without write access gets automatic reviews. A bot must be named, with or
// without "[bot]" and in any letter case; Outside admits people only.
func (a Authors) Admits(login string, bot bool) bool {
	if !bot {
		return a.Outside
	}
	return slices.ContainsFunc(a.Bots, func(name string) bool { return botName(name) == botName(login) })
}

func botName(login string) string {
	return strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(login), "@"), "[bot]")
}
