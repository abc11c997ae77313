package review_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"everyline/agents/llm/llmtest"
	"everyline/agents/report"
)

const (
	oldCart = "package shop\n\nfunc Total(items []int) int {\n\tcheck(items)\n\treturn 0\n}\n"
	newCart = "package shop\n\nfunc Total(items []int) int {\n\tsum := items[0]\n\treturn sum / len(items)\n}\n"
)

var emptyCart = finding{Path: "cart.go", Line: 4, Severity: "major", Title: "Panics on an empty cart", Body: "Indexing an empty slice panics.", Quote: "\tsum := items[0]"}

func cart(t *testing.T) *fixture {
	t.Helper()
	return newFixture(t, files{"cart.go": oldCart, "caller.go": "// Total is never given an empty cart.\nvar total = Total(nonEmpty)\n"}, files{"cart.go": newCart})
}

func with(change func(*finding)) finding {
	f := emptyCart
	change(&f)
	return f
}

func TestTheQuoteDecidesThePlace(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		quote, want string
	}{
		"a wrong line number": {"return sum / len(items)", "RIGHT cart.go:5"},
		"two lines":           {"sum := items[0]\nreturn sum / len(items)", "RIGHT cart.go:4-5"},
		"with its gutter":     {"+4 \tsum := items[0]", "RIGHT cart.go:4"},
		"a removed line":      {"check(items)", "LEFT cart.go:4"},
		"invented":            {"sum := items[1]", "unanchored"},
	} {
		result := cart(t).run(finds(with(func(f *finding) { f.Line, f.Quote = 90, c.quote })))
		got := "unanchored"
		if f := result.Findings[0]; f.Anchored {
			got = string(f.Side) + " " + f.String()
		}
		if got != c.want || result.Verdict != report.RequestChanges {
			t.Errorf("%s: %s, %s; want %s", name, got, result.Verdict, c.want)
		}
	}
}

func TestASuggestionAppliesOnlyToWholeLines(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		quote, suggestion, want string
		applies                 bool
	}{
		{"\tsum := items[0]", "\tsum := first(items)", "\tsum := first(items)", true},
		{"sum := items[0]", "check(items)\nsum := items[0]", "\tcheck(items)\n\tsum := items[0]", true},
		{"items[0]", "first(items)", "\tfirst(items)", false},
		{"\tcheck(items)", "\tcheck(nil)", "\tcheck(nil)", false},
		{"\tsum := items[0]", "\tsum := items[0]", "", false},
	} {
		f := cart(t).run(finds(with(func(f *finding) { f.Quote, f.Suggestion = c.quote, c.suggestion }))).Findings[0]
		if f.Suggestion != c.want || f.Applies != c.applies {
			t.Errorf("%q for %q: got %q, applies %t", c.suggestion, c.quote, f.Suggestion, f.Applies)
		}
	}
}

func TestOnlyAQuoteFromTheSourceRefutes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answer llmtest.Answer
		want   report.Verification // none if the finding is dropped
	}{
		"confirmed":               {verdict(true, ""), report.Confirmed},
		"quote from another file": {verdict(false, "var total = Total(nonEmpty)"), ""},
		"invented quote":          {verdict(false, "if len(items) == 0 { return 0 }"), report.Disputed},
		"no quote":                {verdict(false, ""), report.Disputed},
		"a scrap":                 {verdict(false, "}"), report.Disputed},
		"prose":                   {llmtest.Answer{Text: "It is wrong."}, report.Unverified},
		"an error":                {llmtest.Answer{Status: http.StatusBadRequest}, report.Unverified},
	} {
		result := cart(t).run(except(finds(emptyCart), isVerify, c.answer))
		if c.want == "" && (result.Verdict != report.Approve || states(result) != "refuted cart.go:4") ||
			c.want != "" && (result.Verdict != report.RequestChanges || result.Findings[0].Verification != c.want) {
			t.Errorf("%s: %s, %+v", name, result.Verdict, result.Findings)
		}
	}
}

func TestTheVerdictFollowsFailOn(t *testing.T) {
	t.Parallel()
	minor := with(func(f *finding) { f.Severity = "minor" })
	for settings, want := range map[string]report.Verdict{"": report.Approve, "review: {fail_on: minor}": report.RequestChanges} {
		f := newFixture(t, files{".github/everyline.yml": settings}, files{"cart.go": newCart, ".github/everyline.yml": "review: {fail_on: blocking}"})
		if got := f.run(finds(minor)).Verdict; got != want {
			t.Errorf("with %q: %s, want %s", settings, got, want)
		}
	}
}

func TestDuplicatesAreMergedAndTheWorstComesFirst(t *testing.T) {
	t.Parallel()
	nit := finding{Path: "cart.go", Line: 3, Severity: "nit", Title: "Total returns a mean", Quote: "func Total(items []int) int {"}
	reworded := with(func(f *finding) { f.Severity, f.Title = "blocking", "An empty cart makes it panic" })
	result := cart(t).run(except(finds(nit, emptyCart), isWhole, submit(reworded)))
	if states(result) != "new cart.go:4; new cart.go:3" || result.Findings[0].Severity != "blocking" {
		t.Errorf("got %s: %+v", states(result), result.Findings)
	}
}

