package github

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
)

// Endpoints says where one GitHub is. Its other methods expect a value that [Endpoints.Resolve] returned.
type Endpoints struct {
	API     string // GITHUB_API_URL
	GraphQL string // GITHUB_GRAPHQL_URL
	Server  string // GITHUB_SERVER_URL
}

// Resolve checks the addresses that are set and fills in the others. With none set, it is github.com. Otherwise
// the missing ones are derived from those given, so that a token for one GitHub is never sent to another.
// A given address loses its trailing slash and is otherwise used as it is.
func (e Endpoints) Resolve() (Endpoints, error) {
	for _, setting := range []struct {
		variable string
		address  *string
	}{{"GITHUB_API_URL", &e.API}, {"GITHUB_GRAPHQL_URL", &e.GraphQL}, {"GITHUB_SERVER_URL", &e.Server}} {
		if *setting.address == "" {
			continue
		}
		*setting.address = strings.TrimRight(*setting.address, "/")
		if !isPlainURL(*setting.address) {
			// The value is left out because it may hold a password.
			return Endpoints{}, fmt.Errorf("%s must be an http or https address with no user, query or fragment", setting.variable)
		}
	}
	switch {
	case e.API != "":
	case e.GraphQL != "":
		e.API = apiOfGraphQL(e.GraphQL)
	default:
		e.API = apiOfServer(cmp.Or(e.Server, "https://github.com"))
	}
	e.GraphQL = cmp.Or(e.GraphQL, graphQLOfAPI(e.API))
	e.Server = cmp.Or(e.Server, serverOfAPI(e.API))
	return e, nil
}

func isPlainURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil &&
		!strings.ContainsAny(address, "?# ")
}

// split cuts a plain URL into its three parts.
func split(address string) (scheme, host, path string) {
	scheme, rest, _ := strings.Cut(address, "://")
	host, _, _ = strings.Cut(rest, "/")
	return scheme, host, rest[len(host):]
}

// isCloud reports whether GitHub runs the host. Those have their API on a subdomain; Enterprise Server has it
// under a path.
func isCloud(host string) bool {
	host = strings.ToLower(host)
	return host == "github.com" || strings.HasSuffix(host, ".ghe.com")
}

func apiOfServer(server string) string {
	if scheme, host, _ := split(server); isCloud(host) {
		return scheme + "://api." + host
	}
	return server + "/api/v3"
}

func apiOfGraphQL(graphQL string) string {
	scheme, host, path := split(graphQL)
	path = strings.TrimRight(strings.TrimSuffix(path, "/graphql"), "/")
	if strings.HasSuffix(path, "/api") {
		path += "/v3"
	}
	return scheme + "://" + host + path
}

func graphQLOfAPI(api string) string {
	scheme, host, path := split(api)
	return scheme + "://" + host + strings.TrimSuffix(path, "/v3") + "/graphql"
}

func serverOfAPI(api string) string {
	scheme, host, path := split(api)
	if parent, ok := strings.CutPrefix(host, "api."); ok && isCloud(parent) {
		return scheme + "://" + parent
	}
	if prefix, ok := strings.CutSuffix(path, "/api/v3"); ok {
		return scheme + "://" + host + strings.TrimRight(prefix, "/")
	}
	return scheme + "://" + host
}

// sameOrigin reports whether two URLs have one scheme, host and port.
func sameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Scheme == "https" {
			return cmp.Or(u.Port(), "443")
		}
		return cmp.Or(u.Port(), "80")
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}
