package github_test

import (
	"strings"
	"testing"

	"everyline/bot/github"
	"everyline/bot/github/standin"
)

func TestCheckRuns(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	check := github.Check{Name: "everyline/review", Head: f.head, ExternalID: "1", DetailsURL: "https://example.org/runs/1"}
	first := must(f.client.CreateCheck(ctx, check))
	ended := check
	ended.Title, ended.Summary, ended.Conclusion = "Changes requested", strings.Repeat("é", 40000), github.Failure
	noError(t, f.client.UpdateCheck(ctx, first, ended))
	second := must(f.client.CreateCheck(ctx, check))
	foreign := f.repo.AddCheck(check)
	for range 100 {
		f.repo.AddCheck(github.Check{Name: "test", Head: f.head, Conclusion: "timed_out"})
	}

	ended.Summary = strings.Repeat("é", 32767)
	equal(t, "by name", must(f.client.Checks(ctx, f.head, check.Name)), []github.CheckRun{
		{ID: foreign, Check: check}, {ID: second, Check: check, Ours: true}, {ID: first, Check: ended, Ours: true},
	})
	all := must(f.client.Checks(ctx, f.head, ""))
	equal(t, "failed", []bool{all[0].Failed(), all[101].Failed(), all[102].Failed()}, []bool{true, false, true})
	equal(t, "another App's run", status(f.client.UpdateCheck(ctx, foreign, ended)), 403)

	inActions := must(f.withToken(f.repo.ActionsToken()).Checks(ctx, f.head, ""))
	equal(t, "ours in Actions", []bool{inActions[0].Ours, inActions[100].Ours, inActions[101].Ours}, []bool{false, true, false})
}

func TestAPassingNonVerdictCannotBeWritten(t *testing.T) {
	f := newFixture(t)
	for _, conclusion := range []github.Conclusion{"neutral", "skipped"} {
		check := github.Check{Name: "everyline/review", Head: f.head, Conclusion: conclusion}
		for _, err := range []error{errOf(f.client.CreateCheck(t.Context(), check)), f.client.UpdateCheck(t.Context(), 1, check), f.client.SetStatus(t.Context(), check)} {
			equal(t, "refused", err != nil, true)
		}
	}
	equal(t, "requests", len(f.server.Calls()), 0)
}

func TestPersonalTokensSetStatuses(t *testing.T) {
	f := newFixture(t)
	client := f.withToken(f.server.Token(standin.Maintainer))
	check := github.Check{Name: "everyline/review", Head: f.head, Title: "🛑" + strings.Repeat("é", 200)}
	equal(t, "check run", status(errOf(client.CreateCheck(t.Context(), check))), 403)
	for conclusion, state := range map[github.Conclusion]string{
		github.InProgress: "pending", github.Success: "success", github.Failure: "failure", github.ActionRequired: "error", github.Cancelled: "error",
	} {
		check.Conclusion = conclusion
		noError(t, client.SetStatus(t.Context(), check))
		statuses := f.repo.Statuses(f.head)
		equal(t, "status", statuses[len(statuses)-1], standin.Status{
			Commit: f.head, Author: standin.Maintainer, Context: check.Name, State: state, Description: strings.Repeat("é", 139) + "…",
		})
	}
}
