package llm

import "testing"

func TestTrueCountsLieBetweenFloorAndEstimate(t *testing.T) {
	for _, sample := range samples {
		least, most := min(sample.o200k, sample.cl100k), max(sample.o200k, sample.cl100k)
		if low, high := int(floor(sample.text)), Estimate(sample.text); low > least || high < most {
			t.Errorf("%s: %d to %d tokens, but the floor is %d and the estimate %d", sample.name, least, most, low, high)
		}
	}
}

func TestBoundsAreCloseOnSource(t *testing.T) {
	code := samples[0]
	if low, high := int(floor(code.text)), Estimate(code.text); low < code.o200k*6/10 || high > code.o200k*13/10 {
		t.Errorf("%d tokens, but the floor is %d and the estimate %d", code.o200k, low, high)
	}
}

func TestRequestEstimateCoversEveryPart(t *testing.T) {
	text := source(10)
	for name, request := range map[string]Request{
		"system":    {System: text},
		"message":   {Messages: []Message{{Text: text}}},
		"call":      {Messages: []Message{{Calls: []Call{{Arguments: text}}}}},
		"reasoning": {Messages: []Message{{Native: &Native{OutputTokens: int64(Estimate(text))}}}},
		"tool":      {Tools: []Tool{{Schema: []byte(text)}}},
	} {
		if request.Estimate() <= Estimate(text) {
			t.Errorf("the %s is not counted", name)
		}
	}
}
