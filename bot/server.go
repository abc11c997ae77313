// Package bot is the GitHub App's server: it receives webhooks and runs the workers.
//
// The receiver verifies a delivery, records the tasks that it asks for, and only then answers; it makes no other
// request. So nothing that was acknowledged is lost, a repeated delivery does nothing, and who may ask for what is
// decided later, by the task.
package bot

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"everyline/bot/github"
	"everyline/bot/task"
	"everyline/ledger"
)

// How many tasks one process runs at once. They mostly wait for the model, whose client sets the real pace.
var workers = map[ledger.Lane]int{ledger.Work: 32, ledger.Control: 16}

// Server is one process of the App.
type Server struct {
	Engine *task.Engine
	Secret []byte // of the webhooks
}

// Serve answers on the listener and works until ctx ends. It then hands its tasks back to the queue.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /webhook", s.receive)
	mux.HandleFunc("GET /healthz", s.health)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}

	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	for lane, limit := range workers {
		running.Go(func() { s.work(ctx, lane, limit) })
	}
	running.Go(func() {
		<-ctx.Done()
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = server.Shutdown(closing) // a delivery that is cut off was not acknowledged
	})
	err := server.Serve(listener)
	stop()
	running.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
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
				s.Engine.Work(ctx, run)
			})
			continue
		}
		<-slots
		if ctx.Err() == nil {
			s.Engine.Log.Error("no task could be claimed", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(s.Engine.Backoff):
		}
	}
}

func (s *Server) receive(w http.ResponseWriter, r *http.Request) {
	delivery, err := github.ParseWebhook(r, s.Secret)
	if err != nil {
		status := http.StatusBadRequest
		if errors.Is(err, github.ErrSignature) {
			status = http.StatusUnauthorized
		} else if errors.Is(err, github.ErrTooLarge) {
			status = http.StatusRequestEntityTooLarge
		}
		s.Engine.Log.Warn("a webhook was turned away", "error", err)
		http.Error(w, err.Error(), status)
		return
	}
	if err := Submit(r.Context(), s.Engine, delivery); err != nil {
		s.Engine.Log.Error("a delivery could not be recorded", "delivery", delivery.GUID, "error", err)
		http.Error(w, "the delivery could not be recorded", http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	if err := s.Engine.Ledger.Ping(r.Context()); err != nil {
		http.Error(w, "the ledger does not answer", http.StatusServiceUnavailable)
		return
	}
	_, _ = w.Write([]byte("ok\n"))
}
