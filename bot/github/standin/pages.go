package standin

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"everyline/bot/github"
)

const (
	appPath        = "/github-apps/" + appSlug
	installPath    = appPath + "/installations/new"
	longestAppName = 34
)

// view is a page with at most one button, which posts to Action.
type view struct{ Title, Text, Action, Button string }

var viewTemplate = template.Must(template.New("").Parse(`<!doctype html><title>{{.Title}}</title><h1>{{.Title}}</h1><p>{{.Text}}</p>
{{if .Button}}<form method="post" action="{{.Action}}"><button>{{.Button}}</button></form>{{end}}`))

func show(status int, v view) *answer {
	result := newAnswer(status)
	result.header.Set("Content-Type", "text/html; charset=utf-8")
	if err := viewTemplate.Execute(result, v); err != nil {
		return broken(err)
	}
	return result
}

// page serves a browser, under the server's lock. Maintainer is always signed in.
func (s *Server) page(serve func(*http.Request) *answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			refuse(http.StatusBadRequest, err.Error()).send(w)
			return
		}
		defer s.lock()()
		serve(r).send(w)
	}
}

// draft is a manifest that waits for the user's confirmation.
type draft struct {
	manifest     github.Manifest
	organization github.Login
	state        string
}

func (s *Server) proposeApp(r *http.Request) *answer {
	d := draft{organization: github.Login(r.PathValue("organization")), state: r.URL.Query().Get("state")}
	decoder := json.NewDecoder(strings.NewReader(r.PostForm.Get("manifest")))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&d.manifest)
	if err == nil {
		err = checkManifest(d.manifest)
	}
	if err != nil {
		return show(http.StatusUnprocessableEntity, view{Title: "Invalid GitHub App configuration", Text: err.Error()})
	}
	key := rand.Text()
	s.registration.drafts[key] = d
	return show(http.StatusOK, view{Title: "Create GitHub App", Text: d.manifest.Name, Action: "/settings/apps?draft=" + key, Button: "Create GitHub App"})
}

// eventNeeds is the permission without which an event cannot be subscribed to.
var eventNeeds = map[github.Event]Permission{
	github.EventIssueComment: Issues, github.EventIssues: Issues, github.EventCheckRun: Checks, github.EventCheckSuite: Checks,
	github.EventPullRequest: PullRequests, github.EventReview: PullRequests, github.EventReviewComment: PullRequests,
	github.EventReviewThread: PullRequests, github.EventMergeGroup: MergeQueues, github.EventRepository: Metadata,
}

func checkManifest(m github.Manifest) error {
	for _, address := range append([]string{m.Homepage, m.Webhook.URL, m.RedirectURL}, m.CallbackURLs...) {
		u, err := url.Parse(address)
		if err != nil || u.Host == "" {
			return fmt.Errorf("%q is not a valid URL", address)
		}
		if address == m.Webhook.URL && slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, u.Hostname()) {
			return fmt.Errorf("hook url is not supported because it isn't reachable over the public Internet (%s)", u.Hostname())
		}
	}
	if len(m.Name) > longestAppName {
		return fmt.Errorf("name is too long (maximum is %d characters)", longestAppName)
	}
	for _, event := range m.Events {
		if m.Permissions[github.Permission(eventNeeds[event])] == "" {
			return fmt.Errorf("default events are not supported by permissions: %s", event)
		}
	}
	return nil
}

func (s *Server) createApp(r *http.Request) *answer {
	key := r.Form.Get("draft")
	d, found := s.registration.drafts[key]
	if !found {
		return notFound()
	}
	delete(s.registration.drafts, key)
	s.registration.manifest, s.registration.organization, s.registration.code = d.manifest, d.organization, rand.Text()
	s.webhook = d.manifest.Webhook.URL
	result := newAnswer(http.StatusFound)
	result.header.Set("Location", d.manifest.RedirectURL+"?"+url.Values{"code": {s.registration.code}, "state": {d.state}}.Encode())
	return result
}

func (s *Server) offerInstall(*http.Request) *answer {
	return show(http.StatusOK, view{Title: "Install " + s.registration.manifest.Name, Text: "All repositories", Action: installPath, Button: "Install"})
}

// install puts every repository back into its owner's installation.
func (s *Server) install(*http.Request) *answer {
	for _, repo := range s.repos {
		repo.installation = s.installations[strings.ToLower(repo.name.Owner)]
	}
	return show(http.StatusOK, view{Title: "Installed " + s.registration.manifest.Name})
}
