package main

import (
	"cmp"
	"fmt"
	"net"
	"time"

	"everyline/bot"
)

// serverPatience is how long a request waits out the model's rate limit before its task goes back to the queue.
const serverPatience = 20 * time.Second

type serveCommand struct{}

func (serveCommand) Run(p *process) error {
	server, listener, err := p.newServer()
	if err != nil {
		return err
	}
	p.log.Info("listening", "address", listener.Addr().String(), "github", server.Engine.Endpoints.Server, "model", server.Engine.Model.Model())
	return server.Serve(p.ctx, listener)
}

func (p *process) newServer() (*bot.Server, net.Listener, error) {
	s, err := p.env.settings()
	if err != nil {
		return nil, nil, err
	}
	engine, err := p.newEngine(s)
	if err != nil {
		return nil, nil, err
	}
	server := &bot.Server{Engine: engine}
	if engine.App, server.Secret, err = p.env.app(s.endpoints); err != nil {
		return nil, nil, err
	}
	s.model.Patience = serverPatience
	if err := p.equip(engine, s); err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("tcp", cmp.Or(p.env.get("EVERYLINE_LISTEN"), defaultListen))
	if err != nil {
		return nil, nil, usageError{fmt.Errorf("%w; set EVERYLINE_LISTEN to a free host:port", err)}
	}
	return server, listener, nil
}
