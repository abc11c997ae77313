// Package setup registers the GitHub App from its manifest, and keeps the file that holds its credentials.
//
// GitHub hands an App's secrets out once. So the file is tried before anything is registered, the credentials of
// another App are never replaced, and a file is only ever replaced whole, by one of mode 0600.
package setup

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	_ "embed"
	"encoding/json"
	"errors"
	"html/template"
	"net"
	"net/http"
	"sync"
	"time"

	"everyline/bot/github"
)

//go:embed page.html
var pageText string

var pages = template.Must(template.New("").Parse(pageText))

// Flow is one run of GitHub's manifest flow: our page posts the manifest to GitHub, the user confirms there, and
// the browser comes back with a code that is traded for the credentials.
type Flow struct {
	plan     Plan
	listener net.Listener
	origin   string
	secret   string // in the first page's address, and the state that GitHub passes back

	mu      sync.Mutex // held while a code is traded
	created *github.Credentials
}

// NewFlow prepares a flow whose pages are served on a loopback listener.
func NewFlow(plan Plan, listener net.Listener) *Flow {
	return &Flow{plan: plan, listener: listener, origin: "http://" + listener.Addr().String(), secret: rand.Text()}
}

// URL returns the page for the user to open.
func (f *Flow) URL() string { return f.origin + "/?state=" + f.secret }

// Run serves until the App exists or ctx ends. A trade that fails is passed to failed, and the user can try it
// again. One that has begun is finished even if ctx ends, so if GitHub gave out credentials they are returned.
func (f *Flow) Run(ctx context.Context, failed func(error)) (github.Credentials, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", f.guarded(f.start))
	mux.HandleFunc("GET /created", f.guarded(func(w http.ResponseWriter, r *http.Request) {
		created, err := f.trade(context.WithoutCancel(ctx), r.URL.Query().Get("code"))
		if err != nil {
			failed(err)
			show(w, http.StatusBadGateway, "failed", page{Error: err.Error(), Link: f.URL()})
			return
		}
		show(w, http.StatusOK, "created", page{Name: created.Slug, Link: created.InstallURL()})
		stop()
	}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	served := make(chan error, 1)
	go func() { served <- server.Serve(f.listener) }()

	var err error
	select {
	case err = <-served:
	case <-ctx.Done():
		err = errors.New("stopped before GitHub handed over an App")
	}
	// Browsers open spare connections, which a shutdown would wait for.
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = server.Shutdown(closing)
	_ = server.Close()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.created == nil {
		return github.Credentials{}, err
	}
	return *f.created, nil
}

// guarded keeps out other pages and other users of the machine, who could otherwise pass off an App of their own.
func (f *Flow) guarded(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("state")), []byte(f.secret)) != 1 {
			show(w, http.StatusForbidden, "stranger", page{})
			return
		}
		serve(w, r)
	}
}

func (f *Flow) start(w http.ResponseWriter, _ *http.Request) {
	manifest := f.plan.manifest(f.origin + "/created")
	encoded, err := json.Marshal(manifest)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	show(w, http.StatusOK, "start", page{
		Plan: f.plan, Manifest: manifest, JSON: string(encoded), Link: f.plan.Endpoints.NewAppURL(f.plan.Organization, f.secret),
	})
}

func (f *Flow) trade(ctx context.Context, code string) (github.Credentials, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.created == nil {
		created, err := github.Convert(ctx, f.plan.Endpoints, code)
		if err != nil {
			return created, err
		}
		f.created = &created
	}
	return *f.created, nil
}

// page is what the templates show. It never holds a credential.
type page struct {
	Plan                    Plan
	Manifest                github.Manifest
	JSON, Name, Error, Link string
}

func show(w http.ResponseWriter, status int, name string, p page) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	w.Header().Set("Referrer-Policy", "strict-origin")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = pages.ExecuteTemplate(w, name, p) // a browser that has gone needs no answer
}
