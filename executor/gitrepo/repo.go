package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"everyline/digest"
)

// Repo reads the commits of one repository. It is safe for concurrent use.
type Repo struct {
	store   git  // holds the names and the objects: the mirror, or the user's checkout
	own     git  // where diffs and searches run
	partial bool // store may lack blobs until git is asked for them there
}

// The ways in which a revision can be refused.
var (
	ErrOptionLike      = errors.New("a revision must not start with '-'")
	ErrUnknownRevision = errors.New("no such commit")
	ErrNoMergeBase     = errors.New("the commits share no history")
)

// CheckRevision refuses a revision that git could take for an option, before anything runs.
func CheckRevision(revision string) error {
	if strings.HasPrefix(revision, "-") {
		return fmt.Errorf("%q: %w", revision, ErrOptionLike)
	}
	return nil
}

// Resolve returns the commit that a revision names.
func (r *Repo) Resolve(ctx context.Context, revision string) (digest.ObjectID, error) {
	if err := CheckRevision(revision); err != nil {
		return "", err
	}
	out, err := r.store.text(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	if saidNo(err) || err == nil && !digest.ObjectID(out).Valid() {
		return "", fmt.Errorf("%q: %w", revision, ErrUnknownRevision)
	}
	return digest.ObjectID(out), err
}

// Range returns the change that head brings to base: from their merge base to head.
func (r *Repo) Range(ctx context.Context, base, head digest.ObjectID) (digest.Range, error) {
	out, err := r.store.text(ctx, "merge-base", "--end-of-options", string(base), string(head))
	if saidNo(err) {
		err = fmt.Errorf("%s and %s: %w", base.Short(), head.Short(), ErrNoMergeBase)
	}
	if err != nil {
		return digest.Range{}, err
	}
	return digest.Range{Base: digest.ObjectID(out), Head: head}, nil
}
