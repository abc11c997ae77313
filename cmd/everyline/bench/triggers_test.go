package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"everyline/bot"
	"everyline/bot/github/standin"
	"everyline/bot/task"
	"everyline/executor/sandbox/sandboxtest"
	"everyline/ledger"
)

// BenchmarkTriggers times each trigger from its webhook to the end of its task, on a server that has the mirror.
func BenchmarkTriggers(b *testing.B) {
	eachSize(b, func(b *testing.B, size size) {
		s := newSite(b, size)
		s.serve(b)
		branches := 0
		pullWith := func(line string) int {
			branches++
			branch := fmt.Sprint("topic", branches)
			must(s.repo.Commit(branch, "change", map[string]string{"topic": line + "\n" + branch}))
			return s.openPull(branch, "")
		}
		newPull := func() int { return pullWith("") }
		reviewed := newPull()
		s.await(b, 1, task.KindReview, func() { s.say(reviewed, "agent:review") })

		time := func(name string, kind ledger.Kind, target func() int, trigger func(number int)) {
			repeat(b, name, func(b *testing.B) {
				var number int
				untimed(b, func() { number = target() })
				s.await(b, 1, kind, func() { trigger(number) })
				// Open pull requests are listed for each verdict, so those of earlier rounds would slow the later ones.
				untimed(b, func() {
					for _, n := range []int{number, number + 1} { // an issue's pull request follows it
						if _, found := s.repo.Pull(n); found && n != reviewed && number != reviewed {
							check(s.repo.ClosePull(n))
						}
					}
				})
			})
		}
		same := func() int { return reviewed }
		comment := func(body string) func(int) { return func(number int) { s.say(number, body) } }
		time("review", task.KindReview, newPull, comment("agent:review"))
		time("review again", task.KindReview, same, comment("agent:review"))
		time("describe", task.KindDescribe, newPull, comment("agent:describe"))
		time("opened", task.KindDescribe, newPull, func(number int) { must(s.repo.PullEvent(number, "opened", standin.Author)) })
		described := func() int {
			number := newPull()
			s.await(b, 1, task.KindDescribe, func() { s.say(number, "agent:describe") })
			must(s.repo.Commit(fmt.Sprint("topic", branches), "", map[string]string{"topic": "pushed"}))
			return number
		}
		time("push", task.KindDescribe, described, func(number int) { must(s.repo.PullEvent(number, "synchronize", standin.Author)) })
		faulted := func() int {
			number := pullWith(defect)
			s.await(b, 1, task.KindReview, func() { s.say(number, "agent:review") })
			return number
		}
		reply := func(body string) func(int) {
			return func(number int) {
				must(s.repo.ReplyInThread(s.repo.ReviewComments(number)[0].ID, standin.Author, body))
			}
		}
		time("reply", task.KindAsk, faulted, reply("Why?"))
		time("dismiss", task.KindDismiss, faulted, reply("agent:dismiss"))
		time("ask", task.KindAsk, same, comment("agent:ask Why?"))
		time("waive", task.KindWaive, newPull, comment("agent:waive It is urgent."))
		time("stop", task.KindStop, same, comment("agent:stop"))
		time("help", task.KindHelp, same, comment("agent:help"))
		must(s.repo.Enqueue(reviewed))
		time("merge queue", task.KindQueue, same, func(number int) { must(s.repo.MergeGroupEvent(number, standin.Maintainer)) })

		time("re-run", task.KindReview, same, func(number int) {
			pull, _ := s.repo.Pull(number)
			must(s.repo.Rerun(s.repo.Checks(pull.Head)[0].ID, standin.Maintainer))
		})

		sandboxtest.Require(b)
		newIssue := func() int { return s.repo.OpenIssue("Mark the files", "All of them.", standin.Author) }
		label := func(number int) { must(s.repo.Label(number, standin.Maintainer, "agent:coding")) }
		s.await(b, 1, task.KindCode, func() { label(newIssue()) })
		time("coding", task.KindCode, newIssue, label)
		proposed := func() int {
			issue := newIssue()
			s.await(b, 1, task.KindCode, func() { label(issue) })
			return issue + 1
		}
		time("rework", task.KindCode, proposed, comment("agent:coding Once more."))
		held := func() int {
			issue := s.repo.OpenIssue("Mark the files", "All of them.", standin.Contributor)
			s.await(b, 1, task.KindCode, func() { label(issue) })
			return issue
		}
		time("approve", task.KindApprove, held, func(number int) {
			s.say(number, regexp.MustCompile(`agent:approve \w+`).FindString(s.repo.Comments(number)[0].Body))
		})
		quarantined := func() int {
			issue := s.repo.OpenIssue("Mark the files", leak, standin.Author)
			s.await(b, 1, task.KindCode, func() { label(issue) })
			return issue
		}
		time("release", task.KindRelease, quarantined, func(number int) {
			found := regexp.MustCompile(`(?s)(agent:release \w+).*, hit (\w+)`).FindStringSubmatch(s.repo.Comments(number)[0].Body)
			s.say(number, found[1]+" "+found[2])
		})
	})
}

// BenchmarkAction times a review on a runner that has nothing yet, so it includes the clone.
func BenchmarkAction(b *testing.B) {
	eachSize(b, func(b *testing.B, size size) {
		s, event := newSite(b, size), filepath.Join(b.TempDir(), "event.json")
		job := s.with("GITHUB_EVENT_NAME=issue_comment", "GITHUB_EVENT_PATH="+event, "GITHUB_TOKEN="+s.repo.ActionsToken())
		for b.Loop() {
			var number int
			untimed(b, func() {
				number = s.openPull("change", "")
				check(os.WriteFile(event, must(s.repo.Comment(number, standin.Maintainer, "agent:review")).Payload, 0o600))
			})
			job.with("EVERYLINE_DATA_DIR="+b.TempDir()).run(b, "action")
			check(s.repo.ClosePull(number))
		}
		if len(s.repo.Reviews(1)) == 0 {
			b.Error("no review was posted")
		}
	})
}

// BenchmarkUninstall times the removal of an installation's finished reviews from the ledger.
func BenchmarkUninstall(b *testing.B) {
	for _, n := range []int{40, 400} {
		b.Run(fmt.Sprint(n, " reviews"), func(b *testing.B) {
			eachStore(b, func(b *testing.B, store string) {
				s := newSite(b, tiny)
				pulls := s.openPulls(20)
				s.serve(b, store)
				for b.Loop() {
					untimed(b, func() {
						s.repo.Reinstall()
						for range n / len(pulls) {
							s.await(b, len(pulls), task.KindReview, func() {
								for _, number := range pulls {
									s.say(number, "agent:review --fresh")
								}
							})
						}
					})
					s.await(b, 1, bot.KindUninstall, func() { must(s.repo.DeleteInstallation()) })
				}
			})
		})
	}
}
