package github

import (
	"context"
	"errors"
	"fmt"
	"time"

	gh "github.com/google/go-github/v62/github"
)

// RedeliveryWindow is how long GitHub can send a delivery again.
const RedeliveryWindow = 3 * 24 * time.Hour

// AttemptID names one attempt at a delivery.
type AttemptID int64

// Attempt is GitHub's record of sending a webhook once.
type Attempt struct {
	ID         AttemptID
	GUID       string // the same for all attempts at one delivery
	At         time.Time
	Redelivery bool
	Accepted   bool // it was answered with a 2xx
}

// Attempts returns the App's attempts since a time, newest first, and reports whether the limit left none out. It
// lists them all, because GitHub's filter for failures misses those that got no answer.
func (a *App) Attempts(ctx context.Context, since time.Time, limit int) (attempts []Attempt, all bool, err error) {
	for options := (gh.ListCursorOptions{PerPage: pageSize}); len(attempts) < limit; {
		page, response, err := a.api().Apps.ListHookDeliveries(ctx, &options)
		if err != nil {
			return nil, false, failed("list the App's deliveries", err)
		}
		for _, d := range page {
			if d.GetDeliveredAt().Before(since) {
				return attempts, true, nil
			}
			attempts = append(attempts, Attempt{
				ID: AttemptID(d.GetID()), GUID: d.GetGUID(), At: d.GetDeliveredAt().Time,
				Redelivery: d.GetRedelivery(), Accepted: d.GetStatusCode()/100 == 2,
			})
		}
		if options.Cursor = response.Cursor; options.Cursor == "" || len(page) == 0 {
			return attempts, true, nil
		}
	}
	return attempts, false, nil
}

// Redeliver asks GitHub to send a delivery again. It does so later.
func (a *App) Redeliver(ctx context.Context, id AttemptID) error {
	_, _, err := a.api().Apps.RedeliverHookDelivery(ctx, int64(id))
	if _, accepted := errors.AsType[*gh.AcceptedError](err); accepted {
		return nil
	}
	return failed(fmt.Sprint("redeliver ", id), err)
}
