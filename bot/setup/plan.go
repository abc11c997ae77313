package setup

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"everyline/bot/github"
)

const longestName = 34

// Plan is the App to be registered.
type Plan struct {
	Endpoints    github.Endpoints
	PublicURL    string       // where GitHub reaches the server
	Organization github.Login // the owner; empty for the signed-in user
	Name         string
}

var (
	loginPattern = regexp.MustCompile(`^\w[\w-]{0,38}$`)
	// addressPattern admits no user, query or fragment, and nothing that a file of variables would have to quote.
	addressPattern = regexp.MustCompile(`^https?://[\w.:\[\]-]+(/[\w.~%/-]*)?$`)
)

// Resolve checks a plan as a user typed it, and fills in a name. Endpoints must be resolved already.
func (p Plan) Resolve() (Plan, error) {
	var err error
	if p.PublicURL, err = publicURL(p.PublicURL, p.Endpoints); err != nil {
		return p, err
	}
	if p.Organization != "" {
		name := strings.Trim(strings.TrimPrefix(string(p.Organization), p.Endpoints.Server), "@/ ")
		if !loginPattern.MatchString(name) {
			return p, fmt.Errorf("--org is %q; give the organization's name as it is in its address, such as acme", p.Organization)
		}
		p.Organization = github.Login(name)
	}
	// An App's name is unique on its GitHub.
	switch p.Name = strings.TrimSpace(p.Name); {
	case utf8.RuneCountInString(p.Name) > longestName:
		return p, fmt.Errorf("--name is longer than the %d characters that GitHub allows", longestName)
	case p.Name == "" && p.Organization != "":
		p.Name = fmt.Sprintf("%.*s", longestName, "everyline-"+p.Organization)
	case p.Name == "":
		p.Name = "everyline-" + strings.ToLower(rand.Text()[:6])
	}
	return p, nil
}

// WithScheme takes a bare host to mean HTTPS.
func WithScheme(address string) string {
	if address = strings.TrimSpace(address); address == "" || strings.Contains(address, "://") {
		return address
	}
	return "https://" + address
}

func publicURL(typed string, e github.Endpoints) (string, error) {
	if typed == "" {
		return "", errors.New("say where GitHub will reach the server, with --url https://HOST or EVERYLINE_PUBLIC_URL")
	}
	u, err := url.Parse(WithScheme(typed))
	if err == nil {
		u.Host, u.Path = strings.ToLower(u.Host), strings.TrimRight(strings.TrimSuffix(path.Clean("/"+u.Path), github.WebhookPath), "/")
	}
	if err != nil || u.Hostname() == "" || !addressPattern.MatchString(u.String()) {
		// The value is left out because it may hold a password.
		return "", errors.New("the server's address must be like https://review.example.com, with no user, query or fragment")
	}
	host := u.Hostname()
	ip := net.ParseIP(host)
	local := strings.HasSuffix("."+host, ".localhost") || ip.IsLoopback() || ip.IsUnspecified()
	if local || ip.IsPrivate() && strings.EqualFold(e.Server, "https://github.com") {
		return "", fmt.Errorf("GitHub cannot send webhooks to %s; give the server's public address, or that of a tunnel to it", host)
	}
	return u.String(), nil
}

func (p Plan) manifest(redirect string) github.Manifest {
	m := github.AppManifest()
	m.Name, m.Homepage, m.Webhook.URL = p.Name, p.PublicURL, p.PublicURL+github.WebhookPath
	m.RedirectURL, m.CallbackURLs = redirect, []string{p.PublicURL + github.CallbackPath}
	return m
}
