package coding_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"everyline/agents/coding"
	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/digest"
)

func TestSevenFilesBecomeOneCandidate(t *testing.T) {
	f := newFixture(t, "coding:\n  checks: sh check.sh", files{
		".gitignore": ".cache/\n", "check.sh": "mkdir -p .cache; echo x > .cache/run; grep -q once count.py\n", "format.sh": "sed -i 's/ *$//' *.py\n",
		"count.py": "twice\n", "report.py": "old\n", "untidy.py": "x = 1  \n", "trial.py": "stable\n", "legacy.py": "unused\n",
		"config/app.yml": "retries: 1\n", "README.md": "See legacy.py.\n",
	})
	r := f.run(
		call("edit", args{"path": "count.py", "old": "twice", "new": "once"}),
		bash("echo experiment > trial.py; echo scrap > scrap.py"), check("grep -q stable trial.py"),
		call("revert", args{"path": "trial.py"}), call("revert", args{"path": "scrap.py"}),
		call("write", args{"path": "tests/test_count.py", "content": "assert once\n"}),
		bash("echo new > report.py; echo 'retries: 9' > config/app.yml; echo 'Counts once.' >> README.md"), bash("rm legacy.py"),
		bash("sh format.sh"), check("sh check.sh"), call("diff_digest", args{}),
		submit("Mends `count.py` and report.py, drops legacy.py, and adds tests/test_count.py and a line of README.md."))

	f.equal("status", r.Status, coding.Ready)
	f.equal("changes", changes(r), "modified README.md, modified config/app.yml, modified count.py, deleted legacy.py, modified report.py, added tests/test_count.py, modified untidy.py")
	f.equal("unmentioned", r.Unmentioned, []string{"untidy.py", "config/app.yml"})
	f.equal("excluded", []any{len(r.Excluded), r.Excluded[0].Path, r.Excluded[0].Reason}, []any{1, ".cache", "ignored"})
	f.equal("checks", checks(r), "sh check.sh: passed true, stale false; grep -q stable trial.py: passed false, stale true")
	f.equal("validation", len(r.Description.Validation.Checks), 2)
	f.equal("references", r.Deletions[0].References, "[{README.md 1}]")
	f.contains(f.told(11), "7 files changed")
	for path, cause := range map[digest.Path]string{"untidy.py": "sh format.sh", "legacy.py": "rm legacy.py", "count.py": "edit count.py"} {
		f.equal("cause of "+path.String(), r.Changes[slices.IndexFunc(r.Changes, func(c coding.Change) bool { return c.Path == path })].Cause, cause)
	}
	f.contains(changes(coding.Result{Snapshot: f.saved[0]}), "trial.py", "scrap.py")
	left, _ := os.ReadDir(f.Dir + "/workspaces")
	f.equal("workspaces left", len(left), 0)
}

func TestTools(t *testing.T) {
	f := newFixture(t, "", files{"dos.txt": "a\r\nb\r\nb\r\n", "dir/kept.txt": "kept\n", ".gitignore": "*.log\n"})
	steps := []struct {
		answer llmtest.Answer
		want   string
	}{
		{call("edit", args{"path": "dos.txt", "old": "b", "new": "c"}), "there 2 times"},
		{call("edit", args{"path": "/workspace/dos.txt", "old": "a\nb", "new": "x\ny"}), "Done."},
		{call("edit", args{"path": "dos.txt", "old": "absent", "new": ""}), "not in the file"},
		{call("edit", args{"path": "nowhere", "old": "a", "new": ""}), "No such file"},
		{call("write", args{"path": "../out", "content": ""}), "outside the workspace"},
		{call("write", args{"path": "-$(x) y.log", "content": ""}), "left out of the change"},
		{bash("git status --short && git log --oneline | wc -l && git diff --stat"), " M dos.txt\n1\n dos.txt | 4"},
		{bash("rm -r dir; echo now > dir"), "[exit status 0]"},
		{call("revert", args{"path": "dir"}), "Reverted 2 files."},
		{call("revert", args{"path": "dir"}), "nothing has changed"},
		{call("search", args{"pattern": "^y"}), "### dos.txt\n2 y"},
		{call("review_read", args{"path": "dir/kept.txt"}), "1 kept"},
		{bash("seq 100000; exit 3"), "left out]"},
		{call("bash", args{"command": "echo begun; sleep 100", "timeout_seconds": 1}), "begun\n[stopped at its time limit]"},
		{check("echo more >> dir/kept.txt"), "stale"},
		{llmtest.Answer{Calls: slices.Concat(bash("touch never").Calls, submit("").Calls)}, "none of these calls ran"},
		{llmtest.Answer{Calls: slices.Concat(bash("cat late").Calls, bash("echo > late").Calls)}, "No such file"},
	}
	var answers []llmtest.Answer
	for _, step := range steps {
		answers = append(answers, step.answer)
	}
	r := f.run(append(answers, submit(""))...)
	for i, step := range steps {
		f.contains(f.told(i+1), step.want)
	}
	f.equal("changes", changes(r), "modified dir/kept.txt, modified dos.txt, added late")
	f.equal("line ends", f.content(r, "dos.txt"), "x\r\ny\r\nb\r\n")
}

