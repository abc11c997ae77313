package task

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"everyline/bot/github"
	"everyline/ledger"
)

// Fate is what has become of a candidate for an issue since it was sealed.
type Fate struct {
	Delivered  bool
	Superseded bool
	// Successor is the task that made the latest candidate, if this one is superseded by any.
	Successor ledger.TaskID
}

// Fate reads the record by which an approval of a live candidate would be judged. A checkout's candidate has none.
func (e *Engine) Fate(ctx context.Context, c Candidate) (Fate, error) {
	state, found, err := lines.LatestIn(ctx, e.Ledger, ledger.Live, ledger.Key(c.Assignment.Line))
	if !found || err != nil || state.Latest == c.ID {
		return Fate{Delivered: state.Delivered}, err
	}
	latest, _, err := Candidates.LatestIn(ctx, e.Ledger, ledger.Live, candidateKey(c.Assignment.Line, state.Latest))
	return Fate{Superseded: true, Successor: latest.Task}, err
}

// Seed returns the candidate whose changes an assignment starts from, as it stands now. It is zero if there is none.
func (e *Engine) Seed(ctx context.Context, a Assignment) (c Candidate, err error) {
	if a.Seeded {
		c, _, err = Candidates.LatestIn(ctx, e.Ledger, ledger.Live, candidateKey(a.Line, a.Parent))
	}
	return c, err
}

// ContentsIn returns the event that holds a candidate's contents, or their gap. A log can hold those of several.
func (c Candidate) ContentsIn(events []ledger.Event) (ledger.Event, bool) {
	for _, e := range slices.Backward(events) {
		if e.Type == CandidateContents.Name() && e.Key == candidateKey(c.Assignment.Line, c.ID) {
			return e, true
		}
	}
	return ledger.Event{}, false
}

// Posting returns what an effect's receipt says of where it can be seen. Only a comment has an id.
func Posting(e ledger.EffectState) (comment github.CommentID, url string) {
	var p posted
	if json.Unmarshal(e.Receipt, &p.URL) != nil {
		_ = json.Unmarshal(e.Receipt, &p) // other receipts name no place
	}
	return p.ID, p.URL
}

// InstallationOf is the inverse of TenantOf. It returns 0 for a task that was not the App's.
func InstallationOf(tenant ledger.Tenant) github.InstallationID {
	_, number, _ := strings.Cut(string(tenant), "/")
	id, _ := strconv.ParseInt(number, 10, 64)
	if TenantOf(github.InstallationID(id)) != tenant {
		return 0
	}
	return github.InstallationID(id)
}
