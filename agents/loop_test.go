package agents

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"everyline/agents/llm"
	"everyline/digest"
)

// script is a model that gives its replies in order, and then fails.
type script struct {
	identity string
	replies  []llm.Reply
	asked    []llm.Request
}

var errScriptEnded = errors.New("the script has ended")

func (s *script) Window() int      { return 8192 }
func (s *script) Identity() string { return s.identity }

func (s *script) Complete(_ context.Context, request llm.Request) (llm.Reply, error) {
	if s.asked = append(s.asked, request); len(s.asked) > len(s.replies) {
		return llm.Reply{}, errScriptEnded
	}
	return s.replies[len(s.asked)-1], nil
}

// lastSent returns the messages of the last request that follow the model's last answer.
func (s *script) lastSent() []llm.Message {
	messages := s.asked[len(s.asked)-1].Messages
	at := len(messages)
	for at > 0 && messages[at-1].Role != llm.Assistant {
		at--
	}
	return messages[at:]
}

// calls returns a reply that makes calls, each given as a name and its arguments.
func calls(pairs ...string) llm.Reply {
	reply := llm.Reply{Message: llm.Message{Role: llm.Assistant}, Usage: llm.Usage{Requests: 1}}
	for pair := range slices.Chunk(pairs, 2) {
		reply.Message.Calls = append(reply.Message.Calls, llm.Call{ID: fmt.Sprint(len(reply.Message.Calls)), Name: pair[0], Arguments: pair[1]})
	}
	return reply
}

type answer struct {
	Summary  string
	Findings []struct{ Line int }
}

const submit, valid = "submit_findings", `{"summary":"done", "findings":[]}`

var (
	submitAnswer = NewSubmission[answer](submit)
	submits      = calls(submit, valid)
	looksUp      = calls("search", `{"pattern":"a"}`)
)

// job returns a conversation whose one tool answers from a table.
func job(results map[string]string) Conversation[answer] {
	search := newTool(searchSpec, MaxToolChars, func(_ context.Context, a searchArguments) (string, error) { return results[a.Pattern], nil })
	return Conversation[answer]{System: "system", Prompt: "prompt", Tools: []Tool{search}, Submit: submitAnswer}
}

// shelf keeps receipts as the ledger does, in JSON.
type shelf map[Hash][]byte

func (s shelf) Save(ctx context.Context, r Receipt) (err error) {
	s[r.Key], err = json.Marshal(r)
	return errors.Join(err, ctx.Err())
}

func (s shelf) Load(_ context.Context, key Hash) (r Receipt, found bool, err error) {
	if s[key] == nil {
		return r, false, nil
	}
	err = json.Unmarshal(s[key], &r)
	r.Reused = true
	return r, true, err
}

func TestFaultyAnswersAreRepairedAFewTimes(t *testing.T) {
	finding := func(line, severity string) llm.Reply {
		return calls(submit, fmt.Sprintf(`{"summary":"","findings":[{"path":"a","line":%s,"severity":%q,"title":"","body":"","quote":""}]}`, line, severity))
	}
	for name, fault := range map[string]llm.Reply{
		"prose":          {Message: llm.Message{Role: llm.Assistant, Text: "No issues. " + valid}},
		"cut off":        {Message: submits.Message, Cut: true},
		"not JSON":       calls(submit, `{"summary":`),
		"no arguments":   calls(submit, ""),
		"null findings":  calls(submit, `{"summary":"","findings":null}`),
		"bad severity":   finding("1", "huge"),
		"line too large": finding("1e30", "nit"),
		"twice":          calls(submit, valid, "search", "{}", submit, valid),
	} {
		model := &script{replies: []llm.Reply{fault, fault, submits}}
		outcome, err := Converse(t.Context(), Runner{Model: model, Receipts: NoReceipts{}}, job(nil))
		equal(t, name+": error", err, nil)
		equal(t, name+": answer", outcome.Value.Summary, "done")
		equal(t, name+": a reply to each call", len(model.lastSent()), max(len(fault.Message.Calls), 1))
		contains(t, name, model.lastSent()[0].Text, submit)

		kept := shelf{}
		_, err = Converse(t.Context(), Runner{Model: &script{replies: []llm.Reply{fault, fault, fault, submits}}, Receipts: kept}, job(nil))
		equal(t, name+": gives up", errors.Is(err, ErrNoSubmission), true)
		equal(t, name+": receipts", len(kept), 0)
	}
}

func TestToolResultsGoBackInOrderIfTheyFit(t *testing.T) {
	half := strings.Repeat("word ", 3000)
	model := &script{replies: []llm.Reply{
		calls("search", `{"pattern":"half"}`, "search", `{"pattern":"half"}`, "bash", "{}", "search", `{"pattern":"a"}`), submits,
	}}
	_, err := Converse(t.Context(), Runner{Model: model, Receipts: NoReceipts{}}, job(map[string]string{"half": half, "a": "small"}))
	noError(t, err)
	for i, want := range []string{half, "does not fit", "no such tool", "small"} {
		equal(t, "call", model.lastSent()[i].CallID, fmt.Sprint(i))
		contains(t, "result", model.lastSent()[i].Text, want)
	}
	offered := model.asked[0].Tools
	equal(t, "tools", []string{offered[0].Name, offered[len(offered)-1].Name}, []string{"search", submit})
}

func TestLookupsAreBounded(t *testing.T) {
	model := &script{replies: slices.Repeat([]llm.Reply{looksUp}, 100)}
	_, err := Converse(t.Context(), Runner{Model: model, Receipts: NoReceipts{}}, job(nil))
	equal(t, "gives up", errors.Is(err, ErrNoSubmission), true)
	equal(t, "requests", len(model.asked), maxLookups+maxRepairs+1)
}

func TestAModelsFailureLeavesNoReceipt(t *testing.T) {
	kept := shelf{}
	_, err := Converse(t.Context(), Runner{Model: &script{replies: []llm.Reply{looksUp}}, Receipts: kept}, job(nil))
	equal(t, "error", err, errScriptEnded)
	equal(t, "receipts", len(kept), 0)
}

func TestExplain(t *testing.T) {
	for _, c := range []struct {
		err              error
		cause            digest.Cause
		lasting, tooMuch bool
	}{
		{ErrNoSubmission, digest.CauseModel, false, true},
		{ErrDivided, digest.CauseModel, false, true},
		{llm.ErrShortened, digest.CauseWindow, false, true},
		{llm.ErrOverflow, digest.CauseWindow, false, true},
		{&llm.Error{Cause: llm.Credentials, Message: "PRIVATE"}, digest.CauseModel, true, false},
		{&llm.Error{Cause: llm.Unavailable, Message: "PRIVATE"}, digest.CauseModel, false, false},
		{&digest.Refusal{Cause: digest.CauseBudget}, digest.CauseBudget, true, false},
		{&llm.RateLimitError{}, "", false, false},
		{context.Canceled, "", false, false},
	} {
		err := fmt.Errorf("PRIVATE: %w", c.err)
		refusal, lasting := Explain(err)
		if (refusal == nil) != (c.cause == "") || lasting != c.lasting || TooMuch(err) != c.tooMuch ||
			refusal != nil && (refusal.Cause != c.cause || strings.Contains(refusal.Error(), "PRIVATE")) {
			t.Errorf("%v: %+v, lasting %t", c.err, refusal, lasting)
		}
	}
}
