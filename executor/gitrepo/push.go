package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"everyline/digest"
)

const (
	pushTimeout = 10 * time.Minute
	tipTimeout  = 2 * time.Minute
	wordsLimit  = 2000
)

// MovedError is a push that was not made because the branch is not where the caller expected it.
type MovedError struct {
	Branch string
	Tip    digest.ObjectID // empty if the branch is gone
}

func (e *MovedError) Error() string {
	if e.Tip == "" {
		return fmt.Sprintf("the branch %s is gone", e.Branch)
	}
	return fmt.Sprintf("the branch %s has moved to %s", e.Branch, e.Tip.Short())
}

// RefusedError is a push that the server turned down. The branch is unchanged.
type RefusedError struct {
	Branch string
	Words  string // the server's own, and so untrusted
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the push to %s was refused: %s", e.Branch, e.Words)
}

// ErrNotFastForward marks a push that would drop commits from a branch.
var ErrNotFastForward = errors.New("the commit does not descend from the branch's tip")

// connection is a remote with its token.
type connection struct {
	client   transport.Transport
	endpoint *transport.Endpoint
	auth     transport.AuthMethod
	token    string
}

func (r Remote) connect(ctx context.Context) (connection, error) {
	// A redirect would take the token to another address.
	c := connection{client: githttp.NewClientWithOptions(http.DefaultClient, &githttp.ClientOptions{RedirectPolicy: githttp.NoFollowRedirects})}
	var err error
	if c.endpoint, err = transport.NewEndpoint(r.URL); err != nil || c.endpoint.Protocol != "http" && c.endpoint.Protocol != "https" {
		return connection{}, errors.New("the remote's address is not an HTTP or HTTPS one")
	}
	if r.Token != nil {
		if c.token, err = r.Token(ctx); err != nil {
			return connection{}, err
		}
	}
	if c.token != "" {
		c.auth = &githttp.BasicAuth{Username: "x-access-token", Password: c.token}
	}
	return c, nil
}

// Tip returns the commit that a branch of the remote is at, or nothing if there is no such branch.
func (r Remote) Tip(ctx context.Context, branch string) (digest.ObjectID, error) {
	ctx, cancel := context.WithTimeout(ctx, tipTimeout)
	defer cancel()
	c, err := r.connect(ctx)
	if err != nil {
		return "", err
	}
	return c.tip(ctx, branch)
}

func (c connection) tip(ctx context.Context, branch string) (digest.ObjectID, error) {
	session, err := c.client.NewUploadPackSession(c.endpoint, c.auth)
	if err != nil {
		return "", err
	}
	defer session.Close()
	refs, err := session.AdvertisedReferencesContext(ctx)
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("read the branch %s: %w", branch, err)
	}
	return tipIn(refs, branch), nil
}

func tipIn(refs *packp.AdvRefs, branch string) digest.ObjectID {
	if hash, ok := refs.References[plumbing.NewBranchReferenceName(branch).String()]; ok {
		return digest.ObjectID(hash.String())
	}
	return ""
}

// Push moves a branch of the remote from the commit from, or from not existing if that is empty, to commit. It never
// forces. Only what commit adds to its parent is sent, so the remote must hold the parent. A branch that is already at
// commit is a success, so a push whose outcome is unknown can be repeated.
//
// A branch that is anywhere else gives a *MovedError, and a server that says no a *RefusedError.
func (r *Repo) Push(ctx context.Context, remote Remote, branch string, from, commit digest.ObjectID) error {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	name := plumbing.NewBranchReferenceName(branch)
	if err := name.Validate(); err != nil {
		return fmt.Errorf("push to %q: %w", branch, err)
	}
	if err := r.checkDescent(ctx, from, commit); err != nil {
		return fmt.Errorf("push to %s: %w", branch, err)
	}
	c, err := remote.connect(ctx)
	if err != nil {
		return err
	}
	session, err := c.client.NewReceivePackSession(c.endpoint, c.auth)
	if err != nil {
		return err
	}
	defer session.Close()
	refs, err := session.AdvertisedReferencesContext(ctx)
	if err != nil {
		return c.failure(branch, err)
	}
	if tip := tipIn(refs, branch); tip != from || tip == commit {
		return arrival(branch, tip, commit)
	}

	var said strings.Builder
	request := packp.NewReferenceUpdateRequestFromCapabilities(refs.Capabilities)
	request.Commands = []*packp.Command{{Name: name, Old: plumbing.NewHash(string(from)), New: plumbing.NewHash(string(commit))}}
	if request.Progress = &said; refs.Capabilities.Supports(capability.Sideband64k) {
		if err := request.Capabilities.Set(capability.Sideband64k); err != nil {
			return err
		}
	}
	var report *packp.ReportStatus
	send := func(pack io.Reader) (err error) {
		request.Packfile = io.NopCloser(pack)
		report, err = session.ReceivePack(ctx, request)
		return err
	}
	err = r.own.stream(ctx, strings.NewReader(string(commit)+"^!\n"), send, "pack-objects", "--revs", "--stdout", "--quiet")
	switch {
	case report == nil && err == nil:
		return fmt.Errorf("push to %s: the server did not say what it did", branch)
	case report == nil:
		return c.failure(branch, err)
	case report.Error() == nil:
		return nil
	}
	// A server has no fixed words for a push that lost a race.
	if tip, err := c.tip(ctx, branch); err == nil && tip != from {
		return arrival(branch, tip, commit)
	}
	words := report.UnpackStatus
	if words == "ok" {
		words = report.CommandStatuses[0].Status
	}
	return c.refusal(branch, words+"\n"+said.String())
}

func (r *Repo) checkDescent(ctx context.Context, from, commit digest.ObjectID) error {
	if !commit.Valid() || from != "" && !from.Valid() {
		return ErrUnknownRevision
	}
	if from == "" {
		return nil
	}
	_, err := r.own.text(ctx, "merge-base", "--is-ancestor", string(from), string(commit))
	if saidNo(err) {
		return ErrNotFastForward
	}
	return err
}

// arrival judges a branch that is not where the push was to start.
func arrival(branch string, tip, commit digest.ObjectID) error {
	if tip == commit {
		return nil
	}
	return &MovedError{branch, tip}
}

func (c connection) failure(branch string, err error) error {
	if errors.Is(err, transport.ErrAuthorizationFailed) {
		return c.refusal(branch, strings.TrimPrefix(err.Error(), transport.ErrAuthorizationFailed.Error()+": "))
	}
	return fmt.Errorf("push to %s: %w", branch, err)
}

func (c connection) refusal(branch, words string) error {
	if c.token != "" {
		words = strings.ReplaceAll(words, c.token, "[token]")
	}
	return &RefusedError{branch, strings.TrimSpace(strings.ToValidUTF8(words[:min(len(words), wordsLimit)], ""))}
}
