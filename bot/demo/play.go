package demo

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"everyline/bot/github/standin"
	"everyline/ledger"
)

// plumbing is the markup that GitHub would not show, and the addresses that outlive the demo by no time at all.
var plumbing = regexp.MustCompile(`\n*<!-- everyline:.*? -->|</?(?:sub|summary)>|<details>|\n*</details>|\[(.*?)\]\(http://127\.0\.0\.1:[^)]*\)`)

// stage is where the story is played, and who watches.
type stage struct {
	repo *standin.Repo
	book *ledger.Ledger
	show func(heading, text string)
}

func (s stage) posted(heading, body string) { s.show(heading, plumbing.ReplaceAllString(body, "$1")) }

// Play asks the server for two reviews and for code, and shows what it posts.
func Play(ctx context.Context, hub *standin.Server, book *ledger.Ledger, show func(heading, text string)) error {
	repo, number, err := openSample(hub)
	if err != nil {
		return err
	}
	s := stage{repo, book, show}
	if err := s.review(ctx, number); err != nil {
		return err
	}
	return s.code(ctx)
}

// review asks twice. The second time, GitHub counts files that git lacks.
func (s stage) review(ctx context.Context, number int) error {
	repo, book, show, posted := s.repo, s.book, s.show, s.posted
	reviews, comments := 0, 0
	request := func(heading string) error {
		show(heading, "")
		if _, err := repo.Comment(number, standin.Maintainer, "agent:review"); err != nil {
			return err
		}
		if err := idle(ctx, book); err != nil {
			return err
		}
		for _, review := range repo.Reviews(number)[reviews:] {
			posted("The review:", review.Body)
			for _, comment := range repo.ReviewComments(number) {
				if comment.Review == review.ID {
					posted(fmt.Sprintf("Inline, on %s:%d:", comment.Path, comment.Line), comment.Body)
				}
			}
		}
		for _, comment := range repo.Comments(number)[comments:] {
			if comment.Author == standin.Bot {
				posted("No review. This comment instead:", comment.Body)
			}
		}
		reviews, comments = len(repo.Reviews(number)), len(repo.Comments(number))
		if checks := repo.Checks(repo.Tip("shops")); len(checks) > 0 {
			check := checks[len(checks)-1]
			show("The check "+check.Name+":", fmt.Sprintf("%s (%s)", check.Conclusion, check.Title))
		}
		return nil
	}

	if err := request("1. A maintainer comments agent:review on a pull request."); err != nil {
		return err
	}
	if reviews == 0 {
		return errors.New("no review was posted; the comment above says why")
	}
	if err := repo.SetFaults(standin.Faults{PhantomFiles: 3}); err != nil {
		return err
	}
	return request("2. The same request, but now GitHub counts three files that git does not have.")
}

// idle waits until the server has finished every task.
func idle(ctx context.Context, book *ledger.Ledger) error {
	for {
		if tasks, err := book.List(ctx, ledger.Filter{Unfinished: true, Limit: 1}); err != nil || len(tasks) == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}
