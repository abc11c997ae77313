package eval

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
	"everyline/agents/report"
	"everyline/digest"
)

const oneCase = `{"id":"é","base":"a","head":"b","other":1,"golden":[{"path":"x.go","line":3,"text":"Wrong."}]}` + "\n"

func TestCasesAsPeopleSaveThem(t *testing.T) {
	want := []Case{{ID: "é", Base: "a", Head: "b", Golden: []Reference{{Path: "x.go", Line: 3, Text: "Wrong."}}}}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(oneCase)
	for _, text := range []string{oneCase, "\ufeff" + oneCase, strings.ReplaceAll(oneCase+"\n", "\n", "\r\n"), strings.TrimSpace(oneCase), wide} {
		if got, err := ReadCases(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"": "no cases", oneCase + "[": "line 2", `{"base":"a","head":"b"}`: `"golden"`, strings.Replace(oneCase, "3", "0", 1): "golden comment 1",
	} {
		if _, err := ReadCases(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func TestRate(t *testing.T) {
	server := llmtest.Start(func(r llmtest.Request) llmtest.Answer {
		if strings.Contains(r.Text(), "baffling") {
			return llmtest.Answer{Text: "I cannot say."}
		}
		return llmtest.Call("submit_match", fmt.Sprintf(`{"reason":"","match":%t}`, !strings.Contains(r.Text(), "unrelated")))
	})
	defer server.Close()
	judge, err := llm.New(llm.Config{BaseURL: server.URL, Model: "judge"})
	if err != nil {
		t.Fatal(err)
	}
	found := func(line int, title string) report.Finding {
		return report.Finding{Place: report.Place{Path: "x.go", Line: line, EndLine: line}, Claim: report.Claim{Title: title}}
	}
	labelled := Case{Golden: []Reference{{Path: "x.go", Line: 10}, {Path: "x.go", Line: 14}, {Path: "x.go", Line: 50}, {Path: "y.go", Line: 10}}}
	// The first finding is near two labels, and must leave the first of them to the second finding.
	review := report.Review{Findings: []report.Finding{found(12, ""), found(8, ""), found(9, ""), found(50, "unrelated"), found(54, "")}}
	score, err := Rate(t.Context(), judge, labelled, review)
	if err != nil || score.Location != (Tally{5, 4, 3}) || score.Judged != (Tally{5, 4, 2}) {
		t.Errorf("got %+v, %v", score, err)
	}
	if total := Total([]Score{score, {Judged: Tally{0, 1, 0}}}).Judged; total.Precision() != 0.4 || total.Recall() != 0.4 || total.F1() != 0.4 {
		t.Errorf("got %+v", total)
	}

	review.Refuse(&digest.Refusal{})
	if score, err = Rate(t.Context(), judge, labelled, review); err != nil || score.Judged != (Tally{0, 4, 0}) || score.Refusals != 1 {
		t.Errorf("without a verdict: %+v, %v", score, err)
	}
	if _, err = Rate(t.Context(), judge, labelled, report.Review{Findings: []report.Finding{found(10, "baffling")}}); err == nil {
		t.Error("a judge that failed gave a score")
	}
}
