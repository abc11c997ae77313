package task

import (
	"context"
	"errors"
	"time"

	"everyline/agents"
	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/agents/review"
	"everyline/bot/github"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/ledger"
)

// Order is a review that this process is to run at once: of a local range, or else of a pull request.
type Order struct {
	Local *Local

	GitHub *github.Client
	Number int
	Post   bool

	Effort policy.Effort
	Fresh  bool
}

// Local is a range of a repository on this machine. Its base is its trusted commit.
type Local struct {
	Repo *gitrepo.Repo
	Name string // identifies the repository
	gitrepo.Pinned
	Brief review.Brief
}

// localWorld has no second account of the change, and posts nothing.
type localWorld struct {
	*Local
	silent
}

func (w localWorld) scope() string { return w.Name }

func (w localWorld) pin(context.Context, *Target) (Target, error) {
	return Target{Range: w.Range, Base: w.Base, BaseName: w.BaseName, Trusted: w.Base}, nil
}

func (w localWorld) open(context.Context, Target) (*gitrepo.Repo, error) { return w.Repo, nil }

func (w localWorld) background(context.Context, Target) (review.Brief, review.Past, error) {
	return w.Brief, review.Past{}, nil
}

func (localWorld) gate(_ context.Context, _ Target, c digest.Coverage) (*digest.Agreement, error) {
	if refusal := c.Check(); refusal != nil {
		return nil, refusal
	}
	return nil, nil
}

func (j *job) worldOf(o Order) world {
	if o.Local != nil {
		return localWorld{Local: o.Local}
	}
	w := j.pullWorld(o.GitHub, o.Number)
	if o.Post {
		return &postingWorld{pullWorld: w}
	}
	return w
}

// Review runs a review to its end, waiting out rate limits. When ctx ends the review is stopped. Beside an error, the
// review has a refusal that stands for it, unless it is only what follows a posted verdict that failed.
func (e *Engine) Review(ctx context.Context, o Order) (report.Review, error) {
	request := Request{Effort: o.Effort, Fresh: o.Fresh}
	var spec ledger.Spec
	if o.Local != nil {
		spec = e.spec(KindReview, o.Local.Name, ledger.Subject(o.Local.Name), request)
	} else {
		request.Pull = github.PullRef{Repo: o.GitHub.Repo(), Number: o.Number}
		spec = e.spec(KindReview, request.Pull.Repo.Key(), subjectOf(request.Pull), request)
	}
	run, err := e.Ledger.Begin(ctx, spec)
	if err != nil {
		return report.Review{}, err
	}
	// An interrupt becomes a stop, so that the task is wound up like any other.
	leased, release := until(context.WithoutCancel(ctx), run.Lost(), ledger.ErrLeaseLost)
	defer release()
	defer context.AfterFunc(ctx, func() { _ = e.Ledger.Stop(leased, run.Task().ID, "interrupted") })()

	j, err := e.newJob(run)
	if err != nil {
		return report.Review{}, err
	}
	w := j.worldOf(o)
	result, err := j.review(leased, w, nil)
	for {
		at, whose, limited := rateLimit(err)
		if !limited {
			break
		}
		j.log.Warn("waiting for "+whose, "until", at.Format(time.TimeOnly))
		if sleep(ctx, max(time.Until(at), e.Backoff)) != nil {
			result, err = j.review(leased, w, errStopped)
			break
		}
		result, err = j.review(leased, w, nil)
	}
	if err != nil {
		refusal := giveUp(j.id(), err)
		refusal.Remedy = "The error is printed above."
		var again error
		if result, again = j.review(leased, w, refusal); again != nil && result.URL == "" {
			result.Refuse(refusal)
			j.stamp(&result)
		}
	}
	return result, errors.Join(err, run.Finish(leased, outcomeOf(result)))
}

// Preview returns what Review would do with a model of that window. It uses neither the model nor the ledger.
func (e *Engine) Preview(ctx context.Context, o Order, window int) (report.Plan, error) {
	o.Post = false
	w := (&job{Engine: e, log: e.Log}).worldOf(o)
	t, err := w.pin(ctx, nil)
	if err != nil {
		return report.Plan{}, err
	}
	repo, err := w.open(ctx, t)
	if err != nil {
		return report.Plan{}, err
	}
	d := agents.Digester{Repo: repo, Target: t.Range, Log: e.Log}
	measured, record, err := d.Measure(ctx, "")
	if err != nil {
		return report.Plan{}, err
	}
	source, err := load(ctx, t, d, measured, record)
	if err != nil {
		return report.Plan{}, err
	}
	return review.Preview(review.Request{Source: source, Effort: o.Effort, Budget: taskBudget(e.Limits.Task)}, agents.NewWindow(window)), nil
}
