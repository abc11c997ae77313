package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/cli/browser"

	"everyline/bot/github"
	"everyline/bot/setup"
)

type setupCommand struct {
	URL       string       `placeholder:"URL" help:"Where GitHub will reach the server. Default: EVERYLINE_PUBLIC_URL."`
	Org       github.Login `placeholder:"NAME" help:"The organization that owns the repositories. Default: your own account."`
	GitHub    string       `name:"github" placeholder:"URL" help:"The address of your Enterprise Server. Default: GITHUB_SERVER_URL, or github.com."`
	Name      string       `placeholder:"NAME" help:"The App's name, which must be free on that GitHub."`
	Port      uint16       `placeholder:"PORT" help:"The port on 127.0.0.1 for the browser. Default: any free one."`
	NoBrowser bool         `help:"Only print the page's address."`
}

func (c setupCommand) Run(p *process) error {
	plan, err := c.plan(p.env)
	if err == nil {
		err = p.envFile.Prepare()
	}
	if err != nil {
		return usageError{err}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(c.Port))))
	if err != nil {
		return usageError{fmt.Errorf("%w; give another --port", err)}
	}
	flow := setup.NewFlow(plan, listener)
	fmt.Fprintf(p.stderr, "Open this page in a browser that is signed in to %s:\n\n  %s\n\n", plan.Endpoints.Server, flow.URL())
	if remote := p.env.get("SSH_CONNECTION") != ""; remote {
		fmt.Fprintf(p.stderr, "Over SSH, first forward the port: ssh -L %[1]s:%[1]s HOST\n\n", listener.Addr())
	} else if !c.NoBrowser && isTerminal(p.stderr) {
		browser.Stdout, browser.Stderr = nil, nil
		go func() { _ = browser.OpenURL(flow.URL()) }() // the address is printed, and an opener may not return
	}

	app, err := flow.Run(p.ctx, p.complain)
	if err != nil {
		return err
	}
	file, err := p.envFile.Store(plan, app)
	switch {
	case file == "":
		fmt.Fprint(p.stdout, setup.Lines(plan, app, nil))
		return fmt.Errorf("the App exists, but its credentials could not be stored: %w; GitHub gives them out once, so save the lines above", err)
	case err != nil:
		p.complain(err)
	}
	p.nextSteps(plan, app, file)
	return nil
}

func (c setupCommand) plan(e environment) (setup.Plan, error) {
	endpoints := e.endpoints()
	if c.GitHub != "" {
		endpoints = github.Endpoints{Server: setup.WithScheme(c.GitHub)}
	}
	endpoints, err := endpoints.Resolve()
	if err != nil && c.GitHub != "" {
		err = errors.New("--github must be an address like https://github.example.com")
	}
	if err != nil {
		return setup.Plan{}, err
	}
	return setup.Plan{Endpoints: endpoints, PublicURL: cmp.Or(c.URL, e.get("EVERYLINE_PUBLIC_URL")), Organization: c.Org, Name: c.Name}.Resolve()
}

func (p *process) nextSteps(plan setup.Plan, app github.Credentials, file setup.File) {
	var steps []string
	if file != p.envFile || p.env.get("EVERYLINE_ENV_FILE") != "" {
		steps = append(steps, "Wherever you run it, set EVERYLINE_ENV_FILE="+string(file))
	}
	if p.env.get("GITHUB_APP_ID") != "" && file == p.envFile {
		steps = append(steps, "Unset GITHUB_APP_ID and that App's secrets: the environment wins over the file")
	}
	if app.WebhookSecret == "" {
		steps = append(steps, "Choose a webhook secret at "+plan.Endpoints.SettingsURL(app.Registration)+" and add it to that file as GITHUB_WEBHOOK_SECRET")
	}
	steps = append(steps, "Install it on your repositories: "+app.InstallURL())
	if p.env.get("EVERYLINE_MODEL") == "" {
		steps = append(steps, "Add EVERYLINE_MODEL=... and OPENAI_API_KEY=... to that file")
	}
	steps = append(steps,
		fmt.Sprintf("Run everyline serve, with %s passed on to %s", plan.PublicURL, cmp.Or(p.env.get("EVERYLINE_LISTEN"), defaultListen)),
		"Run everyline doctor, then comment agent:review on a pull request")

	out := p.terminal()
	out.line(out.bold("Registered "+app.Slug+"."), out.paint("Its credentials are in "+string(file)+"\n\nNext:"))
	for i, step := range steps {
		out.indented(fmt.Sprintf("%d. %s", i+1, step))
	}
}
