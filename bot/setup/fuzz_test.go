package setup

import (
	"encoding/json"
	"maps"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"everyline/bot/github"
)

// A plan that is accepted gives a manifest that GitHub can take, and a file that reads back.
func FuzzPlan(f *testing.F) {
	f.Add("review.example.com/webhook/", "@acme", "")
	f.Add("http://[2001:db8::1]:8080/a%20b", "", "Revue à l'œil")
	f.Add("https://example.com//webhook", "https://github.com/acme/", "\xff")
	endpoints, _ := github.Endpoints{}.Resolve()
	f.Fuzz(func(t *testing.T, address, organization, name string) {
		plan, err := Plan{Endpoints: endpoints, PublicURL: address, Organization: github.Login(organization), Name: name}.Resolve()
		if err != nil {
			return
		}
		var manifest github.Manifest
		if data, err := json.Marshal(plan.manifest("")); err != nil || json.Unmarshal(data, &manifest) != nil {
			t.Fatalf("the manifest is not JSON: %v", err)
		}
		hook, err := url.Parse(manifest.Webhook.URL)
		if err != nil || hook.Host == "" || !strings.HasSuffix(hook.Path, github.WebhookPath) || strings.Contains(hook.EscapedPath(), "//") {
			t.Errorf("the webhook is %q: %v", manifest.Webhook.URL, err)
		}
		if length := utf8.RuneCountInString(manifest.Name); length == 0 || length > longestName {
			t.Errorf("the name is %q", manifest.Name)
		}
		if _, read, err := parse([]byte(Lines(plan, newApp(1), nil))); err != nil || read["EVERYLINE_PUBLIC_URL"] != plan.PublicURL {
			t.Errorf("%q reads back as %q: %v", plan.PublicURL, read["EVERYLINE_PUBLIC_URL"], err)
		}
	})
}

// Adding an App to a file changes nothing else that it sets.
func FuzzFile(f *testing.F) {
	f.Add([]byte("\xef\xbb\xbfexport A='b # c' # d\r\nE=\"f\\n\"\rG=\n"))
	f.Add([]byte("\xff\xfeA\x00=\x00b\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		text, before, err := parse(data)
		if err != nil {
			return
		}
		_, after, err := parse([]byte(text + "\nADDED=1\n"))
		if before["ADDED"] = "1"; err != nil || !maps.Equal(before, after) {
			t.Errorf("%q became %q: %v", before, after, err)
		}
	})
}
