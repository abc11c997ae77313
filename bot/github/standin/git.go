package standin

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"everyline/digest"
)

// gitEnv keeps the user's configuration away from the server's repositories.
func gitEnv() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ATTR_NOSYSTEM=1", "LC_ALL=C"}
}

func (r *Repo) git(stdin string, args ...string) (string, error) {
	command := exec.Command(r.server.gitPath, append([]string{"--git-dir=" + r.dir}, args...)...)
	var stderr strings.Builder
	command.Env, command.Stdin, command.Stderr = gitEnv(), strings.NewReader(stdin), &stderr
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, strings.TrimSpace(stderr.String()))
	}
	return string(out), nil
}

func (r *Repo) gitID(stdin string, args ...string) (digest.ObjectID, error) {
	out, err := r.git(stdin, args...)
	return digest.ObjectID(strings.TrimSpace(out)), err
}

func refOf(branch string) string {
	if owner, name, fork := strings.Cut(branch, ":"); fork {
		return "refs/forks/" + owner + "/" + name
	}
	return "refs/heads/" + branch
}

// resolve returns the commit that a branch or a full commit id names.
func (r *Repo) resolve(rev string) (digest.ObjectID, error) {
	if tip, ok := r.refs[refOf(rev)]; ok {
		return tip, nil
	}
	if id := digest.ObjectID(rev); r.hasCommit(id) {
		return id, nil
	}
	return "", fmt.Errorf("%s has no branch or commit %q", r.name, rev)
}

func (r *Repo) hasCommit(id digest.ObjectID) bool {
	if id.Valid() && !r.commits[id] {
		kind, err := r.git("", "cat-file", "-t", string(id))
		r.commits[id] = err == nil && kind == "commit\n"
	}
	return r.commits[id]
}

// Tip returns the commit that a branch is at, or nothing if there is no such branch.
func (r *Repo) Tip(branch string) digest.ObjectID {
	defer r.server.lock()()
	return r.refs[refOf(branch)]
}

// reloadRefs follows a change that git made by itself.
func (r *Repo) reloadRefs() error {
	out, err := r.git("", "for-each-ref", "--format=%(refname) %(objectname)")
	if err != nil {
		return err
	}
	clear(r.refs)
	for line := range strings.Lines(out) {
		ref, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		r.refs[ref] = digest.ObjectID(id)
	}
	return r.movePulls()
}

func getBranch(c *call) *answer {
	ref := "refs/heads/" + c.request.PathValue("branch")
	tip, found := c.repo.refs[ref]
	if !found {
		return notFound()
	}
	return ok(gh.Reference{Ref: &ref, Object: &gh.GitObject{Type: new("commit"), SHA: new(string(tip))}})
}

func getCommit(c *call) *answer {
	sha := c.request.PathValue("sha")
	if !c.repo.hasCommit(digest.ObjectID(sha)) {
		return notFound()
	}
	out, err := c.repo.git("", "show", "--no-patch", "--format=%P%n%B", sha)
	if err != nil {
		return broken(err)
	}
	parents, message, _ := strings.Cut(out, "\n")
	return ok(gh.Commit{
		SHA:     &sha,
		Message: new(strings.TrimSpace(message)),
		Parents: each(strings.Fields(parents), func(parent string) *gh.Commit { return &gh.Commit{SHA: &parent} }),
	})
}

func getContent(c *call) *answer {
	commit, err := c.repo.resolve(c.request.URL.Query().Get("ref"))
	if err != nil {
		return notFound()
	}
	content, err := c.repo.git("", "cat-file", "blob", string(commit)+":"+c.request.PathValue("path"))
	if err != nil {
		return notFound()
	}
	return ok(gh.RepositoryContent{Type: new("file"), Encoding: new("base64"), Content: new(base64.StdEncoding.EncodeToString([]byte(content)))})
}

func compare(c *call) *answer {
	from, to, _ := strings.Cut(c.request.PathValue("range"), "...")
	base, baseErr := c.repo.resolve(from)
	head, headErr := c.repo.resolve(to)
	if baseErr != nil || headErr != nil {
		return notFound()
	}
	mergeBase, err := c.repo.gitID("", "merge-base", string(base), string(head))
	if err != nil {
		return refuse(http.StatusNotFound, fmt.Sprintf("No common ancestor between %s and %s.", from, to))
	}
	return ok(gh.CommitsComparison{MergeBaseCommit: &gh.RepositoryCommit{SHA: new(string(mergeBase))}})
}

// serveGit speaks git's smart HTTP protocol. Only the access check holds the server's lock.
func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) {
	_, service, _ := strings.Cut(r.URL.Path, "/"+r.PathValue("owner")+"/"+r.PathValue("repo"))
	at := read
	if service == "/git-receive-pack" || r.URL.Query().Get("service") == "git-receive-pack" {
		at = write
	}
	repo, refusal := s.admitGit(r, at)
	if refusal != nil {
		refusal.send(w)
		return
	}
	request := r.Clone(r.Context())
	request.URL.Path = service
	result := newAnswer(http.StatusOK)
	backend := cgi.Handler{
		Path:   s.gitPath,
		Args:   []string{"http-backend"},
		Dir:    repo.dir,
		Env:    append(gitEnv(), "GIT_PROJECT_ROOT="+repo.dir, "GIT_HTTP_EXPORT_ALL=1"),
		Stderr: io.Discard,
	}
	backend.ServeHTTP(result, request)
	if service == "/git-receive-pack" {
		defer s.lock()()
		if err := repo.reloadRefs(); err != nil {
			result = broken(err)
		}
	}
	result.send(w)
}

func (s *Server) admitGit(r *http.Request, at level) (*Repo, *answer) {
	defer s.lock()()
	repo := s.repo(r.PathValue("owner"), strings.TrimSuffix(r.PathValue("repo"), ".git"))
	_, token, _ := r.BasicAuth()
	if caller := s.identify(token); caller != nil {
		if refusal := caller.check(repo, Contents, at); refusal == nil || caller.kind != anonymous {
			return repo, refusal
		}
	}
	challenge := refuse(http.StatusUnauthorized, "Invalid username or token.")
	challenge.header.Set("WWW-Authenticate", `Basic realm="GitHub"`)
	return nil, challenge
}
