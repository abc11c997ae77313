//go:build linux

package bot_test

import (
	"testing"

	"everyline/bot/render"
)

// TestSchedulesThatOnceFailed keeps a schedule for each fault of the product's that the simulation can show.
func TestSchedulesThatOnceFailed(t *testing.T) {
	if !isolate(t) {
		return
	}
	late := func(write string) fault { return fault{mishap: freeze, at: point("before " + write), size: endless} }
	throttledModel := fault{mishap: modelFails, size: 9, variant: 2}
	push := fault{mishap: lag, size: 1}
	for name, c := range map[string]struct {
		story   *story
		faults  []fault
		refused bool
	}{
		"late comment":    {story: codingStory, faults: []fault{late("POST /issues/1/comments #1")}},
		"late check run":  {story: reviewStory, faults: []fault{late("POST /check-runs #1")}},
		"late draft":      {story: reviewStory, faults: []fault{late("POST /pulls/1/reviews #1")}},
		"late check text": {story: reviewStory, faults: []fault{throttledModel, late("PATCH /check-runs/ID #1")}},
		"late status":     {story: codingStory, faults: []fault{throttledModel, late("PATCH /issues/comments/ID #1")}},
		"late body":       {story: describeStory, faults: []fault{late("PATCH /pulls/1 #1"), push}},
		"late submission": {story: reviewStory, faults: []fault{
			{mishap: freeze, at: "before POST /pulls/1/reviews/ID/events #1", size: endless, until: "after ledger target #2"}, push,
		}},
		"git is throttled": {story: codingStory, faults: []fault{{mishap: limitRate, at: "before POST /git-receive-pack #1", size: 7, variant: 2}}},
		"given up after the pull request": {story: codingStory, faults: []fault{
			{mishap: failAfter, at: "before POST /pulls #1", size: 1}, {mishap: failBefore, size: 40, variant: 1},
		}},
		"given up after the description": {story: describeStory, faults: []fault{
			{mishap: failAfter, at: "before PATCH /pulls/1 #1", size: 1}, {mishap: failBefore, size: 70, variant: 1},
		}},
		"every reply is lost": {story: codingStory, faults: []fault{{mishap: failAfter, size: 30, variant: 1}}},
		"killed after a refusal": {story: describeStory, refused: true, faults: []fault{
			{mishap: modelFails, size: 4}, {mishap: kill, at: "after POST /issues/1/comments #1"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, schedule{story: c.story, faults: c.faults})
			w.play()
			w.equal("refused", !w.judge(), c.refused)
			w.equal("faults that struck", len(w.struck), len(c.faults))
			if pull, _ := w.repo.Pull(1); c.story == describeStory && !c.refused {
				w.contains(render.ParseBody(pull.Body).Block, string(w.subject.head()))
			}
		})
	}
}
