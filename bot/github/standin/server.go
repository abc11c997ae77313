// Package standin is a local GitHub, for tests and for the demo. It listens on loopback, keeps real bare
// repositories, and serves git over HTTP and the part of the REST and GraphQL APIs that everyline uses.
//
// It promises to be strict where GitHub is: it verifies the App's JWT, holds each token to its repository and
// permissions, paginates, takes counts and patches from git, and refuses what GitHub refuses, in GitHub's words.
// [Faults], [Server.Intercept] and [Server.Tap] make it misbehave in the ways that GitHub is known to.
//
// Methods that return a [Delivery] send a signed webhook, and return once it has been answered. No other method
// sends one, and neither does a call to the API. Snapshots are copies. Everything is safe for concurrent use.
package standin

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"everyline/bot/github"
)

// The accounts that every repository knows.
const (
	Bot         github.Login = appSlug + "[bot]"     // the App
	ActionsBot  github.Login = actionsSlug + "[bot]" // an Actions job
	Maintainer  github.Login = "maintainer"          // RoleAdmin
	Author      github.Login = "author"              // RoleWrite
	Reader      github.Login = "reader"              // RoleRead
	Contributor github.Login = "contributor"         // no role
)

const (
	appSlug     = "everyline"
	actionsSlug = "github-actions"
	actionsID   = 15368
	restPrefix  = "/api/v3"
	graphQLPath = "/api/graphql"
)

// Server is one GitHub with one App registered on it.
type Server struct {
	AppID         int64
	PrivateKey    []byte // PEM
	WebhookSecret []byte

	dir, url, gitPath string
	http              *http.Server
	routes            *http.ServeMux
	serving           sync.RWMutex // held for reading by each request, so that Close can wait for them

	mu            sync.Mutex // guards what follows, and everything in every Repo
	repos         map[string]*Repo
	installations map[string]github.InstallationID // by owner
	tokens        map[string]*identity
	tokenLifetime time.Duration
	withheld      []Permission
	registration  registration
	webhook       string
	attempts      []attempt // of webhooks, oldest first
	intercept     func(string) Fault
	taps          map[string]func(string) Fault // by name, and by the tokens minted through them
	calls         []string
	lastID        int64
}

// Start serves a GitHub with no repositories, and keeps those that are added under dir.
func Start(dir string) (*Server, error) {
	gitPath, err := exec.LookPath("git")
	if err != nil {
		return nil, fmt.Errorf("the GitHub stand-in needs git: %w", err)
	}
	key, err := appKey()
	if err != nil {
		return nil, fmt.Errorf("generate the App's key: %w", err)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the GitHub stand-in: %w", err)
	}
	s := &Server{
		AppID:         1001,
		PrivateKey:    encodeKey(key),
		WebhookSecret: []byte(rand.Text()),
		dir:           dir,
		url:           "http://" + listener.Addr().String(),
		gitPath:       gitPath,
		repos:         map[string]*Repo{},
		installations: map[string]github.InstallationID{},
		tokens:        map[string]*identity{},
		taps:          map[string]func(string) Fault{},
		tokenLifetime: time.Hour,
		registration:  newRegistration(),
		lastID:        1 << 32, // as on GitHub, ids do not fit 32 bits
	}
	s.routes = s.newRoutes()
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }() // it ends with ErrServerClosed
	return s, nil
}

// Close stops the server and waits for the requests in progress. The repositories stay on disk.
func (s *Server) Close() error {
	err := s.http.Close()
	s.serving.Lock()
	defer s.serving.Unlock()
	return err
}

// Endpoints returns the server's addresses, laid out as on GitHub Enterprise Server.
func (s *Server) Endpoints() github.Endpoints {
	return github.Endpoints{API: s.url + restPrefix, GraphQL: s.url + graphQLPath, Server: s.url}
}

// Calls returns every request so far, in order, in the form that [Server.Intercept] sees.
func (s *Server) Calls() []string {
	defer s.lock()()
	return slices.Clone(s.calls)
}

// lock takes the server's lock and returns the function that releases it.
func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

func (s *Server) newID() int64 {
	s.lastID++
	return s.lastID
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.serving.RLock()
	defer s.serving.RUnlock()
	// A request that has arrived whole takes effect, however long it is held up and even if its client has gone.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		refuse(http.StatusBadRequest, err.Error()).send(w)
		return
	}
	// Git sends a large body in chunks, which CGI does not take.
	r = r.Clone(r.Context())
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	tap := s.untap(r)
	path := strings.TrimPrefix(r.URL.Path, restPrefix)
	if path == graphQLPath {
		path = "/graphql"
	}
	name := r.Method + " " + path
	unlock := s.lock()
	s.calls = append(s.calls, name)
	intercept := s.intercept
	unlock()

	var fault Fault
	if tap != nil {
		fault = tap(name)
	} else if intercept != nil {
		fault = intercept(name)
	}
	result := newAnswer(http.StatusOK)
	if !fault.prevents {
		s.routes.ServeHTTP(result, r)
		s.complete(r, result)
	}
	if tap != nil && strings.HasSuffix(path, "/access_tokens") {
		s.tapToken(tap, result)
	}
	if fault.after != nil {
		fault.after()
	}
	if fault.answer != nil {
		result = fault.answer(r)
	}
	result.send(w)
}
