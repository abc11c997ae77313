// Package task is the one path that every task takes:
//
//	trigger -> ledger -> lease -> pin the target -> agent -> gate -> effects
//
// The server, the Action and the command line differ only in their world, which supplies the target and receives the effects.
// Every step is recorded before the next begins, so a task can be cut off anywhere and run again: it then repeats no
// finished conversation and no write to GitHub.
package task

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"everyline/agents"
	"everyline/agents/coding"
	"everyline/bot/github"
	"everyline/bot/render"
	"everyline/digest"
	"everyline/executor"
	"everyline/ledger"
)

// Model is the language model that tasks use.
type Model interface {
	agents.Model
	Model() string // its name
}

// Engine runs tasks. It is safe for concurrent use.
type Engine struct {
	Ledger *ledger.Ledger
	Model  Model
	// Fallback, if set, takes a task over when Model fails.
	Fallback  Model
	Exec      executor.Executor
	Environ   []string // for git
	MirrorDir string   // an absolute path
	Endpoints github.Endpoints
	// PublicURL is where this ledger's run pages are served, if anywhere.
	PublicURL string
	App       *github.App // on the server
	Job       *Job        // in GitHub Actions
	Site      coding.Site
	Limits    Limits
	Prices    Prices
	Log       *slog.Logger
	// Backoff is the first pause before something is tried again.
	Backoff time.Duration
	// Progress, if set, is told how far a review has come.
	Progress func(done, total int)
	// Activity, if set, is told of each call that the coding agent has made.
	Activity func(step string)
}

// Limits bound spending, in tokens.
type Limits struct {
	Task  ledger.Tokens
	Daily ledger.Tokens // over all repositories; 0 for none
}

// job is one leased task.
type job struct {
	*Engine
	Model   Model           // the engine's, or its fallback
	life    context.Context // ends when this process is done with the task
	run     *ledger.Run
	request Request
	log     *slog.Logger
	warned  sync.Map     // the model errors that were logged
	refused digest.Cause // why the latest attempt was refused, if it was
	// repair undoes the latest write to GitHub if it came too late. It is nil once that is known not to be so.
	repair func(context.Context) error
}

func (e *Engine) newJob(life context.Context, run *ledger.Run) (*job, error) {
	task := run.Task()
	j := &job{Engine: e, Model: e.Model, life: life, run: run, log: e.Log.With("task", task.ID, "kind", task.Kind, "subject", task.Subject)}
	if e.Fallback != nil && run.Current().Model == e.Fallback.Identity() {
		j.Model = e.Fallback
	}
	if err := json.Unmarshal(task.Request, &j.request); err != nil {
		return j, fmt.Errorf("read the request of task %s: %w", task.ID, err)
	}
	return j, nil
}

func (j *job) id() ledger.TaskID { return j.run.Task().ID }

// pageOf returns the address of a task's page, or nothing.
func (e *Engine) pageOf(id ledger.TaskID) string {
	if e.PublicURL == "" {
		return ""
	}
	return strings.TrimRight(e.PublicURL, "/") + "/runs/" + string(id)
}

// taskLink names a task in Markdown.
func (e *Engine) taskLink(id ledger.TaskID) string { return render.TaskLink(string(id), e.pageOf(id)) }

// until returns a context that also ends, with cause, when signal is closed.
func until(ctx context.Context, signal <-chan struct{}, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	select {
	case <-signal:
		cancel(cause)
	default:
		go func() {
			select {
			case <-signal:
				cancel(cause)
			case <-ctx.Done():
			}
		}()
	}
	return ctx, func() { cancel(nil) }
}

// pause returns the wait after that many failures.
func (e *Engine) pause(failures int) time.Duration {
	return min(e.Backoff<<min(failures, 20), longestPause*e.Backoff)
}

// fingerprint names a value by its content.
func fingerprint[T any](value T) string {
	data, _ := json.Marshal(value) // records hold nothing that could fail
	return render.Fingerprint(string(data))
}

// last returns the latest value that the task recorded under a topic.
func last[T any](topic ledger.Topic[T], events []ledger.Event) (value T, found bool, err error) {
	values, err := topic.In(events)
	if err != nil || len(values) == 0 {
		return value, false, err
	}
	return values[len(values)-1], true, nil
}
