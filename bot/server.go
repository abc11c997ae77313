// Package bot is the GitHub App's server: it receives webhooks and runs the workers.
//
// The receiver verifies a delivery, records the tasks that it asks for, and only then answers; it makes no other
// request. So nothing that was acknowledged is lost, a repeated delivery does nothing, and who may ask for what is
// decided later, by the task.
//
// Beside the workers, a server has GitHub send again the deliveries that were missed, keeps its mirrors under a cap,
// and removes the data of repositories that the App has lost.
package bot

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"everyline/bot/clock"
	"everyline/bot/github"
	"everyline/bot/task"
	"everyline/digest"
	"everyline/ledger"
)

// How many tasks one process runs at once. They mostly wait for the model, whose client sets the real pace.
var workers = map[ledger.Lane]int{ledger.Work: 32, ledger.Control: 16}

const (
	defaultInterval = 5 * time.Minute
	// drainTime is how long a request in progress has at shutdown.
	drainTime = 5 * time.Second
)

// Server is one process of the App.
type Server struct {
	Engine *task.Engine
	Secret []byte // of the webhooks
	// Pages, if set, answers all but the webhooks and the health check.
	Pages http.Handler
	// Metrics, if set, is where GET /metrics is served.
	Metrics net.Listener
	// MirrorCap is how many bytes of mirrors are kept; 0 means DefaultMirrorCap.
	MirrorCap int64
	// Interval is the time between rounds of redelivery and pruning; 0 means five minutes.
	Interval time.Duration

	metrics *metrics
	worked  chan struct{} // holds a value if the disk is worth a look
}

func (s *Server) interval() time.Duration { return cmp.Or(s.Interval, defaultInterval) }

// Serve answers on the listener and works until ctx ends. It then hands its tasks back to the queue.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	s.metrics, s.worked = newMetrics(s.Engine.Ledger), make(chan struct{}, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /webhook", s.receive)
	mux.HandleFunc("GET /healthz", s.health)
	if s.Pages != nil {
		mux.Handle("/", s.Pages)
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serveHTTP(ctx, listener, mux) })
	if s.Metrics != nil {
		group.Go(func() error { return serveHTTP(ctx, s.Metrics, s.metrics.handler()) })
	}
	var running sync.WaitGroup
	defer running.Wait()
	for lane, limit := range workers {
		running.Go(func() { s.work(ctx, lane, limit) })
	}
	running.Go(func() { s.recoverDeliveries(ctx) })
	running.Go(func() { s.keepDisk(ctx) })
	running.Go(func() { s.keepLedger(ctx) })
	return group.Wait()
}

// serveHTTP serves until the listener fails, or ctx ends and the requests in progress have had their time.
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	defer server.Close() // a delivery that is cut off was not acknowledged
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	_ = server.Shutdown(closing)
	<-ended
	return nil
}

// work claims a lane's tasks while it has a worker free.
func (s *Server) work(ctx context.Context, lane ledger.Lane, limit int) {
	var running sync.WaitGroup
	defer running.Wait()
	slots := make(chan struct{}, limit)
	for ctx.Err() == nil {
		slots <- struct{}{}
		run, err := s.Engine.Ledger.Claim(ctx, lane)
		if err == nil {
			running.Go(func() {
				defer func() { <-slots }()
				s.metrics.measure(run, func() digest.Cause { return s.carryOut(ctx, run) })
			})
			continue
		}
		<-slots
		if ctx.Err() == nil {
			s.Engine.Log.Error("no task could be claimed", "error", err)
		}
		_ = clock.Sleep(ctx, s.Engine.Backoff)
	}
}

// carryOut takes a task as far as it goes, and returns the cause of its refusal, if any.
func (s *Server) carryOut(ctx context.Context, run *ledger.Run) digest.Cause {
	defer s.nudge()
	if run.Task().Kind == KindUninstall {
		s.uninstall(ctx, run)
		return ""
	}
	return s.Engine.Work(ctx, run)
}

func (s *Server) nudge() {
	select {
	case s.worked <- struct{}{}:
	default:
	}
}

func (s *Server) receive(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	outcome := s.answer(w, r)
	s.metrics.received(outcome, time.Since(began))
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) reception {
	delivery, err := github.ParseWebhook(r, s.Secret)
	if err != nil {
		outcome, status := malformed, http.StatusBadRequest
		if errors.Is(err, github.ErrSignature) {
			outcome, status = badSignature, http.StatusUnauthorized
		} else if errors.Is(err, github.ErrTooLarge) {
			outcome, status = tooLarge, http.StatusRequestEntityTooLarge
		}
		s.Engine.Log.Warn("a webhook was turned away", "error", err)
		http.Error(w, err.Error(), status)
		return outcome
	}
	outcome := accepted
	switch {
	case delivery.Departure != nil:
		err = s.submitUninstall(r.Context(), delivery)
	case delivery.Installation == 0 || len(triggers(s.Engine.Endpoints, delivery)) == 0:
		outcome = ignored
	default:
		err = Submit(r.Context(), s.Engine, delivery)
	}
	if err != nil {
		s.Engine.Log.Error("a delivery could not be recorded", "delivery", delivery.GUID, "error", err)
		http.Error(w, "the delivery could not be recorded", http.StatusServiceUnavailable)
		return unrecorded
	}
	w.WriteHeader(http.StatusAccepted)
	return outcome
}

func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	if err := s.Engine.Ledger.Ping(r.Context()); err != nil {
		http.Error(w, "the ledger does not answer", http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok\n"))
}
