package task

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"everyline/agents"
	"everyline/agents/describe"
	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/bot/render/markdown"
	"everyline/digest"
	"everyline/ledger"
)

// Descriptions holds what a task wrote about each of its targets.
var Descriptions = ledger.NewTopic[report.Description]("description")

var errBodyFull = usage("the pull request's own text leaves no room for a description", "Shorten it, and ask again.")

// describe has the agent describe a target, unless an earlier worker did.
func (j *job) describe(ctx context.Context, w subject, t Target) (report.Description, error) {
	description, done, err := last(Descriptions, j.sinceTarget())
	if done || err != nil {
		return description, err
	}
	source, err := j.open(ctx, w, t)
	if err != nil {
		return description, err
	}
	c := Context{Scope: w.scope()}
	if c.Brief, err = w.brief(ctx); err != nil {
		return description, err
	}
	err = j.converse(ctx, c, source.Policy.Settings.Review, func(runner agents.Runner, budget agents.Budget, shown Context) (_ *digest.Refusal, err error) {
		description, err = describe.Run(ctx, runner, describe.Request{Source: source, Progress: j.Progress, Brief: shown.Brief, Budget: budget})
		return refusalOf(err), err
	})
	if err != nil {
		return description, err
	}
	if err := Descriptions.Record(ctx, j.run, description); err != nil {
		return description, err
	}
	return description, j.checkpointEvidence(ctx, "described "+digest.Count(description.Totals.Files, "file"))
}

// describePull puts a description of the pull request as it now is into its body.
func (w *postingWorld) describePull(ctx context.Context) (description report.Description, _ ledger.Outcome, err error) {
	// One at a time, so that the description of an older head is never the last to be written.
	unlock, err := w.run.Lock(ctx, w.bodyKey())
	if err != nil {
		return description, Failed, err
	}
	defer unlock()
	err = w.stoppable(ctx, func(ctx context.Context) error {
		t, err := w.target(ctx, w.pullWorld)
		for err == nil {
			if description, err = w.describeTarget(ctx, t); !moved(err) {
				break
			}
			t, err = w.job.pin(ctx, w.pullWorld, &t)
		}
		return err
	})
	if errors.Is(err, errUnwanted) {
		return description, Ignored, nil
	}
	return description, Done, err
}

// describeTarget describes one target and writes that. While the task may follow a move, it fails on one.
func (w *postingWorld) describeTarget(ctx context.Context, t Target) (description report.Description, err error) {
	wanted := func(ctx context.Context, pull github.Pull) error { return w.wanted(ctx, pull, t) }
	unmoved := func() error {
		if t.Revision >= maxRevisions {
			return nil
		}
		return w.unmoved(ctx, t)
	}
	if w.pull, err = w.current(ctx); err == nil {
		err = wanted(ctx, w.pull)
	}
	if err == nil {
		description, err = w.describe(ctx, w.pullWorld, t)
	}
	if err == nil || errors.Is(err, errUnwanted) && render.ParseBody(w.pull.Body).Describes(t.Range) { // an earlier worker may have written it
		err = cmp.Or(unmoved(), err)
	}
	if err != nil {
		return description, err
	}
	record, err := w.deliveredTo(ctx, w.pull.Branch, description)
	if description.Validation.Checks = record.checksAt(description.Range.Head); err == nil {
		err = w.writeDescription(ctx, description, wanted, record.Facts...)
	}
	if err != nil {
		return description, err
	}
	// The event of a push meanwhile may have found no description to keep up to date.
	return description, unmoved()
}

var errUnwanted = errors.New("the body is not ours to write")

// wanted fails with errUnwanted if nobody asked, and the body as it now is gives no cause.
func (w *postingWorld) wanted(ctx context.Context, pull github.Pull, t Target) (err error) {
	body, wanted := render.ParseBody(pull.Body), true
	switch when := w.request.Describe; {
	case when == "":
	case !pull.Open || body.Edited() || body.Describes(t.Range):
		wanted = false
	case body.Block != "":
	case !w.request.Opened: // a block that someone removed stays away
		wanted = false
	case when == policy.DescribeEmpty && body.Theirs() != "":
		wanted, err = w.isTemplate(ctx, t, body.Theirs())
	}
	if err == nil && !wanted {
		err = errUnwanted
	}
	return err
}

