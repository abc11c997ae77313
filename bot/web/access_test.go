package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"everyline/bot/github/standin"
	"everyline/bot/runs"
	"everyline/bot/task"
	"everyline/bot/web"
	"everyline/ledger"
)

var pagesOfATask = []string{"", "/", "/activity", "/steps/1", "/file?path=tax.py", "/picture?path=tax.py", "/patch", "/comments", "/tree", "/tree?open=1", "/compare"}

func TestATaskThatMayNotBeReadDoesNotExist(t *testing.T) {
	w := start(t)
	page := w.review(files{"tax.py": "rate = 5\n"})
	local := w.finished(ledger.Spec{Kind: task.KindReview, Repo: "/home/me/private", Subject: "/home/me/private"})
	direct := w.finished(ledger.Spec{Kind: task.KindReview, Repo: "acme/shop", Subject: "acme/shop#77"})
	formerOwner := w.finished(ledger.Spec{Kind: task.KindReview, Repo: "acme/shop", Subject: "acme/shop#88", Tenant: task.TenantOf(5)})

	outsider, reader := w.as(standin.Contributor), w.as(standin.Reader)
	absent := outsider.get(http.StatusNotFound, "/runs/nothing").body
	for _, suffix := range pagesOfATask {
		w.lacks(w.stranger().get(http.StatusUnauthorized, page+suffix).text(), "acme", "rate")
		if body := outsider.get(http.StatusNotFound, page+suffix).body; body != absent {
			t.Errorf("%s differs from a task that does not exist:\n%s", suffix, body)
		}
		for _, id := range []ledger.TaskID{local, direct, formerOwner} {
			reader.get(http.StatusNotFound, "/runs/"+string(id)+suffix)
		}
	}
	outsider.send(http.StatusNotFound, http.MethodPost, page+"/approve")
	reader.get(http.StatusNotFound, page+"/compare?a="+page[len("/runs/"):]+"&b="+string(local))
	w.lacks(outsider.read("/runs?all=1"), "acme", "private", "The queue", "or running")
	w.contains(reader.read("/runs"), "acme/shop#1", "The queue is empty")
	w.lacks(reader.read("/runs"), "private", "#77", "#88")
	w.contains(w.owner().read("/runs"), "private", "#77", "#88", "acme/shop#1")
}

func TestASessionWorksOnEveryServerUntilGitHubSaysOtherwise(t *testing.T) {
	w := start(t)
	page := w.review(files{"tax.py": "rate = 5\n"})
	reader, settings := w.as(standin.Reader), w.signIn
	settings.Recheck = time.Nanosecond
	second := w.serve(must(web.Hosted(w.engine, settings)))
	w.contains(reader.read(second+page), "Approved")

	settings.Secret = []byte("another App's")
	reader.get(http.StatusUnauthorized, w.serve(must(web.Hosted(w.engine, settings)))+page)
	w.contains(reader.get(http.StatusForbidden, w.serve(must(web.Hosted(w.engine, web.SignIn{})))+page).text(), "Sign-in is not set up")

	w.repo.SetRole(standin.Reader, standin.RoleNone)
	reader.get(http.StatusNotFound, second+page)
	w.repo.SetRole(standin.Reader, standin.RoleRead)
	reader.get(http.StatusOK, second+page)
	w.hub.Intercept(func(call string) (fault standin.Fault) {
		if call == "GET /repos/acme/shop" {
			fault = standin.Fail(http.StatusUnprocessableEntity, "Not now")
		}
		return fault
	})
	reader.get(http.StatusNotFound, second+page)
	w.lacks(reader.read(second+"/runs"), "acme")
	w.hub.RevokeTokens(standin.Reader)
	reader.get(http.StatusUnauthorized, second+page)

	maintainer := w.as(standin.Maintainer)
	maintainer.send(http.StatusUnauthorized, http.MethodPost, "/auth/logout")
	maintainer.get(http.StatusUnauthorized, page)
}

func TestASignInMustEndInTheBrowserThatBeganIt(t *testing.T) {
	w := start(t)
	stay := func(c client) client {
		c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		return c
	}
	own, other := stay(w.stranger()), stay(w.stranger())
	consent := own.get(http.StatusSeeOther, "/auth/login?next="+url.QueryEscape("//elsewhere.example")).Header.Get("Location")
	callback := own.send(http.StatusFound, http.MethodPost, consent).Header.Get("Location")
	other.get(http.StatusBadRequest, callback)
	other.get(http.StatusSeeOther, "/auth/login")
	other.get(http.StatusBadRequest, callback)

	if next := own.get(http.StatusSeeOther, callback).Header.Get("Location"); next != w.url+"/runs" {
		t.Errorf("it went on to %s", next)
	}
	own.get(http.StatusBadRequest, callback)
	session := own.http.Jar.Cookies(must(url.Parse(w.url)))[0]
	other.send(http.StatusOK, http.MethodGet, "/runs", "Cookie", session.String())
	other.send(http.StatusUnauthorized, http.MethodGet, "/runs", "Cookie", session.Name+"=AAAA"+session.Value[4:])
}

