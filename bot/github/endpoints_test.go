package github_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"everyline/bot/github"
)

var (
	public = must(github.Endpoints{}.Resolve())
	here   = github.Repo{Owner: "example", Name: "project"}
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestResolveStaysOnTheGivenGitHub(t *testing.T) {
	for _, want := range []github.Endpoints{
		{API: "https://api.github.com", GraphQL: "https://api.github.com/graphql", Server: "https://github.com"},
		{API: "https://api.example.ghe.com", GraphQL: "https://api.example.ghe.com/graphql", Server: "https://example.ghe.com"},
		{API: "https://git.example/api/v3", GraphQL: "https://git.example/api/graphql", Server: "https://git.example"},
		{API: "http://api.example:81/api/v3", GraphQL: "http://api.example:81/api/graphql", Server: "http://api.example:81"},
	} {
		for _, given := range []github.Endpoints{{API: want.API + "/"}, {GraphQL: want.GraphQL}, {Server: want.Server}, want} {
			equal(t, fmt.Sprint(given), must(given.Resolve()), want)
		}
	}
	equal(t, "default", public.API, "https://api.github.com")
	unusual := github.Endpoints{API: "http://a.example/api", GraphQL: "http://b.example/q", Server: "http://c.example/git"}
	equal(t, "as given", must(unusual.Resolve()), unusual)
}

func TestResolveNamesTheBadVariable(t *testing.T) {
	for variable, given := range map[string]github.Endpoints{
		"GITHUB_API_URL":     {API: "git.example/api"},
		"GITHUB_GRAPHQL_URL": {GraphQL: "https://git.example/graphql?key=hunter2"},
		"GITHUB_SERVER_URL":  {Server: "https://user:hunter2@git.example"},
	} {
		if _, err := given.Resolve(); err == nil || !strings.Contains(err.Error(), variable) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", variable, err)
		}
	}
}

func TestParsePullRefuses(t *testing.T) {
	for want, texts := range map[error][]string{
		github.ErrNotPull: {
			"", "#", "0", "-1", "+1", "1 2", "99999999999", "project#1", "a/..#1", "a/b/c#1", "<1",
			"https://github.com/a/b/issues/1", "https://github.com/a/b/pull/1x", "https://github.com/a/b/pull/1/../2",
		},
		github.ErrOtherHost: {
			"https://git.example/a/b/pull/1", "https://github.com.example/a/b/pull/1", "https://github.com@git.example/a/b/pull/1",
			"https://github.com:8443/a/b/pull/1", "http://github.com/a/b/pull/1", "https://user@github.com/a/b/pull/1",
		},
	} {
		for _, text := range texts {
			if ref, err := public.ParsePull(text, here); !errors.Is(err, want) {
				t.Errorf("%q: got %v, %v; want %v", text, ref, err, want)
			}
		}
	}
	equal(t, "number alone", errOf(public.ParsePull("1", github.Repo{})), github.ErrNoRepo)
}

func TestParsePullReadsEverySpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		server := rapid.SampledFrom([]string{"https://github.com", "http://git.example:8080", "https://example.org/git"}).Draw(t, "server")
		repo := must(github.ParseRepo(rapid.StringMatching(`\w[\w-]{0,9}/\.?[\w-][\w.-]{0,9}`).Draw(t, "repo")))
		want := github.PullRef{Repo: repo, Number: rapid.IntRange(1, 1<<31-1).Draw(t, "number")}
		page := fmt.Sprintf("%s/%s/pull/%d%s", server, repo, want.Number,
			rapid.StringMatching(`(/|/files|/commits/[0-9a-f]{40})?(\?[a-z]=[0-9])?(#[a-z]{1,5}-[0-9])?`).Draw(t, "suffix"))
		for text, current := range map[string]github.Repo{
			fmt.Sprint(want.Number): repo, fmt.Sprint(" #", want.Number): repo, want.String(): here, page: here, "<" + page + ">": here,
		} {
			if got, err := must(github.Endpoints{Server: server}.Resolve()).ParsePull(text, current); err != nil || got != want {
				t.Fatalf("%q: got %v, %v", text, got, err)
			}
		}
	})
}

func TestParsePullAcceptsOnlyWhatItCanWriteBack(t *testing.T) {
	piece := rapid.SampledFrom([]string{"https://github.com", "/", "a/b", "..", "#", "7", "0", "/pull/", "%2F", "@", "?", "<", ">", " ", "\n"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(piece, 1, 6).Draw(t, "pieces"), "")
		if ref, err := public.ParsePull(text, here); err == nil {
			if again, err := public.ParsePull(ref.String(), github.Repo{}); err != nil || again != ref {
				t.Fatalf("%q gave %v, which gives %v, %v", text, ref, again, err)
			}
		}
	})
}

func TestRepoOfRemote(t *testing.T) {
	for remote, want := range map[string]bool{
		public.Remote(here): true,
		"https://user:token@GitHub.com/example/project/":   true,
		"git@github.com:example/project.git":               true,
		"github.com:/example/project":                      true,
		"ssh://git@ssh.github.com:443/example/project.git": true,
		"git@git.example:example/project.git":              false,
		"https://github.com.example/example/project":       false,
		"https://github.com/example/project/more":          false,
		"/srv/github.com:example/project":                  false,
		"example/project":                                  false,
	} {
		if repo, ok := public.RepoOfRemote(remote); ok != want || ok && repo != here {
			t.Errorf("%s: got %v, %v", remote, repo, ok)
		}
	}
}

func TestPermalinkCannotLeaveAMarkdownLink(t *testing.T) {
	equal(t, "link", public.Permalink(here, "abc", "a b/(c)]+#?<\n\xff%2F.go", 7),
		"https://github.com/example/project/blob/abc/a%20b/%28c%29%5D%2B%23%3F%3C%0A%FF%252F.go#L7")
	equal(t, "whole file", public.Permalink(here, "abc", "a.go", 0), "https://github.com/example/project/blob/abc/a.go")
}

func TestRepoAsText(t *testing.T) {
	for _, want := range []github.PullRef{{Repo: here, Number: 1}, {}} {
		var got github.PullRef
		noError(t, json.Unmarshal(must(json.Marshal(want)), &got))
		equal(t, "round trip", got, want)
	}
	equal(t, "case", here.Equal(github.Repo{Owner: "Example", Name: "PROJECT"}), true)
}
