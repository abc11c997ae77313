package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"everyline/agents/report"
	"everyline/bot/runs"
	"everyline/executor/snapshot"
	"everyline/ledger"
)

type comparePage struct {
	runs.Comparison
	Sides       []runs.Side
	Differences []ledger.Difference
	Contrasts   []contrast
	Withheld    bool
}

// contrast is what only one side has, and how much both have.
type contrast struct {
	Title string
	Both  int
	Only  [2]excerpt
}

// Same reports whether neither side has anything of its own.
func (c contrast) Same() bool { return len(c.Only[0].Lines)+len(c.Only[1].Lines) == 0 }

type excerpt struct {
	Lines []string
	More  int
}

func contrastOf[T any](title string, split runs.Split[T], word func(T) string) contrast {
	c := contrast{Title: title, Both: len(split.Both)}
	for i, only := range [][]T{split.OnlyA, split.OnlyB} {
		for _, item := range only[:min(len(only), mostFacts)] {
			c.Only[i].Lines = append(c.Only[i].Lines, word(item))
		}
		c.Only[i].More = max(len(only)-mostFacts, 0)
	}
	return c
}

func (v visit) compare(rec *record) error {
	a, b := runs.ParseRef(v.param("a")), runs.ParseRef(v.param("b"))
	if a.Task == "" || b.Task == "" {
		return &problem{http.StatusBadRequest, "Pick two checkpoints", "Mark one as A and another as B.", link{"Back to the tree", v.root + pageOf(rec.ID) + "/tree"}}
	}
	if _, err := v.anyWithheld(a.Task, b.Task); err != nil {
		return err
	}
	c, err := runs.Compare(v.ctx(), v.engine.Ledger, a, b)
	if errors.Is(err, ledger.ErrNotFound) {
		return errNotFound
	} else if err != nil {
		return err
	}
	// A comparison draws on every task along both paths.
	involved := []ledger.TaskID{a.Task, b.Task}
	for _, point := range slices.Concat(c.A.Path, c.B.Path) {
		involved = append(involved, point.Task)
	}
	if c.Common != nil {
		involved = append(involved, c.Common.Task)
	}
	page := comparePage{Comparison: c, Sides: []runs.Side{c.A, c.B}, Differences: slices.Concat(c.Inputs, c.Items)}
	var noTask, noA, noB, noBoth error
	page.Withheld, noTask = v.anyWithheld(involved...)
	c.Effects.OnlyA, noA = v.readableEffects(c.Effects.OnlyA)
	c.Effects.OnlyB, noB = v.readableEffects(c.Effects.OnlyB)
	c.Effects.Both, noBoth = v.readableEffects(c.Effects.Both)
	if err := cmp.Or(noTask, noA, noB, noBoth); err != nil {
		return err
	}
	if !page.Withheld {
		page.Contrasts = []contrast{
			contrastOf("Workspace", c.Workspace, func(c snapshot.Change) string {
				return v.line(fmt.Sprintf("%s: %s %s", c.Path, c.Kind(), c.New.Blob.Short()))
			}),
			contrastOf("Tool calls", c.ToolCalls, func(call runs.ToolCall) string { return v.line(call.Tool) + " " + v.line(gist(call.Arguments)) }),
		}
	}
	page.Contrasts = append(page.Contrasts,
		contrastOf("Findings", c.Findings, func(f report.Finding) string { return v.line(fmt.Sprintf("%s: %s (%s)", f.Place, f.Title, f.Severity)) }),
		contrastOf("Effects", c.Effects, func(e ledger.EffectState) string {
			return v.line(fmt.Sprintf("%s: %s (%s)", e.Kind, e.Detail, e.State))
		}))
	page.Contrasts = slices.DeleteFunc(page.Contrasts, func(c contrast) bool { return c.Both == 0 && c.Same() })
	return show(v, v.frame(rec, treeTab), "compare", page)
}

// anyWithheld reports whether any of some tasks has a quarantined candidate. The visitor must be able to read them all.
func (v visit) anyWithheld(ids ...ledger.TaskID) (withheld bool, err error) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		rec, err := v.record(id)
		if err != nil {
			return false, err
		}
		withheld = withheld || rec.withheld
	}
	return withheld, nil
}
