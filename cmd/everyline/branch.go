package main

// branchCommands are the commands of runs that add a branch to a tree.
type branchCommands struct{}
