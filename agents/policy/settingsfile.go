package policy

import (
	"fmt"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"everyline/digest"
)

const (
	settingsFile     digest.Path = ".github/everyline.yml"
	settingsFileLong digest.Path = ".github/everyline.yaml"
)

// SettingsError is a mistake in the settings file. Message may quote the file.
type SettingsError struct {
	File    digest.Path
	Line    int // from 1; 0 if the mistake is on no one line
	Message string
	Nearest string   // for an unknown key, the valid key most like it
	Allowed []string // for a value from a fixed set, that set
}

func (e *SettingsError) Error() string {
	text := fmt.Sprintf("%s: %s", e.File, e.Message)
	if e.Line > 0 {
		text = fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message)
	}
	if e.Nearest != "" {
		text += "; the nearest valid key is " + e.Nearest
	}
	if len(e.Allowed) > 0 {
		text += "; use one of: " + strings.Join(e.Allowed, ", ")
	}
	return text
}

func loadSettings(files texts) (Settings, error) {
	file := settingsFile
	if _, long := files[settingsFileLong]; long {
		if _, short := files[settingsFile]; short {
			return Settings{}, &SettingsError{File: settingsFileLong, Message: string(settingsFile) + " exists too; keep only one of them"}
		}
		file = settingsFileLong
	}
	settings := Defaults()
	if err := decode(files[file], settings.fields()); err != nil {
		err.File = file
		return Settings{}, err
	}
	return settings, nil
}

// fields binds each key of the file to its place in s.
func (s *Settings) fields() []field {
	r := &s.Review
	return []field{
		{key: "review", fields: []field{
			{key: "exclude", read: listOf(&r.Exclude, readGlob)},
			{key: "fail_on", read: oneOf(&r.FailOn, Severities()...)},
			{key: "effort", read: oneOf(&r.Effort, efforts...)},
			{key: "auto", read: readBool(&r.Auto)},
			{key: "authors", fields: []field{
				{key: "bots", read: listOf(&r.Authors.Bots, readLogin)},
				{key: "outside", read: readBool(&r.Authors.Outside)},
			}},
			{key: "approve", read: readBool(&r.Approve)},
			{key: "instructions", read: listOf(&r.Instructions, readInstruction)},
			{key: "daily_tokens", read: readCount(&r.DailyTokens)},
		}},
		{key: "describe", fields: []field{
			{key: "when", read: oneOf(&s.Describe.When, whens...)},
		}},
		{key: "coding", fields: s.Coding.fields()},
	}
}

func readGlob(glob *Glob) reader {
	return scalar("a glob", func(v value, text string) *SettingsError {
		if v.folded() {
			return v.errorf("%s: %q looks like several globs; start each line with \"- \"", v.key, text)
		}
		*glob = Glob(text)
		if err := glob.validate(); err != nil {
			return v.errorf("%s: %q %v", v.key, text, err)
		}
		return nil
	})
}

func readLogin(login *string) reader {
	return scalar("a login", func(v value, text string) *SettingsError {
		name := botName(text)
		if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return v.errorf("%s: %q is not a login; write one such as dependabot for each item", v.key, text)
		}
		*login = text
		return nil
	})
}

// readInstruction reads {paths, text}, or bare text that applies to all files.
func readInstruction(instruction *PathInstruction) reader {
	return func(v value) *SettingsError {
		read := readText(&instruction.Text)
		if _, ok := v.node.(ast.MapNode); ok {
			read = mapping([]field{{key: "paths", read: listOf(&instruction.Paths, readGlob)}, {key: "text", read: read}})
		}
		if err := read(v); err != nil {
			return err
		}
		if instruction.Text == "" {
			return v.errorf("%s: this item has no text", v.key)
		}
		return nil
	}
}
