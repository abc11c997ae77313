package standin

import "everyline/bot/github"

// SetBody has a person replace the text of an issue or a pull request.
func (r *Repo) SetBody(number int, body string) {
	defer r.server.lock()()
	r.issue(number).body = body
}

// Issue returns an issue, or the conversation side of a pull request.
func (r *Repo) Issue(number int) github.Issue {
	defer r.server.lock()()
	found := r.issue(number)
	return github.Issue{Number: number, Title: found.title, Body: found.body, Author: found.author}
}

func editPull(c *call, request struct{ Title, Body *string }) *answer {
	if request.Body != nil {
		if refusal := checkBody(*request.Body, false); refusal != nil {
			return refusal
		}
		c.issue.body = *request.Body
	}
	if request.Title != nil {
		c.issue.title = *request.Title
	}
	return ok(c.repo.wirePull(c.issue, c.issue.shown))
}
