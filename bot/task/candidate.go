package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"everyline/agents"
	"everyline/agents/coding"
	"everyline/agents/report"
	"everyline/bot/github"
	"everyline/digest"
	"everyline/executor/gitrepo"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

// Assignment is what a coding task was given, fixed to commits and to the words as they stood.
type Assignment struct {
	Goal coding.Goal     `json:"goal"`
	Base digest.ObjectID `json:"base"`
	coding.Pins
	// Parent is the candidate that it descends from, if any. With Seeded, it starts from that one's changes.
	Parent snapshot.ID `json:"parent,omitempty"`
	Seeded bool        `json:"seeded,omitempty"`
	Destination
}

// Saved is a state of a workspace. Its contents are those that the task's earlier ones lack.
type Saved struct {
	Candidate snapshot.Candidate `json:"candidate"`
	Reason    string             `json:"reason"`
	Contents  []byte             `json:"contents"`
}

// Candidate is a result with where it came from.
type Candidate struct {
	Task   ledger.TaskID `json:"task"`
	Sealed time.Time     `json:"sealed"`
	coding.Result
	Assignment Assignment   `json:"assignment"`
	Usage      report.Usage `json:"usage"`
}

// Contents is what a candidate's changes and its evidence hold.
type Contents struct {
	Files []byte `json:"files"` // as snapshot.Cache.Export writes them
	Patch []byte `json:"patch"`
}

// The records of coding. Candidates and their contents are published under the line of work and the candidate's id.
var (
	Assignments       = ledger.NewTopic[Assignment]("coding.assignment")
	Turns             = ledger.NewTopic[coding.Turn]("coding.turn").Class(ledger.Transcript)
	Saves             = ledger.NewTopic[Saved]("coding.saved").Class(ledger.Expendable)
	Candidates        = ledger.NewTopic[Candidate]("coding.candidate")
	CandidateContents = ledger.NewTopic[Contents]("coding.contents").Class(ledger.Artifact)
)

// site returns where the task's repository is coded on. All checkouts share one.
func (j *job) site() coding.Site {
	if j.request.Pull.Repo == (github.Repo{}) {
		return j.Site
	}
	return j.SiteOf(j.request.Pull.Repo)
}

func candidateKey(line string, id snapshot.ID) ledger.Key { return ledger.Key(line + "/" + string(id)) }

var errLedgerFull = &digest.Refusal{
	Cause: digest.CauseLimit, Message: "the ledger has room for no more than a run's final state",
	Remedy: "Discard old checkpoints with everyline runs gc --checkpoints, or raise EVERYLINE_LEDGER_CAP.",
}

// journal keeps a run's progress on the ledger.
type journal struct {
	*job
	stored map[snapshot.Sum]bool
}

func pauseIfFull(err error) error {
	if errors.Is(err, ledger.ErrFull) {
		return errLedgerFull
	}
	return err
}

func (j journal) Turn(ctx context.Context, turn coding.Turn) error {
	for _, call := range turn.Exchange[0].Calls {
		if j.Activity != nil {
			j.Activity(agents.Clip(call.Name+" "+strings.Join(strings.Fields(j.Site.Secrets.Hide(call.Arguments)), " "), 120))
		}
	}
	return pauseIfFull(Turns.Record(context.WithoutCancel(ctx), j.run, turn))
}

func (j journal) Save(ctx context.Context, c snapshot.Candidate, reason string) error {
	fresh := slices.DeleteFunc(c.Changes(), func(change snapshot.Change) bool { return j.stored[change.New.Sum] })
	contents, err := j.site().Cache().Export(fresh)
	if err == nil {
		err = Saves.Record(ctx, j.run, Saved{c, reason, contents})
	}
	if err != nil {
		return pauseIfFull(err)
	}
	for _, change := range fresh {
		j.stored[change.New.Sum] = true
	}
	_, err = j.run.Checkpoint(ctx, ledger.Continue, "saved the workspace "+reason, func(in *ledger.Inputs) { in.Workspace = string(c.Target()) })
	return err
}

// turnsIn returns a run's turns, without those that a resumed run took again.
func turnsIn(events []ledger.Event) (turns []coding.Turn, err error) {
	recorded, err := Turns.In(events)
	for _, turn := range recorded {
		turns = append(turns[:min(turn.Number-1, len(turns))], turn)
	}
	return turns, err
}

