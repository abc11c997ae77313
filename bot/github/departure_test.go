package github_test

import (
	"errors"
	"testing"
	"time"

	"everyline/bot/github"
)

func TestDepartures(t *testing.T) {
	const (
		unix    = `"installation": {"id": 7, "account": {"login": "acme"}, "updated_at": 1700000000}`
		text    = `"installation": {"id": 7, "account": {"login": "acme"}, "updated_at": "2023-11-14T23:13:20.000+01:00"}`
		removed = `"action": "removed", "repositories_removed": [{"full_name": "acme/shop"}]`
	)
	shop, updated := []github.Repo{{Owner: "acme", Name: "shop"}}, time.Unix(1_700_000_000, 0).UTC()
	for _, test := range []struct {
		event  github.Event
		fields string
		want   *github.Departure
	}{
		{"installation", `"action": "deleted", ` + unix, &github.Departure{Installation: 7, Account: "acme", Ended: true}},
		{"installation", `"action": "suspend", ` + unix, nil},
		{"installation_repositories", removed + ", " + unix, &github.Departure{Installation: 7, Account: "acme", Repos: shop, NotBefore: updated}},
		{"installation_repositories", removed + ", " + text, &github.Departure{Installation: 7, Account: "acme", Repos: shop, NotBefore: updated}},
		{"installation_repositories", `"action": "removed", "repositories_removed": [], ` + text, &github.Departure{Installation: 7, Account: "acme"}},
		{"installation_repositories", `"action": "added", ` + text, nil},
		{"repository", `"action": "deleted", "repository": {"full_name": "acme/shop"}, ` + unix, &github.Departure{Installation: 7, Repos: shop}},
		{"repository", `"action": "deleted", "repository": {"full_name": "acme/shop"}`, nil},
		{"label", `"action": "deleted", "repository": {"full_name": "acme/shop"}, ` + unix, nil},
	} {
		equal(t, test.fields, must(github.ParseEvent(test.event, []byte("{"+test.fields+"}"))).Departure, test.want)
	}
	for event, fields := range map[github.Event]string{
		"repository": `"action": "deleted"`, "installation_repositories": `"action": "removed", "repositories_removed": [{}]`,
	} {
		if _, err := github.ParseEvent(event, []byte("{"+fields+", "+unix+"}")); !errors.Is(err, github.ErrPayload) {
			t.Errorf("%s with no name: got %v", event, err)
		}
	}
}
