//go:build !linux

package sandbox

import "context"

func checkMachine() error {
	return &UnavailableError{
		Cause:  "The sandbox needs Linux, and everyline never runs an agent's commands without it.",
		Remedy: "Run coding tasks on a Linux machine, or in a Linux container or virtual machine on this one.",
	}
}

func canOverlay(context.Context, *Workspace) bool { return false }

func launch(context.Context, *Workspace, sight, boot) (*instance, error) { return nil, checkMachine() }

func flush(string) error { return checkMachine() }
