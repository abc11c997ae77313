package github

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"time"
)

// Registration is what GitHub knows of an App.
type Registration struct {
	ID          int64       `json:"id"`
	Slug        string      `json:"slug"`
	Owner       Account     `json:"owner"`
	URL         string      `json:"html_url"`
	Permissions Permissions `json:"permissions"`
	Events      []Event     `json:"events"`
}

// InstallURL returns the page on which the App is installed.
func (r Registration) InstallURL() string { return r.URL + "/installations/new" }

// SettingsURL returns the page on which the App's owner changes it.
func (e Endpoints) SettingsURL(r Registration) string {
	if r.Owner.Type == "Organization" {
		return e.appsURL(r.Owner.Login) + "/" + r.Slug
	}
	return e.appsURL("") + "/" + r.Slug
}

// Installed is one account's installation of the App.
type Installed struct {
	Account     Account     `json:"account"`
	URL         string      `json:"html_url"`    // where the account's owner accepts new permissions
	Permissions Permissions `json:"permissions"` // those that it has accepted
	Suspended   time.Time   `json:"suspended_at"`
}

// Registration returns the App as it is registered now.
func (a *App) Registration(ctx context.Context) (Registration, error) {
	registration, _, err := get[Registration](ctx, a.api(), "app")
	return registration, failed("read the App", err)
}

// Installations returns every installation of the App.
func (a *App) Installations(ctx context.Context) ([]Installed, error) {
	all, err := collect(ctx, pagesOf[Installed](a.api(), "app/installations", nil), func(i Installed) Installed { return i })
	return all, failed("list the App's installations", err)
}

// WebhookURL returns where GitHub sends the App's webhooks. It is empty if they are switched off.
func (a *App) WebhookURL(ctx context.Context) (string, error) {
	config, _, err := a.api().Apps.GetHookConfig(ctx)
	if err = failed("read the App's webhook address", err); IsNotFound(err) {
		return "", nil
	}
	return config.GetURL(), err
}

// Reception is how a webhook from GitHub fared.
type Reception struct {
	Event   Event     `json:"event"`
	At      time.Time `json:"delivered_at"`
	Status  int       `json:"status_code"`
	Outcome string    `json:"status"` // in GitHub's words
}

// LastReception returns that of GitHub's newest attempt at a webhook, or the zero value if it lists none.
func (a *App) LastReception(ctx context.Context) (Reception, error) {
	newest, _, err := get[[]Reception](ctx, a.api(), "app/hook/deliveries?per_page=1")
	if len(newest) == 0 {
		return Reception{}, failed("list the App's deliveries", err)
	}
	return newest[0], nil
}

// NewPing returns a signed webhook that asks for nothing.
func NewPing(ctx context.Context, address string, secret []byte) (*http.Request, error) {
	body := []byte(`{"zen":"Sent by everyline doctor."}`)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "everyline")
	request.Header.Set("X-GitHub-Event", "ping")
	request.Header.Set("X-GitHub-Delivery", rand.Text())
	request.Header.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(sign(secret, body)))
	return request, nil
}
