package bot_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"everyline/bot"
	"everyline/bot/github"
	"everyline/bot/github/standin"
)

const listDeliveries = "GET /app/hook/deliveries"

func quickRounds(s *bot.Server) { s.Interval = 2 * time.Millisecond }

// eventually waits for a condition that no write to the ledger announces.
func (h *harness) eventually(what string, holds func() bool) {
	h.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatalf("gave up waiting for %s", what)
		}
	}
}

// callsTo counts the requests to GitHub that end so.
func (h *harness) callsTo(suffix string) int {
	return len(slices.DeleteFunc(h.hub.Calls(), func(call string) bool { return !strings.HasSuffix(call, suffix) }))
}

// moreRounds waits for some further listings of the deliveries.
func (h *harness) moreRounds(n int) {
	h.Helper()
	n += h.callsTo(listDeliveries)
	h.eventually("more rounds", func() bool { return h.callsTo(listDeliveries) >= n })
}

// answerWith sends the webhooks to something that is not our server. With status 0 it does not answer.
func (h *harness) answerWith(status int) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(status)
	}))
	h.Cleanup(other.Close)
	h.hub.SetWebhook(other.URL)
}

func (h *harness) ping(guid string) standin.Delivery {
	return must(h.hub.Redeliver(standin.Delivery{GUID: guid, Event: "ping", Payload: []byte("{}")}))
}

func (h *harness) awaitAccepted(d standin.Delivery) {
	h.Helper()
	h.eventually("the redelivery", func() bool { return slices.Contains(h.hub.Attempts(d), http.StatusAccepted) })
}

func TestServersThatStartAskOnceForWhatWasMissed(t *testing.T) {
	for name, store := range storages {
		t.Run(name, func(t *testing.T) {
			h := prepare(t, store)
			p := h.open("a", clean)
			h.answerWith(http.StatusBadGateway)
			tooOld := p.send("agent:help")
			h.hub.AgeAttempts(github.RedeliveryWindow + time.Hour)
			refused, mended := p.send("agent:help"), p.send("agent:help")
			h.answerWith(0)
			unanswered, _ := h.repo.Comment(p.number, standin.Maintainer, "agent:help")
			h.answerWith(http.StatusOK)
			must(h.hub.Redeliver(mended))
			for i := range 150 { // the misses are not on the first page
				h.ping(fmt.Sprint(i))
			}

			servers := []*server{h.serve(), h.serve(), h.serve()}
			h.awaitAccepted(refused)
			h.awaitAccepted(unanswered)
			h.settle()
			for _, s := range servers {
				s.stop()
			}
			h.equal("attempts", [][]int{h.hub.Attempts(tooOld), h.hub.Attempts(refused), h.hub.Attempts(mended), h.hub.Attempts(unanswered)},
				[][]int{{502}, {502, 202}, {502, 200}, {0, 202}})
			h.equal("asks", h.callsTo("/attempts"), 2)
			p.wantComments(2)
		})
	}
}

func TestADeliveryThatAlwaysFailsIsGivenUp(t *testing.T) {
	h := prepare(t, onSQLite)
	h.tune = quickRounds
	s := h.serve()
	d := must(h.hub.Redeliver(standin.Delivery{GUID: "bad", Event: github.EventIssueComment, Payload: []byte("{")}))
	h.eventually("five more attempts", func() bool { return len(h.hub.Attempts(d)) >= 6 })
	s.stop()
	h.serve()
	h.moreRounds(300) // longer than a sixth pause would be
	h.equal("asks", h.callsTo("/attempts"), 5)
}

func TestARoundAsksForTheOldestFew(t *testing.T) {
	h := prepare(t, onSQLite)
	h.answerWith(http.StatusBadGateway)
	var missed []standin.Delivery
	for i := range 70 {
		missed = append(missed, h.ping(fmt.Sprint(i)))
	}
	first := h.serve()
	for _, d := range missed[:60] {
		h.awaitAccepted(d)
	}
	first.stop()
	h.equal("asks of one round", h.callsTo("/attempts"), 60)
	h.serve()
	for _, d := range missed[60:] {
		h.awaitAccepted(d)
	}
	h.equal("asks of two", h.callsTo("/attempts"), 70)
}

func TestAFailedAskEndsItsRound(t *testing.T) {
	h := prepare(t, onSQLite)
	h.answerWith(http.StatusBadGateway)
	failing, spared := h.ping("1"), h.ping("2")
	h.intercept("POST /attempts", first(1, standin.Fail(http.StatusBadGateway, "Bad Gateway")))
	s := h.serve()
	h.eventually("the warning", func() bool { return strings.Contains(h.log.String(), "could not be recovered") })
	s.stop()
	h.equal("asks", h.callsTo("/attempts"), 1)
	h.serve()
	h.awaitAccepted(spared)
	h.equal("attempts at the one that waits its turn", h.hub.Attempts(failing), []int{502})
}

func TestAGitHubWithoutTheDeliveriesAPIIsLoggedOnce(t *testing.T) {
	h := prepare(t, onSQLite)
	h.tune = quickRounds
	h.intercept(listDeliveries, func(int) standin.Fault { return standin.Fail(http.StatusNotFound, "Not Found") })
	h.serve()
	h.moreRounds(3)
	p := h.open("a", clean)
	p.say("agent:help")
	p.wantComments(1)
	h.equal("warnings", strings.Count(h.log.String(), "level=WARN"), 1)
	h.contains(h.log.String(), "does not list the App's deliveries")
}
