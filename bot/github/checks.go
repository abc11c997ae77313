package github

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"everyline/digest"
)

const (
	longestSummary     = 65535 // bytes
	longestDescription = 140   // characters
)

// Conclusion is how a check ended. Runs of other Apps may have values besides the constants.
type Conclusion string

// The conclusions that a client can write. "neutral" and "skipped" are not among them, because GitHub lets those
// satisfy a required check.
const (
	InProgress     Conclusion = ""
	Success        Conclusion = "success"
	Failure        Conclusion = "failure"
	ActionRequired Conclusion = "action_required"
	Cancelled      Conclusion = "cancelled"
)

// statusStates maps each conclusion that can be written to the state of a commit status.
var statusStates = map[Conclusion]string{
	InProgress:     "pending",
	Success:        "success",
	Failure:        "failure",
	ActionRequired: "error",
	Cancelled:      "error",
}

// Check is the content of a check run. A Summary longer than GitHub takes is cut.
type Check struct {
	Name                   string
	Head                   digest.ObjectID
	ExternalID, DetailsURL string
	Title, Summary         string
	Conclusion             Conclusion
}

// CheckRun is a check run on GitHub.
type CheckRun struct {
	ID CheckID
	Check
	Ours bool // written by this App
}

// Failed reports whether the run found something wrong or broke. A cancelled run, and one that waits for a
// person, did neither.
func (r CheckRun) Failed() bool {
	return r.Conclusion == Failure || r.Conclusion == "timed_out" || r.Conclusion == "startup_failure"
}

func (k Check) validate() error {
	if _, ok := statusStates[k.Conclusion]; !ok {
		return fmt.Errorf("check %s cannot end as %q", k.Name, k.Conclusion)
	}
	return nil
}

func (k Check) status() *string {
	if k.Conclusion == InProgress {
		return new("in_progress")
	}
	return new("completed")
}

func (k Check) output() *gh.CheckRunOutput {
	if k.Title == "" && k.Summary == "" {
		return nil
	}
	summary := strings.ToValidUTF8(k.Summary[:min(len(k.Summary), longestSummary)], "")
	return &gh.CheckRunOutput{Title: new(cmp.Or(k.Title, k.Name)), Summary: &summary}
}

// description returns the title as a commit status takes it: short, and with no four-byte character.
func (k Check) description() string {
	text := slices.DeleteFunc([]rune(k.Title), func(r rune) bool { return r > 0xFFFF })
	if len(text) > longestDescription {
		text = append(text[:longestDescription-1], '…')
	}
	return string(text)
}

// CreateCheck starts a check run. Among runs of one name on a commit, the newest counts.
func (c *Client) CreateCheck(ctx context.Context, check Check) (CheckID, error) {
	if err := check.validate(); err != nil {
		return 0, err
	}
	run, _, err := c.api(writeChecks).Checks.CreateCheckRun(ctx, c.repo.Owner, c.repo.Name, gh.CreateCheckRunOptions{
		Name:       check.Name,
		HeadSHA:    string(check.Head),
		ExternalID: optional(check.ExternalID),
		DetailsURL: optional(check.DetailsURL),
		Status:     check.status(),
		Conclusion: optional(string(check.Conclusion)),
		Output:     check.output(),
	})
	return CheckID(run.GetID()), c.failed(err, "create check %s", check.Name)
}

// UpdateCheck rewrites a check run; its head stays. To put a finished check back in progress, create a new run.
func (c *Client) UpdateCheck(ctx context.Context, id CheckID, check Check) error {
	if err := check.validate(); err != nil {
		return err
	}
	_, _, err := c.api(writeChecks).Checks.UpdateCheckRun(ctx, c.repo.Owner, c.repo.Name, int64(id), gh.UpdateCheckRunOptions{
		Name:       check.Name,
		ExternalID: optional(check.ExternalID),
		DetailsURL: optional(check.DetailsURL),
		Status:     check.status(),
		Conclusion: optional(string(check.Conclusion)),
		Output:     check.output(),
	})
	return c.failed(err, "update check %s", check.Name)
}

// Checks returns every run with the name on a commit, superseded ones too, newest first. The empty name matches all.
func (c *Client) Checks(ctx context.Context, head digest.ObjectID, name string) ([]CheckRun, error) {
	ours, err := c.ownRuns(ctx)
	if err != nil {
		return nil, err
	}
	runs, err := collect(ctx, func(ctx context.Context, page gh.ListOptions) ([]*gh.CheckRun, *gh.Response, error) {
		list, response, err := c.api(readChecks).Checks.ListCheckRunsForRef(ctx, c.repo.Owner, c.repo.Name, string(head),
			&gh.ListCheckRunsOptions{CheckName: optional(name), Filter: new("all"), ListOptions: page})
		if list == nil {
			return nil, response, err
		}
		return list.CheckRuns, response, err
	}, func(run *gh.CheckRun) CheckRun {
		return CheckRun{ID: CheckID(run.GetID()), Check: checkOf(run), Ours: ours(run)}
	})
	slices.SortFunc(runs, func(a, b CheckRun) int { return cmp.Compare(b.ID, a.ID) })
	return runs, c.failed(err, "list the checks of %s", head.Short())
}

// ownRuns returns the test for a run that this client could have written.
func (c *Client) ownRuns(ctx context.Context) (func(*gh.CheckRun) bool, error) {
	if c.app != nil || !c.IsApp() {
		return func(run *gh.CheckRun) bool { return c.app != nil && run.GetApp().GetID() == c.app.id }, nil
	}
	// In Actions every job's run belongs to the same App as ours, so the name has to tell them apart.
	self, err := c.Self(ctx)
	return func(run *gh.CheckRun) bool {
		return botLogin(run.GetApp().GetSlug()) == self && strings.HasPrefix(run.GetName(), "everyline/")
	}, err
}

func checkOf(run *gh.CheckRun) Check {
	return Check{
		Name:       run.GetName(),
		Head:       digest.ObjectID(run.GetHeadSHA()),
		ExternalID: run.GetExternalID(),
		DetailsURL: run.GetDetailsURL(),
		Title:      run.GetOutput().GetTitle(),
		Summary:    run.GetOutput().GetSummary(),
		Conclusion: Conclusion(run.GetConclusion()),
	}
}

// SetStatus reports a check as a commit status, which a personal token may write. The title is its description.
func (c *Client) SetStatus(ctx context.Context, check Check) error {
	if err := check.validate(); err != nil {
		return err
	}
	_, _, err := c.api(writeStatuses).Repositories.CreateStatus(ctx, c.repo.Owner, c.repo.Name, string(check.Head), &gh.RepoStatus{
		Context:     &check.Name,
		State:       new(statusStates[check.Conclusion]),
		Description: optional(check.description()),
		TargetURL:   optional(check.DetailsURL),
	})
	return c.failed(err, "set status %s", check.Name)
}
