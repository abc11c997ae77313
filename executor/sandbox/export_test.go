package sandbox

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"testing"
)

// Diagnose is diagnose.
var Diagnose = diagnose

// Public is public.
var Public = public

// WithProxy gives setup a proxy that resolves names with lookup, and goes through upstream if that is set. A nil allow
// keeps the real rule.
func (c SetupConfig) WithProxy(allow func(netip.Addr) bool, lookup func(host string) []netip.Addr, upstream *url.URL) (SetupConfig, error) {
	p, err := newProxy()
	if err != nil {
		return c, err
	}
	if allow != nil {
		p.allow = allow
	}
	p.lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) { return lookup(host), nil }
	p.upstream = func(*http.Request) (*url.URL, error) { return upstream, nil }
	c.proxy = p
	return c, nil
}

// AskOnly limits the tools whose versions are asked for, during a test.
func AskOnly(t *testing.T, tools ...string) {
	all := versionCommands
	t.Cleanup(func() { versionCommands = all })
	versionCommands = map[string]string{}
	for _, tool := range tools {
		versionCommands[tool] = all[tool]
	}
}
