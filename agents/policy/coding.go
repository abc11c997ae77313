package policy

import (
	"slices"

	"everyline/digest"
)

// Coding holds the settings under the key coding.
type Coding struct {
	Setup     []string  `json:"setup,omitempty" jsonschema:"Shell commands that install dependencies; they can reach public addresses"`
	Services  []string  `json:"services,omitempty" jsonschema:"Shell commands that keep running beside the agent's"`
	Checks    []string  `json:"checks,omitempty" jsonschema:"Shell commands that are run on the exact candidate"`
	Approval  Approval  `json:"approval" jsonschema:"When a candidate waits for agent:approve; outside means for issues by people without write access"`
	Signed    bool      `json:"signed" jsonschema:"Have GitHub make the commit, so that it is signed"`
	Deliver   []Glob    `json:"deliver,omitempty" jsonschema:"New files that are part of the change even if git ignores them"`
	Evidence  []Glob    `json:"evidence,omitempty" jsonschema:"New files that are kept with the run, and not delivered"`
	Discard   []Glob    `json:"discard,omitempty" jsonschema:"New files that are dropped"`
	Workspace Workspace `json:"workspace" jsonschema:"copy is slower, and suits tools that rename folders"`
	Turns     int64     `json:"turns" jsonschema:"Most turns of the agent; 0 is no limit"`
	Minutes   int64     `json:"minutes" jsonschema:"Most minutes of the agent's work; 0 is no limit"`
}

// Approval says when a candidate needs a person's word before it is pushed.
type Approval string

const (
	ApproveOutside Approval = "outside" // if the issue is by someone without write access
	ApproveAlways  Approval = "required"
	ApproveNever   Approval = "off"
)

// Needed reports whether a candidate must wait.
func (a Approval) Needed(outsideAuthor bool) bool {
	return a == ApproveAlways || a != ApproveNever && outsideAuthor
}

// Workspace says how a workspace is made from its base.
type Workspace string

const (
	Overlay Workspace = "overlay" // where the machine can
	Copy    Workspace = "copy"
)

var (
	approvals  = []Approval{ApproveOutside, ApproveAlways, ApproveNever}
	workspaces = []Workspace{Overlay, Copy}
)

func (c *Coding) fields() []field {
	return []field{
		{key: "setup", read: listOf(&c.Setup, readCommand)},
		{key: "services", read: listOf(&c.Services, readCommand)},
		{key: "checks", read: listOf(&c.Checks, readCommand)},
		{key: "approval", read: oneOf(&c.Approval, approvals...)},
		{key: "signed", read: readBool(&c.Signed)},
		{key: "deliver", read: listOf(&c.Deliver, readGlob)},
		{key: "evidence", read: listOf(&c.Evidence, readGlob)},
		{key: "discard", read: listOf(&c.Discard, readGlob)},
		{key: "workspace", read: oneOf(&c.Workspace, workspaces...)},
		{key: "turns", read: readCount(&c.Turns)},
		{key: "minutes", read: readCount(&c.Minutes)},
	}
}

func readCommand(command *string) reader {
	return func(v value) *SettingsError {
		if err := readText(command)(v); err != nil {
			err.Message += `; put a command in quotes if it holds ": " or starts with a bracket`
			return err
		}
		if *command == "" || v.folded() {
			return v.errorf(`%s: start each command with "- ", or write a script of several lines after "- |"`, v.key)
		}
		return nil
	}
}

// AnyOf returns whether a path matches one of the globs, or nil if there are none.
func AnyOf(globs []Glob) func(digest.Path) bool {
	if len(globs) == 0 {
		return nil
	}
	return func(p digest.Path) bool { return slices.ContainsFunc(globs, func(g Glob) bool { return g.Match(p) }) }
}
