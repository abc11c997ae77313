package main

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/google/jsonschema-go/jsonschema"

	"everyline/agents/policy"
)

var project = os.DirFS("../..")

// manual returns the README and the pages under docs, by path.
func manual(t *testing.T) map[string]string {
	pages := map[string]string{}
	names, _ := fs.Glob(project, "docs/*.md")
	for _, name := range append(names, "README.md") {
		pages[name] = projectFile(t, name)
	}
	return pages
}

// captured returns the set of what a pattern's last group matches in the texts.
func captured(pattern string, texts ...string) map[string]bool {
	found := map[string]bool{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		found[match[len(match)-1]] = true
	}
	return found
}

func agree(t *testing.T, what string, code, docs map[string]bool) {
	t.Helper()
	if len(code) == 0 {
		t.Errorf("no %s was found in the code", what)
	}
	for name := range code {
		if !docs[name] {
			t.Errorf("the manual lacks the %s %s", what, name)
		}
	}
	for name := range docs {
		if !code[name] {
			t.Errorf("the manual has the %s %s, and the code does not", what, name)
		}
	}
}

func TestTheManualHasEveryCommandWithItsFlags(t *testing.T) {
	t.Parallel()
	code, docs := map[string]bool{}, map[string]bool{}
	for _, command := range newParser().Model.Leaves(true) {
		code[command.Path()] = true
		for _, flag := range slices.DeleteFunc(slices.Clone(command.Flags), func(f *kong.Flag) bool { return f.Hidden }) {
			code[command.Path()+" --"+flag.Name] = true
		}
	}
	_, table, _ := strings.Cut(projectFile(t, "docs/commands.md"), "| Command |")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z ]*[a-z])[ `].*").FindAllStringSubmatch(table, -1) {
		docs[row[1]] = true
		for flag := range captured(`--[a-z][a-z-]*`, row[0]) {
			docs[row[1]+" "+flag] = true
		}
	}
	agree(t, "command", code, docs)
}

func TestTheManualsExamplesParse(t *testing.T) {
	t.Parallel()
	examples := 0
	for _, page := range manual(t) {
		for block := range captured("(?s)```sh\n(.*?)```", page) {
			examples += parseExamples(t, block)
		}
	}
	if examples == 0 {
		t.Error("no example was found")
	}
}

func TestTheManualHasEveryVariable(t *testing.T) {
	t.Parallel()
	var sources []string
	if err := fs.WalkDir(project, ".", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".go" && (!strings.HasSuffix(name, "_test.go") || path.Base(name) != "manual_test.go" && strings.Contains(projectFile(t, name), `Getenv("EVERYLINE_TEST_`)) {
			sources = append(sources, projectFile(t, name))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	agree(t, "variable", captured(`"(EVERYLINE_[A-Z_]*[A-Z])"`, sources...), captured(`EVERYLINE_[A-Z_]*[A-Z]`, slices.Collect(maps.Values(manual(t)))...))
}

func TestTheManualHasEverySetting(t *testing.T) {
	t.Parallel()
	schema, err := policy.Schema()
	if err != nil {
		t.Fatal(err)
	}
	code := map[string]bool{}
	var walk func(string, *jsonschema.Schema)
	walk = func(key string, s *jsonschema.Schema) {
		if len(s.Properties) == 0 {
			code[key[1:]] = true
		}
		for name, child := range s.Properties {
			walk(key+"."+name, child)
		}
	}
	walk("", schema)
	keys := captured("(?m)^\\| ([^|]*) \\|", projectFile(t, "docs/settings.md"))
	agree(t, "setting", code, captured("`((?:review|describe|coding)\\.[a-z_.]+)`", slices.Collect(maps.Keys(keys))...))
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	for name, page := range pages {
		for link := range captured(`\]\(([^):]+)\)`, page) {
			file, anchor, _ := strings.Cut(link, "#")
			if file = path.Join(path.Dir(name), file); strings.HasPrefix(link, "#") {
				file = name
			}
			headings := strings.ToLower(regexp.MustCompile(`[^\w\n #-]`).ReplaceAllString(pages[file], ""))
			if _, err := fs.Stat(project, file); err != nil || anchor != "" && !strings.Contains(strings.ReplaceAll(headings, " ", "-"), "#-"+anchor+"\n") {
				t.Errorf("%s links to %s", name, link)
			}
		}
		if name != "README.md" && !strings.Contains(pages["README.md"], "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
}
