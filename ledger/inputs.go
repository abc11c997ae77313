package ledger

import (
	"maps"
	"slices"
	"strings"
)

// Inputs refers to what a task is working from, by object id, hash or name.
// Tasks are indexed by Goal, Model, Workspace and PolicyOutcome.
type Inputs struct {
	Goal         string   `json:"goal,omitempty"`
	Context      string   `json:"context,omitempty"`
	Workspace    string   `json:"workspace,omitempty"`
	Plan         string   `json:"plan,omitempty"`
	Evidence     string   `json:"evidence,omitempty"`
	Policy       string   `json:"policy,omitempty"`
	Model        string   `json:"model,omitempty"`
	Checks       string   `json:"checks,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
	Prompts      string   `json:"prompts,omitempty"`
	Faults       string   `json:"faults,omitempty"` // a fixture's fault schedule
	Approval     Approval `json:"approval,omitzero"`
	// PolicyOutcome is the caller's word for what the policy made of this
	// state, such as "allowed", "held" or "blocked".
	PolicyOutcome string `json:"policy_outcome,omitempty"`
	// Items are the parts of the context, each name with a hash. The map that a
	// change function is given is never nil, and an empty hash removes an item.
	Items map[string]string `json:"items,omitempty"`
}

// Approval is a person's word on exact bytes. It holds only while its Workspace
// is that of the Inputs, and lapses at the checkpoint that changes that.
type Approval struct {
	By        string `json:"by"`
	Workspace string `json:"workspace"`
}

// ItemPrefix begins the name that a context item has in a difference.
const ItemPrefix = "item:"

// Difference is an input that is not the same in two states.
type Difference struct {
	// Name is the input's JSON name, or ItemPrefix and the name of an item.
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`
}

// Diff returns the inputs that differ from old, with the items last and by name.
func (in Inputs) Diff(old Inputs) []Difference {
	all := []Difference{
		{"goal", old.Goal, in.Goal},
		{"context", old.Context, in.Context},
		{"workspace", old.Workspace, in.Workspace},
		{"plan", old.Plan, in.Plan},
		{"evidence", old.Evidence, in.Evidence},
		{"policy", old.Policy, in.Policy},
		{"model", old.Model, in.Model},
		{"checks", old.Checks, in.Checks},
		{"capabilities", strings.Join(old.Capabilities, ", "), strings.Join(in.Capabilities, ", ")},
		{"prompts", old.Prompts, in.Prompts},
		{"faults", old.Faults, in.Faults},
		{"approval", old.Approval.String(), in.Approval.String()},
		{"policy_outcome", old.PolicyOutcome, in.PolicyOutcome},
	}
	for _, name := range slices.Sorted(maps.Keys(itemPatch(old.Items, in.Items))) {
		all = append(all, Difference{ItemPrefix + name, old.Items[name], in.Items[name]})
	}
	return slices.DeleteFunc(all, func(d Difference) bool { return d.From == d.To })
}

func (a Approval) String() string {
	if a == (Approval{}) {
		return ""
	}
	return a.Workspace + " by " + a.By
}

// changedFrom names the inputs that differ.
func (in Inputs) changedFrom(old Inputs) []string {
	changed := []string{}
	for _, d := range in.Diff(old) {
		changed = append(changed, d.Name)
	}
	return changed
}

// edited returns a copy of in after change, which may be nil.
func (in Inputs) edited(change func(*Inputs)) Inputs {
	if change == nil {
		return in
	}
	next := in
	next.Capabilities, next.Items = slices.Clone(in.Capabilities), map[string]string{}
	maps.Copy(next.Items, in.Items)
	change(&next)
	items := map[string]string{}
	for name, hash := range next.Items {
		items[asStored(name)] = asStored(hash)
	}
	next.Items = patchedItems(nil, items)
	if next.Approval == in.Approval && next.Workspace != in.Workspace {
		next.Approval = Approval{}
	}
	return next
}

// itemPatch returns the items that differ, with an empty hash for one that is gone.
func itemPatch(old, items map[string]string) map[string]string {
	patch := map[string]string{}
	for name := range old {
		if items[name] == "" {
			patch[name] = ""
		}
	}
	for name, hash := range items {
		if old[name] != hash {
			patch[name] = hash
		}
	}
	return patch
}

// patchedItems leaves old as it is, and returns nil for no items.
func patchedItems(old, patch map[string]string) map[string]string {
	if len(patch) == 0 {
		return old
	}
	items := map[string]string{}
	maps.Copy(items, old)
	maps.Copy(items, patch)
	maps.DeleteFunc(items, func(_, hash string) bool { return hash == "" })
	if len(items) == 0 {
		return nil
	}
	return items
}
