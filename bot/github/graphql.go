package github

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
)

// variables holds every variable that our GraphQL documents declare.
type variables struct {
	Owner  string   `json:"owner,omitempty"`
	Name   string   `json:"name,omitempty"`
	Number int      `json:"number,omitempty"`
	Branch string   `json:"branch,omitempty"`
	Thread ThreadID `json:"thread,omitempty"`
	Pull   string   `json:"pull,omitempty"` // a node id
	After  string   `json:"after,omitempty"`
}

// connection is one page of a GraphQL list.
type connection[Node any] struct {
	Nodes    []Node
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
}

// query sends a GraphQL query or mutation. Data that comes with errors is not used.
func query[Data any](ctx context.Context, c *Client, needs scope, document string, vars variables) (Data, error) {
	t := c.transport(needs)
	t.graphQL, t.repeatable = true, strings.HasPrefix(document, "query")
	request := struct {
		Query     string    `json:"query"`
		Variables variables `json:"variables"`
	}{document, vars}
	answer, err := post[struct{ Data Data }](ctx, t.client(c.endpoints.API), c.endpoints.GraphQL, &request)
	return answer.Data, err
}

// queryAll returns the nodes of every page of the connection that list picks from a query about the repository.
func queryAll[Data, Node any](ctx context.Context, c *Client, needs scope, document string, vars variables, list func(Data) connection[Node]) ([]Node, error) {
	vars.Owner, vars.Name = c.repo.Owner, c.repo.Name
	var nodes []Node
	for {
		data, err := query[Data](ctx, c, needs, document, vars)
		if err != nil {
			return nil, err
		}
		page := list(data)
		nodes = append(nodes, page.Nodes...)
		if !page.PageInfo.HasNextPage || page.PageInfo.EndCursor == vars.After {
			return nodes, nil
		}
		vars.After = page.PageInfo.EndCursor
	}
}

// graphQLError returns the failure that a GraphQL answer reports, under the HTTP status that means the same.
func graphQLError(body []byte) *Error {
	var answer struct {
		Errors []struct{ Type, Message string }
	}
	_ = json.Unmarshal(body, &answer) // a body that is not JSON fails when its data is decoded
	if len(answer.Errors) == 0 {
		return nil
	}
	first := answer.Errors[0]
	status := http.StatusUnprocessableEntity
	switch {
	case strings.HasPrefix(first.Type, "RATE_LIMIT"):
		status = http.StatusTooManyRequests
	case first.Type == "NOT_FOUND":
		status = http.StatusNotFound
	case first.Type == "FORBIDDEN", first.Type == "INSUFFICIENT_SCOPES":
		status = http.StatusForbidden
	case first.Type == "INTERNAL", first.Type == "SERVICE_UNAVAILABLE", containsFold(first.Message, "something went wrong"):
		status = http.StatusBadGateway
	}
	return &Error{Status: status, Message: first.Message}
}
