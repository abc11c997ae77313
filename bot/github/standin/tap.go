package standin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"everyline/bot/github"
)

const tapPrefix = "/tap/"

// Tap returns the addresses for one client, whose requests go to decide in place of the function given to
// [Server.Intercept]. Git has one address for all; its requests are known by a token that was minted through the tap.
func (s *Server) Tap(decide func(call string) Fault) github.Endpoints {
	defer s.lock()()
	name := fmt.Sprint(s.newID())
	s.taps[name] = decide
	return github.Endpoints{API: s.url + tapPrefix + name + restPrefix, GraphQL: s.url + tapPrefix + name + graphQLPath, Server: s.url}
}

// untap takes a tap's name out of a request's path, and returns the tap that the request belongs to, if any.
func (s *Server) untap(r *http.Request) func(string) Fault {
	defer s.lock()()
	rest, tapped := strings.CutPrefix(r.URL.Path, tapPrefix)
	name, _, _ := strings.Cut(rest, "/")
	if !tapped || s.taps[name] == nil {
		_, token, _ := r.BasicAuth()
		return s.taps[token]
	}
	r.URL.Path, r.URL.RawPath = strings.TrimPrefix(r.URL.Path, tapPrefix+name), strings.TrimPrefix(r.URL.RawPath, tapPrefix+name)
	return s.taps[name]
}

// tapToken gives the token that an answer mints to a tap.
func (s *Server) tapToken(tap func(string) Fault, minted *answer) {
	var body struct{ Token string }
	if json.Unmarshal(minted.body, &body) == nil && body.Token != "" {
		defer s.lock()()
		s.taps[body.Token] = tap
	}
}
