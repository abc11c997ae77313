package github

import (
	"context"
	"fmt"
	"net/url"

	gh "github.com/google/go-github/v62/github"

	"everyline/digest"
)

// Repository is what a task needs to know about a repository.
type Repository struct {
	DefaultBranch string `json:"default_branch"`
}

// Commit is a commit's place in history.
type Commit struct {
	Parents []digest.ObjectID
}

// Repository reads the client's repository.
func (c *Client) Repository(ctx context.Context) (Repository, error) {
	repo, _, err := get[Repository](ctx, c.api(readMetadata), c.path(""))
	return repo, c.failed(err, "read the repository")
}

// CanWrite reports whether the account may push to the repository, by whatever grant. An unknown one may not.
func (c *Client) CanWrite(ctx context.Context, login Login) (bool, error) {
	level, err := c.permission(ctx, login)
	return level.Permission == "admin" || level.Permission == "write", err
}

// CanMaintain reports whether the account has the maintain role or more.
func (c *Client) CanMaintain(ctx context.Context, login Login) (bool, error) {
	level, err := c.permission(ctx, login)
	return level.Permission == "admin" || level.Role == "maintain" || level.User.Permissions.Maintain, err
}

// grant is an account's access to a repository.
type grant struct {
	Permission Access // maintain is reported as write, and triage as read
	Role       string `json:"role_name"`
	// User is optional, and alone tells of a custom role that builds on maintain.
	User struct{ Permissions struct{ Maintain bool } }
}

func (c *Client) permission(ctx context.Context, login Login) (grant, error) {
	if login == "" {
		return grant{}, nil
	}
	level, _, err := get[grant](ctx, c.api(readMetadata), c.path("/collaborators/%s/permission", url.PathEscape(string(login))))
	return level, c.failed(unlessGone(err), "read the permission of %s", login)
}

// Content returns a small file of a commit, and whether there is one.
func (c *Client) Content(ctx context.Context, commit digest.ObjectID, path digest.Path) ([]byte, bool, error) {
	file, _, _, err := c.api(readContents).Repositories.GetContents(ctx, c.repo.Owner, c.repo.Name, string(path),
		&gh.RepositoryContentGetOptions{Ref: string(commit)})
	if IsNotFound(err) || err == nil && file == nil {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, c.failed(err, "read %s", path)
	}
	text, err := file.GetContent()
	return []byte(text), err == nil, err
}

// BranchTip returns the commit that the branch is at now.
func (c *Client) BranchTip(ctx context.Context, branch string) (digest.ObjectID, error) {
	ref, _, err := c.api(readContents).Git.GetRef(ctx, c.repo.Owner, c.repo.Name, "heads/"+branch)
	tip := digest.ObjectID(ref.GetObject().GetSHA())
	if err == nil {
		err = checkIDs(tip)
	}
	return tip, c.failed(err, "read branch %q", branch)
}

// MergeBase returns the merge base that GitHub picks for two commits.
func (c *Client) MergeBase(ctx context.Context, base, head digest.ObjectID) (digest.ObjectID, error) {
	comparison, _, err := c.api(readContents).Repositories.CompareCommits(ctx, c.repo.Owner, c.repo.Name,
		string(base), string(head), &gh.ListOptions{PerPage: 1})
	mergeBase := digest.ObjectID(comparison.GetMergeBaseCommit().GetSHA())
	if err == nil {
		err = checkIDs(mergeBase)
	}
	return mergeBase, c.failed(err, "compare %s with %s", base.Short(), head.Short())
}

// Commit reads one commit.
func (c *Client) Commit(ctx context.Context, id digest.ObjectID) (Commit, error) {
	commit, _, err := c.api(readContents).Git.GetCommit(ctx, c.repo.Owner, c.repo.Name, string(id))
	if err != nil {
		return Commit{}, c.failed(err, "read commit %s", id.Short())
	}
	parents := converted(commit.Parents, func(parent *gh.Commit) digest.ObjectID { return digest.ObjectID(parent.GetSHA()) })
	return Commit{Parents: parents}, c.failed(checkIDs(parents...), "read commit %s", id.Short())
}

// checkIDs guards the values that callers hand to git.
func checkIDs(ids ...digest.ObjectID) error {
	for _, id := range ids {
		if !id.Valid() {
			return fmt.Errorf("GitHub sent %.80q in place of a commit id", id)
		}
	}
	return nil
}
