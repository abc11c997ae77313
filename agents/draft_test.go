package agents

import "testing"

func TestClaimsOfARunAreRemoved(t *testing.T) {
	for _, claim := range []string{
		"All tests pass after this change.", "All 42 tests passed on Linux.", "`go test ./...` passes.", "The tests were run and passed.",
		"CI is green.", "I ran the unit tests.", "Tested locally with curl.", "It compiles, and the suite passes",
	} {
		if got := new(accounting).prose("Adds v1.2. " + claim); got != "Adds v1.2." {
			t.Errorf("%q became %q", claim, got)
		}
	}
	for _, fact := range []string{"Now we run the migration before the backup.", "It deploys once tests pass.", "The test passes a nil.\n\n- One\n- Two"} {
		if got := new(accounting).prose(fact); got != fact {
			t.Errorf("%q became %q", fact, got)
		}
	}
}
