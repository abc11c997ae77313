package web

import (
	"fmt"
	"slices"

	"everyline/bot/runs"
	"everyline/ledger"
)

// The drawing's measures, in pixels. The style sheet gives a row the same height.
const (
	rowHeight = 30
	laneWidth = 16
	railX     = 18
	firstLane = 46
)

// drawing is the lines beside a tree's rows: a lane for each task that is under way, and one rail for all effects.
type drawing struct {
	Width, Height, Rail int
	Edges               []edge
	Dots, Sent          []dot
}

type edge struct {
	Path  string
	World ledger.World
}

type dot struct {
	X, Y  int
	Class string
}

func draw(rows []treeRow, tree runs.Tree) *drawing {
	parents := shownParents(rows, tree)
	lanes, width := lanesOf(rows, parents)
	d := &drawing{Width: firstLane + width*laneWidth, Height: len(rows) * rowHeight, Rail: railX}
	at := func(i int) (x, y int) { return firstLane + lanes[rows[i].Task]*laneWidth, i*rowHeight + rowHeight/2 }
	for i, row := range rows {
		x, y := at(i)
		if row.Effect != nil {
			d.Sent = append(d.Sent, dot{railX - 4, y - 4, string(row.Effect.State)})
			continue
		}
		d.Dots = append(d.Dots, dot{x, y, string(row.World)})
		for n, parent := range parents[i] {
			// A fork leaves its parent's lane at once; what a merge brings in keeps to its own until the end.
			fromX, fromY := at(parent)
			path := fmt.Sprintf("M%d %dC%[1]d %[4]d %[3]d %[2]d %[3]d %[4]dV%d", fromX, fromY, x, fromY+rowHeight*2/3, y)
			if n > 0 {
				path = fmt.Sprintf("M%d %dV%dC%[1]d %[5]d %[4]d %[3]d %[4]d %[5]d", fromX, fromY, y-rowHeight*2/3, x, y)
			}
			d.Edges = append(d.Edges, edge{path, row.World})
		}
	}
	return d
}

// shownParents returns the rows that each row descends from. A folded checkpoint stands for the one before it.
func shownParents(rows []treeRow, tree runs.Tree) [][]int {
	places := map[ledger.CheckpointID]int{}
	for i, row := range rows {
		places[row.ID] = i
	}
	for _, c := range tree.Checkpoints {
		if _, shown := places[c.ID]; !shown && len(c.Parents) > 0 {
			if before, found := places[c.Parents[0]]; found {
				places[c.ID] = before
			}
		}
	}
	parents := make([][]int, len(rows))
	for i, row := range rows {
		for _, id := range row.Parents {
			if parent, found := places[id]; found {
				parents[i] = append(parents[i], parent)
			}
		}
	}
	return parents
}

// lanesOf gives each task the first lane that is free from where it forks until it is last needed.
func lanesOf(rows []treeRow, parents [][]int) (lanes map[ledger.TaskID]int, width int) {
	type span struct {
		task     ledger.TaskID
		from, to int
	}
	var spans []*span
	of := map[ledger.TaskID]*span{}
	for i, row := range rows {
		if row.Effect != nil {
			continue
		}
		if of[row.Task] == nil {
			of[row.Task] = &span{task: row.Task, from: slices.Concat(parents[i], []int{i})[0]}
			spans = append(spans, of[row.Task])
		}
		of[row.Task].to = i
		for _, merged := range parents[i][min(1, len(parents[i])):] {
			if s := of[rows[merged].Task]; s != nil {
				s.to = i
			}
		}
	}
	lanes = map[ledger.TaskID]int{}
	var last []*span // in each lane
	for _, s := range spans {
		// Only a task of the same world goes straight on from another's end.
		lane := slices.IndexFunc(last, func(l *span) bool { return l.to < s.from || l.to == s.from && rows[l.to].World == rows[s.to].World })
		if lane < 0 {
			lane, last = len(last), append(last, nil)
		}
		lanes[s.task], last[lane] = lane, s
	}
	return lanes, len(last)
}
