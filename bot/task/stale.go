package task

import (
	"context"
	"fmt"
	"slices"

	"everyline/bot/github"
	"everyline/ledger"
)

// rulings holds, under a pull request's scope, the range of its latest review that was to be an approval or a
// request for changes. Most pull requests have none, and so cost no request here.
var rulings = ledger.NewTopic[standing]("review.ruling")

// dismissStale withdraws our approvals and requests for changes that no longer hold. GitHub counts them until
// someone does: an approval would outlive its range, and a request for changes its findings.
func (w *postingWorld) dismissStale(ctx context.Context) error {
	ruling, found, err := w.recallRuling(ctx)
	if err != nil || !found {
		return err
	}
	// The reviews are listed first, so that none is newer than what it is held against.
	own, err := w.ownReviews(ctx)
	if err != nil {
		return w.optional(err)
	}
	pull, err := w.current(ctx)
	if err != nil || !pull.Open {
		return err
	}
	sameBase, err := w.sameBase(ctx, ruling, pull)
	if err != nil {
		return err
	}
	s, err := w.standingOf(ctx, pull)
	// A review after the one that the standing comes from is about to get a standing of its own.
	settled := slices.IndexFunc(own, func(r ownReview) bool { return r.URL == s.URL })
	for i, review := range own {
		var why string
		switch approves := review.State == github.StateApproved; {
		case approves && (review.Commit != pull.Head || !sameBase):
			why = "The pull request's head or base is no longer the one that was approved."
		case approves && s.Conclusion == github.Failure && i < settled:
			why = "A later review requests changes."
		case review.State == github.StateChangesRequested && s.Conclusion == github.Success && (s.Waived || i <= settled):
			why = s.Title + "."
		}
		if err == nil && why != "" {
			err = w.optional(w.write(ctx, ledger.Key(fmt.Sprintf("review/dismiss/%d", review.ID)), "dismiss review", review.URL,
				func(ctx context.Context) error { return w.github.DismissReview(ctx, w.number, review.ID, why) }))
		}
	}
	return err
}
