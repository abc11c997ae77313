package task

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"everyline/bot/github"
	"everyline/digest"
	"everyline/ledger"
)

const (
	checkName = "everyline/review"
	// duplicateName is given to a run that was created twice, as a run cannot be deleted.
	duplicateName = "everyline/duplicate"
)

// checkRun is a run of our check, as it was last written.
type checkRun struct {
	ID         github.CheckID    `json:"id"`
	Task       ledger.TaskID     `json:"task"`
	Conclusion github.Conclusion `json:"conclusion,omitempty"`
	Title      string            `json:"title"`
}

// checkRuns holds a commit's runs, oldest first.
var checkRuns = ledger.NewTopic[[]checkRun]("check.runs")

// CheckPull returns the pull request that a run of our check is about, from what a Re-run delivers.
func CheckPull(name, externalID string) (int, bool) {
	text, _, _ := strings.Cut(externalID, "/")
	number, err := strconv.Atoi(text)
	return number, name == checkName && err == nil && number > 0
}

func (w *postingWorld) commitKey(head digest.ObjectID) ledger.Key {
	return ledger.Key(fmt.Sprintf("%s@%s", w.repoScope(w.github.Repo()), head))
}

// withCheck calls change while no other task may touch a commit's check or its standings.
func (w *postingWorld) withCheck(ctx context.Context, head digest.ObjectID, change func() error) error {
	unlock, err := w.run.Lock(ctx, "check/"+w.commitKey(head))
	if err != nil {
		return err
	}
	defer unlock()
	return change()
}

// settleCheck makes a commit's check say what its pull requests have earned. A check belongs to the commit, so it
// passes only while every open pull request on that head does. Own is this task's standing; without one, only
// existing runs are corrected. It is called within withCheck.
func (w *postingWorld) settleCheck(ctx context.Context, head digest.ObjectID, own *standing) error {
	runs, err := w.recallChecks(ctx, head)
	if err != nil || own == nil && len(runs) == 0 {
		return err
	}
	var pulls []github.Pull
	if own == nil || own.Conclusion == github.Success {
		if pulls, err = w.github.OpenPullsAt(ctx, head); err != nil {
			return err
		}
	}
	s, found, err := w.weakest(ctx, pulls, own)
	if err != nil || !found {
		return err
	}
	s.Head = head
	return w.showCheck(ctx, runs, s, own != nil)
}

// showCheck writes a standing to the commit: to the task's own run, to the newest, which is the one that GitHub
// heeds, and to any that would otherwise go on showing a success. A run that another task has open is left to it.
func (w *postingWorld) showCheck(ctx context.Context, runs []checkRun, s standing, own bool) error {
	check := github.Check{Name: checkName, Head: s.Head, Title: s.Title, Summary: s.Summary, Conclusion: s.Conclusion, DetailsURL: w.pageOf(w.id())}
	// Each write has a key of its own: the same words may be due again after others came between.
	key := ledger.Key(fmt.Sprintf("check/%s/%d", s.Head.Short(), len(w.run.Events())))
	if !w.github.IsApp() {
		check.DetailsURL = cmp.Or(s.URL, check.DetailsURL) // a status has no summary to hold the link
		return w.optional(w.write(ctx, key, "commit status", s.Title, func(ctx context.Context) error { return w.github.SetStatus(ctx, check) }))
	}
	before := slices.Clone(runs)
	hasOwn := func() bool { return slices.ContainsFunc(runs, func(r checkRun) bool { return r.Task == w.id() }) }
	barred := false // from changing the newest run
	if own && !hasOwn() {
		created, err := w.createCheck(ctx, check)
		if err != nil {
			return w.optional(err)
		}
		runs = append(runs, created)
	}
	for i, run := range runs {
		mine := run.Task == w.id()
		open := run.Conclusion == github.InProgress
		heeded := i == len(runs)-1 || run.Conclusion == github.Success && s.Conclusion != github.Success
		due := mine && (open || s.Conclusion != github.InProgress) || !mine && !open && heeded && s.Conclusion != github.InProgress
		if !due || run.Conclusion == s.Conclusion && run.Title == s.Title {
			continue
		}
		// Until the write is known to have landed, the run may show either, and the next task must write it again.
		if runs[i].Title = ""; s.Conclusion == github.Success {
			runs[i].Conclusion = github.Success
		}
		if err := checkRuns.Publish(ctx, w.run, w.commitKey(s.Head), runs); err != nil {
			return err
		}
		before = slices.Clone(runs)
		err := w.write(ctx, ledger.Key(fmt.Sprintf("%s/%d", key, run.ID)), "update check", s.Title, func(ctx context.Context) error {
			return overwrite(ctx, w.job, ledger.Key(fmt.Sprintf("check/%s/%d", w.host(), run.ID)), check, func(ctx context.Context, check github.Check, _ *github.Check) error {
				return w.github.UpdateCheck(ctx, run.ID, check)
			})
		})
		switch {
		case err == nil:
			runs[i].Conclusion, runs[i].Title = s.Conclusion, s.Title
		case w.optional(err) != nil:
			return err
		default:
			barred = i == len(runs)-1 && !hasOwn()
		}
	}
	if barred { // as one job of Actions can be from another's. A newer run overrules it.
		created, err := w.createCheck(ctx, check)
		if err != nil {
			return w.optional(err)
		}
		runs = append(runs, created)
	}
	if slices.Equal(before, runs) {
		return nil
	}
	return checkRuns.Publish(ctx, w.run, w.commitKey(s.Head), runs)
}

func (w *postingWorld) createCheck(ctx context.Context, check github.Check) (checkRun, error) {
	// The pull request's number rides along, as the events of a fork's checks do not name it.
	check.ExternalID = fmt.Sprintf("%d/%s", w.number, w.id())
	return create(ctx, w.job, ledger.Effect[checkRun]{
		Key: ledger.Key("check/" + check.Head), Kind: "create check", Detail: check.Title,
		Send: func(ctx context.Context) (checkRun, error) {
			id, err := w.github.CreateCheck(ctx, check)
			return checkRun{id, w.id(), check.Conclusion, check.Title}, err
		},
	}, copies[checkRun]{
		list: func(ctx context.Context) (own []checkRun, err error) {
			runs, err := w.github.Checks(ctx, check.Head, checkName)
			for _, run := range slices.Backward(runs) {
				if run.Ours && run.ExternalID == check.ExternalID {
					own = append(own, checkRun{run.ID, w.id(), run.Conclusion, run.Title})
				}
			}
			return own, err
		},
		id: func(run checkRun) int64 { return int64(run.ID) },
		remove: func(ctx context.Context, run checkRun) error {
			return w.github.UpdateCheck(ctx, run.ID, github.Check{
				Name: duplicateName, Conclusion: github.Cancelled, Title: "Created twice", Summary: "The run that counts is " + checkName + ".",
			})
		},
	})
}
