package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"everyline/bot/github/standin"
	"everyline/ledger/ledgertest"
)

func TestDigest(t *testing.T) {
	t.Parallel()
	s := newShell(t, files{"old.txt": "a\nb\n"}, files{"old.txt": "a\n", "db/migrations/1.sql": "x\ny\n"})
	contains(t, s.run(exitDone, "digest").stdout, "2 files changed, +2 -1", "Risky files:\n  db/migrations/1.sql: migration")
	holds(t, s.run(exitDone, "digest", "--json").stdout, "complete", "true", "base", "main", "range.head", s.Git("rev-parse", "HEAD"),
		"totals.files", "2", "files.0.path", "db/migrations/1.sql", "files.0.status", "added", "files.1.risks.len", "0")
	contains(t, s.run(exitDone, "digest", "--base", "HEAD").stdout, "no changes")
}

func TestReviewEndsWithItsVerdict(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, files{"fine.go": "var y = 1\n"})
	contains(t, s.run(exitDone, "review").stdout, "Approved: no findings", "Read 1 of 1 file")

	s.Commit(buggy)
	out := s.run(exitChanges, "review").stdout
	if contains(t, out, "blocking bug.go:1", "Changes requested"); strings.Contains(out, "\x1b") {
		t.Errorf("the model's escape sequence reached the terminal: %q", out)
	}

	s.Commit(files{"other.go": "// unreadable\n"})
	holds(t, s.run(exitIncomplete, "review", "--json").stdout, "verdict", "<nil>", "refusal.cause", "model", "files.0.disposition", "unread")
	holds(t, s.run(exitIncomplete, "review", "--sarif", "-").stdout, "runs.0.invocations.0.executionSuccessful", "false")
}

func TestReviewsAreKeptAndReused(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"sqlite", "redis"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			s := newShell(t, nil, buggy)
			if store == "redis" {
				s.set("REDIS_URL=" + ledgertest.RedisURL(t))
			}
			s.set("EVERYLINE_PRICE_INPUT=1000", "EVERYLINE_PRICE_OUTPUT=1000")
			first := s.run(exitChanges, "review", "--json").stdout
			holds(t, first, "usage.requests", "3", "usage.reused", "0")
			s.Git("commit", "--amend", "--message", "other words", "--date", "2020-01-01T00:00:00")
			holds(t, s.run(exitChanges, "review", "--json").stdout, "usage.requests", "0", "usage.reused", "1", "usage.cost_usd", "0", "findings.0.id", at(t, first, "findings.0.id"))
			holds(t, s.run(exitChanges, "review", "--json", "--fresh").stdout, "usage.requests", "3")

			id := at(t, first, "task")
			holds(t, s.run(exitDone, "runs", "list", "--json").stdout, "len", "3", "2.task", id)
			holds(t, s.run(exitDone, "runs", "show", id, "--json").stdout, "receipts.len", "3", "digests.0.totals.files", "1", "review.verdict", "request_changes")
			contains(t, s.run(exitDone, "runs", "show", id).stdout, "canonical", "whole change", "Changes requested", "$")
		})
	}
}

func TestReviewOfUncommittedWork(t *testing.T) {
	t.Parallel()
	s := newShell(t, files{".gitignore": "*.log\n"}, nil)
	s.Write(files{"staged.go": "var y = 1\n", "ignored.log": "unreadable\n"})
	s.Git("add", "staged.go")
	s.Write(buggy)
	before := s.Git("status", "--porcelain")
	holds(t, s.run(exitDone, "review", "--staged", "--json").stdout, "files.len", "1", "files.0.path", "staged.go")

	sarif := filepath.Join(t.TempDir(), "out.sarif")
	holds(t, s.run(exitChanges, "review", "--uncommitted", "--json", "--sarif", sarif).stdout, "files.len", "2")
	written, _ := os.ReadFile(sarif)
	holds(t, string(written), "runs.0.results.0.level", "error", "runs.0.results.0.locations.0.physicalLocation.region.startLine", "1")
	if after := s.Git("status", "--porcelain"); after != before {
		t.Errorf("the status went from %q to %q", before, after)
	}
}

