package standin

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"everyline/digest"
)

// Faults are the ways in which a repository's pull requests are described wrongly. The zero value has none.
type Faults struct {
	PhantomFiles   int           // files that GitHub lists and counts, and git lacks
	ExtraLines     int           // added lines that GitHub counts in the total, and git lacks
	ZeroCounts     bool          // files, additions and deletions are all reported as 0
	RefusePull     bool          // reading one pull request gives 422; the list of them works
	RefuseFiles    bool          // the file list gives 422
	FileCap        int           // the file list ends after this many, without a sign; 0 means GitHub's 3000
	MissingPatches []digest.Path // listed without a patch, so that they take no line comment
	SplitRenames   bool          // a rename is listed and counted as a removal and an addition
	LaggingPullRef bool          // refs/pull/N/head stays where it is when the head moves
	StaleHead      bool          // the API keeps describing the old head after a push; webhooks have the new one
}

// SetFaults replaces the repository's faults. Whatever was lagging catches up once its fault is off.
func (r *Repo) SetFaults(faults Faults) error {
	defer r.server.lock()()
	r.faults = faults
	return r.movePulls()
}

// Fault is what happens to one request. The zero value lets it through.
type Fault struct {
	prevents bool
	after    func()
	answer   func(*http.Request) *answer
}

// Intercept has decide called before each request, git's too, with a text such as
// "POST /repos/owner/name/pulls/1/reviews" or "POST /graphql". No lock is held, so it may use the server and may
// block, and it runs concurrently when requests do. Nil removes it.
func (s *Server) Intercept(decide func(call string) Fault) {
	defer s.lock()()
	s.intercept = decide
}

// Fail answers with an error, and the request has no effect.
func Fail(status int, message string) Fault {
	return Fault{prevents: true, answer: func(*http.Request) *answer { return refuse(status, message) }}
}

// LoseReply lets the request take effect, and answers 502.
func LoseReply() Fault {
	return Fault{answer: Fail(http.StatusBadGateway, "Server Error").answer}
}

// Disconnect lets the request take effect, and closes the connection without an answer.
func Disconnect() Fault {
	return Fault{after: func() { panic(http.ErrAbortHandler) }}
}

// After lets the request take effect, and calls then before the answer is sent. No lock is held.
func After(then func()) Fault { return Fault{after: then} }

// RateLimit answers with a secondary rate limit that lasts for wait, in whole seconds.
func RateLimit(wait time.Duration) Fault {
	return Fault{prevents: true, answer: func(*http.Request) *answer {
		limit := refuse(http.StatusTooManyRequests, "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.")
		limit.header.Set("Retry-After", strconv.Itoa(int(wait.Seconds())))
		return limit
	}}
}

// QuotaSpent answers with a primary rate limit that resets after wait: a 403, or for GraphQL a 200 with an error.
func QuotaSpent(wait time.Duration) Fault {
	return Fault{prevents: true, answer: func(r *http.Request) *answer {
		const message = "API rate limit exceeded"
		limit := refuse(http.StatusForbidden, message)
		if r.URL.Path == graphQLPath {
			limit = graphQLError("RATE_LIMITED", message)
		}
		limit.header.Set("X-RateLimit-Remaining", "0")
		limit.header.Set("X-RateLimit-Reset", fmt.Sprint(time.Now().Add(wait).Unix()))
		return limit
	}}
}
