package main

// agentCommands are the commands of the agents other than the reviewer.
type agentCommands struct{}
