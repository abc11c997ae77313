package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"everyline/agents/llm/llmtest"
	"everyline/bot/demo"
	"everyline/bot/github/standin"
	"everyline/bot/web"
)

type demoCommand struct {
	Live bool `help:"Use your own model, in place of the recorded answers."`
	Stay bool `help:"Keep the run pages up until you stop it."`
}

// demoVariables are the prefixes of the variables that the demo takes from the user, with --live and without.
var (
	demoVariables = []string{"PATH=", "TMPDIR=", "NO_COLOR=", "TERM=", "GIT_EXEC_PATH="}
	liveVariables = []string{"OPENAI_", "EVERYLINE_MODEL", "EVERYLINE_PRICE_", "EVERYLINE_BUDGET_TOKENS="}
)

// Run starts the real server, with a ledger and a GitHub of its own that are gone when it ends.
func (c demoCommand) Run(p *process) error {
	dir, err := os.MkdirTemp("", "everyline-demo-")
	if err != nil {
		return err
	}
	p.closers = append(p.closers, closeFunc(func() error { return os.RemoveAll(dir) }))
	hub, err := standin.Start(filepath.Join(dir, "github"))
	if err != nil {
		return err
	}
	p.closers = append(p.closers, hub)

	kept, model := demoVariables, "The model's answers are recorded: a model wrote them earlier. With --live, yours answers."
	if c.Live {
		kept, model = slices.Concat(kept, liveVariables), "The model is yours: "+p.env.get("EVERYLINE_MODEL")+"."
	}
	p.env = slices.DeleteFunc(slices.Clone(p.env), func(entry string) bool {
		return !slices.ContainsFunc(kept, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	p.env = append(p.env, "EVERYLINE_DATA_DIR="+filepath.Join(dir, "data"), "EVERYLINE_LISTEN=127.0.0.1:0", "GITHUB_SERVER_URL="+hub.Endpoints().Server,
		fmt.Sprint("GITHUB_APP_ID=", hub.AppID), "GITHUB_APP_PRIVATE_KEY="+string(hub.PrivateKey), "GITHUB_WEBHOOK_SECRET="+string(hub.WebhookSecret))
	if !c.Live {
		recorded := llmtest.Start(demo.Replay)
		defer recorded.Close()
		p.env = append(p.env, "OPENAI_BASE_URL="+recorded.URL, "EVERYLINE_MODEL=recorded")
	}
	p.log = p.loggerAt(slog.LevelWarn)
	server, listener, err := p.newServer()
	if err != nil {
		return err
	}
	hub.SetWebhook("http://" + listener.Addr().String() + "/webhook")
	pages := web.Loopback(server.Engine, listener.Addr())
	server.Pages = pages

	ctx, stop := context.WithCancel(p.ctx)
	served := make(chan error, 1)
	go func() { served <- server.Serve(ctx, listener) }()
	out := p.terminal()
	out.line(out.bold("everyline demo:"), "the real server, against a local stand-in for GitHub.")
	out.line(out.paint(model))
	out.line("Its run pages, for as long as it runs:", pages.Link(""))
	err = demo.Play(ctx, hub, server.Engine.Ledger, func(heading, text string) {
		out.line("\n" + out.warn(heading))
		out.indented(text)
	})
	if err == nil && c.Stay {
		out.line("\n"+out.bold("The run pages stay up until you press Ctrl-C:"), pages.Link(""))
		<-ctx.Done()
	} else if err == nil {
		out.line(out.faint("\nTo look at these tasks in a browser: everyline demo --stay"))
	}
	stop()
	return errors.Join(err, <-served)
}

type closeFunc func() error

func (f closeFunc) Close() error { return f() }
