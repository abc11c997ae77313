package github

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/goccy/go-yaml"

	"everyline"
)

// The paths under the server's public address that GitHub is told of.
const (
	WebhookPath  = "/webhook"
	CallbackPath = "/auth/callback"
)

type (
	// Permission names something that an App may be allowed, such as "contents".
	Permission string
	// Access is how far a permission goes: "read", "write" or "admin".
	Access string
	// Permissions is what an App asks for, or what an installation has accepted.
	Permissions map[Permission]Access
)

// Lacking returns those of the wanted permissions that p does not cover, sorted, as "contents: write".
func (p Permissions) Lacking(wanted Permissions) []string {
	ascending := []Access{"read", "write", "admin"}
	var lacking []string
	for permission, access := range wanted {
		if slices.Index(ascending, p[permission]) < slices.Index(ascending, access) {
			lacking = append(lacking, fmt.Sprintf("%s: %s", permission, access))
		}
	}
	slices.Sort(lacking)
	return lacking
}

// Manifest describes an App to be registered.
type Manifest struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Homepage    string `json:"url"`
	Webhook     struct {
		URL string `json:"url"`
	} `json:"hook_attributes"`
	RedirectURL  string      `json:"redirect_url"`  // where the browser takes the code for [Convert]
	CallbackURLs []string    `json:"callback_urls"` // where "sign in with GitHub" may return to
	Public       bool        `json:"public"`
	Permissions  Permissions `json:"default_permissions"`
	Events       []Event     `json:"default_events"`
}

// AppManifest returns app.yml, which has no name and no addresses. It panics if the file that was built in is not valid.
func AppManifest() Manifest {
	var m Manifest
	if err := yaml.UnmarshalWithOptions([]byte(everyline.Manifest), &m, yaml.Strict()); err != nil {
		panic("app.yml: " + err.Error())
	}
	return m
}

// appsURL returns the page that lists an organization's Apps or, with no organization, the user's own.
func (e Endpoints) appsURL(organization Login) string {
	if organization == "" {
		return e.Server + "/settings/apps"
	}
	return e.Server + "/organizations/" + url.PathEscape(string(organization)) + "/settings/apps"
}

// NewAppURL returns where a browser posts a manifest: for an organization or, with none, for the signed-in user.
func (e Endpoints) NewAppURL(organization Login, state string) string {
	return e.appsURL(organization) + "/new?state=" + url.QueryEscape(state)
}

// Credentials is a new App with its secrets.
type Credentials struct {
	Registration
	PrivateKey    string `json:"pem"`
	WebhookSecret string `json:"webhook_secret"`
	ClientID      string `json:"client_id"`
	ClientSecret  string `json:"client_secret"`
}

// Convert trades the code that ends the manifest flow for the App's credentials. GitHub hands them out once, within an hour.
func Convert(ctx context.Context, e Endpoints, code string) (Credentials, error) {
	unsigned := transport{timing: newTiming(nil), next: network, limiter: newLimiter(), credential: fixedToken("")}
	credentials, err := post[Credentials](ctx, unsigned.client(e.API), "app-manifests/"+url.PathEscape(code)+"/conversions", noBody)
	if err == nil && (credentials.ID == 0 || credentials.PrivateKey == "") {
		err = errors.New("the answer holds no App")
	}
	return credentials, failed("fetch the new App's credentials", err)
}
