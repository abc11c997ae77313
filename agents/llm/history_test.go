package llm

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

// replayed returns the reply to a first request, and the items that the second request adds to the conversation.
func replayed(t *testing.T, api API, first response, result string) (Reply, json.RawMessage) {
	t.Helper()
	server := answering(first, fine)
	client, request := newClient(t, Config{API: api}, server), ask("hi")
	request.System = ""
	reply := complete(t, client, request)
	complete(t, client, continued(t, request, reply, result))

	var items []json.RawMessage
	if err := json.Unmarshal(server.seen[1].body[map[API]string{Chat: "messages", Responses: "input"}[api]], &items); err != nil {
		t.Fatal(err)
	}
	return reply, array(items[1:])
}

func TestChatReplaysReasoningAndSignatures(t *testing.T) {
	const message = `{"role":"assistant","content":null,"reasoning_content":"","reasoning":"hm",
		"reasoning_details":[{"type":"reasoning.encrypted","data":"opaque","index":0}],
		"tool_calls":[
			{"id":"a","type":"function","function":{"name":"search","arguments":"{\"for\": 1}"},"extra_content":{"google":{"thought_signature":"sig"}}},
			{"id":"b","type":"function","function":{"name":"search","arguments":"{}"}}]}`
	reply, sent := replayed(t, Chat, chatting(message, "stop"), "")
	if want := []Call{{"a", "search", `{"for": 1}`}, {"b", "search", "{}"}}; !reflect.DeepEqual(reply.Message.Calls, want) || reply.Cut {
		t.Errorf("got %+v", reply)
	}
	wantJSON(t, sent, `[`+message+`,{"role":"tool","tool_call_id":"a","content":"(empty)"},{"role":"tool","tool_call_id":"b","content":"(empty)"}]`)
}

func TestChatRepairsCalls(t *testing.T) {
	for _, c := range []struct{ function, finish, given, sent string }{
		{`{"name":"search","arguments":"{\"for\":\"a"}`, "length", `{"for":"a`, `{"name":"search","arguments":"{}"}`},
		{`{"name":"search","arguments":"[1]"}`, "tool_calls", `[1]`, `{"name":"search","arguments":"{}"}`},
		{`{"name":"search"}`, "tool_calls", `{}`, `{"name":"search","arguments":"{}"}`},
		{`{"name":"search","arguments":{"for":1}}`, "tool_calls", `{"for":1}`, `{"name":"search","arguments":"{\"for\":1}"}`},
		{`{"name":"functions.search","arguments":"{}"}`, "tool_calls", `{}`, `{"name":"unknown","arguments":"{}"}`},
		{`{}`, "length", ``, `{"name":"unknown","arguments":"{}"}`},
	} {
		reply, sent := replayed(t, Chat, chatting(`{"tool_calls":[{"id":"a","extra_content":1,"function":`+c.function+`}]}`, c.finish), "ok")
		if reply.Message.Calls[0].Arguments != c.given || reply.Cut != (c.finish == "length") {
			t.Errorf("%s: got %+v", c.function, reply)
		}
		wantJSON(t, sent, `[{"role":"assistant","tool_calls":[{"id":"a","type":"function","extra_content":1,"function":`+c.sent+`}]},
			{"role":"tool","tool_call_id":"a","content":"ok"}]`)
	}
}

func TestCallsGetUniqueIDs(t *testing.T) {
	const function = `"name":"search","arguments":"{}"`
	for api, first := range map[API]response{
		Chat: chatting(`{"tool_calls":[{"id":"a","function":{`+function+`}},{"id":"a","function":{`+function+`}},{"function":{`+function+`}}]}`, "stop"),
		Responses: {body: `{"output":[{"type":"function_call","call_id":"a",` + function + `},
			{"type":"function_call","call_id":"a",` + function + `},{"type":"function_call",` + function + `}]}`},
	} {
		reply, sent := replayed(t, api, first, "ok")
		for _, call := range reply.Message.Calls {
			if !regexp.MustCompile(`^(a|[A-Z0-9]{9})$`).MatchString(call.ID) || strings.Count(string(sent), `"`+call.ID+`"`) != 2 {
				t.Errorf("%s: the id %q does not pair one call with one result in %s", api, call.ID, sent)
			}
		}
	}
}

