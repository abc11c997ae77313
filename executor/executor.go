// Package executor is the one way in which everyline runs a program: an argument vector goes in, and a
// structured result comes out. No shell is involved, no environment is inherited, and output that was cut is
// always marked as cut.
package executor

import (
	"context"
	"io"
	"time"
)

const (
	// DefaultLimit is how many bytes of standard output a Result holds when the Command sets no limit.
	DefaultLimit = 256 << 20
	// StderrLimit is how many bytes of standard error it holds.
	StderrLimit = 16 << 10
	// ExitGrace is how long a stopped command has to clean up before it is killed.
	ExitGrace = 2 * time.Second
)

// Executor runs commands.
type Executor interface {
	// Run runs one command to its end. An error means that it could not be run, that Command.Stdout refused its
	// output, or that ctx ended; a non-zero exit is a Result.
	Run(ctx context.Context, c Command) (Result, error)
}

// Command is one program to run.
type Command struct {
	Argv  []string
	Dir   string
	Env   []string // the whole environment, as NAME=value
	Stdin io.Reader
	// Stdout, if set, takes the output as it comes, without a limit, and Result.Stdout stays empty.
	Stdout io.Writer
	// Limit, if positive, bounds Result.Stdout. A command that writes more is stopped.
	Limit int
	// Memory, if positive, is the most bytes that the command may allocate. Local enforces it on Linux; a sandbox has
	// its own limit, over all its commands.
	Memory uint64
}

// Result is what a command did.
type Result struct {
	ExitCode  int
	Crashed   bool // Local saw it die of a segmentation fault, as when its stack runs out
	Stdout    []byte
	Stderr    []byte // its beginning only
	Truncated bool   // Stdout is not all that the command wrote, and ExitCode says nothing
}
