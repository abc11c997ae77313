package standin

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

// call is one API request. Its handler runs under the server's lock.
type call struct {
	server  *Server
	request *http.Request
	body    []byte
	caller  *identity
	repo    *Repo  // for routes under a repository
	issue   *issue // for routes with {issue} or {pull}
}

type handler func(*call) *answer

func (s *Server) newRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	routes := map[string]handler{
		"GET /app":           asApp(getApp),
		"GET ~/installation": asApp(getInstallation),
		"POST /app/installations/{id}/access_tokens": asApp(mintToken),
		"GET /user": getUser,

		"GET ~":                                  reads(Metadata, getRepository),
		"GET ~/collaborators/{login}/permission": reads(Metadata, getPermission),
		"GET ~/git/ref/heads/{branch...}":        reads(Contents, getBranch),
		"GET ~/git/commits/{sha}":                reads(Contents, getCommit),
		"POST ~/git/blobs":                       writes(Contents, withBody(createBlob)),
		"POST ~/git/trees":                       writes(Contents, withBody(createTree)),
		"POST ~/git/commits":                     writes(Contents, withBody(createCommit)),
		"POST ~/git/refs":                        writes(Contents, withBody(createRef)),
		"PATCH ~/git/refs/heads/{branch...}":     writes(Contents, withBody(updateRef)),
		"GET ~/contents/{path...}":               reads(Contents, getContent),
		"GET ~/compare/{range}":                  reads(Contents, compare),

		"GET ~/pulls":              reads(PullRequests, listPulls),
		"GET ~/pulls/{pull}":       reads(PullRequests, getPull),
		"POST ~/pulls":             writes(PullRequests, withBody(createPull)),
		"PATCH ~/pulls/{pull}":     writes(PullRequests, withBody(editPull)),
		"GET ~/pulls/{pull}/files": reads(PullRequests, listFiles),

		"GET ~/issues/{issue}":                  inConversation(read, getIssue),
		"GET ~/issues/{issue}/comments":         inConversation(read, listComments),
		"POST ~/issues/{issue}/comments":        inConversation(write, withBody(createComment)),
		"PATCH ~/issues/comments/{id}":          inConversation(write, withBody(editComment)),
		"DELETE ~/issues/comments/{id}":         inConversation(write, deleteComment),
		"POST ~/issues/comments/{id}/reactions": inConversation(write, withBody(react)),

		"GET ~/pulls/{pull}/reviews":                 reads(PullRequests, listReviews),
		"POST ~/pulls/{pull}/reviews":                writes(PullRequests, withBody(createReview)),
		"POST ~/pulls/{pull}/reviews/{id}/events":    writes(PullRequests, withBody(submitReview)),
		"PUT ~/pulls/{pull}/reviews/{id}/dismissals": writes(PullRequests, withBody(dismissReview)),
		"DELETE ~/pulls/{pull}/reviews/{id}":         writes(PullRequests, deleteReview),
		"GET ~/pulls/{pull}/comments":                reads(PullRequests, listReviewComments),
		"POST ~/pulls/{pull}/comments/{id}/replies":  writes(PullRequests, withBody(createReply)),
		"DELETE ~/pulls/comments/{id}":               writes(PullRequests, deleteReviewComment),
		"POST ~/pulls/comments/{id}/reactions":       writes(PullRequests, withBody(reactInThread)),

		"GET ~/commits/{sha}/check-runs": reads(Checks, listChecks),
		"POST ~/check-runs":              writes(Checks, withBody(createCheck)),
		"PATCH ~/check-runs/{id}":        writes(Checks, withBody(updateCheck)),
		"POST ~/statuses/{sha}":          writes(Statuses, withBody(createStatus)),
	}
	maps.Copy(routes, s.registrationRoutes(mux))
	maps.Copy(routes, deliveryRoutes())
	for pattern, serve := range routes {
		method, path, _ := strings.Cut(pattern, " ")
		mux.Handle(method+" "+restPrefix+strings.Replace(path, "~", "/repos/{owner}/{repo}", 1), s.api(serve))
	}
	mux.Handle("POST "+graphQLPath, s.api(withBody(graphQL)))
	mux.HandleFunc("GET /{owner}/{repo}/info/refs", s.serveGit)
	mux.HandleFunc("POST /{owner}/{repo}/git-upload-pack", s.serveGit)
	mux.HandleFunc("POST /{owner}/{repo}/git-receive-pack", s.serveGit)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { notFound().send(w) })
	return mux
}

// api authenticates a request and runs its handler.
func (s *Server) api(serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // it is in memory
		defer s.lock()()
		_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		caller := s.identify(token)
		if caller == nil {
			refuse(http.StatusUnauthorized, "Bad credentials").send(w)
			return
		}
		repo := s.repo(r.PathValue("owner"), r.PathValue("repo"))
		serve(&call{server: s, request: r, body: body, caller: caller, repo: repo}).send(w)
	}
}

// id returns a numeric part of the path, or 0, which nothing has.
func (c *call) id(name string) int64 {
	id, _ := strconv.ParseInt(c.request.PathValue(name), 10, 64)
	return id
}

func withBody[Request any](serve func(*call, Request) *answer) handler {
	return func(c *call) *answer {
		var request Request
		if json.Unmarshal(c.body, &request) != nil {
			return refuse(http.StatusBadRequest, "Problems parsing JSON")
		}
		return serve(c, request)
	}
}

func asApp(serve handler) handler {
	return func(c *call) *answer {
		if c.caller.kind != signedApp {
			return refuse(http.StatusUnauthorized, "A JSON web token could not be decoded")
		}
		return serve(c)
	}
}

func reads(permission Permission, serve handler) handler  { return needs(permission, read, serve) }
func writes(permission Permission, serve handler) handler { return needs(permission, write, serve) }

// needs checks the caller's access to the repository, and finds the pull request that the path names.
func needs(permission Permission, at level, serve handler) handler {
	return func(c *call) *answer {
		if refusal := c.caller.check(c.repo, permission, at); refusal != nil {
			return refusal
		}
		if c.request.PathValue("pull") != "" {
			if c.issue = c.repo.pull(int(c.id("pull"))); c.issue == nil {
				return notFound()
			}
		}
		return serve(c)
	}
}

// inConversation finds the issue that the path names, by its number or by one of its comments. The permission
// that the call needs depends on whether it is a pull request.
func inConversation(at level, serve handler) handler {
	return reads(Metadata, func(c *call) *answer {
		number := int(c.id("issue"))
		if comment := c.comment(); comment != nil {
			number = comment.number
		}
		if c.issue = c.repo.issue(number); c.issue == nil {
			return notFound()
		}
		if c.issue.pull != nil {
			return needs(PullRequests, at, serve)(c)
		}
		return needs(Issues, at, serve)(c)
	})
}
