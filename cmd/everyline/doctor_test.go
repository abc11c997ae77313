package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"everyline/ledger/ledgertest"
)

// squeezed drops the padding between the doctor's columns.
func squeezed(text string) string { return regexp.MustCompile(` +`).ReplaceAllString(text, " ") }

func (s site) useApp() {
	s.set("GITHUB_SERVER_URL="+s.hub.Endpoints().Server, fmt.Sprint("GITHUB_APP_ID=", s.hub.AppID),
		"GITHUB_APP_PRIVATE_KEY="+string(s.hub.PrivateKey), "GITHUB_WEBHOOK_SECRET="+string(s.hub.WebhookSecret))
}

// configuredRedis starts a Redis for the site, and returns what changes its settings, given as names and values in turn.
func (s site) configuredRedis() func(settings ...string) {
	url := ledgertest.RedisURL(s.t)
	s.set("REDIS_URL=" + url)
	client := goredis.NewClient(&goredis.Options{Addr: strings.TrimPrefix(url, "redis://")})
	s.t.Cleanup(func() { _ = client.Close() })
	return func(settings ...string) {
		s.t.Helper()
		for i := 0; i < len(settings); i += 2 {
			if err := client.ConfigSet(s.t.Context(), strings.TrimPrefix(settings[i], "--"), settings[i+1]).Err(); err != nil {
				s.t.Fatal(err)
			}
		}
	}
}

func TestDoctorGoesOnPastAFailure(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	contains(t, squeezed(s.run(exitIncomplete, "doctor").stdout), "failed app", "everyline setup", "skipped webhook needs app", "ok context")
	holds(t, s.run(exitIncomplete, "doctor", "--json").stdout, "ok", "false", "checks.2.check", "app", "checks.2.status", "failed")
	contains(t, squeezed(s.run(exitDone, "doctor", "--skip", "app,model").stdout), "skipped app as asked", "skipped context needs model")
	contains(t, s.run(exitUsage, "doctor", "--skip", "models").stderr, `no check "models"`, "model, context")
}

func TestDoctorNoticesAServerWithAnotherSecret(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.useApp()
	s.set("GITHUB_WEBHOOK_SECRET=stale")
	address, _ := s.begin("serve")
	s.hub.SetWebhook(address + "/webhook")
	s.useApp()
	contains(t, s.run(exitIncomplete, "doctor", "--skip", "model").stdout, "has another webhook secret")
}

func TestDoctorReadsTheSettingsOfARealRedis(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	configure := s.configuredRedis()
	says := func(status exitStatus, wants ...string) {
		t.Helper()
		contains(t, squeezed(s.run(status, "doctor", "--skip", "app,model").stdout), wants...)
	}
	says(exitDone, "ok ledger Redis", "ok eviction", "warning persistence appendonly is off", "appendfsync always")
	configure("appendonly", "yes", "maxmemory-policy", "allkeys-lru")
	says(exitDone, "warning eviction", "warning persistence appendfsync is everysec")
	configure("maxmemory", "1gb")
	says(exitIncomplete, "failed eviction maxmemory-policy is allkeys-lru", "noeviction")
	configure("maxmemory-policy", "noeviction", "maxmemory", "1")
	says(exitIncomplete, "failed ledger", "refuses writes", "skipped eviction")
	s.set("REDIS_URL=localhost")
	says(exitIncomplete, "failed ledger the Redis URL is not valid")
}