func TestChatText(t *testing.T) {
	const parts = `[{"type":"thinking","text":"hm"},{"type":"text","text":"One."},{"type":"text","text":" Two."}]`
	for _, c := range []struct {
		message, finish, text, sent string
		cut                         bool
	}{
		{`{"content":` + parts + `}`, "stop", "One. Two.", `"content":` + parts, false},
		{`{"content":null,"tool_calls":[],"reasoning_content":"hm"}`, "length", "", `"content":"(empty)","reasoning_content":"hm"`, true},
		{`{"content":null,"refusal":"No."}`, "stop", "No.", `"content":"(empty)","refusal":"No."`, false},
		{`null`, "content_filter", "", `"content":"(empty)"`, true},
	} {
		reply, sent := replayed(t, Chat, chatting(c.message, c.finish), "Go on.")
		if reply.Message.Text != c.text || reply.Cut != c.cut {
			t.Errorf("%s: got %+v", c.message, reply)
		}
		wantJSON(t, sent, `[{"role":"assistant",`+c.sent+`},{"role":"user","content":"Go on."}]`)
	}
}

func TestResponsesReplay(t *testing.T) {
	const (
		reasoning = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"opaque"}`
		message   = `{"type":"message","id":"msg_1","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"Looking."}]}`
		call      = `{"type":"function_call","id":"fc_1","call_id":"a","name":"search","arguments":"{}"}`
		plainCall = `{"type":"function_call","call_id":"a","name":"search","arguments":"{}"}`
		result    = `{"type":"function_call_output","call_id":"a","output":"ok"}`
		nudge     = `{"role":"user","content":"ok"}`
		cutCall   = `{"type":"function_call","id":"fc_1","call_id":"a","name":"search","arguments":"{\"fo"}`
	)
	for name, c := range map[string]struct {
		status, text string
		output, sent []string
	}{
		"whole":              {"completed", "Looking.", []string{reasoning, message, call}, []string{reasoning, message, call, result}},
		"invalid arguments":  {"completed", "", []string{reasoning, cutCall}, []string{reasoning, call, result}},
		"cut":                {"incomplete", "", []string{reasoning, cutCall}, []string{plainCall, result}},
		"only reasoning":     {"completed", "", []string{reasoning}, []string{`{"role":"assistant","content":"(empty)"}`, nudge}},
		"trailing reasoning": {"completed", "Looking.", []string{message, reasoning}, []string{`{"role":"assistant","content":"Looking."}`, nudge}},
		"reasoning by id":    {"completed", "", []string{`{"type":"reasoning","id":"rs_1"}`, call}, []string{plainCall, result}},
	} {
		t.Run(name, func(t *testing.T) {
			first := response{body: `{"error":null,"status":"` + c.status + `","output":[` + strings.Join(c.output, ",") + `]}`}
			reply, sent := replayed(t, Responses, first, "ok")
			if reply.Message.Text != c.text || reply.Cut != (c.status == "incomplete") {
				t.Errorf("got %+v", reply)
			}
			wantJSON(t, sent, "["+strings.Join(c.sent, ",")+"]")
		})
	}
}

func TestAnotherModelGetsThePlainMessage(t *testing.T) {
	server := answering(chatting(`{"content":"Fine.","reasoning_details":["opaque"]}`, "stop"))
	request := ask("hi")
	request = continued(t, request, complete(t, newClient(t, Config{Model: "one"}, server), request), "Go on.")
	complete(t, newClient(t, Config{Model: "two"}, server), request)
	if sent := string(server.seen[1].body["messages"]); strings.Contains(sent, "opaque") || !strings.Contains(sent, "Fine.") {
		t.Errorf("sent %s", sent)
	}
}

func TestHistoryBuiltByTheCallerIsRepaired(t *testing.T) {
	history := func() []Message {
		return []Message{
			{Role: Assistant},
			{Role: User, Text: "hi"},
			{Role: Assistant, Calls: []Call{{Name: "search", Arguments: `{"fo`}, {ID: "b", Name: "search", Arguments: `{"for":1}`}}},
			{Role: ToolResult, Text: "ok"},
			{Role: User, Text: "Go on."},
		}
	}
	server, messages := answering(fine), history()
	complete(t, newClient(t, Config{}, server), Request{Messages: messages})
	wantJSON(t, server.seen[0].body["messages"], `[
		{"role":"assistant","content":"(empty)"},
		{"role":"user","content":"hi"},
		{"role":"assistant","tool_calls":[
			{"id":"c00002000","type":"function","function":{"name":"search","arguments":"{}"}},
			{"id":"b","type":"function","function":{"name":"search","arguments":"{\"for\":1}"}}]},
		{"role":"tool","tool_call_id":"c00002000","content":"ok"},
		{"role":"tool","tool_call_id":"b","content":"(the tool was not run)"},
		{"role":"user","content":"Go on."}]`)
	if !reflect.DeepEqual(messages, history()) {
		t.Errorf("the caller's messages changed to %+v", messages)
	}
}
