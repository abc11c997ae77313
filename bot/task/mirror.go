package task

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"everyline/agents/coding"
	"everyline/bot/github"
	"everyline/digest"
	"everyline/executor/gitrepo"
)

// Mirrors returns this machine's mirrors.
func (e *Engine) Mirrors() gitrepo.Shelf {
	return gitrepo.Shelf{Exec: e.Exec, Dir: e.MirrorDir, Environ: e.Environ}
}

// MirrorOf returns our copy of a repository, which may not exist yet.
func (e *Engine) MirrorOf(repo github.Repo) *gitrepo.Mirror {
	return e.Mirrors().Mirror(e.repoScope(repo))
}

// SiteOf returns where a repository is coded on. What it keeps there lasts as long as the repository's mirror.
func (e *Engine) SiteOf(repo github.Repo) coding.Site {
	site := e.Site
	site.Dir = filepath.Join(site.Dir, "github", e.repoScope(repo))
	return site
}

// SweepSites removes the sites of repositories that have no mirror here any more.
func (e *Engine) SweepSites() error {
	root := e.SiteOf(github.Repo{}).Dir
	names, err := fs.Glob(os.DirFS(root), "*/*")
	for _, name := range names {
		if repo, invalid := github.ParseRepo(name); invalid == nil && !slices.ContainsFunc(e.Mirrored(), repo.Equal) {
			err = errors.Join(err, e.SiteOf(repo).Remove())
		}
	}
	return err
}

// Mirrored returns the repositories of our GitHub that this machine has a mirror of.
func (e *Engine) Mirrored() []github.Repo {
	var repos []github.Repo
	for _, name := range e.Mirrors().Names() {
		host, key, _ := strings.Cut(name, "/")
		if repo, err := github.ParseRepo(key); err == nil && host == e.host() {
			repos = append(repos, repo)
		}
	}
	return repos
}

// Mirror returns our copy of a repository, once it holds the commits. It is safe from pruning until ctx ends.
func (e *Engine) Mirror(ctx context.Context, client *github.Client, commits ...digest.ObjectID) (*gitrepo.Repo, error) {
	return (&job{Engine: e, life: ctx}).mirror(ctx, client, commits...)
}

// mirror is Mirror, but keeps the copy safe for the job's life.
func (j *job) mirror(ctx context.Context, client *github.Client, commits ...digest.ObjectID) (*gitrepo.Repo, error) {
	mirror := j.MirrorOf(client.Repo())
	release, err := mirror.Hold(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(j.life, release)
	err = mirror.Pin(ctx, gitrepo.Remote{URL: j.Endpoints.Remote(client.Repo()), Token: client.GitToken}, commits...)
	if _, failed := errors.AsType[*gitrepo.Error](err); failed {
		// Only the API tells the client that a token has been revoked. This call uses git's, whatever it answers.
		_, _ = client.BranchTip(ctx, "HEAD")
	}
	return &mirror.Repo, err
}

// repoScope names a repository among those of every GitHub.
func (e *Engine) repoScope(repo github.Repo) string { return e.host() + "/" + repo.Key() }

// host names our GitHub in a form that is safe as a folder's name.
func (e *Engine) host() string {
	_, address, _ := strings.Cut(e.Endpoints.Server, "://")
	return url.QueryEscape(strings.ToLower(address))
}