func TestPreviewAndBudgetNeedNoModel(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, files{"main.go": "var y = 1\n", "vendor/lib.go": strings.Repeat("var vendored = 1\n", 500)})
	s.set("EVERYLINE_BUDGET_TOKENS=1000")
	contains(t, s.run(exitIncomplete, "review").stdout, "EVERYLINE_BUDGET_TOKENS", "exclude:", "vendor/**")
	s.set("EVERYLINE_MODEL=", "EVERYLINE_BUDGET_TOKENS=")
	contains(t, s.run(exitDone, "review", "--preview").stdout, "Would read 2 of 2 files", "vendor/**")
	if n := len(s.model.Requests()); n > 0 {
		t.Errorf("%d requests were made", n)
	}
}

// onGitHub puts the shell's change on a local GitHub, as pull request 1 of a repository that it has as its origin.
func (s *shell) onGitHub() *standin.Repo {
	s.t.Helper()
	hub, err := standin.Start(s.t.TempDir())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = hub.Close() })
	repo, err := hub.NewRepo("example/shop")
	if err == nil {
		err = repo.Import(s.Dir)
	}
	if err == nil {
		_, err = repo.OpenPull("change", "main", "A change", "", standin.Author)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	s.Git("remote", "add", "origin", hub.Endpoints().Remote(repo.Name()))
	s.set("GITHUB_SERVER_URL="+hub.Endpoints().Server, "GH_TOKEN="+hub.Token(standin.Maintainer))
	return repo
}

func TestNothingIsPostedWithoutPost(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, buggy)
	repo := s.onGitHub()
	contains(t, s.run(exitChanges, "review", "1").stdout, "GitHub counts 1 file")
	if reviews, statuses := repo.Reviews(1), repo.Statuses(repo.Tip("change")); len(reviews)+len(statuses) > 0 {
		t.Fatalf("posted %v and %v", reviews, statuses)
	}
	contains(t, s.run(exitChanges, "review", "example/shop#1", "--post").stdout, "Posted:")
	if reviews, statuses := repo.Reviews(1), repo.Statuses(repo.Tip("change")); len(reviews) != 1 || statuses[len(statuses)-1].State != "failure" {
		t.Errorf("posted %v and %v", reviews, statuses)
	}
	contains(t, s.run(exitIncomplete, "review", "9").stdout, "no pull request 9")
}

func TestMistakesSayWhatToSet(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ env, args, want string }{
		{"", "reviw", `"review"`},
		{"", "digest --base=--output=x", "must not start with '-'"},
		{"", "digest --base nowhere", "no such commit"},
		{"", "review --staged --head HEAD", "can't be used together"},
		{"", "review --post", "needs a pull request"},
		{"", "review a/b#1 --post", "GITHUB_TOKEN"},
		{"", "review https://elsewhere.example/a/b/pull/1", "GITHUB_SERVER_URL"},
		{"", "runs show nothing", "runs list"},
		{"", "serve", "GITHUB_APP_ID, GITHUB_APP_PRIVATE_KEY (or GITHUB_APP_PRIVATE_KEY_FILE), GITHUB_WEBHOOK_SECRET"},
		{"EVERYLINE_MODEL=", "review", "EVERYLINE_MODEL"},
		{"OPENAI_BASE_URL=", "review", "OPENAI_API_KEY"},
		{"EVERYLINE_MODEL_CONTEXT=8k", "review", "EVERYLINE_MODEL_CONTEXT"},
		{"EVERYLINE_LEASE=30", "review", "such as 30s"},
		{"EVERYLINE_PRICE_INPUT=1", "review", "EVERYLINE_PRICE_OUTPUT"},
	} {
		s := newShell(t, nil, buggy)
		s.set(c.env)
		if out := s.run(exitUsage, strings.Fields(c.args)...); !strings.Contains(out.stderr, c.want) || out.stdout != "" {
			t.Errorf("%s %s: %+v, want %q", c.env, c.args, out, c.want)
		}
	}
	s := newShell(t, files{".github/everyline.yml": "review:\n  failon: minor\n"}, buggy)
	contains(t, s.run(exitUsage, "review").stdout, "everyline.yml:2", "review.fail_on")
}

func TestEval(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, buggy)
	s.Write(files{"cases.jsonl": `{"id":"one","base":"main","head":"change","golden":[{"path":"bug.go","line":2,"text":"The label."},{"path":"bug.go","line":90,"text":"Far."}]}`})
	cases := filepath.Join(s.Dir, "cases.jsonl")
	contains(t, s.run(exitDone, "eval", cases).stdout, "By the judge: precision 1.00  recall 0.50  F1 0.67")
	for _, r := range s.model.Requests() {
		if r.Submit() != "submit_match" && strings.Contains(r.Text(), "The label.") {
			t.Errorf("the reviewer saw a label:\n%s", r.Text())
		}
	}
}
