package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/render"
)

// job runs the Action on an event, on a runner that remembers nothing.
func (s *shell) job(repo *standin.Repo, want exitStatus) func(standin.Delivery, error) output {
	return func(d standin.Delivery, err error) output {
		s.t.Helper()
		event := filepath.Join(s.t.TempDir(), "event.json")
		if err != nil || os.WriteFile(event, regexp.MustCompile(`"installation":`).ReplaceAll(d.Payload, []byte(`"unused":`)), 0o600) != nil {
			s.t.Fatal(err)
		}
		name := strings.Replace(string(d.Event)+" ", "pull_request ", "pull_request_target", 1)
		s.set("GITHUB_EVENT_NAME="+name, "GITHUB_EVENT_PATH="+event, "GITHUB_TOKEN="+repo.ActionsToken(), "EVERYLINE_DATA_DIR="+s.t.TempDir())
		return s.run(want, "action")
	}
}

func wantCheck(t *testing.T, runs []github.CheckRun, want github.Conclusion) {
	t.Helper()
	if len(runs) == 0 || runs[len(runs)-1].Conclusion != want {
		t.Fatalf("want the check to be %s: %+v", want, runs)
	}
}

func TestTheActionRemembersOnGitHub(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, buggy)
	repo := s.onGitHub()
	push := func(name string) {
		if _, err := repo.Commit("change", "", map[string]string{name: "var y = 1\n"}); err != nil {
			t.Fatal(err)
		}
	}
	s.job(repo, exitDone)(repo.PullEvent(1, github.ActionOpened, standin.Author))
	push("a.go")
	s.job(repo, exitDone)(repo.PullEvent(1, github.ActionSynchronize, standin.Author))
	contains(t, repo.Issue(1).Body, "describes "+repo.Tip("change").Short())

	s.job(repo, exitDone)(repo.Comment(1, standin.Reader, "agent:review"))
	for range 2 {
		s.job(repo, exitChanges)(repo.Comment(1, standin.Maintainer, "agent:review"))
	}
	threads := repo.Threads(1)
	if reviews := repo.Reviews(1); len(reviews) != 2 || len(threads) != 1 || !strings.Contains(reviews[1].Body, "Still open") {
		t.Fatalf("reviews %+v, threads %+v", reviews, threads)
	}

	// Someone else's copy of a marker counts for nothing.
	_, _ = repo.Comment(1, standin.Reader, repo.Reviews(1)[1].Body)
	s.job(repo, exitDone)(repo.ReplyInThread(threads[0].First, standin.Maintainer, "agent:dismiss It is meant."))
	wantCheck(t, repo.Checks(repo.Tip("change")), github.Success)
	push("b.go")
	s.job(repo, exitDone)(repo.Comment(1, standin.Maintainer, "agent:review"))
	contains(t, repo.Reviews(1)[2].Body, "Approved", "Dismissed", "It is meant.")

	entry, _ := repo.Enqueue(1)
	s.job(repo, exitDone)(repo.MergeGroupEvent(1, standin.Maintainer))
	wantCheck(t, repo.Checks(entry.GroupHead), github.Success)

	_, _ = repo.Commit("release", "main", map[string]string{"c.go": ""})
	_ = repo.Retarget(1, "release")
	s.job(repo, exitDone)(repo.PullEvent(1, github.ActionEdited, standin.Author))
	wantCheck(t, repo.Checks(repo.Tip("change")), github.ActionRequired)
}

func TestTheActionRefusesWhatItCannotHonour(t *testing.T) {
	t.Parallel()
	s := newShell(t, files{".github/everyline.yml": "review: {daily_tokens: 1000000}"}, buggy)
	repo := s.onGitHub()
	for comment, want := range map[string]string{"agent:review": "REDIS_URL", "agent:stop": "Cancel its run"} {
		s.job(repo, exitIncomplete)(repo.Comment(1, standin.Maintainer, comment))
		comments := repo.Comments(1)
		contains(t, comments[len(comments)-1].Body, want)
	}
	s.set("EVERYLINE_DAILY_TOKENS=1000000")
	contains(t, s.job(repo, exitUsage)(repo.Comment(1, standin.Maintainer, "agent:review")).stderr, "REDIS_URL")
	if n := len(s.model.Requests()); n > 0 {
		t.Errorf("%d requests were made", n)
	}
}

