package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"everyline/bot/github"
)

// deliveryTime is how long GitHub waits for the answer to a webhook.
const deliveryTime = 10 * time.Second

// App checks the GitHub App: its credentials, its settings against the manifest, its installations and its webhook.
// Open returns the App and the secret of its webhooks. The public URL may be empty.
func App(endpoints github.Endpoints, publicURL string, open func() (*github.App, []byte, error)) []Check {
	a := &app{endpoints: endpoints, publicURL: strings.TrimRight(publicURL, "/"), open: open, wanted: github.AppManifest()}
	return []Check{
		{Name: "app", Run: a.credentials},
		{Name: "permissions", Needs: "app", Run: a.permissions},
		{Name: "installations", Needs: "app", Run: a.installations},
		{Name: "webhook", Needs: "app", Run: a.webhook},
		{Name: "deliveries", Needs: "webhook", Run: a.deliveries},
	}
}

type app struct {
	endpoints github.Endpoints
	publicURL string
	open      func() (*github.App, []byte, error)
	wanted    github.Manifest

	// Set by credentials.
	client     *github.App
	secret     []byte
	registered github.Registration
}

func (a *app) settingsURL() string { return a.endpoints.SettingsURL(a.registered) }

func (a *app) unanswered(err error) Outcome {
	return Fail(err.Error(), "Check that this machine reaches "+a.endpoints.API+". For Enterprise Server, set GITHUB_SERVER_URL.")
}

func (a *app) credentials(ctx context.Context) Outcome {
	var err error
	if a.client, a.secret, err = a.open(); err != nil {
		return Fail(err.Error(), "Register an App with everyline setup, or set the credentials of the one that you have.")
	}
	a.registered, err = a.client.Registration(ctx)
	answer, answered := errors.AsType[*github.Error](err)
	switch {
	case err == nil:
		return Pass(fmt.Sprintf("%s (%d), owned by %s on %s", a.registered.Slug, a.registered.ID, a.registered.Owner.Login, a.endpoints.Server))
	case answered && (answer.Status == http.StatusUnauthorized || answer.Status == http.StatusNotFound):
		return Fail(err.Error(), "Check that GITHUB_APP_ID and the private key are those of one App on "+a.endpoints.Server+
			", and that this machine's clock is right. The App's settings can generate a new key.")
	}
	return a.unanswered(err)
}

func (a *app) permissions(context.Context) Outcome {
	var missing []string
	for _, permission := range a.registered.Permissions.Lacking(a.wanted.Permissions) {
		missing = append(missing, "the permission "+permission)
	}
	for _, event := range a.wanted.Events {
		if !slices.Contains(a.registered.Events, event) {
			missing = append(missing, "the event "+string(event))
		}
	}
	page := a.settingsURL() + "/permissions"
	if len(missing) > 0 {
		return Fail("the App lacks "+strings.Join(missing, ", "), "Add what is missing at "+page+"; then accept the change in each installation.")
	}
	if extra := a.wanted.Permissions.Lacking(a.registered.Permissions); len(extra) > 0 {
		return Warn("the App has more than it needs: "+strings.Join(extra, ", "), "Take that away at "+page)
	}
	return Pass("the App has the permissions and events of app.yml")
}

