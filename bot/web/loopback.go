package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"slices"

	"everyline/bot/task"
	"everyline/ledger"
)

// Local is the pages as the user of this machine sees them: every task, for whoever has the token.
type Local struct {
	*Pages
	address, port, token string
}

// Loopback returns the pages for a listener on a loopback address, guarded by a new token.
func Loopback(engine *task.Engine, address net.Addr) *Local {
	l := &Local{address: address.String(), token: rand.Text()}
	_, l.port, _ = net.SplitHostPort(l.address)
	l.Pages = newPages(engine, l, "")
	l.mux.Handle("GET /enter", l.open(l.enter))
	return l
}

// LookIn names a folder in whose repository the source of a task is looked for last. Call it before serving.
func (l *Local) LookIn(dir string) { l.checkout = dir }

// Link returns the address, with the token, of a task's page; or without a task, that of the list.
func (l *Local) Link(id ledger.TaskID) string {
	address := "http://" + l.address + "/enter?token=" + l.token
	if id != "" {
		address += "&task=" + url.QueryEscape(string(id))
	}
	return address
}

// cookie holds the port, as browsers keep one set of cookies for all ports of a host.
func (l *Local) cookie() string { return "everyline-" + l.port }

// enter moves the token from the address into a cookie.
func (l *Local) enter(v visit) error {
	if err := l.check(v.r, v.param("token")); err != nil {
		return err
	}
	http.SetCookie(v.w, &http.Cookie{Name: l.cookie(), Value: l.token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	return v.redirect(pageOf(ledger.TaskID(v.param("task"))))
}

func (l *Local) check(r *http.Request, token string) error {
	// Another name would be a site that has pointed its own at this machine. The port may be a tunnel's.
	own, _, _ := net.SplitHostPort(l.address)
	if !slices.Contains([]string{own, "localhost", "127.0.0.1", "::1"}, (&url.URL{Host: r.Host}).Hostname()) {
		return &problem{Status: http.StatusMisdirectedRequest, Title: "Wrong address", Text: "These pages answer only under a loopback address."}
	}
	if subtle.ConstantTimeCompare([]byte(token), []byte(l.token)) != 1 {
		return &problem{Status: http.StatusUnauthorized, Title: "Use the link from your terminal", Text: "It holds a token, which is new each time that everyline starts."}
	}
	return nil
}

func (l *Local) identify(r *http.Request) (visitor, error) {
	var token string
	if cookie, err := r.Cookie(l.cookie()); err == nil {
		token = cookie.Value
	}
	return visitor{}, l.check(r, token)
}

func (*Local) mayRead(context.Context, visitor, home) (bool, error) { return true, nil }
