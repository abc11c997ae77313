package standin

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	gh "github.com/google/go-github/v62/github"

	"everyline/bot/github"
	"everyline/digest"
)

type checkRun struct {
	github.CheckRun
	app *gh.App
}

// Status is a commit status.
type Status struct {
	Commit                                 digest.ObjectID
	Author                                 github.Login
	Context, State, Description, TargetURL string
}

var conclusions = []github.Conclusion{
	github.InProgress, github.Success, github.Failure, github.ActionRequired, github.Cancelled, "neutral", "skipped", "timed_out",
}

// AddCheck records a check run by another App: Actions.
func (r *Repo) AddCheck(check github.Check) github.CheckID {
	defer r.server.lock()()
	return r.addCheck(actionsApp(), check).ID
}

// Checks returns every check run on a commit, oldest first. Ours is set on the App's.
func (r *Repo) Checks(head digest.ObjectID) []github.CheckRun {
	defer r.server.lock()()
	return each(where(r.checks, func(run *checkRun) bool { return run.Head == head }), func(run *checkRun) github.CheckRun { return run.CheckRun })
}

// Statuses returns every status that was set on a commit, oldest first.
func (r *Repo) Statuses(commit digest.ObjectID) []Status {
	defer r.server.lock()()
	return where(r.statuses, func(status Status) bool { return status.Commit == commit })
}

func (r *Repo) addCheck(app *gh.App, check github.Check) *checkRun {
	added := &checkRun{github.CheckRun{ID: github.CheckID(r.server.newID()), Check: check, Ours: app.GetID() == r.server.AppID}, app}
	r.checks = append(r.checks, added)
	return added
}

func (r *Repo) check(id github.CheckID) *checkRun {
	return find(r.checks, func(run *checkRun) bool { return run.ID == id })
}

func (run *checkRun) wire() *gh.CheckRun {
	status := "completed"
	if run.Conclusion == github.InProgress {
		status = "in_progress"
	}
	return &gh.CheckRun{
		ID:         new(int64(run.ID)),
		App:        run.app,
		Name:       new(run.Name),
		HeadSHA:    new(string(run.Head)),
		ExternalID: new(run.ExternalID),
		DetailsURL: optional(run.DetailsURL),
		Status:     &status,
		Conclusion: optional(string(run.Conclusion)),
		Output:     &gh.CheckRunOutput{Title: optional(run.Title), Summary: optional(run.Summary)},
	}
}

// applyCheck returns a check with the fields that a request sets, or a refusal. A conclusion is never taken back.
func applyCheck(check github.Check, request gh.CheckRun) (github.Check, *answer) {
	conclusion, output := github.Conclusion(request.GetConclusion()), request.Output
	switch {
	case request.GetName() == "" && (request.Name != nil || check.Name == ""):
		return check, invalid("name", "name cannot be blank")
	case !slices.Contains(conclusions, conclusion), conclusion == github.InProgress && request.GetStatus() == "completed":
		return check, invalid("conclusion", fmt.Sprintf("%q is not a valid conclusion", conclusion))
	case output != nil && (output.Title == nil || output.Summary == nil):
		return check, invalid("output", "title and summary are required")
	case len(output.GetSummary()) > 65535:
		return check, invalid("summary", "summary exceeds a maximum bytesize of 65535")
	}
	check.Name = cmp.Or(request.GetName(), check.Name)
	check.ExternalID = cmp.Or(request.GetExternalID(), check.ExternalID)
	check.DetailsURL = cmp.Or(request.GetDetailsURL(), check.DetailsURL)
	check.Conclusion = cmp.Or(conclusion, check.Conclusion)
	if output != nil {
		check.Title, check.Summary = output.GetTitle(), output.GetSummary()
	}
	return check, nil
}

func (r *Repo) checkCommit(id digest.ObjectID) *answer {
	if !r.hasCommit(id) {
		return refuse(http.StatusUnprocessableEntity, "No commit found for SHA: "+string(id))
	}
	return nil
}

func createCheck(c *call, request gh.CheckRun) *answer {
	check, refusal := applyCheck(github.Check{Head: digest.ObjectID(request.GetHeadSHA())}, request)
	if refusal = cmp.Or(refusal, c.repo.checkCommit(check.Head)); refusal != nil {
		return refusal
	}
	return created(c.repo.addCheck(c.caller.app, check).wire())
}

func updateCheck(c *call, request gh.CheckRun) *answer {
	run := c.repo.check(github.CheckID(c.id("id")))
	if run == nil {
		return notFound()
	}
	if run.app.GetID() != c.caller.app.GetID() {
		return refuse(http.StatusForbidden, "A check run can only be modified by the GitHub App that created it.")
	}
	check, refusal := applyCheck(run.Check, request)
	if refusal != nil {
		return refusal
	}
	run.Check = check
	return ok(run.wire())
}

func listChecks(c *call) *answer {
	head, query := digest.ObjectID(c.request.PathValue("sha")), c.request.URL.Query()
	if refusal := c.repo.checkCommit(head); refusal != nil {
		return refusal
	}
	var runs []*gh.CheckRun
	for _, run := range slices.Backward(c.repo.checks) {
		superseded := query.Get("filter") != "all" && slices.ContainsFunc(runs, func(newer *gh.CheckRun) bool {
			return newer.GetName() == run.Name && newer.App.GetID() == run.app.GetID()
		})
		if run.Head == head && run.Name == cmp.Or(query.Get("check_name"), run.Name) && !superseded {
			runs = append(runs, run.wire())
		}
	}
	return listIn(c, runs, func(page []*gh.CheckRun) gh.ListCheckRunsResults {
		return gh.ListCheckRunsResults{Total: new(len(runs)), CheckRuns: page}
	})
}

func createStatus(c *call, request gh.RepoStatus) *answer {
	status := Status{
		Commit:      digest.ObjectID(c.request.PathValue("sha")),
		Author:      c.caller.login,
		Context:     cmp.Or(request.GetContext(), "default"),
		State:       request.GetState(),
		Description: request.GetDescription(),
		TargetURL:   request.GetTargetURL(),
	}
	switch refusal := c.repo.checkCommit(status.Commit); {
	case refusal != nil:
		return refusal
	case !slices.Contains([]string{"pending", "success", "failure", "error"}, status.State):
		return invalid("state", "state is not included in the list")
	case utf8.RuneCountInString(status.Description) > 140:
		return invalid("description", "description is too long (maximum is 140 characters)")
	case strings.ContainsFunc(status.Description, func(r rune) bool { return utf8.RuneLen(r) == 4 }):
		return invalid("description", "description doesn't accept 4-byte Unicode")
	}
	c.repo.statuses = append(c.repo.statuses, status)
	return created(request)
}
