package bot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"everyline/bot/clock"
	"everyline/bot/github"
	"everyline/executor/gitrepo"
	"everyline/ledger"
)

// DefaultMirrorCap is the default of Server.MirrorCap.
const DefaultMirrorCap = 10 << 30

const (
	// restBackoffs is the least time between two looks at the disk, in back-offs.
	restBackoffs = 30
	// clockSkew is how far out of order the tasks of different servers may be listed.
	clockSkew = time.Hour
)

// janitor looks after one server's mirrors. Servers share no disk, so each reads the uninstall tasks for itself.
type janitor struct {
	*Server
	settled ledger.TaskID          // this uninstall and all before it are dealt with
	applied map[ledger.TaskID]bool // later ones that are
}

// keepDisk removes and prunes mirrors at once, then after tasks and in rounds, until ctx ends.
func (s *Server) keepDisk(ctx context.Context) {
	j := janitor{Server: s, applied: map[ledger.TaskID]bool{}}
	for {
		j.look(ctx)
		round := time.After(s.interval())
		if clock.Sleep(ctx, restBackoffs*s.Engine.Backoff) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-round:
		case <-s.worked:
		}
	}
}

func (j *janitor) look(ctx context.Context) {
	log := j.Engine.Log
	if err := j.followUninstalls(ctx); err != nil && ctx.Err() == nil {
		log.Warn("the mirrors of uninstalled repositories could not be removed; the next round tries again", "error", err)
	}
	pruned, err := j.Engine.Mirrors().Prune(ctx, cmp.Or(j.MirrorCap, DefaultMirrorCap))
	if ctx.Err() != nil {
		return
	}
	if err := errors.Join(err, j.Engine.SweepSites()); err != nil {
		log.Warn("not every mirror could be pruned", "error", err)
	}
	for _, name := range pruned.Removed {
		log.Info("removed a mirror that was idle or over the cap", "mirror", name)
	}
	j.metrics.mirrorBytes.Set(float64(pruned.Bytes))
}

// followUninstalls applies the uninstall tasks that are done, and that this server has not applied since it started.
func (j *janitor) followUninstalls(ctx context.Context) error {
	tasks, err := j.Engine.Ledger.List(ctx, ledger.Filter{Subject: uninstalls, After: j.settled})
	errs, unbroken := []error{err}, true
	for _, t := range slices.Backward(tasks) {
		if t.Status == ledger.Done && !j.applied[t.ID] {
			err := j.apply(ctx, t)
			if j.applied[t.ID] = err == nil; errors.Is(err, gitrepo.ErrInUse) {
				j.nudge()
			} else {
				errs = append(errs, err)
			}
		}
		if unbroken = unbroken && j.applied[t.ID] && time.Since(t.Created) > clockSkew; unbroken {
			j.settled = t.ID
		}
	}
	maps.DeleteFunc(j.applied, func(id ledger.TaskID, _ bool) bool { return id <= j.settled })
	return errors.Join(errs...)
}

// apply removes the mirrors that an uninstall concerns, but for those that the App has been given again.
func (j *janitor) apply(ctx context.Context, t ledger.Task) error {
	if time.Since(t.Updated) > gitrepo.MirrorLife {
		return nil // its mirrors have been idle for long enough to be pruned
	}
	var d github.Departure
	if err := json.Unmarshal(t.Request, &d); err != nil {
		return err
	}
	var errs []error
	for _, repo := range j.Engine.Mirrored() {
		if concerned := slices.ContainsFunc(d.Repos, repo.Equal) || len(d.Repos) == 0 && d.Account.Equal(github.Login(repo.Owner)); !concerned {
			continue
		}
		present, err := j.installationOn(ctx, repo)
		if err == nil && (present == 0 || d.Ended && present == d.Installation) {
			if err = j.Engine.MirrorOf(repo).Remove(); err == nil {
				j.Engine.Log.Info("removed the mirror of an uninstalled repository", "repository", repo)
			}
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
