package bot

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
)

// reception is what became of a delivery.
type reception string

const (
	accepted     reception = "accepted" // it asked for tasks, and they are stored
	ignored      reception = "ignored"  // it asked for none
	badSignature reception = "bad_signature"
	tooLarge     reception = "too_large"
	malformed    reception = "malformed"
	unrecorded   reception = "unrecorded" // the ledger failed
)

// metrics counts what one server does. Every label's values are fixed in code, so none names a repository or a person.
type metrics struct {
	registry                                          *prometheus.Registry
	deliveries, redeliveries, tasks, refusals, tokens *prometheus.CounterVec
	receiving                                         prometheus.Histogram
	taskTime                                          *prometheus.HistogramVec
	running                                           *prometheus.GaugeVec
	mirrorBytes                                       prometheus.Gauge
	depth                                             *depthGauge
}

func newMetrics(book *ledger.Ledger) *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), depth: &depthGauge{
		ledger: book,
		desc:   prometheus.NewDesc("everyline_queue_depth", "Tasks that are queued, waiting or running, on all servers.", []string{"lane"}, nil),
	}}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), m.depth)
	add := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m.deliveries = counter("everyline_deliveries_total", "Webhooks received.", "outcome")
	m.redeliveries = counter("everyline_redeliveries_total", "Requests that GitHub send a missed webhook again.", "outcome")
	m.tasks = counter("everyline_tasks_total", "Tasks finished.", "kind", "outcome")
	m.refusals = counter("everyline_refusals_total", "Tasks that ended in a refusal.", "cause")
	m.tokens = counter("everyline_tokens_total", "Model tokens, counted when a task ends or is handed back. Input leaves out cached.", "type")
	m.receiving = add.NewHistogram(prometheus.HistogramOpts{
		Name: "everyline_receiver_duration_seconds", Help: "Time to answer a webhook.", Buckets: prometheus.DefBuckets,
	})
	m.taskTime = add.NewHistogramVec(prometheus.HistogramOpts{
		Name: "everyline_task_duration_seconds", Help: "Time from a task's submission to its end, waits included.",
		Buckets: []float64{1, 2.5, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600},
	}, []string{"kind", "outcome"})
	m.running = add.NewGaugeVec(prometheus.GaugeOpts{Name: "everyline_tasks_running", Help: "Tasks that this server holds."}, []string{"lane"})
	m.mirrorBytes = add.NewGauge(prometheus.GaugeOpts{Name: "everyline_mirror_bytes", Help: "Size of this server's mirrors after the last pruning."})

	// A series that starts at zero lets rate() see its first event.
	for _, r := range []reception{accepted, ignored, badSignature, tooLarge, malformed, unrecorded} {
		m.deliveries.WithLabelValues(string(r))
	}
	for lane := range workers {
		m.running.WithLabelValues(string(lane))
	}
	return m
}

func (m *metrics) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	return mux
}

func (m *metrics) received(r reception, took time.Duration) {
	m.deliveries.WithLabelValues(string(r)).Inc()
	m.receiving.Observe(took.Seconds())
	if r == accepted {
		m.depth.changed.Store(true)
	}
}

func (m *metrics) askedAgain(err error) {
	outcome := "asked"
	if err != nil {
		outcome = "failed"
	}
	m.redeliveries.WithLabelValues(outcome).Inc()
}

// measure calls work, which returns the cause of a refusal, and counts what it did with the task.
func (m *metrics) measure(run *ledger.Run, work func() digest.Cause) {
	running, earlier := m.running.WithLabelValues(string(run.Task().Lane)), len(run.Events())
	running.Inc()
	defer running.Dec()
	cause := work()

	m.depth.changed.Store(true)
	usage := task.UsageOf(run.Events()[earlier:])
	for name, tokens := range map[string]int64{"input": usage.Input - usage.Cached, "cached": usage.Cached, "output": usage.Output} {
		m.tokens.WithLabelValues(name).Add(float64(max(tokens, 0))) // a provider's figures may not add up
	}
	t := run.Task()
	if t.Status != ledger.Done {
		return
	}
	if t.Outcome == task.Refused {
		m.refusals.WithLabelValues(string(cause)).Inc()
	}
	m.taskTime.WithLabelValues(string(t.Kind), string(t.Outcome)).Observe(max(t.Updated.Sub(t.Created), 0).Seconds())
	m.tasks.WithLabelValues(string(t.Kind), string(t.Outcome)).Inc()
}

const (
	// depthLife is how long an idle server repeats a reading, as a hosted Redis charges by the command.
	depthLife    = time.Minute
	depthTimeout = 2 * time.Second
)

// depthGauge reads the queues' depths when it is scraped. It has no value while the ledger does not answer.
type depthGauge struct {
	ledger  *ledger.Ledger
	desc    *prometheus.Desc
	changed atomic.Bool // this server has touched a queue since the reading

	mu      sync.Mutex
	read    time.Time
	reading []prometheus.Metric
}

func (g *depthGauge) Describe(descs chan<- *prometheus.Desc) { descs <- g.desc }

func (g *depthGauge) Collect(metrics chan<- prometheus.Metric) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.changed.Swap(false) || len(g.reading) < len(workers) || time.Since(g.read) > depthLife {
		ctx, cancel := context.WithTimeout(context.Background(), depthTimeout)
		defer cancel()
		g.read, g.reading = time.Now(), nil
		for lane := range workers {
			if depth, err := g.ledger.Depth(ctx, lane); err == nil {
				g.reading = append(g.reading, prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, float64(depth), string(lane)))
			}
		}
	}
	for _, metric := range g.reading {
		metrics <- metric
	}
}
