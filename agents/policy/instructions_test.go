package policy

import (
	"fmt"
	"slices"
	"testing"

	"everyline/digest"
)

func TestInstructions(t *testing.T) {
	for _, c := range []struct {
		name  string
		files texts
		want  []Instruction
	}{
		{"none", texts{"AGENTS.md": " \n", "c/AGENTS.md": "elsewhere"}, nil},
		{"outermost first, then settings", texts{
			"a/x/CLAUDE.md": "deep", "b/AGENTS.md": "b", "a/AGENTS.md": "a", "CLAUDE.md": "claude", "AGENTS.md": "agents",
			settingsFile: "review:\n  instructions:\n  - {paths: ['*.sql', b/], text: matched}\n  - {paths: c/, text: other}\n  - always",
		}, []Instruction{
			{"AGENTS.md", ".", "agents"}, {"CLAUDE.md", ".", "claude"}, {"a/AGENTS.md", "a", "a"}, {"a/x/CLAUDE.md", "a/x", "deep"},
			{"b/AGENTS.md", "b", "b"}, {"review.instructions", "*.sql, b/", "matched"}, {"review.instructions", ".", "always"},
		}},
		{"a copy saved another way", texts{"AGENTS.md": "one\ntwo\n", "CLAUDE.md": "\ufeffone\r\ntwo", "b/AGENTS.md": "one\ntwo"},
			[]Instruction{{"AGENTS.md", ".", "one\ntwo"}}},
		{"only an import", texts{"AGENTS.md": "rules", "CLAUDE.md": "@AGENTS.md\n"}, []Instruction{{"AGENTS.md", ".", "rules"}}},
		{"one text keeps all its scopes", texts{"a/AGENTS.md": "@../go.md", "a/x/AGENTS.md": "go", "b/AGENTS.md": "@../go.md", "go.md": "go"},
			[]Instruction{{"go.md", "a, b", "go"}}},
		{"a cycle", texts{"AGENTS.md": "top\n@./d/one.md", "d/one.md": "one\n@two.md", "d/two.md": "two\n@../AGENTS.md"},
			[]Instruction{{"AGENTS.md", ".", "top"}, {"d/one.md", ".", "one"}, {"d/two.md", ".", "two"}}},
		{"not imports", texts{"AGENTS.md": "@someone\n@../x.md\n@/x.md\n```\n@x.md\n```", "x.md": "x"},
			[]Instruction{{"AGENTS.md", ".", "@someone\n@../x.md\n@/x.md\n```\n@x.md\n```"}}},
	} {
		paths := []digest.Path{"b/f.go", "a/x/f.go"}
		if got := load(t, c.files, paths...).Instructions(paths); !slices.Equal(got, c.want) {
			t.Errorf("%s\n got %q\nwant %q", c.name, got, c.want)
		}
	}
}

func TestImportsAreBounded(t *testing.T) {
	deep, wide := texts{"AGENTS.md": "@0.md"}, texts{}
	for i := range 2 * maxImports {
		name := digest.Path(fmt.Sprintf("%d.md", i))
		deep[name], wide[name] = fmt.Sprintf("%d\n@%d.md", i, i+1), string(name)
		wide["AGENTS.md"] += "@" + string(name) + "\n"
	}
	if got := load(t, deep).Instructions(nil); len(got) != maxImportDepth {
		t.Errorf("followed %d levels", len(got))
	}
	if got := load(t, wide).Instructions(nil); len(got) != 1+maxImports {
		t.Errorf("returned %d files", len(got))
	}
}