// progress returns the last state that a run saved, with its contents back in the cache, and the turns that led to it.
// Without a saved state, those are the turns that left the seed as it was.
func (j journal) progress(events []ledger.Event, seed snapshot.Candidate, start digest.ObjectID) (snapshot.Candidate, []coding.Turn, error) {
	saves, badSaves := Saves.In(events)
	turns, badTurns := turnsIn(events)
	if err := errors.Join(badSaves, badTurns); err != nil {
		return seed, nil, gapRefusal(err)
	}
	states := map[digest.ObjectID]snapshot.Candidate{start: seed}
	for _, saved := range saves {
		if err := j.site().Cache().Import(saved.Contents); err != nil {
			return seed, nil, err
		}
		states[saved.Candidate.Target()] = saved.Candidate
		for _, change := range saved.Candidate.Changes() {
			j.stored[change.New.Sum] = true
		}
	}
	for i, turn := range slices.Backward(turns) {
		// A turn without an answer is a submission, which has to be made again.
		if state, known := states[turn.Leaves]; known && len(turn.Exchange) > 1 {
			return state, turns[:i+1], nil
		}
	}
	return seed, nil, nil
}

// assign records what the task is to do, unless an earlier worker did.
func (j *job) assign(ctx context.Context, pin func() (Assignment, error)) (Assignment, error) {
	a, assigned, err := last(Assignments, j.run.Events())
	if assigned || err != nil {
		return a, err
	}
	if a, err = pin(); err != nil {
		return a, err
	}
	parent, edge, reason := Candidate{Task: j.id()}, ledger.Continue, "fixed the goal and the base"
	if a.Parent != "" {
		edge, reason = ledger.Rework, fmt.Sprintf("descends from candidate %s", a.Parent)
		parent, _, err = Candidates.Latest(ctx, j.run, candidateKey(a.Line, a.Parent))
	}
	if err == nil {
		err = j.descendFrom(ctx, parent.Task, edge, reason, func(in *ledger.Inputs) {
			*in = ledger.Inputs{Goal: fingerprint(a.Goal), Workspace: string(a.Base), Policy: string(a.Trusted), Model: j.Model.Identity(), Capabilities: []string{"full"}}
		})
	}
	if err != nil {
		return a, err
	}
	return a, Assignments.Record(ctx, j.run, a)
}

// projectIn opens an assignment's base. The caller must close that.
func (j *job) projectIn(ctx context.Context, repo *gitrepo.Repo, a Assignment) (*coding.Project, error) {
	base, err := j.site().Cache().Open(ctx, repo, a.Base)
	if err != nil {
		return nil, err
	}
	project, err := j.site().Open(ctx, base, a.Pins, j.log)
	if err != nil {
		_ = base.Close()
	}
	return project, err
}

// code has the agent work on an assignment, or winds its work up, and records the candidate.
func (j *job) code(ctx context.Context, project *coding.Project, a Assignment, abandon *digest.Refusal) (Candidate, error) {
	unchanged, err := project.Base.Merge()
	if err != nil {
		return Candidate{}, err
	}
	request := coding.Request{Goal: a.Goal, Seed: unchanged}
	if a.Parent != "" {
		parent, err := j.recall(ctx, a.Line, a.Parent)
		if err == nil && a.Seeded {
			request.Seed, err = project.Base.Adopt(parent.Snapshot)
		}
		if request.Parent = &parent.Result; err != nil {
			return Candidate{}, conflict(err)
		}
	}
	book := journal{j, map[snapshot.Sum]bool{}}
	request.Journal = book
	seed := request.Seed
	resume := func() (err error) {
		request.Seed, request.Earlier, err = book.progress(j.run.Events(), seed, seed.Target())
		return err
	}
	if room, err := j.Ledger.Room(ctx); err != nil {
		return Candidate{}, err
	} else if room.Expendable == 0 && abandon == nil {
		abandon = errLedgerFull
	}
	var result coding.Result
	if abandon == nil {
		err = j.converse(ctx, Context{Scope: project.Scope, Goal: a.Goal}, project.Settings.Review, func(runner agents.Runner, _ agents.Budget, shown Context) (*digest.Refusal, error) {
			request.Goal = shown.Goal
			err := j.stoppable(ctx, func(ctx context.Context) (err error) {
				if err = resume(); err == nil {
					result, err = project.Run(ctx, runner.Model, request)
				}
				return err
			})
			if err == nil && j.handsOff(result.Failure) && result.ID != "" {
				err = book.Save(ctx, result.Snapshot, "for the fallback model")
			}
			return result.Failure, err
		})
	} else if err = resume(); err == nil {
		result, err = project.Abandon(ctx, request, abandon)
	}
	if err != nil {
		return Candidate{}, err
	}
	return j.keep(ctx, project, result, a)
}

