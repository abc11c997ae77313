package main

import "strings"

// This file holds what --help says beyond the flags. A test parses every example.

const description = `Reviews all of a change, or says that it did not.

To begin:

    everyline demo      # watch a review; needs no account or key
    everyline review    # review this branch, with EVERYLINE_MODEL and OPENAI_API_KEY set
    everyline setup --url https://review.example.com    # register the GitHub App

Exit status: 0 done, 1 the review requests changes, 2 wrong usage or settings, 3 not completed.`

func examples(lines ...string) string {
	return "Examples:\n\n    " + strings.Join(lines, "\n    ")
}

func (reviewCommand) Help() string {
	return "Needs EVERYLINE_MODEL and OPENAI_API_KEY, and for a private pull request GITHUB_TOKEN. Nothing is posted without --post.\n\n" + examples(
		"everyline review                       # this branch, against its base",
		"everyline review --uncommitted         # with what is not committed yet",
		"everyline review --preview             # the plan and its cost, without a model",
		"everyline review acme/shop#123 --post  # a pull request",
		"everyline review --base v1.2.0 --sarif findings.sarif")
}

func (digestCommand) Help() string {
	return examples(
		"everyline digest",
		"everyline digest --base v1.2.0 --head v1.3.0 --json")
}

func (runsListCommand) Help() string {
	return examples(
		"everyline runs list",
		"everyline runs list --repo acme/shop --all --limit 0 --json",
		"everyline runs list --effect-state unknown    # what may or may not have been sent",
		"everyline runs list --world fixture --outcome request_changes")
}

func (runsShowCommand) Help() string {
	return examples("everyline runs show ID    # as printed by runs list")
}

func (runsTreeCommand) Help() string {
	return "The rail on the left holds the effects, which no branch can undo.\n\n" + examples("everyline runs tree ID")
}

func (runsCompareCommand) Help() string {
	return examples(
		"everyline runs compare ID OTHER",
		"everyline runs compare ID:3fa2b1c0 ID    # a checkpoint, as printed by runs tree")
}

func (runsMarkCommand) Help() string {
	return "Any mark but retained also stops the task, and it sends nothing more. An invalid branch is never final or promoted, " +
		"and that cannot be taken back. A retained one does not expire.\n\n" + examples(
		`everyline runs mark ID invalid --label "ran on the wrong base"`,
		"everyline runs mark ID retained")
}

func (runsExportCommand) Help() string {
	return "What is left out, has expired or holds a credential is declared as a gap.\n\n" + examples(
		"everyline runs export ID -o run.export",
		"everyline runs export ID -o run.export --include artifacts,transcripts    # enough to replay it",
		"everyline runs export ID -o run.export --include none")
}

func (runsImportCommand) Help() string {
	return "All of the archive is added, or none. Imported tasks never run, and no live task uses what they hold.\n\n" + examples(
		"everyline runs import run.export",
		"REDIS_URL=redis://localhost everyline runs import run.export --max-size 1GiB")
}

func (runsVerifyCommand) Help() string {
	return "It may run while the server does. It ends with status 3 if it finds a problem; an orphan is none.\n\n" + examples(
		"everyline runs verify",
		"everyline runs verify --rebuild")
}

func (runsGCCommand) Help() string {
	return "Checkpoints of workspaces last 7 days, transcripts 30, artifacts 90, and an experiment's data 7. Nothing goes that an " +
		"unfinished task, an undelivered candidate or an unresolved effect needs. serve does this every hour.\n\n" + examples(
		"everyline runs gc --dry-run",
		"everyline runs gc --checkpoints    # when the ledger is full",
		"everyline runs gc --older-than 72h")
}

func (setupCommand) Help() string {
	return "You confirm the App in a browser. Its credentials go to EVERYLINE_ENV_FILE, by default app.env in the data folder, " +
		"which serve, doctor and runs read. An App that is there already is never replaced.\n\n" + examples(
		"everyline setup --url https://review.example.com",
		"everyline setup --url https://acme-review.fly.dev --org acme",
		"everyline setup --url https://review.acme.com --org acme --github https://git.acme.com")
}

func (serveCommand) Help() string {
	return "Answers POST /webhook and GET /healthz on EVERYLINE_LISTEN, by default " + defaultListen + ". Settings come from the environment, " +
		"then from the file that setup wrote. The ledger is Redis with REDIS_URL, and otherwise SQLite.\n\n" + examples(
		"everyline serve",
		"EVERYLINE_LISTEN=127.0.0.1:3000 REDIS_URL=redis://localhost everyline serve")
}

func (doctorCommand) Help() string {
	return "Run it with the server's settings, while the server runs. It ends with status 3 if a check fails. " +
		"The context check sends the model one prompt of full size, which is paid for like any other.\n\n" + examples(
		"everyline doctor",
		"everyline doctor --skip context --json",
		"everyline doctor --skip app    # for the command line alone")
}

func (demoCommand) Help() string {
	return examples(
		"everyline demo",
		"everyline demo --stay    # and look at its run pages",
		"everyline demo --live    # with EVERYLINE_MODEL and OPENAI_API_KEY set")
}

func (evalCommand) Help() string {
	return examples(
		"everyline eval cases.jsonl",
		"everyline eval cases.jsonl --effort thorough --jobs 2 --json")
}

func (completionCommand) Help() string {
	return examples(
		`eval "$(everyline completion bash)"    # in ~/.bashrc`,
		`eval "$(everyline completion zsh)"     # in ~/.zshrc, after compinit`,
		"everyline completion fish | source     # in ~/.config/fish/config.fish")
}

func (versionCommand) Help() string { return examples("everyline version") }
