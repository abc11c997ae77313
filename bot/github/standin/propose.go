package standin

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"everyline/bot/github"
	"everyline/digest"
)

// Pull returns a pull request as it is now, without counts. It reports false if there is none of that number.
func (r *Repo) Pull(number int) (github.Pull, bool) {
	defer r.server.lock()()
	p := r.pull(number)
	if p == nil {
		return github.Pull{}, false
	}
	return github.Pull{
		Number: number, Title: p.title, Body: p.body, Author: p.author, Open: !p.closed, Draft: p.draft,
		Head: p.current.head, Base: p.current.base, BaseRef: p.baseBranch, Branch: p.headBranch, URL: r.issueURL(p),
	}, true
}

// Label has an account put a label on an issue.
func (r *Repo) Label(number int, login github.Login, name string) (Delivery, error) {
	return r.issueEvent(number, github.ActionLabeled, login, &gh.Label{Name: &name})
}

// Unlabel has an account take a label off an issue.
func (r *Repo) Unlabel(number int, login github.Login, name string) (Delivery, error) {
	return r.issueEvent(number, github.ActionUnlabeled, login, &gh.Label{Name: &name})
}

// CloseIssue has an account close an issue.
func (r *Repo) CloseIssue(number int, login github.Login) (Delivery, error) {
	return r.issueEvent(number, github.ActionClosed, login, nil)
}

func (r *Repo) issueEvent(number int, action github.Action, login github.Login, label *gh.Label) (Delivery, error) {
	return r.send(github.EventIssues, action, login, func(e *event) error {
		on := r.issue(number)
		if on == nil {
			return fmt.Errorf("%s has no issue #%d", r.name, number)
		}
		on.closed = on.closed || action == github.ActionClosed
		e.Issue, e.Label = r.wireIssue(on), label
		return nil
	})
}

// RequestChanges has an account submit a review that requests changes, with one comment on a line of the head.
func (r *Repo) RequestChanges(number int, login github.Login, body, path string, line int, comment string) (Delivery, error) {
	return r.send(github.EventReview, github.ActionSubmitted, login, func(e *event) error {
		on, err := r.needPull(number)
		if err != nil {
			return err
		}
		files, err := r.files(on.current)
		anchored, refusal := anchor(files, &gh.DraftReviewComment{Path: &path, Line: &line, Body: &comment})
		if err != nil || refusal != nil {
			return errors.Join(err, fmt.Errorf("%s:%d takes no comment", path, line))
		}
		added := r.addReview(on, login, on.current.head, body, github.StateChangesRequested)
		r.addReviewComment(added, anchored)
		e.Pull, e.Review = r.wirePull(on, on.current), added.wire()
		e.Review.State = new(strings.ToLower(e.Review.GetState()))
		return nil
	})
}

// RefusePushes turns every push down with those words, as a missing permission or a ruleset does. No words ends that.
func (r *Repo) RefusePushes(words string) error {
	hook := filepath.Join(r.dir, "hooks", "pre-receive")
	if words == "" {
		return os.Remove(hook)
	}
	if err := os.MkdirAll(filepath.Dir(hook), 0o700); err != nil {
		return err
	}
	return os.WriteFile(hook, []byte("#!/bin/sh\ncat >&2 <<'END'\n"+words+"\nEND\nexit 1\n"), 0o700)
}

func createPull(c *call, request gh.NewPullRequest) *answer {
	head, base := request.GetHead(), request.GetBase()
	switch refusal := checkBody(request.GetBody(), false); {
	case refusal != nil:
		return refusal
	case request.GetTitle() == "" || len([]rune(request.GetTitle())) > 256:
		return invalid("title", "Title is missing or too long")
	case c.repo.refs[refOf(head)] == "" || c.repo.refs[refOf(base)] == "":
		return invalid("head", "No such branch")
	case find(c.repo.issues, func(p *issue) bool { return p.pull != nil && !p.closed && p.headBranch == head }) != nil:
		return invalid("head", fmt.Sprintf("A pull request already exists for %s:%s.", c.repo.name.Owner, head))
	}
	opened := c.repo.openIssue(request.GetTitle(), request.GetBody(), c.caller.login)
	opened.pull = &pull{headBranch: head, baseBranch: base, draft: request.GetDraft()}
	if err := c.repo.movePulls(); err != nil {
		return broken(err)
	}
	wire, err := c.repo.wireCountedPull(opened, opened.current)
	if err != nil {
		return broken(err)
	}
	return created(wire)
}

