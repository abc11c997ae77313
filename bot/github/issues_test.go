package github_test

import (
	"strings"
	"testing"

	"everyline/bot/github"
	"everyline/bot/github/standin"
)

func TestConversation(t *testing.T) {
	f := newFixture(t)
	ctx, number := t.Context(), f.repo.OpenIssue("Bug", "Steps", standin.Reader)
	equal(t, "issue", must(f.client.Issue(ctx, number)), github.Issue{Number: number, Title: "Bug", Body: "Steps", Author: standin.Reader})
	equal(t, "pull request", must(f.client.Issue(ctx, 1)).Number, 1)
	for range 100 {
		must(f.repo.Comment(number, standin.Reader, "More"))
	}

	comment := must(f.client.CreateComment(ctx, number, "Draft"))
	noError(t, f.client.EditComment(ctx, comment.ID, "Final"))
	equal(t, "on the second page", must(f.client.Comments(ctx, number))[100],
		github.Comment{ID: comment.ID, Author: standin.Bot, Body: "Final", URL: comment.URL, Written: comment.Written, Edited: comment.Edited})
	refused(t, f.client.EditComment(ctx, comment.ID, strings.Repeat("x", 65537)), "BODY IS TOO LONG")

	for range 2 {
		noError(t, f.client.React(ctx, comment.ID))
	}
	equal(t, "reactions", f.repo.Reactions(), []standin.Reaction{{Comment: comment.ID, Author: standin.Bot, Content: "eyes"}})
	for range 2 {
		noError(t, f.client.DeleteComment(ctx, comment.ID))
	}
	equal(t, "edit when gone", github.IsNotFound(f.client.EditComment(ctx, comment.ID, "Late")), true)
}