// keep records a candidate with its contents.
func (j *job) keep(ctx context.Context, project *coding.Project, result coding.Result, a Assignment) (Candidate, error) {
	c := Candidate{Task: j.id(), Sealed: time.Now(), Result: result, Assignment: a, Usage: j.usage()}
	var contents Contents
	rng, err := project.Base.Write(result.Snapshot, gitrepo.Authorship{})
	if err == nil {
		contents.Patch, err = project.Base.Repo().Patch(ctx, rng)
	}
	if err == nil {
		contents.Files, err = j.site().Cache().Export(slices.Concat(result.Snapshot.Changes(), result.Evidence))
	}
	if err == nil {
		err = CandidateContents.Publish(ctx, j.run, candidateKey(a.Line, c.ID), contents)
	}
	if err == nil {
		err = Candidates.Publish(ctx, j.run, candidateKey(a.Line, c.ID), c)
	}
	if err != nil {
		return c, err
	}
	_, err = j.run.Checkpoint(ctx, ledger.Continue, strings.TrimSpace(fmt.Sprintf("sealed: %s %s", c.Status, c.ID)), func(in *ledger.Inputs) {
		in.Workspace, in.Checks = string(result.Snapshot.Target()), fingerprint(result.Checks)
		switch in.PolicyOutcome = allowed; {
		case c.Status == coding.Quarantined:
			in.PolicyOutcome = blocked
		case a.Issue != 0 && (a.Held || project.Settings.Coding.Approval.Needed(a.Outside)):
			in.PolicyOutcome = held
		}
	})
	return c, err
}

// recall returns a live candidate of a line of work, with its contents in the cache.
func (j *job) recall(ctx context.Context, line string, id snapshot.ID) (Candidate, error) {
	c, found, err := Candidates.LatestIn(ctx, j.Ledger, ledger.Live, candidateKey(line, id))
	var contents Contents
	if err == nil && found {
		contents, found, err = CandidateContents.LatestIn(ctx, j.Ledger, ledger.Live, candidateKey(line, id))
	}
	switch {
	case err != nil:
		return c, err
	case !found || id == "":
		return c, usage("there is no such candidate here", "Give its whole id, as it was printed.")
	}
	return c, j.site().Cache().Import(contents.Files)
}

// reverted records the descendant of a candidate in which a file or folder is as the base has it.
func (j *job) reverted(ctx context.Context, project *coding.Project, c Candidate, path digest.Path) (Candidate, error) {
	smaller, err := project.Base.Adopt(c.Snapshot)
	if err == nil {
		smaller, err = project.Base.Revert(smaller, path)
	}
	if errors.Is(err, snapshot.ErrUnchanged) {
		return c, usage("the candidate does not change that path", "Name one of its files.")
	}
	if err != nil {
		return c, conflict(err)
	}
	return j.derive(ctx, project, smaller, c.Assignment, c)
}

// derive checks and records a candidate that was made from others with no agent.
func (j *job) derive(ctx context.Context, project *coding.Project, changes snapshot.Candidate, a Assignment, parents ...Candidate) (Candidate, error) {
	var results []coding.Result
	for _, parent := range parents {
		results = append(results, parent.Result)
	}
	var result coding.Result
	err := j.stoppable(ctx, func(ctx context.Context) (err error) {
		result, err = project.Derive(ctx, changes, results...)
		return err
	})
	if err != nil {
		return parents[0], err
	}
	a.Base = project.Base.Commit()
	return j.keep(ctx, project, result, a)
}

// conflict words an overlap for whoever asked.
func conflict(err error) error {
	if overlap, ok := errors.AsType[*snapshot.OverlapError](err); ok {
		return &digest.Refusal{
			Cause: digest.CauseConflict, Message: fmt.Sprintf("%s that the candidate touches changed meanwhile", digest.Count(len(overlap.Paths), "file")),
			Remedy: "Nothing was overwritten. Ask for the work again, on the files as they are now.", Paths: overlap.Paths,
		}
	}
	return err
}
