package llm

import (
	"bytes"
	"net/http"
	"testing"
)

// picky refuses with the message every request whose body holds the text or, if it is wanted, lacks it.
func picky(text string, wanted bool, message string, otherwise response) *provider {
	p := &provider{}
	p.answer = func(w http.ResponseWriter, _ *http.Request, n int) {
		if bytes.Contains(p.seen[n].body.encode(), []byte(text)) != wanted {
			failing(http.StatusBadRequest, message).write(w)
		} else {
			otherwise.write(w)
		}
	}
	return p
}

func TestAModelsDemandsAreLearntOnce(t *testing.T) {
	foreign := continued(t, ask("hi"), Reply{Message: Message{Role: Assistant, Calls: []Call{{ID: "a", Name: "search", Arguments: "{}"}}}}, "found")
	for _, c := range []struct {
		api    API
		server *provider
	}{
		{Responses, picky(`"include"`, false, "Encrypted content is not supported with this model.", fine)},
		{Chat, picky(`"thought_signature":"skip`, true, "Function call is missing a thought_signature in functionCall parts.", fine)},
		{Chat, picky(`"reasoning_content"`, true, "The `reasoning_content` in the thinking mode must be passed back to the API.", fine)},
	} {
		client := newClient(t, Config{API: c.api}, c.server)
		if first, second := complete(t, client, foreign), complete(t, client, foreign); first.Usage.Requests != 2 || second.Usage.Requests != 1 {
			t.Errorf("%s: %d requests and then %d", c.api, first.Usage.Requests, second.Usage.Requests)
		}
	}
}

func TestReasoningThatCannotBeReadBackIsLeftOutOfThatConversation(t *testing.T) {
	thought := response{body: `{"output":[{"type":"reasoning","encrypted_content":"sealed"},{"type":"function_call","call_id":"a","name":"search","arguments":"{}"}]}`}
	server := picky("sealed", false, "The encrypted content for item rs_1 could not be verified.", thought)
	client := newClient(t, Config{API: Responses}, server)
	request := continued(t, ask("hi"), complete(t, client, ask("hi")), "found")
	for range 2 {
		if reply := complete(t, client, request); reply.Usage.Requests != 2 {
			t.Errorf("%d requests, want the reasoning to be tried first", reply.Usage.Requests)
		}
	}
	wantJSON(t, server.seen[2].body["input"], `[{"role":"user","content":"hi"},
		{"type":"function_call","call_id":"a","name":"search","arguments":"{}"},{"type":"function_call_output","call_id":"a","output":"found"}]`)
}

func TestADemandThatCannotBeMetEndsTheCall(t *testing.T) {
	server := answering(failing(http.StatusBadRequest, "Encrypted content is not supported with this model."))
	_, err := newClient(t, Config{API: Responses}, server).Complete(t.Context(), ask("hi"))
	if _ = wantCause(t, err, BadRequest); len(server.seen) != 2 {
		t.Errorf("%d requests", len(server.seen))
	}
}
