package standin

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"everyline/bot/github"
)

const nodesPerPage = 100

type graphQLRequest struct {
	Query     string
	Variables struct {
		Owner, Name, Branch, After, Pull string
		Number                           int
		Thread                           github.ThreadID
	}
}

// graphQL knows a document by the one field that matters in it, and answers with the selection that package
// github makes.
func graphQL(c *call, request graphQLRequest) *answer {
	if c.caller.kind != person && c.caller.kind != installed {
		return refuse(http.StatusUnauthorized, "This endpoint requires you to be authenticated.")
	}
	c.repo = c.server.repo(request.Variables.Owner, request.Variables.Name)
	for field, serve := range map[string]func(*call, graphQLRequest) *answer{
		"viewer {":                       viewer,
		"reviewThreads(":                 reviewThreads,
		"resolveReviewThread(":           resolveReviewThread,
		"convertPullRequestToDraft(":     setDraft,
		"markPullRequestReadyForReview(": setDraft,
		"mergeQueue(":                    mergeQueue,
	} {
		if strings.Contains(request.Query, field) {
			return serve(c, request)
		}
	}
	return graphQLError("", "The stand-in does not know this query")
}

// object is a JSON object that is built field by field.
type object map[string]json.RawMessage

func value[T any](v T) json.RawMessage { return ok(v).body }

// nested wraps v in one object for each name, outermost first.
func nested[T any](v T, names ...string) json.RawMessage {
	if len(names) == 0 {
		return value(v)
	}
	return value(object{names[0]: nested(v, names[1:]...)})
}

func graphQLError(kind, message string) *answer {
	return ok(object{"data": nil, "errors": value([]object{{"type": value(kind), "message": value(message)}})})
}

// checkGraphQL is [identity.check] in the form that GraphQL gives a refusal.
func (c *call) checkGraphQL(permission Permission, at level) *answer {
	switch refusal := c.caller.check(c.repo, permission, at); {
	case refusal == nil:
		return nil
	case refusal.status == http.StatusNotFound:
		return unresolved()
	default:
		return graphQLError("FORBIDDEN", "Resource not accessible by integration")
	}
}

func unresolved() *answer { return graphQLError("NOT_FOUND", "Could not resolve to a node") }

func connection(nodes []object, after string) object {
	offset, _ := strconv.ParseUint(after, 10, 16)
	start := min(int(offset), len(nodes))
	end := min(start+nodesPerPage, len(nodes))
	return object{
		"nodes":    value(append([]object{}, nodes[start:end]...)),
		"pageInfo": value(object{"hasNextPage": value(end < len(nodes)), "endCursor": value(strconv.Itoa(end))}),
	}
}

func viewer(c *call, _ graphQLRequest) *answer {
	return ok(nested(c.caller.login, "data", "viewer", "login"))
}

func reviewThreads(c *call, request graphQLRequest) *answer {
	if refusal := c.checkGraphQL(PullRequests, read); refusal != nil {
		return refusal
	}
	if c.repo.pull(request.Variables.Number) == nil {
		return unresolved()
	}
	nodes := each(c.repo.threads(request.Variables.Number), func(thread github.Thread) object {
		first := object{"fullDatabaseId": value(strconv.FormatInt(int64(thread.First), 10))}
		node := object{"id": value(thread.ID), "isResolved": value(thread.Resolved), "resolvedBy": nil, "comments": nested([]object{first}, "nodes")}
		if thread.Resolved {
			node["resolvedBy"] = nested(thread.ResolvedBy, "login")
		}
		return node
	})
	return ok(nested(connection(nodes, request.Variables.After), "data", "repository", "pullRequest", "reviewThreads"))
}

func resolveReviewThread(c *call, request graphQLRequest) *answer {
	id := request.Variables.Thread
	for _, c.repo = range c.server.repos {
		top := find(c.repo.reviewComments, func(comment *reviewComment) bool { return comment.InReplyTo == 0 && comment.thread().ID == id })
		if top == nil {
			continue
		}
		if refusal := c.checkGraphQL(Contents, write); refusal != nil {
			return refusal
		}
		if top.resolvedBy == "" {
			top.resolvedBy = c.caller.login
		}
		return ok(nested(id, "data", "resolveReviewThread", "thread", "id"))
	}
	return unresolved()
}

func mergeQueue(c *call, request graphQLRequest) *answer {
	if refusal := c.checkGraphQL(MergeQueues, read); refusal != nil {
		return refusal
	}
	nodes := each(c.repo.queueOf(request.Variables.Branch), func(entry queueEntry) object {
		return object{
			"position":    value(entry.Position),
			"headCommit":  nested(entry.GroupHead, "oid"),
			"pullRequest": value(object{"number": value(entry.Number), "headRefOid": value(entry.PullHead)}),
		}
	})
	return ok(nested(connection(nodes, request.Variables.After), "data", "repository", "mergeQueue", "entries"))
}
