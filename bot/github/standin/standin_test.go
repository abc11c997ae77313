package standin_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/digest"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// start returns a repository whose pull request 1 renames a file and adds a line, and the App's client for it.
func start(t *testing.T) (*standin.Server, *standin.Repo, *github.Client) {
	t.Parallel()
	server := must(standin.Start(t.TempDir()))
	t.Cleanup(func() { server.Close() })
	repo := must(server.NewRepo("example/project"))
	must(repo.Commit("main", "", map[string]string{"old.txt": "moves\n", "gone.txt": "goes\n"}))
	must(repo.Commit("feature", "main", map[string]string{"added.txt": "new\n"}, standin.Rename("old.txt", "moved.txt")))
	must(repo.OpenPull("feature", "main", "Change", "", standin.Author))
	app := must(github.NewApp(server.Endpoints(), server.AppID, server.PrivateKey))
	return server, repo, app.Client(repo.Installation(), repo.Name())
}

func git(dir string, args ...string) (string, error) {
	command := exec.Command("git", args...)
	command.Dir = dir
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	out, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, out)
	}
	return string(out), err
}

func remote(server *standin.Server, repo *standin.Repo, token string) string {
	return strings.Replace(server.Endpoints().Remote(repo.Name()), "://", "://x-access-token:"+token+"@", 1)
}

func TestGitChecksTokens(t *testing.T) {
	server, repo, client := start(t)
	dir, readOnly := t.TempDir(), remote(server, repo, must(client.GitToken(t.Context())))
	must(git(dir, "clone", "--bare", readOnly, "."))
	writer := remote(server, repo, server.Token(standin.Author))
	server.ExpireTokens()
	for name, args := range map[string][]string{
		"anonymous fetch":  {"ls-remote", server.Endpoints().Remote(repo.Name())},
		"outsider's fetch": {"ls-remote", remote(server, repo, server.Token(standin.Contributor))},
		"expired token":    {"ls-remote", readOnly},
		"reader's push":    {"push", remote(server, repo, server.Token(standin.Reader)), "main:refs/heads/new"},
		"pull ref push":    {"push", writer, "+main:refs/pull/1/head"},
	} {
		if _, err := git(dir, args...); err == nil {
			t.Errorf("%s succeeded", name)
		}
	}
	must(git(dir, "push", writer, "+main:feature"))
	if pull := must(client.Pull(t.Context(), 1)); pull.Head != repo.Tip("main") || pull.ChangedFiles != 0 {
		t.Errorf("after a push: %+v", pull)
	}
}

func TestForkIsServedOnlyThroughItsPullRequest(t *testing.T) {
	server, repo, client := start(t)
	first := must(repo.Commit("contributor:fix", "main", nil, standin.Delete("gone.txt")))
	must(repo.OpenPull("contributor:fix", "main", "Fix", "", standin.Contributor))
	check(repo.SetFaults(standin.Faults{LaggingPullRef: true}))
	second := must(repo.Commit("contributor:fix", "", nil, standin.Executable("run", "true\n"), standin.Submodule("lib", first)))

	dir, url := t.TempDir(), remote(server, repo, must(client.GitToken(t.Context())))
	must(git(dir, "init", "--bare"))
	must(git(dir, "fetch", url, string(second)))
	if refs := must(git(dir, "ls-remote", url)); !strings.Contains(refs, string(first)+"\trefs/pull/2/head") || strings.Contains(refs, string(second)) {
		t.Errorf("while lagging:\n%s", refs)
	}
	check(repo.SetFaults(standin.Faults{}))
	if refs := must(git(dir, "ls-remote", url)); !strings.Contains(refs, string(second)+"\trefs/pull/2/head") {
		t.Errorf("after catching up:\n%s", refs)
	}
}

func TestBaseMovesOnlyWithTheHead(t *testing.T) {
	_, repo, client := start(t)
	expect := func(when string, base, head digest.ObjectID) {
		t.Helper()
		if pull := must(client.Pull(t.Context(), 1)); pull.Base != base || pull.Head != head {
			t.Errorf("%s: got %s and %s, want %s and %s", when, pull.Base, pull.Head, base, head)
		}
	}
	base, head := repo.Tip("main"), repo.Tip("feature")
	newBase := must(repo.Commit("main", "", map[string]string{"other.txt": "other\n"}))
	expect("base pushed", base, head)
	check(repo.SetFaults(standin.Faults{StaleHead: true}))
	newHead := must(repo.Merge("feature", "main"))
	expect("stale", base, head)
	check(repo.SetFaults(standin.Faults{}))
	expect("head pushed", newBase, newHead)

	check(repo.ClosePull(1))
	last := must(repo.Commit("feature", "", nil))
	expect("closed", newBase, newHead)
	check(repo.ReopenPull(1))
	expect("reopened", newBase, last)
}

func TestCountFaults(t *testing.T) {
	_, repo, client := start(t)
	for _, test := range []struct {
		faults standin.Faults
		want   string
	}{
		{standin.Faults{}, "2 files +1 -0, 2 listed"},
		{standin.Faults{PhantomFiles: 2}, "4 files +3 -0, 4 listed"},
		{standin.Faults{ExtraLines: 9}, "2 files +10 -0, 2 listed"},
		{standin.Faults{ZeroCounts: true}, "0 files +0 -0, 2 listed"},
		{standin.Faults{FileCap: 1}, "2 files +1 -0, 1 listed"},
		{standin.Faults{SplitRenames: true}, "3 files +2 -1, 3 listed"},
	} {
		check(repo.SetFaults(test.faults))
		pull := must(client.Pull(t.Context(), 1))
		files, _, err := client.Files(t.Context(), 1)
		check(err)
		if got := fmt.Sprintf("%d files +%d -%d, %d listed", pull.ChangedFiles, pull.Additions, pull.Deletions, len(files)); got != test.want {
			t.Errorf("%+v: got %s, want %s", test.faults, got, test.want)
		}
	}
}

func TestImport(t *testing.T) {
	server, repo, _ := start(t)
	imported := must(server.NewRepo("example/copy"))
	check(imported.Import(repo.Dir()))
	if imported.Tip("feature") != repo.Tip("feature") {
		t.Error("the branch was not imported")
	}
	if _, err := server.NewRepo("Example/Copy"); err == nil {
		t.Error("a repository was created twice")
	}
}

func TestJWTMustBeTheApps(t *testing.T) {
	server, repo, _ := start(t)
	other := must(github.NewApp(server.Endpoints(), server.AppID+1, server.PrivateKey))
	if _, err := other.Installation(t.Context(), repo.Name()); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("got %v, want a 401", err)
	}
}

func TestInterceptMayUseTheServer(t *testing.T) {
	server, repo, client := start(t)
	server.Intercept(func(call string) standin.Fault {
		if call == "GET /repos/example/project/pulls/1" {
			check(repo.SetDraft(1, true))
		}
		return standin.Fault{}
	})
	if !must(client.Pull(t.Context(), 1)).Draft {
		t.Error("the change was not made before the request")
	}
}
