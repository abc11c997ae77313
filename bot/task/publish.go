package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/bot/render/markdown"
	"everyline/digest"
	"everyline/ledger"
)

const (
	// mostInline is how many findings get a thread in one review; GitHub times out on very many.
	mostInline = 60
	// mostDrafts is how often a pending review is made again after someone has deleted it.
	mostDrafts = 3
	// inlineMarker lists, in a pending review, the findings that it holds as comments.
	inlineMarker markdown.Kind = "inline"
)

// overflows holds what did not fit into the body of the review that is about to be submitted.
var overflows = ledger.NewTopic[[]string]("review.overflow")

// draft is a pending review of ours.
type draft struct {
	ID     github.ReviewID    `json:"id"`
	Inline []report.FindingID `json:"inline,omitempty"`
}

// A review is created pending, its id is recorded under the fence, and it is submitted by that id. A worker that has
// lost its lease can thus leave a draft behind, but never a second review.
func draftKey(t Target, n int) ledger.Key {
	return ledger.Key(fmt.Sprintf("review/%d/draft/%d", t.Revision, n))
}

func (w *postingWorld) publish(ctx context.Context, t Target, r report.Review, settings policy.Review) (string, error) {
	if err := w.hold(ctx); err != nil {
		return "", err
	}
	for n := 1; n <= mostDrafts; n++ {
		key := draftKey(t, n)
		stale := func(d ownReview) bool { return d.mark != w.markOf(key) && !w.laterDraft(t, n, d.mark) }
		if err := w.clearDrafts(ctx, stale); err != nil {
			return "", err
		}
		threads, err := w.findingComments(ctx)
		if err != nil {
			return "", err
		}
		r.Findings = slices.Clone(r.Findings)
		for i, f := range r.Findings {
			r.Findings[i].Thread = threads[f.ID].URL
		}
		d, err := w.createDraft(ctx, key, r)
		if github.Refused(err, "pending review") {
			// A stale one may have arrived only now.
			if err = w.clearDrafts(ctx, stale); err == nil {
				d, err = w.createDraft(ctx, key, r)
			}
		}
		if github.Refused(err, "pending review") {
			return "", &digest.Refusal{
				Cause: digest.CauseFailed, Message: "this account has an unfinished review of its own on the pull request",
				Remedy: "Submit or discard that review on GitHub, then ask again.",
			}
		}
		if err != nil {
			return "", err
		}
		// The gate was a few requests ago.
		if err := w.unmoved(ctx, t); err != nil {
			return "", err
		}
		event, memos := eventOf(r, settings), findingMemos(t.Range.Head, slices.Concat(r.Members, r.Findings, r.Closed)...)
		ruling := standing{Pull: w.number, Head: t.Range.Head, BaseRef: t.BaseName, Base: t.Base, MergeBase: t.Range.Base}
		if event != github.EventComment {
			memos = append(memos, memo{Ruling: &ruling})
		}
		parts := w.page(r.Range).Review(r, d.Inline, w.remember(memos...))
		if err := overflows.Record(ctx, w.run, parts[1:]); err != nil {
			return "", err
		}
		if w.run.StopReason() != "" {
			return "", errStopped
		}
		if event != github.EventComment {
			if err := rulings.Publish(ctx, w.run, ledger.Key(w.scope()), ruling); err != nil {
				return "", err
			}
		}
		url, err := perform(ctx, w.job, w.submitEffect(key, d.ID, event, w.mark(parts[0], key)))
		if !github.IsNotFound(err) {
			return url, err
		}
	}
	return "", errors.New("the pending review kept being deleted")
}

// laterDraft reports whether a marker is that of a draft that replaced the nth.
func (w *postingWorld) laterDraft(t Target, n int, mark string) bool {
	for later := n + 1; later <= mostDrafts; later++ {
		if mark == w.markOf(draftKey(t, later)) {
			return true
		}
	}
	return false
}

