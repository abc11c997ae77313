package gitrepo

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"everyline/digest"
)

// Work is how much of what has not been committed to take.
type Work string

// The kinds of work.
const (
	Staged      Work = "staged"      // the index
	Uncommitted Work = "uncommitted" // the working tree, with new files that are not ignored
)

// Freeze makes a commit of the checkout's work, on top of parent. The commit and its objects go into our own
// repository: the user's index, objects and refs are not written to. Their ignore rules and line-end conversion apply.
func (c *Checkout) Freeze(ctx context.Context, work Work, parent digest.ObjectID) (digest.ObjectID, error) {
	theirs, err := c.store.text(ctx, "rev-parse", "--path-format=absolute", "--git-path", "index")
	if err != nil {
		return "", err
	}
	index := filepath.Join(c.own.dir, "frozen-index")
	if err := copyIndex(theirs, index); err != nil {
		return "", err
	}
	// From here on the store sees our objects too, and theirs through our alternates.
	c.store = c.user.with("GIT_OBJECT_DIRECTORY=" + filepath.Join(c.own.dir, "objects"))
	g := c.store.with("GIT_INDEX_FILE=" + index)
	// No shared index is written, no conversion refused, and no hook told of an index that is not theirs.
	g.config = []string{"core.splitIndex=false", "core.safecrlf=false", "core.hooksPath=" + os.DevNull}
	if work == Uncommitted {
		if _, err := g.text(ctx, "add", "--all"); err != nil {
			return "", err
		}
	}
	tree, err := g.text(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	// Fixed names and dates give the same work the same id.
	signer := c.own
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		signer = signer.with(role+"NAME=everyline", role+"EMAIL=everyline@localhost", role+"DATE=@0 +0000")
	}
	commit, err := signer.text(ctx, "commit-tree", "-p", string(parent), "-m", string(work)+" work", tree)
	return digest.ObjectID(commit), err
}

// copyIndex keeps the file's time, by which git knows the entries that changed too recently to trust.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	data, unread := os.ReadFile(from)
	if err := errors.Join(err, unread); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, data, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
