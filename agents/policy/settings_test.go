package policy

import (
	_ "embed"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"everyline/executor/gitrepo/gitrules"

	"golang.org/x/text/encoding/unicode"
)

//go:embed testdata/everyline.yml
var sample string

func TestSettingsHoweverSaved(t *testing.T) {
	want := Settings{Coding: Coding{
		Setup: []string{"npm ci"}, Services: []string{"redis-server"}, Checks: []string{"npm test", "cd web\nnpm run lint"}, Approval: ApproveNever, Signed: true,
		Deliver: []Glob{"dist/schema.json"}, Evidence: []Glob{"coverage/"}, Discard: []Glob{"*.tmp"}, Workspace: Copy, Turns: 50, Minutes: 10,
	}, Describe: Describe{DescribeNever}, Review: Review{
		Exclude: []Glob{"vendor/", "*.pb.go"}, FailOn: Minor, Effort: Thorough, Auto: true, Approve: true, DailyTokens: 2_000_000,
		Authors:      Authors{Bots: []string{"dependabot", "renovate"}, Outside: true},
		Instructions: []PathInstruction{{[]Glob{"migrations/"}, "Every migration must be reversible.\nAsk Zoë's team about locks."}},
	}}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(sample, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	asJSON, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	for name, files := range map[string]texts{
		"clean":      {settingsFile: sample},
		".yaml":      {settingsFileLong: sample},
		"BOM":        {settingsFile: "\ufeff" + sample},
		"UTF-16":     {settingsFile: wide},
		"markers":    {settingsFile: "%YAML 1.2\n---\n" + sample + "...\n"},
		"last ---":   {settingsFile: "# note\n---\n" + sample + "---\n"},
		"spelling":   {settingsFile: strings.NewReplacer("true", "Yes", "minor", "'Minor'", "auto", `"auto"`).Replace(sample)},
		"alias":      {settingsFile: strings.NewReplacer("auto: true", "auto: &on true", "approve: true", "approve: *on").Replace(sample)},
		"JSON names": {settingsFile: string(asJSON)},
	} {
		if got := load(t, files).Settings; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestNoSettingsMeansDefaults(t *testing.T) {
	for _, text := range []string{"", "\ufeff", "\r\n", "# only\r\n# comments", "# caf\xe9", "---\n", "{}", "review:\n  # auto: true\n", "review:\n  exclude:\n  authors:\n"} {
		if got := load(t, texts{settingsFile: text}).Settings; !reflect.DeepEqual(got, Settings{Coding: Defaults().Coding, Describe: Defaults().Describe, Review: Review{FailOn: Major, Effort: Standard}}) {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}

var mistakes = map[string]string{
	"reviews: {}":                                    `:1: unknown key "reviews"; the nearest valid key is review`,
	"# a\r\nreview:\r\n\r\n  failOn: nit":            `:4: unknown key "review.failOn"; the nearest valid key is review.fail_on`,
	"review:\nexclude: a":                            `:2: unknown key "exclude"; the nearest valid key is review.exclude`,
	"review.auto: true":                              `as a nested key); the nearest valid key is review.auto`,
	"review:\n  instructions:\n  - path: a":          `:3: unknown key "review.instructions.path"; the nearest valid key is review.instructions.paths`,
	"review:\n  instructions:\n  - paths: a":         `:3: review.instructions: this item has no text`,
	"review:\n  auto: true\n  auto: false":           `:3: review.auto is already set on line 2`,
	"review: {}\n---\nreview: {}":                    `:3: a second YAML document`,
	"review: {}\n---\n---\nreview: {}":               `:4: a second YAML document`,
	"review:\n  fail_on: high":                       `:2: review.fail_on cannot be "high"; use one of: blocking, major, minor, nit`,
	"review:\n  fail_on:\n  auto: true":              `:2: review.fail_on has no value`,
	"review:\n  effort: [thorough]":                  `:2: review.effort must be one of standard, thorough, not a sequence`,
	"review:\n  auto: 1":                             `:2: review.auto cannot be "1"; use one of: true, false`,
	"review:\n  daily_tokens: -1":                    `:2: review.daily_tokens cannot be "-1"`,
	"review:\n  daily_tokens: 1.000":                 `:2: review.daily_tokens cannot be "1.000"`,
	"review:\n  authors: [a]":                        `:2: review.authors must hold lines of the form "key: value", with keys such as bots`,
	"review:\n  authors:\n    bots: a, b":            `:3: review.authors.bots: "a, b" is not a login`,
	"review:\n  exclude:\n  - a\n  - 'b['":           `:4: review.exclude: "b[" is not a valid glob`,
	"review:\n  exclude:\n  - a\n  -\n  - b":         `:4: review.exclude has no value`,
	"review:\n  exclude:\n  - *.pb.go":               `:3: review.exclude: YAML reads "*.pb.go" as an alias; put a value`,
	"review:\n  exclude:\n  - **/gen/**":             `in quotes`,
	"review:\n  exclude:\n  - {a,b}/c":               `in quotes`,
	"review:\n  exclude:\n  - '!a'":                  `:3: review.exclude: "!a" is negated`,
	"review:\n  exclude:\n  - !a\n  - b":             `:3: "!a": neither YAML tags nor negated globs`,
	"review:\n  exclude: |\n    a\n    b":            `looks like several globs`,
	"review:\n  exclude:\n    a\n    b":              `looks like several globs`,
	"review:\n  exclude: caf\xe9":                    `:2: review.exclude is not valid UTF-8`,
	"review:\n\tauto: true":                          `:2: not valid YAML`,
	"review:\n  exclude: [a":                         `:2: not valid YAML`,
	"r\x00e\x00":                                     `:1: this is not text`,
	"---\n---\nreview: {}":                           `:3: a second YAML document`,
	"review:\n  auto: true\n  effort:\u00a0thorough": `no-break space`,
	"just words":                                     `:1: the file must hold lines`,
}

func TestSettingsMistakes(t *testing.T) {
	for text, want := range mistakes {
		_, err := Load(t.Context(), &memoryTree{files: texts{settingsFile: text}}, nil)
		var mistake *SettingsError
		if !errors.As(err, &mistake) || mistake.File != settingsFile || !strings.Contains(err.Error(), want) {
			t.Errorf("%q\n got %v\nwant %s", text, err, want)
		}
	}
	if _, err := loadSettings(texts{settingsFile: "", settingsFileLong: ""}); err == nil {
		t.Error("two settings files are accepted")
	}
}

func TestSettingsPastTheLimits(t *testing.T) {
	globs := "review:\n  exclude: &a [" + strings.Repeat("a,", 1000) + "a]\n"
	for text, want := range map[string]string{
		"review: " + strings.Repeat("[", 30_000):                                                  ":1: lists and keys are nested more than 32 deep",
		"review:\n  exclude:\n  " + strings.Repeat("- ? ", 9_000):                                 ":3: lists and keys are nested",
		strings.Repeat("a:\n", 21_000):                                                            ":2001: the file has more than 2000 keys",
		strings.Repeat("k", 30_000) + ": [" + strings.Repeat("a,", 17_000) + "]":                  ":1: YAML reads the long text",
		strings.Repeat("# a comment\n", 6_000):                                                    "the file is longer than 64 KiB",
		globs + "  instructions: [&b {text: x, paths: *a}" + strings.Repeat(",*b", 6_000) + "]\n": "with its aliases written out, the file is longer",
	} {
		if _, err := loadSettings(texts{settingsFile: text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
	long := load(t, texts{settingsFile: "review:\n  exclude:\n" + strings.Repeat("  - some/generated/folder/\n", 2_000)})
	if got := len(long.Settings.Review.Exclude); got != 2_000 {
		t.Errorf("%d globs of a long list", got)
	}
	marked := &memoryTree{files: texts{attributesFile: strings.Repeat("a linguist-generated\n", gitrules.MostRules+1)}}
	if _, err := Load(t.Context(), marked, nil); err == nil || !strings.Contains(err.Error(), ".gitattributes: more than 20000 lines") {
		t.Errorf("too many attributes: %v", err)
	}
}

// FuzzSettings holds that a mistake is on a line of the file, and that what is accepted means the same once written again.
func FuzzSettings(f *testing.F) {
	f.Add(sample)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Load(t.Context(), &memoryTree{files: texts{settingsFile: text}}, nil)
		if err != nil {
			mistake, ok := errors.AsType[*SettingsError](err)
			if !ok || mistake.Line > 1+strings.Count(text, "\n")+strings.Count(text, "\r") {
				t.Fatalf("%q gives %v", text, err)
			}
			return
		}
		written, _ := json.Marshal(p.Settings)
		again, err := loadSettings(texts{settingsFile: string(written)})
		if len(written) <= maxSettings && (err != nil || !reflect.DeepEqual(again, p.Settings)) {
			t.Fatalf("%q means %s, which gives %+v, %v", text, written, again, err)
		}
	})
}

func TestAdmits(t *testing.T) {
	named, open := Authors{Bots: []string{"Dependabot", "renovate[bot]"}}, Authors{Outside: true}
	if !named.Admits("dependabot[bot]", true) || !named.Admits("Renovate", true) || !open.Admits("someone", false) {
		t.Error("an admitted author is refused")
	}
	if named.Admits("dependabot", false) || named.Admits("other[bot]", true) || open.Admits("other[bot]", true) {
		t.Error("a person passes for a bot, or an unnamed bot is admitted")
	}
}

func TestAtLeast(t *testing.T) {
	if !Blocking.AtLeast(Major) || !Major.AtLeast(Major) || Minor.AtLeast(Major) || Severity("high").AtLeast(Nit) || Blocking.AtLeast("") {
		t.Error("severities are out of order")
	}
}
