package task

import (
	"context"
	"errors"
	"time"

	"everyline/agents"
	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/agents/review"
	"everyline/bot/clock"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/ledger"
)

// Order is a task that this process is to run at once: on a local range, or else on a pull request.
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
	Brief agents.Brief
	Past  review.Past
	// Remote, if known, is where its commits can be linked to.
	Remote github.Repo
}

// localWorld has no second account of the change, and posts nothing.
type localWorld struct {
	*Local
	silent
	endpoints github.Endpoints
}

func (w localWorld) scope() string { return w.Name }

func (w localWorld) pin(context.Context, *Target) (Target, error) {
	return Target{Range: w.Range, Base: w.Base, BaseName: w.BaseName, Trusted: w.Base}, nil
}

func (w localWorld) open(context.Context, Target) (*gitrepo.Repo, error) { return w.Repo, nil }
func (w localWorld) brief(context.Context) (agents.Brief, error)         { return w.Brief, nil }

func (w localWorld) page(rng digest.Range) render.Page {
	return render.Page{Endpoints: w.endpoints, Repo: w.Remote, Range: rng}
}

func (w localWorld) background(context.Context, Target) (agents.Brief, review.Past, error) {
	return w.Brief, w.Past, nil
}

func (localWorld) gate(_ context.Context, _ Target, c digest.Coverage) (*digest.Agreement, error) {
	if refusal := c.Check(); refusal != nil {
		return nil, refusal
	}
	return nil, nil
}

func (j *job) worldOf(o Order) world {
	if o.Local != nil {
		return localWorld{Local: o.Local, endpoints: j.Endpoints}
	}
	w := j.pullWorld(o.GitHub, o.Number)
	if o.Post {
		return &postingWorld{pullWorld: w}
	}
	return w
}

// attempt takes a task as far as it goes. Given a reason to abandon it, it does no more than wind it up.
type attempt func(ctx context.Context, j *job, w world, abandon *digest.Refusal) (ledger.Outcome, error)

// direct carries out an order as a live task.
func (e *Engine) direct(ctx context.Context, kind ledger.Kind, o Order, try attempt) error {
	request := Request{Effort: o.Effort, Fresh: o.Fresh}
	var spec ledger.Spec
	if o.Local != nil {
		spec = e.spec(kind, o.Local.Name, ledger.Subject(o.Local.Name), request)
	} else {
		request.Pull = github.PullRef{Repo: o.GitHub.Repo(), Number: o.Number}
		spec = e.spec(kind, request.Pull.Repo.Key(), subjectOf(request.Pull), request)
	}
	return e.carry(ctx, spec, o, try)
}

// carry runs a task to its end, waiting out rate limits. When ctx ends the task is stopped.
func (e *Engine) carry(ctx context.Context, spec ledger.Spec, o Order, try attempt) error {
	run, err := e.Ledger.Begin(ctx, spec)
	if err != nil {
		return err
	}
	leased, release := e.lease(ctx, run)
	defer release()
	j, err := e.newJob(leased, run)
	if err != nil {
		return err
	}
	w := j.worldOf(o)
	outcome, err := try(leased, j, w, nil)
	for {
		at, whose, limited := j.rateLimit(err)
		if !limited {
			break
		}
		j.log.Warn("waiting for "+whose, "until", at.Format(time.TimeOnly))
		if clock.Sleep(ctx, max(time.Until(at), e.Backoff)) != nil {
			outcome, err = try(leased, j, w, errStopped)
			break
		}
		outcome, err = try(leased, j, w, nil)
	}
	if err != nil {
		refusal := j.giveUp(err)
		refusal.Remedy = "The error is printed above."
		outcome, _ = try(leased, j, w, refusal)
	}
	return errors.Join(err, run.Finish(leased, outcome))
}

// lease returns the context for a task that no other process would take over. The end of ctx becomes a stop, so that
// the task is wound up like any other.
func (e *Engine) lease(ctx context.Context, run *ledger.Run) (context.Context, func()) {
	leased, release := until(context.WithoutCancel(ctx), run.Lost(), ledger.ErrLeaseLost)
	forget := context.AfterFunc(ctx, func() { _ = e.Ledger.Stop(leased, run.Task().ID, "interrupted") })
	return leased, func() { forget(); release() }
}

// Review runs a review. Beside an error, the review has a refusal that stands for it, unless it is only what follows
// a posted verdict that failed.
func (e *Engine) Review(ctx context.Context, o Order) (result report.Review, err error) {
	err = e.direct(ctx, KindReview, o, func(ctx context.Context, j *job, w world, abandon *digest.Refusal) (_ ledger.Outcome, err error) {
		if result, err = j.review(ctx, w, abandon); err != nil && abandon != nil && result.URL == "" {
			result.Refuse(abandon)
			j.stamp(&result)
		}
		return outcomeOf(result), err
	})
	return result, err
}

// Described is the outcome of describing a change. It has a description or a refusal.
type Described struct {
	Task    ledger.TaskID   `json:"task"`
	Refusal *digest.Refusal `json:"refusal,omitempty"`
	*report.Description
	Markdown string       `json:"markdown,omitempty"` // between our markers
	Usage    report.Usage `json:"usage"`
	URL      string       `json:"url,omitempty"` // of the pull request that it was posted to
}

// Describe writes a description.
func (e *Engine) Describe(ctx context.Context, o Order) (result Described, err error) {
	err = e.direct(ctx, KindDescribe, o, func(ctx context.Context, j *job, w world, abandon *digest.Refusal) (ledger.Outcome, error) {
		var description report.Description
		var err error
		posting, posts := w.(*postingWorld)
		switch {
		case abandon != nil:
			err = abandon
		case posts:
			description, _, err = posting.describePull(ctx)
		default:
			err = j.stoppable(ctx, func(ctx context.Context) error {
				t, err := j.target(ctx, w)
				if err == nil {
					description, err = j.describe(ctx, w, t)
				}
				return err
			})
		}
		if result = (Described{Task: j.id(), Refusal: refusalOf(err), Usage: j.usage()}); result.Refusal != nil {
			return j.refuse(ctx, result.Refusal), nil //nolint:nilerr // the refusal stands for it
		}
		if err == nil {
			text, _ := w.page(description.Range).Description(description, render.Body{}.Room())
			result.Description, result.Markdown = &description, render.Block(text, description.Range)
		}
		if posts {
			result.URL = posting.pull.URL
		}
		return Done, err
	})
	return result, err
}

// Preview returns what Review would do with a model of that window. It uses neither the model nor the ledger.
func (e *Engine) Preview(ctx context.Context, o Order, window int) (report.Plan, error) {
	o.Post = false
	w := (&job{Engine: e, life: ctx, log: e.Log}).worldOf(o)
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