// isTemplate reports whether a text is one of the repository's pull request templates, with nothing filled in.
func (w *postingWorld) isTemplate(ctx context.Context, t Target, text string) (bool, error) {
	repo, err := w.open(ctx, t)
	if err != nil {
		return false, err
	}
	templates, err := policy.ReadTexts(ctx, repo.Tree(t.Trusted), func(p digest.Path) bool {
		name := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(string(p)), ".github/"), "docs/")
		return slices.Contains([]string{path.Dir(name), strings.TrimSuffix(name, path.Ext(name))}, "pull_request_template")
	})
	for _, template := range templates {
		if agents.Squeeze(template) == agents.Squeeze(text) {
			return true, nil
		}
	}
	return false, err
}

// writeDescription reads the body at the last moment, as GitHub has no conditional write, and changes only our block.
func (w *postingWorld) writeDescription(ctx context.Context, d report.Description, wanted func(context.Context, github.Pull) error, facts ...render.Section) error {
	// draw reads the body, and fits the description to the room in it.
	draw := func(ctx context.Context) (github.Pull, string, error) {
		pull, err := w.current(ctx)
		text, fits := w.page(d.Range).Description(d, render.ParseBody(pull.Body).Room(), facts...)
		if err == nil && !fits {
			err = errBodyFull
		}
		return pull, w.hide(text), err
	}
	_, err := perform(ctx, w.job, ledger.Effect[none]{
		Key: descriptionKey(d.Range), Kind: "description", Detail: d.Range.String(),
		Find: func(ctx context.Context) (none, bool, error) {
			pull, text, err := draw(ctx)
			return none{}, render.ParseBody(pull.Body).Inside() == text, err
		},
		Send: func(ctx context.Context) (none, error) {
			for kept := ""; ; {
				pull, text, err := draw(ctx)
				body := render.ParseBody(pull.Body)
				if err == nil {
					err = wanted(ctx, pull)
				}
				if err == nil && (body.Block == "" || !body.Edited() || body.Inside() == kept) {
					return none{}, overwrite(ctx, w.job, w.bodyKey(), body.With(render.Block(text, d.Range)), w.setBody)
				}
				if kept = body.Inside(); err == nil {
					err = w.keepEdit(ctx, kept)
				}
				if err != nil {
					return none{}, unsent{err}
				}
			}
		},
	})
	return err
}

func (w *postingWorld) bodyKey() ledger.Key { return ledger.Key("body/" + w.scope()) }

func descriptionKey(rng digest.Range) ledger.Key { return ledger.Key("description/" + rng.String()) }

// descriptionWritten reports whether the task has got a description into the body.
func (w *postingWorld) descriptionWritten(ctx context.Context) (bool, error) {
	t, _, err := last(Targets, w.run.Events())
	if err != nil {
		return false, err
	}
	_, written, err := ledger.Reconcile(ctx, w.run, ledger.Effect[none]{Key: descriptionKey(t.Range), Find: func(ctx context.Context) (none, bool, error) {
		pull, err := w.current(ctx)
		return none{}, render.ParseBody(pull.Body).Describes(t.Range), err
	}})
	return written, err
}

// setBody is for overwrite. A repair leaves the body alone unless it still is the stale one.
func (w *postingWorld) setBody(ctx context.Context, body string, stale *string) error {
	if stale != nil {
		if pull, err := w.current(ctx); err != nil || pull.Body != *stale {
			return err
		}
	}
	return w.github.SetBody(ctx, w.number, body)
}

// keepEdit saves a block that a person edited, before the description that was asked for takes its place.
func (w *postingWorld) keepEdit(ctx context.Context, text string) error {
	return w.comment(ctx, w.conversation(), "edited/"+render.Fingerprint(text),
		"The description had been edited by hand. This is how it read before it was replaced:\n\n"+markdown.Excerpt(text))
}