// eventOf returns COMMENT unless the repository has opted in. A review that read nothing never approves.
func eventOf(r report.Review, settings policy.Review) github.ReviewEvent {
	switch {
	case settings.Approve && r.Verdict == report.RequestChanges:
		return github.EventRequestChanges
	case settings.Approve && len(r.With(report.Read)) > 0:
		return github.EventApprove
	}
	return github.EventComment
}

func (w *postingWorld) createDraft(ctx context.Context, key ledger.Key, r report.Review) (draft, error) {
	send := func(ctx context.Context, inline []report.FindingID, comments []github.Draft) (draft, error) {
		ids := make([]string, len(inline))
		for i, id := range inline {
			ids[i] = string(id)
		}
		body := w.mark("everyline is posting its review.\n\n"+markdown.Marker(inlineMarker, strings.Join(ids, ".")), key)
		created, err := w.github.CreatePendingReview(ctx, w.number, r.Range.Head, body, comments)
		return draft{created.ID, inline}, err
	}
	drafts := copies[draft]{
		list:   func(ctx context.Context) ([]draft, error) { return w.drafts(ctx, key) },
		id:     func(d draft) int64 { return int64(d.ID) },
		remove: func(ctx context.Context, d draft) error { return w.github.DeletePendingReview(ctx, w.number, d.ID) },
		remade: true,
	}
	return create(ctx, w.job, ledger.Effect[draft]{
		Key: key, Kind: "pending review", Detail: string(r.Range.Head),
		Send: func(ctx context.Context) (draft, error) {
			inline, comments := w.anchorable(r)
			d, err := send(ctx, inline, comments)
			if len(inline) > 0 && github.Refused(err, "") && !github.Refused(err, "pending review") {
				// GitHub refuses them all for one bad anchor, and does not say which. The body takes them instead.
				w.log.Warn("GitHub refused the inline comments", "error", err)
				d, err = send(ctx, nil, nil)
			}
			if github.Refused(err, "pending review") {
				// An earlier attempt may have arrived late.
				if late, found, failure := drafts.first(ctx); found || failure != nil {
					return late, failure
				}
			}
			return d, err
		},
	}, drafts)
}

// drafts returns the reviews that began as the draft of a key.
func (w *postingWorld) drafts(ctx context.Context, key ledger.Key) (drafts []draft, err error) {
	own, err := w.ownReviews(ctx)
	for _, review := range own {
		if review.mark != w.markOf(key) {
			continue
		}
		d := draft{ID: review.ID}
		for _, ids := range markdown.Markers(review.Body, inlineMarker) {
			for id := range strings.FieldsFuncSeq(ids, func(r rune) bool { return r == '.' }) {
				d.Inline = append(d.Inline, report.FindingID(id))
			}
		}
		drafts = append(drafts, d)
	}
	return drafts, err
}

// anchorable returns the findings that get a new thread, and their comments. GitHub's own patch decides, as it
// takes no comment outside the hunks that it shows.
func (w *postingWorld) anchorable(r report.Review) (inline []report.FindingID, comments []github.Draft) {
	for _, f := range r.Findings {
		at := slices.IndexFunc(w.listed, func(listed github.File) bool { return listed.Path == f.Path.Unicode() })
		if at < 0 || !f.Anchored || f.Thread != "" || f.Severity == policy.Nit || len(inline) == mostInline {
			continue
		}
		patch, _ := digest.ParsePatch(w.listed[at].Patch) // one that cannot be read anchors nothing
		comment := github.Draft{Path: w.listed[at].Path, Side: f.Side, StartLine: f.Line, Line: f.EndLine}
		exact := patch.Anchors(f.Side, f.Line, f.EndLine)
		if !exact {
			for comment.StartLine, comment.Line = 0, f.Line; comment.Line <= f.EndLine && !patch.Anchors(f.Side, comment.Line, comment.Line); {
				comment.Line++
			}
		}
		if comment.Body = w.page(r.Range).Inline(f, exact); comment.Line <= f.EndLine && len(comment.Body) <= render.MostBytes {
			inline, comments = append(inline, f.ID), append(comments, comment)
		}
	}
	return inline, comments
}

