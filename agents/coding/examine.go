package coding

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"everyline/agents"
	"everyline/agents/report"
	"everyline/digest"
	"everyline/executor/sandbox"
	"everyline/executor/snapshot"
)

const (
	requiredTimeout = 30 * time.Minute
	// checkOutput is how much of a failed check's output is kept.
	checkOutput = 4_000
)

// Derive returns the result for a candidate that was made from others with no agent: by reverting a path, moving to
// another base, or merging. It takes their words and their failures. No check result, and no release, carries over.
func (p *Project) Derive(ctx context.Context, c snapshot.Candidate, parents ...Result) (Result, error) {
	r, causes := Result{Snapshot: c}, map[digest.Path]string{}
	for i, parent := range parents {
		if r.Parents = append(r.Parents, parent.ID); i == 0 {
			r.Draft = parent.Draft
		} else {
			r.Draft.Summary += "\n\n" + parent.Draft.Summary
			r.Draft.Tour, r.Draft.Risks = slices.Concat(r.Draft.Tour, parent.Draft.Tour), slices.Concat(r.Draft.Risks, parent.Draft.Risks)
		}
		if parent.Failure != nil {
			r.Failure, r.After = parent.Failure, parent.After
		}
		for _, change := range parent.Changes {
			causes[change.Path] = change.Cause
		}
	}
	err := p.examine(ctx, &r, causes, parents[0].Environment)
	return r, err
}

// examine fills a result in from its snapshot and its draft.
func (p *Project) examine(ctx context.Context, r *Result, causes map[digest.Path]string, parents sandbox.Environment) error {
	inspection, err := p.Base.Inspect(ctx, r.Snapshot)
	if err != nil {
		return err
	}
	r.Changes, r.Renames, r.Deletions = []Change{}, inspection.Renames, inspection.Deletions
	for _, item := range inspection.Items {
		r.Changes = append(r.Changes, Change{item, item.Kind(), p.Secrets.Hide(causes[item.Path])})
	}
	if err := p.scan(r); err != nil {
		return err
	}
	// A candidate that is too large to be read is kept all the same.
	source, err := p.Source(ctx, r.Snapshot)
	if limit := limitIn(err); limit != nil {
		r.Failure, err = cmp.Or(r.Failure, limit), nil
	}
	if err == nil && !r.Snapshot.Empty() {
		if r.ID = r.Snapshot.ID(); r.Failure == nil {
			err = p.runRequired(ctx, r)
		}
	}
	if err != nil {
		return err
	}
	if p.setup != nil {
		r.Environment, r.SetupDropped = p.setup.Environment, p.setup.Dropped
		r.EnvironmentChanges = environmentChanges(*r, parents)
	}
	r.Checks, r.Excluded = p.latest(r.Checks, r.Snapshot), append([]snapshot.Exclusion{}, r.Excluded...)
	if r.settle(); source == nil {
		r.Unmentioned = []digest.Path{}
		return nil
	}
	r.Unmentioned = unmentioned(source, *r)
	r.Description, _, err = source.Account(ctx, r.Draft)
	for _, check := range r.Checks {
		r.Description.Validation.Checks = append(r.Description.Validation.Checks, check.Check)
	}
	return err
}

// limitIn returns the refusal of an error that is the passing of a limit.
func limitIn(err error) *digest.Refusal {
	if refusal, ok := errors.AsType[*digest.Refusal](err); ok && refusal.Cause == digest.CauseLimit {
		return refusal
	}
	return nil
}

// scan looks for secrets in what was added and in the agent's words, and hides those in the words.
func (p *Project) scan(r *Result) error {
	changes, origins := map[digest.Path]snapshot.Change{}, map[digest.Path]digest.Path{}
	for _, change := range r.Changes {
		changes[change.Path] = change.Change
	}
	for _, rename := range r.Renames {
		origins[rename.To] = rename.From
	}
	for _, change := range r.Changes {
		if !change.New.Exists() {
			continue
		}
		before, after, err := p.Base.Contents(change.Change)
		if from, renamed := origins[change.Path]; renamed && err == nil {
			before, _, err = p.Base.Contents(changes[from])
		}
		if err != nil {
			return err
		}
		r.Hits = append(r.Hits, p.Secrets.ScanChange(change.Path, before, after)...)
	}
	r.Draft = r.Draft.Rewritten(func(text string) string {
		r.Hits = append(r.Hits, p.Secrets.ScanText("the description", text)...)
		return p.Secrets.Hide(text)
	})
	r.After = p.Secrets.Hide(r.After)
	return nil
}

