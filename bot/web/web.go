// Package web serves the run pages: what a task read, changed and sent, as the ledger has it.
//
// It promises:
//   - Nothing of a task is shown to a visitor who may not read its repository, not even that it exists, or in a count.
//   - Text from a repository or a model stays text, and no stored file is handed to a browser as anything but text.
//   - Nothing of a quarantined candidate is shown but where its suspected secrets are.
//   - An action is a task like any other, which checks for itself what it may do.
//
// It stores nothing. A session is a sealed cookie, so any server of the App can answer any request.
package web

import (
	"context"
	"errors"
	"html/template"
	"net/http"
	"sync"

	"github.com/klauspost/compress/gzhttp"
	"golang.org/x/sync/semaphore"

	"everyline/bot/task"
	"everyline/ledger"
)

const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// How many files are diffed at once, and how many pictures are drawn, each of which can take much memory.
const mostRenderings, mostDrawings = 3, 1

// Pages is the run pages of one ledger, behind one kind of guard.
type Pages struct {
	engine             *task.Engine
	guard              guard
	root               string // the path that a proxy puts before ours; usually empty
	checkout           string // a folder whose repository may hold the commits of tasks that ran elsewhere
	mux                *http.ServeMux
	origins            *http.CrossOriginProtection
	templates          func() *template.Template
	records            recordCache
	rendering, drawing *semaphore.Weighted
}

// visit is a request whose visitor is known.
type visit struct {
	*Pages
	visitor
	w http.ResponseWriter
	r *http.Request
	// admitted holds the guard's answers, so that even one that failed is asked for only once.
	admitted map[home]*bool
}

func (v visit) ctx() context.Context { return v.r.Context() }

func (v visit) param(name string) string { return v.r.URL.Query().Get(name) }

func newPages(engine *task.Engine, g guard, root string) *Pages {
	p := &Pages{
		engine: engine, guard: g, root: root, mux: http.NewServeMux(), origins: http.NewCrossOriginProtection(),
		rendering: semaphore.NewWeighted(mostRenderings), drawing: semaphore.NewWeighted(mostDrawings),
	}
	p.templates = sync.OnceValue(p.parseTemplates)
	p.mux.HandleFunc("GET /static/{name}", serveStatic)
	for pattern, serve := range map[string]func(visit) error{
		"GET /{$}": visit.tasks, "GET /runs": visit.tasks, "GET /runs/{$}": visit.tasks,
		"GET /runs/{task}":             onTask(visit.overview),
		"GET /runs/{task}/{$}":         onTask(visit.overview),
		"GET /runs/{task}/activity":    onTask(visit.activity),
		"GET /runs/{task}/steps/{seq}": onPart(visit.step),
		"GET /runs/{task}/file":        onPart(visit.file),
		"GET /runs/{task}/picture":     onPart(visit.picture),
		"GET /runs/{task}/patch":       onPart(visit.patch),
		"GET /runs/{task}/comments":    onPart(visit.comments),
		"GET /runs/{task}/tree":        onTask(visit.tree),
		"GET /runs/{task}/compare":     onTask(visit.compare),
		"POST /runs/{task}/approve":    onTask(visit.approve),
		"POST /runs/{task}/revert":     onTask(visit.revert),
		"/":                            func(visit) error { return errNotFound },
	} {
		p.mux.Handle(pattern, gzhttp.GzipHandler(p.guarded(serve)))
	}
	return p
}

// ServeHTTP implements http.Handler.
func (p *Pages) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Cache-Control": "no-store", "X-Robots-Tag": "noindex",
	} {
		w.Header().Set(name, value)
	}
	if p.origins.Check(r) != nil {
		visit{Pages: p, w: w, r: r}.refuse(&problem{Status: http.StatusForbidden, Title: "Not done", Text: "The request came from another site."})
		return
	}
	p.mux.ServeHTTP(w, r)
}

func (p *Pages) guarded(serve func(visit) error) http.Handler {
	return p.open(func(v visit) (err error) {
		if v.visitor, err = p.guard.identify(v.r); err == nil {
			v.refuse(serve(v))
		}
		return err
	})
}

// open serves a request that needs no visitor.
func (p *Pages) open(serve func(visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := visit{Pages: p, w: w, r: r, admitted: map[home]*bool{}}
		v.refuse(serve(v))
	}
}

// onTask serves a page of the task in the path, unless the browser says that it shows the task's present version.
// It reads the task anew, as neither a fork nor an expiry changes that version.
func onTask(serve func(visit, *record) error) func(visit) error {
	return func(v visit) error {
		t, err := v.task(ledger.TaskID(v.r.PathValue("task")))
		if err != nil {
			return err
		}
		if v.r.Header.Get("Everyline-Shown") == versionOf(t) {
			v.w.WriteHeader(http.StatusNoContent)
			return nil
		}
		rec, err := v.records.read(v.ctx(), v.engine, t)
		if err != nil {
			return err
		}
		return serve(v, rec)
	}
}

// onPart serves one of the many things that a task's page asks for, from the record that the page was made of.
func onPart(serve func(visit, *record) error) func(visit) error {
	return func(v visit) error {
		rec, err := v.record(ledger.TaskID(v.r.PathValue("task")))
		if err != nil {
			return err
		}
		return serve(v, rec)
	}
}

// bounded does some work in its turn. A decoder that panics gives its turn back too.
func bounded[T any](v visit, turns *semaphore.Weighted, work func() (T, error)) (result T, err error) {
	if err := turns.Acquire(v.ctx(), 1); err != nil {
		return result, err
	}
	defer turns.Release(1)
	return work()
}

func (v visit) redirect(path string) error {
	http.Redirect(v.w, v.r, v.root+path, http.StatusSeeOther)
	return nil
}

// problem is an answer in place of the page that was asked for.
type problem struct {
	Status      int
	Title, Text string
	Next        link
}

type link struct{ Text, URL string }

func (p *problem) Error() string { return p.Title + ": " + p.Text }

var errNotFound = &problem{Status: http.StatusNotFound, Title: "Not found", Text: "There is nothing here, or GitHub did not confirm that you can read its repository."}

// refuse shows an error, if there is one. The words of an unexpected error go only to the log.
func (v visit) refuse(err error) {
	if err == nil || v.ctx().Err() != nil {
		return
	}
	shown, known := errors.AsType[*problem](err)
	if !known {
		v.engine.Log.Error("a page could not be shown", "path", v.r.URL.Path, "error", v.engine.Site.Secrets.Hide(err.Error()))
		shown = &problem{Status: http.StatusInternalServerError, Title: "This could not be shown", Text: "Try again in a moment. The server's log has the reason."}
	}
	if err := show(v, frame{Title: shown.Title, status: shown.Status}, "problem", shown); err != nil {
		http.Error(v.w, shown.Title, shown.Status)
	}
}
