package standin

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"everyline/bot/github"
	"everyline/digest"
)

// DefaultBranch is every repository's default branch.
const DefaultBranch = "main"

// Role is what an account may do in a repository.
type Role string

// The roles, from least to most.
const (
	RoleNone     Role = "none"
	RoleRead     Role = "read"
	RoleTriage   Role = "triage"
	RoleWrite    Role = "write"
	RoleMaintain Role = "maintain"
	RoleAdmin    Role = "admin"
)

func (r Role) canPush() bool { return r == RoleWrite || r == RoleMaintain || r == RoleAdmin }

// Repo is a repository on the server.
//
// Wherever a method takes a branch, "login:branch" names one in that account's fork. Git serves a fork's commits
// only by their ids and as refs/pull/N/head.
type Repo struct {
	server *Server
	name   github.Repo
	dir    string

	installation github.InstallationID // 0 once the App is removed
	public       bool
	roles        map[github.Login]Role
	faults       Faults

	refs    map[string]digest.ObjectID
	commits map[digest.ObjectID]bool // known to exist
	clock   int64                    // the time of the last commit; counting it makes ids repeatable
	diffs   map[diffKey][]github.File

	issues         []*issue // number 1 first
	comments       []*comment
	reviews        []*review
	reviewComments []*reviewComment
	reactions      []Reaction
	checks         []*checkRun
	statuses       []Status
	queue          []queueEntry
}

const gitConfig = `[core]
	fsync = none
[gc]
	auto = 0
[fastimport]
	unpackLimit = 0
[uploadpack]
	allowAnySHA1InWant = true
	allowFilter = true
[transfer]
	hideRefs = refs/forks
[receive]
	hideRefs = refs/pull
	autogc = false
[http]
	receivepack = true
`

// NewRepo creates an empty private repository, named "owner/name", with the App installed. The repositories of one
// owner share an installation.
func (s *Server) NewRepo(fullName string) (*Repo, error) {
	name, err := github.ParseRepo(fullName)
	if err != nil {
		return nil, err
	}
	defer s.lock()()
	r := &Repo{
		server:  s,
		name:    name,
		dir:     filepath.Join(s.dir, name.Key()+".git"),
		roles:   map[github.Login]Role{Maintainer: RoleAdmin, Author: RoleWrite, Reader: RoleRead},
		refs:    map[string]digest.ObjectID{},
		commits: map[digest.ObjectID]bool{},
		clock:   1_700_000_000,
		diffs:   map[diffKey][]github.File{},
	}
	if err := r.create(); err != nil {
		return nil, fmt.Errorf("create repository %s: %w", name, err)
	}
	owner := strings.ToLower(name.Owner)
	r.installation = cmp.Or(s.installations[owner], github.InstallationID(len(s.installations)+1))
	s.installations[owner], s.repos[name.Key()] = r.installation, r
	return r, nil
}

func (r *Repo) create() error {
	if err := os.MkdirAll(filepath.Dir(r.dir), 0o700); err != nil {
		return err
	}
	if err := os.Mkdir(r.dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(r.dir, "config"), []byte(gitConfig), 0o600); err != nil {
		return err
	}
	_, err := r.git("", "init", "--bare", "--quiet", "--template=", "--initial-branch="+DefaultBranch)
	return err
}

func (s *Server) repo(owner, name string) *Repo {
	return s.repos[github.Repo{Owner: owner, Name: name}.Key()]
}

func (s *Server) installedOn(installation github.InstallationID) []*Repo {
	var repos []*Repo
	for _, repo := range s.repos {
		if repo.installation == installation && installation != 0 {
			repos = append(repos, repo)
		}
	}
	return repos
}

// Name returns the repository's name.
func (r *Repo) Name() github.Repo { return r.name }

// Dir returns the folder of the bare repository, for reading with git.
func (r *Repo) Dir() string { return r.dir }

// Installation returns the App's installation that covers the repository, or 0 after Uninstall.
func (r *Repo) Installation() github.InstallationID {
	defer r.server.lock()()
	return r.installation
}

// Uninstall takes the repository out of the App's installation, and out of the App's tokens.
func (r *Repo) Uninstall() {
	defer r.server.lock()()
	r.installation = 0
	for _, holder := range r.server.tokens {
		if holder.login == Bot {
			holder.repos = where(holder.repos, func(covered *Repo) bool { return covered != r })
		}
	}
}

// SetPublic sets whether anyone may read the repository, even with no token.
func (r *Repo) SetPublic(public bool) {
	defer r.server.lock()()
	r.public = public
}

// SetRole gives an account a role.
func (r *Repo) SetRole(login github.Login, role Role) {
	defer r.server.lock()()
	r.roles[login] = role
}

func (r *Repo) role(login github.Login) Role { return cmp.Or(r.roles[login], RoleNone) }

func (r *Repo) url() string { return r.server.url + "/" + r.name.String() }

func (r *Repo) wire() *gh.Repository {
	return &gh.Repository{
		Owner:         userOf(github.Login(r.name.Owner)),
		Name:          new(r.name.Name),
		FullName:      new(r.name.String()),
		Private:       new(!r.public),
		DefaultBranch: new(DefaultBranch),
		HTMLURL:       new(r.url()),
	}
}

func getRepository(c *call) *answer { return ok(c.repo.wire()) }

func getPermission(c *call) *answer {
	login := github.Login(c.request.PathValue("login"))
	role, user := c.repo.role(login), userOf(login)
	user.RoleName, user.Permissions = new(string(role)), map[string]bool{
		"pull": role != RoleNone || c.repo.public, "push": role.canPush(), "maintain": role == RoleMaintain || role == RoleAdmin, "admin": role == RoleAdmin,
	}
	switch {
	case role == RoleMaintain:
		role = RoleWrite
	case role == RoleNone && login.IsBot():
		return notFound()
	case role == RoleTriage, role == RoleNone && c.repo.public:
		role = RoleRead
	}
	return ok(jsonObject{"permission": value(role), "role_name": value(user.RoleName), "user": value(user)})
}
