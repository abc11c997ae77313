package main

import (
	"testing"

	"everyline/executor/sandbox"
)

func TestDemoShowsAReviewAndARefusal(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, nil)
	s.set("REDIS_URL=redis://127.0.0.1:1", "EVERYLINE_BUDGET_TOKENS=1") // the user's settings play no part
	out := s.run(exitDone, "demo").stdout
	if sandbox.Probe(t.Context()) == nil {
		contains(t, out, "The pull request: Quote order names", "`tests/test_export.py:7-13`")
	} else {
		contains(t, out, "Coding is left out")
	}
	contains(t, out, "answers are recorded", "Read 42 of 43 files", "Inline, on shop/refunds/store.py:15", "```suggestion",
		"Review not posted: digest covered 43 of 46 files", "action_required")
	if n := len(s.model.Requests()); n > 0 {
		t.Errorf("the user's model got %d requests", n)
	}
	s.set("EVERYLINE_BUDGET_TOKENS=")
	contains(t, s.run(exitDone, "demo", "--live").stdout, "The model is yours", "Approved: no findings")
}