func (w *postingWorld) submitEffect(key ledger.Key, id github.ReviewID, event github.ReviewEvent, body string) ledger.Effect[string] {
	find := func(ctx context.Context) (string, bool, error) {
		own, err := w.ownReviews(ctx)
		if at := slices.IndexFunc(own, func(r ownReview) bool { return r.mark == w.markOf(key) && !r.Pending }); at >= 0 {
			return own[at].URL, true, err
		}
		return "", false, err
	}
	return ledger.Effect[string]{
		Key: key + "/submit", Kind: "review", Detail: string(event), Find: find,
		Send: func(ctx context.Context) (string, error) {
			submitted, err := w.github.SubmitReview(ctx, w.number, id, event, body)
			if !github.Refused(err, "") {
				return submitted.URL, err
			}
			// An earlier attempt may have arrived late.
			if url, out, failure := find(ctx); out || failure != nil || event == github.EventComment {
				if out {
					return url, nil
				}
				return "", cmp.Or(failure, err)
			}
			// Not everyone may approve or request changes: an author may not, on their own pull request.
			submitted, err = w.github.SubmitReview(ctx, w.number, id, github.EventComment, body)
			return submitted.URL, err
		},
	}
}

// ownReview is a review that this program wrote as this account.
type ownReview struct {
	github.Review
	mark string // of the effect that wrote it
}

// ownReviews returns our reviews, oldest first. Two have the same mark if an attempt that was given up arrived late.
func (w *postingWorld) ownReviews(ctx context.Context) ([]ownReview, error) {
	reviews, err := w.github.Reviews(ctx, w.number)
	if err != nil || len(reviews) == 0 {
		return nil, err
	}
	self, err := w.github.Self(ctx)
	var own []ownReview
	for _, review := range reviews {
		if marks := markdown.Markers(review.Body, render.EffectMarker); len(marks) > 0 && review.Author.Equal(self) {
			own = append(own, ownReview{review, marks[len(marks)-1]})
		}
	}
	return own, err
}

// clearDrafts deletes the pending reviews of ours that are stale; one would block every other. A person's own
// pending review has no marker, and is never touched.
func (w *postingWorld) clearDrafts(ctx context.Context, stale func(ownReview) bool) error {
	own, err := w.ownReviews(ctx)
	for _, review := range own {
		if err == nil && review.Pending && stale(review) {
			err = w.write(ctx, ledger.Key(fmt.Sprintf("review/delete/%d", review.ID)), "delete pending review", review.mark,
				func(ctx context.Context) error { return w.github.DeletePendingReview(ctx, w.number, review.ID) })
		}
	}
	return err
}

func (w *postingWorld) withdraw(ctx context.Context) error {
	if gated, err := agreements.In(w.run.Events()); err != nil || len(gated) == 0 {
		return err
	}
	return w.optional(w.clearDrafts(ctx, func(d ownReview) bool { return strings.HasPrefix(d.mark, w.markOf("")) }))
}

func (w *postingWorld) published(ctx context.Context, t Target) (string, bool, error) {
	for n := 1; n <= mostDrafts; n++ {
		if url, out, err := ledger.Reconcile(ctx, w.run, w.submitEffect(draftKey(t, n), 0, "", "")); out || err != nil {
			return url, out, err
		}
	}
	return "", false, nil
}

// postOverflow follows a review with what its body had no room for.
func (w *postingWorld) postOverflow(ctx context.Context, t Target) error {
	parts, _, err := last(overflows, w.sinceTarget())
	for i, part := range parts {
		if err == nil {
			_, err = w.commentPart(ctx, w.conversation(), ledger.Key(fmt.Sprintf("review/%d/continued/%d", t.Revision, i+1)), "Review, continued:\n\n"+part)
		}
	}
	return err
}