func TestBehindHTTPSAndAPath(t *testing.T) {
	w := start(t)
	settings := w.signIn
	settings.PublicURL = "https://review.example/everyline/"
	c := w.stranger()
	c.base, c.http.CheckRedirect = w.serve(must(web.Hosted(w.engine, settings))), func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	w.contains(c.get(http.StatusUnauthorized, "/runs").body, `"/everyline/static/base.css"`, "https://review.example/everyline/auth/login")
	w.contains(c.get(http.StatusSeeOther, "/auth/login").Header.Get("Set-Cookie"), "__Host-", "Secure", "HttpOnly", "SameSite=Lax")
	for _, settings.PublicURL = range []string{"review.example", "ftp://review.example", "https://me@review.example", "https://review.example/?a"} {
		if _, err := web.Hosted(w.engine, settings); err == nil {
			t.Errorf("%s was taken", settings.PublicURL)
		}
	}
}

func TestLoopbackNeedsItsTokenAndItsHost(t *testing.T) {
	w := start(t)
	link, c := w.loopback().Link(""), w.stranger()
	c.base, _, _ = strings.Cut(link, "/enter")
	c.get(http.StatusUnauthorized, "/runs")
	c.get(http.StatusUnauthorized, "/enter")
	c.get(http.StatusUnauthorized, link+"x")
	c.send(http.StatusMisdirectedRequest, http.MethodGet, link, "Host", "rebound.example")

	entered := c.get(http.StatusOK, link)
	w.lacks(entered.Request.URL.String(), "token")
	w.contains(entered.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
	c.send(http.StatusMisdirectedRequest, http.MethodGet, "/runs", "Host", "rebound.example")
	c.send(http.StatusForbidden, http.MethodPost, "/runs/any/revert", "Sec-Fetch-Site", "same-site")
}

func TestWhereACommandCameFromStaysPrivate(t *testing.T) {
	w := start(t)
	w.repo.SetPublic(true)
	number := w.pull(files{"tax.py": "rate = 5\n"})
	private := must(w.hub.NewRepo("acme/skunkworks"))
	issue := private.OpenIssue("Plans", "", standin.Maintainer)
	outsider := w.as(standin.Contributor)
	for _, target := range []int{number, 99} {
		must(private.Comment(issue, standin.Maintainer, fmt.Sprint("agent:review acme/shop#", target)))
		id := w.latest().ID
		page := w.await(id)
		first := must(w.engine.Ledger.Outline(t.Context(), id)).Checkpoints[0].ID
		for _, suffix := range []string{"", "/activity", "/tree?open=1", fmt.Sprintf("/compare?a=%s&b=%[1]s:%s", id, first)} {
			w.lacks(outsider.get(http.StatusOK, page+suffix).body, "skunkworks")
		}
		w.contains(outsider.read(page+"/activity"), "another repository")
		w.contains(w.owner().read(page+"/activity"), "acme/skunkworks#1")
	}
}

func TestTheQueueIsCountedOnlyWhereItCanBeRead(t *testing.T) {
	w := start(t)
	elsewhere := w.spec(ledger.Live)
	elsewhere.Repo = "acme/skunkworks"
	for _, spec := range []ledger.Spec{w.spec(ledger.Live), elsewhere, elsewhere} {
		must(w.engine.Ledger.Begin(t.Context(), spec))
	}
	w.contains(w.as(standin.Reader).read("/runs"), "1 queued or running")
}

func TestATaskCannotBorrowAnotherRepositorysSource(t *testing.T) {
	w := start(t)
	w.review(files{"tax.py": "rate = 5\n"})
	theirs := must(runs.AccountOf(t.Context(), w.engine.Ledger, w.latest().ID))
	open := must(w.hub.NewRepo("acme/open"))
	open.SetPublic(true)
	spec := ledger.Spec{Kind: task.KindReview, Repo: "acme/open", Tenant: task.TenantOf(open.Installation()), Request: theirs.Request}
	page := "/runs/" + string(w.finished(spec, func(run *ledger.Run) { check(task.Results.Record(t.Context(), run, *theirs.Review)) }))
	w.as(standin.Contributor).get(http.StatusGone, page+"/file?path=tax.py")
}

func TestWhatIsPostedLinksToItsPage(t *testing.T) {
	w := start(t)
	review := w.review(files{"tax.py": "rate = 5\n"})
	w.contains(w.repo.Reviews(1)[0].Body, w.url+review)
	w.contains(fmt.Sprint(w.repo.Checks(w.repo.Tip("feature"))), w.url+review)
	coded := w.code("echo once > count.py")
	w.contains(fmt.Sprint(w.repo.Comments(w.issue)), w.url+coded)
}