func TestTheWorkflowFitsTheAction(t *testing.T) {
	t.Parallel()
	var action struct {
		Inputs map[string]struct{ Required bool }
	}
	var workflow struct {
		Jobs map[string]struct {
			Steps []struct{ With map[string]string }
		}
	}
	definition, _ := os.ReadFile("../../action.yml")
	page, _ := os.ReadFile("../../docs/action.md")
	if yaml.Unmarshal(definition, &action) != nil || yaml.Unmarshal([]byte(strings.Split(string(page), "```")[1][len("yaml"):]), &workflow) != nil {
		t.Fatal("one of them is not YAML")
	}
	steps := workflow.Jobs["everyline"].Steps
	if len(steps) != 1 {
		t.Fatalf("the workflow has %d steps; a checkout would be unsafe", len(steps))
	}
	for name, input := range action.Inputs {
		if input.Required && steps[0].With[name] == "" {
			t.Errorf("the workflow lacks %s", name)
		}
		delete(steps[0].With, name)
	}
	if len(steps[0].With) > 0 {
		t.Errorf("the Action has no inputs %v", steps[0].With)
	}
}

func TestEventsThatOnlyFillTheCacheCallForNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, buggy)
	repo := s.onGitHub()
	for _, event := range []github.Event{"push", "workflow_dispatch"} {
		payload := `{"repository": {"full_name": "example/project", "created_at": 1557933565}, "sender": {"login": "maintainer"}}`
		contains(t, s.job(repo, exitDone)(standin.Delivery{Event: event, Payload: []byte(payload)}, nil).stderr, "calls for nothing")
	}
}

func TestTheActionsShellPassesOnStatusesAndSignals(t *testing.T) {
	t.Parallel()
	var action struct {
		Runs struct{ Steps []struct{ Run string } }
	}
	definition, _ := os.ReadFile("../../action.yml")
	if err := yaml.Unmarshal(definition, &action); err != nil {
		t.Fatal(err)
	}
	temp := t.TempDir()
	if err := errors.Join(os.Mkdir(temp+"/everyline-bin", 0o700), os.Symlink("/bin/sh", temp+"/everyline-bin/everyline")); err != nil {
		t.Fatal(err)
	}
	const cancelled = `trap 'echo wound up; exit 3' TERM; kill -TERM $PPID; for i in $(seq 100); do sleep 0.1; done`
	for program, want := range map[string]string{"exit 0": "true ", "exit 1": "true ", "exit 3": "false ", cancelled: "false wound up\n"} {
		if err := os.WriteFile(temp+"/action", []byte(program), 0o600); err != nil {
			t.Fatal(err)
		}
		step := exec.CommandContext(t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", action.Runs.Steps[len(action.Runs.Steps)-1].Run)
		step.Dir, step.Env = temp, append(os.Environ(), "RUNNER_TEMP="+temp)
		if out, err := step.Output(); fmt.Sprintf("%t %s", err == nil, out) != want {
			t.Errorf("%s: got %q and %v, want %q", program, out, err, want)
		}
	}
}

func TestDescribePrintsOnlyTheBody(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, buggy)
	out := s.run(exitDone, "describe")
	if body := render.ParseBody(out.stdout); body.Theirs() != "" || body.Edited() || strings.Contains(out.stdout, "http") {
		t.Errorf("printed %q", out.stdout)
	}
	contains(t, out.stderr, "Title: Change things")
	contains(t, s.run(exitIncomplete, "describe", "--base", "HEAD").stderr, "no changes")

	repo := s.onGitHub()
	contains(t, s.run(exitDone, "describe").stdout, "/example/shop/blob/")
	holds(t, s.run(exitDone, "describe", "1", "--json").stdout, "summary", "Changes things.", "tour.0.path", "bug.go")
	if repo.Issue(1).Body != "" {
		t.Fatal("it posted without --post")
	}
	if out = s.run(exitDone, "describe", "1", "--post"); repo.Issue(1).Body+"\n" != out.stdout {
		t.Errorf("posted %q, printed %q", repo.Issue(1).Body, out.stdout)
	}
}
