package standin

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v62/github"

	"everyline/bot/github"
)

// registration is the App's settings, and the state of the manifest flow. The server has one App, so a manifest
// that is accepted replaces its settings, and leaves its id, slug and keys as they are.
type registration struct {
	manifest     github.Manifest
	organization github.Login // the owner; without one, Maintainer
	suspended    bool
	drafts       map[string]draft // by the key in the confirmation form
	code         string           // good for one conversion
	signIn
}

func newRegistration() registration {
	manifest := github.AppManifest()
	manifest.Name = appSlug
	return registration{manifest: manifest, drafts: map[string]draft{}, signIn: newSignIn()}
}

// Manifest returns the App's settings. Until it is registered in a browser or changed, they are those of app.yml.
func (s *Server) Manifest() github.Manifest {
	defer s.lock()()
	m := s.registration.manifest
	m.Permissions, m.Events, m.CallbackURLs = maps.Clone(m.Permissions), slices.Clone(m.Events), slices.Clone(m.CallbackURLs)
	return m
}

// SetManifest changes the App's settings, as its owner can. Installations accept them, but for [Server.Withhold].
func (s *Server) SetManifest(m github.Manifest) {
	defer s.lock()()
	s.registration.manifest = m
}

// Suspend sets whether every installation is suspended. A suspended one gets no new tokens.
func (s *Server) Suspend(suspended bool) {
	defer s.lock()()
	s.registration.suspended = suspended
}

// accepted returns the permissions that installations grant.
func (s *Server) accepted() grants {
	granted := grants{}
	for permission, access := range s.registration.manifest.Permissions {
		if !slices.Contains(s.withheld, Permission(permission)) {
			granted[Permission(permission)] = level(access)
		}
	}
	return granted
}

// registrationRoutes adds the pages that register an App, install it and sign in through it, and returns the API's part in that.
func (s *Server) registrationRoutes(mux *http.ServeMux) map[string]handler {
	mux.Handle("POST /settings/apps/new", s.page(s.proposeApp))
	mux.Handle("POST /organizations/{organization}/settings/apps/new", s.page(s.proposeApp))
	mux.Handle("POST /settings/apps", s.page(s.createApp))
	mux.Handle("GET "+installPath, s.page(s.offerInstall))
	mux.Handle("POST "+installPath, s.page(s.install))
	mux.Handle("GET "+authorizePath, s.page(s.authorize))
	mux.Handle("POST "+authorizePath, s.page(s.authorize))
	mux.Handle("POST /login/oauth/access_token", s.page(s.grantToken))
	return map[string]handler{
		"POST /app-manifests/{code}/conversions": convertManifest,
		"GET /app/installations":                 asApp(listInstallations),
		"GET /app/hook/config":                   asApp(getHookConfig),
	}
}

// registeredAt is when the App was registered and installed.
var registeredAt = &gh.Timestamp{Time: time.Unix(1_700_000_000, 0).UTC()}

// wireApp has the permissions that go-github's type lacks.
type wireApp struct {
	*gh.App
	Permissions github.Permissions `json:"permissions"`
	Events      []github.Event     `json:"events"`
}

func (s *Server) wireApp() wireApp {
	r, app := s.registration, s.app()
	app.Name, app.Description, app.ExternalURL = &r.manifest.Name, &r.manifest.Description, &r.manifest.Homepage
	app.NodeID, app.HTMLURL, app.CreatedAt, app.UpdatedAt = new("A_"+appSlug), new(s.url+appPath), registeredAt, registeredAt
	if app.Owner = userOf(cmp.Or(r.organization, Maintainer)); r.organization != "" {
		app.Owner.Type = new("Organization")
	}
	return wireApp{app, r.manifest.Permissions, r.manifest.Events}
}

func getApp(c *call) *answer { return ok(c.server.wireApp()) }

func convertManifest(c *call) *answer {
	s := c.server
	if c.request.PathValue("code") != s.registration.code {
		return notFound()
	}
	s.registration.code = ""
	return created(struct {
		wireApp
		ClientID      string `json:"client_id"`
		ClientSecret  string `json:"client_secret"`
		WebhookSecret string `json:"webhook_secret"`
		PEM           string `json:"pem"`
	}{s.wireApp(), s.registration.clientID, s.registration.clientSecret, string(s.WebhookSecret), string(s.PrivateKey)})
}

func listInstallations(c *call) *answer {
	type wireInstallation struct {
		gh.Installation
		Permissions grants         `json:"permissions"`
		Events      []github.Event `json:"events"`
		SuspendedAt *gh.Timestamp  `json:"suspended_at"`
	}
	s := c.server
	var all []wireInstallation
	for _, owner := range slices.Sorted(maps.Keys(s.installations)) {
		id := s.installations[owner]
		if len(s.installedOn(id)) == 0 {
			continue
		}
		one := wireInstallation{Permissions: s.accepted(), Events: s.registration.manifest.Events, Installation: gh.Installation{
			ID: new(int64(id)), AppID: new(s.AppID), AppSlug: new(appSlug), Account: userOf(github.Login(owner)),
			HTMLURL: new(fmt.Sprintf("%s/settings/installations/%d", s.url, id)), CreatedAt: registeredAt, UpdatedAt: registeredAt,
		}}
		if s.registration.suspended {
			one.SuspendedAt = registeredAt
		}
		all = append(all, one)
	}
	return list(c, all)
}

func getHookConfig(c *call) *answer {
	if c.server.webhook == "" {
		return notFound()
	}
	return ok(gh.HookConfig{URL: new(c.server.webhook), ContentType: new("json"), InsecureSSL: new("0"), Secret: new(strings.Repeat("*", 8))})
}
