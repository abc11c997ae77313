package main

import (
	"os/exec"
	"path"
	"strings"
	"testing"
)

// layers is the table in docs/architecture.md. A folder that is not listed is part of its parent.
var layers = map[string]int{
	"digest": 1, "prompts": 1, "executor": 1, "everyline": 1, "bot/browsertest": 1, "bot/clock": 1,
	"executor/gitrepo": 2, "ledger": 2,
	"ledger/redis": 3, "ledger/sqlite": 3, "agents/llm": 3, "agents/policy": 3, "agents/secrets": 3,
	"executor/sandbox": 3, "executor/snapshot": 3,
	"agents/report": 4, "agents/units": 5, "agents": 6,
	"agents/review": 7, "agents/ask": 7, "agents/describe": 7, "agents/coding": 7, "bot/github": 7, "bot/command": 7,
	"bot/render": 8, "bot/task": 9,
	"bot/runs": 10, "bot/eval": 10, "bot/demo": 10, "bot/setup": 10, "bot/doctor": 10,
	"bot/web": 11, "bot": 12, "cmd/everyline": 13,
}

func homeOf(importPath string) string {
	name := strings.TrimPrefix(importPath, "everyline/")
	for layers[name] == 0 && name != "." {
		name = path.Dir(name)
	}
	return name
}

func TestPackagesImportOnlyEarlierLayers(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "everyline/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		names := strings.Fields(line)
		from := homeOf(names[0])
		for _, imported := range names[1:] {
			to := homeOf(imported)
			switch store := to == "ledger/redis" || to == "ledger/sqlite"; {
			case imported == "os/exec" && from != "executor" && from != "executor/sandbox" && !strings.HasSuffix(names[0], "test") && !strings.HasSuffix(names[0], "standin"):
				t.Errorf("%s runs programs without the Executor", names[0])
			case !strings.HasPrefix(imported, "everyline/") || to == from:
			case layers[to] >= layers[from], store && from != "cmd/everyline", strings.HasPrefix(from, "agents") && strings.HasPrefix(to, "bot"):
				t.Errorf("%s imports %s", names[0], imported)
			}
		}
	}
}
