package task

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"time"

	"everyline/agents/report"
	"everyline/agents/review"
	"everyline/bot/github"
	"everyline/bot/render/markdown"
	"everyline/digest"
	"everyline/ledger"
)

// A runner forgets its ledger. So what a job posts carries, in markers, what the next must know; and where the ledger
// knows nothing, those markers are read back from the items that this account wrote.
const memoMarker markdown.Kind = "memo"

// memo is one remembered value. Of several about one thing, the latest stands.
type memo struct {
	At       time.Time       `json:"at"`
	Head     digest.ObjectID `json:"head,omitempty"` // of the review that the finding is from
	Finding  *report.Finding `json:"finding,omitempty"`
	Standing *standing       `json:"standing,omitempty"`
	Ruling   *standing       `json:"ruling,omitempty"`
}

// remember returns the markers to append to a text, each after a blank line. Outside a job there are none.
func (j *job) remember(memos ...memo) (markers string) {
	if j.Job == nil {
		return ""
	}
	for _, m := range memos {
		m.At = j.run.Task().Created
		data, _ := json.Marshal(m)
		markers += "\n\n" + markdown.Marker(memoMarker, base64.RawStdEncoding.EncodeToString(data))
	}
	return markers
}

func findingMemos(head digest.ObjectID, findings ...report.Finding) []memo {
	const mostBody = 4_000
	var memos []memo
	for _, f := range findings {
		if f.Body, f.Suggestion = f.Body[:min(len(f.Body), mostBody)], ""; f.ID != "" {
			memos = append(memos, memo{Head: head, Finding: &f})
		}
	}
	return memos
}

// memosIn returns the memos of some texts, latest first.
func memosIn(texts []string) []memo {
	var memos []memo
	for _, text := range slices.Backward(texts) {
		for _, value := range markdown.Markers(text, memoMarker) {
			var m memo
			if data, err := base64.RawStdEncoding.DecodeString(value); err == nil && json.Unmarshal(data, &m) == nil {
				memos = append(memos, m)
			}
		}
	}
	slices.SortStableFunc(memos, func(a, b memo) int { return b.At.Compare(a.At) })
	return memos
}

// memos returns what our reviews, comments and replies on the pull request remember.
func (w *pullWorld) memos(ctx context.Context) ([]memo, error) {
	reviews, err := w.github.Reviews(ctx, w.number)
	if err != nil || len(reviews) == 0 {
		return nil, err
	}
	self, err := w.github.Self(ctx)
	if err != nil {
		return nil, err
	}
	var texts []string
	for _, r := range reviews {
		if r.Author.Equal(self) && !r.Pending {
			texts = append(texts, r.Body)
		}
	}
	for _, b := range []board{{w.github, w.number, 0}, {w.github, w.number, 1}} {
		comments, err := b.list(ctx)
		if err != nil {
			return nil, err
		}
		for _, c := range comments {
			if c.Author.Equal(self) {
				texts = append(texts, c.Body)
			}
		}
	}
	return memosIn(texts), nil
}

// recallPast returns the pull request's findings so far.
func (w *pullWorld) recallPast(ctx context.Context) (review.Past, error) {
	past, found, err := pasts.Latest(ctx, w.run, ledger.Key(w.scope()))
	if found || err != nil || w.Job == nil {
		return past, err
	}
	memos, err := w.memos(ctx)
	for _, m := range memos {
		if m.Finding == nil {
			continue
		}
		if past.Head == "" {
			past.Head = m.Head
		}
		if !slices.ContainsFunc(past.Findings, func(f report.Finding) bool { return f.ID == m.Finding.ID }) {
			past.Findings = append(past.Findings, *m.Finding)
		}
	}
	return past, err
}

// recallRuling returns the range of the latest approval or request for changes.
func (w *pullWorld) recallRuling(ctx context.Context) (standing, bool, error) {
	ruling, found, err := rulings.Latest(ctx, w.run, ledger.Key(w.scope()))
	if found || err != nil || w.Job == nil {
		return ruling, found, err
	}
	memos, err := w.memos(ctx)
	if at := slices.IndexFunc(memos, func(m memo) bool { return m.Ruling != nil }); at >= 0 {
		return *memos[at].Ruling, true, nil
	}
	return ruling, false, err
}

// recallStanding returns what a pull request has earned at a head.
func (w *postingWorld) recallStanding(ctx context.Context, number int, head digest.ObjectID) (standing, bool, error) {
	s, found, err := standings.Latest(ctx, w.run, w.standingKey(number, head))
	if found || err != nil || w.Job == nil || head == "" {
		return s, found, err
	}
	runs, err := w.ownChecks(ctx, head)
	var texts []string
	for _, run := range runs {
		texts = append(texts, run.Summary)
	}
	for _, m := range memosIn(texts) {
		if m.Standing != nil && m.Standing.Pull == number && m.Standing.Head == head && !m.Standing.Asked.Before(s.Asked) {
			s, found = *m.Standing, true
		}
	}
	return s, found, err
}

// recallChecks returns the runs of our check on a commit, oldest first.
func (w *postingWorld) recallChecks(ctx context.Context, head digest.ObjectID) ([]checkRun, error) {
	known, _, err := checkRuns.Latest(ctx, w.run, w.commitKey(head))
	if err != nil || !w.forgetful() {
		return known, err
	}
	runs, err := w.ownChecks(ctx, head)
	for _, run := range runs {
		if !slices.ContainsFunc(known, func(r checkRun) bool { return r.ID == run.ID }) {
			known = append(known, checkRun{ID: run.ID, Conclusion: run.Conclusion, Title: run.Title})
		}
	}
	slices.SortFunc(known, func(a, b checkRun) int { return int(a.ID - b.ID) })
	return known, err
}

func (w *postingWorld) ownChecks(ctx context.Context, head digest.ObjectID) ([]github.CheckRun, error) {
	runs, err := w.github.Checks(ctx, head, checkName)
	return slices.DeleteFunc(runs, func(run github.CheckRun) bool {
		_, ours := CheckPull(run.Name, run.ExternalID)
		return !run.Ours || !ours
	}), w.optional(err)
}
