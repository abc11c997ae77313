package coding

import (
	"slices"

	"everyline/agents"
	"everyline/agents/report"
	"everyline/agents/secrets"
	"everyline/digest"
	"everyline/executor/sandbox"
	"everyline/executor/snapshot"
)

// Status is what may become of a candidate.
type Status string

// The statuses.
const (
	Ready       Status = "ready"
	Empty       Status = "empty"       // nothing changed
	Incomplete  Status = "incomplete"  // the run did not reach its end; it can seed another
	Quarantined Status = "quarantined" // it seems to hold a secret; it is neither delivered nor shown
)

// Result is a candidate with all that is known of it. The ledger stores it.
type Result struct {
	Status  Status        `json:"status"`
	ID      snapshot.ID   `json:"candidate,omitempty"` // none if nothing changed
	Parents []snapshot.ID `json:"parents,omitempty"`
	// Failure is why the run did not reach its end, and After the last thing that it did.
	Failure *digest.Refusal `json:"failure,omitempty"`
	After   string          `json:"after,omitempty"`

	Changes   []Change            `json:"changes"` // what needs attention first, then by role
	Renames   []snapshot.Rename   `json:"renames,omitempty"`
	Deletions []snapshot.Deletion `json:"deletions,omitempty"`
	// Unmentioned are the changed files that the agent's description does not name.
	Unmentioned []digest.Path        `json:"unmentioned"`
	Excluded    []snapshot.Exclusion `json:"excluded"`
	Findings    []snapshot.Finding   `json:"findings,omitempty"`
	Evidence    []snapshot.Change    `json:"evidence,omitempty"`
	Checks      []Check              `json:"checks"`
	Hits        []secrets.Hit        `json:"secrets,omitempty"`
	Released    []string             `json:"released,omitempty"` // the ids of hits

	Environment sandbox.Environment `json:"environment,omitzero"`
	// EnvironmentChanges are how the candidate's lockfiles differ from those that its checks ran with, and how that
	// environment differs from its parent's.
	EnvironmentChanges []sandbox.Difference `json:"environment_changes,omitempty"`
	SetupDropped       []string             `json:"setup_dropped,omitempty"` // files of the base that setup changed, in vain
	Settlement         sandbox.Settlement   `json:"settlement,omitzero"`

	Draft       agents.Draft       `json:"draft,omitzero"` // the agent's words, with any secret hidden
	Description report.Description `json:"description,omitzero"`
	Snapshot    snapshot.Candidate `json:"snapshot"`
}

// Change is one changed path.
type Change struct {
	snapshot.Item
	Kind digest.Status `json:"kind"`
	// Cause is the command or tool call after which the file was last seen to differ.
	Cause string `json:"cause,omitempty"`
}

// Check is a command's result, which belongs to one tree and one environment.
type Check struct {
	report.Check
	Tree        digest.ObjectID `json:"tree"`
	Environment string          `json:"environment"`
	Output      string          `json:"output,omitempty"` // of one that failed
}

// Failing reports whether a check failed on the candidate as it is.
func (r Result) Failing() bool {
	return slices.ContainsFunc(r.Checks, func(c Check) bool { return !c.Passed && !c.Stale })
}

// Held returns the hits that keep the candidate in quarantine.
func (r Result) Held() []secrets.Hit {
	return slices.DeleteFunc(slices.Clone(r.Hits), func(h secrets.Hit) bool { return !h.Own && slices.Contains(r.Released, h.ID) })
}

// Release declares some hits to be no secrets, for this candidate alone.
func (r *Result) Release(ids ...string) error {
	for _, id := range ids {
		switch at := slices.IndexFunc(r.Hits, func(h secrets.Hit) bool { return h.ID == id }); {
		case at < 0:
			return &digest.Refusal{Cause: digest.CauseSecret, Message: "the candidate has no such hit", Remedy: "Give an id from its list of suspected secrets."}
		case r.Hits[at].Own:
			return &digest.Refusal{Cause: digest.CauseSecret, Message: "that is one of everyline's own credentials, which are never released", Remedy: "Replace the credential."}
		}
	}
	r.Released = append(r.Released, ids...)
	r.settle()
	return nil
}

func (r *Result) settle() {
	switch {
	case len(r.Held()) > 0 && !r.Snapshot.Empty():
		r.Status = Quarantined
	case r.Failure != nil:
		r.Status = Incomplete
	case r.Snapshot.Empty():
		r.Status = Empty
	default:
		r.Status = Ready
	}
}
