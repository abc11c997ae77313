package doctor

import (
	"context"
	"errors"

	"everyline/executor/sandbox"
)

// Sandbox checks that commands can be run for the coding agent. Reviews and descriptions work without that.
func Sandbox(probe func(context.Context) error) Check {
	return Check{Name: "sandbox", Run: func(ctx context.Context) Outcome {
		err := probe(ctx)
		if unavailable, ok := errors.AsType[*sandbox.UnavailableError](err); ok {
			return Warn("coding will be refused. "+unavailable.Cause+" "+unavailable.Detail, unavailable.Remedy)
		}
		if err != nil {
			return Warn("coding will be refused: "+err.Error(), "Check that the folder for temporary files can be written.")
		}
		return Pass("it runs commands")
	}}
}
