package demo

import (
	"context"
	"errors"
	"fmt"

	"everyline/bot/github/standin"
	"everyline/executor/sandbox"
)

// code labels an issue and shows the pull request that comes of it, if this machine can run the sandbox.
func (s stage) code(ctx context.Context) error {
	err := sandbox.Probe(ctx)
	if unavailable, ok := errors.AsType[*sandbox.UnavailableError](err); ok {
		s.show("3. Coding is left out, as the sandbox cannot start here.", unavailable.Cause+" "+unavailable.Remedy)
		return nil
	}
	if err := errors.Join(err, s.repo.SetFaults(standin.Faults{})); err != nil {
		return err
	}
	const title, body = "The order export breaks on commas", `An order named "Nuts, salted" comes out as three columns.`
	s.show("3. A maintainer labels an issue agent:coding. The agent's commands really run, in a sandbox.", title+"\n"+body)
	issue := s.repo.OpenIssue(title, body, standin.Author)
	if _, err := s.repo.Label(issue, standin.Maintainer, "agent:coding"); err != nil {
		return err
	}
	if err := idle(ctx, s.book); err != nil {
		return err
	}
	if pull, opened := s.repo.Pull(issue + 1); opened {
		s.posted(fmt.Sprintf("The pull request: %s", pull.Title), pull.Body)
		return nil
	}
	for _, comment := range s.repo.Comments(issue) {
		s.posted("No pull request. The status comment:", comment.Body)
	}
	return nil
}
