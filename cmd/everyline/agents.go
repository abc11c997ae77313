package main

// agentCommands are the commands of the agents other than the reviewer.
type agentCommands struct {
	Describe describeCommand `cmd:"" help:"Describe a local range or a pull request."`
	Code     codeCommand     `cmd:"" help:"Have the agent make a change, in a sandbox."`
	Apply    applyCommand    `cmd:"" help:"Make a candidate's changes in the working tree."`
	Action   actionCommand   `cmd:"" help:"Answer the event of a GitHub Actions job."`
}
