package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"everyline/bot"
	"everyline/bot/web"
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
	if !p.signIn(server).Complete() {
		p.log.Warn("the run pages are closed; they need EVERYLINE_PUBLIC_URL, GITHUB_APP_CLIENT_ID and GITHUB_APP_CLIENT_SECRET")
	}
	if server.Metrics != nil {
		p.log.Info("serving metrics", "address", server.Metrics.Addr().String())
	}
	defer context.AfterFunc(p.ctx, func() { p.log.Info("shutting down; tasks go back to the queue") })()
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
	if err := readSize(p.env, "EVERYLINE_MIRROR_CAP", &server.MirrorCap); err != nil {
		return nil, nil, err
	}
	if server.Pages, err = web.Hosted(engine, p.signIn(server)); err != nil {
		return nil, nil, usageError{err}
	}
	s.model.Patience = serverPatience
	if err := p.equip(engine, s); err != nil {
		return nil, nil, err
	}
	if server.Metrics, err = p.listen("EVERYLINE_METRICS_LISTEN", ""); err != nil {
		return nil, nil, err
	}
	listener, err := p.listen("EVERYLINE_LISTEN", defaultListen)
	return server, listener, err
}

// listen opens the address in a variable, or else the fallback. With neither it returns nil.
func (p *process) listen(variable, fallback string) (net.Listener, error) {
	address := cmp.Or(p.env.get(variable), fallback)
	if address == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, usageError{fmt.Errorf("%w; set %s to a free host:port", err, variable)}
	}
	p.closers = append(p.closers, listener)
	return listener, nil
}