// runRequired runs coding.checks in a fresh workspace that holds the candidate and nothing else of the agent's. After
// a check that changes the tree, the next gets another.
func (p *Project) runRequired(ctx context.Context, r *Result) (err error) {
	var b *bench
	done := func() {
		if b != nil {
			b.close(ctx)
		}
		b = nil
	}
	defer done()
	for _, command := range p.Settings.Coding.Checks {
		if b == nil {
			if b, err = p.open(ctx, r.Snapshot); err != nil {
				return err
			}
		}
		result, err := b.shell(ctx, sandbox.Strict+command, requiredTimeout, checkOutput)
		if limit := limitIn(err); limit != nil {
			result.exitCode, result.output = -1, result.output+"\n"+limit.Message
		} else if err != nil {
			return err
		}
		r.Checks = append(r.Checks, p.record(command, result, r.Snapshot))
		if after, err := b.measure(ctx); err != nil || b.box.Err() != nil || after.Candidate.Target() != r.Snapshot.Target() {
			done()
		}
	}
	return nil
}

func (p *Project) record(command string, result ran, on snapshot.Candidate) Check {
	check := Check{
		Check: report.Check{Command: p.Secrets.Hide(command), Passed: result.passed(), Required: slices.Contains(p.Settings.Coding.Checks, command)},
		Tree:  on.Target(), Environment: p.setup.Environment.ID(),
	}
	if !check.Passed {
		tail := &ends{half: checkOutput / 2}
		_, _ = tail.Write([]byte(p.Secrets.Hide(result.text())))
		check.Output = tail.String()
	}
	return check
}

// latest returns one result for each command, the required first: its last on the candidate, or else its last.
func (p *Project) latest(checks []Check, c snapshot.Candidate) []Check {
	kept := []Check{}
	for _, check := range checks {
		check.Stale = check.Tree != c.Target() || p.setup != nil && check.Environment != p.setup.Environment.ID()
		if at := slices.IndexFunc(kept, func(k Check) bool { return k.Command == check.Command }); at < 0 {
			kept = append(kept, check)
		} else if kept[at].Stale || !check.Stale {
			kept[at] = check
		}
	}
	required := slices.DeleteFunc(slices.Clone(kept), func(c Check) bool { return !c.Required })
	return append(required, slices.DeleteFunc(kept, func(c Check) bool { return c.Required })...)
}

func environmentChanges(r Result, parents sandbox.Environment) []sandbox.Difference {
	var differences []sandbox.Difference
	if parents.Network != "" {
		differences = parents.Diff(r.Environment)
	}
	wanted := r.Environment
	wanted.Lockfiles = map[string]string{}
	maps.Copy(wanted.Lockfiles, r.Environment.Lockfiles)
	for _, change := range r.Changes {
		if delete(wanted.Lockfiles, string(change.Path)); change.New.Exists() && digest.IsLockfile(change.Path) {
			wanted.Lockfiles[string(change.Path)] = string(change.New.Blob)
		}
	}
	return append(differences, r.Environment.Diff(wanted)...)
}

// unmentioned returns the changed files that a draft names nowhere. A bare file name counts if no other change has it.
func unmentioned(source *agents.Source, r Result) []digest.Path {
	words, namesakes := map[digest.Path]bool{}, map[string]int{}
	r.Draft.Rewritten(func(text string) string {
		words[source.Path(text)] = true
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n`'\",;:()[]*", r) }) {
			words[source.Path(strings.TrimRight(word, ".!?"))] = true
		}
		return text
	})
	for _, change := range r.Changes {
		namesakes[change.Path.Base()]++
	}
	for _, rename := range r.Renames {
		words[rename.From] = words[rename.From] || words[rename.To] && !rename.Uncertain
	}
	paths := []digest.Path{}
	for _, change := range r.Changes {
		if name := change.Path.Base(); !words[change.Path] && (namesakes[name] > 1 || !words[digest.Path(name)]) {
			paths = append(paths, change.Path)
		}
	}
	return paths
}
