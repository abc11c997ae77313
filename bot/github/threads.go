package github

import "context"

// Thread is a line comment and its replies.
type Thread struct {
	ID         ThreadID
	First      CommentID
	Resolved   bool
	ResolvedBy Login
}

// databaseId would be null: comment ids have outgrown GraphQL's 32-bit Int.
const threadsQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        nodes { id isResolved resolvedBy { login } comments(first: 1) { nodes { fullDatabaseId } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}`

const resolveMutation = `mutation($thread: ID!) { resolveReviewThread(input: {threadId: $thread}) { thread { id } } }`

type threadNode struct {
	ID         ThreadID
	IsResolved bool
	ResolvedBy struct{ Login Login }
	Comments   connection[struct {
		FullDatabaseID CommentID `json:"fullDatabaseId,string"`
	}]
}

func (n threadNode) thread() Thread {
	thread := Thread{ID: n.ID, Resolved: n.IsResolved, ResolvedBy: n.ResolvedBy.Login}
	if len(n.Comments.Nodes) > 0 {
		thread.First = n.Comments.Nodes[0].FullDatabaseID
	}
	return thread
}

// Threads returns the pull request's review threads. It needs a token: GraphQL has no anonymous reads.
func (c *Client) Threads(ctx context.Context, number int) ([]Thread, error) {
	type data struct {
		Repository struct {
			PullRequest struct{ ReviewThreads connection[threadNode] }
		}
	}
	nodes, err := queryAll(ctx, c, readPulls, threadsQuery, variables{Number: number},
		func(d data) connection[threadNode] { return d.Repository.PullRequest.ReviewThreads })
	return converted(nodes, threadNode.thread), c.failed(err, "list the review threads of #%d", number)
}

// ResolveThread marks a thread as resolved. GitHub asks for write access to the repository's contents for this.
func (c *Client) ResolveThread(ctx context.Context, id ThreadID) error {
	_, err := query[struct{}](ctx, c, resolveThreads, resolveMutation, variables{Thread: id})
	return c.failed(err, "resolve thread %s", id)
}
