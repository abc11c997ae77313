package main

import (
	"slices"
	"strings"
	"testing"

	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
)

func TestReplayAsksNoModel(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, buggy)
	review := at(t, s.run(exitChanges, "review", "--json").stdout, "task")
	description := at(t, s.run(exitDone, "describe", "--json").stdout, "task")
	s.set("OPENAI_BASE_URL=", "EVERYLINE_MODEL=")
	out := s.run(exitDone, "runs", "replay", review, "--json").stdout
	holds(t, out, "b.world", "fixture", "b.outcome", "request_changes", "findings.both.len", "1", "b.spent", "0")
	holds(t, s.run(exitDone, "runs", "replay", at(t, out, "b.task"), "--json").stdout, "findings.both.len", "1")
	holds(t, s.run(exitDone, "runs", "replay", description, "--json").stdout, "b.outcome", "done", "b.summary", "Changes things.")

	s.run(exitDone, "runs", "gc", "--older-than", "0s")
	contains(t, s.run(exitUsage, "runs", "replay", review).stderr, "expired")
	contains(t, s.run(exitUsage, "runs", "replay", "none").stderr, "runs list")
	s.run(exitDone, "runs", "show", review)
	s.run(exitDone, "runs", "verify")
}

func TestABranchChangesOneThing(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, files{"bug.go": buggy["bug.go"], ".github/everyline.yml": "review: {exclude: [bug.go]}"})
	review := at(t, s.run(exitChanges, "review", "--json").stdout, "task")
	branch := func(from string, args ...string) (out string, asked []llmtest.Request) {
		before := len(s.model.Requests())
		out = s.run(exitDone, append([]string{"runs", "branch", from, "--json"}, args...)...).stdout
		return out, s.model.Requests()[before:]
	}
	out, asked := branch(review, "--model", "other", "--label", "a hunch")
	holds(t, out, "b.path.0.edge", "counterfactual", "b.path.0.changed.len", "1", "b.path.0.changed.0", "model", "b.branch.label", "a hunch", "findings.both.len", "1")
	if len(asked) == 0 {
		t.Error("the other model was not asked")
	}

	s.Write(files{"mine/unit.md": "\ufeffBe brief.\r\n"})
	out, asked = branch(review, "--prompts", "mine")
	holds(t, out, "b.path.0.changed.0", "prompts", "b.outcome", "approve", "findings.only_a.len", "1")
	if !slices.ContainsFunc(asked, func(r llmtest.Request) bool { return strings.HasPrefix(r.System, "Be brief.\n") }) {
		t.Error("the prompt was not used")
	}

	out, _ = branch(review, "--policy", "HEAD")
	holds(t, out, "b.path.0.changed.0", "policy", "b.outcome", "approve")
	out, asked = branch(at(t, out, "b.task"), "--without-tool", "search")
	holds(t, out, "b.path.0.changed.len", "1", "b.path.0.changed.0", "capabilities", "b.outcome", "approve")
	if slices.ContainsFunc(asked[0].Tools, func(tool llm.Tool) bool { return tool.Name == "search" }) {
		t.Error("the tool was offered")
	}
	contains(t, s.run(exitIncomplete, "runs", "branch", review, "--faults", "1,2,3,4,5,6,7,8").stdout, "only A  blocking", "B did not finish")
	before := len(s.model.Requests())
	holds(t, s.run(exitIncomplete, "runs", "branch", review, "--model", "other", "--budget", "10", "--json").stdout, "b.outcome", "refused")
	if len(s.model.Requests()) > before {
		t.Error("the branch went past its budget")
	}

	for want, args := range map[string][]string{
		"changes nothing": {"--model", "scripted"}, "no context item": {"--drop-context", "issue-1"}, "do without": {"--without-tool", "submit_findings"},
		"has none of": {"--prompts", "absent"}, "together": {"--model", "other", "--faults", "1"},
		"only coding has": {"--without-tool", "bash"}, "no earlier branch": {"--restore-context", "description"}, "above 0": {"--model", "other", "--budget", "0"},
	} {
		contains(t, s.run(exitUsage, append([]string{"runs", "branch", review}, args...)...).stderr, want)
	}
	s.set("EVERYLINE_MODEL_REASONING=high")
	contains(t, s.run(exitUsage, "runs", "branch", review, "--faults", "1").stderr, "model, faults")
	s.run(exitDone, "runs", "verify")
}

func TestMergeAndPromote(t *testing.T) {
	t.Parallel()
	s := newShell(t, files{".github/everyline.yml": "coding: {checks: 'true'}"}, nil)
	code := func(command string) string {
		s.codes(command)
		return at(t, s.run(exitDone, "code", "Do it", "--json").stdout, "task")
	}
	a, b, rival := code("echo a > a.txt"), code("echo b > b.txt"), code("echo other > a.txt")
	clash := s.run(exitIncomplete, "runs", "merge", a, rival, "--json").stdout
	holds(t, clash, "refusal.cause", "conflict", "refusal.paths.0", "a.txt")
	contains(t, s.run(exitDone, "runs", "show", at(t, clash, "task")).stdout, "different states", "a.txt")
	holds(t, s.run(exitDone, "runs", "tree", a, "--json").stdout, "branches.len", "1", "final", a)
	for _, wrong := range [][]string{{"merge", a, "none"}, {"merge", a, a}, {"merge", a, b, "--post"}, {"promote", "none"}} {
		s.run(exitUsage, append([]string{"runs"}, wrong...)...)
	}
	elsewhere := newShell(t, files{"other.txt": "x\n"}, nil)
	elsewhere.set(s.env...)
	contains(t, elsewhere.run(exitIncomplete, "runs", "merge", a, b).stdout, "this repository lacks")
	holds(t, s.run(exitDone, "runs", "merge", a, b, "--json").stdout, "world", "live", "changes.len", "2", "parents.len", "2", "checks.0.stale", "false")
	contains(t, s.run(exitIncomplete, "runs", "promote", a).stdout, "live already")

	s.codes("echo c > c.txt")
	fixture := at(t, s.run(exitDone, "runs", "branch", b, "--model", "other", "--json").stdout, "b.task")
	mixed := s.run(exitDone, "runs", "merge", a, fixture, "--json").stdout
	holds(t, mixed, "world", "fixture")
	contains(t, s.run(exitIncomplete, "apply", at(t, mixed, "candidate")).stdout, "no such candidate")
	promoted := s.run(exitDone, "runs", "promote", at(t, mixed, "candidate"), "--json").stdout
	s.run(exitDone, "apply", at(t, promoted, "candidate"))
	if got := s.read("a.txt") + s.read("b.txt") + s.read("c.txt"); got != "a\nc\n" {
		t.Errorf("the files hold %q", got)
	}
	s.Git("clean", "-qf")
	s.run(exitDone, "runs", "mark", fixture, "invalid")
	contains(t, s.run(exitIncomplete, "runs", "promote", at(t, mixed, "task")).stdout, "marked invalid")
	s.run(exitDone, "runs", "verify")
}
