package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestUncommittedWorkIsRunAgainAfterItIsGone(t *testing.T) {
	t.Parallel()
	s := newShell(t, files{"old.txt": "one\ntwo\nthree\n", "gone/a.txt": "a\n", "edit.txt": "a\n"}, nil)
	s.Git("mv", "old.txt", "new.txt")
	s.Git("rm", "-q", "gone/a.txt")
	s.Write(files{"bug.go": buggy["bug.go"], "edit.txt": "b\n", "gone": "now a file\n", "empty": ""})
	if err := os.Symlink("edit.txt", filepath.Join(s.Dir, "link")); err != nil {
		t.Fatal(err)
	}
	review := at(t, s.run(exitChanges, "review", "--uncommitted", "--json").stdout, "task")
	staged := at(t, s.run(exitDone, "describe", "--staged", "--json").stdout, "task")
	s.codes("cat edit.txt > copy.txt")
	code := at(t, s.run(exitDone, "code", "Copy it", "--json").stdout, "task")
	s.Write(files{"token.txt": "ghp_" + "Zr8Kq2Lm9Xw4Tb7Yn3Vc6Hd1Jf5Gs0PaEu2R\n"})
	secret := at(t, s.run(exitDone, "code", "Copy it", "--json").stdout, "task")
	s.Git("reset", "-q", "--hard")
	s.Git("clean", "-qfd")

	for id, same := range map[string]string{review: "findings.both.len", code: "workspace.both.len"} {
		for range 2 { // and a replay of the replay
			out := s.run(exitDone, "runs", "replay", id, "--json").stdout
			holds(t, out, same, "1")
			id = at(t, out, "b.task")
		}
	}
	holds(t, s.run(exitDone, "runs", "branch", staged, "--model", "other", "--json").stdout, "b.outcome", "done")
	contains(t, s.run(exitUsage, "runs", "replay", secret).stderr, "seems to hold a secret")
}

func TestARefusedApplyKeepsItsReasonAndIsNotFinal(t *testing.T) {
	t.Parallel()
	s := newShell(t, files{"a.txt": "a\n"}, nil)
	s.codes("echo agent >> a.txt")
	coded := s.run(exitDone, "code", "Do it", "--json").stdout
	s.Write(files{"a.txt": "mine\n"})
	refused := at(t, s.run(exitIncomplete, "apply", at(t, coded, "candidate"), "--json").stdout, "task")
	holds(t, s.run(exitDone, "runs", "show", refused, "--json").stdout, "refusal.paths.0", "a.txt", "final_task", at(t, coded, "task"))
	holds(t, s.run(exitDone, "runs", "list", "--policy", "blocked", "--json").stdout, "len", "1", "0.task", refused)
}

func TestAPromotionObeysTodaysIgnoreRules(t *testing.T) {
	t.Parallel()
	s := newShell(t, files{"a.txt": "a\n"}, nil)
	s.codes("mkdir -p logs/old; echo x > logs/old/run.txt; echo b > b.txt")
	coded := at(t, s.run(exitDone, "code", "Do it", "--json").stdout, "task")
	fixture := at(t, s.run(exitDone, "runs", "replay", coded, "--json").stdout, "b.task")
	s.Write(files{".gitignore": "logs/\n"})
	s.Git("add", ".gitignore")
	s.Git("commit", "-qm", "Ignore logs")
	holds(t, s.run(exitUsage, "runs", "promote", fixture, "--base", "HEAD", "--json").stdout, "refusal.paths.len", "1", "refusal.paths.0", "logs/old/run.txt")
}
