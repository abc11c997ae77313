package coding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"everyline/agents"
	"everyline/digest"
	"everyline/executor/snapshot"
	"everyline/prompts"
)

const (
	// A changed workspace is saved after a check, before a revert, and otherwise this often.
	saveTurns = 10
	// diskReserve is what must be left for a run to go on, so that its end can still be measured.
	diskReserve = 256 << 20
)

// Request is one run of the agent.
type Request struct {
	Goal Goal
	// Parent, if set, is what the run descends from. Seed is the changes that it starts with, on this base.
	Parent *Result
	Seed   snapshot.Candidate
	// Earlier are the turns of a run that was cut off, up to the one that left Seed.
	Earlier []Turn
	Journal Journal
}

// Turn is one exchange with the model, and what it did to the workspace.
type Turn struct {
	Number   int                    `json:"number"` // from 1; a resumed run repeats those that it lost
	Exchange agents.Exchange        `json:"exchange"`
	Leaves   digest.ObjectID        `json:"leaves"` // the tree after it
	Causes   map[digest.Path]string `json:"causes,omitempty"`
	Checks   []Check                `json:"checks,omitempty"`
	Seconds  float64                `json:"seconds"`
}

// Journal keeps a run's progress. An error of its that is a *digest.Refusal pauses the run, which is then sealed.
type Journal interface {
	Turn(context.Context, Turn) error
	// Save keeps a state of the workspace, with its contents.
	Save(ctx context.Context, c snapshot.Candidate, reason string) error
}

type run struct {
	*bench
	Request
	window agents.Window

	now   snapshot.Measurement // at the last look
	doing string               // since then
	seen  *agents.Source       // of now, if a tool has needed it

	turns   []Turn
	turn    Turn // the one in progress
	began   time.Time
	settled snapshot.Candidate // after the last whole turn
	saved   digest.ObjectID
	unsaved int // turns
}

// Run has the agent work towards a goal. A failure of the model, a limit, or the end of ctx for a cause that is a
// *digest.Refusal, gives an incomplete result. After any other error the run can be resumed from its journal.
func (p *Project) Run(ctx context.Context, model agents.Model, request Request) (Result, error) {
	if p.Runs.Acquire(ctx, 1) != nil {
		return Result{}, context.Cause(ctx)
	}
	defer p.Runs.Release(1)
	b, err := p.open(ctx, request.Seed)
	if err != nil {
		return Result{}, err
	}
	defer b.close(ctx)
	r := &run{bench: b, Request: request, window: agents.NewWindow(model.Window()), turns: slices.Clone(request.Earlier), began: time.Now()}
	if r.now, err = b.measure(ctx); err != nil {
		return Result{}, err
	}
	r.settled, r.saved = r.now.Candidate, r.now.Candidate.Target()

	var result Result
	result.Draft, err = r.converse(ctx, model)
	winding := context.WithoutCancel(ctx)
	if result.Failure, _ = agents.Explain(cmp.Or(context.Cause(ctx), err)); result.Failure == nil && err != nil {
		return Result{}, errors.Join(err, r.save(winding, r.settled, "before a pause"))
	}
	if result.Failure != nil {
		result.After, ctx = r.doing, winding
	}
	if err := r.seal(winding, &result); err != nil {
		return Result{}, err
	}
	// The checks can take long, and the work must not be lost to a crash among them.
	if result.Failure == nil && len(p.Settings.Coding.Checks) > 0 {
		if err := r.save(ctx, result.Snapshot, "sealed"); err != nil && !isRefusal(err) {
			return Result{}, err
		}
	}
	return r.conclude(ctx, result)
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*digest.Refusal](err)
	return ok
}

// Abandon returns the incomplete result of a run that will not be resumed. It needs no sandbox.
func (p *Project) Abandon(ctx context.Context, request Request, why *digest.Refusal) (Result, error) {
	r := &run{bench: &bench{Project: p}, Request: request, turns: request.Earlier}
	return r.conclude(ctx, Result{Snapshot: request.Seed, Failure: why})
}

func (r *run) converse(ctx context.Context, model agents.Model) (agents.Draft, error) {
	settings := r.Settings.Coding
	session := &agents.Session{Turns: int(cmp.Or(settings.Turns, math.MaxInt32)), Observe: r.observe}
	left := time.Duration(settings.Minutes) * time.Minute
	for _, turn := range r.Earlier {
		session.Earlier, left = append(session.Earlier, turn.Exchange), left-time.Duration(turn.Seconds*float64(time.Second))
	}
	if settings.Minutes > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, left, outOf("time", "coding.minutes"))
		defer cancel()
	}
	prompt, err := r.prompt(ctx)
	if err = cmp.Or(err, r.checkDisk()); err != nil {
		return agents.Draft{}, err
	}
	c := agents.Conversation[agents.Draft]{
		Label: "code", System: prompts.Code + "\n" + prompts.Description, Prompt: prompt,
		Tools: r.tools(), Submit: agents.SubmitDescription, Object: r.object, Session: session,
	}
	draft, err := agents.Work(ctx, model, c)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	if len(r.turns) > session.Turns && (err == nil || errors.Is(err, agents.ErrNoSubmission)) && r.denied(session.Turns) {
		err = outOf("turns", "coding.turns")
	}
	return draft, err
}

// denied reports whether the agent asked for a tool after its last turn.
func (r *run) denied(allowed int) bool {
	return slices.ContainsFunc(r.turns[allowed:], func(t Turn) bool {
		calls := t.Exchange[0].Calls
		return len(calls) > 0 && !strings.HasPrefix(calls[0].Name, "submit_")
	})
}

