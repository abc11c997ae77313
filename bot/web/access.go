package web

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"everyline/bot/github"
	"everyline/bot/task"
	"everyline/ledger"
)

// mostChecks is how many repositories one request asks GitHub about at once.
const mostChecks = 8

// visitor is who a request comes from. On loopback it is the machine's user, who has no login.
type visitor struct {
	Login github.Login     `json:"login"`
	Token github.UserToken `json:"token"`
}

func (v visitor) signedIn() bool { return v.Login != "" }

// home is all that decides who may read a task.
type home struct {
	repo   string
	tenant ledger.Tenant
}

func homeOf(t ledger.Task) home { return home{t.Repo, t.Tenant} }

// guard decides who sees what. Its methods refuse with a *problem.
type guard interface {
	identify(r *http.Request) (visitor, error)
	mayRead(ctx context.Context, v visitor, h home) (bool, error)
}

// task returns a task that the visitor may read. Any other does not exist.
func (v visit) task(id ledger.TaskID) (ledger.Task, error) {
	t, err := v.engine.Ledger.Task(v.ctx(), id)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && !v.mayRead(t) {
		return ledger.Task{}, errNotFound
	}
	return t, err
}

func (v visit) mayRead(t ledger.Task) bool { return len(v.readable([]ledger.Task{t})) > 0 }

// readable returns those of some tasks that the visitor may read. It takes a check that fails for a no, as any other
// answer would say that the task exists.
func (v visit) readable(tasks []ledger.Task) []ledger.Task {
	var checks errgroup.Group
	checks.SetLimit(mostChecks)
	for _, t := range tasks {
		h, allowed := homeOf(t), new(bool)
		if v.admitted[h] != nil {
			continue
		}
		v.admitted[h] = allowed
		checks.Go(func() (err error) {
			*allowed, err = v.guard.mayRead(v.ctx(), v.visitor, h)
			return err
		})
	}
	if err := checks.Wait(); err != nil && v.ctx().Err() == nil {
		v.engine.Log.Warn("a visitor was turned away", "error", err)
	}
	return slices.DeleteFunc(slices.Clone(tasks), func(t ledger.Task) bool { return !*v.admitted[homeOf(t)] })
}

// readableEffects leaves out the effects of tasks that the visitor may not read, and is discreet about the others.
func (v visit) readableEffects(effects []ledger.EffectState) ([]ledger.EffectState, error) {
	var readable []ledger.EffectState
	wording := map[ledger.TaskID]func(string) string{}
	for _, e := range effects {
		word, asked := wording[e.Task]
		if !asked {
			if t, err := v.task(e.Task); err == nil {
				word = v.discreet(t)
			} else if !errors.Is(err, errNotFound) {
				return nil, err
			}
			wording[e.Task] = word
		}
		if word != nil {
			if e.Detail, e.Error = word(e.Detail), word(e.Error); word(string(e.Receipt)) != string(e.Receipt) {
				e.Receipt = nil
			}
			readable = append(readable, e)
		}
	}
	return readable, nil
}

// discreet returns what takes out of a task's effects and errors the place where it was asked for, if that is in
// another repository. That one may be private, whoever can read this one.
func (v visit) discreet(t ledger.Task) func(string) string {
	var request task.Request
	if !v.signedIn() || json.Unmarshal(t.Request, &request) != nil || request.Origin == nil || request.Origin.Issue.Repo.Key() == t.Repo {
		return func(text string) string { return text }
	}
	name := regexp.MustCompile(`(?i)[\w-]*` + regexp.QuoteMeta(request.Origin.Issue.Repo.Key()) + `[\w.-]*(#\d+)?`)
	return func(text string) string {
		return name.ReplaceAllStringFunc(text, func(found string) string {
			if repo, _, _ := strings.Cut(found, "#"); strings.EqualFold(repo, t.Repo) {
				return found // this one's name can hold the other's
			}
			return "another repository"
		})
	}
}
