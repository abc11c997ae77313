package prompts

import (
	"encoding/json"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestReviewPromptsKeepTheirDiscipline(t *testing.T) {
	steps := regexp.MustCompile(`(?is)orient\b.*\bdigest.*gather once.*analyse once`)
	for name, text := range map[string]string{"unit": Unit, "whole": Whole} {
		if !steps.MatchString(text) {
			t.Errorf("%s does not orient with the digest, gather once and analyse once, in that order", name)
		}
	}
	if !regexp.MustCompile(`(?i)CI owns.*tests.*build`).MatchString(Ground) {
		t.Error("the ground rules do not leave tests and builds to CI")
	}
}

func TestNoPromptAsksForARunOrItsResult(t *testing.T) {
	asks := regexp.MustCompile(`(?i)pass(/| or )fail|commands (you )?(run|ran)|\brun the (tests|build)|\b(npm|go|make) test\b`)
	texts := []string{Unit, Whole, Verify, Ask, Findings, Ground}
	names, _ := fs.Glob(files, "*/*.md")
	for _, name := range names {
		text, _ := files.ReadFile(name)
		texts = append(texts, string(text))
	}
	for _, text := range texts {
		if found := asks.FindString(text); found != "" {
			t.Errorf("%q in: %s", found, text)
		}
	}
}

func TestToolsAreDescribedObjects(t *testing.T) {
	names, _ := fs.Glob(files, "tools/*.json")
	if len(names) == 0 || Tool("absent") != nil {
		t.Fatalf("tools: %v", names)
	}
	for _, name := range names {
		var schema struct {
			Description, Type string
			Properties        map[string]json.RawMessage
			Required          []string
		}
		err := json.Unmarshal(Tool(strings.TrimSuffix(strings.TrimPrefix(name, "tools/"), ".json")), &schema)
		undefined := slices.ContainsFunc(schema.Required, func(property string) bool { return schema.Properties[property] == nil })
		if err != nil || schema.Description == "" || schema.Type != "object" || undefined {
			t.Errorf("%s: %v, %+v", name, err, schema)
		}
	}
}

func TestFocusesAndChecklists(t *testing.T) {
	var names []string
	for _, focus := range Focuses() {
		if focus.Text != "" {
			names = append(names, focus.Name)
		}
	}
	if want := []string{"concurrency", "contracts", "correctness", "error-paths", "security"}; !slices.Equal(names, want) {
		t.Errorf("focuses: %v, want %v", names, want)
	}
	for risk := range strings.FieldsSeq("migration auth infrastructure agent_instructions lockfile deletion executable symlink") {
		if Checklist(risk) == "" {
			t.Errorf("no checklist for %s", risk)
		}
	}
}
