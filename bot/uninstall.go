package bot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"everyline/bot/github"
	"everyline/bot/task"
	"everyline/ledger"
)

// KindUninstall is the task that removes from the ledger what the App did in repositories that it has lost. Its
// request is a github.Departure. Once it is done, it tells every server which mirrors to look at.
const KindUninstall ledger.Kind = "uninstall"

// uninstalls is the subject of all such tasks. They have no tenant, and so outlast what they remove.
const uninstalls ledger.Subject = "uninstall"

const (
	// lagBackoffs is how many back-offs GitHub gets to agree with its own webhook.
	lagBackoffs  = 30
	longestRetry = 30 * time.Minute
)

func (s *Server) submitUninstall(ctx context.Context, d github.Delivery) error {
	request, err := json.Marshal(d.Departure)
	if err == nil {
		_, _, err = s.Engine.Ledger.Submit(ctx, ledger.Spec{
			Key: ledger.Key("delivery/" + d.GUID), Kind: KindUninstall, Lane: ledger.Control, Subject: uninstalls, Request: request,
		})
	}
	return err
}

var (
	errRunning        = errors.New("tasks that are being stopped")
	errStillInstalled = errors.New("GitHub to show the uninstall")
)

// uninstall makes one attempt. The task is never given up: what keeps it from finishing is waited out.
func (s *Server) uninstall(ctx context.Context, run *ledger.Run) {
	log := s.Engine.Log.With("task", run.Task().ID, "kind", KindUninstall)
	var d github.Departure
	err := json.Unmarshal(run.Task().Request, &d)
	if err != nil {
		log.Error("the task cannot be read", "error", err)
		err = run.Finish(ctx, task.Failed)
	} else if err = s.forget(ctx, d, run.Deferrals() == 0); err == nil {
		log.Info("removed the tasks of uninstalled repositories", "installation", d.Installation)
		err = run.Finish(ctx, task.Done)
	} else {
		wait, reason := min(s.Engine.Backoff<<min(run.Deferrals(), 20), longestRetry), err.Error()
		switch {
		case ctx.Err() != nil:
			wait, reason = 0, "its worker shut down"
		case errors.Is(err, errStillInstalled):
			wait = lagBackoffs * s.Engine.Backoff
		case !errors.Is(err, errRunning):
			log.Warn("the task met an error", "error", err)
			reason = "another try after an error"
		}
		err = run.Defer(ctx, time.Now().Add(wait), reason)
	}
	if err != nil {
		log.Warn("the task was left to another worker", "error", err)
	}
}

// forget stops and removes the tasks that a departure concerns. It looks until it finds none, as a task may start
// another just before it ends.
func (s *Server) forget(ctx context.Context, d github.Departure, doubt bool) error {
	for {
		doomed, undecided := s.doomed(ctx, d, doubt)
		if len(doomed) == 0 {
			return undecided
		}
		var ended []ledger.TaskID
		for _, t := range doomed {
			if t.Status.Ended() {
				ended = append(ended, t.ID)
			} else if err := s.Engine.Ledger.Stop(ctx, t.ID, "the App was uninstalled"); err != nil && !errors.Is(err, ledger.ErrNotFound) {
				return err
			}
		}
		if len(ended) < len(doomed) {
			return cmp.Or(undecided, errRunning)
		}
		if err := cmp.Or(s.Engine.Ledger.Remove(ctx, ended...), undecided); err != nil {
			return err
		}
	}
}

// doomed returns the tasks to remove, and an error if there are repositories that it cannot tell about.
//
// A repository can be given back to the same installation, and the webhook can be days late. So GitHub is asked, after
// the tasks are listed: if the repository is gone then, none of them can be a reinstall's. With doubt, an answer that
// contradicts the webhook is not believed yet.
func (s *Server) doomed(ctx context.Context, d github.Departure, doubt bool) (doomed []ledger.Task, undecided error) {
	tasks, err := s.Engine.Ledger.List(ctx, ledger.Filter{Tenant: task.TenantOf(d.Installation)})
	if err != nil || d.Ended {
		return tasks, err
	}
	byRepo := map[string][]ledger.Task{}
	for _, t := range tasks {
		byRepo[t.Repo] = append(byRepo[t.Repo], t)
	}
	for _, key := range slices.Sorted(maps.Keys(byRepo)) {
		repo, err := github.ParseRepo(key)
		if err != nil || len(d.Repos) > 0 && !slices.ContainsFunc(d.Repos, repo.Equal) {
			continue
		}
		switch present, err := s.installationOn(ctx, repo); {
		case err != nil:
			undecided = err
		case present != d.Installation:
			doomed = append(doomed, byRepo[key]...)
		case doubt:
			undecided = cmp.Or(undecided, errStillInstalled)
		default:
			doomed = append(doomed, slices.DeleteFunc(byRepo[key], func(t ledger.Task) bool { return !t.Created.Before(d.NotBefore) })...)
		}
	}
	return doomed, undecided
}

// installationOn returns 0 for a repository that the App is not installed on.
func (s *Server) installationOn(ctx context.Context, repo github.Repo) (github.InstallationID, error) {
	installation, err := s.Engine.App.Installation(ctx, repo)
	if github.IsNotFound(err) {
		return 0, nil
	}
	return installation, err
}
