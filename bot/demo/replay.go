package demo

import (
	_ "embed" // for the recording
	"encoding/json"
	"net/http"
	"strings"

	"everyline/agents/llm"
	"everyline/agents/llm/llmtest"
)

// recording holds the submissions that a model made about the sample. Its tool calls are not kept.
//
//go:embed recording.json
var recording []byte

// session holds the calls that a model made about the sample's issue, turn by turn.
//
//go:embed session.json
var session []byte

// Replay answers with the next turn of coding, or with the first recorded submission whose tool is offered and whose
// cue is in the request.
func Replay(request llmtest.Request) llmtest.Answer {
	var turns [][]llm.Call
	if request.Submit() == "submit_pr_description" && json.Unmarshal(session, &turns) == nil && len(turns) > 0 {
		return llmtest.Answer{Calls: turns[min(request.Turn(), len(turns)-1)]}
	}
	var answers []struct {
		Cue       string          `json:"cue"`
		Tool      string          `json:"tool"`
		Arguments json.RawMessage `json:"arguments"`
	}
	if json.Unmarshal(recording, &answers) == nil {
		for _, answer := range answers {
			if answer.Tool == request.Submit() && strings.Contains(request.Text(), answer.Cue) {
				return llmtest.Call(answer.Tool, string(answer.Arguments))
			}
		}
	}
	return llmtest.Answer{Status: http.StatusBadRequest, Text: "no answer to this request was recorded"}
}
