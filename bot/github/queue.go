package github

import (
	"context"

	"everyline/digest"
)

// QueueEntry is a pull request in a merge queue.
type QueueEntry struct {
	Number    int
	PullHead  digest.ObjectID
	GroupHead digest.ObjectID // the commit that merges it and all entries before it; empty until GitHub has built it
	Position  int
}

const queueQuery = `query($owner: String!, $name: String!, $branch: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    mergeQueue(branch: $branch) {
      entries(first: 100, after: $after) {
        nodes { position headCommit { oid } pullRequest { number headRefOid } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}`

type queueNode struct {
	Position    int
	HeadCommit  struct{ OID digest.ObjectID }
	PullRequest struct {
		Number     int
		HeadRefOID digest.ObjectID
	}
}

func (n queueNode) entry() QueueEntry {
	return QueueEntry{Number: n.PullRequest.Number, PullHead: n.PullRequest.HeadRefOID, GroupHead: n.HeadCommit.OID, Position: n.Position}
}

// QueuedPulls returns the merge queue of a branch, named without "refs/heads/", from front to back. A branch with
// no queue has no entries.
func (c *Client) QueuedPulls(ctx context.Context, branch string) ([]QueueEntry, error) {
	type data struct {
		Repository struct {
			MergeQueue struct{ Entries connection[queueNode] }
		}
	}
	nodes, err := queryAll(ctx, c, readMergeQueue, queueQuery, variables{Branch: branch},
		func(d data) connection[queueNode] { return d.Repository.MergeQueue.Entries })
	return converted(nodes, queueNode.entry), c.failed(err, "read the merge queue of %q", branch)
}