func TestRequiredChecksSeeOnlyTheCandidate(t *testing.T) {
	for _, workspace := range []string{"overlay", "copy"} {
		t.Run(workspace, func(t *testing.T) {
			f := newFixture(t, "coding:\n  workspace: "+workspace+"\n  setup: echo tool > installed\n  checks: [test -f helper.log, rm new.txt, test -f new.txt -a -f installed]",
				files{".gitignore": "*.log\n", "go.sum": "old\n", "dir/a": "a\n"})
			r := f.run(bash("touch helper.log; echo new > new.txt; echo new > go.sum; mv dir moved"), check("test -f helper.log"), submit(""))
			f.equal("checks", checks(r), "test -f helper.log: passed false, stale false; rm new.txt: passed true, stale false; test -f new.txt -a -f installed: passed true, stale false")
			f.equal("result", []any{r.Status, r.Failing(), changes(r)}, []any{coding.Ready, true, "deleted dir/a, modified go.sum, added moved/a, added new.txt"})
			f.equal("environment", []any{len(r.EnvironmentChanges), r.EnvironmentChanges[0].Name}, []any{1, "go.sum"})
			f.contains(f.told(3), `run_check with "rm new.txt"`)
		})
	}
}

func TestAScriptFailsIfAnyPartOfItDoes(t *testing.T) {
	f := newFixture(t, "coding:\n  checks: \"false\\ntrue\"", nil)
	f.equal("checks", checks(f.run(bash("touch a"), check("false | cat"), submit(""))), "false\ntrue: passed false, stale false; false | cat: passed false, stale false")
}

func TestARunThatFailsIsStillMeasured(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		then     llmtest.Answer
		prepare  func(*fixture)
		want     string
	}{
		"the model dies": {"", llmtest.Answer{Status: http.StatusUnauthorized}, nil, "the model failed"},
		"only prose":     {"", llmtest.Answer{Text: "Done!"}, nil, "no valid submission"},
		"out of turns":   {"coding: {turns: 3}", bash("true"), nil, "out of turns"},
		"out of memory":  {"", bash("head -c 600M /dev/zero | tail | sleep 60"), func(f *fixture) { f.Limits.Memory = 128 << 20 }, "memory"},
		"a full ledger":  {"", submit(""), func(f *fixture) { f.full = &digest.Refusal{Message: "no room"} }, "no room"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.settings, nil)
			if c.prepare != nil {
				c.prepare(f)
			}
			r := f.run(bash("echo half > half.txt"), c.then)
			f.equal("result", []any{r.Status, changes(r)}, []any{coding.Incomplete, "added half.txt"})
			f.contains(fmt.Sprint(r.Failure), c.want)
		})
	}
}

func TestACandidateTooLargeToReadIsKept(t *testing.T) {
	f := newFixture(t, "", nil)
	r := f.run(bash(fmt.Sprintf("yes '' | head -n %d > lines", digest.MostLines+1)), submit("Adds lines."))
	f.equal("result", []any{r.Status, changes(r), r.ID}, []any{coding.Incomplete, "added lines", r.Snapshot.ID()})
	f.contains(r.Failure.Message, "3,000,001 of them in lines")
}

func TestARateLimitSavesTheWork(t *testing.T) {
	f := newFixture(t, "", nil)
	_, err := f.try(t.Context(), bash("echo half > half.txt"), llmtest.Answer{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"600"}}})
	if _, limited := errors.AsType[*llm.RateLimitError](err); !limited || len(f.saved) != 1 || f.saved[0].Target() != f.turns[0].Leaves {
		t.Errorf("%v, with %d states saved", err, len(f.saved))
	}
}

func TestALongConversationIsCompacted(t *testing.T) {
	f := newFixture(t, "", nil)
	f.window = 16_000
	var answers []llmtest.Answer
	for i := range 25 {
		answers = append(answers, bash(fmt.Sprintf("seq -f 'step%d line %%g' 300; touch f%[1]d", i)))
	}
	r := f.run(append(answers, submit(""))...)
	f.equal("result", []any{r.Status, len(r.Changes)}, []any{coding.Ready, 25})
	for _, request := range f.asked {
		if size := llm.Estimate(request.Text()); size > f.window {
			t.Fatalf("a request of %d tokens", size)
		}
	}
	f.contains(f.asked[25].Text(), "Do the thing.", "touch f3", "step24 line 1\n")
}

func TestSecrets(t *testing.T) {
	f := newFixture(t, "", nil)
	token := "ghp_" + strings.Repeat("aB3dE6gH9", 2) + "Zy8Xw7Vu6Ts5Rq4Po3"
	r := f.run(bash("echo "+token+" > a.txt"), check("cat a.txt; false"), submit("It uses "+ownSecret+"."))
	f.equal("status", []any{r.Status, len(r.Hits)}, []any{coding.Quarantined, 2})
	if text := fmt.Sprintf("%+v", r); strings.Contains(text, token) || strings.Contains(text, ownSecret) {
		t.Errorf("the result holds a secret: %s", text)
	}
	f.equal("releasing ours", r.Release(r.Hits[1].ID) != nil, true)
	f.equal("releasing theirs", []any{r.Release(r.Hits[0].ID), r.Status}, []any{nil, coding.Quarantined})

	r = f.run(bash("echo "+token+" > a.txt; touch b.txt"), submit(""))
	f.equal("released", []any{r.Release(r.Hits[0].ID), r.Status}, []any{nil, coding.Ready})
	smaller, _ := f.Base.Revert(r.Snapshot, "b.txt")
	child, err := f.Derive(t.Context(), smaller, r)
	f.equal("its descendant", []any{err, child.Status, child.Parents}, []any{nil, coding.Quarantined, []any{r.ID}})
}

func TestAFailedSetupIsRefused(t *testing.T) {
	f := newFixture(t, "coding:\n  setup: \"echo no such package; false\\ntrue\"", nil)
	_, err := f.try(t.Context(), submit(""))
	if refusal, ok := errors.AsType[*digest.Refusal](err); !ok || !strings.Contains(refusal.Output, "no such package") || len(f.asked) > 0 {
		t.Errorf("got %v after %d requests", err, len(f.asked))
	}
}
