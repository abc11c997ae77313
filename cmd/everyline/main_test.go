package main

import "testing"

func TestAFailureWithNoResultIsStillJSON(t *testing.T) {
	t.Parallel()
	s := newShell(t, nil, files{"junk": "no archive"})
	s.set("EVERYLINE_LEDGER_CAP=1.5 GiB")
	out := s.run(exitIncomplete, "runs", "import", "junk", "--json")
	contains(t, out.stderr, "everyline: "+at(t, out.stdout, "error"))
	if out := s.run(exitIncomplete, "runs", "import", "junk").stdout; out != "" {
		t.Errorf("without --json it printed %q", out)
	}
}
