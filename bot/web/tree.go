package web

import (
	"slices"
	"time"

	"everyline/bot/runs"
	"everyline/ledger"
)

type treePage struct {
	ID      ledger.TaskID
	Views   []choice
	Rows    []treeRow
	Drawing *drawing // nil for a sequence
	Cost    runs.Cost
	Tasks   int
}

// treeRow is a checkpoint or, in a drawing, an effect.
type treeRow struct {
	ledger.Checkpoint
	Begins *runs.Node  // the task that begins here
	Final  bool        // and it is the tree's final account
	Others []runs.Node // the tasks that leave the path here
	Effect *ledger.EffectState
	// Folded is how many of the task's checkpoints are left out, and Unfold the address that shows them.
	Folded int
	Unfold string

	beside ledger.CheckpointID // the checkpoint whose place in time the row has
}

// readableTree returns a task's tree as it would be without the tasks that the visitor may not read.
func (v visit) readableTree(id ledger.TaskID) (runs.Tree, error) {
	tree, err := runs.TreeOf(v.ctx(), v.engine.Ledger, id)
	if err != nil {
		return tree, err
	}
	hidden := map[ledger.TaskID]bool{}
	for _, branch := range tree.Branches {
		if hidden[branch.ID] = !v.mayRead(branch.Task); !hidden[branch.ID] {
			continue
		}
		if tree.Cost.Total -= branch.Spent; branch.World == ledger.Live {
			tree.Cost.Live -= branch.Spent
		} else {
			tree.Cost.Fixtures -= branch.Spent
		}
	}
	tree.Branches = slices.DeleteFunc(tree.Branches, func(b runs.Node) bool { return hidden[b.ID] })
	tree.Checkpoints = slices.DeleteFunc(tree.Checkpoints, func(c ledger.Checkpoint) bool { return hidden[c.Task] })
	tree.Effects, err = v.readableEffects(tree.Effects)
	return tree, err
}

func (v visit) tree(rec *record) error {
	tree, err := v.readableTree(rec.ID)
	if err != nil {
		return err
	}
	opened := v.param("open") != ""
	page := treePage{ID: rec.ID, Tasks: len(tree.Branches), Cost: tree.Cost, Views: []choice{
		{link{"Sequence", v.with("open", "", "unfold", "")}, !opened}, {link{"Whole tree", v.with("open", "1")}, opened},
	}}
	if opened {
		page.Rows = v.allRows(tree)
		page.Drawing = draw(page.Rows, tree)
	} else {
		page.Rows = sequence(rec.Path, tree)
	}
	return show(v, v.frame(rec, treeTab), "tree", page)
}

// sequence returns the one path that leads to a task.
func sequence(path []runs.Step, tree runs.Tree) []treeRow {
	nodes := map[ledger.TaskID]*runs.Node{}
	for i, node := range tree.Branches {
		nodes[node.ID] = &tree.Branches[i]
	}
	var rows []treeRow
	for i, step := range path {
		node := nodes[step.Task]
		if node == nil {
			continue
		}
		row := treeRow{Checkpoint: step.Checkpoint}
		if i == 0 || path[i-1].Task != step.Task {
			row.Begins, row.Final = node, tree.Final == node.ID
		}
		for _, id := range step.Others {
			if other := nodes[id]; other != nil {
				row.Others = append(row.Others, *other)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// allRows returns every checkpoint in the order of time, but never before a parent, whatever the machines' clocks said.
func (v visit) allRows(tree runs.Tree) []treeRow {
	forkedAt, placed := map[ledger.CheckpointID]bool{}, map[ledger.CheckpointID]time.Time{}
	for _, c := range tree.Checkpoints {
		placed[c.ID] = c.At
		for _, parent := range c.Parents {
			if forkedAt[parent] = forkedAt[parent] || c.Branch != nil; placed[parent].After(placed[c.ID]) {
				placed[c.ID] = placed[parent]
			}
		}
	}
	sent := map[ledger.TaskID][]ledger.EffectState{}
	for _, e := range tree.Effects {
		sent[e.Task] = append(sent[e.Task], e)
	}
	var rows []treeRow
	for _, node := range tree.Branches {
		own := rowsOf(tree.Steps(node.ID), sent[node.ID])
		if len(own) == 0 {
			continue
		}
		if node.SetAside() && node.ID != tree.Task && string(node.ID) != v.param("unfold") {
			all, first := len(own), own[0].ID
			own = slices.DeleteFunc(own, func(r treeRow) bool { return r.Effect == nil && r.ID != first && !forkedAt[r.ID] })
			own[0].Folded, own[0].Unfold = all-len(own), v.with("unfold", string(node.ID))
		}
		own[0].Begins, own[0].Final = &node, tree.Final == node.ID
		rows = append(rows, own...)
	}
	slices.SortStableFunc(rows, func(a, b treeRow) int { return placed[a.beside].Compare(placed[b.beside]) })
	return rows
}

// rowsOf returns one task's checkpoints, each after the effects that it is the first to know of.
func rowsOf(steps []ledger.Checkpoint, effects []ledger.EffectState) []treeRow {
	unplaced := map[ledger.Key]*ledger.EffectState{}
	for i, e := range effects {
		unplaced[e.Key] = &effects[i]
	}
	var rows []treeRow
	place := func(key ledger.Key, beside ledger.CheckpointID) {
		if e := unplaced[key]; e != nil {
			rows = append(rows, treeRow{Effect: e, beside: beside})
			delete(unplaced, key)
		}
	}
	for i, c := range steps {
		if i > 0 {
			for _, key := range c.Effects {
				place(key, c.ID)
			}
		}
		if rows = append(rows, treeRow{Checkpoint: c, beside: c.ID}); i == len(steps)-1 {
			for _, e := range effects {
				place(e.Key, c.ID)
			}
		}
	}
	return rows
}