func outOf(what, setting string) *digest.Refusal {
	return &digest.Refusal{Cause: digest.CauseLimit, Message: "the agent ran out of " + what, Remedy: "Narrow the task, or raise " + setting + "."}
}

// look measures the workspace, and lays whatever has changed to what was being done.
func (r *run) look(ctx context.Context) error {
	next, err := r.measure(ctx)
	if err != nil {
		return err
	}
	if next.Candidate.Target() != r.now.Candidate.Target() {
		r.seen = nil
	}
	before := map[digest.Path]snapshot.File{}
	for _, change := range r.now.Candidate.Changes() {
		before[change.Path] = change.New
	}
	if r.turn.Causes == nil {
		r.turn.Causes = map[digest.Path]string{}
	}
	for _, change := range next.Candidate.Changes() {
		if was, changed := before[change.Path]; !changed || was != change.New {
			r.turn.Causes[change.Path] = agents.Clip(r.Secrets.Hide(r.doing), 200)
		}
	}
	r.now = next
	return nil
}

func (r *run) source(ctx context.Context) (_ *agents.Source, err error) {
	doing := r.doing
	r.doing = "a background process"
	if err, r.doing = r.look(ctx), doing; err == nil && r.seen == nil {
		r.seen, err = r.Source(ctx, r.now.Candidate)
	}
	return r.seen, err
}

// object holds a draft against the workspace as it is.
func (r *run) object(ctx context.Context, draft agents.Draft) (string, error) {
	source, err := r.source(ctx)
	if err != nil || r.now.Candidate.Empty() {
		return "", err
	}
	_, faults, err := source.Account(ctx, draft)
	checks := r.latest(r.checks(), r.now.Candidate)
	for _, command := range r.Settings.Coding.Checks {
		if !slices.ContainsFunc(checks, func(c Check) bool { return c.Command == command && !c.Stale }) {
			faults += fmt.Sprintf("\n- Call run_check with %q; it has not run on the files as they are.", command)
		}
	}
	return strings.TrimSpace(faults), err
}

func (r *run) checks() (all []Check) {
	for _, turn := range append(slices.Clip(r.turns), r.turn) {
		all = append(all, turn.Checks...)
	}
	return all
}

func (r *run) observe(ctx context.Context, exchange agents.Exchange) error {
	turn := r.turn
	turn.Number, turn.Exchange, turn.Leaves, turn.Seconds = len(r.turns)+1, exchange, r.now.Candidate.Target(), time.Since(r.began).Seconds()
	r.turns, r.turn, r.began, r.settled = append(r.turns, turn), Turn{}, time.Now(), r.now.Candidate
	if err := r.Journal.Turn(ctx, turn); err != nil {
		return err
	}
	if r.unsaved++; r.unsaved >= saveTurns || len(turn.Checks) > 0 {
		if err := r.save(ctx, r.settled, fmt.Sprintf("after turn %d", turn.Number)); err != nil {
			return err
		}
	}
	return r.checkDisk()
}

// checkDisk pauses the run while its end can still be measured.
func (r *run) checkDisk() error {
	if disk, err := r.box.Disk(); err == nil && disk.Left < min(diskReserve, (disk.Used+disk.Left)/10) {
		return &digest.Refusal{Cause: digest.CauseLimit, Message: "it was paused before the disk ran out", Remedy: "Narrow the task, free some space, or raise EVERYLINE_SANDBOX_DISK."}
	}
	return nil
}

func (r *run) save(ctx context.Context, c snapshot.Candidate, reason string) error {
	if r.unsaved = 0; c.Target() == r.saved {
		return nil
	}
	err := r.Journal.Save(ctx, c, reason)
	if err == nil {
		r.saved = c.Target()
	}
	return err
}

// seal ends every process, and only then takes the measurement that counts.
func (r *run) seal(ctx context.Context, result *Result) (err error) {
	if result.Settlement, err = r.box.Seal(ctx); err != nil {
		return err
	}
	if result.Failure == nil {
		r.doing = "a background process"
		result.Failure, _ = agents.Explain(r.explain(r.box.Err()))
	}
	if err := r.look(ctx); err != nil {
		return err
	}
	result.Snapshot, result.Excluded, result.Findings, result.Evidence = r.now.Candidate, r.now.Excluded, r.now.Findings, r.now.Evidence
	if result.Failure == nil && !r.now.Complete() {
		result.Failure = &digest.Refusal{Cause: digest.CauseLimit, Message: "not all of the change could be taken", Remedy: "See what was left out, and narrow the task."}
	}
	return nil
}

func (r *run) conclude(ctx context.Context, result Result) (Result, error) {
	causes, parent := map[digest.Path]string{}, cmp.Or(r.Parent, &Result{})
	if parent.ID != "" {
		result.Parents = []snapshot.ID{parent.ID}
	}
	for _, change := range parent.Changes {
		causes[change.Path] = change.Cause
	}
	for _, turn := range append(slices.Clip(r.turns), r.turn) {
		maps.Copy(causes, turn.Causes)
	}
	result.Checks = r.checks()
	examined := result
	err := r.examine(ctx, &examined, causes, parent.Environment)
	if stopped, _ := agents.Explain(cmp.Or(context.Cause(ctx), err)); err != nil && stopped != nil && result.Failure == nil {
		result.Failure, result.After = stopped, "the repository's checks"
		return r.conclude(context.WithoutCancel(ctx), result)
	}
	return examined, err
}
