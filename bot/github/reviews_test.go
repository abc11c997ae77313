package github_test

import (
	"slices"
	"testing"

	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/digest"
)

var onLineFive = github.Draft{Path: "code.txt", Line: 5, Body: "Finding"}

func TestReviewIsPendingUntilSubmitted(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	leftover := must(f.client.CreatePendingReview(ctx, 1, f.head, "Marker", []github.Draft{onLineFive}))
	equal(t, "own view", must(f.client.Reviews(ctx, 1)), []github.Review{leftover})
	equal(t, "others' view", len(must(f.withToken(f.server.Token(standin.Reader)).Reviews(ctx, 1))), 0)
	equal(t, "pending", leftover.Pending && len(f.repo.ReviewComments(1)) == 0, true)
	refused(t, errOf(f.client.CreatePendingReview(ctx, 1, f.head, "", nil)), "one pending review")
	for range 2 {
		noError(t, f.client.DeletePendingReview(ctx, 1, leftover.ID))
	}

	must(f.repo.Commit("feature", "", map[string]string{"later.txt": "later\n"}))
	review := f.publish(
		github.Draft{Path: "code.txt", Side: digest.New, StartLine: 2, Line: 8, Body: "Range"},
		github.Draft{Path: "code.txt", Side: digest.Old, StartLine: 30, Line: 30, Body: "Removed"})
	equal(t, "review", f.repo.Reviews(1), []github.Review{
		{ID: review.ID, Author: standin.Bot, Body: "Verdict", URL: review.URL, State: github.StateCommented, Commit: f.head},
	})
	comments := f.repo.ReviewComments(1)
	equal(t, "anchors", []any{comments[0].StartLine, comments[0].Line, comments[1].StartLine, comments[1].Side}, []any{2, 8, 0, digest.Old})
	refused(t, f.client.DeletePendingReview(ctx, 1, review.ID), "non-pending")
	refused(t, errOf(f.client.SubmitReview(ctx, 1, review.ID, github.EventComment, "Again")), "")
}

func TestOneBadAnchorRefusesTheReview(t *testing.T) {
	f := newFixture(t)
	for reason, draft := range map[string]github.Draft{
		"line could not be resolved": {Path: "code.txt", Line: 9, Body: "x"},
		"path could not be resolved": {Path: "old.txt", Line: 1, Body: "x"},
		"same hunk":                  {Path: "code.txt", StartLine: 5, Line: 30, Body: "x"},
		"must precede":               {Path: "code.txt", StartLine: 6, Line: 5, Body: "x"},
	} {
		refused(t, errOf(f.client.CreatePendingReview(t.Context(), 1, f.head, "", []github.Draft{onLineFive, draft})), reason)
	}
	noError(t, f.repo.SetFaults(standin.Faults{MissingPatches: []digest.Path{"code.txt"}}))
	refused(t, errOf(f.client.CreatePendingReview(t.Context(), 1, f.head, "", []github.Draft{onLineFive})), "diff too large")
	equal(t, "reviews", len(f.repo.Reviews(1)), 0)
}

func TestVerdictEvents(t *testing.T) {
	f := newFixture(t)
	ctx, author := t.Context(), f.withToken(f.server.Token(standin.Author))
	own := must(author.CreatePendingReview(ctx, 1, f.head, "Text", nil))
	refused(t, errOf(author.SubmitReview(ctx, 1, own.ID, github.EventApprove, "")), "your own pull request")
	equal(t, "kept body", must(author.SubmitReview(ctx, 1, own.ID, github.EventComment, "")).Body, "Text")
	refused(t, f.client.DismissReview(ctx, 1, own.ID, "Superseded"), "can not dismiss")

	pending := must(f.client.CreatePendingReview(ctx, 1, f.head, "", nil))
	equal(t, "state", must(f.client.SubmitReview(ctx, 1, pending.ID, github.EventRequestChanges, "No")).State, github.StateChangesRequested)
	noError(t, f.client.DismissReview(ctx, 1, pending.ID, "Superseded"))
	equal(t, "dismissed", f.repo.Reviews(1)[1].State, github.StateDismissed)
}

func TestThreads(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	f.publish(slices.Repeat([]github.Draft{onLineFive}, 101)...)
	comments := must(f.client.ReviewComments(ctx, 1))
	first, last := comments[0].ID, comments[100].ID

	must(f.repo.ResolveThread(first, standin.Maintainer))
	noError(t, f.client.ResolveThread(ctx, f.repo.Threads(1)[100].ID))
	threads := must(f.client.Threads(ctx, 1))
	equal(t, "threads", threads, f.repo.Threads(1))
	equal(t, "by a person", threads[0], github.Thread{ID: threads[0].ID, First: first, Resolved: true, ResolvedBy: standin.Maintainer})
	equal(t, "by the App", threads[100], github.Thread{ID: threads[100].ID, First: last, Resolved: true, ResolvedBy: standin.Bot})
	equal(t, "no thread", github.IsNotFound(f.client.ResolveThread(ctx, "none")), true)
	equal(t, "no access", status(f.withToken(f.server.Token(standin.Reader)).ResolveThread(ctx, threads[1].ID)), 403)

	reply := must(f.client.Reply(ctx, 1, first, "Answer"))
	equal(t, "reply", reply, github.ReviewComment{ID: reply.ID, InReplyTo: first, Author: standin.Bot, Path: "code.txt", Line: 5, Body: "Answer", URL: reply.URL, InReview: reply.InReview, Written: reply.Written, Edited: reply.Edited})
	refused(t, errOf(f.client.Reply(ctx, 1, reply.ID, "Nested")), "top-level")
	noError(t, f.client.ReactInThread(ctx, reply.ID))
	for range 2 {
		noError(t, f.client.DeleteReviewComment(ctx, reply.ID))
	}
	equal(t, "comments", len(f.repo.ReviewComments(1)), 101)
}

func TestReviewCommentsFollowPushes(t *testing.T) {
	f := newFixture(t)
	f.publish(github.Draft{Path: "code.txt", Line: 2, Body: "Moves"}, onLineFive)
	must(f.repo.Commit("feature", "", map[string]string{"code.txt": "new\n" + numbered(40)}))
	comments := must(f.client.ReviewComments(t.Context(), 1))
	equal(t, "lines", []int{comments[0].Line, comments[1].Line}, []int{3, 0})
}