func (a *app) installations(ctx context.Context) Outcome {
	all, err := a.client.Installations(ctx)
	if err != nil {
		return a.unanswered(err)
	}
	if len(all) == 0 {
		return Fail("the App is not installed anywhere", "Install it at "+a.registered.InstallURL())
	}
	var accounts, problems, remedies []string
	notAskedFor := a.registered.Permissions.Lacking(a.wanted.Permissions)
	for _, i := range all {
		accounts = append(accounts, string(i.Account.Login))
		pending := slices.DeleteFunc(i.Permissions.Lacking(a.wanted.Permissions), func(p string) bool { return slices.Contains(notAskedFor, p) })
		switch {
		case !i.Suspended.IsZero():
			problems = append(problems, fmt.Sprintf("the installation on %s is suspended", i.Account.Login))
			remedies = append(remedies, "Unsuspend it at "+i.URL)
		case len(pending) > 0:
			problems = append(problems, fmt.Sprintf("%s has not accepted %s", i.Account.Login, strings.Join(pending, ", ")))
			remedies = append(remedies, fmt.Sprintf("An owner of %s accepts the new permissions at %s", i.Account.Login, i.URL))
		}
	}
	if len(problems) > 0 {
		return Fail(strings.Join(problems, "; "), strings.Join(remedies, "\n"))
	}
	return Pass("installed on " + strings.Join(accounts, ", "))
}

// webhook sends a signed ping to the address that GitHub has.
func (a *app) webhook(ctx context.Context) Outcome {
	address, err := a.client.WebhookURL(ctx)
	if err != nil {
		return a.unanswered(err)
	}
	target, err := url.Parse(address)
	if err != nil || target.Host == "" {
		return Fail("the App has no active webhook", "Set the webhook to the server's public address and "+github.WebhookPath+", at "+a.settingsURL())
	}
	shown := target.Scheme + "://" + target.Host + target.Path // the rest may be a proxy's secret
	status, err := ping(ctx, address, a.secret)
	mend := "Start everyline serve, and pass that address on to its EVERYLINE_LISTEN. If the address is wrong, change it at " + a.settingsURL()
	switch {
	case errors.Is(err, github.ErrSignature):
		return Fail("the server at "+shown+" has another webhook secret", "Give the server the App's GITHUB_WEBHOOK_SECRET, and restart it.")
	case err != nil:
		return Fail(fmt.Sprintf("%s does not answer: %v", shown, err), mend)
	case status/100 == 3:
		return Fail(fmt.Sprintf("%s redirects (%d), which GitHub does not follow", shown, status), "Set the webhook to the final address, at "+a.settingsURL())
	case status != http.StatusAccepted:
		return Fail(fmt.Sprintf("%s answers %d, where everyline answers 202", shown, status), mend)
	case a.publicURL != "" && !strings.EqualFold(shown, a.publicURL+github.WebhookPath):
		return Warn("webhooks go to "+shown+", which is not under EVERYLINE_PUBLIC_URL", "If the server has moved, change that variable, or the webhook at "+a.settingsURL())
	}
	return Pass(shown + " accepted a signed ping from this machine")
}

// deliveries tells what a ping from here cannot: whether GitHub gets through, and signs with the same secret. What it
// finds may have been mended since, so it only warns.
func (a *app) deliveries(ctx context.Context) Outcome {
	last, err := a.client.LastReception(ctx)
	said := fmt.Sprintf("GitHub's last webhook, %s, ended with: %s", humanize.Time(last.At), last.Outcome)
	retry := " Then redeliver it at " + a.settingsURL() + "/advanced"
	switch {
	case err != nil:
		return a.unanswered(err)
	case last.Event == "":
		return Pass("GitHub has sent no webhook lately")
	case last.Status/100 == 2:
		return Pass(said)
	case last.Status == http.StatusUnauthorized:
		return Warn(said, "Set the App's webhook secret and GITHUB_WEBHOOK_SECRET to one value."+retry)
	}
	return Warn(said, "If the server was running by then, open its address to GitHub in firewalls and proxies."+retry)
}

// ping returns the answer's status, or [github.ErrSignature] if everyline itself refused the signature.
func ping(ctx context.Context, address string, secret []byte) (int, error) {
	request, err := github.NewPing(ctx, address, secret)
	if err != nil {
		return 0, err
	}
	client := http.Client{Timeout: deliveryTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return 0, errors.Unwrap(err) // without the address
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1024))
	if strings.Contains(string(body), github.ErrSignature.Error()) {
		err = github.ErrSignature
	}
	return response.StatusCode, err
}
