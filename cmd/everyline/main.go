// Command everyline reviews whole changes, on the command line and as a GitHub App.
//
// This package holds the flags, the environment, the wiring and the terminal's output. Results go to standard
// output, and progress and logs to standard error.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/lmittmann/tint"
	"golang.org/x/term"

	"everyline/bot/render/markdown"
	"everyline/bot/setup"
)

type commands struct {
	Review reviewCommand `cmd:"" help:"Review a local range or a pull request."`
	agentCommands
	Digest     digestCommand     `cmd:"" help:"Measure a change: totals, files by churn, and risks."`
	Runs       runsCommand       `cmd:"" help:"Look at the tasks on the ledger."`
	Web        webCommand        `cmd:"" help:"Look at the tasks in a browser."`
	Setup      setupCommand      `cmd:"" help:"Register the GitHub App, and store its credentials."`
	Serve      serveCommand      `cmd:"" help:"Run the GitHub App."`
	Doctor     doctorCommand     `cmd:"" help:"Try what the App depends on, and say how to mend it."`
	Demo       demoCommand       `cmd:"" help:"Watch the App review a sample pull request. Needs no account or key."`
	Eval       evalCommand       `cmd:"" help:"Score reviews against labelled cases."`
	Completion completionCommand `cmd:"" help:"Print a script that completes commands in a shell."`
	Complete   completeCommand   `cmd:"" hidden:""`
	Version    versionCommand    `cmd:"" help:"Print the version."`

	ShowVersion kong.VersionFlag `name:"version" hidden:""`
}

// exitStatus is how the program ends. As an error it says that all there is to say has been printed.
type exitStatus int

const (
	exitDone       exitStatus = 0
	exitChanges    exitStatus = 1 // the review requests changes
	exitUsage      exitStatus = 2 // wrong usage or settings
	exitIncomplete exitStatus = 3 // not completed, or refused
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a mistake in the arguments or the settings.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func misuse(message string) error { return usageError{errors.New(message)} }

// process is all that a command may touch.
type process struct {
	ctx            context.Context
	dir            string
	env            environment
	envFile        setup.File // where the App's commands look for more variables
	stdout, stderr io.Writer
	log            *slog.Logger
	closers        []io.Closer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(int(run(&process{ctx: ctx, dir: ".", env: os.Environ(), stdout: os.Stdout, stderr: os.Stderr}, os.Args[1:])))
}

func newParser(options ...kong.Option) *kong.Kong {
	return kong.Must(&commands{}, append(options, kong.Name("everyline"), kong.Description(description),
		kong.Vars{"version": versionLine()}, kong.ConfigureHelp(kong.HelpOptions{Compact: true}))...)
}

func run(p *process, args []string) exitStatus {
	helped := false
	parser := newParser(kong.Writers(p.stdout, p.stderr), kong.Exit(func(int) { helped = true }))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if helped {
		return exitDone
	}
	var owed *watchedWriter // the JSON value that was asked for
	if err != nil {
		err = usageError{fmt.Errorf("%w; see everyline --help", err)}
	} else if err = p.prepare(command.Command()); err == nil {
		if slices.ContainsFunc(command.Flags(), func(f *kong.Flag) bool { return f.Name == "json" && f.Target.Bool() }) {
			owed = &watchedWriter{Writer: p.stdout}
			p.stdout = owed
		}
		err = command.Run(p)
	}
	for _, closer := range slices.Backward(p.closers) {
		_ = closer.Close()
	}

	status, printed := errors.AsType[exitStatus](err)
	if err == nil || printed {
		return status
	}
	p.complain(err)
	if _, usage := errors.AsType[usageError](err); usage {
		return exitUsage
	}
	if owed != nil && !owed.written {
		_ = writeJSON(owed, map[string]string{"error": err.Error()})
	}
	return exitIncomplete
}

type watchedWriter struct {
	io.Writer
	written bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.written = true
	return w.Writer.Write(p)
}

func (p *process) complain(err error) {
	fmt.Fprintln(p.stderr, "everyline: "+markdown.Terminal(err.Error()))
}

func (p *process) logger() (*slog.Logger, error) {
	level := slog.LevelInfo
	err := read(p.env, "EVERYLINE_LOG", &level, "debug, info, warn or error", func(text string) (l slog.Level, err error) {
		err = l.UnmarshalText([]byte(text))
		return l, err
	})
	return p.loggerAt(level), err
}

// loggerAt writes for people on a terminal, and JSON anywhere else.
func (p *process) loggerAt(level slog.Level) *slog.Logger {
	if isTerminal(p.stderr) {
		return slog.New(tint.NewTextHandler(p.stderr, &tint.Options{Level: level, TimeFormat: time.TimeOnly, NoColor: !p.colours(p.stderr)}))
	}
	return slog.New(slog.NewJSONHandler(p.stderr, &slog.HandlerOptions{Level: level}))
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (p *process) colours(w io.Writer) bool {
	return isTerminal(w) && p.env.get("NO_COLOR") == "" && p.env.get("TERM") != "dumb"
}

func writeJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
