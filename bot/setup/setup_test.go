package setup

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"everyline/bot/github"
)

var (
	dotCom, _ = github.Endpoints{}.Resolve()
	plan      = Plan{Endpoints: dotCom, PublicURL: "https://review.example.com"}
)

func newApp(id int64) github.Credentials {
	return github.Credentials{
		Registration: github.Registration{ID: id, Slug: "everyline"},
		PrivateKey:   "-----BEGIN KEY-----\r\nab+/=\r\n-----END KEY-----\r\n", WebhookSecret: "hook", ClientID: "Iv1.client", ClientSecret: "secret",
	}
}

func written(t *testing.T, text string) File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "app.env")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return File(path)
}

func TestPlanTakesWhatPeopleType(t *testing.T) {
	t.Parallel()
	enterprise, _ := github.Endpoints{Server: "https://git.example.com"}.Resolve()
	for _, c := range []struct {
		typed Plan
		want  string // a pattern for the address, organization and name, or for the error
	}{
		{Plan{dotCom, " Review.Example.com/ ", "", ""}, `^https://review.example.com  everyline-\w{6}$`},
		{Plan{dotCom, "https://example.com:8443/bots/everyline/webhook", "@acme", ""}, `^https://example.com:8443/bots/everyline acme everyline-acme$`},
		{Plan{dotCom, "example.com", "https://github.com/acme/", " Reviewer "}, ` acme Reviewer$`},
		{Plan{dotCom, "example.com", github.Login(strings.Repeat("a", 39)), ""}, ` everyline-a{24}$`},
		{Plan{enterprise, "http://10.0.0.5:8080", "", "x"}, `^http://10.0.0.5:8080  x$`},
		{Plan{dotCom, "http://10.0.0.5:8080", "", ""}, `cannot send webhooks to 10.0.0.5`},
		{Plan{enterprise, "LocalHost:8080", "", ""}, `cannot send webhooks to localhost`},
		{Plan{dotCom, "http://[::1]:8080", "", ""}, `cannot send webhooks`},
		{Plan{dotCom, "https://me:pw@example.com", "", ""}, `no user, query or fragment$`},
		{Plan{dotCom, "https://example.com/?a=b", "", ""}, `no user, query or fragment$`},
		{Plan{dotCom, ":8080", "", ""}, `must be like`},
		{Plan{dotCom, "ftp://example.com", "", ""}, `must be like`},
		{Plan{dotCom, "example.com", "acme/shop", ""}, `--org is "acme/shop"`},
		{Plan{dotCom, "example.com", "", strings.Repeat("n", 35)}, `34 characters`},
	} {
		p, err := c.typed.Resolve()
		got := fmt.Sprintf("%s %s %s", p.PublicURL, p.Organization, p.Name)
		if err != nil {
			got = err.Error()
		}
		if !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%+v: %q, want %s", c.typed, got, c.want)
		}
	}
}

func TestAFileAsPeopleSaveItIsReadAndAddedTo(t *testing.T) {
	t.Parallel()
	const clean = "EVERYLINE_MODEL=m\nOPENAI_API_KEY=a$B=\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := Variables{
		"EVERYLINE_MODEL": "m", "OPENAI_API_KEY": "a$B=", "GITHUB_APP_ID": "7", "GITHUB_APP_PRIVATE_KEY": `-----BEGIN KEY-----\nab+/=\n-----END KEY-----`,
		"GITHUB_WEBHOOK_SECRET": "hook", "GITHUB_APP_CLIENT_ID": "Iv1.client", "GITHUB_APP_CLIENT_SECRET": "secret", "EVERYLINE_PUBLIC_URL": plan.PublicURL,
	}
	for _, text := range []string{
		clean, wide, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		strings.TrimSpace(clean), clean + "GITHUB_APP_ID=\n",
		"# mine\n\n  export EVERYLINE_MODEL = \"m\" # note\nOPENAI_API_KEY='a$B='  \n",
	} {
		file := written(t, text)
		if stored, err := file.Store(plan, newApp(7)); err != nil || stored != file {
			t.Fatalf("%q: stored in %s: %v", text, stored, err)
		}
		info, _ := os.Stat(string(file))
		if got, err := file.Read(); err != nil || !maps.Equal(got, want) || info.Mode() != 0o600 {
			t.Errorf("%q: %v with mode %v: %v", text, got, info.Mode(), err)
		}
	}
}

func TestAFileThatCouldBeMisreadIsRefusedWithoutQuotingIt(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"A=b\nGITHUB_APP_PRIVATE_KEY=\"hunter2\nhunter2\"\n": "line 2",
		"GITHUB_WEBHOOK_SECRET=hunter2#hunter2\n":            "GITHUB_WEBHOOK_SECRET holds a #",
		"hunter2\n": "line 1",
	} {
		if _, err := written(t, text).Read(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v, want %s", text, err, want)
		}
	}
}

func TestLinesNeedNoQuotesAndNameAnotherGitHub(t *testing.T) {
	t.Parallel()
	enterprise := plan
	enterprise.Endpoints, _ = github.Endpoints{Server: "https://git.example.com"}.Resolve()
	lines := Lines(enterprise, newApp(7), nil)
	if !regexp.MustCompile(`^#.*\n([A-Z_]+=[^\n"'#$]+\n)+$`).MatchString(lines) || !strings.Contains(lines, "GITHUB_API_URL=https://git.example.com/api/v3\n") {
		t.Errorf("lines:\n%s", lines)
	}
	if lines := Lines(plan, newApp(7), Variables{"GITHUB_API_URL": enterprise.Endpoints.API}); !strings.Contains(lines, "GITHUB_API_URL=https://api.github.com\n") {
		t.Errorf("an earlier address still counts:\n%s", lines)
	}
}

func TestAppsThatAreStoredAtOnceAreAllKept(t *testing.T) {
	t.Parallel()
	file := File(filepath.Join(t.TempDir(), "new", "app.env"))
	if err := file.Prepare(); err != nil {
		t.Fatal(err)
	}
	places := make([]File, 6)
	var storing sync.WaitGroup
	for i := range places {
		storing.Go(func() {
			var err error
			if places[i], err = file.Store(plan, newApp(int64(i+1))); (err == nil) != (places[i] == file) {
				t.Errorf("stored in %s: %v", places[i], err)
			}
		})
	}
	storing.Wait()
	for i, place := range places {
		if got, err := place.Read(); got["GITHUB_APP_ID"] != fmt.Sprint(i+1) {
			t.Errorf("App %d is not in %s: %v", i+1, place, err)
		}
	}
	if err := file.Prepare(); err == nil {
		t.Error("a file that holds an App is taken for vacant")
	}
}

func TestStoreKeepsALinkAndSaysWhenNothingWasWritten(t *testing.T) {
	t.Parallel()
	target, link := written(t, ""), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(string(target), link); err != nil {
		t.Fatal(err)
	}
	_, err := File(link).Store(plan, newApp(7))
	if got, _ := target.Read(); err != nil || got["GITHUB_APP_ID"] != "7" {
		t.Errorf("the link's target holds %v: %v", got, err)
	}
	if place, err := (target + "/below").Store(plan, newApp(7)); place != "" || err == nil {
		t.Errorf("stored below a file, in %q: %v", place, err)
	}
}
