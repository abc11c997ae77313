package standin

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"everyline/bot/github"
)

const authorizePath = "/login/oauth/authorize"

// signIn is the App's OAuth client, and the sign-ins in progress.
type signIn struct {
	clientID, clientSecret string
	visitor                github.Login // who sits at the browser; without one, Maintainer
	codes                  map[string]consent
}

// consent is what a code stands for.
type consent struct {
	login               github.Login
	callback, challenge string
}

func newSignIn() signIn {
	return signIn{clientID: "Iv23" + rand.Text()[:16], clientSecret: rand.Text(), codes: map[string]consent{}}
}

// Client returns the App's client id and secret.
func (s *Server) Client() (id, secret string) {
	defer s.lock()()
	return s.registration.clientID, s.registration.clientSecret
}

// SetVisitor sets whom a browser signs in as.
func (s *Server) SetVisitor(login github.Login) {
	defer s.lock()()
	s.registration.visitor = login
}

// RevokeTokens makes all of a person's tokens invalid.
func (s *Server) RevokeTokens(login github.Login) {
	defer s.lock()()
	maps.DeleteFunc(s.tokens, func(_ string, holder *identity) bool { return holder.kind == person && holder.login == login })
}

// authorize asks for the visitor's consent and, once that is posted, sends them back with a code.
func (s *Server) authorize(r *http.Request) *answer {
	query, app := r.URL.Query(), &s.registration
	callback := query.Get("redirect_uri")
	switch {
	case query.Get("client_id") != app.clientID:
		return notFound()
	case !slices.Contains(app.manifest.CallbackURLs, callback):
		return show(http.StatusBadRequest, view{Title: "Be careful!", Text: "The redirect_uri is not associated with this application."})
	case r.Method == http.MethodGet:
		return show(http.StatusOK, view{Title: "Authorize " + app.manifest.Name, Action: r.URL.RequestURI(), Button: "Authorize"})
	}
	code := rand.Text()
	app.codes[code] = consent{cmp.Or(app.visitor, Maintainer), callback, query.Get("code_challenge")}
	result := newAnswer(http.StatusFound)
	result.header.Set("Location", callback+"?"+url.Values{"code": {code}, "state": {query.Get("state")}}.Encode())
	return result
}

// grantToken answers its refusals with status 200, as GitHub does.
func (s *Server) grantToken(r *http.Request) *answer {
	form, app := r.PostForm, &s.registration
	given, known := app.codes[form.Get("code")]
	delete(app.codes, form.Get("code"))
	verifier := sha256.Sum256([]byte(form.Get("code_verifier")))
	switch {
	case form.Get("client_id") != app.clientID || form.Get("client_secret") != app.clientSecret:
		return ok(map[string]string{"error": "incorrect_client_credentials"})
	case !known || given.challenge != "" && given.challenge != base64.RawURLEncoding.EncodeToString(verifier[:]):
		return ok(map[string]string{"error": "bad_verification_code"})
	case form.Get("redirect_uri") != given.callback:
		return ok(map[string]string{"error": "redirect_uri_mismatch"})
	}
	token := "ghu_" + rand.Text()
	s.tokens[token] = &identity{kind: person, login: given.login}
	return ok(map[string]string{"access_token": token, "token_type": "bearer", "scope": ""})
}
