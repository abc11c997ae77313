package render

import (
	"net/url"
	"regexp"

	"everyline/agents/policy"
	"everyline/agents/report"
	"everyline/digest"
)

// SARIF is a review in the Static Analysis Results Interchange Format, version 2.1.0.
type SARIF struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name  string      `json:"name"`
			Rules []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Invocations []sarifInvocation `json:"invocations"`
	Results     []sarifResult     `json:"results"`
}

type sarifRule struct {
	ID               policy.Severity `json:"id"`
	ShortDescription sarifText       `json:"shortDescription"`
}

type sarifText struct {
	Text string `json:"text"`
}

type sarifInvocation struct {
	Successful    bool                `json:"executionSuccessful"`
	Notifications []sarifNotification `json:"toolExecutionNotifications"`
}

type sarifNotification struct {
	Level   string    `json:"level"`
	Message sarifText `json:"message"`
}

type sarifResult struct {
	RuleID policy.Severity `json:"ruleId"`
	sarifNotification
	Locations    []sarifLocation             `json:"locations"`
	Fingerprints map[string]report.FindingID `json:"partialFingerprints"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
			EndLine   int `json:"endLine"`
		} `json:"region,omitzero"`
	} `json:"physicalLocation"`
}

var sarifLevels = map[policy.Severity]string{policy.Blocking: "error", policy.Major: "error", policy.Minor: "warning", policy.Nit: "note"}

var bracket = regexp.MustCompile(`(\\*)([\[\]])`)

// sarifPlain escapes what a SARIF viewer would take for a link, and the backslashes that would undo that.
func sarifPlain(text string) sarifText { return sarifText{bracket.ReplaceAllString(text, `$1$1\$2`)} }

// NewSARIF converts a review. One without a verdict is an unsuccessful run, so that no tool takes it for a clean one.
func NewSARIF(r report.Review) SARIF {
	run := sarifRun{Results: []sarifResult{}}
	run.Tool.Driver.Name = "everyline"
	for _, severity := range policy.Severities() {
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, sarifRule{severity, sarifText{"Review finding: " + string(severity)}})
	}
	invocation := sarifInvocation{r.Refusal == nil, []sarifNotification{{"note", sarifText{Coverage(r)}}}}
	if r.Refusal != nil {
		invocation.Notifications = append(invocation.Notifications, sarifNotification{"error", sarifPlain(r.Refusal.Error())})
	}
	run.Invocations = []sarifInvocation{invocation}

	for _, f := range r.Findings {
		var location sarifLocation
		location.Physical.Artifact.URI = (&url.URL{Path: string(f.Path)}).String()
		if f.Anchored && f.Side == digest.New { // other lines are not in the file that a viewer shows
			location.Physical.Region.StartLine, location.Physical.Region.EndLine = f.Line, f.EndLine
		}
		text := []string{f.Title, f.Body}
		for _, also := range f.Also {
			text = append(text, also.Title, also.Body)
		}
		message := sarifPlain(join(append(text, Doubts(f)...)...))
		run.Results = append(run.Results, sarifResult{
			f.Severity, sarifNotification{sarifLevels[f.Severity], message}, []sarifLocation{location}, map[string]report.FindingID{"everyline/v1": f.ID},
		})
	}
	return SARIF{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}}
}
