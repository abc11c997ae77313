package policy

import (
	"slices"
	"strings"
)

// Settings is the repository's settings file. The JSON names are the file's keys.
type Settings struct {
	Review Review `json:"review"`
}

// Review holds the settings under the key review.
type Review struct {
	Exclude      []Glob            `json:"exclude,omitempty"`
	FailOn       Severity          `json:"fail_on"` // the least severe finding that requests changes
	Effort       Effort            `json:"effort"`
	Auto         bool              `json:"auto"` // review on open, on ready and on push
	Authors      Authors           `json:"authors"`
	Approve      bool              `json:"approve"` // post APPROVE and REQUEST_CHANGES in place of COMMENT
	Instructions []PathInstruction `json:"instructions,omitempty"`
	DailyTokens  int64             `json:"daily_tokens"` // 0 means no cap
}

// Defaults returns the settings of a repository without a settings file.
func Defaults() Settings {
	return Settings{Review: Review{FailOn: Major, Effort: Standard}}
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
	Bots    []string `json:"bots,omitempty"`
	Outside bool     `json:"outside"`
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
