package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"everyline/bot"
	"everyline/bot/web"
	"everyline/ledger"
)

type webCommand struct {
	Task ledger.TaskID `arg:"" optional:"" help:"The task to link to. Default: the list."`
	Port uint16        `placeholder:"PORT" help:"The port on 127.0.0.1. Default: any free one."`
}

func (webCommand) Help() string {
	return "Prints a link, and serves it on this machine alone until you stop it. The link holds a token that opens every task on the ledger. " +
		"Started in a clone, it also finds there the source of reviews that ran elsewhere.\n\n" + examples(
		"everyline web",
		"everyline web ID --port 7070    # one task, as printed by runs list")
}

func (c webCommand) Run(p *process) error {
	s, err := p.env.settings()
	if err != nil {
		return err
	}
	engine, err := p.newEngine(s)
	if err != nil {
		return err
	}
	if engine.Ledger, err = p.openLedger(s); err != nil {
		return err
	}
	if _, err := engine.Ledger.Task(p.ctx, c.Task); c.Task != "" && errors.Is(err, ledger.ErrNotFound) {
		return misuse(fmt.Sprintf("there is no task %q; see everyline runs list", c.Task))
	}
	// With the App's credentials, the source of its tasks can be fetched too.
	engine.App, _, _ = p.env.app(s.endpoints)
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(c.Port))))
	if err != nil {
		return usageError{fmt.Errorf("%w; choose another --port", err)}
	}
	pages := web.Loopback(engine, listener.Addr())
	pages.LookIn(p.dir)
	fmt.Fprintln(p.stdout, pages.Link(c.Task))
	p.log.Info("listening", "address", listener.Addr().String())

	// A revert that is under way is stopped with the process, and gets the time to record that.
	server := &http.Server{Handler: pages, ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return p.ctx }}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-p.ctx.Done():
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(p.ctx), 3*time.Second)
	defer cancel()
	_ = server.Shutdown(closing)
	return server.Close()
}

// signIn returns what lets people sign in to a server's pages.
func (p *process) signIn(server *bot.Server) web.SignIn {
	return web.SignIn{
		PublicURL: server.Engine.PublicURL, ClientID: p.env.get("GITHUB_APP_CLIENT_ID"), ClientSecret: p.env.get("GITHUB_APP_CLIENT_SECRET"), Secret: server.Secret,
	}
}
