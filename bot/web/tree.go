package web

import (
	"slices"

	"everyline/bot/runs"
	"everyline/ledger"
)

type treePage struct {
	ID      ledger.TaskID
	Views   []choice
	Rows    []treeRow
	Drawing *drawing // nil for a sequence
	Cost    *runs.Cost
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
}

// readableTree returns a task's tree without what the visitor may not read, and whether that is all of it.
func (v visit) readableTree(id ledger.TaskID) (tree runs.Tree, whole bool, err error) {
	if tree, err = runs.TreeOf(v.ctx(), v.engine.Ledger, id); err != nil {
		return tree, false, err
	}
	hidden := map[ledger.TaskID]bool{}
	for _, branch := range tree.Branches {
		if !v.mayRead(branch.Task) {
			hidden[branch.ID] = true
		}
	}
	tree.Branches = slices.DeleteFunc(tree.Branches, func(b runs.Node) bool { return hidden[b.ID] })
	tree.Checkpoints = slices.DeleteFunc(tree.Checkpoints, func(c ledger.Checkpoint) bool { return hidden[c.Task] })
	tree.Effects = slices.DeleteFunc(tree.Effects, func(e ledger.EffectState) bool { return hidden[e.Task] })
	return tree, len(hidden) == 0, nil
}

func (v visit) tree(rec *record) error {
	tree, whole, err := v.readableTree(rec.ID)
	if err != nil {
		return err
	}
	opened := v.param("open") != ""
	page := treePage{ID: rec.ID, Tasks: len(tree.Branches), Views: []choice{
		{link{"Sequence", v.with("open", "", "unfold", "")}, !opened}, {link{"Whole tree", v.with("open", "1")}, opened},
	}}
	if whole {
		page.Cost = &tree.Cost
	}
	if opened {
		page.Rows = v.allRows(tree)
		page.Drawing = draw(page.Rows, tree)
	} else {
		page.Rows = sequence(rec.Path, tree)
	}
	return show(v, v.frame(rec, "Tree"), "tree", page)
}

// sequence returns the one path that leads to a task.
func sequence(path []runs.Step, tree runs.Tree) []treeRow {
	var rows []treeRow
	for i, step := range path {
		node, readable := tree.Node(step.Task)
		if !readable {
			continue
		}
		row := treeRow{Checkpoint: step.Checkpoint}
		if i == 0 || path[i-1].Task != step.Task {
			row.Begins, row.Final = &node, tree.Final == node.ID
		}
		for _, id := range step.Others {
			if other, readable := tree.Node(id); readable {
				row.Others = append(row.Others, other)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// allRows returns every checkpoint in the order of time, each after the effects that it is the first to know of.
func (v visit) allRows(tree runs.Tree) []treeRow {
	forkedAt := map[ledger.CheckpointID]bool{}
	for _, c := range tree.Checkpoints {
		for _, parent := range c.Parents {
			forkedAt[parent] = forkedAt[parent] || c.Branch != nil
		}
	}
	var rows []treeRow
	for _, node := range tree.Branches {
		steps, first := tree.Steps(node.ID), len(rows)
		fold := node.Standing() != "" && node.Standing() != ledger.Retained && node.ID != tree.Task && string(node.ID) != v.param("unfold")
		effects := slices.DeleteFunc(slices.Clone(tree.Effects), func(e ledger.EffectState) bool { return e.Task != node.ID })
		sent := func(by ledger.Checkpoint, all bool) {
			effects = slices.DeleteFunc(effects, func(e ledger.EffectState) bool {
				known := all || slices.Contains(by.Effects, e.Key)
				if known {
					rows = append(rows, treeRow{Checkpoint: ledger.Checkpoint{At: by.At, Clock: by.Clock}, Effect: &e})
				}
				return known
			})
		}
		for i, c := range steps {
			if i == 0 {
				rows = append(rows, treeRow{Checkpoint: c, Begins: &node, Final: tree.Final == node.ID, Unfold: v.with("unfold", string(node.ID))})
			} else if sent(c, false); fold && !forkedAt[c.ID] {
				rows[first].Folded++
			} else {
				rows = append(rows, treeRow{Checkpoint: c})
			}
			if i == len(steps)-1 {
				sent(c, true)
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b treeRow) int { return a.At.Compare(b.At) })
	return rows
}
