package main

// agentCommands are the commands of the agents other than the reviewer.
type agentCommands struct {
	Describe describeCommand `cmd:"" help:"Describe a local range or a pull request."`
	Action   actionCommand   `cmd:"" help:"Answer the event of a GitHub Actions job."`
}
