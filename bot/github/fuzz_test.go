package github_test

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"testing"

	"everyline/bot/github"
	"everyline/digest"
)

// Those who act on a delivery follow its pointers by its event, and hand its names to git and to the file system.
func FuzzParseEvent(f *testing.F) {
	commit := strings.Repeat("a", 40)
	subjects := strings.ReplaceAll(`{"action": "created", "installation": {"id": 1}, "repository": {"full_name": "a/b"}, "sender": {"login": "c"},
		"issue": {"number": 1, "pull_request": {}}, "comment": {"id": 2, "body": null}, "review": {"id": 3, "state": "commented"}, "before": "ID",
		"pull_request": {"number": 1, "head": {"sha": "ID", "repo": null}, "base": {"sha": "ID"}}, "check_run": {"head_sha": "ID"},
		"check_suite": {"head_sha": "ID"}, "merge_group": {"head_sha": "ID", "base_sha": "ID"}}`, `"ID"`, `"`+commit+`"`)
	for _, event := range append(github.AppManifest().Events, "ping") {
		f.Add(string(event), subjects)
		f.Add(string(event), strings.ReplaceAll(subjects, `"number": 1`, `"number": -1`))
	}
	f.Add("installation_repositories", `{"action": "removed", "installation": {"id": 1, "updated_at": 1557933591}, "repositories_removed": [{"full_name": "a/b"}]}`)
	f.Fuzz(func(t *testing.T, event, body string) {
		d, err := github.ParseEvent(github.Event(event), []byte(body))
		if err != nil {
			equal(t, "kind of error", errors.Is(err, github.ErrPayload), true)
			return
		}
		repos, ids := []github.Repo{}, []digest.ObjectID{}
		if d.Repo != (github.Repo{}) || d.Issue != nil || d.Pull != nil || d.Check != nil || d.MergeGroup != nil {
			repos = append(repos, d.Repo)
		}
		if d.Departure != nil {
			repos = append(repos, d.Departure.Repos...)
		}
		if d.Pull != nil {
			ids = append(ids, d.Pull.Head, d.Pull.Base)
		}
		if d.Before != "" {
			ids = append(ids, d.Before)
		}
		if d.Check != nil {
			ids = append(ids, d.Check.Head)
		}
		if d.MergeGroup != nil {
			ids = append(ids, d.MergeGroup.Head, d.MergeGroup.Base)
		}
		for _, repo := range repos {
			wantSafe(t, repo)
		}
		for _, id := range ids {
			equal(t, fmt.Sprintf("%q is an id", id), id.Valid(), true)
		}
		equal(t, "has a number", d.Number > 0, d.Issue != nil || d.Pull != nil)
		equal(t, "a comment with no subject", d.Comment != nil && d.Number == 0, false)
		equal(t, "no pull request", d.Pull == nil && (d.Review != nil || d.Event == github.EventPullRequest), false)
	})
}

func wantSafe(t *testing.T, repo github.Repo) {
	t.Helper()
	name := repo.String()
	if path.Clean("/"+name) != "/"+name || url.PathEscape(repo.Owner)+"/"+url.PathEscape(repo.Name) != name || name[0] == '-' {
		t.Errorf("%q is not safe in a path", name)
	}
}

func FuzzLinks(f *testing.F) {
	for _, text := range []string{"#12", "a/b#3", "<https://github.com/a/b/pull/4/files#r5>", "git@github.com:a/b.git", "ssh://git@ssh.github.com:443/a/b", "a b/(c).go"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ref, err := public.ParsePull(text, here); err == nil {
			wantSafe(t, ref.Repo)
			equal(t, "has a number", ref.Number > 0, true)
			equal(t, "as written", must(public.ParsePull(ref.String(), github.Repo{})), ref)
		}
		if repo, ok := public.RepoOfRemote(text); ok {
			wantSafe(t, repo)
			again, _ := public.RepoOfRemote(public.Remote(repo))
			equal(t, "as a remote", again, repo)
		}
		link := public.Permalink(here, "c", digest.Path(text), 0)
		equal(t, "ends a Markdown link", strings.ContainsAny(link, " \t\r\n()<>[]\"'`\\"), false)
		equal(t, "path", must(url.Parse(link)).Path, "/"+here.String()+"/blob/c/"+text)
	})
}

func FuzzEndpoints(f *testing.F) {
	for _, address := range []string{"https://github.com/", "https://api.acme.ghe.com", "http://[::1]:8/git/api/v3", "https://git.test/api/graphql", "https://v3", "http://git.test//api", "http://git.test//graphql"} {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		for _, given := range []github.Endpoints{{API: address}, {GraphQL: address}, {Server: address}} {
			e, err := given.Resolve()
			if err != nil {
				continue
			}
			again, err := e.Resolve()
			noError(t, err)
			equal(t, "resolved twice", again, e)
			if address == "" {
				continue
			}
			site := func(address string) string {
				return strings.ReplaceAll(strings.ToLower(must(url.Parse(address)).Host), "api.", "")
			}
			equal(t, "hosts", []string{site(e.API), site(e.GraphQL), site(e.Server)}, []string{site(address), site(address), site(address)})
		}
	})
}