func TestAFindingKeepsItsIdentity(t *testing.T) {
	t.Parallel()
	f := cart(t)
	id := f.run(finds(emptyCart)).Findings[0].ID
	f.push(files{"cart.go": strings.Replace(newCart, "\n\n", "\n\n// Total adds up.\n// It is new.\n", 1)})
	reworded := with(func(f *finding) { f.Severity, f.Title, f.Body = "nit", "Out of range", "No guard." })
	for name, model := range map[string]script{"reworded": finds(reworded), "not reported again": finds()} {
		result := f.rerun(model)
		if states(result) != "open cart.go:6" || result.Findings[0].ID != id || result.Verdict != report.RequestChanges {
			t.Errorf("%s: %s, %s, %+v", name, result.Verdict, states(result), result.Findings)
		}
	}
	f.request.Past.Dismiss(id, "by a writer")
	if result := f.rerun(finds(emptyCart)); states(result) != "dismissed cart.go:6" || result.Verdict != report.Approve {
		t.Errorf("dismissed: %s, %s", result.Verdict, states(result))
	}
}

func TestWhatBecomesOfAnEarlierFinding(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		push  files
		model script
		want  string
	}{
		"mended":   {files{"cart.go": strings.Replace(newCart, "items[0]", "first(items)", 1)}, finds(), "fixed cart.go:4"},
		"reverted": {files{"cart.go": oldCart}, finds(), "outdated cart.go:4"},
		"guarded elsewhere": {
			files{"guard.go": "var cart = mustNotBeEmpty(items)\n"},
			except(finds(), isVerify, verdict(false, "var cart = mustNotBeEmpty(items)")), "fixed cart.go:4",
		},
		"edited, and still wrong": {
			files{"cart.go": strings.Replace(newCart, "sum :=", "var sum =", 1)},
			finds(with(func(f *finding) { f.Quote = "var sum = items[0]" })), "open cart.go:4",
		},
		"edited, and not read": {
			files{"cart.go": strings.Replace(newCart, "items[0]", "first(items)", 1)},
			except(finds(), isUnit, llmtest.Answer{Text: "No."}), "open cart.go:4",
		},
	} {
		f := cart(t)
		f.run(finds(emptyCart))
		f.push(c.push)
		if got := states(f.run(c.model)); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestADefectThatReturnsGetsANewName(t *testing.T) {
	t.Parallel()
	f := cart(t)
	first := f.run(finds(emptyCart)).Findings[0].ID
	f.push(files{"cart.go": strings.Replace(newCart, "items[0]", "first(items)", 1)})
	f.run(finds())
	f.push(files{"cart.go": newCart})
	if result := f.run(finds(emptyCart)); states(result) != "new cart.go:4" || result.Findings[0].ID == first {
		t.Errorf("got %s, id %s after %s", states(result), result.Findings[0].ID, first)
	}
}

func TestOneDefectSeenFromTwoPlacesIsOneFinding(t *testing.T) {
	t.Parallel()
	symptom := finding{Path: "caller.go", Line: 2, Severity: "blocking", Title: "Start-up crashes", Body: "It may be empty.", Quote: "var total = Total(nonEmpty)"}
	model := func(answer llmtest.Answer) script {
		merging := func(r llmtest.Request) bool { return r.Submit() == "submit_duplicates" }
		return except(except(finds(emptyCart), isWhole, submit(symptom)), merging, answer)
	}
	groups := func(list string) llmtest.Answer { return llmtest.Call("submit_duplicates", `{"groups":`+list+`}`) }
	for _, answer := range []llmtest.Answer{groups("[]"), groups("[[],[1,1],[0,2,3]]"), {Text: "Both are wrong."}} {
		if got := states(cart(t).run(model(answer))); got != "new caller.go:2; new cart.go:4" {
			t.Errorf("%+v: %s", answer, got)
		}
	}

	f := cart(t)
	merged := f.run(model(groups("[[2,1]]")))
	want := report.Claim{Title: "Start-up crashes (caller.go:2)", Body: symptom.Body}
	if kept := merged.Findings[0]; states(merged) != "new cart.go:4" || kept.Severity != "blocking" || len(kept.Also) != 1 || kept.Also[0] != want {
		t.Fatalf("got %+v", merged.Findings)
	}
	if again := f.run(model(groups("[]"))); states(again) != "open cart.go:4" || len(f.asked) > 0 {
		t.Errorf("the same head: %s after %d requests", states(again), len(f.asked))
	}
	if other := f.rerun(model(groups("[[1,2]]"))); states(other) != "open cart.go:4" {
		t.Errorf("the posted finding gave way: %s", states(other))
	}

	linked := slices.Clone(f.request.Past.Findings)
	f.request.Past.Dismiss(merged.Findings[0].ID, "by a writer")
	if dismissed := f.rerun(model(groups("[]"))); dismissed.Verdict != report.Approve {
		t.Errorf("after a dismissal: %s", states(dismissed))
	}
	f.request.Past.Findings = linked
	f.push(files{"caller.go": "var total = 0\n"})
	if rest := f.rerun(finds(emptyCart)); states(rest) != "open cart.go:4; fixed caller.go:2" || rest.Findings[0].Severity != "major" || len(rest.Findings[0].Also) > 0 {
		t.Errorf("after one was mended: %s, %+v", states(rest), rest.Findings)
	}
}