func (r *Repo) nodeOf(p *issue) string { return fmt.Sprintf("PR_%s_%d", r.name.Key(), p.number) }

func setDraft(c *call, request graphQLRequest) *answer {
	for _, c.repo = range c.server.repos {
		if p := find(c.repo.issues, func(p *issue) bool { return p.pull != nil && c.repo.nodeOf(p) == request.Variables.Pull }); p != nil {
			if refusal := c.checkGraphQL(PullRequests, write); refusal != nil {
				return refusal
			}
			p.draft = strings.Contains(request.Query, "convertPullRequestToDraft")
			return ok(nested(object{}, "data"))
		}
	}
	return unresolved()
}

// stored answers with an object that git has just made.
func stored(id digest.ObjectID, err error) *answer {
	if err != nil {
		return unprocessable(err.Error())
	}
	return created(object{"sha": value(id)})
}

func createBlob(c *call, request gh.Blob) *answer {
	content, err := base64.StdEncoding.DecodeString(request.GetContent())
	if err != nil {
		return unprocessable("The content is not base64")
	}
	return stored(c.repo.gitID(string(content), "hash-object", "-w", "--stdin"))
}

func createTree(c *call, request struct {
	Base string `json:"base_tree"`
	Tree []gh.TreeEntry
}) *answer {
	edits := []Edit{{fmt.Sprintf("M 040000 %s \"\"\n", request.Base)}}
	for _, entry := range request.Tree {
		switch {
		case entry.Content != nil:
			edits = append(edits, put(entry.GetMode(), entry.GetPath(), entry.GetContent()))
		case entry.SHA == nil:
			edits = append(edits, Delete(entry.GetPath()))
		default:
			edits = append(edits, Edit{fmt.Sprintf("M %s %s %s\n", entry.GetMode(), entry.GetSHA(), quote(entry.GetPath()))})
		}
	}
	commit, err := c.repo.commit("standin:tree", "A tree", nil, edits)
	if err != nil {
		return stored("", err)
	}
	return stored(c.repo.gitID("", "rev-parse", string(commit)+"^{tree}"))
}

func createCommit(c *call, request struct {
	Message, Tree string
	Parents       []string
}) *answer {
	args := []string{"-c", "user.name=GitHub", "-c", "user.email=noreply@example.com", "commit-tree", request.Tree}
	for _, parent := range request.Parents {
		args = append(args, "-p", parent)
	}
	return stored(c.repo.gitID(request.Message, args...))
}

type refRequest struct {
	Ref, SHA string
	Force    bool
}

func createRef(c *call, request refRequest) *answer {
	if c.repo.refs[request.Ref] != "" {
		return refuse(http.StatusUnprocessableEntity, "Reference already exists")
	}
	return c.setRef(http.StatusCreated, request.Ref, request.SHA)
}

func updateRef(c *call, request refRequest) *answer {
	ref := "refs/heads/" + c.request.PathValue("branch")
	if c.repo.refs[ref] == "" {
		return refuse(http.StatusUnprocessableEntity, "Reference does not exist")
	}
	if _, err := c.repo.git("", "merge-base", "--is-ancestor", ref, request.SHA); err != nil && !request.Force {
		return refuse(http.StatusUnprocessableEntity, "Update is not a fast forward")
	}
	return c.setRef(http.StatusOK, ref, request.SHA)
}

func (c *call) setRef(status int, ref, sha string) *answer {
	if _, err := c.repo.git("", "update-ref", "--", ref, sha); err != nil {
		return unprocessable(err.Error())
	}
	if err := c.repo.reloadRefs(); err != nil {
		return broken(err)
	}
	return respond(status, gh.Reference{Ref: &ref, Object: &gh.GitObject{Type: new("commit"), SHA: &sha}})
}
