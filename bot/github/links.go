package github

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"everyline/digest"
)

// The errors of [Endpoints.ParsePull]. None repeats the text that it was given.
var (
	ErrOtherHost = errors.New("the pull request is not on this GitHub")
	ErrNotPull   = errors.New("not a pull request: write 123, #123, owner/repo#123 or its URL")
	ErrNoRepo    = errors.New("no repository goes with the number: write owner/repo#123 or the pull request's URL")
)

var (
	shortPullPattern = regexp.MustCompile(`^(?:([^#]*)#)?([0-9]+)$`)
	pullPathPattern  = regexp.MustCompile(`^/([^/]+/[^/]+)/pull/([0-9]+)(?:/[\w-]+(?:\.\.\w+)?)*/?$`)
	scpPattern       = regexp.MustCompile(`^(?:[^@/]+@)?([^@/:]+):(.+)$`)
)

// ParsePull reads a reference to a pull request: 123, #123, owner/repo#123, or the URL of any of its pages on this
// server, with or without angle brackets. A bare number is in the repository here. Nothing is fetched.
func (e Endpoints) ParsePull(text string, here Repo) (PullRef, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "<") && strings.HasSuffix(text, ">") {
		text = text[1 : len(text)-1]
	}
	pattern := shortPullPattern
	if strings.Contains(text, "://") {
		u, err := url.Parse(text)
		if err != nil {
			return PullRef{}, ErrNotPull
		}
		path, ok := e.pathOnServer(u)
		if !ok || u.User != nil {
			return PullRef{}, ErrOtherHost
		}
		text, pattern = path, pullPathPattern
	}
	parts := pattern.FindStringSubmatch(text)
	if parts == nil {
		return PullRef{}, ErrNotPull
	}
	number, err := strconv.ParseInt(parts[2], 10, 32)
	if err != nil || number == 0 {
		return PullRef{}, ErrNotPull
	}
	if parts[1] != "" {
		if here, err = ParseRepo(parts[1]); err != nil {
			return PullRef{}, ErrNotPull
		}
	}
	if here == (Repo{}) {
		return PullRef{}, ErrNoRepo
	}
	return PullRef{Repo: here, Number: int(number)}, nil
}

// pathOnServer returns the part of u's path below the server's address, if u is on the server.
func (e Endpoints) pathOnServer(u *url.URL) (string, bool) {
	server, err := url.Parse(e.Server)
	if err != nil || !sameOrigin(u, server) {
		return "", false
	}
	path, ok := strings.CutPrefix(u.Path, server.Path)
	return path, ok && (path == "" || path[0] == '/')
}

// Remote returns the address that git fetches the repository from.
func (e Endpoints) Remote(repo Repo) string { return e.Server + "/" + repo.String() + ".git" }

// RepoOfRemote returns the repository that an https, ssh or scp-like git remote names, if it is on this server.
func (e Endpoints) RepoOfRemote(remote string) (Repo, bool) {
	if parts := scpPattern.FindStringSubmatch(remote); parts != nil && !strings.Contains(remote, "://") {
		remote = "ssh://" + parts[1] + "/" + parts[2]
	}
	u, err := url.Parse(remote)
	if err != nil {
		return Repo{}, false
	}
	path, ok := e.pathOnServer(u)
	if u.Scheme == "ssh" {
		path, ok = u.Path, e.servesSSH(u.Hostname())
	}
	repo, err := ParseRepo(strings.TrimSuffix(strings.Trim(path, "/"), ".git"))
	if !ok || err != nil {
		return Repo{}, false
	}
	return repo, true
}

func (e Endpoints) servesSSH(host string) bool {
	if strings.EqualFold(host, "ssh.github.com") { // github.com's SSH on port 443
		host = "github.com"
	}
	server, err := url.Parse(e.Server)
	return err == nil && strings.EqualFold(host, server.Hostname())
}

// Permalink returns the address of a file at a commit, and of one line if line is positive. Whatever the path
// holds, the result is safe as the target of a Markdown link.
func (e Endpoints) Permalink(repo Repo, commit digest.ObjectID, path digest.Path, line int) string {
	escaped := strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(string(path)))
	link := fmt.Sprintf("%s/%s/blob/%s/%s", e.Server, repo, commit, escaped)
	if line > 0 {
		link += "#L" + strconv.Itoa(line)
	}
	return link
}
