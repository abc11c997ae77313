package bot_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"everyline/bot"
	"everyline/bot/github"
	"everyline/bot/github/standin"
	"everyline/bot/task"
)

func fetch(url string) (status int, body string) {
	response, err := http.Get(url)
	check(err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func TestMetrics(t *testing.T) {
	h := prepare(t, onRedis)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	h.tune = func(s *bot.Server) { s.Metrics = listener }
	s, p := h.serve(), h.open("a", clean)
	scrape := func() string {
		_, body := fetch("http://" + listener.Addr().String() + "/metrics")
		return body
	}
	shows := func(lines ...string) {
		t.Helper()
		for _, line := range lines {
			h.eventually(line, func() bool { return strings.Contains(scrape(), "\neveryline_"+line+"\n") })
		}
	}
	shows(`queue_depth{lane="work"} 0`, `mirror_bytes 0`)

	reached, release := h.model.hold()
	p.send("agent:review")
	h.receive("the model", reached)
	shows(`queue_depth{lane="work"} 1`, `queue_depth{lane="control"} 0`, `tasks_running{lane="work"} 1`)
	release()
	h.settle()
	usage := task.UsageOf(h.history(task.KindReview).Events)
	check(h.repo.SetFaults(standin.Faults{PhantomFiles: 3}))
	p.say("agent:review")
	p.say("agent:waive")
	p.say("no command")
	must(h.hub.Redeliver(standin.Delivery{GUID: "bad", Event: github.EventIssueComment, Payload: []byte("{")}))
	unsigned, err := http.Post(s.url+"/webhook", "application/json", strings.NewReader("{}"))
	check(err)
	check(unsigned.Body.Close())

	shows(`deliveries_total{outcome="accepted"} 3`, `deliveries_total{outcome="ignored"} 1`, `deliveries_total{outcome="malformed"} 1`,
		`deliveries_total{outcome="bad_signature"} 1`, `receiver_duration_seconds_count 6`,
		`tasks_total{kind="review",outcome="approve"} 1`, `tasks_total{kind="review",outcome="refused"} 1`,
		`task_duration_seconds_count{kind="waive",outcome="refused"} 1`,
		`refusals_total{cause="fewer_files"} 1`, `refusals_total{cause="failed"} 1`,
		fmt.Sprint(`tokens_total{type="input"} `, usage.Input), fmt.Sprint(`tokens_total{type="output"} `, usage.Output),
		`queue_depth{lane="work"} 0`, `tasks_running{lane="work"} 0`)
	h.eventually("the mirror's size", func() bool { return !strings.Contains(scrape(), "everyline_mirror_bytes 0\n") })
	h.lacks(scrape(), "acme", "shop")
	status, _ := fetch(s.url + "/metrics")
	h.equal("status at the public address", status, http.StatusNotFound)
}
