package standin

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"everyline/bot/github"
	"everyline/digest"
)

// revision is a pull request's head, and where its base branch was when that head arrived.
type revision struct{ base, head digest.ObjectID }

// pull is what a pull request has besides its issue.
type pull struct {
	headBranch, baseBranch string
	draft                  bool
	current                revision
	shown                  revision        // what the API describes; see Faults.StaleHead
	before                 digest.ObjectID // the previous head
	formerBase             string          // the base branch before a change that no webhook has told of
}

// OpenPull opens a pull request from the branch head into the branch base, and returns its number.
func (r *Repo) OpenPull(head, base, title, body string, author github.Login) (int, error) {
	defer r.server.lock()()
	for _, branch := range []string{head, base} {
		if r.refs[refOf(branch)] == "" {
			return 0, fmt.Errorf("%s has no branch %q", r.name, branch)
		}
	}
	opened := r.openIssue(title, body, author)
	opened.pull = &pull{headBranch: head, baseBranch: base}
	return opened.number, r.movePulls()
}

// Retarget changes a pull request's base branch. The next "edited" [Repo.PullEvent] says so.
func (r *Repo) Retarget(number int, base string) error {
	return r.changePull(number, func(p *issue) error {
		tip := r.refs[refOf(base)]
		if tip == "" {
			return fmt.Errorf("%s has no branch %q", r.name, base)
		}
		r.dequeue(number)
		p.formerBase, p.baseBranch, p.current.base = p.baseBranch, base, tip
		return nil
	})
}

// ClosePull closes a pull request without merging it.
func (r *Repo) ClosePull(number int) error {
	return r.changePull(number, func(p *issue) error {
		r.dequeue(number)
		p.closed = true
		return nil
	})
}

// ReopenPull opens a closed pull request again.
func (r *Repo) ReopenPull(number int) error {
	return r.changePull(number, func(p *issue) error {
		p.closed = false
		return nil
	})
}

// SetDraft turns a pull request into a draft, or marks it ready.
func (r *Repo) SetDraft(number int, draft bool) error {
	return r.changePull(number, func(p *issue) error {
		p.draft = draft
		return nil
	})
}

func (r *Repo) changePull(number int, change func(*issue) error) error {
	defer r.server.lock()()
	p, err := r.needPull(number)
	if err == nil {
		err = change(p)
	}
	if err != nil {
		return err
	}
	return r.movePulls()
}

// pull returns nil if the number is not a pull request's.
func (r *Repo) pull(number int) *issue {
	if found := r.issue(number); found != nil && found.pull != nil {
		return found
	}
	return nil
}

func (r *Repo) needPull(number int) (*issue, error) {
	if p := r.pull(number); p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("%s has no pull request #%d", r.name, number)
}

// movePulls brings each open pull request up to its head branch.
func (r *Repo) movePulls() error {
	var updates strings.Builder
	for _, p := range r.issues {
		if p.pull == nil || p.closed {
			continue
		}
		if tip := r.refs[refOf(p.headBranch)]; tip != "" && tip != p.current.head {
			r.dequeue(p.number)
			p.before, p.current = p.current.head, revision{base: cmp.Or(r.refs[refOf(p.baseBranch)], p.current.base), head: tip}
		}
		if !r.faults.StaleHead || p.shown == (revision{}) {
			p.shown = p.current
		}
		if ref := fmt.Sprintf("refs/pull/%d/head", p.number); !r.faults.LaggingPullRef && r.refs[ref] != p.current.head {
			fmt.Fprintf(&updates, "update %s %s\n", ref, p.current.head)
			r.refs[ref] = p.current.head
		}
	}
	if updates.Len() == 0 {
		return nil
	}
	_, err := r.git(updates.String(), "update-ref", "--stdin")
	return err
}

// wirePull describes a pull request without counts, as lists do.
func (r *Repo) wirePull(p *issue, rev revision) *gh.PullRequest {
	branch := func(name string, sha digest.ObjectID) *gh.PullRequestBranch {
		owner, ref, fork := strings.Cut(name, ":")
		if !fork {
			owner, ref = r.name.Owner, name
		}
		repo := &gh.Repository{FullName: new(owner + "/" + r.name.Name), Fork: &fork}
		return &gh.PullRequestBranch{Label: new(owner + ":" + ref), Ref: &ref, SHA: new(string(sha)), Repo: repo}
	}
	return &gh.PullRequest{
		Number:  new(p.number),
		NodeID:  new(r.nodeOf(p)),
		State:   new(p.state()),
		Title:   new(p.title),
		Body:    optional(p.body),
		User:    userOf(p.author),
		Draft:   new(p.draft),
		HTMLURL: new(r.issueURL(p)),
		Head:    branch(p.headBranch, rev.head),
		Base:    branch(p.baseBranch, rev.base),
	}
}

func (r *Repo) wireCountedPull(p *issue, rev revision) (*gh.PullRequest, error) {
	files, err := r.files(rev)
	totals := digest.Totals{Files: len(files), Additions: r.faults.ExtraLines}
	for _, file := range files {
		totals.Additions += file.Additions
		totals.Deletions += file.Deletions
	}
	if r.faults.ZeroCounts {
		totals = digest.Totals{}
	}
	wire := r.wirePull(p, rev)
	wire.ChangedFiles, wire.Additions, wire.Deletions = &totals.Files, &totals.Additions, &totals.Deletions
	return wire, err
}

func getPull(c *call) *answer {
	if c.repo.faults.RefusePull {
		return refuse(http.StatusUnprocessableEntity, "The request could not be processed because too many files changed")
	}
	wire, err := c.repo.wireCountedPull(c.issue, c.issue.shown)
	if err != nil {
		return broken(err)
	}
	return ok(wire)
}

func listPulls(c *call) *answer {
	state := cmp.Or(c.request.URL.Query().Get("state"), "open")
	pulls := where(c.repo.issues, func(p *issue) bool { return p.pull != nil && (state == "all" || state == p.state()) })
	if c.request.URL.Query().Get("direction") != "asc" {
		slices.Reverse(pulls)
	}
	return list(c, each(pulls, func(p *issue) *gh.PullRequest { return c.repo.wirePull(p, p.shown) }))
}

func listFiles(c *call) *answer {
	if c.repo.faults.RefuseFiles {
		return refuse(http.StatusUnprocessableEntity, "Server Error: Sorry, this diff is taking too long to generate.")
	}
	files, err := c.repo.files(c.issue.shown)
	if err != nil {
		return broken(err)
	}
	files = files[:min(len(files), cmp.Or(c.repo.faults.FileCap, github.MostFiles))]
	return listIn(c, files, func(page []github.File) []gh.CommitFile { return append([]gh.CommitFile{}, each(page, wireFile)...) })
}

func wireFile(f github.File) gh.CommitFile {
	return gh.CommitFile{
		Filename:         new(string(f.Path)),
		PreviousFilename: optional(string(f.OldPath)),
		Status:           new(string(f.Status)),
		Additions:        &f.Additions,
		Deletions:        &f.Deletions,
		Changes:          new(f.Additions + f.Deletions),
		Patch:            optional(f.Patch),
	}
}
