package standin

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v4"
	gh "github.com/google/go-github/v62/github"

	"everyline/bot/github"
)

// Permission is one of an App's repository permissions.
type Permission string

// The permissions that an installation grants.
const (
	Checks       Permission = "checks"
	Contents     Permission = "contents"
	Issues       Permission = "issues"
	MergeQueues  Permission = "merge_queues"
	Metadata     Permission = "metadata"
	PullRequests Permission = "pull_requests"
	Statuses     Permission = "statuses"
)

type level string

const (
	read  level = "read"
	write level = "write"
)

type grants map[Permission]level

func (g grants) allow(permission Permission, at level) bool {
	return g[permission] == write || at == read && (g[permission] == read || permission == Metadata)
}

func allGrants() grants {
	return grants{Checks: write, Contents: write, Issues: write, MergeQueues: read, Metadata: read, PullRequests: write, Statuses: write}
}

type identityKind int

const (
	anonymous identityKind = iota
	person
	installed // an installation token
	signedApp // the App's JWT
)

// identity is who a request comes from.
type identity struct {
	kind  identityKind
	login github.Login

	// For an installation token.
	app     *gh.App
	repos   []*Repo
	grants  grants
	expires time.Time
}

var appKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

func encodeKey(key *rsa.PrivateKey) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
}

// Token returns a new personal token. What it may do in a repository follows from the login's role there.
func (s *Server) Token(login github.Login) string {
	defer s.lock()()
	token := "ghp_" + rand.Text()
	s.tokens[token] = &identity{kind: person, login: login}
	return token
}

// ActionsToken returns a token like the one that Actions gives a job in this repository, with every permission.
func (r *Repo) ActionsToken() string {
	defer r.server.lock()()
	token, _ := r.server.issueToken(actionsApp(), []*Repo{r}, allGrants())
	return token
}

// ExpireTokens makes every installation token issued so far invalid.
func (s *Server) ExpireTokens() {
	defer s.lock()()
	maps.DeleteFunc(s.tokens, func(_ string, holder *identity) bool { return holder.kind == installed })
}

// SetTokenLifetime sets how long new installation tokens last. The default is an hour.
func (s *Server) SetTokenLifetime(d time.Duration) {
	defer s.lock()()
	s.tokenLifetime = d
}

// Withhold sets the permissions that installations have not accepted. No new token can have them.
func (s *Server) Withhold(permissions ...Permission) {
	defer s.lock()()
	s.withheld = slices.Clone(permissions)
}

func (s *Server) app() *gh.App {
	return &gh.App{ID: new(s.AppID), Slug: new(appSlug), Name: new(appSlug)}
}

func actionsApp() *gh.App { return &gh.App{ID: new(int64(actionsID)), Slug: new(actionsSlug)} }

func (s *Server) issueToken(app *gh.App, repos []*Repo, granted grants) (token string, expires time.Time) {
	token = fmt.Sprintf("ghs_%d_%s.%s-%s", app.GetID(), rand.Text(), rand.Text(), rand.Text())
	expires = time.Now().Add(s.tokenLifetime)
	s.tokens[token] = &identity{kind: installed, login: github.Login(app.GetSlug() + "[bot]"), app: app, repos: repos, grants: granted, expires: expires}
	return token, expires
}

// identify returns nil for a token that is not valid.
func (s *Server) identify(token string) *identity {
	switch holder := s.tokens[token]; {
	case token == "":
		return &identity{kind: anonymous}
	case holder != nil && (holder.kind == person || time.Now().Before(holder.expires)):
		return holder
	case s.isAppJWT(token):
		return &identity{kind: signedApp}
	}
	return nil
}

func (s *Server) isAppJWT(token string) bool {
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) {
		key, err := appKey()
		return key.Public(), err
	}, jwt.WithValidMethods([]string{"RS256"}))
	return err == nil && claims.Issuer == strconv.FormatInt(s.AppID, 10) && claims.IssuedAt != nil &&
		claims.ExpiresAt != nil && time.Until(claims.ExpiresAt.Time) <= 10*time.Minute
}

// check returns GitHub's refusal of an access to a repository, or nil. A repository that the caller cannot see
// does not exist.
func (i *identity) check(repo *Repo, permission Permission, at level) *answer {
	if i.kind == signedApp {
		return refuse(http.StatusUnauthorized, "Bad credentials")
	}
	if repo == nil {
		return notFound()
	}
	covered := slices.Contains(i.repos, repo)
	member := i.kind == person && repo.role(i.login) != RoleNone
	switch {
	case !repo.public && !covered && !member:
		return notFound()
	case repo.public && at == read:
		return nil
	case i.kind == anonymous:
		return refuse(http.StatusUnauthorized, "Requires authentication")
	case i.kind == installed && (!covered || !i.grants.allow(permission, at)):
		return refuse(http.StatusForbidden, "Resource not accessible by integration")
	case i.kind == installed || at == read || permission == Issues || permission == PullRequests:
		return nil
	case permission == Checks:
		return refuse(http.StatusForbidden, "You must authenticate via a GitHub App.")
	case !repo.role(i.login).canPush():
		return refuse(http.StatusForbidden, "Must have push access to repository")
	}
	return nil
}

// moderates reports whether the caller may change what author wrote.
func (c *call) moderates(author github.Login) bool {
	return c.caller.kind == installed || c.caller.login == author || c.repo.role(c.caller.login).canPush()
}

func getInstallation(c *call) *answer {
	if c.repo == nil || c.repo.installation == 0 {
		return notFound()
	}
	return ok(gh.Installation{ID: new(int64(c.repo.installation)), AppID: new(c.server.AppID), AppSlug: new(appSlug)})
}

func getUser(c *call) *answer {
	switch c.caller.kind {
	case person:
		return ok(userOf(c.caller.login))
	case installed:
		return refuse(http.StatusForbidden, "Resource not accessible by integration")
	default:
		return refuse(http.StatusUnauthorized, "Requires authentication")
	}
}

func mintToken(c *call) *answer {
	var request struct {
		Repositories []string
		Permissions  grants
	}
	if len(c.body) > 0 && json.Unmarshal(c.body, &request) != nil {
		return refuse(http.StatusBadRequest, "Problems parsing JSON")
	}
	repos := c.server.installedOn(github.InstallationID(c.id("id")))
	if len(repos) == 0 {
		return notFound()
	}
	if len(request.Repositories) > 0 {
		var named []*Repo
		for _, name := range request.Repositories {
			repo := c.server.repo(repos[0].name.Owner, name)
			if !slices.Contains(repos, repo) {
				return refuse(http.StatusUnprocessableEntity, "There is at least one repository that does not exist or is not accessible to the parent installation.")
			}
			named = append(named, repo)
		}
		repos = named
	}
	if c.server.registration.suspended {
		return refuse(http.StatusForbidden, "This installation has been suspended")
	}
	granted := c.server.accepted()
	for permission, at := range request.Permissions {
		if !granted.allow(permission, at) {
			return refuse(http.StatusUnprocessableEntity, "The permissions requested are not granted to this installation.")
		}
	}
	if len(request.Permissions) > 0 {
		granted = request.Permissions
	}
	token, expires := c.server.issueToken(c.server.app(), repos, granted)
	return created(gh.InstallationToken{Token: &token, ExpiresAt: &gh.Timestamp{Time: expires}})
}

func userOf(login github.Login) *gh.User {
	kind := "User"
	if login.IsBot() {
		kind = "Bot"
	}
	return &gh.User{Login: new(string(login)), Type: &kind}
}
