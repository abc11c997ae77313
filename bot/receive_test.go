package bot_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
)

func TestOnlySignedDeliveriesAreRecorded(t *testing.T) {
	h := prepare(t, onSQLite)
	payload := h.open("a", clean).send("agent:help").Payload
	s := h.serve()
	for _, signature := range []string{"", "sha256=", "sha256=" + strings.Repeat("0", 64)} {
		request := must(http.NewRequest(http.MethodPost, s.url+"/webhook", strings.NewReader(string(payload))))
		request.Header = http.Header{
			"Content-Type": {"application/json"}, "X-Github-Event": {"issue_comment"}, "X-Github-Delivery": {"1"}, "X-Hub-Signature-256": {signature},
		}
		response, err := http.DefaultClient.Do(request)
		check(err)
		check(response.Body.Close())
		h.equal("status with signature "+signature, response.StatusCode, http.StatusUnauthorized)
	}
	signed := standin.Delivery{GUID: "2", Event: github.EventIssueComment, Payload: []byte("{")}
	h.equal("status of a malformed delivery", must(h.hub.Redeliver(signed)).Status, http.StatusBadRequest)
	h.equal("tasks", len(h.tasks()), 0)
}

func TestADeliveryIsAnsweredOnceRecordedAndCountsOnce(t *testing.T) {
	h := start(t)
	p := h.open("a", clean)
	reached, release := h.model.hold()
	d := p.send("agent:review")
	h.equal("tasks at the answer", len(h.tasks()), 1)
	h.receive("the model", reached)
	p.wantCheck(github.InProgress)
	h.equal("reactions", h.repo.Reactions(), []standin.Reaction{{Comment: d.Comment, Author: standin.Bot, Content: "eyes"}})

	must(h.hub.Redeliver(d))
	release()
	h.settle()
	h.after(h.hub.Redeliver(d))
	h.equal("tasks", len(h.tasks()), 1)
	p.wantReviews(1)
}

func TestADeliveryThatCannotBeRecordedIsNotAcknowledged(t *testing.T) {
	h := prepare(t, onSQLite)
	broken := h.serve()
	check(broken.Close())
	p := h.open("a", clean)
	d := p.send("agent:help")
	h.equal("status", d.Status, http.StatusServiceUnavailable)
	broken.stop()
	h.serve()
	h.after(h.hub.Redeliver(d))
	p.wantComments(1, "`agent:review`", "`agent:stop`")
}

func TestWhoMayCommand(t *testing.T) {
	h := start(t)
	p := h.open("a", clean)
	h.repo.SetPublic(true)
	h.repo.SetRole("triager", standin.RoleTriage)
	h.repo.SetRole("other[bot]", standin.RoleAdmin)
	for _, login := range []github.Login{standin.Reader, standin.Contributor, "triager", "other[bot]", standin.Bot} {
		must(h.repo.Comment(p.number, login, "Now:\nagent:review\nagent:waive why not"))
	}
	for _, body := range []string{"> agent:review", "```\nagent:review\n```", "try agent:review"} {
		p.send(body)
	}
	h.settle()
	h.equal("what was written", fmt.Sprint(len(h.repo.Comments(p.number)), h.repo.Reactions(), h.repo.Checks(p.head())), "8 [] []")
	h.equal("model requests", len(h.model.Requests()), 0)

	h.after(h.repo.Comment(p.number, standin.Author, "Ready.\nagent:review please"))
	p.wantReviews(1)
}

func TestACommandThatIsNotUnderstoodGetsHelp(t *testing.T) {
	h := start(t)
	issue := pull{h: h, number: h.repo.OpenIssue("Question", "", standin.Author)}
	for i, c := range [][2]string{
		{"agent:review", "needs a pull request"},
		{"agent:merge", "there is no command"},
		{"agent:review 2 --effort max", "standard or thorough"},
		{"agent:review 2 --model other", "the options are"},
		{"agent:review 2 3", "name one pull request"},
		{"agent:review https://github.invalid/acme/shop/pull/2", "not on this GitHub"},
		{"agent:review 99", "not a pull request that you have write access to"},
	} {
		issue.say(c[0])
		issue.wantComments(i+1, c[1], "`agent:help`")
	}
}

func TestAnotherRepositorysPullRequest(t *testing.T) {
	h := start(t)
	issue := pull{h: h, number: h.repo.OpenIssue("Release", "", standin.Author)}
	sibling := h.in(h.newRepo("acme/books")).open("a", holding(major))
	issue.say("agent:review acme/books#1")
	sibling.wantReviews(1, major.Title)
	issue.say("agent:stop acme/books#1")
	sibling.wantComments(1, "Nothing is running")
	issue.wantComments(0)

	// Whatever bars the way, the answer is the same.
	sibling.h.repo.SetRole(standin.Maintainer, standin.RoleRead)
	foreign := h.in(h.newRepo("rival/shop")).open("a", clean)
	for i, target := range []string{"acme/books#1", "rival/shop#1", "acme/none#1"} {
		issue.say("agent:review " + target)
		issue.wantComments(i+1, "not a pull request that you have write access to")
	}
	sibling.wantReviews(1)
	foreign.wantReviews(0)
	h.equal("outcome", h.history(task.KindReview).Task.Outcome, task.Ignored)
}
